"""The close-ups that a namer learns from: real and painted particles, as other laboratories would show them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from jaxvir.core.morphology import family_of
from jaxvir.images.preprocess import resized
from jaxvir.particles import shapes
from jaxvir.particles.distort import blurred, distort, log_between, mottle, random_turn
from jaxvir.particles.naming import stand_ins
from jaxvir.particles.naming.close_ups import CloseUpSettings
from jaxvir.particles.naming.crops import MARGIN, Crop
from jaxvir.particles.naming.stand_ins import StandIn
from jaxvir.particles.outlining.painting import pool_stain

NO_ROW = -1  # for a painted particle

# Of all the examples
_VIRUS_SHARE, _DEBRIS_SHARE, _FILM_SHARE = 0.645, 0.09, 0.025
_PAINTED_SHARES = {
    stand_ins.FRINGED: 0.085,
    stand_ins.SPECK: 0.06,
    stand_ins.CLUBBED: 0.04,
    stand_ins.VESICLE: 0.04,
    stand_ins.LARGE_CAPSID: 0.015,
}
_CLASS_SIZE_POWER = 0.4  # a class's share grows with its crops to this power: few must not claim all that is odd

# Chances
_ELSEWHERE, _POOLED, _PROTEIN, _GRAINY, _SHARPENED = 0.6, 0.3, 0.5, 0.6, 0.4
_CENTRING_ERROR, _STRETCH = 0.02, 0.03
_FULL_NOISE_NM = 60  # a smaller particle gets less, or nothing would be left of it
_COARSEST_PIXEL_NM, _FEWEST_PIXELS_ACROSS = 4.5, 20


@dataclass(frozen=True)
class Example:
    source: Crop | StandIn
    target: int  # a class's number; past the last comes debris, and then a virus of no known kind
    row: int  # of the data set


class Examples:
    """Called with an index below its length and a generator, as `pipeline.batches` does."""

    def __init__(
        self,
        crops: Mapping[int, Sequence[Crop]],
        classes: Sequence[str],
        settings: CloseUpSettings,
        count: int,
        seed: int,
    ) -> None:
        """`crops` are by row of the data set."""
        self._settings, self.targets_count = settings, len(classes) + 2
        self._films = [crop for own in crops.values() for crop in own if crop.is_film]
        real = _real_examples(crops, classes, count, np.random.default_rng(seed))
        self._examples = real + _painted_examples(classes, count)
        self.targets = np.array([example.target for example in self._examples], np.int32)
        self.rows = np.array([example.row for example in self._examples])

    def __len__(self) -> int:
        return len(self._examples)

    def __call__(self, index: int, rng: np.random.Generator) -> tuple[np.ndarray, np.int32]:
        source = self._examples[index].source
        window = self._varied(source, rng) if isinstance(source, Crop) else self._painted(source, rng)
        return self._settings.close_up(distort(_unit(window), rng)), self.targets[index]

    def _varied(self, crop: Crop, rng: np.random.Generator) -> np.ndarray:
        window, outline = turned(crop, self._settings.working_size, rng)
        if rng.random() >= _ELSEWHERE:
            return window
        side = len(window)
        cover = blurred(shapes.filled([outline] if len(outline) else [], window.shape), side / 20) ** 0.5
        if crop.label and not crop.filament and rng.random() < _POOLED:
            window = pool_stain(window, outline[None], side / 2 / self._settings.diameters, rng)
        return _elsewhere(_unit(window), cover, crop.view_nm / side, crop.size_nm, rng)

    def _painted(self, kind: StandIn, rng: np.random.Generator) -> np.ndarray:
        side = self._settings.working_size
        window, cover, pixel_nm, diameter_nm = stand_ins.paint(kind, side, self._settings.diameters, rng)
        if self._films:
            film, _ = turned(self._films[rng.integers(len(self._films))], side, rng)
            strength = rng.uniform(0.1, 0.9 if kind is stand_ins.SPECK else 0.5)
            window = window + (film - blurred(film, side / 10) * cover) * strength
        return _elsewhere(_unit(window), cover, pixel_nm, diameter_nm, rng)


def turned(crop: Crop, side: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Its view, framed as another outline would frame it, and its outline there."""
    across = len(crop.pixels)
    turn = random_turn(rng) @ np.diag(np.exp(rng.normal(0, _STRETCH) * np.array([1, -1])))
    shift = rng.normal(0, _CENTRING_ERROR, 2)
    matrix = turn * across / MARGIN / side
    offset = (across - 1) / 2 + shift * across / MARGIN - matrix @ np.full(2, (side - 1) / 2)
    window = cv2.warpAffine(
        crop.pixels.astype(np.float32),
        np.column_stack([matrix, offset]),
        (side, side),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )
    return _unit(window), (crop.outline - shift) @ np.linalg.inv(turn).T * side + side / 2


