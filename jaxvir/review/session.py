"""One run of `jaxvir review`: all that the page can ask."""

from contextlib import suppress

import msgspec

from jaxvir.core.errors import ImageError, JaxvirError
from jaxvir.core.morphology import FAMILIES, Taxonomy
from jaxvir.core.particles import DEBRIS, UNIDENTIFIED, Point
from jaxvir.formats.display import legible
from jaxvir.reports.colours import as_hex, colour_of
from jaxvir.review import gallery, reporting
from jaxvir.review.desk import Desk, Retraced
from jaxvir.review.folder import Folder
from jaxvir.review.image import ReviewedImage, versions
from jaxvir.review.jobs import Job, Jobs, Kind, Say
from jaxvir.review.marks import Mark
from jaxvir.review.operations import Operation, Place
from jaxvir.review.scan import Scan
from jaxvir.review.searcher import Searcher
from jaxvir.review.summaries import Summary
from jaxvir.review.teaching import Taught, Tutor

_DEBRIS_COLOUR = "#b4bcc6"


class NoSuchImageError(JaxvirError):
    pass


class Class(msgspec.Struct, frozen=True):
    name: str
    family: str
    is_built_in: bool  # its family is not the person's to give


class State(msgspec.Struct, frozen=True, kw_only=True):
    revision: int  # to ask with next time
    images: list[Summary]  # that have changed
    order: list[int]
    name: str
    path: str
    model: str
    is_taught: bool  # the model is no longer the base
    classes: list[Class]
    colours: list[tuple[str, str]]  # of every label
    families: list[str]  # to choose from
    problems: list[str]
    undo: str  # the title of the step, if there is one
    redo: str
    jobs: dict[Kind, Job]
    busy: bool


class MarksSince(msgspec.Struct, frozen=True):
    version: int
    whole: bool  # `changed` is all that there are
    changed: list[Mark]
    removed: list[Point]


class Session:
    def __init__(self, folder: Folder, tutor: Tutor, overwrite: bool) -> None:
        self.folder, self._tutor, self._overwrite = folder, tutor, overwrite
        self._desk, self._jobs = Desk(folder), Jobs()
        self._coloured: list[str] = []  # as they come into use, since the first colours are the most distinct
        self.searcher = Searcher(folder, tutor, self._jobs)

    @property
    def _scan(self) -> Scan:
        return self._tutor.scan

    def stop(self, seconds: float) -> bool:
        """Whether all work in the background has ended within that time."""
        return self.searcher.stop(seconds) and not self._jobs.is_busy

    def image(self, number: int) -> ReviewedImage:
        if not 0 <= number < len(self.folder.images):
            raise NoSuchImageError("There is no such image.")
        return self.folder.images[number]

    def list_images(self) -> None:
        with suppress(JaxvirError):  # the images that are known can still be reviewed
            self.folder.list_images()
        self.searcher.wake()

    def open(self, number: int) -> None:
        image = self.image(number)
        image.refresh()
        self.searcher.wake(focus=number)
        with suppress(ImageError):  # its summary will say why
            image.picture()

    def state(self, since: int, in_view: int | None) -> State:
        if in_view is not None:
            self.image(in_view).refresh()
        revision, scan = next(versions), self._scan
        summaries = [image.view(scan).summary for image in self.folder.images]
        classes, taxonomy, steps = self._classes(), self._taxonomy(), self._desk.history.steps()
        in_use = (count.label for summary in summaries for count in summary.counts if count.label in classes)
        coloured = self._coloured = list(dict.fromkeys([*self._coloured, *in_use]))
        colours = [(name, as_hex(colour_of(name, coloured))) for name in (*coloured, UNIDENTIFIED)]
        is_searching = self.folder.picks_are_due or any(summary.state == "waiting" for summary in summaries)
        return State(
            revision=revision,
            images=[summary for summary in summaries if summary.version > since],
            order=[number for number in self.folder.order if number < len(summaries)],
            name=legible(self.folder.path.name),
            path=legible(str(self.folder.path)),
            model=legible(scan.model.name),
            is_taught=scan.model is not self._tutor.base,
            classes=[Class(name, taxonomy.family_of(name) or "", name in self._tutor.base.classes) for name in classes],
            colours=[*colours, (DEBRIS, _DEBRIS_COLOUR)],
            families=sorted({*FAMILIES, *taxonomy.taught.values()}),
            problems=self.folder.problems,
            undo=steps.done[-1].title if steps.done else "",
            redo=steps.undone[-1].title if steps.undone else "",
            jobs=self._jobs.latest,
            busy=is_searching or self._jobs.is_busy,
        )

    def marks_of(self, number: int, since: int) -> MarksSince:
        image = self.image(number)
        earlier = image.earlier_view(since)
        view, known = image.view(self._scan), earlier.marks if earlier else {}
        changed = [mark for place, mark in view.marks.items() if known.get(place) != mark]
        return MarksSince(view.summary.version, earlier is None, changed, list(known.keys() - view.marks.keys()))

    def marks_at(self, places: list[Place]) -> list[Mark | None]:
        return [self.image(place.image).view(self._scan).marks.get((place.x, place.y)) for place in places]

    def gallery(self, query: gallery.Query) -> gallery.Tiles:
        for place in query.like:
            self.image(place.image)
        return gallery.tiles(query, self.folder.images, self._scan)

    def perform(self, operation: Operation) -> None:
        for change in operation.changes:
            self.image(change.image)
        self._desk.perform(operation, self._scan, self._classes())
        self.searcher.wake()

    def retrace(self, *, forwards: bool) -> Retraced:
        retraced = self._desk.redo() if forwards else self._desk.undo()
        self.searcher.wake()
        return retraced

    def start_job(self, kind: Kind) -> None:
        self._jobs.start(kind, self._teach if kind == "teach" else self._report)

    def report_page(self, link: str) -> bytes | None:
        return reporting.report_page(self.folder, link)

    def _teach(self, say: Say) -> Taught:
        taught = self._tutor.teach(say)
        self.searcher.wake()
        return taught

    def _report(self, say: Say) -> reporting.Reported:
        self.folder.refresh()
        families = self.folder.families()
        return reporting.write_report(self.folder, self._scan, self._classes(), families, self._overwrite, say)

    def _classes(self) -> list[str]:
        """The model's, and then those that only the person knows."""
        labels = {count.label for image in self.folder.images for count in image.view(self._scan).summary.counts}
        known = self._scan.model.classes
        return [*known, *sorted(labels - {*known, DEBRIS, UNIDENTIFIED})]

    def _taxonomy(self) -> Taxonomy:
        return Taxonomy(self._scan.model.calibration.taxonomy.taught | self.folder.families())
