"""How well a scan finds particles, whatever it calls them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxvir.data.annotations import annotations
from jaxvir.data.dataset import Dataset, Entry, Rows
from jaxvir.methods.base import Output

# How near a detection must be, in nm. Other classes use the radius that the scan measured.
MATCH_RADII = {"Adenovirus": 40, "Astrovirus": 20, "CCHF": 60, "Cowpox": 140, "Norovirus": 20, "Orf": 115}
MATCH_RADII |= {"Papilloma": 28, "Rift Valley": 45, "Rotavirus": 38}


def tally(entry: Entry, found_nm: np.ndarray, radii: dict[str, float]) -> Counter[str]:
    """One image's matches, one to one. Labels and unmatched detections within a radius of the border do not count."""
    from scipy.optimize import linear_sum_assignment

    marked = annotations(entry)
    filaments, particles = [a for a in marked if a.box is not None], [a for a in marked if a.box is None]
    counts = Counter(filaments=len(filaments), filaments_found=sum(bool(a.holds(found_nm).any()) for a in filaments))
    if not particles:
        return counts
    for filament in filaments:
        found_nm = found_nm[~filament.holds(found_nm)]
    centres, reach = (
        np.concatenate([a.points for a in particles]),
        np.array([radii.get(a.label, 40) for a in particles]),
    )
    extent = np.multiply(entry.shape[::-1], entry.pixel_size_nm or 0)
    distances = np.linalg.norm(centres[:, None] - found_nm, axis=2) / reach[:, None]
    labels, detections = linear_sum_assignment(np.where(distances <= 1, distances, 1e6))
    matched = distances[labels, detections] <= 1
    counted = np.minimum(centres, extent - centres).min(1) >= reach
    inside = np.minimum(found_nm, extent - found_nm).min(1) >= np.median(reach)
    hits, false = int(counted[labels[matched]].sum()), int(np.delete(inside, detections[matched]).sum())
    counts.update(
        hits=hits, false=false, labels=int(counted.sum()), images=1, miscount=abs(hits + false - int(counted.sum()))
    )
    return counts


def summarise(counts: Counter[str]) -> dict[str, float]:
    found, scores = counts["hits"] + counts["false"], {}
    if counts["labels"]:
        scores = {
            "localisation_precision": counts["hits"] / max(found, 1),
            "localisation_recall": counts["hits"] / counts["labels"],
            "localisation_f1": 2 * counts["hits"] / (found + counts["labels"]),
            "count_error": counts["miscount"] / counts["images"],
        }
    return scores | (
        {"filament_recall": counts["filaments_found"] / counts["filaments"]} if counts["filaments"] else {}
    )


def scores(dataset: Dataset, rows: Rows, outputs: Sequence[Output], learnt: dict[str, Any]) -> dict[str, float]:
    """Pooled over the annotated images; empty for a model that returns no particles."""
    counts: Counter[str] = Counter()
    for entry, output in zip((dataset.entries[row] for row in rows), outputs, strict=True):
        if output.particles is not None and entry.pixel_size_nm:
            counts += tally(entry, output.particles[:, :2] * entry.pixel_size_nm, learnt["radii_nm"] | MATCH_RADII)
    return summarise(counts)
