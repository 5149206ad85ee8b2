"""A backbone with a linear head, and its loss. Images are (batch, height, width) in 0 to 1."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxvir.backbones.catalog import architecture
from jaxvir.backbones.features import channel_groups, correlations_of, moments_of
from jaxvir.backbones.layers import Backbone, Mode
from jaxvir.backbones.network import batch_statistics, build, to_input
from jaxvir.compute.operations import Operations
from jaxvir.methods.finetune.settings import NetworkSettings, Statistic
from jaxvir.methods.texture import texture_of

Weights = dict[str, Any]
HEAD = "head."
_MAP_SIDE = 28


class _Block(NamedTuple):
    """A run of the head's features."""

    statistic: Statistic
    features: Array  # (batch, width)
    by_spot: Callable[[], Array]  # (batch, rows, columns, width), whose mean over the spots is `features`


def _moments(stage: Array) -> _Block:
    moments = moments_of(stage)

    def by_spot() -> Array:
        mean, deviation = jnp.split(moments[:, None, None], 2, -1)
        return jnp.concatenate([stage, jnp.square(stage - mean) / deviation], -1)

    return _Block("moments", moments, by_spot)


def _correlations(stage: Array, operations: Operations) -> _Block:
    def by_spot() -> Array:
        groups = channel_groups(stage).swapaxes(1, 2)
        first, second = np.triu_indices(groups.shape[-1], 1)
        return (groups[..., first] * groups[..., second]).reshape(*stage.shape[:3], -1)

    return _Block("correlations", correlations_of(stage, operations), by_spot)


def _blocks(backbone: Backbone, grey: Array, mode: Mode, network: NetworkSettings) -> list[_Block]:
    return _read(backbone, *backbone(to_input(grey, network.normalisation), mode), mode, network)


def _read(backbone: Backbone, stages: list[Array], pooled: Array, mode: Mode, network: NetworkSettings) -> list[_Block]:
    """The head's feature layout. Texture shows best in the stages before the last."""
    *early, last = stages

    def pooled_by_spot() -> Array:
        return backbone.pool(last.reshape(-1, 1, 1, last.shape[-1]), mode).reshape(*last.shape[:3], -1)

    blocks: list[_Block] = []
    for statistic in network.head_reads:
        match statistic:
            case "moments":
                blocks += [_moments(stage) for stage in early]
            case "pooled":
                blocks.append(_Block("pooled", pooled, pooled_by_spot))
            case "correlations":
                blocks += [_correlations(stage, mode.operations) for stage in early]
    return blocks


def without_head(weights: Weights) -> Weights:
    return {name: value for name, value in weights.items() if not name.startswith(HEAD)}


def _inferred_blocks(weights: Weights, grey: Array, operations: Operations, network: NetworkSettings) -> list[_Block]:
    return _blocks(build(network.arch, without_head(weights)), grey, Mode(operations), network)


def head_logits(weights: Weights, features: Any) -> Any:
    """From (batch, width), in NumPy or in JAX."""
    return ((features - weights["head.centre"]) * weights["head.scale"]) @ weights["head.weight"] + weights["head.bias"]


def _logits(weights: Weights, blocks: list[_Block]) -> Array:
    return head_logits(weights, jnp.concatenate([block.features for block in blocks], -1))


def feature_blocks(weights: Weights, grey: Array, *, operations: Operations, network: NetworkSettings) -> list[Array]:
    return [block.features for block in _inferred_blocks(weights, grey, operations, network)]


def _with_texture(
    weights: Weights, grey: Array, operations: Operations, network: NetworkSettings
) -> tuple[list[_Block], list[Array]]:
    backbone, mode = build(network.arch, without_head(weights)), Mode(operations)
    stages, pooled = backbone(to_input(grey, network.normalisation), mode)
    return _read(backbone, stages, pooled, mode, network), texture_of(stages, operations)


def features_and_texture(
    weights: Weights, grey: Array, *, operations: Operations, network: NetworkSettings
) -> tuple[list[Array], list[Array]]:
    blocks, texture = _with_texture(weights, grey, operations, network)
    return [block.features for block in blocks], texture


def logits_and_texture(
    weights: Weights, grey: Array, *, operations: Operations, network: NetworkSettings
) -> tuple[Array, list[Array]]:
    blocks, texture = _with_texture(weights, grey, operations, network)
    return _logits(weights, blocks), texture


def classify(weights: Weights, grey: Array, *, operations: Operations, network: NetworkSettings) -> tuple[Array, Array]:
    """The logits, and the features in which a model that knows no textures seeks the nearest known image."""
    blocks = _inferred_blocks(weights, grey, operations, network)
    compact = [block.features for block in blocks if block.statistic != "correlations"]
    return _logits(weights, blocks), jnp.concatenate(compact, -1)


def activation_maps(weights: Weights, grey: Array, *, operations: Operations, network: NetworkSettings) -> Array:
    """(batch, 28, 28, classes): the logits' share at each spot, so that a map's mean is its logit, less a constant."""
    blocks = _inferred_blocks(weights, grey, operations, network)
    head = weights["head.scale"][:, None] * weights["head.weight"]
    ends = np.cumsum([block.features.shape[1] for block in blocks])
    total = jnp.zeros((len(grey), _MAP_SIDE, _MAP_SIDE, head.shape[1]))
    for block, own_rows in zip(blocks, jnp.split(head, ends[:-1]), strict=True):
        total += jax.image.resize(block.by_spot() @ own_rows, total.shape, "linear")
    return total


def weighted_cross_entropy(logits: Array, labels: Array, class_weights: np.ndarray) -> tuple[Array, Array]:
    """The hybrid paper's equation 3, summed over a batch, and the sum of the weights, by which PyTorch averages it."""
    weights = jnp.asarray(class_weights)[labels]
    return weights @ optax.softmax_cross_entropy_with_integer_labels(logits, labels), weights.sum()


def loss(
    weights: Weights,
    batch: tuple[Array, Array],
    key: Array,
    *,
    operations: Operations,
    network: NetworkSettings,
    class_weights: np.ndarray,
    paper: bool,
) -> tuple[Array, Any]:
    grey, labels = batch
    # Our head is solved for the network as it infers, so BatchNorm stays in that mode and no path is dropped.
    mode = Mode(operations)
    if paper:
        mode = Mode(operations, key, architecture(network.arch).drop_rate, batch_statistics=True)
    backbone = build(network.arch, without_head(weights))
    logits = _logits(weights, _blocks(backbone, grey, mode, network))
    total, mass = weighted_cross_entropy(logits, labels, class_weights)
    return total, (mass, batch_statistics(backbone))
