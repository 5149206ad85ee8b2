"""The steps that can be undone and redone. They are kept in the cache, and so outlast a reload and a restart."""

import os
import uuid
from collections.abc import Iterable
from pathlib import Path

import msgspec
from filelock import FileLock

from jaxvir.review.edits import Edit
from jaxvir.storage.cache import Cache, cache_dir, fingerprint

Edits = dict[str, Edit]  # by the image's name

_STEPS_KEPT = 500


class Step(msgspec.Struct, frozen=True):
    title: str
    key: str  # of its edits


class Steps(msgspec.Struct, frozen=True):
    """The latest of each is last."""

    done: tuple[Step, ...] = ()
    undone: tuple[Step, ...] = ()


class History:
    """Hold `lock` from before the corrections are changed until that is recorded."""

    def __init__(self, folder: Path) -> None:
        self._cache = Cache(cache_dir("review", fingerprint(os.path.realpath(folder))))
        self.lock = FileLock(self._cache.folder / "lock")

    def steps(self) -> Steps:
        return msgspec.json.decode(self._cache.get("steps") or b"{}", type=Steps)

    def edits(self, step: Step) -> Edits:
        return msgspec.json.decode(self._cache.get(step.key) or b"{}", type=Edits)

    def record(self, title: str, edits: Edits) -> None:
        earlier, step = self.steps(), Step(title, uuid.uuid4().hex)
        self._cache.put(step.key, msgspec.json.encode(edits))
        done = (*earlier.done, step)
        self._keep(Steps(done[-_STEPS_KEPT:]), forgotten=(*done[:-_STEPS_KEPT], *earlier.undone))

    def record_undoing(self) -> None:
        steps = self.steps()
        self._keep(Steps(steps.done[:-1], (*steps.undone, steps.done[-1])))

    def record_redoing(self) -> None:
        steps = self.steps()
        self._keep(Steps((*steps.done, steps.undone[-1]), steps.undone[:-1]))

    def _keep(self, steps: Steps, forgotten: Iterable[Step] = ()) -> None:
        self._cache.put("steps", msgspec.json.encode(steps))
        for step in forgotten:
            (self._cache.folder / step.key).unlink(missing_ok=True)
