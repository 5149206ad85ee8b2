"""Pictures of the particles that a model was taught from."""

import shutil
from functools import partial
from pathlib import Path

from jaxvir.images.reader import read_micrograph
from jaxvir.reports.overlay_files import OverlayFolder, names_within
from jaxvir.reports.ownership import Ownership
from jaxvir.reports.pick_overlays import write_pick_overlays
from jaxvir.workflows.teacher import Teaching

_INSIDE_THE_MODEL = "examples"


def show_examples(teaching: Teaching, images: Path, overlays: Path | None, overwrite: bool) -> Path | None:
    """Where they were drawn. Particles that no person chose are drawn unasked, inside the model's folder."""
    own_folder = teaching.model.folder / _INSIDE_THE_MODEL
    shutil.rmtree(own_folder, ignore_errors=True)  # they were those of the model that this one replaced
    if not (folder := overlays or (own_folder if teaching.guessed else None)):
        return None
    files = list(teaching.learnt_from)
    pictures = OverlayFolder(folder, names_within(images, files), Ownership([images, *files], overwrite))
    write_pick_overlays(pictures, files, teaching.learnt_from, partial(read_micrograph, read_bar=False))
    return folder
