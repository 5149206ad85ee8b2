"""The timing loop that both sides run in processes of their own, taking turns when told to."""

import sys
import time
from collections.abc import Callable

BATCH, CLASSES = 16, 11


def serve(one_round: Callable[[], object]) -> None:
    """For each line read, print the seconds that a round of `BATCH` images took."""
    for _ in sys.stdin:
        start = time.perf_counter()
        one_round()
        print("seconds", time.perf_counter() - start, flush=True)
