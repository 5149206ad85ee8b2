"""A labelled set that is open for reading."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from jaxvir.core.errors import ImageError
from jaxvir.core.origin import Origin
from jaxvir.core.parallel import chunks, in_parallel
from jaxvir.core.particles import Particles
from jaxvir.core.progress import bar
from jaxvir.data.pixels import PixelStore
from jaxvir.images.micrograph import Micrograph
from jaxvir.storage.cache import fingerprint

ResultT = TypeVar("ResultT")

Rows = Sequence[int] | np.ndarray

NO_PICKS = Particles.of()


@dataclass(frozen=True)
class Entry:
    """What is known of an image without reading it."""

    file: str  # as the system spells it, so it may hold bytes that are not UTF-8
    label: str
    group: str
    split: str
    digest: str  # blind to type and contrast: for finding duplicates, and never a cache's key
    content: str  # an exact hash of the pixels, with their type and shape
    shape: tuple[int, int]  # height and width
    pixel_size_nm: float | None
    picks: Particles  # numbered and labelled, in the file's pixels from the top left
    complete: bool = False  # whatever is not among the picks is debris
    partial: bool = False  # its picks are only a person's corrections, who need not have marked every particle
    rejections: Particles = field(default_factory=Particles.of)  # picks labelled DEBRIS, unless a class is called that

    @property
    def input_id(self) -> str:
        """Of all that a model is shown: the exact pixels and their size."""
        return fingerprint(self.content, self.pixel_size_nm)


class Dataset:
    """Images are addressed by row: their place in `entries`.

    `folder` belongs to these very entries. What is derived from them may be kept there, and goes when they do.
    """

    def __init__(self, name: str, origin: Origin, entries: list[Entry], pixels: PixelStore, folder: Path) -> None:
        self.name = name
        self.origin = origin
        self.entries = entries
        self.folder = folder
        self.classes = sorted({entry.label for entry in entries})
        self.labels = np.searchsorted(self.classes, [entry.label for entry in entries])
        self._pixels = pixels

    def __len__(self) -> int:
        return len(self.entries)

    def micrograph(self, row: int) -> Micrograph:
        entry = self.entries[row]
        return Micrograph(self._pixels.get(entry.content, entry.file), entry.pixel_size_nm)

    def map(
        self,
        rows: Rows,
        description: str,
        prepare: Callable[[Micrograph], Any],
        finish: Callable[[list[Any]], Iterable[Any]] = list,
        batch: int = 1,
    ) -> Iterator[Any]:
        """Prepare each image and finish them a batch at a time, on all cores, in order."""

        prepared = self.naming_the_file(lambda row: prepare(self.micrograph(row)))
        batches = in_parallel(lambda part: finish([prepared(row) for row in part]), chunks(rows, batch))
        return iter(bar((result for results in batches for result in results), description, len(rows)))

    def naming_the_file(self, work: Callable[[int], ResultT]) -> Callable[[int], ResultT]:
        """The same work on a row, whose image errors say which file it is."""

        def named(row: int) -> ResultT:
            try:
                return work(row)
            except ImageError as error:
                raise ImageError(f"{self.entries[row].file}: {error}") from error

        return named
