"""Where a review saves its model. It replaces only one that a review of the same folder saved, from the same base."""

from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from jaxvir.core.errors import JaxvirError
from jaxvir.models.model import Model
from jaxvir.models.names import safe_name
from jaxvir.storage.checkpoint import CARD
from jaxvir.storage.files import replacing
from jaxvir.workflows.teacher import Destination


class ModelHome:
    def __init__(self, wanted: Destination, images: Path, base: Model) -> None:
        """Without a name, it takes the folder's. Raises if the name is taken."""
        self._wanted, self._images, self._base = wanted, str(images.resolve()), base
        names = (safe_name(images.resolve().name, f"review{f'-{number}' if number > 1 else ''}") for number in count(1))
        self.name = wanted.name or next(name for name in names if self._is_free(name) or self._own(name))
        self.folder = wanted.checkpoints / self.name
        self.destination().check()

    def saved(self) -> Model | None:
        """From an earlier review."""
        return self._own(self.name)

    def destination(self) -> Destination:
        return replace(self._wanted, name=self.name, overwrite=self._wanted.overwrite or bool(self.saved()))

    def record(self, model: Model) -> None:
        with replacing(self._receipt(self.name)) as scratch:
            scratch.write_text(model.version, "utf-8")

    def _receipt(self, name: str) -> Path:
        return self._wanted.checkpoints / f".{name}.review"

    def _is_free(self, name: str) -> bool:
        return not (self._wanted.checkpoints / name / CARD).exists()

    def _own(self, name: str) -> Model | None:
        with suppress(JaxvirError, OSError):
            version, model = self._receipt(name).read_bytes(), Model(self._wanted.checkpoints / name, deferred=True)
            is_alike = model.card.data.origin.data == self._images and self._base.version in model.card.taught_from[-1:]
            return model if is_alike and version == model.version.encode() else None
        return None
