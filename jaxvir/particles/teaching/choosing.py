"""Which particles go with a class, when only its micrographs are known."""

from collections.abc import Sequence

import numpy as np

from jaxvir.core.particles import Particles
from jaxvir.particles.naming.labelling import labelled_alike

# A crowded class must not outweigh a sparse one. Where it has few images, more are taken from each.
_FROM_AN_IMAGE, _FOR_A_CLASS = 3, 20
_MOST_FROM_THE_MEDIAN = 0.5  # in the logarithm of a size: further off is a speck in an image that shows no particle


def chosen(
    candidates: Sequence[Particles], pixel_sizes_nm: Sequence[float], label: str, from_an_image: int = _FROM_AN_IMAGE
) -> list[Particles]:
    """From each of one class's micrographs, the clearest of the form and size that most of them show."""
    count = max(from_an_image, _FOR_A_CLASS // len(candidates))
    alike = [own.take(own.labels == label) for own in labelled_alike(candidates, pixel_sizes_nm, label)]
    log_sizes = [np.log(own.radii * nm) for own, nm in zip(alike, pixel_sizes_nm, strict=True)]
    median = np.median([np.median(own) for own in log_sizes if len(own)] or [0])
    tables = []
    for table, sizes in zip(alike, log_sizes, strict=True):
        own = table.take(table.filaments | (np.abs(sizes - median) <= _MOST_FROM_THE_MEDIAN))
        tables.append(own.take(np.lexsort((-own.scores, own.at_border))[:count]))
    return tables
