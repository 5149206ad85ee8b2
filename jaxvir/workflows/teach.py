"""Teach a model from a folder's picks, corrections or class folders."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from jaxvir.core.errors import ImageError, JaxvirError, UsageError
from jaxvir.core.origin import Origin
from jaxvir.core.parallel import in_parallel
from jaxvir.core.particles import DEBRIS, UNIDENTIFIED, Particles
from jaxvir.core.progress import bar, log
from jaxvir.data.frames import Frame
from jaxvir.data.layouts import split_folders
from jaxvir.data.placing import Placed
from jaxvir.data.samples import folded, spellings
from jaxvir.formats.image_particles import grouped
from jaxvir.images.discovery import find_images
from jaxvir.images.reader import AS_STATED, PixelSize, read_micrograph
from jaxvir.methods.scan.marked import MarkedImage
from jaxvir.methods.scan.teacher import ScanTeacher
from jaxvir.models.loading import load_models, model_folders
from jaxvir.models.model import Model
from jaxvir.particles.teaching.choosing import chosen, with_specks
from jaxvir.workflows.pick_check import check_picks, class_folders
from jaxvir.workflows.predict import DEFAULT_CHECKPOINTS, bundled_scan
from jaxvir.workflows.teacher import Destination, Teacher, Teaching

_IMAGES_A_CLASS = 30  # that are searched in a class's folder


def base_model(name: Path | str | None, checkpoints: Path) -> Model:
    """The bundled scan, a model of that name among the checkpoints, or the one in that folder."""
    if name is None or str(name) in ("bundled", "bundled-scan"):
        return bundled_scan()
    for folder in model_folders(checkpoints):
        if folder.name == str(name):
            return Model(folder)
    if not Path(name).is_dir():
        raise UsageError(
            f"--from takes the name of a model in {checkpoints}, or a model's folder. '{name}' is neither."
        )
    models = load_models(name, deferred=True)
    if len(models) > 1:
        raise UsageError(f"{name} holds several models. Give --from the folder of one.")
    return Model(models[0].folder)


def _training_images(folder: Path) -> list[Path]:
    files = [file for file in find_images([folder]) if file != folder]
    held_out = [own for split, own in split_folders(folder) if split != "train"]
    if held_out:
        log.info(f"Left for `jaxvir evaluate`: {', '.join(map(str, held_out))}.")
    return [file for file in files if not any(map(file.is_relative_to, held_out))]


def _frames(files: Sequence[Path], pixel_size: PixelSize) -> Iterator[Frame]:
    def frame(file: Path) -> Frame | None:
        try:
            found = read_micrograph(file, pixel_size, read_bar=False)
        except ImageError as error:
            log.warning(f"Left out {file}: {error}.")
            return None
        height, width = found.pixels.shape
        return Frame(file, height, width, found.file_height, found.pixel_size_nm)

    return filter(None, bar(in_parallel(frame, files), "Reading", len(files)))


def _classes_without_marks(class_of: Mapping[Path, str], placed: Placed) -> dict[str, list[Path]]:
    """Folders may as well be specimens. They are classes if nothing is marked, or all marks bear their names."""
    named = [
        (folded(label), folded(class_of.get(file, "")))
        for file, marks in placed.picks.items()
        for label in marks.labels.tolist()
        if label not in (DEBRIS, UNIDENTIFIED)
    ]
    if (placed.picks and not named) or any(label != folder for label, folder in named):
        return {}
    names, marked = spellings(class_of.values()), {label for label, _ in named}
    files = (file for file in class_of if file not in placed.picks and folded(class_of[file]) not in marked)
    return {
        name: [own[row] for row in np.unique(np.linspace(0, len(own) - 1, _IMAGES_A_CLASS).round().astype(int))]
        for name, own in grouped(files, lambda file: names[class_of[file]]).items()
    }


def _looked_at(
    files: Sequence[Path], partial_marks: Mapping[Path, Particles], scan: ScanTeacher, pixel_size: PixelSize
) -> dict[Path, MarkedImage]:
    def look(file: Path) -> MarkedImage | ImageError:
        try:
            micrograph = read_micrograph(file, pixel_size)
            seen = scan.look(micrograph, partial_marks.get(file))
            # With the size now known, no scale bar is read again.
            read = partial(read_micrograph, file, PixelSize(micrograph.pixel_size_nm, forced=True))
            return MarkedImage(file, read, seen, Particles.of())
        except ImageError as error:
            return error

    outcomes = dict(zip(files, bar(in_parallel(look, files), "Finding particles", len(files)), strict=True))
    problems = [f"{file}: {outcome}" for file, outcome in outcomes.items() if isinstance(outcome, ImageError)]
    if len(problems) == len(files):
        raise JaxvirError(f"None of the {len(files)} images to learn from can be used. For one, {problems[0]}.")
    for problem in problems:
        log.warning(f"Left out {problem}.")
    return {file: outcome for file, outcome in outcomes.items() if isinstance(outcome, MarkedImage)}


def marked_by_guess(name: str, images: Sequence[MarkedImage], scan: ScanTeacher) -> list[MarkedImage]:
    if folded(name) == DEBRIS:
        return [replace(image, complete=True) for image in images]
    candidates = [scan.output(image.seen).particles or Particles.of() for image in images]
    marks = chosen(candidates, [image.seen.survey.pixel_size_nm for image in images], name)
    return [
        replace(image, marks=with_specks(own, image.seen.survey.finds, reported))
        for image, own, reported in zip(images, marks, candidates, strict=True)
    ]


def teach(
    folder: Path | str,
    name: str,
    checkpoints: Path | str = DEFAULT_CHECKPOINTS,
    *,
    base: Model | Path | str | None = None,
    picks: Path | str | None = None,
    complete: bool = False,
    families: Mapping[str, str] | None = None,
    pixel_size: PixelSize = AS_STATED,
    overwrite: bool = False,
) -> Teaching:
    """Extend `base`, or else the bundled model. With `complete`, whatever is not picked in a picked image is debris."""
    folder, destination = Path(folder), Destination(Path(checkpoints), name, overwrite)
    destination.check()
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.")
    teacher = Teacher(base if isinstance(base, Model) else base_model(base, destination.checkpoints))
    files = _training_images(folder)
    pixel_size.check_unambiguous(files)
    frames, source = list(_frames(files, pixel_size)), Path(picks).resolve() if picks else None
    if not frames:
        raise JaxvirError(f"{folder} holds no readable image.")
    placed = check_picks([folder], frames, source, partial(read_micrograph, read_bar=False), as_typed=True)
    if placed.problems:
        raise JaxvirError(" ".join(placed.problems))
    for warning in placed.warnings:
        log.warning(warning)

    readable = {frame.file for frame in frames}
    class_of = {file: label for file, label in class_folders([folder]).items() if file in readable}
    unmarked = _classes_without_marks(class_of, placed)
    marked = sorted({file for file, own in placed.picks.items() if len(own)} | placed.complete)
    if not (marked or unmarked):
        raise JaxvirError(
            f"Nothing is marked in {folder}. Click some particles in `jaxvir review`, give a picks.csv of "
            "file,x,y,label, or put the images of each class in a folder of its own inside it."
        )
    wanted = {label for own in placed.picks.values() for label in own.labels.tolist()} | set(unmarked)
    if strangers := [own for own in families or () if folded(own) not in map(folded, (*wanted, *teacher.base.classes))]:
        raise UsageError(f"--family names {', '.join(strangers)}, which is no class: {', '.join(sorted(wanted))}.")

    partial_marks = {file: own for file, own in placed.picks.items() if not (complete or file in placed.complete)}
    seen = _looked_at([*marked, *chain(*unmarked.values())], partial_marks, teacher.scan, pixel_size)
    images = [
        replace(seen[file], marks=placed.picks.get(file, Particles.of()), complete=file not in partial_marks)
        for file in marked
        if file in seen
    ]
    for label, own in unmarked.items():
        if usable := [seen[file] for file in own if file in seen]:
            images += marked_by_guess(label, usable, teacher.scan)
    lacking = wanted - {label for image in images for label in image.marks.labels.tolist()}
    if lacking := {label for label in lacking if folded(label) != DEBRIS}:
        raise JaxvirError(
            f"There is no particle of {', '.join(sorted(lacking))} to learn from. "
            f"Check the pixel size, or click some in `jaxvir review`. A folder of what to ignore is called {DEBRIS}."
        )
    origin = Origin(str(folder.resolve()), pixel_size.given, pixel_size.forced, str(source) if source else None)
    return teacher.teach(images, destination, origin, placed.families | dict(families or {}))
