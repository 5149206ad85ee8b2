"""Telling filamentous classes apart by length, since their close-ups differ less than their specimens do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxvir.core.particles import Particles
from jaxvir.particles.naming.sizes import tail_of

_LENGTH_SPREAD = 0.2  # of the logarithm
_WHOLE_QUANTILE = 0.75  # the shorter ones are mostly broken, or cut by the border


@dataclass(frozen=True)
class FilamentClass:
    name: str
    length_nm: float  # the median, over its micrographs, of `whole_length_nm`
    micrographs: int


def whole_length_nm(finds: Particles, pixel_size_nm: float) -> float:
    """Of a micrograph that has filaments."""
    return float(np.quantile(finds.lengths[finds.filaments], _WHOLE_QUANTILE, method="higher")) * pixel_size_nm


def filament_logits(length_nm: float, classes: Sequence[FilamentClass], weight: float) -> np.ndarray:
    """For each class, up to zero. They also undo the head's leaning towards the class that it saw in more images."""
    misfits = np.log([length_nm / own.length_nm for own in classes]) / _LENGTH_SPREAD
    logits = -weight * tail_of(misfits) - np.log([own.micrographs for own in classes])
    return logits - logits.max()
