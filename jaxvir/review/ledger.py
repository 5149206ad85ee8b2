"""One image's corrections on the disk, which other tabs and other servers change too."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec.structs import replace

from jaxvir.core.errors import JaxvirError, reason
from jaxvir.formats.corrections import Stored, corrections_file, read_stored, size_mismatch, write_stored
from jaxvir.review.edits import Edit
from jaxvir.storage.files import stamp

_LOCK = ".jaxvir-review.lock"  # one for each folder that holds corrections
_LOCK_SECONDS = 20
_FOR_EVERY_USER = 0o666  # or else the first to review a shared folder would lock the others out


class Ledger:
    def __init__(self, image: Path) -> None:
        self.stored = Stored()  # as last read
        self._damage = ""
        self._image, self._file = image, corrections_file(image)
        self._stamp: object = None

    def refresh(self) -> None:
        if (now := self._stamp_now()) != self._stamp:
            self._read()
            self._stamp = now

    def problem(self, size: tuple[int, int] | None) -> str:
        """Why they can be neither shown nor changed, on an image of this size."""
        if size and (why := size_mismatch(self.stored.image_size, size)):
            return f"The corrections in {self._file} cannot be used: {why}. Move that file away."
        return self._damage

    def change(self, changed: Callable[[Stored], Stored], size: tuple[int, int]) -> Edit | None:
        """Save what `changed` makes of the file as it now is. None if that is no different."""
        try:
            with FileLock(self._image.with_name(_LOCK), timeout=_LOCK_SECONDS, mode=_FOR_EVERY_USER):
                self._read()  # whatever its stamp says, since some disks keep time only to the second
                if problem := self.problem(size):
                    raise JaxvirError(problem)
                before = replace(self.stored, image_size=size)
                after = _without_unused_families(changed(before))
                if after == before:
                    return None
                write_stored(self._image, after)
                self.stored, self._stamp = after, self._stamp_now()
        except Timeout as error:
            raise JaxvirError(f"Another jaxvir review has been saving in {self._image.parent} for too long.") from error
        except OSError as error:
            raise JaxvirError(f"Cannot write {self._file}: {error.strerror or reason(error)}.") from error
        return Edit.between(before, after)

    def _stamp_now(self) -> object:
        with suppress(OSError):
            return stamp(self._file)
        return None

    def _read(self) -> None:
        try:
            self.stored, self._damage = read_stored(self._image) or Stored(), ""
        except JaxvirError as error:
            self.stored, self._damage = Stored(), str(error)


def _without_unused_families(stored: Stored) -> Stored:
    labels = {decision.label for decision in stored.particles}
    return replace(stored, families={name: own for name, own in stored.families.items() if own and name in labels})
