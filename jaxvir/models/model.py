"""A fitted model, whichever method made it."""

from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from jaxvir.core.arrays import Arrays, prefixed
from jaxvir.core.card import Card
from jaxvir.core.errors import reason
from jaxvir.core.output import Output
from jaxvir.core.particles import Particles
from jaxvir.methods.base import Predictor
from jaxvir.methods.registry import design_named
from jaxvir.models.migrations import migrated
from jaxvir.storage import checkpoint
from jaxvir.storage.cache import fingerprint


def _typed(stored: checkpoint.Json, folder: Path) -> Card[Any, Any]:
    try:
        current = migrated(stored)
        method = design_named(current["method"])
        return msgspec.convert(current, Card[method.settings_type, method.learnt_type])  # type: ignore[name-defined]
    except (KeyError, msgspec.ValidationError) as error:
        raise checkpoint.damaged(folder, f"{checkpoint.CARD}: {reason(error)}") from error


def save_model(folder: Path, card: Card[Any, Any], arrays: Arrays) -> None:
    stored = msgspec.to_builtins(card)
    _typed(stored | {"format_version": checkpoint.FORMAT_VERSION}, folder)  # what would not open replaces nothing
    checkpoint.save(folder, stored, arrays)


class Model:
    """Once open, it answers as it did when opened, whatever happens to its folder.

    A `deferred` one reads its arrays only when it first needs them, and until then depends on the folder.
    """

    def __init__(self, folder: Path | str, *, deferred: bool = False) -> None:
        self.folder = Path(folder)
        self._home = self.folder.resolve()
        self._stored = checkpoint.read_card(self.folder)
        self.card = _typed(self._stored, self.folder)
        self._arrays = None if deferred else self.read_arrays()
        self.name, self.classes, self.calibration = self._home.name, self.card.classes, self.card.calibration

    @property
    def uses_scale(self) -> bool:
        return self.card.settings.uses_scale

    @property
    def finds_particles(self) -> bool:
        return self.card.settings.finds_particles

    @property
    def version(self) -> str:
        """Drawn anew whenever a model is saved, and kept by its copies."""
        return self._stored["arrays"]

    @cached_property
    def identity(self) -> str:
        """Differs between any two models that could answer differently."""
        return fingerprint(self._stored["arrays_checksum"], self.card.settings, self.card.learnt, self.version)

    @cached_property
    def validation_outputs(self) -> list[Output]:
        """Without their particles, but empty where none was found."""
        images = self.card.validation_images
        return [Output(np.array(one.logits), one.novelty, Particles.of() if one.empty else None) for one in images]

    def read_arrays(self) -> Arrays:
        arrays = checkpoint.read_arrays(self._home, self._stored)
        for prefix, folder in self.card.borrowed.items():
            part = (self._home / folder).resolve()
            arrays |= prefixed(prefix, checkpoint.read_whole(part))
        return arrays

    @cached_property
    def predictor(self) -> Predictor:
        arrays = self._arrays or self.read_arrays()
        predictor = design_named(self.card.method).predictor(self.card.settings, self.card.learnt, arrays)
        self._arrays = None  # it has its own copy
        return predictor
