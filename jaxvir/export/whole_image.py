"""Whole-image models: one network, from an image to calibrated probabilities."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxvir.core.card import Card
from jaxvir.export import preprocessing
from jaxvir.export.network import INPUT, Function, Network, Tensor, head_scores, host_weights, reference_function
from jaxvir.export.preprocessing import FULL_RANGE, ORIENT, STANDARDISE, STRETCH, Step
from jaxvir.heads.kernel import KernelHead
from jaxvir.images.preprocess import orientations
from jaxvir.methods.finetune.predictor import FinetunePredictor
from jaxvir.methods.finetune.settings import FinetuneSettings
from jaxvir.methods.probe.predictor import ProbePredictor
from jaxvir.methods.probe.settings import ProbeSettings

_LEFT_OUT = ("doubting an image that is unlike the training images, and so the status",)


def _calibrated(logits_of: Function, temperature: float, weights: Any, images: Array) -> tuple[Array, Array]:
    logits = logits_of(weights, images) / temperature
    return jax.nn.softmax(logits), logits


def _classifier(
    card: Card[Any, Any], logits_of: Function, weights: Any, shape: tuple[int | str, ...], steps: Sequence[Step]
) -> Network:
    by_class = ("batch", len(card.classes))
    return Network(
        role="classifier",
        function=partial(_calibrated, logits_of, card.calibration.temperature),
        weights=weights,
        images=Tensor(INPUT, ("batch", *shape), "grey micrographs, after the preprocessing"),
        outputs=(
            Tensor("probabilities", by_class, "of the classes, as `jaxvir predict` gives them"),
            Tensor("logits", by_class, "whose softmax is the probabilities"),
        ),
        preprocessing=steps,
        left_out=_LEFT_OUT,
    )


def _finetune_logits(network: Function, weights: Any, images: Array) -> Array:
    logits, _for_doubt = network(weights, images)
    return logits


def finetune_network(card: Card[FinetuneSettings, Any], predictor: FinetunePredictor) -> Network:
    size, program = card.settings.size, predictor.program
    steps = [STRETCH, preprocessing.resize(size), STANDARDISE]
    if card.settings.paper:
        steps = [STRETCH, FULL_RANGE, preprocessing.resize_bilinear(size)]
    logits_of = partial(_finetune_logits, reference_function(program))
    return _classifier(card, logits_of, host_weights(program), (size, size), steps)


def _probe_logits(
    backbones: Sequence[Function], head: KernelHead, settings: ProbeSettings, weights: Any, images: Any
) -> Array:
    """An image's features are the mean over its views, and over its tiles if it has an axis for them."""
    backbone_weights, landmarks = weights
    views = jnp.concatenate([view[:, None] for view in orientations(images, settings.views)], 1)
    squares = views.reshape(-1, settings.size, settings.size)
    blocks = [
        block
        for backbone, own in zip(backbones, backbone_weights, strict=True)
        for block in backbone(own, squares)[: settings.stages]  # any others are for doubt
    ]
    features = jnp.concatenate(blocks, -1)
    return head_scores(head, landmarks, features.reshape(images.shape[0], -1, features.shape[-1]).mean(1))


def probe_network(card: Card[ProbeSettings, Any], predictor: ProbePredictor) -> Network:
    settings, programs = card.settings, predictor.extractor.networks
    size, scale = settings.size, settings.scale
    shape: tuple[int | str, ...] = (size, size)
    squares = preprocessing.resize(size)
    if scale:
        most = 1 if settings.centred else settings.max_tiles
        shape, squares = ("tiles", *shape), preprocessing.tile(size, scale.nm_per_pixel, scale.typical_extent_nm, most)
    logits_of = partial(_probe_logits, list(map(reference_function, programs)), predictor.head, settings)
    steps = [STRETCH, ORIENT, squares, STANDARDISE]
    weights = list(map(host_weights, programs)), predictor.head.landmarks
    return _classifier(card, logits_of, weights, shape, steps)
