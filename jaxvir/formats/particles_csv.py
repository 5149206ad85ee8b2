"""A table with a row for each particle: jaxvir's own, ImageJ's Results, Topaz's, or QuPath's measurements."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxvir.core.errors import JaxvirError
from jaxvir.core.particles import Particle, Particles
from jaxvir.core.progress import log
from jaxvir.formats.axes import Axes, Unit
from jaxvir.formats.image_particles import ImageParticles, ListedParticles, check_one_slice, grouped, measurements
from jaxvir.formats.tables import Row, write_table

COLUMNS: tuple[str, ...] = ("file", "x", "y", "label", "confidence", "id", "specimen")
COLUMNS += ("diameter_nm", "length_nm", "width_nm", "core_contrast", "at_border")

_IMAGE_COLUMNS = ("file", "image_name", "image", "filename", "file_name", "micrograph")
_CLASS_COLUMNS = ("label", "class", "classification")
_IMAGEJ_COLUMNS = {"area", "mean", "perim", "feret", "intden", "xm", "bx", "slice"}
_IMAGEJ_KINDS = ("counter", "type", "group")  # of the multi-point tool, Cell Counter and the ROI Manager
_UNIT_ENDINGS: dict[str, Unit] = {
    **dict.fromkeys(("_px", "_pixel", "_pixels"), "pixel"),
    **dict.fromkeys(("_\N{GREEK SMALL LETTER MU}m", "_um", "_micron", "_microns"), "µm"),
    **dict.fromkeys(("_å", "_a", "_angstrom", "_angstroms"), "Å"),
    "_nm": "nm",
}
_YES, _NO = ("yes", "y", "true", "1", "1.0", "x"), ("no", "n", "false", "0", "0.0", "")
_NAME_WITH_SUFFIX = re.compile(r".+\.[a-z]\w{1,3}", re.IGNORECASE)


@dataclass(frozen=True)
class _Position:
    """Two columns that may hold it."""

    x: str
    y: str
    axes: Axes | None = None  # if their names say


_TOPAZ = _Position("x_coord", "y_coord", Axes(may_be_mirrored=True))
_IMAGEJ_CORNER = _Position("bx", "by")
_POSITIONS = (
    _Position("x", "y"),
    *(_Position(f"x{ending}", f"y{ending}", Axes(unit)) for ending, unit in _UNIT_ENDINGS.items()),
    *(
        _Position(f"centroid_x{ending}", f"centroid_y{ending}", Axes(unit, from_corner=True))
        for ending, unit in _UNIT_ENDINGS.items()
    ),
    _TOPAZ,
    _Position("xm", "ym"),
    _IMAGEJ_CORNER,
)
HEADERS = [(position.x, position.y) for position in _POSITIONS]


def _first_of(columns: Sequence[str], row: Row) -> str:
    return next((column for column in columns if column in row.cells), "")


def _is_imagej_results(first: Row, image_column: str) -> bool:
    """It numbers its rows under a blank header, and its Label is the image's title, where ours is a class."""
    is_numbered, is_measured = first.get("").isdigit(), bool(_IMAGEJ_COLUMNS & first.cells.keys())
    if image_column:  # Label was renamed
        return is_numbered and is_measured
    return is_numbered or is_measured or bool(_title(first.get("label")))


def _title(label: str) -> str:
    """ImageJ joins the image's title, the region's name and the slice's with colons. A slice may be a file."""
    return next((part for part in reversed(label.split(":")) if _NAME_WITH_SUFFIX.fullmatch(part)), "")


def _measured(row: Row, position: _Position) -> Particle:
    """With the sizes that ImageJ measured, in the unit of its position."""
    x, y = row.number(position.x), row.number(position.y)
    width, height, area = (row.number(column) if row.get(column) else 0 for column in ("width", "height", "area"))
    if position == _IMAGEJ_CORNER:
        x, y = x + row.number("width") / 2, y + row.number("height") / 2
    is_region = area > 0 and not row.get("length")  # a line has the area of its pixels
    radius = math.sqrt(area / math.pi) if is_region else None
    return Particle(x, y, radius=radius, box=(width, height) if width > 0 and height > 0 else None)


def _read_imagej(table: list[Row], position: _Position, image_column: str, path: Path) -> list[ListedParticles]:
    def image_of(row: Row) -> str:
        name = row.get(image_column or "label")
        return name if image_column and re.search(r"[\\/]", name) else _title(name) or name.partition(":")[0]

    def particle(row: Row) -> Particle:
        label = row.get("label") if image_column else ""
        kinds = (f"{column} {row.get(column)}" for column in _IMAGEJ_KINDS if row.get(column))
        return replace(_measured(row, position), label=label or next(kinds, ""))

    # Summarize appends rows that are no particles.
    table = [row for row in table if row.get("label") not in ("Mean", "SD", "Min", "Max")]
    has_regions = any(_measured(row, position).radius for row in table)
    axes = position.axes or Axes("imagej", from_corner=has_regions)
    listed = []
    for image, own in grouped(table, image_of).items():
        check_one_slice((row.get("slice") for row in own), path)
        particles = Particles.of(map(particle, own))
        listed.append(ListedParticles(image or path.stem, own[0].where, particles, axes))
    return listed


def _says_complete(row: Row) -> bool:
    if (word := row.get("complete").casefold()) not in (*_YES, *_NO):
        raise JaxvirError(f"{row.where}: the 'complete' cell holds '{row.get('complete')}'. Write yes or no.")
    return word in _YES


def read(table: list[Row], path: Path) -> list[ListedParticles]:
    """A table with no column of images is named after its own."""
    first = table[0]
    position = next(position for position in _POSITIONS if {position.x, position.y} <= first.cells.keys())
    image_column, class_column = _first_of(_IMAGE_COLUMNS, first), _first_of(_CLASS_COLUMNS, first)
    if _is_imagej_results(first, image_column):
        return _read_imagej(table, position, image_column, path)
    if position == _TOPAZ and (weak := sum(row.get("score").startswith("-") for row in table)):
        log.warning(f"{weak} picks in {path} score below 0, and are used like the rest. Is it cut at your threshold?")

    def particle(row: Row) -> Particle:
        return Particle(row.number(position.x), row.number(position.y), row.get(class_column) if class_column else "")

    def listed(image: str, own: list[Row]) -> ListedParticles:
        """A row with no position may just say that its image is complete."""
        complete = True in list(map(_says_complete, own))  # a list, so that every cell is checked
        placed = [row for row in own if row.get(position.x) or row.get(position.y) or not _says_complete(row)]
        particles = Particles.of(map(particle, placed))
        return ListedParticles(image, own[0].where, particles, position.axes or Axes(), complete=complete)

    by_image = grouped(table, lambda row: row.text(image_column) if image_column else path.stem)
    return [listed(image, own) for image, own in by_image.items()]


def rows(images: Iterable[ImageParticles]) -> Iterator[dict[str, Any]]:
    return (
        {
            "file": str(image.file),
            "x": round(particle.x, 1),
            "y": round(particle.y, 1),
            "label": particle.label,
            "confidence": None if particle.confidence is None else round(particle.confidence, 4),
            "id": particle.id,
            "specimen": image.specimen,
            **measurements(particle, image.pixel_size_nm),
        }
        for image in images
        for particle in image.particles
    )


def write(path: Path, images: Iterable[ImageParticles], classes: Sequence[str]) -> None:
    write_table(path, COLUMNS, rows(images))
