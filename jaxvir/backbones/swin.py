"""Swin-T (Liu et al. 2021)."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from jaxvir.backbones.convolution import Grey
from jaxvir.backbones.layers import Attention, Backbone, Conv, LayerNorm, Linear, Mlp, Mode, slot

_DEPTHS, _WIDTH, _WINDOW, _EPSILON = (2, 2, 6, 2), 96, 7, 1e-5


def _partition(x: Any, window: tuple[int, int]) -> Any:
    """(batch, rows, columns, width) to (batch, windows, tokens, width)."""
    batch, rows, _, width = x.shape
    tiled = x.reshape(batch, rows // window[0], window[0], -1, window[1], width)
    return tiled.swapaxes(2, 3).reshape(batch, -1, window[0] * window[1], width)


def _wrap_mask(size: tuple[int, ...], window: tuple[int, int], shift: tuple[int, int]) -> np.ndarray:
    """Keeps tokens that the shift carried round the edge apart from their new neighbours."""
    below, right = (np.arange(side) >= side - by for side, by in zip(size, shift, strict=True))
    region = _partition((2 * below[:, None] + right[None])[None, :, :, None], window)[0, :, :, 0]
    return np.float32(-100) * (region[:, None, :, None] != region[:, None, None, :])


class WindowAttention(Attention):
    def __init__(self, width: int) -> None:
        super().__init__(width, width // 32)
        self.relative_position_bias_table = slot((2 * _WINDOW - 1) ** 2, self.heads)

    def position_bias(self, window: tuple[int, int]) -> Array:
        rows, columns = (axis.reshape(-1, 1) - axis.reshape(1, -1) + _WINDOW - 1 for axis in np.indices(window))
        return self.relative_position_bias_table[...][rows * (2 * _WINDOW - 1) + columns].transpose(2, 0, 1)


class Block(nnx.Module):
    def __init__(self, width: int, shifted: bool, depth: float) -> None:
        self.norm1, self.attn = LayerNorm(width, _EPSILON), WindowAttention(width)
        self.norm2, self.mlp = LayerNorm(width, _EPSILON), Mlp(width)
        self.shifted, self.depth = shifted, depth

    def __call__(self, x: Array, mode: Mode) -> Array:
        batch, rows, columns, width = x.shape
        window = (min(rows, _WINDOW), min(columns, _WINDOW))
        down, across = (_WINDOW // 2 if self.shifted and side > _WINDOW else 0 for side in (rows, columns))
        grid = jnp.roll(self.norm1(x), (-down, -across), (1, 2))
        grid = jnp.pad(grid, ((0, 0), (0, -rows % window[0]), (0, -columns % window[1]), (0, 0)))
        bias = self.attn.position_bias(window)
        if down or across:
            bias = bias + _wrap_mask(grid.shape[1:3], window, (down, across))
        mixed = self.attn(_partition(grid, window), mode, bias)
        mixed = mixed.reshape(batch, grid.shape[1] // window[0], -1, *window, width).swapaxes(2, 3).reshape(grid.shape)
        x = mode.residual(x, jnp.roll(mixed[:, :rows, :columns], (down, across), (1, 2)), self.depth)
        return mode.residual(x, self.mlp(self.norm2(x), mode), self.depth)


class PatchMerging(nnx.Module):
    def __init__(self, width: int) -> None:
        self.norm, self.reduction = LayerNorm(4 * width, _EPSILON), Linear(4 * width, 2 * width, bias=False)

    def __call__(self, x: Array, mode: Mode) -> Array:
        x = jnp.pad(x, ((0, 0), (0, x.shape[1] % 2), (0, x.shape[2] % 2), (0, 0)))
        batch, rows, columns, width = x.shape
        x = x.reshape(batch, rows // 2, 2, columns // 2, 2, width).transpose(0, 1, 3, 4, 2, 5)
        return self.reduction(self.norm(x.reshape(batch, rows // 2, columns // 2, -1)), mode)


class Stage(nnx.Module):
    def __init__(self, stage: int) -> None:
        width, before = _WIDTH << stage, sum(_DEPTHS[:stage])
        self.downsample = PatchMerging(width // 2) if stage else None
        self.blocks = nnx.List(
            [Block(width, i % 2 == 1, (before + i) / (sum(_DEPTHS) - 1)) for i in range(_DEPTHS[stage])]
        )

    def __call__(self, x: Array, mode: Mode) -> Array:
        if self.downsample is not None:
            x = self.downsample(x, mode)
        for block in self.blocks:
            x = block(x, mode)
        return x


class Swin(Backbone):
    def __init__(self) -> None:
        self.patch_embed, self.patch_norm = Conv(3, _WIDTH, 4, 4, bias=True), LayerNorm(_WIDTH, _EPSILON)
        self.layers = nnx.List([Stage(stage) for stage in range(4)])
        self.norm = LayerNorm(8 * _WIDTH, _EPSILON)

    def stages(self, x: Array | Grey, mode: Mode) -> list[Array]:
        x = self.patch_norm(self.patch_embed(x, mode))
        return [x := stage(x, mode) for stage in self.layers]

    def pool(self, last: Array, mode: Mode) -> Array:
        return self.norm(last).mean((1, 2))
