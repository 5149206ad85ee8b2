"""Which particles go with a class, when only its micrographs are known."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxvir.core.particles import DEBRIS, Particles
from jaxvir.data.same_particles import unpaired
from jaxvir.particles.naming.close_ups import weightiest_first
from jaxvir.particles.naming.labelling import labelled_alike

# A crowded class must not outweigh a sparse one. Where it has few images, more are taken from each.
_FROM_AN_IMAGE, _FOR_A_CLASS = 3, 20
_SPECK_SHARE, _SPECKS_FROM_AN_IMAGE = 0.6, 2  # the share is of the picks' size
_MOST_FROM_THE_MEDIAN = 0.5  # in the logarithm of a size: further off is a speck in an image that shows no particle


def with_specks(picks: Particles, finds: Particles, reported: Particles) -> Particles:
    """One image's picks and, as debris, the most convincing of the far smaller finds that a namer did not report."""
    small = finds.radii < _SPECK_SHARE * (np.median(picks.radii) if len(picks) else 0)
    specks = finds.take(small & unpaired(finds, reported))
    specks = specks.take(weightiest_first(specks)[:_SPECKS_FROM_AN_IMAGE])
    return Particles.joined([picks, replace(specks, labels=np.full(len(specks), DEBRIS))])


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
