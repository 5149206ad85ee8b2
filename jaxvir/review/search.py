"""How far one image has been read, searched and named. Each step is repeated only when what it rests on changes."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from jaxvir.formats.display import encodable
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.reader import PixelSize, read_micrograph
from jaxvir.methods.scan.marked import Seen
from jaxvir.review import marks
from jaxvir.review.jobs import explained
from jaxvir.review.kept import Kept
from jaxvir.review.marks import Layer
from jaxvir.review.pictures import picture_of
from jaxvir.review.scan import Named, Scan


@dataclass(frozen=True)
class Source:
    """All that the reading of an image rests on."""

    state: str  # of its file, and of those that go with it
    calibration_nm: float | None


@dataclass(frozen=True)
class Reading:
    size: tuple[int, int]  # the file's width and height
    rows: int  # above any data bar
    facts: Micrograph  # without its pixels


@dataclass(frozen=True)
class Progress:
    source: Source | None = None
    problem: str = ""
    reading: Reading | None = None
    seen: Seen | None = None
    scan: Scan | None = None  # that named it
    named: Named | None = None
    finds: Layer = field(default_factory=Layer)
    compared: Layer = field(default_factory=Layer)  # the finds, with what the last teaching changed

    @property
    def pixel_size_nm(self) -> float | None:
        return self.reading.facts.pixel_size_nm if self.reading else None

    @property
    def size(self) -> tuple[int, int] | None:
        return self.reading.size if self.reading else None


class Search:
    def __init__(self, file: Path, pixel_size: PixelSize, kept: Kept) -> None:
        self.progress = Progress()  # replaced whole, so that any thread can look at it
        self._file, self._pixel_size, self._kept = file, pixel_size, kept
        self._reading, self._searching = threading.Lock(), threading.Lock()

    def is_due(self, source: Source, scan: Scan) -> bool:
        progress = self.progress
        can_be_searched = bool(progress.pixel_size_nm) and not progress.problem
        return progress.source != source or (can_be_searched and progress.scan is not scan)

    def read(self, source: Source) -> Progress:
        with self._reading:
            if self.progress.source != source:
                self.progress = self._attempt(Progress(source), self._as_read)
            return self.progress

    def finish(self, source: Source, scan: Scan) -> Progress:
        with self._searching:
            start = self.read(source)
            if not self.is_due(source, scan):
                return start
            finished = self._attempt(start, lambda progress: self._as_named(progress, scan))
            with self._reading:
                if self.progress is start:  # or else it was calibrated meanwhile
                    self.progress = finished
            return finished

    def micrograph(self, progress: Progress) -> Micrograph:
        assert progress.source and progress.reading
        picture = picture_of(self._file, progress.source.state)
        return replace(progress.reading.facts, pixels=picture.pixels, strip=picture.strip)

    @staticmethod
    def _attempt(progress: Progress, step: Callable[[Progress], Progress]) -> Progress:
        try:
            return step(progress)
        except Exception as error:
            return replace(progress, problem=encodable(explained(error)))

    def _grounds(self, progress: Progress) -> object:
        return progress.source, self._pixel_size.nm_for(self._file), self._pixel_size.forced

    def _as_read(self, progress: Progress) -> Progress:
        if not (reading := self._kept.get(self._file, self._grounds(progress), Reading)):
            micrograph = read_micrograph(self._file, self._pixel_size)
            facts = replace(
                micrograph, pixels=np.empty((0, 0)), strip=None, notes=tuple(map(encodable, micrograph.notes))
            )
            reading = Reading(micrograph.file_size, len(micrograph.pixels), facts)
            self._kept.put(self._file, self._grounds(progress), reading)
        return replace(progress, reading=reading)

    def _as_named(self, progress: Progress, scan: Scan) -> Progress:
        earlier = progress.seen or self._kept.get(self._file, self._grounds(progress), Seen)
        if (seen := scan.look(lambda: self.micrograph(progress), earlier)) is not earlier:
            self._kept.put(self._file, self._grounds(progress), seen)
        named = scan.name(seen)
        finds = marks.found(named.particles, named.doubts)
        compared = marks.compared(finds, progress.finds) if progress.scan else finds
        return replace(progress, seen=seen, scan=scan, named=named, finds=finds, compared=compared)
