"""Finding round particles that the network overlooks, by the look of their rings. The network stays as it is."""

from dataclasses import dataclass

import cv2
import numpy as np

from jaxvir.images.micrograph import Micrograph
from jaxvir.images.preprocess import rescaled, stretched
from jaxvir.particles.contrast import local_contrast
from jaxvir.particles.outlining.decoding import peaks
from jaxvir.particles.outlining.settings import Template

RADIUS_PIXELS = 6  # an image is scaled until the particle has this radius
RINGS = 11  # a pixel apart, from the centre into the stain
_CONTRAST_REACH, _CONTRAST_FLOOR = 1.5 * RADIUS_PIXELS, 0.1
_CLEAR_PERCENTILE, _SHARE_OF_THE_CLEAR = 80, 0.42
_DISTANCES = np.hypot(*np.mgrid[-RINGS : RINGS + 1, -RINGS : RINGS + 1])
_MASKS = (1 - np.abs(_DISTANCES - np.arange(RINGS)[:, None, None])).clip(0)
RING_MASKS = (_MASKS / _MASKS.sum((1, 2), keepdims=True)).astype(np.float32)  # (RINGS, side, side)


@dataclass(frozen=True)
class Channels:
    """A micrograph at a template's scale."""

    images: tuple[np.ndarray, ...]  # its contrast, and how steeply that changes
    file_pixels: np.ndarray  # how many of the file's pixels one of these spans, along x and y

    @classmethod
    def of(cls, micrograph: Micrograph, radius_nm: float) -> "Channels":
        assert micrograph.pixel_size_nm is not None
        grey = rescaled(stretched(micrograph), micrograph.pixel_size_nm * RADIUS_PIXELS / radius_nm)
        contrast = local_contrast(grey, _CONTRAST_REACH, relative_floor=_CONTRAST_FLOOR)
        steepness = np.hypot(cv2.Sobel(contrast, -1, 1, 0), cv2.Sobel(contrast, -1, 0, 1)) / 8
        return cls((contrast, steepness), np.divide(micrograph.pixels.shape, grey.shape)[::-1])

    def from_file(self, points: np.ndarray) -> np.ndarray:
        return (points + 0.5) / self.file_pixels - 0.5


def matches(template: Template, micrograph: Micrograph) -> np.ndarray:
    """(n, 2): their centres in the file's pixels, best first."""
    channels = Channels.of(micrograph, template.radius_nm)
    kernels = np.tensordot(np.reshape(template.weights, (-1, RINGS)).astype(np.float32), RING_MASKS, 1)
    pairs = zip(channels.images, kernels, strict=True)
    responses = np.sum([cv2.filter2D(image, -1, kernel, borderType=cv2.BORDER_REFLECT) for image, kernel in pairs], 0)
    rows, columns = peaks(responses, template.baseline + template.least_response)
    heights = responses[rows, columns] - template.baseline
    # Where the particles are clearer than those that were taught, so are the gaps between them.
    least = _SHARE_OF_THE_CLEAR * np.percentile(heights, _CLEAR_PERCENTILE) if len(heights) else 0
    best_first = np.column_stack([columns, rows])[np.argsort(-heights)[: (heights >= least).sum()]]
    return (best_first + 0.5) * channels.file_pixels - 0.5
