"""Training batches as a function of the step's number, so that a resumed run sees what an unbroken one would."""

from collections.abc import Callable, Iterator
from typing import Any

import grain
import jax
import numpy as np


def batches(
    count: int, draw: Callable[[int, np.random.Generator], Any], batch_size: int, seed: int, first_step: int
) -> Iterator[Any]:
    """This host's share of each global batch, without end. `draw` makes one example from an index below `count`."""
    hosts = jax.process_count()
    shares = grain.MapDataset.range(count).seed(seed).shuffle().repeat().random_map(draw).batch(batch_size // hosts)
    mine = shares[first_step * hosts + jax.process_index() :: hosts]
    return iter(mine.to_iter_dataset(grain.ReadOptions(num_threads=2, prefetch_buffer_size=2)))
