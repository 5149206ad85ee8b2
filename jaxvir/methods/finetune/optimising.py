"""Each recipe's optimiser and batches."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import optax

from jaxvir.backbones.catalog import TRAIN_IN_BFLOAT16
from jaxvir.backbones.network import parameter_names
from jaxvir.compute import machine
from jaxvir.compute.operations import for_this_machine
from jaxvir.core.arrays import Arrays
from jaxvir.images.augment import random_view
from jaxvir.methods.finetune.network import loss
from jaxvir.methods.finetune.settings import FinetuneSettings, NetworkSettings
from jaxvir.training import pipeline
from jaxvir.training.loop import Plan
from jaxvir.training.step import MAX_SLICES, Trainer, adamw

PATIENCE = 5  # epochs
_WEIGHT_DECAY = 0.01
_MAX_GRADIENT_NORM = 1.0
_WARM_UP_SHARE = 1 / 8
_FIRST_LAYER_RATE = 0.1  # of the last layer's
_HEAD_WIDTH = 1000  # Adam moves every weight alike, so a head wider than this has its rate cut in proportion


def make_trainer(
    settings: FinetuneSettings,
    network: NetworkSettings,
    weights: Arrays,
    class_weights: np.ndarray,
    plan: Plan,
    most_slices: int = MAX_SLICES,
) -> Trainer:
    layers, peak = parameter_names(network.arch), settings.learning_rate
    rates = dict.fromkeys([*layers, "head.weight", "head.bias"], 1.0)
    if settings.paper:
        by_epoch = optax.cosine_decay_schedule(peak, plan.epochs)
        optimiser = adamw(lambda step: by_epoch(step // plan.steps_per_epoch), rates, _WEIGHT_DECAY, None)
    else:
        rates |= {name: _FIRST_LAYER_RATE ** (1 - depth / len(layers)) for depth, name in enumerate(layers)}
        rates["head.weight"] = min(1, _HEAD_WIDTH / len(weights["head.weight"]))
        schedule = optax.warmup_cosine_decay_schedule(peak / 10, peak, int(plan.steps * _WARM_UP_SHARE), plan.steps)
        optimiser = adamw(schedule, rates, _WEIGHT_DECAY, _MAX_GRADIENT_NORM)
    operations = for_this_machine(machine.precision(proven=network.arch in TRAIN_IN_BFLOAT16))
    objective = partial(loss, operations=operations, network=network, class_weights=class_weights, paper=settings.paper)
    uses_batch_statistics = settings.paper and any("running_mean" in name for name in weights)
    return Trainer(
        objective,
        optimiser,
        weights,
        list(rates),
        plan.batch_size,
        settings.seed,
        not uses_batch_statistics,
        most_slices,
    )


def make_batches(settings: FinetuneSettings, images: np.ndarray, labels: np.ndarray) -> Callable[[int], Iterator[Any]]:
    """From (images, size, size). The result takes the number of the first step."""

    def draw(index: int, rng: np.random.Generator) -> tuple[np.ndarray, np.int32]:
        return random_view(images[index], rng, paper=settings.paper), np.int32(labels[index])

    return partial(pipeline.batches, len(images), draw, settings.batch_size, settings.seed)
