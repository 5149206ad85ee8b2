"""The backbone learns under a linear head. Then the namer is solved on its features, as a scan's is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap

import numpy as np
import optax

from jaxvir.backbones.catalog import architecture
from jaxvir.backbones.weights import pretrained
from jaxvir.compute import hosts
from jaxvir.compute.programs import Program
from jaxvir.core import metrics
from jaxvir.core.arrays import Arrays, prefixed
from jaxvir.core.calibration import softmax
from jaxvir.core.history import EpochRecord, ValidationScores
from jaxvir.heads import ridge
from jaxvir.heads.balance import balanced_sample, class_weights
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods.base import Fitted, Job
from jaxvir.methods.finetune.head import random_head, solved_head
from jaxvir.methods.finetune.network import head_logits, without_head
from jaxvir.methods.finetune.optimising import PATIENCE, make_trainer
from jaxvir.methods.finetune.settings import POOLED_ONLY, FinetuneSettings
from jaxvir.methods.particle_finetune.predictor import ParticlePredictor, Prepared
from jaxvir.methods.particle_finetune.settings import ParticleSettings
from jaxvir.methods.scan.naming import solve_namer
from jaxvir.methods.scan.predictor import FINDER, HEAD, TUNED
from jaxvir.methods.scan.settings import ScanLearnt
from jaxvir.methods.scan.survey import Survey, Surveyor
from jaxvir.methods.scan.training_set import picks_by_row, training_crops
from jaxvir.particles.measuring import MeasureSettings
from jaxvir.particles.naming.close_ups import BATCH, CloseUpSettings, Describer
from jaxvir.particles.naming.crops import Crop
from jaxvir.particles.naming.examples import Examples
from jaxvir.particles.naming.training import wary_of_strangers
from jaxvir.particles.outlining.finder import read_weights
from jaxvir.particles.outlining.settings import FinderSettings
from jaxvir.training import loop, pipeline

_EPOCH_AN_IMAGE, _LEAST_EPOCH = 7, 400  # close-ups
_NAMER_AN_IMAGE, _NAMER_LIMITS = 12, (1200, 12_000)
_TO_START_THE_HEAD = 600
_FINDS_TO_VALIDATE = 4
# Of the validation images, the least typical. The network has seen their specimens, or others much like them.
_SHARE_GIVEN_UP = 0.1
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
    loss = float(optax.softmax_cross_entropy_with_integer_labels(pooled, labels).mean())
    return ValidationScores(loss, scores.accuracy, scores.macro_f1)


def _tune(
    job: Job[ParticleSettings], crops: Mapping[int, Sequence[Crop]], held: Sequence[_HeldImage], views: CloseUpSettings
) -> tuple[Arrays, list[EpochRecord]]:
    """The best epoch's backbone."""
    asked, classes, seed = job.settings, job.dataset.classes, job.settings.seed
    (arch,) = asked.archs
    settings = FinetuneSettings(
        archs=asked.archs,
        seed=seed,
        paper=False,
        size=asked.size,
        normalisation=architecture(arch).normalisation,
        epochs=asked.epochs,
        batch_size=asked.batch_size,
        learning_rate=asked.learning_rate,
    )
    network, backbone = settings.network(POOLED_ONLY), pretrained(arch, job.weights)
    steps = math.ceil(max(_EPOCH_AN_IMAGE * len(crops), _LEAST_EPOCH) / asked.batch_size)
    plan = loop.Plan(asked.epochs, steps, asked.batch_size, PATIENCE)
    examples = Examples(crops, classes, views, plan.steps * plan.batch_size, seed + 1)

    def pooled(weights: Arrays, close_ups: Sequence[np.ndarray]) -> np.ndarray:
        return Program("jaxvir.backbones.features:pooled", without_head(weights), arch=arch)(close_ups, BATCH)

    def validate(weights: Arrays) -> tuple[ValidationScores, Arrays]:
        features = pooled(weights, [view for image in held for view in image.close_ups])
        logits = hosts.from_first(head_logits(weights, features))
        return _validation_scores(held, logits, len(classes)), without_head(weights)

    if loop.can_resume(job.workspace):  # which needs only the head's shape
        head = random_head(network, backbone, asked.size, examples.targets_count, seed)
    else:
        rng, chosen = np.random.default_rng(seed), balanced_sample(examples.targets, _TO_START_THE_HEAD, seed)
        features = pooled(backbone, [examples(index, rng)[0] for index in chosen])
        folds = np.arange(len(chosen)) % ridge.FOLDS
        head = hosts.from_first(solved_head([features], examples.targets[chosen], folds, examples.targets_count))
    trainer = make_trainer(
        settings, network, backbone | head, class_weights(examples.targets, examples.targets_count), plan, _SLICES
    )
    batches = partial(pipeline.batches, len(examples), examples, asked.batch_size, seed)
    return loop.train(trainer, batches, plan, job.workspace, validate)


def _looks(job: Job[ParticleSettings], predictor: ParticlePredictor) -> list[tuple[Survey, np.ndarray]]:
    """Each validation image's finds and their likenesses, from which it can be named under any limits."""

    def of_batch(prepared: list[Prepared]) -> list[tuple[Survey, np.ndarray]]:
        searches = [search for image in prepared for search in image.searches]  # one each: the scale is known
        return list(zip((search.survey for search in searches), predictor.likenesses(searches), strict=True))

    return list(job.dataset.map(job.split.validation, "Scoring", predictor.prepare, of_batch, predictor.batch))


def fit(job: Job[ParticleSettings]) -> Fitted[ScanLearnt]:
    settings, finder = job.settings, read_weights()
    surveyor = Surveyor(finder, FinderSettings(), MeasureSettings())
    views = CloseUpSettings(size=settings.size, stages=4)
    crops = training_crops(job, picks_by_row(job), surveyor, views)
    backbone, history = _tune(job, crops, _held_images(job, surveyor, views), views)

    describer = Describer(settings.archs[0], backbone, views)
    namer, _ = solve_namer(job, crops, describer, int(np.clip(_NAMER_AN_IMAGE * len(crops), *_NAMER_LIMITS)))
    namer = replace(namer, settings=replace(namer.settings, guesses=True))
    arrays = prefixed(TUNED, backbone) | prefixed(FINDER, finder) | prefixed(HEAD, namer.head.arrays())
    predictor = ParticlePredictor(settings, ScanLearnt.of(surveyor, describer, namer), arrays)
    looks = _looks(job, predictor)
    predictor.namer = wary_of_strangers(predictor.namer, list(starmap(predictor.named, looks)), _SHARE_GIVEN_UP)
    learnt = ScanLearnt.of(surveyor, describer, predictor.namer)
    return Fitted(arrays, learnt, list(starmap(predictor.named, looks)), history=history)
