"""The backbone learns under a linear head. Then the namer is solved on its features, as a scan's is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap

import numpy as np
import optax

from jaxvir.compute import hosts
from jaxvir.core import metrics
from jaxvir.core.arrays import Arrays, prefixed
from jaxvir.core.calibration import softmax
from jaxvir.core.history import EpochRecord, ValidationScores
from jaxvir.heads import ridge
from jaxvir.heads.balance import balanced_sample, class_weights
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods.base import Fitted, Job
from jaxvir.methods.finetune.head import solved_head
from jaxvir.methods.finetune.network import head_logits, without_head
from jaxvir.methods.finetune.optimising import PATIENCE, default_optimiser, learnt_names, training_operations
from jaxvir.methods.frozen import backbone_arrays, backbone_weights
from jaxvir.methods.particle_finetune.network import loss, weights_read
from jaxvir.methods.particle_finetune.predictor import ParticlePredictor, Prepared
from jaxvir.methods.particle_finetune.settings import ParticleSettings
from jaxvir.methods.scan.naming import solve_namer
from jaxvir.methods.scan.predictor import FINDER, HEAD, TUNED
from jaxvir.methods.scan.settings import ScanLearnt
from jaxvir.methods.scan.survey import Survey, Surveyor
from jaxvir.methods.scan.training_set import picks_by_row, training_crops
from jaxvir.particles.edges import MeasureSettings
from jaxvir.particles.naming.close_ups import CloseUpSettings, Describer
from jaxvir.particles.naming.crops import Crop
from jaxvir.particles.naming.examples import Examples
from jaxvir.particles.naming.filaments import FilamentClass, whole_length_nm
from jaxvir.particles.naming.sizes import ClassSize
from jaxvir.particles.naming.training import wary_of_strangers
from jaxvir.particles.outlining.finder import read_weights
from jaxvir.particles.outlining.settings import FinderSettings
from jaxvir.training import loop, pipeline
from jaxvir.training.step import Trainer

_EPOCH_AN_IMAGE, _LEAST_EPOCH = 3, 400  # close-ups
_NAMER_AN_IMAGE, _NAMER_LIMITS = 12, (1200, 12_000)
_TO_START_THE_HEAD = 600
_FINDS_TO_VALIDATE = 4
# Of the validation images, the least typical. The network has seen their specimens, or others much like them.
_SHARE_GIVEN_UP = 0.1
_VOTE_POWER = 8  # above a scan's, so that one clear particle names a micrograph of specks
_SLICES = 2  # of a batch. Close-ups are so small that most of a slice's time goes on writing its gradients


@dataclass(frozen=True)
class _HeldImage:
    close_ups: np.ndarray  # (views, size, size), of its clearest finds
    label: int


def _held_images(job: Job[ParticleSettings], surveyor: Surveyor, settings: CloseUpSettings) -> list[_HeldImage]:
    def close_ups(micrograph: Micrograph) -> np.ndarray:
        found = surveyor(micrograph).clearest(_FINDS_TO_VALIDATE)
        views = list(found.close_ups(micrograph, replace(settings, reframed_finds=0)))
        return np.concatenate(views) if views else settings.close_up(found.grey(micrograph))[None]

    rows = job.split.validation
    return list(map(_HeldImage, job.dataset.map(rows, "Finding particles", close_ups), job.dataset.labels[rows]))


def _validation_scores(held: Sequence[_HeldImage], logits: np.ndarray, classes: int) -> ValidationScores:
    """From the logits of all their close-ups. Each image's vote for the classes, and debris abstains."""
    votes = softmax(logits)[:, :classes]
    by_image = np.split(votes, np.cumsum([len(image.close_ups) for image in held])[:-1])
    pooled, labels = np.log([own.sum(0) + 1e-9 for own in by_image]), np.array([image.label for image in held])
    scores = metrics.scores(labels, pooled.argmax(1), classes)
    mean_loss = float(optax.softmax_cross_entropy_with_integer_labels(pooled, labels).mean())
    return ValidationScores(mean_loss, scores.accuracy, scores.macro_f1)


def _first_head(describer: Describer, examples: Examples, seed: int) -> Arrays:
    """Solved for the pretrained features, which a random head's gradients would spoil."""
    rng, chosen = np.random.default_rng(seed), balanced_sample(examples.targets, _TO_START_THE_HEAD, seed)
    blocks = describer.blocks([examples(index, rng)[0] for index in chosen])
    folds = np.arange(len(chosen)) % ridge.FOLDS
    return hosts.from_first(solved_head(blocks, examples.targets[chosen], folds, examples.targets_count))


