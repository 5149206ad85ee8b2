"""A micrograph, and the rules that every file format shares."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from jaxvir.core.errors import ImageError
from jaxvir.images.box import Box

MAX_PIXELS = 16_384**2  # an image must have fewer

_NANOMETRES = {"pm": 1e-3, "nm": 1.0, "mm": 1e6, "cm": 1e7, "m": 1e9}
_NANOMETRES |= dict.fromkeys(("å", "a", "angstrom", "ångström", "\\u00c5", "\\u212b"), 0.1)
_NANOMETRES |= dict.fromkeys(
    ("\N{GREEK SMALL LETTER MU}m", "um", "micron", "micrometer", "micrometre", "\\u00b5m"), 1e3
)
_NANOMETRES |= dict.fromkeys(("nanometer", "nanometre"), 1.0)
_PLAUSIBLE_NM = (1e-4, 1e4)  # coarser than this is a printer's or a screen's resolution, not a microscope's


class DiffractionError(ImageError):
    def __init__(self, evidence: str) -> None:
        super().__init__(f"this is a diffraction pattern ({evidence}), not an image of a specimen")


def nanometres(unit: str) -> float:
    """How many there are in a unit, however it is spelt. NaN if it is no length."""
    unit = unit.strip().casefold()
    return _NANOMETRES.get(unit) or _NANOMETRES.get(unit.removesuffix("s"), math.nan)


@dataclass(frozen=True)
class Micrograph:
    """One grey image. Row 0 is the first row in the file, and is called the top."""

    pixels: np.ndarray  # (height, width) in the file's own type; larger is brighter
    pixel_size_nm: float | None = None
    pixel_size_source: str | None = None
    frames: int = 1
    notes: tuple[str, ...] = ()
    strip: np.ndarray | None = None  # a data bar or caption, which the file has below `pixels`
    scale_bar: Box | None = None  # round the bar and its label, if the pixel size was read from them

    @property
    def file_height(self) -> int:
        """The rows that the file has, which is what a program that counts from the bottom goes by."""
        return len(self.pixels) + (0 if self.strip is None else len(self.strip))

    @property
    def file_size(self) -> tuple[int, int]:
        """Width and height."""
        return self.pixels.shape[1], self.file_height

    @property
    def grey(self) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.pixels.astype(np.float32)

    def noting(self, note: str) -> "Micrograph":
        return replace(self, notes=(*self.notes, note))

    def cut_to(self, rows: int, name: str) -> "Micrograph":
        """With whatever lies below the first `rows` as its strip, if it has none yet. `name` is for the note."""
        if self.strip is not None or not 0 < rows < len(self.pixels):
            return self
        shorter = replace(self, pixels=self.pixels[:rows], strip=self.pixels[rows:])
        return shorter.noting(f"a {name} of {len(self.pixels) - rows} rows was cut off")

    def calibrated(self, x: float, y: float, unit: str, source: str) -> "Micrograph":
        """With the pixel size that `source` states, if that is believable and no earlier source gave one."""
        if re.search(r"/|-1|⁻¹|rad", unit.casefold()):
            raise DiffractionError(f"its unit is {unit.strip()}")
        x, y = float(x) * nanometres(unit), float(y) * nanometres(unit)
        placeholder = x == y == 1000  # what OME and ImageJ write for an uncalibrated image
        if placeholder or not all(_PLAUSIBLE_NM[0] <= side <= _PLAUSIBLE_NM[1] for side in (x, y)):
            return self
        if not math.isclose(x, y, rel_tol=0.05):
            return self.noting(f"{source} states pixels of {x:.4g} by {y:.4g} nm, which are not square")
        size = float(f"{math.sqrt(x * y):.7g}")
        if self.pixel_size_nm is None:
            return replace(self, pixel_size_nm=size, pixel_size_source=source)
        if math.isclose(size, self.pixel_size_nm, rel_tol=0.02):
            return self
        return self.noting(
            f"using {self.pixel_size_nm:.4g} nm/px ({self.pixel_size_source}), not {size:.4g} ({source})"
        )


def check_size(height: int, width: int) -> None:
    """Called with the header's figures, before any pixel is decoded."""
    if int(height) * int(width) >= MAX_PIXELS:
        raise ImageError(f"{width} x {height} px is over the limit: images must be smaller than 16,384 x 16,384")
    if min(height, width) < 1:
        raise ImageError("the file holds no pixels")


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """(height, width[, channels]) as one channel of the same type, in native byte order. Alpha is ignored."""
    if pixels.dtype.kind not in "buif":
        raise ImageError(f"the pixels are of type {pixels.dtype}: a Fourier transform or a table, not an image")
    pixels = pixels.astype(np.uint8 if pixels.dtype == bool else pixels.dtype.newbyteorder("="), copy=False)
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] < 3 or (pixels[..., 1:3] == pixels[..., :1]).all():
        return np.ascontiguousarray(pixels[..., 0])
    luma = pixels[..., :3] @ np.array([0.299, 0.587, 0.114], np.float32)
    return (luma if pixels.dtype.kind == "f" else luma.round()).astype(pixels.dtype)
