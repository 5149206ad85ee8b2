"""Finding, counting and naming particles at a fixed physical scale.

A small fine-tuned network searches the field for centres. A frozen backbone then takes a second look at each,
and a kernel head names it. The verdict is the particles' mean score, so it never rests on the background.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from jaxvir.backbones.weights import Arrays, under
from jaxvir.errors import ImageError, JaxvirError
from jaxvir.evaluation.calibration import softmax
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods import base, ridge
from jaxvir.methods.base import Fitted, Job, Output, Recipe, Settings
from jaxvir.methods.scan.field import LOOK_NM, Field
from jaxvir.methods.scan.look import Look, close_up
from jaxvir.methods.scan.novelty import novelty
from jaxvir.methods.scan.search import Search, thin_out
from jaxvir.runtime import chunks

if TYPE_CHECKING:
    from jaxvir.data.dataset import Dataset

STOPS_EARLY = False
THRESHOLD = 0.4  # the strength that makes a particle
_FAINTEST = 0.3  # the search score that earns a second look
_SECOND_OPINION, _TYPICAL_MARGIN = 0.3, 0.3
_FILAMENT_REACH_NM = 250  # spots nearer than this are counted as one filament
_STRONG = 0.55
_STRANGER = 0.1  # the prior, in particles, of a kind that no other particle in the field has


def settings_for(recipe: Recipe, dataset: Dataset) -> Settings:
    recipe.only("epochs", "batch_size", "learning_rate", "weights")
    sizes = [entry.pixel_size_nm for entry in dataset.entries if entry.pixel_size_nm]
    if len(sizes) < len(dataset):
        unknown = next(entry.file for entry in dataset.entries if not entry.pixel_size_nm)
        raise JaxvirError(
            f"A scan needs every image's pixel size, and {len(dataset) - len(sizes)} state none, such as {unknown}. "
            "Pass --pixel-size, or give a pixel_size_nm column."
        )
    return {
        "archs": list(recipe.archs or ["convnext"]),
        "nm_per_pixel": LOOK_NM,
        "pixel_size_range": [min(0.1, *sizes), max(3.0, *sizes)],
        "epochs": recipe.epochs or 6,
        "batch_size": recipe.batch_size or 16,
        "learning_rate": recipe.learning_rate or 2e-3,
        "seed": recipe.seed,
    }


def fit(job: Job) -> Fitted:
    from jaxvir.methods.scan import learn  # Flax, Optax and Grain are not needed to predict

    return learn.fit(job)


def in_company(probabilities: np.ndarray) -> np.ndarray:
    """Each particle's probabilities, given that a field seldom holds many kinds: the others' names are its prior."""
    posterior = probabilities
    for _ in range(10):
        update = probabilities * (posterior.sum(0) - posterior + _STRANGER)
        posterior = (posterior + update / update.sum(1, keepdims=True)) / 2  # halfway, or two would swap names for ever
    return posterior


class Predictor(base.Predictor):
    def __init__(self, settings: Settings, arrays: Arrays) -> None:
        self.settings, self.head = settings, ridge.KernelHead(under("head/", arrays))
        self.search, self.look = Search(under("search/", arrays)), Look(settings["archs"][0], arrays)
        self.known = under("novelty/", arrays)
        self.radii = np.array(list(settings["radii_nm"].values()))
        self.filamentous = np.isin(list(settings["radii_nm"]), settings["filamentous"])

    def prepare(self, micrograph: Micrograph) -> Field:
        if micrograph.pixel_size_nm is None:
            raise ImageError("the pixel size is unknown, and a scan needs it: give --pixel-size")
        base.check_served(micrograph.pixel_size_nm, self.settings)
        return Field(micrograph)

    def infer(self, prepared: list[Field]) -> list[Output]:
        return [self._scan(field) for field in prepared]

    def _candidates(self, field: Field) -> tuple[np.ndarray, ...]:
        """The places that survive the second look, strongest first, with their strength, class scores and features."""
        places, heat, first_glance = self.search.peaks(field, _FAINTEST)
        kept = thin_out(places, self.radii[first_glance.argmax(1)])
        if not len(kept):
            return places, heat, first_glance, first_glance
        places, heat = places[kept], heat[kept]
        features = np.vstack(
            [np.hstack(self.look.blocks([close_up(field, p) for p in part])) for part in chunks(places, 64)]
        )
        scores = np.vstack([self.head(part)[0] for part in chunks(features, 4096)])
        # The head's last column is debris. A typical margin over it leaves the search's own score as it is.
        strength = heat + _SECOND_OPINION * (scores[:, :-1].max(1) - scores[:, -1] - _TYPICAL_MARGIN)
        order = np.argsort(-strength, kind="stable")[: (strength >= THRESHOLD).sum()]
        return places[order], strength[order], scores[order, :-1], ridge.scaled(features[order], self.head.arrays)

    def _scan(self, field: Field) -> Output:
        places, strength, scores, points = self._candidates(field)
        if not len(places):
            return Output(np.zeros(len(self.radii)), 0.0, np.zeros((0, 5)))
        weights = strength**2 / (strength**2).sum()
        verdict, probabilities = weights @ scores, in_company(softmax(scores / self.settings["particle_temperature"]))
        labels = probabilities.argmax(1)
        # A faint find of another kind than the field's is more often debris than a second virus.
        sure = np.flatnonzero((labels == verdict.argmax()) | (strength >= min(_STRONG, strength[0])))
        sure = sure[thin_out(places[sure], self.radii[labels[sure]])]
        strands = sure[self.filamentous[labels[sure]]]
        sure = np.setdiff1d(
            sure, np.delete(strands, thin_out(places[strands], np.full(len(strands), _FILAMENT_REACH_NM)))
        )
        geometry = np.column_stack([places, self.radii[labels]]) / field.pixel_size_nm
        particles = np.column_stack([geometry, labels, probabilities.max(1)])[sure]
        return Output(verdict, novelty(self.known, points, weights), particles)
