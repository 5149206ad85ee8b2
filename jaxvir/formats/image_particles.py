"""What the particle formats take and give."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from jaxvir.core.errors import JaxvirError
from jaxvir.core.particles import Particle, Particles
from jaxvir.formats.axes import Axes

ItemT = TypeVar("ItemT")


class NotPicksError(JaxvirError):
    """The file is of no format that holds picks. That is no fault in a folder, where all sorts lie together."""


@dataclass(frozen=True)
class ImageParticles:
    """The particles of one image, to be written."""

    file: Path
    height: int  # in pixels
    width: int
    pixel_size_nm: float | None
    particles: Particles
    specimen: str = ""
    file_height: int | None = None  # with the rows of a data bar that was cut off


@dataclass(frozen=True)
class ListedParticles:
    """The particles that a file lists for one image, which has yet to be found."""

    image: str  # as the file spells it, or the file's own stem
    where: str  # file and line, for messages
    particles: Particles
    axes: Axes = field(default_factory=Axes)
    other_name: str = ""  # tried if no image has the first
    shifts_nm: np.ndarray | None = None  # (n, 2), to be added along the file's axes once the pixel size is known
    complete: bool = False  # the file says that the image has no other particles


def measurements(particle: Particle, pixel_size_nm: float | None) -> dict[str, float | bool | None]:
    """Under their published names. None is not measured."""

    def in_nm(pixels: float | None) -> float | None:
        return None if pixels is None or pixel_size_nm is None else round(pixels * pixel_size_nm, 1)

    return {
        "diameter_nm": in_nm(particle.diameter),
        "length_nm": in_nm(particle.length),
        "width_nm": in_nm(particle.width),
        "core_contrast": None if particle.core_contrast is None else round(particle.core_contrast, 3),
        "at_border": particle.at_border if particle.outline else None,
    }


def grouped(items: Iterable[ItemT], key: Callable[[ItemT], Any]) -> dict[Any, list[ItemT]]:
    """In the order in which the keys first come."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def typed(content: Any, kind: type[ItemT], path: Path) -> ItemT:
    """A file's JSON as a record of that kind."""
    try:
        return msgspec.convert(content, kind, strict=False)
    except msgspec.ValidationError as error:
        raise JaxvirError(f"{path} is not as its format has it: {error}.") from error


def check_one_slice(slices: Iterable[object], path: Path) -> None:
    if len(set(slices)) > 1:
        raise JaxvirError(
            f"{path} was made on several slices of a stack, and does not say which image each was. "
            "Save the picks of each image in a file that is named after it."
        )
