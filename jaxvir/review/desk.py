"""Saving operations, and undoing them."""

from collections.abc import Callable
from functools import cache, partial

import msgspec
from msgspec.structs import replace

from jaxvir.core.errors import JaxvirError
from jaxvir.core.morphology import family_called
from jaxvir.core.particles import DEBRIS
from jaxvir.formats.corrections import Stored
from jaxvir.review.folder import Folder
from jaxvir.review.history import Edits, History
from jaxvir.review.image import ReviewedImage
from jaxvir.review.operations import Operation, Place, checked_label, prepared
from jaxvir.review.scan import Scan

Changed = Callable[[Stored], Stored]


class Retraced(msgspec.Struct, frozen=True):
    """A step that was undone or redone. It has no title if there was none."""

    title: str = ""
    images: list[int] = []
    places: list[Place] = []


class Desk:
    def __init__(self, folder: Folder) -> None:
        self._folder, self.history = folder, History(folder.path)

    def perform(self, operation: Operation, scan: Scan, classes: list[str]) -> None:
        if self._folder.pixel_size.forced and any(change.pixel_size_nm for change in operation.changes):
            raise JaxvirError("--force-pixel-size overrules a calibration. Run jaxvir review without it.")
        spelt = cache(partial(checked_label, classes=[DEBRIS, *classes]))
        used = {spelt(click.label) for change in operation.changes for click in change.decide}
        given = {spelt(name): family_called(family.strip()) for name, family in operation.families.items()}
        given = {name: family for name, family in given.items() if name in used}

        changes: dict[ReviewedImage, Changed] = {}
        for change in operation.changes:
            image = self._folder.images[change.image]
            changes[image] = prepared(change, image, scan, spelt)
        for image in self._folder.images:  # a class has one family, in every file
            if given and any(decision.label in given for decision in image.stored.particles):
                changes.setdefault(image, lambda stored: stored)
        families = self._folder.families() | given

        def with_families(changed: Changed) -> Changed:
            return lambda stored: replace(changed(stored), families=families | stored.families | given)

        with self.history.lock:
            edits: Edits = {}
            try:
                for image, changed in changes.items():
                    if edit := image.change(with_families(changed)):
                        edits[image.name] = edit
            finally:  # if one image fails, what was saved of the others can still be undone
                if edits:
                    self.history.record(operation.title, edits)

    def undo(self) -> Retraced:
        with self.history.lock:
            if not (done := self.history.steps().done):
                return Retraced()
            edits = {name: edit.reversed() for name, edit in self.history.edits(done[-1]).items()}
            retraced = self._retrace(done[-1].title, edits)
            self.history.record_undoing()
            return retraced

    def redo(self) -> Retraced:
        with self.history.lock:
            if not (undone := self.history.steps().undone):
                return Retraced()
            retraced = self._retrace(undone[-1].title, self.history.edits(undone[-1]))
            self.history.record_redoing()
            return retraced

    def _retrace(self, title: str, edits: Edits) -> Retraced:
        """An image that has gone since is passed over."""
        images, places = [], set()
        for image in self._folder.images:
            if (edit := edits.get(image.name)) and image.file.is_file():
                image.change(edit.applied_to)
                images.append(image.number)
                places |= {Place(image.number, *own.place) for own in (*edit.before.particles, *edit.after.particles)}
        return Retraced(title, images, list(places))
