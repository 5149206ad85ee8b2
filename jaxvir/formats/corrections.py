"""What a person decided about one image, in a file beside it. Decisions are tied to places, never to a model's ids."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from jaxvir.core.errors import JaxvirError, reason
from jaxvir.core.particles import Particle, Particles, Point
from jaxvir.formats.tables import read_text
from jaxvir.storage.files import replacing

SUFFIX = ".corrections.json"  # after the image's whole name, since a.tif and a.png may lie side by side
VERSION = 1

_DECIMALS = 2
_LIMIT = 1e9  # beyond any image, and short of where arithmetic fails

Name = Annotated[str, msgspec.Meta(min_length=1)]
Positive = Annotated[float, msgspec.Meta(gt=0, lt=_LIMIT)]
Coordinate = Annotated[float, msgspec.Meta(gt=-_LIMIT, lt=_LIMIT)]
Points = tuple[tuple[Coordinate, Coordinate], ...]


@dataclass(frozen=True)
class Corrections:
    particles: Particles = field(default_factory=Particles.of)  # in the file's pixels; a rejection is labelled DEBRIS
    complete: bool = False  # every unmarked find is debris
    pixel_size_nm: float | None = None
    families: Mapping[str, str] = field(default_factory=dict)  # of the new classes, by name
    image_size: tuple[int, int] | None = None  # the file's width and height, with any data bar


def size_mismatch(made_on: tuple[int, int] | None, size: tuple[int, int]) -> str:
    """Why corrections with that `image_size` cannot be those of an image of this size. Empty if they can."""
    if made_on is None or made_on == size:
        return ""
    return "they were made on an image of {} x {} px, and this one has {} x {}".format(*made_on, *size)


class Decision(msgspec.Struct, frozen=True, omit_defaults=True):
    """A particle as the file has it."""

    x: Coordinate
    y: Coordinate
    label: Name
    radius: Positive | None = None
    filament: bool = False
    trace: Points = ()
    outline: Points = ()

    @classmethod
    def of(cls, particle: Particle) -> "Decision":
        def rounded(points: Points) -> Points:
            return tuple(map(tuple, np.round(np.array(points, float), _DECIMALS).tolist()))

        [(x, y)] = rounded(((particle.x, particle.y),))
        radius = round(particle.radius or 0, _DECIMALS) or None
        return cls(x, y, particle.label, radius, particle.filament, rounded(particle.trace), rounded(particle.outline))

    @property
    def place(self) -> Point:
        return self.x, self.y

    @property
    def particle(self) -> Particle:
        return Particle(**msgspec.structs.asdict(self), maker="correction")


class _Header(msgspec.Struct):
    """The same in every version."""

    format: Literal["jaxvir corrections"]
    version: Annotated[int, msgspec.Meta(ge=1)]


class Stored(msgspec.Struct, frozen=True):
    """The rest of the file. Unlike `Corrections`, it is quick to change by one particle among thousands."""

    image_size: tuple[int, int] | None = None
    pixel_size_nm: Positive | None = None
    complete: bool = False
    families: dict[str, str] = {}
    particles: tuple[Decision, ...] = ()


def corrections_file(image: Path) -> Path:
    return image.with_name(image.name + SUFFIX)


def read_stored(image: Path) -> Stored | None:
    """None if the image has no such file. One that cannot be read raises the cause: it holds somebody's work."""
    path = corrections_file(image)
    if not os.path.isfile(path):
        return None
    try:
        text = read_text(path)
        if msgspec.json.decode(text, type=_Header).version > VERSION:
            raise JaxvirError(f"{path} was written by a newer jaxvir. Upgrade to read it.")
        return msgspec.json.decode(text, type=Stored)
    except (msgspec.DecodeError, RecursionError) as error:
        raise JaxvirError(f"{path} is damaged ({reason(error)}). Mend it, or move it away.") from error


def read_corrections(image: Path) -> Corrections | None:
    if (stored := read_stored(image)) is None:
        return None
    particles = Particles.of(decision.particle for decision in stored.particles).numbered()
    return Corrections(particles, stored.complete, stored.pixel_size_nm, stored.families, stored.image_size)


def _text(stored: Stored) -> bytes:
    """A line for each field and each particle, so that a person can read it and two versions can be compared."""
    fields = msgspec.structs.asdict(_Header("jaxvir corrections", VERSION)) | msgspec.structs.asdict(stored)
    rows = b",".join(b"\n    " + msgspec.json.encode(decision) for decision in fields.pop("particles"))
    lines = [b'  "%s": %s' % (name.encode(), msgspec.json.encode(value)) for name, value in fields.items()]
    return b'{\n%s,\n  "particles": [%s\n  ]\n}\n' % (b",\n".join(lines), rows)


def write_stored(image: Path, stored: Stored) -> None:
    """In one step. An image of which nothing is said has no file."""
    if not (stored.particles or stored.complete or stored.pixel_size_nm):
        corrections_file(image).unlink(missing_ok=True)
        return
    with replacing(corrections_file(image)) as scratch:
        scratch.write_bytes(_text(stored))


def write_corrections(image: Path, corrections: Corrections) -> None:
    decisions, families = tuple(map(Decision.of, corrections.particles)), dict(corrections.families)
    write_stored(
        image, Stored(corrections.image_size, corrections.pixel_size_nm, corrections.complete, families, decisions)
    )
