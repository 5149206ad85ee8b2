"""All that the pictures of one micrograph share, so that each part is worked out once."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from jaxvir.core.morphology import Taxonomy
from jaxvir.core.particles import UNIDENTIFIED
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.preprocess import BlankImageError, rescaled, stretched
from jaxvir.reports.colours import Colour, colour_of
from jaxvir.reports.marks import Mark, lay_out, outline_of
from jaxvir.verdicts.answer import Answer
from jaxvir.verdicts.hybrid import Hybrid

EVIDENCE_COLOUR = (255, 110, 0)
SMALLEST_FONT = 11

_SHORTEST_SIDE, _LONGEST_SIDE = 640, 1600  # bounds on the longer side of a picture, unless its particles are small
_LEAST_PARTICLE_SIDE = 48  # pixels in the picture; an outline and a number would swamp a smaller one
_MOST_ENLARGED_SIDE, _LARGEST_SIDE = 2400, 8192  # to that end
_FONT_SHARE, _CROWDED_FONT_SHARE = 0.023, 0.28  # of the picture's side; of a particle's, at most
_MOST_IN_SPARSE_FIELD = 25
_SHOWN_PERCENTILES = (0.02, 99.98)  # wider than the models' range, so that no particle burns out
_EVIDENCE_OPACITY = 150  # of 255, where the evidence is strongest


@dataclass(frozen=True)
class Kind:
    """The particles of one label in one micrograph."""

    label: str
    colour: Colour
    count: int
    taxonomy: Taxonomy

    @property
    def name(self) -> str:
        label, taxonomy = self.label, self.taxonomy
        return f"{label}-like {taxonomy.family_of(label)}" if taxonomy.has_look_alikes(label) else label

    @property
    def dashed(self) -> bool:
        """So that no colour need be seen to tell that they are unidentified."""
        return self.label == UNIDENTIFIED


@dataclass(frozen=True)
class Scene:
    answer: Answer
    micrograph: Micrograph
    hybrid: Hybrid  # the one that gave the answer

    @cached_property
    def grey(self) -> np.ndarray:
        return grey_of(self.micrograph)

    @cached_property
    def zoom(self) -> float:
        """From the image to its overlay."""
        own_side, side = max(self.grey.shape), float(usual_side(self.micrograph))
        if self._particle_side:
            limit = np.clip(own_side, _MOST_ENLARGED_SIDE, _LARGEST_SIDE)
            side = max(side, min(own_side * _LEAST_PARTICLE_SIDE / self._particle_side, limit))
        return round(side) / own_side

    @cached_property
    def font_size(self) -> int:
        """Of the particles' numbers, in the overlay's pixels."""
        is_crowded = len(self.answer.particles or ()) > _MOST_IN_SPARSE_FIELD
        largest = self._particle_side * (_CROWDED_FONT_SHARE if is_crowded else 1)
        return max(SMALLEST_FONT, round(self.zoom * min(_FONT_SHARE * max(self.grey.shape), largest)))

    @cached_property
    def marks(self) -> list[Mark]:
        """In the overlay's pixels."""
        height, width = (max(1, round(side * self.zoom)) for side in self.grey.shape)
        return lay_out(list(self.answer.particles or ()), self.zoom, (height, width), self.font_size)

    @cached_property
    def kinds(self) -> tuple[Kind, ...]:
        answer, counts = self.answer, self.answer.counts().most_common()
        return tuple(Kind(label, colour_of(label, answer.classes), count, answer.taxonomy) for label, count in counts)

    @cached_property
    def evidence(self) -> np.ndarray | None:
        """For an answer without particles, the activation map of the weightiest member that has one."""
        if self.answer.label is None or self.answer.particles is not None:
            return None
        label = self.hybrid.classes.index(self.answer.label.name)
        for member in np.argsort(-self.hybrid.weights, kind="stable"):
            evidence = self.hybrid.models[member].predictor.activation_map(self.micrograph, label)
            if evidence is not None:
                return evidence
        return None

    @cached_property
    def _particle_side(self) -> float:
        """The median, in the image's pixels; 0 if there is no particle."""
        sides = [np.ptp(outline_of(particle), axis=0).max() for particle in self.answer.particles or ()]
        return float(np.median(sides)) if sides else 0.0


def usual_side(micrograph: Micrograph) -> int:
    return int(np.clip(max(micrograph.pixels.shape), _SHORTEST_SIDE, _LONGEST_SIDE))


def grey_of(micrograph: Micrograph) -> np.ndarray:
    try:
        return stretched(micrograph)
    except BlankImageError:
        return np.full(micrograph.pixels.shape, 0.5, np.float32)


def as_shown(grey: np.ndarray, zoom: float = 1.0) -> np.ndarray:
    """In eight bits, from nearly the darkest pixel to nearly the brightest."""
    grey = grey if zoom == 1 else rescaled(grey, zoom)
    step = math.ceil(max(grey.shape) / _LONGEST_SIDE)
    low, high = map(float, np.percentile(grey[::step, ::step], _SHOWN_PERCENTILES))
    brightness = grey - low
    brightness *= 255 / max(high - low, 1e-6)
    return brightness.clip(0, 255, out=brightness).astype(np.uint8)


def tint_opacity(evidence: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Out of 255, for a picture of this width and height."""
    smooth = cv2.resize(cv2.GaussianBlur(evidence, (0, 0), 1), size, interpolation=cv2.INTER_CUBIC)
    excess = (smooth - np.median(smooth)).clip(0)
    return (_EVIDENCE_OPACITY * excess / max(excess.max(), 1e-9)).astype(np.uint8)
