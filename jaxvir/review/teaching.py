"""Teaching from the page, from the same marks as `jaxvir teach` reads."""

import shlex
import threading
from functools import partial

import msgspec

from jaxvir.core.errors import JaxvirError
from jaxvir.core.origin import Origin
from jaxvir.formats.display import encodable, legible
from jaxvir.methods.scan.marked import MarkedImage
from jaxvir.models.model import Model
from jaxvir.particles.teaching.progress import ClassProgress
from jaxvir.review.folder import Folder
from jaxvir.review.image import ReviewedImage
from jaxvir.review.jobs import Say
from jaxvir.review.model_home import ModelHome
from jaxvir.review.scan import Scan
from jaxvir.review.search import Progress
from jaxvir.workflows.teacher import Teacher


class Taught(msgspec.Struct, frozen=True):
    model: str  # its folder
    command: str  # that uses it
    progress: list[ClassProgress]
    notes: list[str]


class Tutor:
    """`scan` is the latest model's: at first that of an earlier review, if there was one, and else the base's."""

    def __init__(self, folder: Folder, base: Model, home: ModelHome) -> None:
        self.base, self._folder, self._home = base, folder, home
        self._lock = threading.Lock()
        self._prepared: list[int] | None = None  # the marked images' versions
        saved = home.saved()
        first = Teacher(saved or base)
        self.scan, self._teacher = Scan(first), None if saved else first

    def prepare(self) -> None:
        """While the person is thinking, so that a teaching has little left to do."""
        images = [image for image in self._folder.images if image.is_marked]
        versions = [image.view(self.scan).summary.version for image in images]
        if versions == self._prepared:
            return
        self._prepared = versions
        with self._lock:
            scan = self._of_base().scan
            searched = [(image, image.search.progress) for image in images]
            scan.prepare([_marked(*own) for own in searched if own[1].seen and scan.is_current(own[1].seen)])

    def teach(self, say: Say) -> Taught:
        folder, notes = self._folder, []
        folder.refresh()
        folder.place_picks()

        def say_and_note(note: str) -> None:
            notes.append(note)
            say(note)

        with self._lock:
            teacher, images = self._of_base(), []
            marked = [image for image in folder.images if image.is_marked]
            for count, image in enumerate(marked):
                say(f"Looking at {count + 1} of {len(marked)} marked images…")
                progress = image.finish_search(self.scan)
                if why := image.why_unusable(progress):
                    notes.append(f"Left out {image.name}: {why.removesuffix('.')}.")
                else:
                    images.append(_marked(image, progress, Scan(teacher)))
            if not images:
                raise JaxvirError(" ".join(["There is nothing to learn from: mark some particles first.", *notes[:3]]))
            say("Learning…")
            pixel_size = folder.pixel_size
            origin = Origin(str(folder.path.resolve()), pixel_size.given, pixel_size.forced, folder.picks_source)
            teaching = teacher.teach(images, self._home.destination(), origin, folder.families(), say_and_note)
            self._home.record(teaching.model)
            self.scan = Scan(teacher)
        home = str(self._home.folder.absolute())
        command = f"jaxvir predict IMAGES --checkpoints {shlex.quote(home)}"
        return Taught(legible(home), legible(command), teaching.progress, list(map(encodable, notes)))

    def _of_base(self) -> Teacher:
        self._teacher = self._teacher or Teacher(self.base)
        return self._teacher


def _marked(image: ReviewedImage, progress: Progress, scan: Scan | None = None) -> MarkedImage:
    """As `scan` sees it. An earlier review's model may have a finder that the base lacks."""
    assert progress.seen
    read = partial(image.search.micrograph, progress)
    seen = scan.look(read, progress.seen) if scan else progress.seen
    return MarkedImage(image.file, read, seen, image.persons_marks(), image.is_complete)
