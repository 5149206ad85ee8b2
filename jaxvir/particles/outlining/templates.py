"""Finding round particles that the network overlooks, by the look of their rings. The network stays as it is."""

from dataclasses import dataclass

import cv2
import numpy as np

from jaxvir.core.particles import Particle, Particles
from jaxvir.data.same_particles import unpaired
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.preprocess import rescaled, stretched
from jaxvir.particles import shapes
from jaxvir.particles.contrast import local_contrast
from jaxvir.particles.edges import MeasureSettings
from jaxvir.particles.measuring import measure
from jaxvir.particles.outlining.decoding import CORNERS, peaks
from jaxvir.particles.outlining.raster import Raster, Rescaled
from jaxvir.particles.outlining.settings import FinderSettings, Template

RADIUS_PIXELS = 6  # an image is scaled until the particle has this radius
_APART = 8  # pixels, between two matches
RINGS = 11  # a pixel apart, from the centre into the stain
_CONTRAST_REACH, _CONTRAST_FLOOR = 1.5 * RADIUS_PIXELS, 0.1
_CLEAR_PERCENTILE, _SHARE_OF_THE_CLEAR = 80, 0.42
_DISTANCES = np.hypot(*np.mgrid[-RINGS : RINGS + 1, -RINGS : RINGS + 1])
_MASKS = (1 - np.abs(_DISTANCES - np.arange(RINGS)[:, None, None])).clip(0)
RING_MASKS = (_MASKS / _MASKS.sum((1, 2), keepdims=True)).astype(np.float32)  # (RINGS, side, side)


@dataclass(frozen=True)
class Channels(Rescaled):
    """A micrograph at a template's scale."""

    images: tuple[np.ndarray, ...]  # its contrast, and how steeply that changes

    @classmethod
    def of(cls, micrograph: Micrograph, radius_nm: float) -> "Channels":
        assert micrograph.pixel_size_nm is not None
        grey = rescaled(stretched(micrograph), micrograph.pixel_size_nm * RADIUS_PIXELS / radius_nm)
        contrast = local_contrast(grey, _CONTRAST_REACH, relative_floor=_CONTRAST_FLOOR)
        steepness = np.hypot(cv2.Sobel(contrast, -1, 1, 0), cv2.Sobel(contrast, -1, 0, 1)) / 8
        return cls(np.divide(micrograph.pixels.shape, grey.shape)[::-1], (contrast, steepness))


def _matches(template: Template, micrograph: Micrograph) -> np.ndarray:
    """(n, 2): their centres in the file's pixels."""
    channels = Channels.of(micrograph, template.radius_nm)
    kernels = np.tensordot(np.reshape(template.weights, (-1, RINGS)).astype(np.float32), RING_MASKS, 1)
    pairs = zip(channels.images, kernels, strict=True)
    responses = np.sum([cv2.filter2D(image, -1, kernel, borderType=cv2.BORDER_REFLECT) for image, kernel in pairs], 0)
    rows, columns = peaks(responses, template.baseline + template.least_response, _APART)
    heights = responses[rows, columns] - template.baseline
    # Where the particles are clearer than those that were taught, so are the gaps between them.
    least = _SHARE_OF_THE_CLEAR * np.percentile(heights, _CLEAR_PERCENTILE) if len(heights) else 0
    return channels.to_file(np.column_stack([columns, rows])[heights >= least])


def are_matches(finds: Particles, finding: FinderSettings) -> np.ndarray:
    """A mask. Every match has the one score, which no float32 from the network equals."""
    return np.asarray(finds.scores == finding.match_score)


def with_matches(
    finds: Particles, upright: Micrograph, finding: FinderSettings, measuring: MeasureSettings
) -> Particles:
    """The measured finds, and the templates' matches. A match gives way to a clear find, and replaces a faint one."""
    assert upright.pixel_size_nm is not None
    raster = Raster.of(upright, finding)
    for template in finding.templates:
        radius = template.radius_nm / upright.pixel_size_nm
        if 2 * radius < finding.least_diameter_pixels:
            continue
        centres, circle = _matches(template, upright), radius * shapes.directions(CORNERS)
        columns, rows = (
            raster.from_file(centres).round().astype(int).clip(0, np.subtract(raster.searched.shape[::-1], 1)).T
        )
        matches = Particles.of(
            Particle(
                x,
                y,
                maker="model",
                radius=radius,
                outline=shapes.as_points(np.add(circle, (x, y))),
                score=finding.match_score,
            )
            for x, y in centres[raster.searched[rows, columns]].tolist()
        )
        clear = finds.scores >= finding.match_score
        matches = matches.take(unpaired(matches, finds.take(clear)))
        finds = finds.take(clear | unpaired(finds, matches))
        finds = Particles.joined([finds, measure(upright, matches, measuring, raster.searched)])
    return finds
