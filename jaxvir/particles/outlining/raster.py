"""A micrograph as the network sees it."""

from dataclasses import dataclass

import cv2
import numpy as np

from jaxvir.core.errors import ImageError
from jaxvir.images.micrograph import MAX_PIXELS, Micrograph
from jaxvir.images.preprocess import rescaled, stretched
from jaxvir.particles.contrast import local_contrast
from jaxvir.particles.outlining.grid import PIXEL_NM
from jaxvir.particles.outlining.settings import FinderSettings

SURROUND_NM = 90
SURROUND_STEP = 8  # a wide blur is as good, and far cheaper, on a smaller copy
LEAST_DEVIATION = 2e-3
_GRAIN_PIXELS = 5
_TYPICAL_GRAIN_PERCENTILE = 75  # high, so that it is the specimen's even where a grid bar covers most of the image


@dataclass(frozen=True)
class Rescaled:
    """A micrograph at another pixel size."""

    file_pixels: np.ndarray  # how many of the file's pixels one of these spans, along x and y

    def to_file(self, points: np.ndarray) -> np.ndarray:
        return (points + 0.5) * self.file_pixels - 0.5

    def from_file(self, points: np.ndarray) -> np.ndarray:
        return (points + 0.5) / self.file_pixels - 0.5


@dataclass(frozen=True)
class Raster(Rescaled):
    contrast: np.ndarray  # (height, width) at PIXEL_NM; zero where nothing is searched
    searched: np.ndarray  # (height, width) booleans

    @classmethod
    def of(cls, micrograph: Micrograph, settings: FinderSettings) -> "Raster":
        if micrograph.pixel_size_nm is None:
            raise ImageError("particles can be found only where the pixel size is known")
        zoom = micrograph.pixel_size_nm / PIXEL_NM
        if micrograph.pixels.size * zoom**2 > MAX_PIXELS:
            limit = MAX_PIXELS * PIXEL_NM**2 / 1e6
            raise ImageError(f"the field is over the finder's limit of {limit:.0f} square micrometres")
        grey = rescaled(stretched(micrograph), zoom)
        searched = ~blank_margins(grey, settings)
        if micrograph.scale_bar:
            searched[micrograph.scale_bar.scaled(zoom).index] = False
        return cls(np.divide(micrograph.pixels.shape, grey.shape)[::-1], search_contrast(grey, searched), searched)


def blank_margins(grey: np.ndarray, settings: FinderSettings) -> np.ndarray:
    """Borders, data bars and grid bars: regions that reach the image's edge and lack the specimen's grain."""
    patch = (_GRAIN_PIXELS, _GRAIN_PIXELS)
    grain = cv2.blur(np.abs(grey - cv2.blur(grey, (3, 3))), patch)
    flat = grain < settings.blank_grain * np.percentile(grain[::3, ::3], _TYPICAL_GRAIN_PERCENTILE)
    # Grain is measured over a patch, so a flat region seems to stop short of its true edge.
    flat = cv2.dilate(flat.astype(np.uint8), np.ones((_GRAIN_PIXELS + 2,) * 2))
    _, regions, statistics, _ = cv2.connectedComponentsWithStats(flat)
    blank = np.zeros(len(statistics), bool)
    blank[np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]])] = True
    blank &= statistics[:, cv2.CC_STAT_AREA] * PIXEL_NM**2 >= settings.least_blank_nm2
    blank[0] = False  # the label of all that is not flat
    return blank[np.asarray(regions, int)]


def search_contrast(grey: np.ndarray, searched: np.ndarray) -> np.ndarray:
    """Against the searched surroundings, so that a spot looks the same however the field is cut or framed."""
    reach = SURROUND_NM / PIXEL_NM
    return local_contrast(grey, reach, coarseness=SURROUND_STEP, floor=LEAST_DEVIATION, counted=searched)
