"""A 3 x 3 convolution as 36 matrix products with a quarter of the multiplications (Lavin and Gray 2016).

Each 4 x 4 tile of the result is a product of polynomials, which are evaluated at six points and interpolated.
"""

import math
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_TILE = 4  # the side of a tile of the result
_SPAN = 6  # the side of the input that it reads
_POINTS = (0, 1, -1, 2, -0.5)  # and infinity; these lose the fewest digits

# Below these, another form is faster.
_MIN_CHANNELS = 16
_MIN_SIDE = 7
_MIN_SPOTS_PER_CHANNEL = 1.5
_MIN_SPOTS_PER_CHANNEL_AGAINST_BFLOAT16 = 4


def _evaluation(terms: int) -> np.ndarray:
    """(6, terms): from a polynomial's coefficients to its values at the points."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


# The paper's B transposed, A transposed, and G applied along both axes.
_INPUT = np.linalg.inv(_evaluation(_SPAN)).T.round(12)
_OUTPUT = _evaluation(_TILE).T
_KERNEL = np.kron(_evaluation(3), _evaluation(3)).astype(np.float32)


def pays(shape: tuple[int, ...], against_bfloat16: bool) -> bool:
    """Whether a (batch, rows, columns, channels) input has tiles enough to repay transforming the kernel."""
    batch, rows, columns, channels = shape
    enough = channels * (_MIN_SPOTS_PER_CHANNEL_AGAINST_BFLOAT16 if against_bfloat16 else _MIN_SPOTS_PER_CHANNEL)
    return channels >= _MIN_CHANNELS and min(rows, columns) >= _MIN_SIDE and batch * rows * columns >= enough


def _mix(matrix: np.ndarray, parts: Iterable[Array], axis: int = 0) -> Array:
    """The matrix times the parts, on a new axis, as one plain loop. Skipping its zeros would take a loop with
    branches, which compiles and runs more slowly."""
    by_part = (jnp.expand_dims(part, axis) for part in parts)
    terms = [
        part * column.astype(np.float32).reshape(-1, *[1] * (part.ndim - axis - 1))
        for part, column in zip(by_part, matrix.T, strict=True)
    ]
    return lax.optimization_barrier(sum(terms[1:], terms[0]))


def _taps(x: Array, count: int) -> list[Array]:
    """Along the third axis, the first element of each tile, the second, and so on."""
    return [lax.slice_in_dim(x, i, x.shape[2] - count + i + 1, _TILE, 2) for i in range(count)]


def _spectrum(x: Array, matrix: np.ndarray) -> Array:
    """(36, tiles, channels). Tiles overlap if the matrix reads more than four samples."""
    count = matrix.shape[1]
    margin = (count - _TILE) // 2
    x = jnp.pad(x, [(0, 0), *((margin, margin + -side % _TILE) for side in x.shape[1:3]), (0, 0)])
    for _ in ("columns", "rows"):
        x = _mix(matrix, _taps(x, count))
    return x.reshape(_SPAN**2, -1, x.shape[-1])


@jax.jit
def _forward(x: Array, weight: Array) -> tuple[Array, tuple[Array, Array]]:
    batch, rows, columns, inputs = x.shape
    outputs, down = weight.shape[-1], math.ceil(rows / _TILE)
    spectrum = _spectrum(x, _INPUT)
    kernel_spectrum = (_KERNEL @ weight.reshape(9, -1)).reshape(-1, inputs, outputs)
    products = (spectrum @ kernel_spectrum).reshape(_SPAN, _SPAN, batch, down, -1, outputs)
    tiles = _mix(_OUTPUT, _mix(_OUTPUT, products, axis=3), axis=4)  # (batch, down, 4, across, 4, outputs)
    return tiles.reshape(batch, down * _TILE, -1, outputs)[:, :rows, :columns], (spectrum, weight)


@jax.jit
def _backward(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    spectrum, weight = saved
    products = spectrum.mT @ _spectrum(gradient, _OUTPUT.T)
    of_weight = jnp.matmul(_KERNEL.T, products.reshape(_SPAN**2, -1)).reshape(weight.shape)
    return _forward(gradient, weight[::-1, ::-1].mT)[0], of_weight


@jax.custom_vjp
def convolve(x: Array, weight: Array) -> Array:
    """(batch, height, width, inputs) with (3, 3, inputs, outputs), at stride 1 and padded by 1."""
    return _forward(x, weight)[0]


convolve.defvjp(_forward, _backward)