def _real_examples(
    crops: Mapping[int, Sequence[Crop]], classes: Sequence[str], count: int, rng: np.random.Generator
) -> list[Example]:
    """Within a class each micrograph counts alike: a crowded one is still only one specimen."""
    totals = Counter(crop.label for own in crops.values() for crop in own)
    weights = np.array([totals[name] for name in classes]) ** _CLASS_SIZE_POWER
    shares = {(name, False): _VIRUS_SHARE * own / weights.sum() for name, own in zip(classes, weights, strict=True)}
    examples = []
    for kind, share in (shares | {("", False): _DEBRIS_SHARE, ("", True): _FILM_SHARE}).items():
        target = [*classes, ""].index(kind[0])
        alike = {row: [crop for crop in own if (crop.label, crop.is_film) == kind] for row, own in crops.items()}
        rows = rng.permutation([row for row, own in alike.items() if own])
        for row in np.resize(rows, round(share * count) if len(rows) else 0).tolist():
            examples.append(Example(alike[row][rng.integers(len(alike[row]))], target, row))
    return examples


def _painted_examples(classes: Sequence[str], count: int) -> list[Example]:
    debris, unknown = len(classes), len(classes) + 1
    targets = {stand_ins.SPECK: debris}
    families = [family_of(name) for name in classes]
    if "orthomyxovirus" in families:
        targets[stand_ins.FRINGED] = families.index("orthomyxovirus")
    return [
        Example(kind, targets.get(kind, unknown), NO_ROW)
        for kind, share in _PAINTED_SHARES.items()
        for _ in range(round(share * count))
    ]


def _unit(window: np.ndarray) -> np.ndarray:
    return ((window - window.mean()) / (window.std() + 1e-6)).astype(np.float32)


def _elsewhere(
    window: np.ndarray, cover: np.ndarray, pixel_nm: float, size_nm: float, rng: np.random.Generator
) -> np.ndarray:
    """On a dirtier film, further from focus, and with coarser pixels. `cover` is where the particle lies."""
    side, strength = len(window), min(1, size_nm / _FULL_NOISE_NM)
    if rng.random() < _PROTEIN:
        protein = mottle(side, rng.uniform(1.5, 3.5) / pixel_nm, rng).clip(rng.uniform(-1, 1))
        window = window + protein * (1 - cover) * strength * rng.uniform(0.1, 0.7)
    if rng.random() < _GRAINY:
        spread = rng.uniform(0.7, 2) / pixel_nm
        grain = mottle(side, spread, rng)
        window = window + _unit(grain - blurred(grain, 2.3 * spread + 0.5)) * strength * rng.uniform(0.05, 0.45)
    if rng.random() < _SHARPENED:
        window = window + (window - blurred(window, rng.uniform(2, 6) / pixel_nm)) * rng.uniform(0, 1.2)
    coarse_nm = log_between((1, float(np.clip(size_nm / _FEWEST_PIXELS_ACROSS, 1.3, _COARSEST_PIXEL_NM))), rng)
    pixels = int(np.clip(side * pixel_nm / coarse_nm, 16, side))
    return resized(resized(window.astype(np.float32), pixels, pixels), side, side)
