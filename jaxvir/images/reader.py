"""The one reader behind fit, evaluate, predict and inspect."""

import logging
import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from jaxvir.core.errors import ImageError, JaxvirError, reason
from jaxvir.formats.corrections import corrections_file, read_stored, size_mismatch
from jaxvir.images import drawn
from jaxvir.images.kinds import FORMATS, format_of, suffix_of
from jaxvir.images.metadata.sidecars import sidecars_of, with_sidecars
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.pixel_size import AS_STATED, PixelSize
from jaxvir.images.quiet import muted
from jaxvir.images.scale_bar.reading import with_scale_bar
from jaxvir.images.vendor import tia_partners
from jaxvir.storage.cache import fingerprint
from jaxvir.storage.files import stamp

__all__ = ["AS_STATED", "PixelSize", "files_consulted", "read_micrograph", "state_of"]

_DECODER_LOGGERS = [logging.getLogger(name) for name in ("tifffile", "imagecodecs")]
_DRAWN_ON = ("tiff", "picture")  # the other formats hold raw data


def files_consulted(image: Path) -> list[Path]:
    """The image and the files beside it that its reading depends on, as far as they exist."""
    consulted = [
        image,
        *tia_partners(image),
        corrections_file(image),
        *(sidecar.path for sidecar in sidecars_of(image)),
    ]
    return [file for file in consulted if os.path.isfile(file)]


def state_of(image: Path) -> str:
    """Changes with any file that the reader consults for this image."""
    return fingerprint(os.path.realpath(image), [stamp(file) for file in files_consulted(image)])


def _decode(path: Path) -> Micrograph:
    if not os.path.isfile(path):
        raise ImageError("this folder holds no images" if os.path.isdir(path) else "no such file")
    if format_of(path) is None:
        raise ImageError(f"not a supported kind of image ({', '.join(FORMATS)})")
    if path.stat().st_size == 0:
        raise ImageError("the file is empty")
    try:
        with muted(_DECODER_LOGGERS):
            return import_module(f"jaxvir.images.{format_of(path)}").read(path)
    except ImageError:
        raise
    except PermissionError as error:
        raise ImageError("no permission to read the file") from error
    except Exception as error:  # decoders fail on damaged bytes in every way there is
        raise ImageError(f"damaged, truncated or not a {suffix_of(path)} file ({reason(error)})") from error


def _as_corrected(micrograph: Micrograph, path: Path) -> Micrograph:
    """A person who calibrates an image has seen what its file states, and so overrules it."""
    try:
        corrections = read_stored(path)
    except JaxvirError as error:
        return micrograph.noting(f"its corrections were ignored ({error})")
    if corrections is None or corrections.pixel_size_nm is None:
        return micrograph
    if why := size_mismatch(corrections.image_size, micrograph.file_size):
        return micrograph.noting(f"its corrections were ignored ({why})")
    nm, stated = corrections.pixel_size_nm, micrograph.pixel_size_nm
    corrected = replace(micrograph, pixel_size_nm=nm, pixel_size_source="corrections")
    instead = f", not {stated:.4g} ({micrograph.pixel_size_source})" if stated else ""
    return corrected.noting(f"calibrated in jaxvir review: {nm:.4g} nm/px{instead}")


def _as_given(micrograph: Micrograph, path: Path, pixel_size: PixelSize) -> Micrograph:
    nm = pixel_size.nm_for(path)
    if nm is None:
        is_missed = pixel_size.table and (pixel_size.forced or micrograph.pixel_size_nm is None)
        return micrograph.noting("the table of pixel sizes gives none for this file") if is_missed else micrograph
    if pixel_size.forced:
        forced = replace(micrograph, pixel_size_nm=nm, pixel_size_source="--force-pixel-size")
        stated = micrograph.pixel_size_nm or nm
        return forced.calibrated(stated, stated, "nm", str(micrograph.pixel_size_source))
    return micrograph.calibrated(nm, nm, "nm", "--pixel-size")


def read_micrograph(
    path: Path | str,
    pixel_size: PixelSize = AS_STATED,
    *,
    listed_nm: float | None = None,
    allow_stack: bool = False,
    read_bar: bool = True,
) -> Micrograph:
    """Read one image. Its pixels never depend on the options.

    `listed_nm` is the size that a label table gives it. `allow_stack` takes the first frame. Without `read_bar`, no
    scale bar is looked for.
    """
    path = Path(path)
    found = _decode(path)
    if found.frames > 1:
        problem = f"this is a stack of {found.frames} frames; save the frames, or their aligned sum, as single images"
        if not allow_stack:
            raise ImageError(problem)
        found = found.noting(problem)
    found = with_sidecars(found, path)
    may_be_drawn_on = format_of(path) in _DRAWN_ON and drawn.has_room_for_lettering(found.pixels)
    if may_be_drawn_on and found.strip is None:
        found = found.cut_to(drawn.rows_above_caption(found.pixels), "caption")
    if listed_nm is not None:
        found = found.calibrated(listed_nm, listed_nm, "nm", "label table")
    found = _as_given(_as_corrected(found, path), path, pixel_size)
    return with_scale_bar(found) if found.pixel_size_nm is None and may_be_drawn_on and read_bar else found
