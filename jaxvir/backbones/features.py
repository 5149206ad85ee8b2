"""What the methods read from a backbone. The functions that take weights can each be a `Program`."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxvir.backbones.catalog import architecture
from jaxvir.backbones.layers import Mode
from jaxvir.backbones.network import build_part, to_input
from jaxvir.compute.operations import Operations

_MAX_GROUP = 48  # channels; all pairs of a stage would be far more features, and no better
_EPSILON = 1e-8
_VARIANCE_FLOOR = 1e-3  # of the stage's mean variance, so that a silent channel is not blown up

Weights = Mapping[str, Any]
Ring = tuple[float, float]  # its radius and its width, in half-sides of the image


def moments_of(stage: Array) -> Array:
    """(batch, 2 * channels): each channel's mean over the image, and then its deviation."""
    mean = stage.mean((1, 2), keepdims=True)
    return jnp.concatenate([mean[:, 0, 0], jnp.sqrt(jnp.square(stage - mean).mean((1, 2)) + _EPSILON)], -1)


def channel_groups(stage: Array) -> Array:
    """(batch, groups, spots, channels): neighbouring channels, each standardised over the image."""
    batch, _, _, channels = stage.shape
    centred = stage - stage.mean((1, 2), keepdims=True)
    variance = jnp.square(centred).mean((1, 2), keepdims=True)
    floor = _VARIANCE_FLOOR * variance.mean(-1, keepdims=True) + _EPSILON
    standardised = centred * jax.lax.rsqrt(variance + floor)
    size = max(size for size in range(1, _MAX_GROUP + 1) if channels % size == 0)
    return standardised.reshape(batch, -1, channels // size, size).swapaxes(1, 2)


def correlations_of(stage: Array, operations: Operations) -> Array:
    """(batch, pairs): which channels answer in the same places, as each pair's correlation within its group."""
    groups = channel_groups(stage)
    _, _, spots, size = groups.shape
    correlations = operations.gram(groups.reshape(-1, spots, size)) / spots
    first, second = np.triu_indices(size, 1)
    # Knowing that no index repeats, a deterministic GPU can scatter the gradient all at once.
    return correlations.at[..., first, second].get(unique_indices=True).reshape(stage.shape[0], -1)


def _ring_means(stage: Array, rings: Sequence[Ring]) -> Array:
    """(batch, rings * channels): each channel's mean over soft rings round the centre."""
    batch, side, _, channels = stage.shape
    offsets = (np.arange(side) + 0.5) * 2 / side - 1
    distance = np.hypot(offsets[:, None], offsets).ravel()
    closeness = np.array([-(((distance - radius) / width) ** 2) for radius, width in rings], np.float32)
    masks = jax.nn.softmax(closeness)  # (rings, spots), each summing to 1
    means = jnp.einsum("rs,bsc->brc", masks, stage.reshape(batch, -1, channels), precision="highest")
    return means.reshape(batch, -1)


def _run(weights: Weights, grey: Array, arch: str, operations: Operations) -> tuple[list[Array], Array]:
    """The weights of stages that the caller does not read may be missing."""
    return build_part(arch, weights)(to_input(grey, architecture(arch).normalisation), Mode(operations))


def pooled(weights: Weights, grey: Array, *, arch: str, operations: Operations) -> Array:
    """From (batch, height, width) images to the vectors that the ImageNet classifier read."""
    _, vectors = _run(weights, grey, arch, operations)
    return vectors


def centred_statistics(
    weights: Weights, grey: Array, *, arch: str, rings: Sequence[Sequence[Ring]], operations: Operations
) -> list[Array]:
    """For square images with the particle in the middle. `rings` has a list for each stage that is read."""
    maps, _ = _run(weights, grey, arch, operations)
    return [_ring_means(stage, own) for stage, own in zip(maps, rings, strict=False)]


def field_statistics(weights: Weights, grey: Array, *, arch: str, stages: int, operations: Operations) -> list[Array]:
    """The moments of the first `stages` stages, for images in which a particle may be anywhere."""
    maps, _ = _run(weights, grey, arch, operations)
    return [moments_of(stage) for stage in maps[:stages]]
