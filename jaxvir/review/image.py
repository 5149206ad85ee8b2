"""One image under review: its file, its search, its picks and its corrections, and the marks that they add up to."""

import itertools
import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from jaxvir.core.errors import ImageError, JaxvirError
from jaxvir.core.particles import Particles, Point
from jaxvir.data.same_particles import overridden
from jaxvir.formats.corrections import Stored, corrections_file
from jaxvir.formats.display import encodable
from jaxvir.images.reader import files_consulted
from jaxvir.review import marks
from jaxvir.review.edits import Edit
from jaxvir.review.ledger import Ledger
from jaxvir.review.marks import Layer, Mark
from jaxvir.review.pictures import Picture, picture_of
from jaxvir.review.scan import Named, Scan
from jaxvir.review.search import Progress, Search, Source
from jaxvir.review.summaries import State, Summary, changes_of, counts_of
from jaxvir.storage.cache import fingerprint
from jaxvir.storage.files import stamp

_VIEWS_KEPT = 3  # so that a page which is a little behind is sent only what has changed
_UNREAD, _NOTHING = Progress(), Stored()

versions = itertools.count(1)  # shared by all images, so that a page can ask what has changed since one of them


@dataclass(frozen=True)
class View:
    summary: Summary
    marks: dict[Point, Mark]  # by place
    named: Named | None  # in which the marks have their rows


@dataclass(frozen=True)
class _Inputs:
    """What a view was made of. The large parts are replaced when they change, and so are compared by identity."""

    finds: Layer
    picks: Particles
    stored: Stored
    summary: Summary  # without what is counted from the marks

    def has_same_base(self, other: "_Inputs") -> bool:
        return self.finds is other.finds and self.picks is other.picks

    def is_same(self, other: "_Inputs") -> bool:
        return self.has_same_base(other) and self.stored is other.stored and self.summary == other.summary


class ReviewedImage:
    def __init__(self, number: int, file: Path, name: str, root: Path, search: Search) -> None:
        """`root` is the real path of the folder under review."""
        self.number, self.file, self.name = number, file, name
        self.picks, self.complete_by_picks = Particles.of(), False
        self.search, self._ledger = search, Ledger(file)
        self.refusal = ""  # why it is not even read
        self._root, self._state = root, ""
        self._size: tuple[int, int] | None = None
        self._lock = threading.RLock()
        self._views: deque[View] = deque(maxlen=_VIEWS_KEPT)
        self._viewed: _Inputs | None = None
        self._under_decisions = Layer()

    @property
    def stored(self) -> Stored:
        return self._ledger.stored

    @property
    def is_complete(self) -> bool:
        return self.stored.complete or self.complete_by_picks

    @property
    def problem(self) -> str:
        """Why its corrections cannot be used."""
        return self.refusal or self._ledger.problem(self._size or self.search.progress.size)

    @property
    def is_marked(self) -> bool:
        """Or may be, in corrections that cannot be read."""
        return bool(self.stored.particles or len(self.picks) or self.is_complete or self._ledger.problem(None))

    def persons_marks(self) -> Particles:
        return overridden(self.picks, Particles.of(decision.particle for decision in self.stored.particles))

    def why_unusable(self, finished: Progress) -> str:
        """For a teaching or a report. Empty if it can be used."""
        return self.problem or finished.problem or ("" if finished.named else "the pixel size is unknown")

    @property
    def _source(self) -> Source:
        return Source(self._state, self.stored.pixel_size_nm)

    def refresh(self) -> None:
        """Notice what has changed on the disk."""
        with self._lock:
            files = files_consulted(self.file)
            is_inside = all(Path(os.path.realpath(file)).is_relative_to(self._root) for file in files)
            self.refusal = "" if is_inside else "it, or a file that goes with it, is a link that leaves the folder"
            state = "missing"
            if is_inside:
                self._ledger.refresh()
                with suppress(OSError):
                    state = fingerprint([stamp(file) for file in files if file != corrections_file(self.file)])
            if state != self._state:
                self._state, self._size = state, None

    def picture(self) -> Picture:
        if not self._state:
            self.refresh()
        if self.refusal:
            raise ImageError(self.refusal)
        picture = picture_of(self.file, self._state)
        self._size = picture.size
        return picture

    def is_due(self, scan: Scan) -> bool:
        return not self.refusal and self.search.is_due(self._source, scan)

    def read(self) -> Progress:
        self.refresh()
        return Progress(problem=self.refusal) if self.refusal else self.search.read(self._source)

    def finish_search(self, scan: Scan) -> Progress:
        self.refresh()
        return Progress(problem=self.refusal) if self.refusal else self.search.finish(self._source, scan)

    def change(self, changed: Callable[[Stored], Stored]) -> Edit | None:
        self.refresh()
        progress = self.search.progress
        try:
            size = (progress.source == self._source and progress.size) or self.picture().size
        except ImageError as error:
            raise JaxvirError(f"{self.name}: {error}.") from error
        with self._lock:
            return self._ledger.change(changed, size)

    def view(self, scan: Scan) -> View:
        with self._lock:
            progress = self.search.progress
            if self.refusal or progress.source is None or progress.source.state != self._state:
                progress = _UNREAD
            stored = _NOTHING if self.problem else self.stored
            now, before = _Inputs(progress.compared, self.picks, stored, self._summary(progress, scan)), self._viewed
            if not (before and now.has_same_base(before)):
                self._under_decisions = marks.picked(now.finds, now.picks)
            if not (before and now.is_same(before)):
                shown = marks.decided(self._under_decisions, stored.particles, complete=now.summary.complete)
                summary = replace(
                    now.summary, version=next(versions), counts=counts_of(shown), changes=changes_of(shown)
                )
                self._views.append(View(summary, {mark.shape.place: mark for mark in shown}, progress.named))
                self._viewed = now
            return self._views[-1]

    def earlier_view(self, version: int) -> View | None:
        with self._lock:
            return next((view for view in self._views if view.summary.version == version), None)

    def _summary(self, progress: Progress, scan: Scan) -> Summary:
        state: State = "ready" if progress.named else "unscaled"
        if self.is_due(scan):
            state = "waiting"
        elif self.refusal or progress.problem:
            state = "failed"
        return Summary(
            number=self.number,
            name=self.name,
            folder="/".join(PurePosixPath(self.name).parts[:-1]),
            picture=self._state,
            size=self._size or progress.size,
            state=state,
            problem=encodable(self.problem or progress.problem),
            pixel_size_nm=progress.pixel_size_nm,
            pixel_size_source=progress.reading.facts.pixel_size_source if progress.reading else None,
            notes=progress.reading.facts.notes if progress.reading else (),
            calibrated=self.stored.pixel_size_nm is not None,
            complete=self.is_complete,
            complete_by_picks=self.complete_by_picks,
        )
