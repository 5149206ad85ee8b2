"""Fine-tuning, from the data set to the best epoch's weights."""

import math
import tempfile
from functools import partial
from typing import Any

import jax
import numpy as np
import optax

from jaxvir.backbones.weights import pretrained
from jaxvir.compute import hosts, machine
from jaxvir.compute.programs import Program
from jaxvir.core import metrics
from jaxvir.core.arrays import Arrays, prefixed, under
from jaxvir.core.history import ValidationScores
from jaxvir.core.output import Output
from jaxvir.core.parallel import chunks, in_parallel
from jaxvir.core.progress import bar
from jaxvir.data.sampling import deal_folds
from jaxvir.heads import ridge
from jaxvir.heads.balance import balanced_sample, class_weights
from jaxvir.methods.bare_film import bare_field
from jaxvir.methods.base import Fitted, Job
from jaxvir.methods.doubt_learning import Descriptions, KnownRows, with_doubt
from jaxvir.methods.finetune.head import random_head, solved_head
from jaxvir.methods.finetune.network import without_head
from jaxvir.methods.finetune.optimising import PATIENCE, make_batches, make_trainer
from jaxvir.methods.finetune.predictor import classifier, network_input
from jaxvir.methods.finetune.settings import (
    POOLED_ONLY,
    WITH_TEXTURE,
    FinetuneLearnt,
    FinetuneSettings,
    NetworkSettings,
)
from jaxvir.storage.cache import cache_dir
from jaxvir.training import loop
from jaxvir.training.step import Trainer


def _inputs(job: Job[FinetuneSettings], rows: np.ndarray) -> np.ndarray:
    """(rows, size, size), in a nameless file so that memory does not grow with the data."""
    size = job.settings.size
    with tempfile.TemporaryFile(dir=cache_dir()) as file:
        for image in job.dataset.map(rows, "Reading", partial(network_input, settings=job.settings)):
            file.write(image.tobytes())
        file.flush()
        return np.memmap(file, np.float32, "r", shape=(len(rows), size, size))


def _run(program: Program, images: np.ndarray, description: str) -> Any:
    parts = chunks(images, machine.batch_size(images[0].size))
    results = list(bar(in_parallel(program, parts), description, len(parts), "batch"))
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *results)


def _solve_head(
    job: Job[FinetuneSettings], network: NetworkSettings, backbone: Arrays, images: np.ndarray
) -> tuple[Arrays, np.ndarray]:
    """Also the (images, features) texture of those that it was solved on, which comes from the same pass."""
    dataset, seed = job.dataset, job.settings.seed
    chosen = balanced_sample(dataset.labels[job.split.train], ridge.MAX_LANDMARKS, seed)
    rows = job.split.train[chosen]
    program = Program("jaxvir.methods.finetune.network:features_and_texture", backbone, network=network)
    blocks, texture = _run(program, images[chosen], "Solving the head")
    folds = deal_folds(rows, dataset.labels, job.split.units, ridge.FOLDS, seed)
    return hosts.from_first(solved_head(blocks, dataset.labels[rows], folds, len(dataset.classes))), np.hstack(texture)


def _start(job: Job[FinetuneSettings], network: NetworkSettings, images: np.ndarray, plan: loop.Plan) -> Trainer:
    settings, classes = job.settings, len(job.dataset.classes)
    backbone = pretrained(network.arch, job.weights)
    if settings.paper or loop.can_resume(job.workspace):  # a resumed run needs only the head's shape
        head = random_head(network, backbone, settings.size, classes, settings.seed)
    else:
        head, _ = _solve_head(job, network, backbone, images)
    weights = class_weights(job.dataset.labels[job.split.train], classes)
    return make_trainer(settings, network, backbone | head, weights, plan)


def fit(job: Job[FinetuneSettings]) -> Fitted[FinetuneLearnt]:
    settings, split = job.settings, job.split
    images, held_images = _inputs(job, split.train), _inputs(job, split.validation)
    labels, held_labels = job.dataset.labels[split.train], job.dataset.labels[split.validation]
    plan = loop.Plan(settings.epochs, math.ceil(len(images) / settings.batch_size), settings.batch_size, PATIENCE)

    # Texture alone fits a small set, which would leave the network nothing to learn. So it learns without, and the
    # head that answers is solved after each epoch. Past the solver's limit that would miss images, so it is learnt.
    solves_each_epoch = not settings.paper and len(images) <= ridge.MAX_LANDMARKS
    answering = settings.network(POOLED_ONLY if settings.paper else WITH_TEXTURE)
    learning = settings.network(POOLED_ONLY) if solves_each_epoch else answering
    known = KnownRows.of(job)
    is_known = np.isin(split.train, known.images)

    def validate(weights: Arrays) -> tuple[ValidationScores, Arrays]:
        outcome = {}
        if solves_each_epoch:
            backbone = without_head(weights)
            head, texture = _solve_head(job, answering, backbone, images)
            weights, outcome["known_texture"] = backbone | head, texture[is_known]
        logits, held_texture = hosts.from_first(_run(classifier(answering, weights), held_images, "Validating"))
        scores = metrics.scores(held_labels, logits.argmax(1), len(job.dataset.classes))
        loss = float(optax.softmax_cross_entropy_with_integer_labels(logits, held_labels).mean())
        outcome |= prefixed("weights/", weights) | {"logits": logits, "held_texture": np.hstack(held_texture)}
        return ValidationScores(loss, scores.accuracy, scores.macro_f1), outcome

    batches = make_batches(settings, images, labels)
    best, history = loop.train(_start(job, learning, images, plan), batches, plan, job.workspace, validate)

    weights = under("weights/", best)
    program = classifier(answering, weights)
    if not solves_each_epoch:
        best["known_texture"] = np.hstack(_run(program, images[is_known], "Describing")[1])
    bare = job.dataset.map(known.bare, "Reading", lambda micrograph: network_input(bare_field(micrograph), settings))
    _, bare_texture = _run(program, np.stack(list(bare)), "Describing")
    row_texture = dict(zip(split.train[is_known], best["known_texture"], strict=True))
    row_texture |= zip(split.validation, best["held_texture"], strict=True)
    descriptions = Descriptions(
        images=np.stack([row_texture[row] for row in known.images]),
        bare=np.hstack(bare_texture),
        validation=best["held_texture"],
        widths=[block.shape[1] for block in bare_texture],
    )
    validation = [Output(own, novelty=0) for own in best["logits"]]
    learnt = FinetuneLearnt(head_reads=answering.head_reads)
    fitted = Fitted(prefixed("weights/", weights), learnt, validation, history=history)
    return with_doubt(fitted, job, known, descriptions)
