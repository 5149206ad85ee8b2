"""Fit the two bundled models round the bundled finder, and write them into the package.

    python scripts/bundle.py FOLDER [CHECKPOINTS]

FOLDER is what home_data.py laid out.
"""

import logging
import sys
from dataclasses import replace
from pathlib import Path

import jaxvir
from jaxvir.backbones.weights import pretrained
from jaxvir.core.origin import Origin
from jaxvir.methods.doubt import FAMILIARITY, WholeImageLearnt
from jaxvir.methods.frozen import BUNDLED_STAGES, PRETRAINED
from jaxvir.methods.scan.predictor import FINDER
from jaxvir.models.model import save_model
from jaxvir.storage import checkpoint
from jaxvir.storage.compact import compacted
from jaxvir.workflows.predict import BUNDLED

_BACKBONE = {f"{PRETRAINED}convnext/": "../parts/convnext"}
_UNREAD_LAYERS = ("layers.3.", "norm.")  # both models read three stages
MODELS = {
    "bundled-scan": (jaxvir.Recipe("scan", epochs=0), _BACKBONE | {FINDER: "../parts/finder"}),
    "bundled-whole-image": (jaxvir.Recipe("probe", whole_image=True), _BACKBONE),
}


def bundle(folder: Path, checkpoints: Path = Path("checkpoints")) -> None:
    if not BUNDLED_STAGES.exists():  # it never changes, and is most of the package's size
        read = {name: value for name, value in pretrained("convnext").items() if not name.startswith(_UNREAD_LAYERS)}
        checkpoint.save(BUNDLED_STAGES, {}, compacted(read))
    dataset = jaxvir.open_dataset(folder)
    for name, (recipe, borrowed) in MODELS.items():
        (model,) = jaxvir.fit(dataset, recipe, checkpoints, groups=folder / "series.csv")
        arrays = {key: value for key, value in model.read_arrays().items() if not key.startswith(tuple(borrowed))}
        card = model.card
        if not model.finds_particles:  # its answers are only ever guesses, so 8 MB of doubt would be wasted
            arrays = {key: value for key, value in arrays.items() if not key.startswith(FAMILIARITY)}
            card = replace(card, learnt=WholeImageLearnt(), calibration=replace(card.calibration, max_novelty=1e9))
        # The paths to the data mean nothing elsewhere.
        fitted_on = replace(model.card.data, origin=Origin("tem_virus", None, False, None), groups_table=None)
        save_model(BUNDLED / name, replace(card, data=fitted_on, borrowed=borrowed), arrays)


if __name__ == "__main__":
    jaxvir.keep_freed_memory()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("jaxvir").setLevel(logging.INFO)
    bundle(*map(Path, sys.argv[1:]))
