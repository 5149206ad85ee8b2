"""A model's card: all that it holds beside its arrays."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

from jaxvir.core.calibration import Calibration
from jaxvir.core.history import EpochRecord
from jaxvir.core.metrics import Scores
from jaxvir.core.origin import Origin
from jaxvir.core.output import Output

_LOGIT_DIGITS, _NOVELTY_DIGITS = 5, 6


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What a fit was asked to do, with every default filled in. Each method adds its own."""

    archs: tuple[str, ...]
    seed: int
    weights_sha256: str | None = None  # of the file given in place of the download

    @property
    def is_paper(self) -> bool:
        """The published recipe, whose probabilities are left as they are."""
        return False

    @property
    def uses_scale(self) -> bool:
        return False

    @property
    def finds_particles(self) -> bool:
        return False

    @property
    def names_families(self) -> bool:
        """It vouches for a family where it cannot tell the species."""
        return False

    @property
    def tags(self) -> tuple[str, ...]:
        """Words for the model's name, which tell it from the method's default."""
        return ()


@dataclass(frozen=True, kw_only=True)
class Learnt:
    """What a fit settled that an answer depends on. Each method adds its own."""

    @property
    def radii_nm(self) -> dict[str, float]:
        """Each class's radius, from a method that measures it."""
        return {}


@dataclass(frozen=True)
class Side:
    """The images on one side of the split, so that they are recognised in any copy of the data."""

    digests: tuple[str, ...]
    groups: tuple[str, ...]  # empty for an image in none


@dataclass(frozen=True)
class TrainingData:
    name: str
    origin: Origin
    groups_table: str | None
    split_id: str  # equal for models that may form a hybrid
    inputs_id: str | None  # of the exact pixels, pixel sizes, picks and groups; None if that was not recorded
    train: Side
    validation: Side
    test: Side


@dataclass(frozen=True)
class ValidationImage:
    """A hybrid is calibrated from these, with no data at hand."""

    label: int
    logits: tuple[float, ...]
    novelty: float
    empty: bool  # the model looked for particles, and found none
    input_id: str | None  # of the exact pixels and the pixel size; None if that was not recorded

    @classmethod
    def of(cls, label: int, output: Output, input_id: str | None) -> "ValidationImage":
        logits = tuple(output.logits.astype(float).round(_LOGIT_DIGITS).tolist())
        return cls(label, logits, round(output.novelty, _NOVELTY_DIGITS), output.empty, input_id)


SettingsT = TypeVar("SettingsT", bound=Settings)
LearntT = TypeVar("LearntT", bound=Learnt)


@dataclass(frozen=True)
class Card(Generic[SettingsT, LearntT]):
    method: str
    classes: list[str]
    settings: SettingsT
    learnt: LearntT
    calibration: Calibration
    data: TrainingData
    validation_scores: Scores
    validation_images: tuple[ValidationImage, ...]
    history: tuple[EpochRecord, ...]
    # Arrays that the bundled models share: by the prefix that they get, the way to the folder that holds them.
    borrowed: dict[str, str] = field(default_factory=dict)
    taught_from: tuple[str, ...] = ()  # the `version` of each model that it extends, the first one first
