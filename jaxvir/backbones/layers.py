"""Layers shared by the backbones.

Attributes carry timm's names, so that a parameter's path is its key in the weight file. Parameters start as
shapes only: `network.build` fills them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array, lax

from jaxvir.backbones.convolution import Grey, convolve
from jaxvir.backbones.depthwise import depthwise
from jaxvir.backbones.products import flat_product, matmul, settled


@dataclass
class Mode:
    """How one forward pass runs. The default is float32 inference."""

    drop_key: Array | None = None  # turns stochastic depth on
    drop_rate: float = 0.0  # reached at the last block, from zero at the first
    batch_statistics: bool = False  # BatchNorm uses the batch's statistics and updates its running ones
    dtype: Any = jnp.float32  # of the operands of products; sums and normalisation stay float32

    def __post_init__(self) -> None:
        self._draws = count()

    def residual(self, x: Array, branch: Array, depth: float, then: Callable[[Array], Array] = lambda x: x) -> Array:
        """Add a branch that lies `depth` (0 to 1) of the way through the network, or drop it for whole images."""
        rate = self.drop_rate * depth
        if self.drop_key is not None and rate > 0:
            key = jax.random.fold_in(self.drop_key, next(self._draws))
            branch *= jax.random.bernoulli(key, 1 - rate, (len(branch),) + (1,) * (branch.ndim - 1)) / (1 - rate)
        return settled(then(x + branch))


def slot(*shape: int, kind: type[nnx.Variable] = nnx.Param) -> Any:
    return kind(jax.ShapeDtypeStruct(shape, jnp.float32))


def gelu(x: Array) -> Array:
    # erf has a short vectorised form in XLA; jax.nn.gelu's erfc does not.
    return 0.5 * x * (1 + lax.erf(x * 2**-0.5))


class Linear(nnx.Module):
    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        self.weight = slot(inputs, outputs)
        self.bias = slot(outputs) if bias else None

    def __call__(self, x: Array, mode: Mode) -> Array:
        y = flat_product(x, self.weight[...], mode.dtype)
        return y if self.bias is None else y + self.bias[...]


class Conv(nnx.Module):
    def __init__(
        self, inputs: int, outputs: int, size: int, stride: int = 1, *, bias: bool = False, same: bool = False
    ) -> None:
        self.weight = slot(size, size, inputs, outputs)
        self.bias = slot(outputs) if bias else None
        self.stride, self.same = stride, same

    def __call__(self, x: Array | Grey, mode: Mode) -> Array:
        y = convolve(x, self.weight[...], self.stride, self.same, mode.dtype)
        return y if self.bias is None else y + self.bias[...]


class DepthwiseConv(nnx.Module):
    """One filter a channel, padded by TensorFlow's SAME rule."""

    def __init__(self, channels: int, size: int, stride: int = 1, *, bias: bool = False) -> None:
        self.weight = slot(size, size, 1, channels)
        self.bias = slot(channels) if bias else None
        self.stride = stride

    def __call__(self, x: Array) -> Array:
        y = depthwise(x, self.weight[...], self.stride)
        return y if self.bias is None else y + self.bias[...]


class LayerNorm(nnx.Module):
    def __init__(self, channels: int, epsilon: float) -> None:
        self.weight, self.bias = slot(channels), slot(channels)
        self.epsilon = epsilon

    def __call__(self, x: Array) -> Array:
        centred = x - x.mean(-1, keepdims=True)
        scale = lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + self.epsilon)
        return centred * scale * self.weight[...] + self.bias[...]


class BatchNorm(nnx.Module):
    MOMENTUM = 0.1

    def __init__(self, channels: int, epsilon: float = 1e-5) -> None:
        self.weight, self.bias = slot(channels), slot(channels)
        self.running_mean = slot(channels, kind=nnx.BatchStat)
        self.running_var = slot(channels, kind=nnx.BatchStat)
        self.epsilon = epsilon

    def __call__(self, x: Array, mode: Mode) -> Array:
        mean, variance = self.running_mean[...], self.running_var[...]
        if mode.batch_statistics:
            flat = x.reshape(-1, x.shape[-1])
            batch_mean = flat.mean(0)
            batch_variance = jnp.square(flat - lax.stop_gradient(batch_mean)).mean(0)  # that gradient is zero
            unbiased = batch_variance * len(flat) / max(len(flat) - 1, 1)
            self.running_mean.set_value(mean + self.MOMENTUM * (batch_mean - mean))
            self.running_var.set_value(variance + self.MOMENTUM * (unbiased - variance))
            mean, variance = batch_mean, batch_variance
        scale = self.weight[...] * lax.rsqrt(variance + self.epsilon)
        return x * scale + (self.bias[...] - mean * scale)


class Mlp(nnx.Module):
    def __init__(self, width: int) -> None:
        self.fc1, self.fc2 = Linear(width, 4 * width), Linear(4 * width, width)

    def __call__(self, x: Array, mode: Mode) -> Array:
        return self.fc2(gelu(self.fc1(x, mode)), mode)


class Attention(nnx.Module):
    def __init__(self, width: int, heads: int) -> None:
        self.qkv, self.proj = Linear(width, 3 * width), Linear(width, width)
        self.heads = heads

    def __call__(self, x: Array, mode: Mode, bias: Array | None = None, asking: int | None = None) -> Array:
        """Attend within (..., tokens, width), for the first `asking` tokens or for all.

        `bias` broadcasts to (..., heads, tokens, tokens).
        """
        query, key, value = (
            part.reshape(*x.shape[:-1], self.heads, -1).swapaxes(-2, -3) for part in jnp.split(self.qkv(x, mode), 3, -1)
        )
        scores = matmul(query[..., :asking, :] * query.shape[-1] ** -0.5, key, mode.dtype, by_rows=True)
        if bias is not None:
            scores = scores + bias
        weights = jnp.exp(scores - lax.stop_gradient(scores.max(-1, keepdims=True)))
        # Dividing after the product touches a head's width, not the number of tokens.
        mixed = matmul(weights, value, mode.dtype) / weights.sum(-1, keepdims=True)
        return self.proj(mixed.swapaxes(-2, -3).reshape(x[..., :asking, :].shape), mode)


class Backbone(nnx.Module):
    """Maps normalised (batch, height, width, 3) images to one (batch, rows, columns, channels) map a stage."""

    def stages(self, x: Array | Grey, mode: Mode) -> list[Array]:
        raise NotImplementedError

    def pool(self, last: Array, mode: Mode) -> Array:
        """The vector that the ImageNet classifier read, from the last stage."""
        return last.mean((1, 2))

    def __call__(self, x: Array | Grey, mode: Mode) -> tuple[list[Array], Array]:
        stages = self.stages(x, mode)
        return stages, self.pool(stages[-1], mode)
