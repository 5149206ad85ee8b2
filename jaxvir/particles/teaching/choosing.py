"""Which particles go with a class, when only its micrographs are known."""

from collections.abc import Sequence

import numpy as np

from jaxvir.core.particles import Particles
from jaxvir.particles.naming.labelling import labelled_alike

_FROM_AN_IMAGE, _FOR_A_CLASS = 4, 40  # as many as the second asks may come from a class of few images


def chosen(candidates: Sequence[Particles], pixel_sizes_nm: Sequence[float], label: str) -> list[Particles]:
    """From each of one class's micrographs, the clearest of the form and size that most of them show."""
    count = max(_FROM_AN_IMAGE, _FOR_A_CLASS // len(candidates))
    tables = []
    for labelled in labelled_alike(candidates, pixel_sizes_nm, label):
        own = labelled.take(labelled.labels == label)
        tables.append(own.take(np.lexsort((-own.scores, own.at_border))[:count]))
    return tables
