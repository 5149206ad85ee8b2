"""The look of a micrograph's clearest particles. An image shrunk whole shows its film far better than those."""

from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from jaxvir.core.arrays import Arrays, prefixed, under
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods import frozen
from jaxvir.methods.scan.predictor import FINDER
from jaxvir.methods.scan.survey import Surveyor
from jaxvir.particles.edges import MeasureSettings
from jaxvir.particles.naming.close_ups import CloseUpSettings, Describer
from jaxvir.particles.outlining.finder import read_weights
from jaxvir.particles.outlining.settings import FinderSettings
from jaxvir.storage.checkpoint import checksum

_ARCH = "convnext"  # whose first stages come with the package


@dataclass(frozen=True)
class LookSettings:
    finder: FinderSettings = field(default_factory=FinderSettings)
    measure: MeasureSettings = field(default_factory=MeasureSettings)
    close_ups: CloseUpSettings = field(default_factory=lambda: CloseUpSettings(filament_views=2, reframed_finds=0))
    finds: int = 2  # the mean of more would take in specks
    size_power: float = 0.1  # of a find's radius, by which its score is multiplied to rank it


def bundled_arrays() -> Arrays:
    return prefixed(FINDER, read_weights()) | frozen.first_stages_arrays(_ARCH, None)


class LookExtractor(frozen.Extractor):
    batch = 4

    def __init__(self, settings: LookSettings, arrays: Arrays) -> None:
        finder = under(FINDER, arrays)
        self._settings, self._surveyor = settings, Surveyor(finder, settings.finder, settings.measure)
        self._describer = Describer(_ARCH, frozen.backbone_weights(_ARCH, arrays), settings.close_ups)
        self.networks, self.identity = [], (settings, checksum(arrays))

    def prepare(self, micrograph: Micrograph) -> list[np.ndarray]:
        """(views, size, size) for each find. Failing any, the whole image stands in for one."""
        settings, found = self._settings, self._surveyor(micrograph)
        finds, grey = found.finds, found.grey(micrograph)
        clearest = finds.take(np.argsort(-finds.scores * finds.radii**settings.size_power)[: settings.finds])
        close_ups = list(settings.close_ups.close_ups(grey, clearest, found.pixel_size_nm))
        return close_ups or [settings.close_ups.close_up(grey)[None]]

    def blocks(self, prepared: list[list[np.ndarray]]) -> frozen.Blocks:
        def by_image(block: np.ndarray) -> np.ndarray:
            rows = iter(block)
            return np.array(
                [np.mean([np.mean(list(islice(rows, len(find))), 0) for find in image], 0) for image in prepared]
            )

        close_ups = [view for image in prepared for find in image for view in find]
        return frozen.Blocks(list(map(by_image, self._describer.blocks(close_ups))), [])
