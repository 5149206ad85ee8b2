"""Finding a labelled set's pick files, and giving each image its picks."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxvir.core.errors import JaxvirError
from jaxvir.core.particles import DEBRIS, Particles
from jaxvir.core.progress import log
from jaxvir.data.pick_names import Listing, match_names
from jaxvir.data.samples import Picks, Sample, folded
from jaxvir.formats import pick_files, positions
from jaxvir.formats.corrections import read_corrections
from jaxvir.formats.image_particles import NotPicksError, grouped
from jaxvir.formats.tables import read_table
from jaxvir.images.discovery import entries
from jaxvir.images.kinds import stem_of

_BESIDE_AN_IMAGE = (".star", ".box", ".cbox", ".json", ".geojson", ".zip", ".roi")  # the first with picks is read


def default_picks(source: Path) -> Path | None:
    """A label table with positions is its own pick file, and a folder may hold a `picks.csv`."""
    if source.is_file():
        return source if {"x", "y"} <= read_table(source, ("file", "label"))[0].cells.keys() else None
    return source / "picks.csv" if (source / "picks.csv").is_file() else None


def read_positions(image: Path) -> Particles | None:
    """The picks in `particle_positions/` beside an image. A damaged file leaves the image unannotated."""
    path = os.path.join(image.parent, "particle_positions", f"{image.stem}_particlepositions.txt")
    if not os.path.isfile(path):
        return None
    try:
        return positions.read(Path(path))
    except JaxvirError as error:
        log.warning(f"{error} Its positions are ignored.")
        return None


def _read(pick_file: Path) -> list[Listing]:
    return [Listing(pick_file, listed) for listed in pick_files.read_picks(pick_file)]


def _first_with_picks(candidates: Iterable[Path]) -> list[Listing]:
    """Nobody named these files, and programs leave all sorts beside micrographs, so they cannot stop a fit."""
    for pick_file in candidates:
        try:
            return _read(pick_file)
        except NotPicksError:
            continue
        except JaxvirError as error:
            log.warning(f"{error} It is ignored.")
    return []


def _read_beside(images: list[Path]) -> Iterator[Listing]:
    for folder, own in grouped(images, lambda image: image.parent).items():
        present = {path.name for path in entries(folder)} if os.path.isdir(folder) else set()
        for image in own:
            names = (start + suffix for start in (image.name, stem_of(image)) for suffix in _BESIDE_AN_IMAGE)
            yield from _first_with_picks(folder / name for name in names if name in present)


def _files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if (real := folder.resolve()) not in above:  # or else it is a link back up the tree
        for path in entries(folder):
            yield from _files_under(path, above | {real}) if path.is_dir() else [path]


def _read_folder(folder: Path) -> list[Listing]:
    listings, others = [], []
    for file in pick_files.among(list(_files_under(folder))):
        try:
            listings += _read(file)
        except NotPicksError as error:
            if file.suffix != ".star":  # in which a RELION job also keeps its settings
                others.append(error)
    if others:
        log.warning(f"Passed over {len(others)} of the files in {folder}. For one: {others[0]}")
    return listings


def _with_folders_classes(samples: list[Sample]) -> list[Sample]:
    """Annotation tools make up a name, such as 'virus' or 'Type 1'. A class's only one stands for the class."""
    classes = {folded(sample.label) for sample in samples}
    rejections = {DEBRIS} - classes
    names: dict[str, set[str]] = defaultdict(set)
    for sample in samples:
        given = {folded(name) for picks in sample.picks for name in picks.particles.labels.tolist()}
        names[sample.label] |= given - rejections
    renamed = {label for label, own in names.items() if label and len(own) == 1 and not own & {"", *classes}}
    if renamed:
        unknown = sorted({name for label in renamed for name in names[label]})
        log.info(f"Picks named {', '.join(map(repr, unknown))}, which is no class, take the class of their image.")

    def unnamed(picks: Picks) -> Picks:
        labels = [name if folded(name) in rejections else "" for name in picks.particles.labels.tolist()]
        return replace(picks, particles=replace(picks.particles, labels=np.array(labels, str)))

    return [replace(one, picks=tuple(map(unnamed, one.picks))) if one.label in renamed else one for one in samples]


def _corrected(sample: Sample) -> Sample:
    corrections = read_corrections(sample.file)
    return replace(
        sample, corrections=corrections, complete=sample.complete or bool(corrections and corrections.complete)
    )


def with_listed_picks(samples: list[Sample], source: Path | None) -> list[Sample]:
    """Attach the picks in `source`, a file or a folder of them; without one, those that lie beside each image."""
    files = [sample.file for sample in samples]
    if source is None:
        listings = list(_read_beside(files))
    elif not (listings := _read_folder(source) if source.is_dir() else _read(source)):
        raise JaxvirError(f"{source} holds no picks.")
    matches = match_names(listings, files)
    if source is not None and not matches.found:
        raise JaxvirError(f"No pick in {source} names an image of the data set. {matches.advice}")
    if matches.unknown:
        log.warning(f"Picks for {matches.unknown} files that are not in the data set are ignored. {matches.advice}")

    def picks_of(listing: Listing) -> Picks:
        listed = listing.listed
        return Picks(listed.particles, listed.axes, listing.pick_file, listed.shifts_nm, asked_for=source is not None)

    def picked(sample: Sample) -> Sample:
        if own := matches.found.get(sample.file):
            picks = tuple(picks_of(listing) for listing in own if len(listing.listed.particles))
            return replace(sample, picks=picks, complete=any(listing.listed.complete for listing in own))
        if not sample.picks and (particles := read_positions(sample.file)):
            return replace(sample, picks=(Picks(particles),))
        return sample

    return [picked(sample) for sample in samples]


def with_picks(samples: list[Sample], source: Path | None, *, as_typed: bool = False) -> list[Sample]:
    """Attach their picks and their corrections. With `as_typed`, no label is taken to stand for its image's class."""
    samples = [_corrected(sample) for sample in with_listed_picks(samples, source)]
    return samples if as_typed else _with_folders_classes(samples)
