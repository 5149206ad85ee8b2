"""The network that learns: the stages that the namer reads, under a linear head on the namer's own features."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.interpreters.partial_eval import dce_jaxpr

from jaxvir.backbones.features import centred_statistics
from jaxvir.compute.operations import Operations, for_this_machine
from jaxvir.core.arrays import Arrays
from jaxvir.methods.finetune.network import Weights, head_logits, weighted_cross_entropy
from jaxvir.particles.naming.close_ups import CloseUpSettings


def _features(weights: Weights, grey: Array, *, arch: str, views: CloseUpSettings, operations: Operations) -> Array:
    rings = [views.rings] * views.stages
    return jnp.concatenate(centred_statistics(weights, grey, arch=arch, rings=rings, operations=operations), -1)


def weights_read(backbone: Arrays, arch: str, views: CloseUpSettings) -> Arrays:
    """Those that the features depend on. The last stage, which they do not, holds up to three quarters of them."""
    features = partial(_features, arch=arch, views=views, operations=for_this_machine("float32"))
    traced = jax.make_jaxpr(features)(backbone, np.zeros((1, views.size, views.size), np.float32))
    _, (*is_read, _) = dce_jaxpr(traced.jaxpr, [True])
    return {name: backbone[name] for name, read in zip(sorted(backbone), is_read, strict=True) if read}


def loss(
    weights: Weights,
    batch: tuple[Array, Array],
    _key: Array,
    *,
    arch: str,
    views: CloseUpSettings,
    operations: Operations,
    class_weights: np.ndarray,
) -> tuple[Array, Any]:
    grey, labels = batch
    logits = head_logits(weights, _features(weights, grey, arch=arch, views=views, operations=operations))
    total, mass = weighted_cross_entropy(logits, labels, class_weights)
    return total, (mass, {})
