"""Large fields for timing, pieced together from the TEM virus data set's validation micrographs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxvir.images.discovery import find_images
from jaxvir.images.preprocess import rescaled
from jaxvir.images.reader import read_micrograph
from jaxvir.images.simulate import write_field

_PIECE = 1000


def micrographs(data: Path, virus: str = "") -> list[Path]:
    return find_images([data / "tem_virus/context_virus_RAW/validation" / virus])


def mirrored(file: Path, side: int, pixel_nm: float = 1.0) -> np.ndarray:
    """A square that the micrograph and its mirror images fill, in 16 bits."""
    pixels = rescaled(read_micrograph(file).pixels, 1 / pixel_nm)[:side, :side].astype(np.uint16) * 257
    return np.pad(pixels, [(0, side - length) for length in pixels.shape], "symmetric")


def mosaics(data: Path, count: int) -> Iterator[np.ndarray]:
    """2,000 px fields, each of four micrographs that follow one another, and so mostly of one virus."""
    files = micrographs(data)
    for start in np.linspace(0, len(files) - 4, count).astype(int):
        first, second, third, fourth = (mirrored(file, _PIECE) for file in files[start : start + 4])
        yield np.block([[first, second], [third, fourth]])


def write_mosaics(data: Path, folder: Path, count: int) -> Path:
    for number, pixels in enumerate(mosaics(data, count)):
        write_field(folder / f"{number:03}.tif", pixels, 1.0)
    return folder


def write_crowded(data: Path, file: Path, side: int) -> Path:
    """Of the papilloma micrograph that has the most annotated particles."""

    def annotated(image: Path) -> int:
        return (image.parent / "particle_positions" / f"{image.stem}_particlepositions.txt").read_text().count(";")

    write_field(file, mirrored(max(micrographs(data, "Papilloma"), key=annotated), side), 1.0)
    return file
