"""Where an unfinished fit keeps its state, and how it becomes a model without ever losing one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from jaxvir.compute import hosts
from jaxvir.core.arrays import Arrays
from jaxvir.core.card import Card
from jaxvir.core.errors import JaxvirError
from jaxvir.core.progress import log
from jaxvir.models.model import save_model
from jaxvir.storage import checkpoint
from jaxvir.storage.files import check_writable, move, replacing

UNFINISHED = ".unfinished"


class Workspace:
    def __init__(self, checkpoints: Path, name: str) -> None:
        self.name, self.folder, self.model_folder = name, checkpoints / UNFINISHED / name, checkpoints / name

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One fit at a time may write a model."""
        checkpoint.check_path(self.model_folder)
        check_writable(self.model_folder.parent)
        self.folder.parent.mkdir(exist_ok=True)
        try:
            with FileLock(f"{self.folder}.lock", timeout=0) if hosts.is_first() else nullcontext():
                yield
        except Timeout as error:
            raise JaxvirError(f"Another fit of {self.name} is running in this folder.") from error

    def claim(self, run: str, overwrite: bool) -> None:
        """Keep an unfinished fit's state if it is of this same run, and else start afresh."""
        if self.model_folder.exists():
            check_writable(self.model_folder)
        marker = self.folder / "run"
        has_state = (self.folder / checkpoint.CARD).exists()
        if marker.exists() and marker.read_bytes() == run.encode():
            if not (overwrite and has_state and self._is_damaged()):
                return
            log.warning("The unfinished run is damaged; starting again.")
        elif has_state and not overwrite:
            raise JaxvirError(
                f"An unfinished fit of {self.name} had other settings or data, or was begun by an earlier release. "
                "Run its own command to resume it, pass --overwrite to discard it, or choose another --name."
            )
        shutil.rmtree(self.folder, ignore_errors=True)
        with replacing(marker) as scratch:
            scratch.write_text(run)

    def _is_damaged(self) -> bool:
        try:
            checkpoint.read_whole(self.folder)
        except JaxvirError:
            return True
        return False

    def publish(self, card: Card[Any, Any], arrays: Arrays) -> None:
        if self.model_folder.exists():
            save_model(self.model_folder, card, arrays)
        else:  # a new model's folder appears whole
            save_model(self.folder / "finished", card, arrays)
            move(self.folder / "finished", self.model_folder)
        shutil.rmtree(self.folder)
