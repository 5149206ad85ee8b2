"""One jitted update, data-parallel over every device."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxvir import runtime
from jaxvir.backbones.weights import Arrays, prefixed, under
from jaxvir.errors import UsageError

# From all weights, a batch and a random key, to the summed loss, what to divide it by, and any weights that change
# without a gradient.
Loss = Callable[[dict[str, Array], Any, Array], tuple[Array, tuple[Any, dict[str, Array]]]]


def _mesh(batch_size: int) -> Mesh:
    devices = jax.devices()
    if jax.process_count() > 1 and batch_size % len(devices):
        raise UsageError(f"--batch-size {batch_size} must be a multiple of the {len(devices)} devices.")
    usable = max(count for count in range(1, len(devices) + 1) if batch_size % count == 0)
    return Mesh(np.array(devices[:usable]), ("data",))


def adamw(
    schedule: Callable[[Any], Any], rates: dict[str, float], weight_decay: float, clip: float | None
) -> optax.GradientTransformation:
    """`rates` scales the schedule for each weight."""
    return optax.chain(
        optax.clip_by_global_norm(clip) if clip else optax.identity(),
        optax.adamw(schedule, weight_decay=weight_decay),
        optax.stateless(lambda updates, _: {name: rates[name] * update for name, update in updates.items()}),  # type: ignore[union-attr]
    )


def _gradients(loss: Loss, weights: Any, parameters: Any, batch: Any, key: Array, slices: int) -> Any:
    """Summed over slices of the batch, which are small enough for a processor's cache and a laptop's memory."""
    objective = jax.value_and_grad(lambda trial, part, key: loss(weights | trial, part, key), has_aux=True)
    if slices == 1:
        return objective(parameters, batch, key)
    # Every slice takes from every device's share.
    parts = jax.tree.map(lambda x: x.reshape(-1, slices, *x.shape[1:]).swapaxes(0, 1), batch)

    def add(summed: Any, inputs: Any) -> tuple[Any, None]:
        (total, (mass, _)), gradients = objective(parameters, *inputs)
        return jax.tree.map(jnp.add, summed, ((total, (mass, {})), gradients)), None

    nothing: Any = ((0.0, (0.0, {})), jax.tree.map(jnp.zeros_like, parameters))
    return jax.lax.scan(add, nothing, (parts, jax.random.split(key, slices)))[0]


class Trainer:
    """Holds the weights and the optimiser's state on the devices. Only the weights named in `learnt` get gradients."""

    _weights: dict[str, Any]
    _moments: Any
    _layout: Any

    def __init__(
        self,
        loss: Loss,
        optimiser: optax.GradientTransformation,
        weights: Arrays,
        learnt: list[str],
        batch_size: int,
        seed: int,
        slices: int = 1,  # more than one only for a loss without batch statistics
    ) -> None:
        runtime.configure()
        mesh = _mesh(batch_size)
        self._everywhere, self._spread = (
            NamedSharding(mesh, PartitionSpec()),
            NamedSharding(mesh, PartitionSpec("data")),
        )

        def update(weights: dict[str, Array], moments: Any, batch: Any, step: Array) -> tuple[Any, Any, Array]:
            parameters = {name: weights[name] for name in learnt}
            key = jax.random.fold_in(jax.random.key(seed), step)
            (total, (mass, statistics)), gradients = _gradients(loss, weights, parameters, batch, key, slices)
            value, gradients = jax.tree.map(lambda summed: summed / mass, (total, gradients))
            updates, moments = optimiser.update(gradients, moments, parameters)
            return weights | statistics | optax.apply_updates(parameters, updates), moments, value  # type: ignore[operator]

        self._update = runtime.jit(update, gradients=True, donate_argnums=(0, 1), out_shardings=self._everywhere)
        shapes, self._layout = jax.tree.flatten(
            jax.eval_shape(optimiser.init, {name: weights[name] for name in learnt})
        )
        zeros = {f"optimiser/{i}": np.zeros(shape.shape, shape.dtype) for i, shape in enumerate(shapes)}
        self.restore(prefixed("weights/", weights) | zeros)

    def _place(self, tree: Any, sharding: NamedSharding) -> Any:
        # Copied, since a CPU device may take over the array's memory, and the step overwrites its inputs.
        return jax.tree.map(lambda value: jax.make_array_from_process_local_data(sharding, np.array(value)), tree)

    def step(self, batch: Any, number: int) -> float:
        batch = self._place(batch, self._spread)
        self._weights, self._moments, loss = self._update(self._weights, self._moments, batch, np.int32(number))
        return float(loss)

    def weights(self) -> Arrays:
        return {name: np.array(value) for name, value in self._weights.items()}

    def state(self) -> Arrays:
        """Views that hold until the next step."""
        moments = {f"optimiser/{i}": leaf for i, leaf in enumerate(jax.tree.leaves(self._moments))}
        return {name: np.asarray(value) for name, value in (prefixed("weights/", self._weights) | moments).items()}

    def restore(self, state: Arrays) -> None:
        self._weights = self._place(under("weights/", state), self._everywhere)
        leaves = [state[f"optimiser/{i}"] for i in range(self._layout.num_leaves)]
        self._moments = self._place(self._layout.unflatten(leaves), self._everywhere)
