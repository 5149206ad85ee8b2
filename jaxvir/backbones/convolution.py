"""Dense convolution, in whichever form is fastest for its shape on this device."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxvir.backbones import winograd
from jaxvir.backbones.products import flat_product, settled, upper_halves

Padding = Sequence[tuple[int, int]]
_NARROW = 16  # channels; fewer fill no vector register


class Grey(NamedTuple):
    """A colour image whose channels are `pixels * gain + offset`, so that one channel can be convolved for all."""

    pixels: Array
    gain: np.ndarray
    offset: np.ndarray


def _taps(x: Array, size: int, stride: int, padding: Padding) -> Array:
    """Each output spot's window, flattened along the last axis."""
    x = jnp.pad(x, [(0, 0), *padding, (0, 0)])
    rows, columns = (side - size + 1 for side in x.shape[1:3])
    across = [lax.slice_in_dim(x, j, j + columns, stride, 2) for j in range(size)]
    if x.shape[-1] < _NARROW:  # in two steps, of which the second copies longer runs
        across = [lax.optimization_barrier(jnp.concatenate(across, -1))]
    return jnp.concatenate([lax.slice_in_dim(part, i, i + rows, stride, 1) for i in range(size) for part in across], -1)


def convolve(x: Array | Grey, weight: Array, stride: int, same: bool, dtype: Any) -> Array:
    """Padded by half its size, by TensorFlow's rule (`same`), or not at all where it cuts patches."""
    if isinstance(x, Grey):
        # The offset's share is the same for every image, but varies at the padded border. Pixels are never rounded.
        parts = (x.pixels, x.gain), (jnp.ones_like(x.pixels[:1]), x.offset)
        own, shared = (
            convolve(image, (weight * mix[:, None]).sum(2, keepdims=True), stride, same, jnp.float32)
            for image, mix in parts
        )
        return own + shared
    size, on_cpu, low = len(weight), jax.default_backend() == "cpu", jnp.dtype(dtype) == jnp.bfloat16
    if size == 1:
        return flat_product(x[:, ::stride, ::stride], weight, dtype)
    if size == stride:
        batch, rows, columns = len(x), x.shape[1] // size, x.shape[2] // size
        patches = x[:, : rows * size, : columns * size].reshape(batch, rows, size, columns, -1).swapaxes(2, 3)
        return flat_product(patches.reshape(batch, rows, columns, -1), weight, dtype)
    if (size, stride) == (3, 1) and on_cpu and winograd.pays(x.shape, low):
        return winograd.convolve(x, weight)
    padding: Padding = [(size // 2, size // 2)] * 2
    if same:
        padding = lax.padtype_to_pads(x.shape[1:3], (size, size), (stride, stride), "SAME")
    # A CPU's own convolution has no bfloat16, and is slow on few channels. And XLA swaps the image and the kernel when
    # the kernel is the larger, and then runs a hundred times slower.
    if (on_cpu and (low or x.shape[-1] < _NARROW)) or (stride == 1 and min(x.shape[1:3]) <= size):
        taps = partial(_taps, size=size, stride=stride, padding=padding)
        return flat_product(taps(x), weight, dtype, taps(settled(upper_halves(x))) if on_cpu else None)
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(
        x.astype(dtype), weight.astype(dtype), (stride, stride), padding, dimension_numbers=layout
    ).astype(jnp.float32)
