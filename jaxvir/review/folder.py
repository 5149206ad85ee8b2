"""The images under review, and the picks that came with them."""

import os
import re
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxvir.core.errors import JaxvirError, UsageError, reason
from jaxvir.core.particles import Particles
from jaxvir.data.frames import Frame
from jaxvir.data.placing import Placed
from jaxvir.data.samples import folded
from jaxvir.formats.display import encodable, legible
from jaxvir.images.discovery import images_under, without_masks
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.reader import PixelSize
from jaxvir.models.model import Model
from jaxvir.review.image import ReviewedImage
from jaxvir.review.jobs import explained
from jaxvir.review.kept import Kept
from jaxvir.review.search import Search
from jaxvir.storage.files import check_writable
from jaxvir.workflows.pick_check import uncorrected_picks

_LONGEST_NUMBER = 20  # digits, in a file's name


class Folder:
    def __init__(self, path: Path, pixel_size: PixelSize, picks: Path | None, base: Model) -> None:
        """Raise unless it holds images, and corrections can be saved there. `base` is the model to be taught."""
        self.path, self.pixel_size = Path(os.path.abspath(path)), pixel_size
        self.images: list[ReviewedImage] = []  # by number, which an image keeps
        self.order: list[int] = []  # their numbers, as they are listed
        self.problems: list[str] = []  # with the picks
        self._listings = self._listings_with_picks = 0
        self._root, self._picks = Path(os.path.realpath(path)), picks
        self._spellings = {folded(name): name for name in base.classes}
        self._kept = Kept(base.identity)
        self._listing, self._placing = threading.Lock(), threading.Lock()
        self.list_images()
        if not self.images:
            raise UsageError(f"There are no images in {path}.")
        try:
            check_writable(self.path)
        except OSError as error:
            raise JaxvirError(
                f"Cannot write in {path} ({error.strerror or reason(error)}), and corrections are saved beside the "
                "images. Review a copy, in a folder that you can write to."
            ) from error

    def list_images(self) -> None:
        """Take in those that have arrived, and read the pick files again."""
        with self._listing:
            files = without_masks(images_under(self.path), quietly=bool(self.images))
            self.pixel_size.check_unambiguous(files)
            by_file = {image.file: image for image in self.images}
            for file in files:
                if file not in by_file:
                    name = legible(file.relative_to(self.path).as_posix())
                    search = Search(file, self.pixel_size, self._kept)
                    by_file[file] = ReviewedImage(len(by_file), file, name, self._root, search)
            self.images = list(by_file.values())
            self.order = sorted(range(len(by_file)), key=lambda number: _in_order(self.images[number].file))
            self._listings += 1

    @property
    def picks_are_due(self) -> bool:
        return self._listings_with_picks < self._listings

    @property
    def picks_source(self) -> str | None:
        return str(self._picks.resolve()) if self._picks else None

    def families(self) -> dict[str, str]:
        """That the person has given, by class."""
        return {name: family for image in self.images for name, family in image.stored.families.items()}

    def refresh(self) -> None:
        for image in self.images:
            image.refresh()

    def place_picks(self) -> None:
        """Unless that has been done. It reads every image that has any."""
        with self._placing:
            if not self.picks_are_due:
                return
            listings, images = self._listings, {image.file: image for image in self.images}
            try:
                placed = self._placed(images)
            except Exception as error:
                placed = Placed(problems=[explained(error)])
            self.problems = [encodable(text) for text in (*placed.problems, *placed.warnings)]
            placed = Placed() if placed.problems else placed
            for file, image in images.items():
                if (picks := self._respelt(placed.picks.get(file, Particles.of()))) != image.picks:
                    image.picks = picks
                image.complete_by_picks = file in placed.complete
            self._listings_with_picks = listings

    def _placed(self, images: dict[Path, ReviewedImage]) -> Placed:
        def frame_of(file: Path) -> Frame | None:
            reading = images[file].read().reading
            return Frame(file, reading.rows, *reading.size, reading.facts.pixel_size_nm) if reading else None

        def read(file: Path) -> Micrograph:
            return Micrograph(images[file].picture().pixels)

        return uncorrected_picks(self.path, list(images), self._picks, frame_of, read)

    def _respelt(self, picks: Particles) -> Particles:
        labels = [self._spellings.get(folded(label), label) for label in picks.labels.tolist()]
        return replace(picks, labels=np.array(labels, str))


def _in_order(file: Path) -> tuple[list[str], str]:
    """A folder's own images before its sub-folders, and 9 before 10."""

    def padded(name: str) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(_LONGEST_NUMBER), name.casefold())

    return [padded(part) for part in file.parent.parts], padded(file.name)
