"""Fitting a scan: the bundled finder is adapted by gradient descent, and then the namer is solved in closed form."""

import math
from collections.abc import Mapping

import numpy as np

from jaxvir.core.arrays import Arrays, prefixed
from jaxvir.core.history import EpochRecord
from jaxvir.core.output import Output
from jaxvir.core.parallel import in_parallel
from jaxvir.core.particles import Particles
from jaxvir.core.progress import bar
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.preprocess import stretched
from jaxvir.methods import frozen
from jaxvir.methods.base import Fitted, HeldOut, Job
from jaxvir.methods.scan.naming import solve_namer
from jaxvir.methods.scan.predictor import FINDER, HEAD, ScanPredictor
from jaxvir.methods.scan.settings import ScanLearnt, ScanSettings
from jaxvir.methods.scan.survey import Surveyor
from jaxvir.methods.scan.training_set import picks_by_row, training_crops
from jaxvir.particles import points
from jaxvir.particles.edges import MeasureSettings
from jaxvir.particles.naming.close_ups import CloseUpSettings, Describer
from jaxvir.particles.naming.labelling import labelled_by
from jaxvir.particles.naming.namer import Namer
from jaxvir.particles.naming.training import wary_of_strangers
from jaxvir.particles.outlining import training as outlining
from jaxvir.particles.outlining.examples import Example, Marked
from jaxvir.particles.outlining.finder import read_weights
from jaxvir.particles.outlining.settings import FinderSettings

_WINDOWS_AN_IMAGE, _MIN_WINDOWS, _MAX_WINDOWS = 2, 480, 1200  # in an epoch of adapting the finder
_EXAMPLES_AN_IMAGE, _MIN_EXAMPLES, _MAX_EXAMPLES = 24, 1200, 14_000  # for the namer
_FINDS_TO_CALIBRATE = 16  # the best of each training image, which settle its verdict as all would


def _class_radii_nm(job: Job[ScanSettings], picks_of: Mapping[int, Particles]) -> dict[str, float]:
    @job.dataset.naming_the_file
    def picked(row: int) -> tuple[np.ndarray, Particles, float]:
        micrograph = job.dataset.micrograph(row)
        return stretched(micrograph), picks_of[row], micrograph.pixel_size_nm or 1

    return points.class_radii_nm(in_parallel(picked, picks_of))


def _traced_in_boxes(micrograph: Micrograph, filaments: Particles, surveyor: Surveyor) -> Particles:
    """The finder's own filaments where a pick is only a box. Boxes alone would teach it to see none anywhere."""
    boxes = Particles.of(pick for pick in filaments if not (pick.outline or pick.trace))
    if not len(boxes):
        return boxes
    finds = surveyor(micrograph).finds
    labelled = labelled_by(boxes, finds.take(finds.filaments))
    return labelled.take(labelled.labels != "")


def _adapt_finder(job: Job[ScanSettings], picks_of: Mapping[int, Particles]) -> tuple[Arrays, list[EpochRecord]]:
    settings, weights = job.settings, read_weights()
    if not (settings.epochs and picks_of):
        return weights, []
    surveyor, radii_nm = Surveyor(weights, FinderSettings(), MeasureSettings()), _class_radii_nm(job, picks_of)

    @job.dataset.naming_the_file
    def example(row: int) -> Example:
        micrograph, picks = job.dataset.micrograph(row), picks_of[row]
        compact = points.outlined(micrograph, picks, radii_nm, surveyor.finder)
        filaments = picks.take(picks.filaments)
        traced = _traced_in_boxes(micrograph, filaments, surveyor)
        marked: Marked = "few" if job.dataset.entries[row].partial else "most"
        return Example.of(micrograph, Particles.joined([compact, filaments, traced]), marked)

    examples = list(bar(in_parallel(example, picks_of), "Outlining the picks", len(picks_of)))
    windows = np.clip(_WINDOWS_AN_IMAGE * len(examples), _MIN_WINDOWS, _MAX_WINDOWS)
    recipe = outlining.Recipe(
        epochs=settings.epochs,
        steps_per_epoch=math.ceil(windows / settings.batch_size),
        batch_size=settings.batch_size,
        learning_rate=settings.learning_rate,
        seed=settings.seed,
    )
    return outlining.train(examples, recipe, weights, job.workspace)


def _out_of_fold(
    job: Job[ScanSettings], blind_to: Mapping[int, Namer], surveyor: Surveyor, describer: Describer
) -> HeldOut:
    """Each training image's output from a namer that saw nothing of its group: which is what a user has."""

    @job.dataset.naming_the_file
    def output(row: int) -> Output:
        found = surveyor(micrograph := job.dataset.micrograph(row)).clearest(_FINDS_TO_CALIBRATE)
        likeness = blind_to[row].likeness(describer.features(list(found.close_ups(micrograph, describer.settings))))
        return blind_to[row].name(found.finds, likeness, found.pixel_size_nm, found.inverted)

    return HeldOut(
        np.array(list(blind_to), int), list(bar(in_parallel(output, blind_to), "Calibrating", len(blind_to)))
    )


def fit(job: Job[ScanSettings]) -> Fitted[ScanLearnt]:
    settings, picks_of = job.settings, picks_by_row(job)
    (arch,) = settings.archs
    arrays = frozen.first_stages_arrays(arch, job.weights)
    finder_weights, history = _adapt_finder(job, picks_of)
    surveyor = Surveyor(finder_weights, FinderSettings(), MeasureSettings())
    describer = Describer(arch, frozen.backbone_weights(arch, arrays), CloseUpSettings())
    crops = training_crops(job, picks_of, surveyor, describer.settings)
    count = min(max(_EXAMPLES_AN_IMAGE * len(crops), _MIN_EXAMPLES), _MAX_EXAMPLES)
    namer, blind_to = solve_namer(job, crops, describer, count)

    out_of_fold = _out_of_fold(job, blind_to, surveyor, describer)
    learnt = ScanLearnt.of(surveyor, describer, wary_of_strangers(namer, out_of_fold.outputs))
    arrays |= prefixed(FINDER, finder_weights) | prefixed(HEAD, namer.head.arrays())
    validation = ScanPredictor(settings, learnt, arrays).on_dataset(job.dataset, job.split.validation)
    return Fitted(arrays, learnt, validation, out_of_fold, history)
