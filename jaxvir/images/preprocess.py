"""Contrast and size: what training and prediction both do to a micrograph."""

import cv2
import numpy as np

from jaxvir.core.errors import ImageError
from jaxvir.images.micrograph import Micrograph

MIN_SIDE = 8
STRETCH_PERCENTILES, STRETCH_SAMPLES, STRETCH_LIMITS = (0.5, 99.5), 2**16, (-2, 3)
WILD_SHARE = 0.5  # of the span between those percentiles; a pixel further beyond them is wild
STANDARD_MEAN, STANDARD_DEVIATION = 0.45, 0.22


class BlankImageError(ImageError):
    """Nothing can be seen, so nothing may be named."""

    def __init__(self) -> None:
        super().__init__("the image is blank")


def stretched(micrograph: Micrograph) -> np.ndarray:
    """Float32 with the 0.5th and 99.5th percentiles at 0 and 1, whatever the file's type, gain and offset."""
    if min(micrograph.pixels.shape) < MIN_SIDE:
        raise ImageError(f"the image is under {MIN_SIDE} px on a side")
    grey = micrograph.grey
    step = max(1, round((grey.size / STRETCH_SAMPLES) ** 0.5)) | 1  # odd, so as not to follow a camera's pattern
    sample = grey[::step, ::step]
    sample = sample[np.isfinite(sample)]
    if sample.size == 0:
        raise BlankImageError
    low, high, middle = map(float, np.percentile(sample, (*STRETCH_PERCENTILES, 50)))
    missing = ~np.isfinite(grey) if micrograph.pixels.dtype.kind == "f" else np.False_
    if missing.any():
        grey[missing] = middle
    # A lone wild pixel takes its neighbours' value; a bright particle survives its own median.
    floor, ceiling = low - (high - low) * WILD_SHARE, high + (high - low) * WILD_SHARE
    if missing.any() or grey.min() < floor or grey.max() > ceiling:
        np.copyto(grey, cv2.medianBlur(grey, 3), where=missing | (grey < floor) | (grey > ceiling))
    if high == low:
        low, high = float(grey.min()), float(grey.max())
    if not 0 < high - low < np.finfo(np.float32).max:
        raise BlankImageError
    grey -= low
    grey /= high - low
    return np.clip(grey, *STRETCH_LIMITS, out=grey)


def resized(grey: np.ndarray, height: int, width: int) -> np.ndarray:
    """Averaged over each new pixel's area when shrinking, bicubic when enlarging."""
    shrinking = height * width < grey.size
    return cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def rescaled(grey: np.ndarray, zoom: float) -> np.ndarray:
    return resized(grey, max(1, round(grey.shape[0] * zoom)), max(1, round(grey.shape[1] * zoom)))


def standardised(grey: np.ndarray) -> np.ndarray:
    """With the mean and deviation of an ImageNet photograph in 0 to 1."""
    gain = np.float32(STANDARD_DEVIATION / max(float(grey.std()), 1e-6))
    return (grey - grey.mean()) * gain + np.float32(STANDARD_MEAN)


def whole_image(micrograph: Micrograph, size: int) -> np.ndarray:
    return standardised(resized(stretched(micrograph), size, size))


def paper_image(micrograph: Micrograph, size: int) -> np.ndarray:
    """The hybrid paper's rule: an unsigned type's whole range is 0 to 1, and the resize is bilinear."""
    from PIL import Image

    grey = stretched(micrograph).clip(0, 1)  # also refuses a blank image
    if micrograph.pixels.dtype in (np.uint8, np.uint16):
        grey = micrograph.grey / np.iinfo(micrograph.pixels.dtype).max
    return np.asarray(Image.fromarray(grey).resize((size, size), Image.Resampling.BILINEAR))


def orientations(image: np.ndarray, count: int) -> list[np.ndarray]:
    """The first `count` of the eight turns and mirrorings of the last two axes."""
    xp = image.__array_namespace__()  # NumPy, or JAX while a probe is traced for export
    return [xp.rot90(image if i < 4 else image[..., ::-1], i % 4, (-2, -1)) for i in (0, 5, 2, 7, 1, 3, 4, 6)[:count]]


def canonical(image: np.ndarray) -> np.ndarray:
    """The one of an image's eight orientations that is brightest towards the bottom, and then towards the right.

    Whatever is computed from it is the same however the image was turned or mirrored.
    """
    down, across = (
        float(profile @ np.linspace(-1, 1, len(profile))) / len(profile)
        for profile in (image.mean(1, dtype=float), image.mean(0, dtype=float))
    )
    image = image[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
    return image.T if abs(across) > abs(down) else image
