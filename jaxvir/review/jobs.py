"""Teaching and reporting, which take too long to wait for and run one at a time."""

import threading
from collections.abc import Callable
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from jaxvir.core.errors import JaxvirError, reason
from jaxvir.core.progress import log

Kind = Literal["teach", "report"]
Say = Callable[[str], None]


class Job(msgspec.Struct, frozen=True):
    kind: Kind
    number: int
    state: Literal["running", "done", "failed"] = "running"
    message: str = ""  # what it is doing, or why it failed
    result: Any = None


def explained(error: Exception) -> str:
    """A fault in the background must reach the page, and leave the server running."""
    if isinstance(error, JaxvirError | OSError):
        return str(error)
    log.warning(f"Unexpected {type(error).__name__}: {reason(error)}")
    return "out of memory" if isinstance(error, MemoryError) else f"unexpected {type(error).__name__}: {reason(error)}"


class Jobs:
    def __init__(self) -> None:
        self.latest: dict[Kind, Job] = {}
        self._running = threading.Lock()

    @property
    def is_busy(self) -> bool:
        return self._running.locked()

    def start(self, kind: Kind, work: Callable[[Say], Any]) -> None:
        if not self._running.acquire(blocking=False):
            raise JaxvirError("Wait until the teaching or the report that is under way has finished.")
        job = Job(kind, self.latest[kind].number + 1 if kind in self.latest else 1)
        self._show(job)
        threading.Thread(target=self._run, args=(job, work), daemon=True).start()

    def _run(self, job: Job, work: Callable[[Say], Any]) -> None:
        try:
            ended = replace(job, state="done", result=work(lambda message: self._show(replace(job, message=message))))
        except Exception as error:
            ended = replace(job, state="failed", message=explained(error))
        self._show(ended)
        self._running.release()

    def _show(self, job: Job) -> None:
        self.latest = self.latest | {job.kind: job}
