"""Which of the files in a folder that is still being filled are ready for an answer."""

import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import watchfiles

from jaxvir.core.progress import log
from jaxvir.images.discovery import find_images
from jaxvir.images.reader import PixelSize
from jaxvir.verdicts.answer import Answer
from jaxvir.workflows.journal import reading_state

PAUSE_SECONDS = 0.1  # a file that has not changed for this long is read,
SETTLING_SECONDS = 1.5  # and after this long its answer is given: a camera may fill in a file that is already readable
PATIENCE_SECONDS = 15.0  # one that cannot be read is taken for half written until this long
LOOK_EVERY_SECONDS = 1.0
_COARSE_CLOCK_SECONDS = 2.0  # on a disk that keeps only whole seconds, a write may go unnoticed for this long


@dataclass
class _File:
    state: str
    unchanged_since: float
    settles: float
    next_reading: float | None  # None once it has been read without error
    awaited: bool  # it was there when the watch began, and has not been read yet
    answer: Answer | None = None


class Arrivals:
    """Times are this machine's, since a share's clock may be wrong. `now` is from `time.monotonic`."""

    def __init__(self, inputs: Sequence[Path], pixel_size: PixelSize) -> None:
        self._inputs = inputs
        self.pixel_size = pixel_size  # as of the last look, since its table may be filled in as the files arrive
        self._files: dict[Path, _File] = {}
        self._has_looked = False

    @property
    def images(self) -> list[Path]:
        """All that were there at the last look, in the order that `predict` gives them."""
        return list(self._files)

    @property
    def answers(self) -> list[Answer]:
        return [file.answer for file in self._files.values() if file.answer]

    @property
    def is_starting(self) -> bool:
        return any(file.awaited for file in self._files.values())

    def look(self, now: float) -> None:
        """If this raises, all stays as it was."""
        images = list(filter(os.path.isfile, find_images(self._inputs, quietly=self._has_looked)))
        pixel_size = PixelSize(self.pixel_size.given, self.pixel_size.forced)
        pixel_size.check_unambiguous(images)
        self.pixel_size, files = pixel_size, {}
        for image in images:
            with suppress(OSError):  # it has just been moved or removed
                files[image] = self._as_it_is(image, now)
        self._files, self._has_looked = files, True

    def ready(self, now: float) -> list[Path]:
        return [image for image, own in self._files.items() if own.next_reading is not None and own.next_reading <= now]

    def accept(self, answer: Answer, now: float) -> bool:
        """Whether it is news. An error is held back at first, and its file is read again, ever less often."""
        file = self._files[answer.file]
        with suppress(OSError):
            if reading_state(answer.file, self.pixel_size) == file.state:  # or else the next look starts over with it
                return self._accept(file, answer, now)
        return False

    def _accept(self, file: _File, answer: Answer, now: float) -> bool:
        if now < file.settles:
            file.next_reading = file.settles  # by when the journal has its answer
            return False
        file.awaited, unchanged_for = False, now - file.unchanged_since
        file.next_reading = now + unchanged_for if answer.status == "error" else None
        if answer == file.answer or (answer.status == "error" and unchanged_for < PATIENCE_SECONDS):
            return False
        file.answer = answer
        return True

    def _as_it_is(self, image: Path, now: float) -> _File:
        known, state = self._files.get(image), reading_state(image, self.pixel_size)
        if known and known.state == state:
            return known
        # A file that was broken long before the watch began should have its row at once.
        modified = image.stat().st_mtime
        is_old = not self._has_looked and time.time() - modified > PATIENCE_SECONDS
        since = now - PATIENCE_SECONDS if is_old else now
        settling, pause = (SETTLING_SECONDS, PAUSE_SECONDS) if modified % 1 else (_COARSE_CLOCK_SECONDS,) * 2
        return _File(state, since, now + settling, now + pause, awaited=not self._has_looked)


def moments_to_look(inputs: Sequence[Path], is_due: Callable[[float], object]) -> Generator[None, None, None]:
    """At each reported change, when work `is_due`, and regularly: none is reported that is made on a share."""
    last = time.monotonic()
    for changes in _changes(inputs):
        if changes or is_due(now := time.monotonic()) or now >= last + LOOK_EVERY_SECONDS:
            yield
            last = time.monotonic()


def _changes(inputs: Sequence[Path]) -> Iterator[bool]:
    """Whether there were any, after each pause."""
    try:
        changes = watchfiles.watch(
            *inputs,
            rust_timeout=round(PAUSE_SECONDS * 1000),
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        yield from map(bool, changes)
    except (OSError, RuntimeError, UnicodeError) as error:  # such as too many folders for the system to watch
        log.debug(f"No notice of changes: {error}")
    while True:
        time.sleep(PAUSE_SECONDS)
        yield False
