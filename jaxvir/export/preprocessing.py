"""The way from a micrograph's pixels to a network's input, told so that it can be followed without jaxvir.

docs/export.md follows it, and the tests hold that code to jaxvir's own.
"""

from dataclasses import dataclass
from typing import Any

from jaxvir.images import preprocess


@dataclass(frozen=True)
class Step:
    name: str
    how: str  # quotes the values by name
    values: dict[str, Any]

    def as_json(self) -> dict[str, Any]:
        return {"step": self.name, **self.values, "how": self.how}


def _step(name: str, how: str, **values: Any) -> Step:
    return Step(name, how, values)


STRETCH = _step(
    "stretch",
    "Sample every nth row and column from the first, where n is sqrt(pixels / `samples`), rounded, and raised by one "
    "if even. Take the sample's two `percentiles`. A pixel that lies beyond them by more than `wild` times their "
    "difference, or is no number, takes the median of its 3 x 3 neighbourhood. Map the percentiles (or if they are "
    "equal, the extremes) to 0 and 1, and clip to `limits`.",
    samples=preprocess.STRETCH_SAMPLES,
    percentiles=preprocess.STRETCH_PERCENTILES,
    wild=preprocess.WILD_SHARE,
    limits=preprocess.STRETCH_LIMITS,
)
FULL_RANGE = _step(
    "full_range",
    "Where the file's pixels are unsigned, of 8 or 16 bits, take them in place of the stretched ones, divided by 255 "
    "or 65535. Clip to 0 and 1.",
)
ORIENT = _step(
    "orient",
    "Weigh the rows' means by a ramp from -1 to 1 and average them; do the same with the columns' means. Reverse each "
    "axis whose result is negative. Then transpose if the columns' result is the larger in magnitude.",
)
STANDARDISE = _step(
    "standardise",
    "Shift and scale all the pixels together, to this `mean` and standard `deviation`.",
    mean=preprocess.STANDARD_MEAN,
    deviation=preprocess.STANDARD_DEVIATION,
)
_RESIZING = "with OpenCV's INTER_AREA if that leaves fewer pixels, and else with INTER_CUBIC"


def resize(size: int) -> Step:
    return _step("resize", f"Resize to `size` x `size`, {_RESIZING}.", size=size)


def resize_bilinear(size: int) -> Step:
    return _step("resize_bilinear", "Resize to `size` x `size`, with Pillow's BILINEAR on floats.", size=size)


def rescale(pixel_nm: float) -> Step:
    return _step("rescale", f"Resize to pixels of `pixel_nm`, rounding each side, {_RESIZING}.", pixel_nm=pixel_nm)


def tile(size: int, pixel_nm: float, assumed_field_nm: float, most: int) -> Step:
    return _step(
        "tile",
        "A tile's side is `size` * `pixel_nm` nanometres, rounded to the image's pixels. If their size is unknown, "
        "the image's longer side is taken for `assumed_field_nm`. Mirror a shorter axis at both ends, edge pixel "
        "included, by half the shortfall, rounded up. Along an axis there are round(length / side) tiles, up to "
        "`most`. They start at even steps from 0 to length - side, rounded down; a single one is in the middle. "
        f"Resize each to `size` x `size`, {_RESIZING}, and stack them.",
        size=size,
        pixel_nm=pixel_nm,
        assumed_field_nm=assumed_field_nm,
        most=most,
    )


def cut_out(diameters: float, filament_nm: float) -> Step:
    return _step(
        "cut_out",
        "Cut a square round the particle's centre, `diameters` times its diameter wide (for a filament, `filament_nm` "
        "wide, round a point along it). Sample it on ceil(width) pixels a side, with OpenCV's warpAffine, INTER_CUBIC "
        "and BORDER_REFLECT.",
        diameters=diameters,
        filament_nm=filament_nm,
    )


def flatten(sigma: float, *, coarseness: int = 1, floor: float = 0, relative_floor: float = 0) -> Step:
    return _step(
        "flatten",
        f"To smooth: shrink by `coarseness`, rounding each side, {_RESIZING}; blur with a Gaussian of `sigma` / "
        "`coarseness` pixels and BORDER_REFLECT; resize back with INTER_LINEAR. The detail is the image less its "
        "smoothed self. The variance is the smoothed square of the detail, plus `relative_floor` times the mean of "
        "that. Give detail / (sqrt(variance) + `floor`).",
        sigma=sigma,
        coarseness=coarseness,
        floor=floor,
        relative_floor=relative_floor,
    )
