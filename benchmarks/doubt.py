"""Score how honestly a method doubts, when it is fitted on three viruses and shown everything else.

    python benchmarks/doubt.py DATA WORK --fit "--method probe" [--fit ...] [--viruses A,B,C ...] [--abroad tuning]

Each --fit holds the options of one `jaxvir fit`. All the models that they make are scored, and so is their hybrid.
Models are kept in WORK, so a second run fits nothing again.

A fit gets only the viruses' official training micrographs, and draws its validation split from them. It is shown:

  own      their official validation micrographs
  others   the official validation micrographs of the other families
  bare     the largest square of each of its own that is clear of every pick, where that is 400 nm or more
  zoomed   with `--unscaled`, the middle half of each of its own, enlarged to the whole
  abroad   VISN's tuning half, or with `--abroad all` every image of VISN and of the other specimens

Each cell counts the answers that are vouched for; abroad, only those that name the wrong family.
"""

import argparse
import io
import json
import shlex
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import tifffile

import jaxvir
from jaxvir.core.errors import ImageError
from jaxvir.core.morphology import family_of, is_filamentous
from jaxvir.core.output import Output
from jaxvir.core.parallel import chunks
from jaxvir.data.annotations import annotations
from jaxvir.data.dataset import Dataset, Entry
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.preprocess import resized
from jaxvir.models.model import Model
from jaxvir.verdicts.answer import Answer
from jaxvir.verdicts.micrograph import conclude
from jaxvir.verdicts.panel import Panel
from jaxvir.verdicts.statuses import VOUCHED
from jaxvir_cli.main import app
from other_laboratories import KNOWN_FAMILIES, Image, listed, visn_half

TRIPLES = (
    "Adenovirus,Astrovirus,Rotavirus",
    "CCHF,Ebola,Rift Valley",
    "Astrovirus,Cowpox,Marburg",
    "Norovirus,Orf,Rift Valley",
)
CLEARANCE_NM = defaultdict(lambda: 90, Cowpox=200, Orf=200)  # of a bare square, from a pick's centre
BARE_SIDES_NM = (700, 600, 500, 400)
BARE_PLACES = 9  # along each side
IMAGES_AT_ONCE = 16
AS_IT_IS = jaxvir.PixelSize(1, forced=True)  # so that no scale bar is read


def training_folder(home: Dataset, viruses: Sequence[str], folder: Path, unscaled: bool) -> Path:
    """The official tree, with only the viruses' training micrographs and their picks."""
    for source in {
        Path(entry.file).parent for entry in home.entries if entry.split == "train" and entry.label in viruses
    }:
        if not (copy := folder.joinpath(*source.parts[-3:])).exists():
            left_out = shutil.ignore_patterns("tags", "particle_positions") if unscaled else None
            shutil.copytree(source, copy, ignore=left_out, copy_function=shutil.copyfile)
    return folder


def fitted(data: Path, checkpoints: Path, options: str) -> list[Model]:
    """By the command, in this process, so that all the fits share one search of each image."""
    with redirect_stdout(printed := io.StringIO()):
        arguments = ["fit", "--data", str(data), "--checkpoints", str(checkpoints), "--json", *shlex.split(options)]
        app(arguments, standalone_mode=False)
    return jaxvir.load_models(checkpoints, json.loads(printed.getvalue())["models"])


def bare_square(entry: Entry) -> tuple[slice, slice] | None:
    if is_filamentous(entry.label):  # a filament's pick does not say where it runs
        return None
    centres = annotations(entry).centres  # in nanometres, which are pixels here
    for side in (side for side in BARE_SIDES_NM if side <= min(entry.shape)):
        for top, left in product(*(np.linspace(0, length - side, BARE_PLACES).astype(int) for length in entry.shape)):
            offsets = np.abs(centres - (left + side / 2, top + side / 2))
            if (offsets.max(1) > side / 2 + CLEARANCE_NM[entry.label]).all():
                return slice(top, top + side), slice(left, left + side)
    return None


