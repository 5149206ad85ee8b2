"""The timing loop that both sides run in processes of their own, taking turns when told to."""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple, Self

BATCH, CLASSES, SIZE = 16, 11, 224


class Workload(NamedTuple):
    """What a round is."""

    work: str  # "infer" or "train"
    batch: int = BATCH
    images: int = BATCH

    @classmethod
    def from_words(cls, work: str, batch: str, images: str) -> Self:
        return cls(work, int(batch), int(images))

    @property
    def batches(self) -> int:
        return self.images // self.batch


def serve(one_round: Callable[[], object]) -> None:
    """For each line read, print the seconds that a round took."""
    for _ in sys.stdin:
        start = time.perf_counter()
        one_round()
        print("seconds", time.perf_counter() - start, flush=True)
