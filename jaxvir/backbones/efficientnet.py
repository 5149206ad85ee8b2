"""EfficientNetV2-S (Tan and Le 2021), with the padding and BatchNorm epsilon of its TensorFlow weights."""

from functools import partial

import jax
from flax import nnx
from jax import Array

from jaxvir.backbones.convolution import Grey
from jaxvir.backbones.layers import Backbone, BatchNorm, Conv, DepthwiseConv, Mode

_norm = partial(BatchNorm, epsilon=1e-3)
silu = jax.nn.silu


class PlainBlock(nnx.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int) -> None:
        self.conv, self.bn1 = Conv(inputs, outputs, 3, stride, same=True), _norm(outputs)

    def __call__(self, x: Array, mode: Mode) -> Array:
        return silu(self.bn1(self.conv(x, mode), mode))


class FusedBlock(nnx.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int) -> None:
        wide = inputs * expansion
        self.conv_exp, self.bn1 = Conv(inputs, wide, 3, stride, same=True), _norm(wide)
        self.conv_pwl, self.bn2 = Conv(wide, outputs, 1), _norm(outputs)

    def __call__(self, x: Array, mode: Mode) -> Array:
        return self.bn2(self.conv_pwl(silu(self.bn1(self.conv_exp(x, mode), mode)), mode), mode)


class SqueezeExcite(nnx.Module):
    def __init__(self, channels: int, squeezed: int) -> None:
        self.conv_reduce = Conv(channels, squeezed, 1, bias=True)
        self.conv_expand = Conv(squeezed, channels, 1, bias=True)

    def __call__(self, x: Array, mode: Mode) -> Array:
        return x * jax.nn.sigmoid(self.conv_expand(silu(self.conv_reduce(x.mean((1, 2), keepdims=True), mode)), mode))


class InvertedBlock(nnx.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int) -> None:
        wide = inputs * expansion
        self.conv_pw, self.bn1 = Conv(inputs, wide, 1), _norm(wide)
        self.conv_dw, self.bn2 = DepthwiseConv(wide, 3, stride), _norm(wide)
        self.se = SqueezeExcite(wide, inputs // 4)
        self.conv_pwl, self.bn3 = Conv(wide, outputs, 1), _norm(outputs)

    def __call__(self, x: Array, mode: Mode) -> Array:
        x = silu(self.bn1(self.conv_pw(x, mode), mode))
        x = self.se(silu(self.bn2(self.conv_dw(x), mode)), mode)
        return self.bn3(self.conv_pwl(x, mode), mode)


# block, count, output channels, first stride, expansion
_GROUPS = (
    (PlainBlock, 2, 24, 1, 1),
    (FusedBlock, 4, 48, 2, 4),
    (FusedBlock, 4, 64, 2, 4),
    (InvertedBlock, 6, 128, 2, 4),
    (InvertedBlock, 9, 160, 1, 6),
    (InvertedBlock, 15, 256, 2, 6),
)
_STAGE_ENDS = (1, 2, 4, 5)  # the last group at strides 4, 8, 16 and 32


class EfficientNetV2(Backbone):
    def __init__(self) -> None:
        self.conv_stem, self.bn1 = Conv(3, 24, 3, 2, same=True), _norm(24)
        channels, groups = 24, []
        for block, count, outputs, stride, expansion in _GROUPS:
            first = block(channels, outputs, stride, expansion)
            groups.append(nnx.List([first, *(block(outputs, outputs, 1, expansion) for _ in range(count - 1))]))
            channels = outputs
        self.blocks = nnx.List(groups)
        self.conv_head, self.bn2 = Conv(channels, 1280, 1), _norm(1280)

    def stages(self, x: Array | Grey, mode: Mode) -> list[Array]:
        x = silu(self.bn1(self.conv_stem(x, mode), mode))
        maps, done, total = [], 0, sum(len(group) for group in self.blocks)
        for group in self.blocks:
            for block in group:
                branch = block(x, mode)
                x = mode.residual(x, branch, done / total) if branch.shape == x.shape else branch
                done += 1
            maps.append(x)
        return [maps[index] for index in _STAGE_ENDS]

    def pool(self, last: Array, mode: Mode) -> Array:
        return silu(self.bn2(self.conv_head(last, mode), mode)).mean((1, 2))
