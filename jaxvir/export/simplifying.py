"""A function, reduced to the plain primitives that jax2onnx translates well.

Left to itself, jax2onnx traces with its own stand-ins for JAX's functions, some of which refuse our arguments or
misjudge a symbolic shape. So JAX alone traces a network, and jax2onnx is shown a replay of the primitives.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal
from jax.interpreters.partial_eval import dce_jaxpr_consts

_BODY_OF_CALL = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}  # by primitive, the parameter that holds it


def simplified(function: Callable[[jax.Array], Any], images: jax.ShapeDtypeStruct) -> Callable[[jax.Array], list[Any]]:
    """Without the stages that no output reads, and with all that depends only on the weights worked out."""
    traced = jax.make_jaxpr(function)(images)
    live, is_read, _ = dce_jaxpr_consts(traced.jaxpr, [True] * len(traced.out_avals))
    constants = [constant for constant, read in zip(traced.consts, is_read, strict=True) if read]
    return partial(_replay, ClosedJaxpr(live, constants))


def _replay(program: ClosedJaxpr, *arguments: Any) -> list[Any]:
    values = dict(zip([*program.jaxpr.constvars, *program.jaxpr.invars], [*program.consts, *arguments], strict=True))

    def read(variables: Sequence[Any]) -> list[Any]:
        return [variable.val if isinstance(variable, Literal) else values[variable] for variable in variables]

    for equation in program.eqns:
        values.update(zip(equation.outvars, _results(equation, read(equation.invars)), strict=True))
    return read(program.jaxpr.outvars)


def _results(equation: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
    name, settings = equation.primitive.name, equation.params
    if name in _BODY_OF_CALL:
        return _replay(settings[_BODY_OF_CALL[name]], *operands)
    if _is_constant(equation, operands):
        with jax.ensure_compile_time_eval():
            return _bound(equation, operands)
    if name == "pad":  # jax2onnx fails on this primitive where a size is free
        widths = [(before, after) for before, after, _ in settings["padding_config"]]
        return [jnp.pad(operands[0], widths, constant_values=float(operands[1]))]
    if name == "stack":  # a primitive that is newer than jax2onnx
        axis = settings["axis"]
        return [jax.lax.concatenate([jax.lax.expand_dims(operand, [axis]) for operand in operands], axis)]
    if name == "dot_general" and _is_by_matrix(equation, operands):  # it would be an Einsum, which runtimes do slowly
        return [jnp.matmul(*operands)]
    return _bound(equation, operands)


def _bound(equation: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
    results = equation.primitive.bind(*operands, **equation.params)
    return results if equation.primitive.multiple_results else [results]


def _is_constant(equation: JaxprEqn, operands: list[Any]) -> bool:
    has_free_size = any(map(jax.export.is_symbolic_dim, jax.tree.leaves(equation.params)))
    return not has_free_size and not any(isinstance(operand, jax.core.Tracer) for operand in operands)


def _is_by_matrix(equation: JaxprEqn, operands: list[Any]) -> bool:
    left, right = operands
    return right.ndim == 2 and equation.params["dimension_numbers"] == (((left.ndim - 1,), (0,)), ((), ()))
