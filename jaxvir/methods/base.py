"""What every method is given, and what it gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

import numpy as np

from jaxvir.core.arrays import Arrays
from jaxvir.core.calibration import NoveltyTrials
from jaxvir.core.card import LearntT, SettingsT
from jaxvir.core.history import EpochRecord
from jaxvir.core.output import Output
from jaxvir.core.particles import Particles
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods.recipe import Recipe

if TYPE_CHECKING:  # predicting needs no data set
    from jaxvir.data.dataset import Dataset, Rows
    from jaxvir.data.splits import Split


@dataclass(frozen=True)
class Job(Generic[SettingsT]):
    dataset: Dataset
    split: Split
    settings: SettingsT
    weights: Path | None = None  # a local file in place of the download
    workspace: Path | None = None  # where a long fit keeps what it needs to resume
    guessed: Mapping[int, Particles] = field(default_factory=dict)  # by row, in place of picks; some may be DEBRIS


class HeldOut(NamedTuple):
    """Outputs for rows of the data set, from a model that did not see them."""

    rows: np.ndarray
    outputs: list[Output]

    @classmethod
    def of_logits(cls, rows: np.ndarray, logits: np.ndarray) -> HeldOut:
        """From a method whose novelty has trials of its own."""
        return cls(rows, [Output(own, novelty=0) for own in logits])


@dataclass(frozen=True)
class Fitted(Generic[LearntT]):
    arrays: Arrays
    learnt: LearntT
    validation: list[Output]
    out_of_fold: HeldOut | None = None  # training rows, which calibrate in place of the validation split
    history: Sequence[EpochRecord] = ()
    novelty_trials: NoveltyTrials | None = None  # which set the limit, in place of the outputs' own novelty


class Predictor(ABC):
    """Two steps, so that a large image is dropped as soon as it is reduced. Both are called from several threads."""

    batch = 1  # how many images `infer` likes at once

    @abstractmethod
    def prepare(self, micrograph: Micrograph) -> Any:
        """Raises `ImageError` for an image that the model cannot use."""

    @abstractmethod
    def infer(self, prepared: list[Any]) -> list[Output]: ...

    def activation_map(self, micrograph: Micrograph, label: int) -> np.ndarray | None:
        """A coarse map, spanning the image, of the evidence for a class; None if the method has none."""
        return None

    def on_dataset(self, dataset: Dataset, rows: Rows) -> list[Output]:
        return list(dataset.map(rows, "Scoring", self.prepare, self.infer, self.batch))


@dataclass(frozen=True)
class StoredMethod(Generic[SettingsT, LearntT]):
    """What it takes to open a model and answer with it."""

    settings_type: type[SettingsT]
    learnt_type: type[LearntT]
    predictor: Callable[[SettingsT, LearntT, Arrays], Predictor]


@dataclass(frozen=True)
class Method(StoredMethod[SettingsT, LearntT]):
    settings_for: Callable[[Recipe, Dataset], SettingsT]
    fit: Callable[[Job[SettingsT]], Fitted[LearntT]]
    stops_early: bool = False  # on the validation split, which a fit then cannot do without
    fuses_backbones: bool = False  # several architectures make one model, and not one each
    runs_on_several_hosts: bool = False
