"""Which files in a folder are micrographs."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from jaxvir.core.errors import JaxvirError
from jaxvir.core.progress import log
from jaxvir.images.kinds import looks_like_image, stem_of
from jaxvir.images.vendor import tia_partners

OVERLAY_SUFFIX = ".overlay.png"
REPORT_FOLDER = "jaxvir-report"  # which `review` writes among the images
_CLUTTER = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "crop_outlines", REPORT_FOLDER}
_MASK_ENDING = re.compile(r"[_.-](cp_)?(masks?|seg|segmentation|flows|outlines)$|_cp_output$|_labels$")


def _listing(folder: Path) -> list[os.DirEntry[str]]:
    """A folder's contents in order, without what operating systems and notebooks leave there."""
    try:
        with os.scandir(folder) as found:
            kept = [item for item in found if not item.name.startswith(".") and item.name.casefold() not in _CLUTTER]
    except OSError as error:
        raise JaxvirError(f"Cannot list {folder}: {error.strerror}.") from error
    return sorted(kept, key=lambda item: os.path.normcase(item.name))


def _is_folder(item: os.DirEntry[str]) -> bool:
    """The listing knows, except for a link, which may lead nowhere or round in a circle."""
    return os.path.isdir(item) if item.is_symlink() else item.is_dir()


def entries(folder: Path) -> list[Path]:
    return [folder / item.name for item in _listing(folder)]


def subfolders(folder: Path) -> list[Path]:
    return [folder / item.name for item in _listing(folder) if _is_folder(item)]


def _is_named_as_micrograph(path: Path) -> bool:
    if path.suffix.lower() == ".emi" and any(map(os.path.exists, tia_partners(path))):
        return False  # the pixels are in the .ser, which is listed itself
    return looks_like_image(path) and not path.name.endswith(OVERLAY_SUFFIX)


def is_micrograph(path: Path) -> bool:
    return _is_named_as_micrograph(path) and not os.path.isdir(path)


def images_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # a link back up the tree
        return
    for item in _listing(folder):
        path = folder / item.name
        if _is_folder(item):
            yield from images_under(path, above | {real})
        elif _is_named_as_micrograph(path):
            yield path


def masks_among(files: Iterable[Path]) -> list[Path]:
    """What segmenting programs leave beside an image, under its name. Without that image, a file is itself one."""
    stems = {file: stem_of(file).casefold() for file in files}
    present = {(file.parent, stem) for file, stem in stems.items()} | {(f.parent, f.name.casefold()) for f in stems}
    endings = {file: _MASK_ENDING.search(stem) for file, stem in stems.items()}
    return [file for file, end in endings.items() if end and (file.parent, end.string[: end.start()]) in present]


def without_masks(files: Iterable[Path], *, quietly: bool = False) -> list[Path]:
    files = list(files)
    masks = masks_among(files)
    if masks and not quietly:
        more = f" and {len(masks) - 1} more" if len(masks) > 1 else ""
        log.warning(f"Left out as masks of the images beside them: {masks[0]}{more}.")
    left_out = set(masks)
    return [file for file in files if file not in left_out]


def find_images(paths: Iterable[Path], *, quietly: bool = False) -> list[Path]:
    """Folders expanded. A file that is named outright is always kept, so that it gets an answer or an error."""
    found: dict[Path, None] = {}
    for path in paths:
        inside = without_masks(images_under(path), quietly=quietly) if os.path.isdir(path) else []
        found |= dict.fromkeys(inside or [path])
    return list(found)