def made_images(home: Dataset, rows: Sequence[int], folder: Path) -> dict[str, list[Image]]:
    folder.mkdir(parents=True, exist_ok=True)
    made: dict[str, list[Image]] = {"bare": [], "zoomed": []}

    def add(kind: str, row: int, pixels: np.ndarray, pixel_size_nm: float | None) -> None:
        tifffile.imwrite(path := folder / f"{kind}-{row}.tif", pixels)
        made[kind].append(Image(path, kind, pixel_size_nm))

    for row in rows:
        entry, pixels = home.entries[row], home.micrograph(row).pixels
        if square := bare_square(entry):
            add("bare", row, pixels[square], entry.pixel_size_nm)
        height, width = entry.shape
        add("zoomed", row, resized(pixels[height // 4 : -height // 4, width // 4 : -width // 4], height, width), None)
    return made


def at_home(home: Dataset, viruses: Sequence[str], folder: Path) -> dict[str, list[Image]]:
    held = {row: entry for row, entry in enumerate(home.entries) if entry.split == "validation"}
    images = {row: Image(Path(entry.file), entry.label, entry.pixel_size_nm) for row, entry in held.items()}
    own, families = [row for row in held if held[row].label in viruses], set(map(family_of, viruses))
    others = [image for image in images.values() if family_of(image.label) not in families]
    return {"own": [images[row] for row in own], "others": others} | made_images(home, own, folder)


def abroad(data: Path, which: str) -> dict[str, list[Image]]:
    if which == "none":
        return {}
    images = visn_half(data, which) if which == "tuning" else listed(data / "visn") + listed(data / "other_specimens")
    return {"abroad": images}


def answers(models: Sequence[Model], images: Sequence[Image]) -> Iterator[tuple[Image, Answer]]:
    """Each model's and, if there are several, their hybrid's. Every search and network runs once."""
    micrographs = [
        replace(jaxvir.read_micrograph(image.path, AS_IT_IS), pixel_size_nm=image.pixel_size_nm) for image in images
    ]
    outputs = {model: outputs_of(model, micrographs) for model in models}
    for panel, (index, image) in product(panels_of(tuple(models)), enumerate(images)):
        members = [outputs[member].get(index) for member in panel.hybrid_for(image.pixel_size_nm).models]
        usable = [output for output in members if output]
        refused = Answer(image.path, "error", panel.main.name, panel.classes, False, False)
        refused = replace(refused, pixel_size_nm=image.pixel_size_nm)
        yield image, conclude(refused, usable, panel) if len(usable) == len(members) else refused


def outputs_of(model: Model, micrographs: Sequence[Micrograph]) -> dict[int, Output]:
    """By place, for those that it can use."""
    prepared = {}
    for index, micrograph in enumerate(micrographs):
        with suppress(ImageError):
            prepared[index] = model.predictor.prepare(micrograph)
    return dict(zip(prepared, model.predictor.infer(list(prepared.values())), strict=True)) if prepared else {}


@cache
def panels_of(models: tuple[Model, ...]) -> list[Panel]:
    return [Panel.of([model]) for model in models] + [Panel.of(models)] * (len(models) > 1)


def score(models: Sequence[Model], sets: dict[str, list[Image]]) -> Iterator[str]:
    vouched: dict[str, Counter[str]] = defaultdict(Counter)
    for kind, images in sets.items():
        for part in chunks(images, IMAGES_AT_ONCE):
            for image, answer in answers(models, part):
                is_right_abroad = kind == "abroad" and answer.row()["morphology"] == KNOWN_FAMILIES.get(image.label)
                vouched[answer.model][kind] += answer.status in VOUCHED and not is_right_abroad
    yield f"| Model | {' | '.join(f'{kind} ({len(images)})' for kind, images in sets.items())} |"
    yield "|---" * (len(sets) + 1) + "|"
    for name, counts in vouched.items():
        cells = (f"{counts[kind]} ({counts[kind] / max(len(images), 1):.0%})" for kind, images in sets.items())
        yield f"| {name} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--fit", action="append", required=True, help='write --fit="--paper" for a single option')
    parser.add_argument("--viruses", action="append", help="a comma-separated list, or 'all'; by default four triples")
    parser.add_argument("--abroad", choices=("none", "tuning", "all"), default="tuning")
    parser.add_argument("--unscaled", action="store_true", help="state no pixel size, to the fit or after it")
    options = parser.parse_args()
    jaxvir.keep_freed_memory()
    home = jaxvir.open_dataset(options.data / "tem_virus")
    for names in options.viruses or TRIPLES:
        viruses = home.classes if names == "all" else names.split(",")
        folder = options.work / (names.replace(",", "+") + "-unscaled" * options.unscaled)
        training = training_folder(home, viruses, folder / "data", options.unscaled)
        models = [model for fit in options.fit for model in fitted(training, folder / "models", fit)]
        sets = at_home(home, viruses, options.work / "images") | abroad(options.data, options.abroad)
        if options.unscaled:
            sets = {kind: [replace(image, pixel_size_nm=None) for image in own] for kind, own in sets.items()}
        else:
            del sets["zoomed"]
        print(f"\n{', '.join(viruses)}\n", *score(models, sets), sep="\n", flush=True)


if __name__ == "__main__":
    main()
