"""Which of a training micrograph's finds are its virus, and which are surely not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxvir.core.particles import Particles
from jaxvir.particles import shapes

PARTICLES_A_CLASS, _NEGATIVES = 10, 3  # from one micrograph
_LIKE_THE_PICKS = 0.3  # the log of a ratio of sizes; a find so like the picks may be a particle that nobody marked

# Without picks
_VOTE_POWER = 6  # a find's say is its score to this power
_SIZE_SPREAD = 0.15  # of the logarithm, within which finds support each other
_LEAST_SUPPORT = 0.4  # of the commonest size's
_LEAST_SCORE_SHARE = 0.8  # of the best among a micrograph's finds of that size
_FILAMENT_SIZE = -10.0  # in place of the log of a size: filaments support each other, whatever their width


def labelled_by(picks: Particles, finds: Particles) -> Particles:
    """The finds, each with the label of the pick that it holds, or with none. Both are in the file's pixels."""
    labels = [""] * len(finds)
    for pick in picks:
        if pick.filament and len(pick.points) == 1:  # only a box is known, and its centre may be off the filament
            inside = np.flatnonzero(pick.holds(finds.centres))
            holders = sorted(inside, key=lambda index: -finds.diameters[index])[:1]
        else:
            spot = pick.points[len(pick.points) // 2]
            near = np.flatnonzero(np.hypot(*(finds.centres - spot).T) <= finds.lengths)
            holders = [index for index in near if shapes.contains(finds.outlines[index], spot)]
        for index in holders:
            labels[index] = pick.label
    return replace(finds, labels=np.array(labels, str))


def hard_negatives(labelled: Particles, picks: Particles) -> np.ndarray:
    """A mask of the finds that are surely no virus: unpicked, whole, off any filament, and unlike the picks in size."""
    picked = labelled.labels != ""
    if not picked.any():
        return picked
    unlike = np.abs(np.log(labelled.radii / np.median(labelled.radii[picked]))) > _LIKE_THE_PICKS
    on_a_filament = np.zeros(len(labelled), bool)
    for filament in picks.take(picks.filaments):
        on_a_filament |= filament.holds(labelled.centres) | labelled.filaments
    return ~picked & unlike & ~labelled.at_border & ~on_a_filament


def choose_examples(labelled: Particles, negatives: np.ndarray, rng: np.random.Generator) -> Particles:
    """A few of each label, whole ones first, and the most convincing negatives, which have none."""
    order = rng.permutation(len(labelled))
    order = order[np.argsort(labelled.at_border[order], kind="stable")]
    chosen = [
        order[labelled.labels[order] == label][:PARTICLES_A_CLASS] for label in np.unique(labelled.labels) if label
    ]
    best_first = np.argsort(-labelled.scores)
    return labelled.take(np.concatenate([*chosen, best_first[negatives[best_first]][:_NEGATIVES]]))


def labelled_alike(finds: Sequence[Particles], pixel_sizes_nm: Sequence[float], label: str) -> list[Particles]:
    """The finds of one class's micrographs, with the label on the clear ones of the form and size that most show."""
    sizes_nm = [2 * own.radii * nm for own, nm in zip(finds, pixel_sizes_nm, strict=True)]
    logs = [np.where(own.filaments, _FILAMENT_SIZE, np.log(nm)) for own, nm in zip(finds, sizes_nm, strict=True)]
    steps = np.r_[_FILAMENT_SIZE, np.arange(np.log(10), np.log(600), _SIZE_SPREAD / 3)]
    support = np.zeros(len(steps))
    for own, log_sizes in zip(finds, logs, strict=True):
        nearness = np.exp(-0.5 * np.square((steps[:, None] - log_sizes) / _SIZE_SPREAD))
        # A micrograph speaks through its clearest find of each size, so that a field of specks is one voice.
        support += (nearness * own.scores**_VOTE_POWER).max(1, initial=0)
    labelled = []
    for own, log_sizes in zip(finds, logs, strict=True):
        usual = np.interp(log_sizes, steps, support) >= _LEAST_SUPPORT * support.max()
        clear = own.scores >= _LEAST_SCORE_SHARE * own.scores[usual].max(initial=0)
        labelled.append(replace(own, labels=np.where(usual & clear, label, "")))
    return labelled
