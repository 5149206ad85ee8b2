"""From a data set's micrographs to the crops of their particles."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jaxvir.core.errors import JaxvirError
from jaxvir.core.parallel import in_parallel
from jaxvir.core.particles import UNIDENTIFIED, Particles
from jaxvir.core.progress import bar, log
from jaxvir.data.annotations import annotations
from jaxvir.data.dataset import Entry
from jaxvir.data.same_particles import same_particles
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods.base import Job
from jaxvir.methods.scan.survey import Survey, Surveyor
from jaxvir.particles.measuring import measure
from jaxvir.particles.naming import labelling
from jaxvir.particles.naming.close_ups import CloseUpSettings
from jaxvir.particles.naming.crops import Crop, crops_of, film_crops

_FILAMENT_RADIUS_NM = 40  # for a trace that the finder did not follow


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


def surveys(job: Job[Any], rows: Sequence[int], surveyor: Surveyor) -> dict[int, Survey]:
    return dict(zip(rows, job.dataset.map(rows, "Finding particles", surveyor), strict=True))


def _found_in_place_of_picks(job: Job[Any], surveyor: Surveyor, name: str) -> dict[int, Particles]:
    rows = [row for row in job.split.train.tolist() if job.dataset.entries[row].label == name]
    found = surveys(job, rows, surveyor).values()
    labelled = labelling.labelled_alike([own.finds for own in found], [own.pixel_size_nm for own in found], name)
    return dict(zip(rows, labelled, strict=True))


def _outlined_picks(micrograph: Micrograph, picks: Particles, surveyor: Surveyor) -> Particles:
    """For picks that the finder passed over, but can still outline when it is shown them."""
    compact = surveyor.finder.outline_picks(micrograph, picks.take(~picks.filaments))
    radius = _FILAMENT_RADIUS_NM / (micrograph.pixel_size_nm or 1)
    traced = [replace(pick, radius=pick.radius or radius) for pick in picks if pick.filament and pick.trace]
    return Particles.joined([measure(micrograph, compact, surveyor.measuring), Particles.of(traced)])


def _has_negatives(entry: Entry) -> bool:
    return bool(entry.pixel_size_nm and (entry.complete or len(entry.rejections)))


def _rejected(entry: Entry, finds: Particles) -> np.ndarray:
    """A mask of the finds that a person called debris."""
    return np.isin(np.arange(len(finds)), list(same_particles(entry.rejections, finds).values()))


def training_crops(
    job: Job[Any], picks_of: Mapping[int, Particles], surveyor: Surveyor, settings: CloseUpSettings
) -> dict[int, list[Crop]]:
    """By row. A class that has no picks is learnt from the finder's clearest finds in its micrographs."""
    dataset = job.dataset
    guessed: dict[int, Particles] = {}
    if unpicked := [name for name in dataset.classes if name not in _labels(picks_of)]:
        log.info(f"There are no picks of {', '.join(unpicked)}, so the clearest finds stand in for them.")
    for name in unpicked:
        guessed |= _found_in_place_of_picks(job, surveyor, name)
    corrected = [row for row in job.split.train.tolist() if _has_negatives(dataset.entries[row])]
    rows = sorted({*picks_of, *guessed, *corrected})
    if unused := len(job.split.train) - len(rows):
        log.warning(f"{unused} training images have no picks inside them, and are not used.")

    @dataset.naming_the_file
    def crops_in(row: int) -> list[Crop]:
        micrograph, rng = dataset.micrograph(row), np.random.default_rng([job.settings.seed, row])
        found, picks = surveyor(micrograph), picks_of.get(row, Particles.of())
        labelled = guessed[row] if row in guessed else labelling.labelled_by(picks, found.finds)
        rejected = _rejected(dataset.entries[row], found.finds)
        labelled = labelled.take(~rejected)
        negatives = labelling.hard_negatives(labelled, picks) & (row not in guessed)
        if dataset.entries[row].complete:
            labelled = labelling.labelled_by(picks, labelled)
            negatives = (labelled.labels == "") & ~labelled.at_border
        if len(picks) and not (labelled.labels != "").any():
            labelled = _outlined_picks(found.upright(micrograph), picks, surveyor)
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
