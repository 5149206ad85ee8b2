"""ResNet v1.5 (He et al. 2016), from 18 to 152 layers."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxvir.backbones.convolution import Grey
from jaxvir.backbones.layers import Backbone, BatchNorm, Conv, Mode


def _max_pool(x: Array) -> Array:
    """3 x 3 with stride 2, one axis at a time. Its input follows a ReLU, so zeros are a neutral padding."""
    x = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    x = jnp.maximum(jnp.maximum(x[:, :-2:2], x[:, 1:-1:2]), x[:, 2::2])
    return jnp.maximum(jnp.maximum(x[:, :, :-2:2], x[:, :, 1:-1:2]), x[:, :, 2::2])


class Block(nnx.Module):
    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool, depth: float) -> None:
        self.outputs = 4 * width if bottleneck else width
        self.conv1 = Conv(inputs, width, 1) if bottleneck else Conv(inputs, width, 3, stride)
        self.conv2 = Conv(width, width, 3, stride if bottleneck else 1)
        self.bn1, self.bn2 = BatchNorm(width), BatchNorm(width)
        if bottleneck:
            self.conv3, self.bn3 = Conv(width, self.outputs, 1), BatchNorm(self.outputs)
        reshapes = stride != 1 or inputs != self.outputs
        self.downsample = nnx.List([Conv(inputs, self.outputs, 1, stride), BatchNorm(self.outputs)] if reshapes else [])
        self.bottleneck, self.depth = bottleneck, depth

    def __call__(self, x: Array, mode: Mode) -> Array:
        branch = jax.nn.relu(self.bn1(self.conv1(x, mode), mode))
        branch = self.bn2(self.conv2(branch, mode), mode)
        if self.bottleneck:
            branch = self.bn3(self.conv3(jax.nn.relu(branch), mode), mode)
        for layer in self.downsample:
            x = layer(x, mode)
        return mode.residual(x, branch, self.depth, jax.nn.relu)


class ResNet(Backbone):
    def __init__(self, depths: tuple[int, int, int, int], bottleneck: bool) -> None:
        self.conv1, self.bn1 = Conv(3, 64, 7, 2), BatchNorm(64)
        channels, layers = 64, []
        for stage, count in enumerate(depths):
            blocks = []
            for index in range(count):
                depth = (sum(depths[:stage]) + index) / (sum(depths) - 1)
                blocks.append(Block(channels, 64 << stage, 2 if stage and not index else 1, bottleneck, depth))
                channels = blocks[-1].outputs
            layers.append(nnx.List(blocks))
        self.layer1, self.layer2, self.layer3, self.layer4 = layers

    def stages(self, x: Array | Grey, mode: Mode) -> list[Array]:
        x = _max_pool(jax.nn.relu(self.bn1(self.conv1(x, mode), mode)))
        maps = []
        for layer in (self.layer1, self.layer2, self.layer3, self.layer4):
            for block in layer:
                x = block(x, mode)
            maps.append(x)
        return maps
