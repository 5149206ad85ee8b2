"""Working through the folder in the background, from the image in view onwards."""

import threading
import time
from contextlib import suppress

from jaxvir.review.folder import Folder
from jaxvir.review.image import ReviewedImage
from jaxvir.review.jobs import Jobs
from jaxvir.review.teaching import Tutor

_LEAST_REST_SECONDS = 1.5  # between looks at the disk, when there is nothing to search
_MOST_WATCHING = 0.02  # the share of the time that those looks may take
_GIVING_WAY_SECONDS = 0.1


class Searcher:
    def __init__(self, folder: Folder, tutor: Tutor, jobs: Jobs) -> None:
        """It begins nothing while a job runs, for which the person is waiting."""
        self._folder, self._tutor, self._jobs = folder, tutor, jobs
        self._focus = folder.order[0]
        self._rest_seconds = _LEAST_REST_SECONDS
        self._wake, self._stopped = threading.Event(), False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self, focus: int | None = None) -> None:
        """There may be work to do. `focus` is the number of the image to do first."""
        self._focus = self._focus if focus is None else focus
        self._wake.set()

    def stop(self, seconds: float) -> bool:
        """Whether it has stopped within that time. The search of one image cannot be cut short."""
        self._stopped = True
        self._wake.set()
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _run(self) -> None:
        self._refresh()
        while not self._stopped:
            self._wake.clear()
            if self._jobs.is_busy:
                time.sleep(_GIVING_WAY_SECONDS)
            elif (image := self._next_due()) and image.number == self._focus:
                self._search(image)
            elif self._folder.picks_are_due:
                self._folder.place_picks()
            elif image:
                self._search(image)
            elif not self._wake.wait(self._rest_seconds):
                self._refresh()
                with suppress(Exception):  # a teaching will meet the same fault, and report it
                    self._tutor.prepare()

    def _refresh(self) -> None:
        start = time.monotonic()
        self._folder.refresh()
        self._rest_seconds = max(_LEAST_REST_SECONDS, (time.monotonic() - start) / _MOST_WATCHING)

    def _search(self, image: ReviewedImage) -> None:
        image.finish_search(self._tutor.scan)
        image.view(self._tutor.scan)  # so that no request waits for it

    def _next_due(self) -> ReviewedImage | None:
        order, scan = self._folder.order, self._tutor.scan
        at = order.index(self._focus)
        onwards = (self._folder.images[number] for number in (*order[at:], *order[:at]))
        return next((image for image in onwards if image.is_due(scan)), None)
