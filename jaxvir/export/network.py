"""One network to export: a function that JAX can trace, and what a stranger needs to know to use it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import jax
from jax import Array

from jaxvir.compute.operations import ReferenceOperations
from jaxvir.compute.programs import Program
from jaxvir.export.preprocessing import Step
from jaxvir.heads.kernel import KernelHead

INPUT = "images"
Function = Callable[[Any, Array], Any]  # of weights and images


class Tensor(NamedTuple):
    name: str
    shape: tuple[int | str, ...]  # a word stands for a free size
    meaning: str


@dataclass(frozen=True)
class Network:
    role: str
    function: Function  # gives the outputs in order. It is sent to another process, so it is no closure
    weights: Any
    images: Tensor
    outputs: tuple[Tensor, ...]
    preprocessing: Sequence[Step]
    left_out: Sequence[str]  # what `predict` does besides, after the preprocessing
    more_metadata: Mapping[str, Any] = field(default_factory=dict)


def reference_function(program: Program) -> Function:
    """What the program works out, in plain float32 operations."""
    function = getattr(import_module(program.module), program.function)
    return partial(function, **program.settings | {"operations": ReferenceOperations("float32")})


def head_scores(head: KernelHead, landmarks: Any, features: Any) -> Any:
    """The landmarks travel with the weights: as constants, they would make JAX's executable large and slow to keep."""
    return replace(head, landmarks=landmarks)(features)


def host_weights(program: Program) -> Any:
    return jax.device_get(program.weights)