def _tune(
    job: Job[ParticleSettings], crops: Mapping[int, Sequence[Crop]], held: Sequence[_HeldImage], views: CloseUpSettings
) -> tuple[Arrays, list[EpochRecord]]:
    """The best epoch's backbone, without its last stage."""
    settings, classes, seed = job.settings, job.dataset.classes, job.settings.seed
    (arch,) = settings.archs
    backbone = weights_read(backbone_weights(arch, backbone_arrays([arch], job.weights)), arch, views)
    steps = math.ceil(max(_EPOCH_AN_IMAGE * len(crops), _LEAST_EPOCH) / settings.batch_size)
    plan = loop.Plan(settings.epochs, steps, settings.batch_size, PATIENCE)
    examples = Examples(crops, classes, views, plan.steps * plan.batch_size, seed + 1)

    def validate(weights: Arrays) -> tuple[ValidationScores, Arrays]:
        tuned = without_head(weights)
        blocks = Describer(arch, tuned, views).blocks([view for image in held for view in image.close_ups])
        return _validation_scores(held, hosts.from_first(head_logits(weights, np.hstack(blocks))), len(classes)), tuned

    weights = backbone | _first_head(Describer(arch, backbone, views), examples, seed)
    balance = class_weights(examples.targets, examples.targets_count)
    trainer = Trainer(
        partial(loss, arch=arch, views=views, operations=training_operations(arch), class_weights=balance),
        default_optimiser(arch, weights, settings.learning_rate, plan),
        weights,
        learnt_names(arch, weights),
        plan.batch_size,
        seed,
        separable=True,
        most_slices=_SLICES,
    )
    batches = partial(pipeline.batches, len(examples), examples, plan.batch_size, seed)
    return loop.train(trainer, batches, plan, job.workspace, validate)


def _filament_classes(
    job: Job[ParticleSettings], surveyor: Surveyor, sizes: Sequence[ClassSize]
) -> tuple[FilamentClass, ...]:
    classes = []
    for size in (size for size in sizes if size.filament_share > 0.5):
        rows = [row for row in job.split.train.tolist() if job.dataset.entries[row].label == size.name]
        found = [own for own in job.dataset.map(rows, "Finding particles", surveyor) if own.finds.filaments.any()]
        if lengths_nm := [whole_length_nm(own.finds, own.pixel_size_nm) for own in found]:
            classes.append(FilamentClass(size.name, float(np.median(lengths_nm)), len(lengths_nm)))
    return tuple(classes)


def _looks(job: Job[ParticleSettings], predictor: ParticlePredictor) -> list[tuple[Survey, np.ndarray]]:
    """Each validation image's finds and their likenesses, from which it can be named under any limits."""

    def of_batch(prepared: list[Prepared]) -> list[tuple[Survey, np.ndarray]]:
        searches = [search for image in prepared for search in image.searches]  # one each: the scale is known
        return list(zip((search.survey for search in searches), predictor.likenesses(searches), strict=True))

    return list(job.dataset.map(job.split.validation, "Scoring", predictor.prepare, of_batch, predictor.batch))


def fit(job: Job[ParticleSettings]) -> Fitted[ScanLearnt]:
    settings, finder = job.settings, read_weights()
    surveyor = Surveyor(finder, FinderSettings(), MeasureSettings())
    views = CloseUpSettings(size=settings.size)
    crops = training_crops(job, picks_by_row(job), surveyor, views)
    backbone, history = _tune(job, crops, _held_images(job, surveyor, views), views)

    describer = Describer(settings.archs[0], backbone, views)
    namer, _ = solve_namer(job, crops, describer, int(np.clip(_NAMER_AN_IMAGE * len(crops), *_NAMER_LIMITS)))
    filaments = _filament_classes(job, surveyor, namer.sizes)
    rules = replace(namer.settings, guesses=True, vote_power=_VOTE_POWER, filament_classes=filaments)
    namer = replace(namer, settings=rules)
    arrays = prefixed(TUNED, backbone) | prefixed(FINDER, finder) | prefixed(HEAD, namer.head.arrays())
    predictor = ParticlePredictor(settings, ScanLearnt.of(surveyor, describer, namer), arrays)
    looks = _looks(job, predictor)
    predictor.namer = wary_of_strangers(predictor.namer, list(starmap(predictor.named, looks)), _SHARE_GIVEN_UP)
    learnt = ScanLearnt.of(surveyor, describer, predictor.namer)
    return Fitted(arrays, learnt, list(starmap(predictor.named, looks)), history=history)
