"""What a scan is asked for, and the settings of its stages."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from jaxvir.core.card import Learnt, Settings
from jaxvir.core.errors import JaxvirError
from jaxvir.methods.recipe import Recipe
from jaxvir.methods.scan.survey import Surveyor
from jaxvir.methods.sizes import PixelSizeRange
from jaxvir.particles.edges import MeasureSettings
from jaxvir.particles.naming.close_ups import CloseUpSettings, Describer
from jaxvir.particles.naming.namer import Namer
from jaxvir.particles.naming.settings import NamerSettings
from jaxvir.particles.naming.sizes import ClassSize
from jaxvir.particles.outlining.settings import FinderSettings

if TYPE_CHECKING:
    from jaxvir.data.dataset import Dataset

SERVED = PixelSizeRange(0.02, 10.0)
_EPOCHS, _BATCH_SIZE, _LEARNING_RATE = 4, 12, 1e-3


@dataclass(frozen=True, kw_only=True)
class ScanSettings(Settings):
    served: PixelSizeRange
    epochs: int  # of adapting the bundled finder; none keeps it as it is
    batch_size: int
    learning_rate: float

    @property
    def uses_scale(self) -> bool:
        return True

    @property
    def finds_particles(self) -> bool:
        return True

    @property
    def names_families(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class ScanLearnt(Learnt):
    """The networks, the head and the calibration hold only for these values."""

    finder: FinderSettings
    measure: MeasureSettings
    close_ups: CloseUpSettings
    sizes: tuple[ClassSize, ...]  # in the order of the classes
    namer: NamerSettings

    @classmethod
    def of(cls, surveyor: Surveyor, describer: Describer, namer: Namer) -> ScanLearnt:
        return cls(
            finder=surveyor.finder.settings,
            measure=surveyor.measuring,
            close_ups=describer.settings,
            sizes=tuple(namer.sizes),
            namer=namer.settings,
        )

    @property
    def radii_nm(self) -> dict[str, float]:
        return {size.name: size.median_nm / 2 for size in self.sizes}


def settings_for(recipe: Recipe, dataset: Dataset) -> ScanSettings:
    recipe.refuse_all_but("epochs", "batch_size", "learning_rate", "weights")
    if unscaled := [entry.file for entry in dataset.entries if not entry.pixel_size_nm]:
        raise JaxvirError(
            f"A scan needs every image's pixel size, and {len(unscaled)} state none, such as {unscaled[0]}. "
            "Pass --pixel-size, or give a pixel_size_nm column."
        )
    return ScanSettings(
        archs=recipe.archs or ("convnext",),
        seed=recipe.seed,
        served=SERVED.widened_for(dataset),
        epochs=_EPOCHS if recipe.epochs is None else recipe.epochs,
        batch_size=recipe.batch_size or _BATCH_SIZE,
        learning_rate=recipe.learning_rate or _LEARNING_RATE,
    )
