"""ConvNeXt-T (Liu et al. 2022)."""

from flax import nnx
from jax import Array

from jaxvir.backbones.convolution import Grey
from jaxvir.backbones.layers import Backbone, Conv, DepthwiseConv, LayerNorm, Mlp, Mode, slot

_DEPTHS, _WIDTH, _EPSILON = (3, 3, 9, 3), 96, 1e-6


class Block(nnx.Module):
    def __init__(self, width: int, depth: float) -> None:
        self.conv_dw = DepthwiseConv(width, 7, bias=True)
        self.norm, self.mlp, self.gamma = LayerNorm(width, _EPSILON), Mlp(width), slot(width)
        self.depth = depth

    def __call__(self, x: Array, mode: Mode) -> Array:
        return mode.residual(x, self.mlp(self.norm(self.conv_dw(x)), mode) * self.gamma[...], self.depth)


class Stage(nnx.Module):
    def __init__(self, stage: int) -> None:
        width, before = _WIDTH << stage, sum(_DEPTHS[:stage])
        halving = [LayerNorm(width // 2, _EPSILON), Conv(width // 2, width, 2, 2, bias=True)]
        self.downsample = nnx.List(halving if stage else [])
        self.blocks = nnx.List([Block(width, (before + i) / (sum(_DEPTHS) - 1)) for i in range(_DEPTHS[stage])])

    def __call__(self, x: Array, mode: Mode) -> Array:
        if self.downsample:
            x = self.downsample[1](self.downsample[0](x), mode)
        for block in self.blocks:
            x = block(x, mode)
        return x


class ConvNeXt(Backbone):
    def __init__(self) -> None:
        self.stem = nnx.List([Conv(3, _WIDTH, 4, 4, bias=True), LayerNorm(_WIDTH, _EPSILON)])
        self.layers = nnx.List([Stage(stage) for stage in range(4)])
        self.norm = LayerNorm(8 * _WIDTH, _EPSILON)

    def stages(self, x: Array | Grey, mode: Mode) -> list[Array]:
        x = self.stem[1](self.stem[0](x, mode))
        return [x := stage(x, mode) for stage in self.layers]

    def pool(self, last: Array, mode: Mode) -> Array:
        return self.norm(last.mean((1, 2)))
