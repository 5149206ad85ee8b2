"""Whether the finder can see particles in a data set."""

from functools import lru_cache

import numpy as np

from jaxvir.core.parallel import in_parallel
from jaxvir.data.annotations import annotations
from jaxvir.data.dataset import Dataset
from jaxvir.methods.scan.settings import SERVED
from jaxvir.methods.scan.survey import Surveyor
from jaxvir.particles.edges import MeasureSettings
from jaxvir.particles.naming.labelling import labelled_by
from jaxvir.particles.outlining.finder import read_weights
from jaxvir.particles.outlining.settings import FinderSettings

_LEAST_FIELD_NM = 350  # a narrower image is a patch that was cut round one particle
_TRIED_A_CLASS = 6
_CLEAR_SCORE = 0.65
_LEAST_SEEN, _LEAST_SEEN_WITHOUT_PICKS = 0.75, 0.5  # shares of all the images that are tried, and of one class's


def why_no_particles(dataset: Dataset) -> str | None:
    """None if its images can be searched for them."""
    scaled = [(entry.pixel_size_nm, max(entry.shape)) for entry in dataset.entries if entry.pixel_size_nm]
    if unscaled := len(dataset) - len(scaled):
        return f"because {unscaled} of them state no pixel size"
    if np.median([nm * pixels for nm, pixels in scaled]) < _LEAST_FIELD_NM:
        return f"because they are patches, under {_LEAST_FIELD_NM} nm across"
    if np.median([nm for nm, _ in scaled]) > SERVED.coarsest_nm:
        return "because their pixels are too coarse to show particles"
    if unseen := _unseen_classes(dataset):
        return f"because the finder sees too few particles in {', '.join(unseen)}"
    return None


@lru_cache(1)
def _unseen_classes(dataset: Dataset) -> list[str]:
    """Those that stand in the way, by a few images of each. One among many does not, if it has picks."""
    surveyor = Surveyor(read_weights(), FinderSettings(), MeasureSettings())

    @dataset.naming_the_file
    def is_seen(row: int) -> bool:
        found = surveyor(dataset.micrograph(row))
        if len(picks := annotations(dataset.entries[row])):
            return bool((labelled_by(picks.scaled(1 / found.pixel_size_nm), found.finds).labels != "").any())
        return bool((found.finds.scores >= _CLEAR_SCORE).any())

    seen, unlearnable = {}, []
    for number, name in enumerate(dataset.classes):
        rows = [
            row for row in np.flatnonzero(dataset.labels == number).tolist() if dataset.entries[row].split != "test"
        ]
        tried = sorted(rows, key=lambda row: dataset.entries[row].digest)[:_TRIED_A_CLASS]
        seen[name] = np.mean(list(in_parallel(is_seen, tried)) or [True])
        if seen[name] < _LEAST_SEEN_WITHOUT_PICKS and not any(len(dataset.entries[row].picks) for row in rows):
            unlearnable.append(name)
    if np.mean(list(seen.values())) < _LEAST_SEEN:
        return [name for name, share in seen.items() if share < _LEAST_SEEN]
    return unlearnable
