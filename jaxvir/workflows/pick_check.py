"""Picks as a fit would use them, for any images and without preparing a data set."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from jaxvir.core.errors import JaxvirError
from jaxvir.core.particles import DEBRIS
from jaxvir.data.annotations import inside
from jaxvir.data.frames import Frame
from jaxvir.data.layouts import from_folders
from jaxvir.data.picks import default_picks, with_picks
from jaxvir.data.placing import Placed, place_samples
from jaxvir.data.samples import Sample, with_class_names
from jaxvir.images.discovery import entries, is_micrograph
from jaxvir.images.micrograph import Micrograph


def class_folders(inputs: Sequence[Path]) -> dict[Path, str]:
    """Of the images in those inputs that hold class folders."""
    classes: dict[Path, str] = {}
    for folder in filter(os.path.isdir, inputs):
        if not any(map(is_micrograph, entries(folder))):
            classes |= {sample.file: sample.label for sample in from_folders(folder)}
    return classes


def _samples(inputs: Sequence[Path], files: Sequence[Path], source: Path | None, as_typed: bool) -> list[Sample]:
    """An image outside any class folder lends its folder's name to the picks that have no label."""
    class_of = class_folders(inputs)
    samples = with_picks([Sample(file.absolute(), class_of.get(file, "")) for file in files], source, as_typed=as_typed)
    return with_class_names([replace(one, label=one.label or one.file.resolve().parent.name) for one in samples])


def check_picks(
    inputs: Sequence[Path],
    frames: Sequence[Frame],
    source: Path | None,
    read: Callable[[Path], Micrograph],
    *,
    as_typed: bool = False,
) -> Placed:
    """`frames` are those of the readable images among `inputs`. Without a `source`, a fit's default is read.

    Corrections override the picks. With `as_typed`, labels need be no folder's name, and are kept.
    """
    if not frames:
        return Placed(problems=["There is no readable image to put the picks on."])
    try:
        source = source or next(filter(None, map(default_picks, filter(os.path.isdir, inputs))), None)
        samples = _samples(inputs, [frame.file for frame in frames], source.resolve() if source else None, as_typed)
    except JaxvirError as error:
        return Placed(problems=[str(error)])
    placed = place_samples(dict(zip(frames, samples, strict=True)), read)
    if placed.problems:
        return placed

    used = {
        frame.file: inside(placed.picks[frame.file], (frame.height, frame.width))
        for frame in frames
        if frame.file in placed.picks
    }
    expected = {DEBRIS, *(sample.label for sample in samples)}
    others = sorted({label for picks in used.values() for label in picks.labels.tolist()} - expected)
    if others and not as_typed:
        placed.warnings.append(
            f"Some picks are labelled {', '.join(others)}. A fit needs a class folder for each label."
        )
    return replace(placed, picks=used)
