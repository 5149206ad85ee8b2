"""Which format a pick file is in: by its suffix, and by its content where formats share one."""

import json
import re
import struct
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from jaxvir.core.errors import JaxvirError, reason
from jaxvir.core.particles import Particle, Particles
from jaxvir.formats import (
    box,
    cell_counter,
    coco,
    corrections,
    cryolo,
    drawn,
    imagej_rois,
    labelme,
    napari,
    particles_csv,
    qupath,
    relion,
    yolo,
)
from jaxvir.formats.axes import Axes
from jaxvir.formats.image_particles import ListedParticles, NotPicksError
from jaxvir.formats.tables import TABLE_SUFFIXES, find_table, number, read_text

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_BOX_COLUMNS = (4, 5)
# How a reader meets content that is not as its format has it.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
_DAMAGED = (ParseError, BadZipFile, zlib.error, struct.error, RuntimeError, EOFError)


def _read_table(path: Path) -> list[ListedParticles]:
    rows = find_table(path, [napari.COLUMNS, *particles_csv.HEADERS])
    if rows is None:
        raise NotPicksError(f"{path} needs a header row with the columns file, x, y.")
    if not rows:
        return []
    return napari.read(rows, path) if napari.COLUMNS[0] in rows[0].cells else particles_csv.read(rows, path)


def _read_bare_centres(path: Path, text: str) -> list[ListedParticles]:
    particles = []
    for where, cells in box.numbered_lines(path, text):
        if len(cells) != 2:
            raise JaxvirError(f"{where}: a pick needs x and y, as on the first line.")
        particles.append(Particle(number(cells[0], where), number(cells[1], where)))
    return [ListedParticles(path.stem, str(path), Particles.of(particles), Axes(may_be_mirrored=True))]


def _read_text(path: Path) -> list[ListedParticles]:
    text = read_text(path)
    first_line = text.lstrip().partition("\n")[0].split()
    if not first_line:
        return []
    if box.is_helical(text):
        return box.read(path)
    if all(map(_NUMBER.fullmatch, first_line)):
        if yolo.is_yolo(first_line):
            return yolo.read(path)
        if len(first_line) == 2:
            return _read_bare_centres(path, text)
        if len(first_line) in _BOX_COLUMNS and first_line[2] == first_line[3]:  # EMAN's boxes are square
            return box.read(path)
    return _read_table(path)


def _read_json(path: Path) -> list[ListedParticles]:
    content = json.loads(read_text(path))
    if qupath.is_geojson(content):
        return qupath.read(content, path)
    if isinstance(content, dict) and "shapes" in content:
        return labelme.read(content, path)
    if isinstance(content, dict) and {"images", "annotations"} <= content.keys():
        return coco.read(content, path)
    if path.name.endswith(corrections.SUFFIX):
        raise NotPicksError(f"{path} holds corrections, which are always read with their image. Do not name it.")
    raise NotPicksError(f"{path} is none of COCO, LabelMe and GeoJSON, and no other JSON is read.")


def _paired(ends: Particles) -> Particles:
    return Particles.of(drawn.filament(ends.centres[start : start + 2]) for start in range(0, len(ends), 2))


def _read_star(path: Path) -> list[ListedParticles]:
    listed = relion.read(path)
    if cryolo.holds_filament_ends(path) or relion.holds_filament_ends(path):
        return [replace(own, particles=_paired(own.particles)) for own in listed]
    return listed


def _refuse_cryosparc(path: Path) -> list[ListedParticles]:
    raise NotPicksError(f"{path} is in cryoSPARC's own format, which is not read. Export the picks as a STAR file.")


READERS: dict[str, Callable[[Path], list[ListedParticles]]] = {
    **dict.fromkeys(TABLE_SUFFIXES, _read_table),
    **dict.fromkeys((".txt", ".coord"), _read_text),
    **dict.fromkeys((".json", ".geojson"), _read_json),
    **dict.fromkeys((".zip", ".roi"), imagej_rois.read),
    ".star": _read_star,
    ".box": box.read,
    ".cbox": cryolo.read,
    ".xml": cell_counter.read,
    ".cs": _refuse_cryosparc,
}


def read_picks(path: Path) -> list[ListedParticles]:
    """The images that have any. Spreadsheets and ImageJ save tables under all sorts of suffix."""
    try:
        if path.stat().st_size == 0:  # as pickers leave it for an image with nothing in it
            return []
        listed = READERS.get(path.suffix.lower(), _read_table)(path)
    except OSError as error:
        raise JaxvirError(f"Cannot read {path}: {error.strerror or reason(error)}.") from error
    except (*_MALFORMED, *_DAMAGED) as error:
        raise JaxvirError(f"{path} is damaged, or is not as its format has it ({reason(error)}).") from error
    return [own for own in listed if len(own.particles) or own.complete]


def among(files: list[Path]) -> list[Path]:
    """Those of a folder's files that may hold picks, and do not repeat another's."""
    beside_picks = (*yolo.NAME_FILES, "note.txt", "_tags.csv", "_particlepositions.txt", corrections.SUFFIX)
    readable = [file for file in files if file.suffix.lower() in READERS and not file.name.endswith(beside_picks)]
    readable = [file for file in readable if not file.name.startswith("~$")]  # Excel's lock on an open workbook
    return relion.without_repeats(cryolo.without_repeats(readable))
