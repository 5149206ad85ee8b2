"""`predict --watch`: answer for files as they arrive, and keep every output current."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

from jaxvir.core.errors import JaxvirError, UsageError
from jaxvir.core.progress import log
from jaxvir.reports.answer_files import Outputs, Request
from jaxvir.verdicts.answer import Answer
from jaxvir.workflows.arrivals import Arrivals, moments_to_look
from jaxvir.workflows.grouping import Grouping, read_specimens
from jaxvir.workflows.predict import answer_in_batches, introduce

# The rest is left for answering, and for the microscope's own software.
_MOST_TIME_LOOKING, _MOST_TIME_WRITING = 0.1, 0.25
_LONGEST_PAUSE_SECONDS = 10.0  # one slow turn, such as the first report's, says little about the next
_SECONDS_BETWEEN_TRIES = 2.0  # to write a file that could not be written


class _Snapshot(NamedTuple):
    """All that the outputs are made from."""

    answers: list[Answer]
    specimens: dict[Path, str]


@dataclass
class _Output:
    """Each is kept apart, so that a table which is open in a spreadsheet holds up nothing else."""

    request: Request
    holds: _Snapshot | None = None
    next_writing: float = 0


class Listener(Protocol):
    def answered(self, new: Sequence[Answer]) -> None: ...

    def caught_up(self, answers: Sequence[Answer]) -> None: ...


class Watch:
    def __init__(self, request: Request, listener: Listener) -> None:
        """Raise unless every file can and may be written."""
        if not_folders := [path for path in request.inputs if not os.path.isdir(path)]:
            raise UsageError(f"--watch takes folders, and {not_folders[0]} is not one.")
        self._request, self._listener = request, listener
        self._arrivals = Arrivals(request.inputs, request.pixel_size)
        self._arrivals.look(time.monotonic())
        self._groups = read_specimens(request.groups, self._arrivals.images) if request.groups else {}
        self._grouping = Grouping(self._arrivals.images, self._groups)
        Outputs(request, self._arrivals.images, request.inputs).ownership.remove_scratch_files()
        self._outputs = [_Output(replace(request, to=part)) for part in request.to.apart()]
        self._journal = request.journal()
        self._journal.forget_abandoned()
        self._troubles: dict[object, str] = {}
        self._next_look = 0.0
        self._latest = _Snapshot([], {})

    @property
    def answers(self) -> list[Answer]:
        """For the files that are there now."""
        return list(map(self._grouping.applied_to, self._arrivals.answers))

    def complete(self) -> None:
        """Only an interrupt ends it."""
        introduce(self._request.panel)
        for model in self._request.panel.main.models:
            _ = model.predictor  # loaded now, so that the first arrival does not wait for it
        log.info(f"Watching {', '.join(map(str, self._request.inputs))}. Press Ctrl-C to stop.")
        try:
            with closing(moments_to_look(self._request.inputs, self._arrivals.ready)) as moments:
                for _ in moments:
                    self.catch_up()
        except KeyboardInterrupt:
            self._group()
            self._update_tables()
            self._publish(at_once=True)
            raise

    def catch_up(self) -> None:
        """Answer for every file that is ready, and write what has changed."""
        if time.monotonic() >= self._next_look:
            self._look()
            if ready := self._arrivals.ready(time.monotonic()):
                self._answer(ready)
        self._publish()

    def _look(self) -> None:
        started = time.monotonic()
        with self._outlasting("looking"):
            self._arrivals.look(started)
        self._group()
        self._next_look = _after_pause(started, _MOST_TIME_LOOKING)

    def _group(self) -> None:
        images = self._arrivals.images
        if self._request.groups:  # read anew, since it is being filled in too
            with self._outlasting("groups"):
                self._groups = read_specimens(self._request.groups, images)
        self._grouping = Grouping(images, self._groups)

    def _answer(self, images: Sequence[Path]) -> None:
        pixel_size, next_update = self._arrivals.pixel_size, time.monotonic() + _SECONDS_BETWEEN_TRIES
        self._journal.look_again(images, pixel_size)
        with closing(answer_in_batches(images, self._request.panel, pixel_size, self._journal)) as batches:
            for batch in batches:
                if new := [answer for answer in batch if self._arrivals.accept(answer, time.monotonic())]:
                    self._listener.answered(list(map(self._grouping.applied_to, new)))
                if (started := time.monotonic()) >= next_update:
                    self._update_tables()
                    next_update = _after_pause(started, _MOST_TIME_LOOKING)

    def _update_tables(self) -> None:
        """In the middle of a long round. A table is replaced only if that takes no image out of it."""
        for output in self._outputs:
            to = output.request.to
            if not (to.overlays or to.report):
                with self._outlasting(to):
                    for table in self._claimed(output).tables:
                        table.update(self.answers)

    def _publish(self, *, at_once: bool = False) -> None:
        answered = self._arrivals.answers
        if self._arrivals.is_starting or not answered:  # or else an earlier watch's outputs would shrink for a moment
            return
        now = _Snapshot(answered, {answer.file: self._grouping.specimens[answer.file] for answer in answered})
        for output in self._outputs:
            if output.holds != now and (at_once or time.monotonic() >= output.next_writing):
                self._write(output, now)
        if self._latest != now:
            self._latest = now
            self._listener.caught_up(self.answers)

    def _write(self, output: _Output, now: _Snapshot) -> None:
        started = time.monotonic()
        output.next_writing = started + _SECONDS_BETWEEN_TRIES
        with self._outlasting(output.request.to):
            self._claimed(output).write(self.answers, self._journal)
            output.holds, output.next_writing = now, _after_pause(started, _MOST_TIME_WRITING)

    def _claimed(self, output: _Output) -> Outputs:
        request = replace(output.request, pixel_size=self._arrivals.pixel_size)
        return Outputs(request, self._arrivals.images, request.inputs)

    @contextmanager
    def _outlasting(self, task: object) -> Iterator[None]:
        """A share that drops out, or a file that is locked, must not end a day's watch. Each trouble is said once."""
        try:
            yield
        except (JaxvirError, OSError) as error:
            if self._troubles.get(task) != str(error):
                log.warning(f"{str(error).rstrip('.')}. The watch goes on, and will try again.")
            self._troubles[task] = str(error)
        else:
            self._troubles.pop(task, None)


def _after_pause(started: float, share_of_time: float) -> float:
    """When a task that has just ended may start again."""
    ended = time.monotonic()
    return min(started + (ended - started) / share_of_time, ended + _LONGEST_PAUSE_SECONDS)
