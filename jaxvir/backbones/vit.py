"""The vision transformer (Dosovitskiy et al. 2021) with 16 px patches: ViT-B and DeiT-S differ only in width."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxvir.backbones.convolution import Grey
from jaxvir.backbones.layers import Attention, Backbone, Conv, LayerNorm, Mlp, Mode, slot

_BLOCKS, _GRID, _EPSILON = 12, 14, 1e-6


class Block(nnx.Module):
    def __init__(self, width: int, depth: float) -> None:
        self.norm1, self.attn = LayerNorm(width, _EPSILON), Attention(width, width // 64)
        self.norm2, self.mlp = LayerNorm(width, _EPSILON), Mlp(width)
        self.depth = depth

    def __call__(self, x: Array, mode: Mode, asking: int | None = None) -> Array:
        x = mode.residual(x[:, :asking], self.attn(self.norm1(x), mode, asking=asking), self.depth)
        return mode.residual(x, self.mlp(self.norm2(x), mode), self.depth)


class VisionTransformer(Backbone):
    """A stage is the patch tokens after each quarter of the blocks."""

    def __init__(self, width: int) -> None:
        self.patch_embed = Conv(3, width, 16, 16, bias=True)
        self.cls_token, self.pos_embed = slot(1, 1, width), slot(1, 1 + _GRID**2, width)
        self.blocks = nnx.List([Block(width, index / (_BLOCKS - 1)) for index in range(_BLOCKS)])
        self.norm = LayerNorm(width, _EPSILON)

    def pool(self, last: Array, mode: Mode) -> Array:
        """Patch tokens as the classifier would read them, for activation maps. `__call__` gives the class token."""
        return self.norm(last).mean((1, 2))

    def __call__(self, x: Array | Grey, mode: Mode) -> tuple[list[Array], Array]:
        patches = self.patch_embed(x, mode)
        batch, _, _, width = patches.shape
        positions = self.pos_embed[...]
        grid = jax.image.resize(positions[:, 1:].reshape(1, _GRID, _GRID, width), (1, *patches.shape[1:]), "bicubic")
        class_token = jnp.broadcast_to(self.cls_token[...] + positions[:, :1], (batch, 1, width))
        tokens = jnp.concatenate([class_token, (patches + grid).reshape(batch, -1, width)], 1)
        maps = []
        for number, block in enumerate(self.blocks, 1):
            before, tokens = tokens, block(tokens, mode)
            if number % (_BLOCKS // 4) == 0:
                maps.append(tokens[:, 1:].reshape(patches.shape))
        # The class token is worked out apart, so that XLA drops the last block's patches where they go unused.
        return maps, self.norm(self.blocks[-1](before, mode, asking=1)[:, 0])
