"""Finding and measuring: all that a scan does before it knows any name."""

import hashlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from jaxvir.core.arrays import Arrays
from jaxvir.core.errors import ImageError
from jaxvir.core.particles import Particles
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.preprocess import stretched
from jaxvir.particles.edges import MeasureSettings
from jaxvir.particles.measuring import measure
from jaxvir.particles.naming.close_ups import CloseUpSettings
from jaxvir.particles.outlining.finder import Finder
from jaxvir.particles.outlining.settings import FinderSettings
from jaxvir.particles.outlining.templates import with_matches
from jaxvir.storage.cache import fingerprint
from jaxvir.storage.checkpoint import checksum

_FINDS_REMEMBERED = 50_000


@dataclass(frozen=True)
class Survey:
    finds: Particles  # measured
    pixel_size_nm: float
    area_um2: float  # that was searched
    inverted: bool
    notes: tuple[str, ...]

    def clearest(self, count: int) -> "Survey":
        return replace(self, finds=self.finds.take(np.argsort(-self.finds.scores)[:count]))

    def upright(self, micrograph: Micrograph) -> Micrograph:
        """With its stain dark."""
        return replace(micrograph, pixels=-micrograph.grey) if self.inverted else micrograph

    def grey(self, micrograph: Micrograph) -> np.ndarray:
        """(height, width), to cut close-ups from."""
        return stretched(self.upright(micrograph))

    def close_ups(self, micrograph: Micrograph, settings: CloseUpSettings) -> Iterator[np.ndarray]:
        return settings.close_ups(self.grey(micrograph), self.finds, self.pixel_size_nm)


class _Memory:
    """The latest surveys, so that a hybrid's members, and the fits of one command, share one search of each image."""

    def __init__(self) -> None:
        self._surveys: dict[str, Survey] = {}
        self._finds = 0
        self._lock = threading.Lock()

    def get(self, key: str) -> Survey | None:
        return self._surveys.get(key)

    def put(self, key: str, survey: Survey) -> None:
        with self._lock:
            while self._finds > _FINDS_REMEMBERED:
                self._finds -= len(self._surveys.pop(next(iter(self._surveys))).finds) + 1
            if self._surveys.setdefault(key, survey) is survey:
                self._finds += len(survey.finds) + 1


_memory = _Memory()


class Surveyor:
    def __init__(self, weights: Arrays, finding: FinderSettings, measuring: MeasureSettings) -> None:
        self.weights, self.finder, self.measuring = weights, Finder(weights, finding), measuring
        self._identity = fingerprint(
            checksum(weights), self.finder.network.key, replace(finding, templates=()), measuring
        )

    def __call__(self, micrograph: Micrograph) -> Survey:
        pixels, pixel_size_nm = np.ascontiguousarray(micrograph.pixels), micrograph.pixel_size_nm
        if pixel_size_nm is None:
            raise ImageError("the pixel size is unknown, and a scan needs it: give --pixel-size")
        key = fingerprint(
            self._identity,
            hashlib.sha256(pixels.data).hexdigest(),
            pixels.dtype,
            pixels.shape,
            pixel_size_nm,
            micrograph.scale_bar,
        )
        if (survey := _memory.get(key)) is None:
            _memory.put(key, survey := self._search(micrograph, pixel_size_nm))
        if not self.finder.settings.templates:
            return survey
        finds = with_matches(survey.finds, survey.upright(micrograph), self.finder.settings, self.measuring)
        return replace(survey, finds=finds)

    def _search(self, micrograph: Micrograph, pixel_size_nm: float) -> Survey:
        finding = self.finder(micrograph)
        notes = []
        if finding.inverted:
            notes.append("the contrast is inverted, so the image was read as its negative")
        if finding.least_diameter_nm > self.finder.settings.least_diameter_nm:
            notes.append(f"at this pixel size, particles under {finding.least_diameter_nm:.0f} nm cannot be found")
        finds = measure(finding.micrograph, finding.particles, self.measuring, finding.searched)
        return Survey(finds, pixel_size_nm, finding.area_um2, finding.inverted, tuple(notes))
