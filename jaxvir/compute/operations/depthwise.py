"""Depthwise convolution in a form that XLA's CPU backend runs well, forwards and backwards.

XLA's own is some twenty times slower there than a sum of shifted slices, which becomes one vectorised loop.
Differentiating that sum gives a slow reduction for each tap, so both gradients are written as such sums too.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_TILE = 7  # divides every feature map of a 224 px image


def convolve(x: Array, weight: Array, stride: int) -> Array:
    """Convolve (batch, height, width, channels) with (size, size, 1, channels), with SAME padding."""
    # A SAME convolution with a stride is the plain one, sampled from where its smaller padding starts.
    size = len(weight)
    padding = lax.padtype_to_pads(x.shape[1:3], (size, size), (stride, stride), "SAME")
    top, left = (size // 2 - before for before, _ in padding)
    return _convolve(x, weight[:, :, 0])[:, top::stride, left::stride]


def _pad(x: Array, margin: int, below: int = 0, right: int = 0) -> Array:
    return jnp.pad(x, ((0, 0), (margin, margin + below), (margin, margin + right), (0, 0)))


def _correlate(x: Array, kernels: Array) -> Array:
    """Unpadded correlation with (1 or batch, size, size, channels) kernels."""
    size = kernels.shape[1]
    x, kernels = lax.optimization_barrier((x, kernels))
    shape = (len(x), x.shape[1] - size + 1, x.shape[2] - size + 1, x.shape[3])
    part = partial(lax.dynamic_slice, allow_negative_indices=False)

    def with_row(row: int, total: Array) -> Array:
        for column in range(size):
            start = (0, row, column, 0)
            total += part(x, start, shape) * part(kernels, start, (len(kernels), 1, 1, shape[3]))
        return total

    # A pass for each row of a large kernel, whose taps then fit the registers. Without the barriers, XLA
    # splits the sum among its neighbours' loops, at thrice the cost.
    return lax.optimization_barrier(lax.fori_loop(0, size, with_row, jnp.zeros(shape), unroll=size <= 3))


@jax.custom_vjp
@jax.jit
def _convolve(x: Array, weight: Array) -> Array:
    """At stride 1, with a (size, size, channels) weight."""
    return _correlate(_pad(x, len(weight) // 2), weight[None])


def _tiles(x: Array, overlap: int) -> Array:
    """Cut images into square tiles that start `_TILE` apart."""
    rows, columns = (np.arange(0, n - overlap, _TILE)[:, None] + np.arange(_TILE + overlap) for n in x.shape[1:3])
    index = rows[:, None, :, None] * x.shape[2] + columns[None, :, None, :]
    flat = x.reshape(len(x), -1, x.shape[-1])
    return flat.at[:, index].get(mode="promise_in_bounds").reshape(-1, *index.shape[2:], x.shape[-1])


@jax.jit
def _backward(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    x, weight = saved
    margin = len(weight) // 2
    below, right = -x.shape[1] % _TILE, -x.shape[2] % _TILE  # to fill the last tiles
    # Each tile of the gradient is a kernel over its tile of the input; the results add up to the weight's gradient.
    input_tiles = _tiles(_pad(x, margin, below, right), 2 * margin)
    gradient_tiles = _tiles(_pad(gradient, 0, below, right), 0)
    per_tile = _correlate(input_tiles, gradient_tiles)
    of_input = _convolve(gradient, weight[::-1, ::-1])
    of_weight = per_tile.reshape(len(per_tile), -1).sum(0).reshape(weight.shape)
    return of_input, of_weight


_convolve.defvjp(lambda x, weight: (_convolve(x, weight), (x, weight)), _backward)
