"""What the methods read from a backbone. Each function here can be a `Program`."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxvir.backbones.catalog import architecture
from jaxvir.backbones.layers import Mode
from jaxvir.backbones.network import build, to_input


def moments_of(stage: Array) -> Array:
    """Each channel's mean and deviation over the image."""
    mean = stage.mean((1, 2), keepdims=True)
    return jnp.concatenate([mean[:, 0, 0], jnp.sqrt(jnp.square(stage - mean).mean((1, 2)) + 1e-8)], -1)


def run(weights: Mapping[str, Any], grey: Array, arch: str, dtype: str) -> tuple[list[Array], Array]:
    return build(arch, weights)(to_input(grey, architecture(arch).normalisation), Mode(dtype=dtype))


def pooled(weights: Mapping[str, Any], grey: Array, *, arch: str, dtype: str) -> Array:
    return run(weights, grey, arch, dtype)[1]


def stage_moments(
    weights: Mapping[str, Any], grey: Array, *, arch: str, stages: Sequence[int], dtype: str
) -> list[Array]:
    maps = run(weights, grey, arch, dtype)[0]
    return [moments_of(maps[stage]) for stage in stages]
