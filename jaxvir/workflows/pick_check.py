"""Picks as a fit would use them, for any images and without preparing a data set."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from jaxvir.core.errors import JaxvirError
from jaxvir.core.particles import DEBRIS
from jaxvir.data.annotations import inside
from jaxvir.data.frames import Frame
from jaxvir.data.layouts import from_folders
from jaxvir.data.picks import default_picks, with_listed_picks, with_picks
from jaxvir.data.placing import Placed, ReadImage, place_samples
from jaxvir.data.samples import Sample, with_class_names
from jaxvir.images.discovery import entries, is_micrograph

Attach = Callable[[list[Sample], Path | None], list[Sample]]


def class_folders(inputs: Sequence[Path]) -> dict[Path, str]:
    """Of the images in those inputs that hold class folders."""
    classes: dict[Path, str] = {}
    for folder in filter(os.path.isdir, inputs):
        if not any(map(is_micrograph, entries(folder))):
            classes |= {sample.file: sample.label for sample in from_folders(folder)}
    return classes


def _samples(inputs: Sequence[Path], files: Sequence[Path], source: Path | None, attach: Attach) -> list[Sample]:
    """Without a `source`, a fit's default is read. An image's folder lends its name to picks that have no label."""
    source = source or next(filter(None, map(default_picks, filter(os.path.isdir, inputs))), None)
    class_of = class_folders(inputs)
    samples = attach([Sample(file.absolute(), class_of.get(file, "")) for file in files], source and source.resolve())
    return with_class_names([replace(one, label=one.label or one.file.resolve().parent.name) for one in samples])


def _placed(samples: Mapping[Frame, Sample], read: ReadImage) -> Placed:
    placed = place_samples(samples, read)
    if placed.problems:
        return placed
    picked = (frame for frame in samples if frame.file in placed.picks)
    return replace(placed, picks={own.file: inside(placed.picks[own.file], (own.height, own.width)) for own in picked})


def check_picks(
    inputs: Sequence[Path], frames: Sequence[Frame], source: Path | None, read: ReadImage, *, as_typed: bool = False
) -> Placed:
    """`frames` are those of the readable images among `inputs`.

    Corrections override the picks. With `as_typed`, labels need be no folder's name, and are kept.
    """
    if not frames:
        return Placed(problems=["There is no readable image to put the picks on."])
    try:
        samples = _samples(inputs, [frame.file for frame in frames], source, partial(with_picks, as_typed=as_typed))
    except JaxvirError as error:
        return Placed(problems=[str(error)])
    placed = _placed(dict(zip(frames, samples, strict=True)), read)
    expected = {DEBRIS, *(sample.label for sample in samples)}
    others = sorted({label for picks in placed.picks.values() for label in picks.labels.tolist()} - expected)
    if others and not (as_typed or placed.problems):
        placed.warnings.append(
            f"Some picks are labelled {', '.join(others)}. A fit needs a class folder for each label."
        )
    return placed


def uncorrected_picks(
    folder: Path, files: Sequence[Path], source: Path | None, frame_of: Callable[[Path], Frame | None], read: ReadImage
) -> Placed:
    """The pick files' own word, as typed. Only the images that they name are read."""
    try:
        samples = _samples([folder], files, source, with_listed_picks)
    except JaxvirError as error:
        return Placed(problems=[str(error)])
    named = ((file, sample) for file, sample in zip(files, samples, strict=True) if sample.picks or sample.complete)
    return _placed({frame: sample for file, sample in named if (frame := frame_of(file))}, read)
