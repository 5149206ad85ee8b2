"""From a data set's micrographs to the crops of their particles."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxvir.core.errors import JaxvirError
from jaxvir.core.parallel import in_parallel
from jaxvir.core.particles import DEBRIS, UNIDENTIFIED, Particles
from jaxvir.core.progress import bar, log
from jaxvir.data.annotations import annotations
from jaxvir.data.dataset import Entry
from jaxvir.data.same_particles import unpaired
from jaxvir.methods.base import Job
from jaxvir.methods.scan.survey import Surveyor
from jaxvir.particles.naming import labelling
from jaxvir.particles.naming.close_ups import CloseUpSettings
from jaxvir.particles.naming.crops import Crop, crops_of, film_crops
from jaxvir.particles.teaching import snapping


def picks_by_row(job: Job[Any]) -> dict[int, Particles]:
    """Of the training images that have any, in the file's pixels."""
    dataset, picks_of = job.dataset, {}
    if UNIDENTIFIED in dataset.classes:
        raise JaxvirError(f"Particles of no known kind are called '{UNIDENTIFIED}'. Give that class another name.")
    for row in job.split.train.tolist():
        entry = dataset.entries[row]
        if entry.pixel_size_nm and len(picks := annotations(entry)):
            picks_of[row] = picks.scaled(1 / entry.pixel_size_nm)
    if extra := sorted(_labels(picks_of) - set(dataset.classes)):
        raise JaxvirError(f"Some picks are labelled {', '.join(extra)}, which is not the class of any micrograph.")
    return picks_of


def _labels(particles_of: Mapping[int, Particles]) -> set[str]:
    return {label for particles in particles_of.values() for label in particles.labels.tolist()}


def _has_negatives(entry: Entry) -> bool:
    return bool(entry.pixel_size_nm and (entry.complete or len(entry.rejections)))


def training_crops(
    job: Job[Any], picks_of: Mapping[int, Particles], surveyor: Surveyor, settings: CloseUpSettings
) -> dict[int, list[Crop]]:
    """By row. A class that has no picks is learnt from the job's guesses."""
    dataset, guessed = job.dataset, job.guessed
    corrected = [row for row in job.split.train.tolist() if _has_negatives(dataset.entries[row])]
    rows = sorted({*picks_of, *guessed, *corrected})
    if unused := len(job.split.train) - len(rows):
        log.warning(f"{unused} training images have no picks inside them, and are not used.")

    @dataset.naming_the_file
    def crops_in(row: int) -> list[Crop]:
        micrograph, rng = dataset.micrograph(row), np.random.default_rng([job.settings.seed, row])
        found, picks = surveyor(micrograph), picks_of.get(row, Particles.of())
        rejected = ~unpaired(found.finds, dataset.entries[row].rejections)
        labelled = labelling.labelled_by(picks, found.finds.take(~rejected))
        if dataset.entries[row].complete:
            negatives = (labelled.labels == "") & ~labelled.at_border
        elif row in guessed:
            is_debris = guessed[row].labels == DEBRIS
            negatives = ~unpaired(labelled, guessed[row].take(is_debris))
            labelled = labelling.labelled_by(guessed[row].take(~is_debris), labelled)
        else:
            negatives = labelling.hard_negatives(labelled, picks) & (not dataset.entries[row].partial)
        if len(picks) and not (labelled.labels != "").any():
            upright = found.upright(micrograph)
            labelled = snapping.outlined(upright, picks, surveyor.finder, surveyor.measuring, {})
            negatives = np.zeros(len(labelled), bool)
        grey, pixel_nm = found.grey(micrograph), found.pixel_size_nm
        chosen = Particles.joined([labelling.choose_examples(labelled, negatives, rng), found.finds.take(rejected)])
        film = film_crops(grey, Particles.joined([picks, found.finds]), pixel_nm, settings, rng)
        return [crop for particle in chosen for crop in crops_of(grey, particle, pixel_nm, settings)] + film

    crops = dict(zip(rows, bar(in_parallel(crops_in, rows), "Cutting out particles", len(rows)), strict=True))
    if lacking := sorted(set(dataset.classes) - {crop.label for own in crops.values() for crop in own}):
        raise JaxvirError(
            f"No particle of {', '.join(lacking)} was found. Check the pixel size and any picks; "
            "for a class that shows no particles, use --whole-image with finetune or probe."
        )
    return crops
