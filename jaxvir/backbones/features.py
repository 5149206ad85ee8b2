"""What the methods read from a backbone. Each function here can be a `Program`."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxvir.backbones.catalog import architecture
from jaxvir.backbones.layers import Mode
from jaxvir.backbones.network import build, to_input
from jaxvir.backbones.products import settled

_GROUP = 48  # channels; all pairs of a stage would be far more features, and no better


def moments_of(stage: Array) -> Array:
    """Each channel's mean and deviation over the image."""
    mean = stage.mean((1, 2), keepdims=True)
    return jnp.concatenate([mean[:, 0, 0], jnp.sqrt(jnp.square(stage - mean).mean((1, 2)) + 1e-8)], -1)


def channel_groups(stage: Array) -> Array:
    """(batch, groups, spots, channels): neighbouring channels, each standardised over the image."""
    batch, _, _, channels = stage.shape
    centred = stage - stage.mean((1, 2), keepdims=True)
    variance = jnp.square(centred).mean((1, 2), keepdims=True)
    floor = 1e-3 * variance.mean(-1, keepdims=True) + 1e-8  # a silent channel must not be blown up
    size = max(size for size in range(1, _GROUP + 1) if channels % size == 0)
    return (centred * jax.lax.rsqrt(variance + floor)).reshape(batch, -1, channels // size, size).swapaxes(1, 2)


def correlations_of(stage: Array) -> Array:
    """Which channels answer in the same places: each pair's correlation over the image, within groups."""
    groups = channel_groups(stage)
    flat = settled(groups.reshape(-1, *groups.shape[2:]))
    # In float32, whose kernel reads a transposed operand in place: transposing it would cost more than the product.
    pairs = jnp.einsum("gpi,gpj->gij", flat, flat) / flat.shape[1]
    return pairs[..., *np.triu_indices(pairs.shape[-1], 1)].reshape(len(stage), -1)


def run(weights: Mapping[str, Any], grey: Array, arch: str, dtype: str) -> tuple[list[Array], Array]:
    return build(arch, weights)(to_input(grey, architecture(arch).normalisation), Mode(dtype=dtype))


def pooled(weights: Mapping[str, Any], grey: Array, *, arch: str, dtype: str) -> Array:
    return run(weights, grey, arch, dtype)[1]


def _ring_means(stage: Array, rings: Sequence[tuple[float, float]]) -> Array:
    """Each channel's mean over soft rings round the centre, given by radius and width in half-sides."""
    batch, side, _, channels = stage.shape
    offsets = (np.arange(side) + 0.5) * 2 / side - 1
    radius = np.hypot(offsets[:, None], offsets).ravel()
    masks = jax.nn.softmax(np.array([-(((radius - middle) / width) ** 2) for middle, width in rings], np.float32))
    return jnp.einsum("rp,bpc->brc", masks, stage.reshape(batch, -1, channels), precision="highest").reshape(batch, -1)


def centred_statistics(
    weights: Mapping[str, Any], grey: Array, *, arch: str, rings: Sequence[Sequence[tuple[float, float]]], dtype: str
) -> list[Array]:
    """For square images with the particle in the middle. `rings` has a list for each stage that is read."""
    return [_ring_means(stage, own) for stage, own in zip(run(weights, grey, arch, dtype)[0], rings, strict=False)]


def field_statistics(weights: Mapping[str, Any], grey: Array, *, arch: str, stages: int, dtype: str) -> list[Array]:
    """For images in which a particle may be anywhere."""
    return [moments_of(stage) for stage in run(weights, grey, arch, dtype)[0][:stages]]
