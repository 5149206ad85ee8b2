"""Each recipe's optimiser and batches."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import optax

from jaxvir.backbones.catalog import TRAIN_IN_BFLOAT16
from jaxvir.backbones.network import parameter_names
from jaxvir.compute import machine
from jaxvir.compute.operations import Operations, for_this_machine
from jaxvir.core.arrays import Arrays
from jaxvir.images.augment import random_view
from jaxvir.methods.finetune.network import loss
from jaxvir.methods.finetune.settings import FinetuneSettings, NetworkSettings
from jaxvir.training import pipeline
from jaxvir.training.loop import Plan
from jaxvir.training.step import Trainer, adamw

PATIENCE = 5  # epochs
_WEIGHT_DECAY = 0.01
_MAX_GRADIENT_NORM = 1.0
_WARM_UP_SHARE = 1 / 8
_FIRST_LAYER_RATE = 0.1  # of the last layer's
_HEAD_WIDTH = 1000  # Adam moves every weight alike, so a head wider than this has its rate cut in proportion
_HEAD = ("head.weight", "head.bias")


def learnt_names(arch: str, weights: Arrays) -> list[str]:
    """The parameters among `weights`, which may lack the last stage."""
    return [name for name in (*parameter_names(arch), *_HEAD) if name in weights]


def training_operations(arch: str) -> Operations:
    return for_this_machine(machine.precision(proven=arch in TRAIN_IN_BFLOAT16))


def default_optimiser(arch: str, weights: Arrays, peak: float, plan: Plan) -> optax.GradientTransformation:
    """With warm-up, clipping, and a rate that rises from the first layer to the last."""
    layers = parameter_names(arch)
    rates = {name: _FIRST_LAYER_RATE ** (1 - depth / len(layers)) for depth, name in enumerate(layers)}
    rates |= {"head.weight": min(1, _HEAD_WIDTH / len(weights["head.weight"])), "head.bias": 1}
    schedule = optax.warmup_cosine_decay_schedule(peak / 10, peak, int(plan.steps * _WARM_UP_SHARE), plan.steps)
    return adamw(schedule, rates, _WEIGHT_DECAY, _MAX_GRADIENT_NORM)


def make_trainer(
    settings: FinetuneSettings, network: NetworkSettings, weights: Arrays, class_weights: np.ndarray, plan: Plan
) -> Trainer:
    learnt, peak = learnt_names(network.arch, weights), settings.learning_rate
    if settings.paper:
        by_epoch, rates = optax.cosine_decay_schedule(peak, plan.epochs), dict.fromkeys(learnt, 1.0)
        optimiser = adamw(lambda step: by_epoch(step // plan.steps_per_epoch), rates, _WEIGHT_DECAY, None)
    else:
        optimiser = default_optimiser(network.arch, weights, peak, plan)
    operations = training_operations(network.arch)
    objective = partial(loss, operations=operations, network=network, class_weights=class_weights, paper=settings.paper)
    uses_batch_statistics = settings.paper and any("running_mean" in name for name in weights)
    return Trainer(objective, optimiser, weights, learnt, plan.batch_size, settings.seed, not uses_batch_statistics)


def make_batches(settings: FinetuneSettings, images: np.ndarray, labels: np.ndarray) -> Callable[[int], Iterator[Any]]:
    """From (images, size, size). The result takes the number of the first step."""

    def draw(index: int, rng: np.random.Generator) -> tuple[np.ndarray, np.int32]:
        return random_view(images[index], rng, paper=settings.paper), np.int32(labels[index])

    return partial(pipeline.batches, len(images), draw, settings.batch_size, settings.seed)
