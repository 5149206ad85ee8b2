"""A backbone with a linear head, and its loss."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxvir.backbones.catalog import architecture
from jaxvir.backbones.features import moments_of
from jaxvir.backbones.layers import Backbone, Mode
from jaxvir.backbones.network import batch_statistics, build, to_input

Weights = dict[str, Any]


def _backbone(arch: str, weights: Weights) -> Backbone:
    return build(arch, {name: value for name, value in weights.items() if not name.startswith("head.")})


def _features(
    weights: Weights, grey: Array, mode: Mode, arch: str, normalisation: Any, paper: bool
) -> tuple[list[Array], Backbone]:
    """The paper's head reads the pooled vector. Ours also reads the earlier stages, where texture shows best."""
    backbone = _backbone(arch, weights)
    stages, pooled = backbone(to_input(grey, normalisation), mode)
    return [pooled] if paper else [*map(moments_of, stages[:3]), pooled], backbone


def _logits(weights: Weights, features: Array) -> Array:
    return ((features - weights["head.centre"]) * weights["head.scale"]) @ weights["head.weight"] + weights["head.bias"]


def feature_blocks(weights: Weights, grey: Array, *, dtype: str, **settings: Any) -> list[Array]:
    return _features(weights, grey, Mode(dtype=dtype), **settings)[0]


def classify(weights: Weights, grey: Array, **settings: Any) -> tuple[Array, Array]:
    features = jnp.concatenate(feature_blocks(weights, grey, **settings), -1)
    return _logits(weights, features), features


def activation_maps(weights: Weights, grey: Array, *, dtype: str, arch: str, normalisation: Any, paper: bool) -> Array:
    """(batch, 28, 28, classes): the logits' share at each spot, so that a map's mean is its logit, less a constant."""
    backbone, mode = _backbone(arch, weights), Mode(dtype=dtype)
    *early, last = backbone(to_input(grey, normalisation), mode)[0]
    parts = []
    for stage in () if paper else early:
        mean, deviation = jnp.split(moments_of(stage)[:, None, None], 2, -1)
        parts += [stage, jnp.square(stage - mean) / deviation]
    parts.append(backbone.pool(last.reshape(-1, 1, 1, last.shape[-1]), mode).reshape(*last.shape[:3], -1))
    head = jnp.split(
        weights["head.scale"][:, None] * weights["head.weight"], np.cumsum([p.shape[-1] for p in parts])[:-1]
    )
    shape = (len(grey), 28, 28, len(weights["head.bias"]))
    return jnp.stack(
        [jax.image.resize(part @ own, shape, "linear") for part, own in zip(parts, head, strict=True)]
    ).sum(0)


def weighted_cross_entropy(logits: Array, labels: Array, class_weights: np.ndarray) -> tuple[Array, Array]:
    """The hybrid paper's equation 3, summed over a batch, and the sum of the weights, by which PyTorch averages it."""
    weights = jnp.asarray(class_weights)[labels]
    return weights @ optax.softmax_cross_entropy_with_integer_labels(logits, labels), weights.sum()


def loss(
    weights: Weights, batch: tuple[Array, Array], key: Array, *, class_weights: np.ndarray, **settings: Any
) -> tuple[Array, Any]:
    grey, labels = batch
    # Our head is solved for the network as it infers, so BatchNorm stays in that mode and no path is dropped.
    mode = Mode(key, architecture(settings["arch"]).drop_rate, batch_statistics=True) if settings["paper"] else Mode()
    blocks, backbone = _features(weights, grey, mode, **settings)
    logits = _logits(weights, jnp.concatenate(blocks, -1))
    total, mass = weighted_cross_entropy(logits, labels, class_weights)
    return total, (mass, batch_statistics(backbone))
