"""Training batches as a function of the step's number, so that a resumed run sees what an unbroken one would."""

from collections.abc import Callable, Iterator
from typing import Any

import grain
import jax
import numpy as np

_PASSES = 2**32  # more than any fit makes. Grain overflows on endless batches of one


def batches(
    count: int, draw: Callable[[int, np.random.Generator], Any], batch_size: int, seed: int, first_step: int
) -> Iterator[Any]:
    """This host's share of each global batch, without end. `draw` makes one example from an index below `count`."""
    hosts = jax.process_count()
    examples = grain.MapDataset.range(count).seed(seed).shuffle().repeat(_PASSES).random_map(draw)
    shares = examples.batch(batch_size // hosts)
    mine = shares[first_step * hosts + jax.process_index() :: hosts]
    return iter(mine.to_iter_dataset(grain.ReadOptions(num_threads=2, prefetch_buffer_size=2)))
