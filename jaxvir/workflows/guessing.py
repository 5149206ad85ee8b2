"""Picks for the classes of a fit that have none, from what the bundled scan finds in their images."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxvir.core.particles import DEBRIS, Particles
from jaxvir.core.progress import log
from jaxvir.formats import particles_csv
from jaxvir.formats.image_particles import ImageParticles
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods.base import Job
from jaxvir.methods.scan.predictor import ScanPredictor
from jaxvir.methods.scan.training_set import picks_by_row
from jaxvir.particles.naming.labelling import PARTICLES_A_CLASS
from jaxvir.particles.teaching.choosing import chosen, with_specks
from jaxvir.workflows.predict import bundled_scan

GUESSES = "chosen.csv"  # in the model's folder


def with_guessed_picks(job: Job[Any]) -> Job[Any]:
    if not job.settings.finds_particles:
        return job
    dataset, picks_of = job.dataset, picks_by_row(job)
    # A few corrections are no reason to pass over the class's other images.
    picked = {
        label for row, own in picks_of.items() if not dataset.entries[row].partial for label in own.labels.tolist()
    }
    if not (unpicked := [name for name in dataset.classes if name not in picked]):
        return job
    log.info(f"There are no picks of {', '.join(unpicked)}, so the clearest finds stand in for them.")
    scan = bundled_scan().predictor
    assert isinstance(scan, ScanPredictor)

    def reported_and_found(micrograph: Micrograph) -> tuple[Particles, Particles]:
        survey = scan.surveyor(micrograph)
        kept = scan.infer([scan.describe(survey, micrograph)])[0].particles or Particles.of()
        return kept, survey.finds

    guessed: dict[int, Particles] = {}
    for name in unpicked:
        rows = [row for row in job.split.train.tolist() if dataset.entries[row].label == name and row not in picks_of]
        if not rows:
            continue
        kept, found = zip(*dataset.map(rows, "Finding particles", reported_and_found), strict=True)
        pixel_sizes_nm = [dataset.entries[row].pixel_size_nm or 1 for row in rows]
        picks = chosen(kept, pixel_sizes_nm, name, PARTICLES_A_CLASS)
        guessed |= dict(zip(rows, map(with_specks, picks, found, kept), strict=True))
    return replace(job, guessed=guessed)


def write_guesses(job: Job[Any], model_folder: Path) -> None:
    """As a pick file, which can be drawn, corrected and given to the next fit."""
    path, images = model_folder / GUESSES, []
    for row, own in job.guessed.items():
        entry = job.dataset.entries[row]
        images.append(
            ImageParticles(Path(entry.file), *entry.shape, entry.pixel_size_nm, own.take(own.labels != DEBRIS))
        )
    path.unlink(missing_ok=True)  # it was of the model that this one replaced
    if images:
        particles_csv.write(path, images, job.dataset.classes)
        log.info(
            f"The particles that it chose are in {path}. To see them: jaxvir inspect DATA --picks FILE --overlays DIR"
        )
