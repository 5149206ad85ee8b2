"""For a CPU and one large image at a time, where each new shape is compiled anew."""

from math import prod

from jax import Array

from jaxvir.compute.operations import convolution
from jaxvir.compute.operations.reference import ReferenceOperations

# Multiplications for each tap. Our forms take far longer to compile, which a smaller layer would not repay.
_WORTH_COMPILING = 10**8


class LargeImageOperations(ReferenceOperations):
    def convolve(self, x: Array, weight: Array, stride: int = 1, same: bool = False) -> Array:
        if prod(x.shape) * weight.shape[-1] >= _WORTH_COMPILING and (len(weight), stride) == (3, 1):
            return convolution.convolve(x, weight, stride, same, self.dtype)
        return super().convolve(x, weight, stride, same)
