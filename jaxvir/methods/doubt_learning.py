"""Fitting a whole-image model's doubt, from its labelled images and from the bare film in them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from jaxvir.core.arrays import Arrays, prefixed
from jaxvir.core.calibration import NoveltyTrials
from jaxvir.data.dataset import Dataset, Entry
from jaxvir.heads.balance import balanced_sample
from jaxvir.heads.familiarity import Examples, fit_familiarity
from jaxvir.methods.bare_film import bare_field
from jaxvir.methods.base import Fitted, Job
from jaxvir.methods.doubt import (
    FAMILIARITY,
    KNOWN_LOOKS,
    LOOK_NETWORKS,
    Doubt,
    WholeImageLearnt,
    field_nm,
    joint_novelty,
)
from jaxvir.methods.frozen import Extractor
from jaxvir.methods.particle_looks import LookExtractor, LookSettings, bundled_arrays
from jaxvir.methods.shown_particles import why_no_particles

WholeImageLearntT = TypeVar("WholeImageLearntT", bound=WholeImageLearnt)

_MAX_KNOWN_IMAGES = 1000
_MAX_BARE_FIELDS = 48
_IMAGES_A_BARE_FIELD = 3
_USUAL_FIELDS = (0.05, 0.95)  # quantiles
_WIDEST_SEARCHED_NM = 15_000  # a search of such a field takes hundreds of times as long as the model itself


@dataclass(frozen=True)
class KnownRows:
    """The rows of a data set that doubt is learnt from."""

    images: np.ndarray  # sorted, and without copies
    bare: np.ndarray  # those of them whose film is taken as a negative

    @classmethod
    def of(cls, job: Job[Any]) -> KnownRows:
        """Validation images count too: doubt gains much from every image, and is tested by leaving each out."""
        rows, labels = np.concatenate([job.split.train, job.split.validation]), job.dataset.labels
        _, first_copies = np.unique([job.dataset.entries[row].digest for row in rows], return_index=True)
        rows = np.sort(rows[first_copies])
        images = rows[balanced_sample(labels[rows], _MAX_KNOWN_IMAGES, job.settings.seed)]
        count = min(len(images) // _IMAGES_A_BARE_FIELD, _MAX_BARE_FIELDS)
        return cls(images, images[balanced_sample(labels[images], max(count, 1), job.settings.seed)])


@dataclass(frozen=True)
class Descriptions:
    """Each is (rows, features)."""

    images: np.ndarray  # of `KnownRows.images`
    bare: np.ndarray  # of the bare fields of `KnownRows.bare`
    validation: np.ndarray
    widths: Sequence[int]  # of the blocks of features


def _usual_fields(entries: Sequence[Entry]) -> tuple[float, float] | None:
    """Class by class, so that a stray image does not widen the range, and a rare class does."""
    by_class = defaultdict(list)
    for entry in entries:
        if (field := field_nm(entry.shape, entry.pixel_size_nm)) is None:
            return None
        by_class[entry.label].append(field)
    ends = np.array([np.quantile(own, _USUAL_FIELDS, method="nearest") for own in by_class.values()])
    return float(ends.min()), float(ends.max())


def _can_be_searched(dataset: Dataset) -> bool:
    widest = max(field_nm(entry.shape, entry.pixel_size_nm) or 0 for entry in dataset.entries)
    return widest <= _WIDEST_SEARCHED_NM and why_no_particles(dataset) is None


def _with_looks(
    job: Job[Any], rows: np.ndarray, settings: LookSettings, of_texture: NoveltyTrials
) -> tuple[Arrays, NoveltyTrials]:
    """A second process, on the particles in the same images, and the trials of the two together."""
    dataset, networks = job.dataset, bundled_arrays()
    extractor = LookExtractor(settings, networks)
    looks, (widths, _) = extractor.on_dataset(dataset, rows), extractor.widths(dataset.micrograph(rows[0]))
    examples = Examples(looks, dataset.labels[rows], job.split.units[rows], bare=looks[:0], bare_sources=rows[:0])
    familiarity, own = fit_familiarity(examples, widths, len(dataset.classes))
    trials = NoveltyTrials(
        joint_novelty(of_texture.new_images, own.new_images),
        joint_novelty(of_texture.new_specimens, own.new_specimens),
        joint_novelty(of_texture.new_classes, own.new_classes),
        saw_particles=True,
    )
    return prefixed(KNOWN_LOOKS, familiarity.arrays()) | prefixed(LOOK_NETWORKS, networks), trials


def with_doubt(
    fitted: Fitted[WholeImageLearntT], job: Job[Any], known: KnownRows, descriptions: Descriptions
) -> Fitted[WholeImageLearntT]:
    dataset, split = job.dataset, job.split
    labels, units = dataset.labels[known.images], split.units[known.images]
    examples = Examples(descriptions.images, labels, units, descriptions.bare, known.images.searchsorted(known.bare))
    familiarity, trials = fit_familiarity(examples, descriptions.widths, len(dataset.classes))
    arrays = fitted.arrays | prefixed(FAMILIARITY, familiarity.arrays())
    if looks := LookSettings() if _can_be_searched(dataset) else None:
        look_arrays, trials = _with_looks(job, known.images, looks, trials)
        arrays |= look_arrays

    fields_nm = _usual_fields([dataset.entries[row] for row in (*split.train, *split.validation)])
    learnt = replace(fitted.learnt, knows_textures=True, fields_nm=fields_nm, looks=looks)

    validation = fitted.validation
    if validation:  # one that the model knows takes the novelty that it had when it was left out
        left_out = {dataset.entries[row].digest: own for row, own in zip(known.images, trials.new_images, strict=True)}
        validation = Doubt(learnt, arrays).added_to_rows(validation, descriptions.validation, dataset, split.validation)
        validation = [
            replace(output, novelty=float(left_out.get(dataset.entries[row].digest, output.novelty)))
            for row, output in zip(split.validation, validation, strict=True)
        ]
    return replace(fitted, arrays=arrays, learnt=learnt, validation=validation, novelty_trials=trials)


def with_frozen_doubt(
    fitted: Fitted[WholeImageLearntT], job: Job[Any], extractor: Extractor, widths: Sequence[int], of_bare: Extractor
) -> Fitted[WholeImageLearntT]:
    """For a method on frozen features. `of_bare` describes images as `extractor` does, and may be quicker."""
    known, dataset, last = KnownRows.of(job), job.dataset, slice(-sum(widths), None)
    both = extractor.on_dataset(dataset, np.concatenate([known.images, job.split.validation]))[:, last]
    images, validation = np.split(both, [len(known.images)])
    bare = of_bare.on_dataset(dataset, known.bare, bare_field)[:, last]
    return with_doubt(fitted, job, known, Descriptions(images, bare, validation, widths))
