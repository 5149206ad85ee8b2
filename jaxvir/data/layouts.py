"""A laboratory's own labelled images: class folders, or a table."""

import os
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from jaxvir.core.errors import JaxvirError
from jaxvir.core.particles import DEBRIS
from jaxvir.core.progress import log
from jaxvir.data.file_index import FileIndex
from jaxvir.data.samples import SPLIT_NAMES, UNSPLIT, Sample, folded, spellings
from jaxvir.formats.escapes import escaped
from jaxvir.formats.tables import Row, read_table
from jaxvir.images.discovery import entries, images_under, is_micrograph, subfolders, without_masks


def split_folders(root: Path) -> list[tuple[str, Path]]:
    return [(SPLIT_NAMES[name], folder) for folder in subfolders(root) if (name := folded(folder.name)) in SPLIT_NAMES]


def _class_folders(folder: Path, split: str) -> list[Sample]:
    """Each image's group is, for now, the name of the folder inside its class that it lies in."""
    samples = []
    if loose := [path for path in entries(folder) if is_micrograph(path)]:
        log.warning(f"{len(loose)} images lie in {folder} outside any class folder, and are not used.")
    for home in subfolders(folder):
        files = without_masks(images_under(home))
        if not files:
            log.warning(f"{home} holds no images, so it is not a class.")
        for file in files:
            inner_folders = file.parts[len(home.parts) : -1]
            samples.append(Sample(file, home.name, split, inner_folders[0] if inner_folders else ""))
    return samples


def _with_specimens(samples: list[Sample]) -> list[Sample]:
    """Folders inside a class are usually specimens or sessions, which must not straddle a split.

    A class's only folder is none: as a group, it would leave nothing to hold out. Where validation images have to
    be drawn from the training ones, the same goes for its only training folder.
    """
    has_validation = any(sample.split == "validation" for sample in samples)
    class_names = spellings(sample.label for sample in samples)
    folders: dict[str, set[str]] = defaultdict(set)
    training_folders: dict[str, set[str]] = defaultdict(set)
    for sample in samples:
        folders[class_names[sample.label]].add(sample.group)
        if sample.split == "train":
            training_folders[class_names[sample.label]].add(sample.group)

    def group_of(sample: Sample) -> str:
        name = class_names[sample.label]
        siblings = training_folders[name] if sample.split == "train" and not has_validation else folders[name]
        return f"{name}/{escaped(sample.group)}" if sample.group and len(siblings) > 1 else ""

    return [replace(sample, group=group_of(sample)) for sample in samples]


def from_folders(root: Path) -> list[Sample]:
    splits = split_folders(root)
    inner = subfolders(root)
    if not splits and len(inner) == 1 and not any(map(is_micrograph, entries(inner[0]))):
        return from_folders(inner[0])  # the wrapper that an archive adds
    if splits and (others := sorted(set(inner) - {folder for _, folder in splits})):
        log.warning(f"Only the split folders of {root} are used, not {', '.join(path.name for path in others)}.")
    samples = [sample for split, folder in splits or [(UNSPLIT, root)] for sample in _class_folders(folder, split)]
    if not samples:
        raise JaxvirError(
            f"Found no labelled images in {root}. Put each class in a folder of its own, "
            "or pass a CSV with the columns file and label as --data."
        )
    return _with_specimens(samples)


def _rows_by_file(table: Path) -> dict[Path, list[Row]]:
    """A file that cannot be found keeps the path that the table gives it, and is later skipped by that name."""
    rows = read_table(table, ("file", "label"))
    index: FileIndex | None = None
    rows_by_file = defaultdict(list)
    for row in rows:
        file = table.parent / row.text("file").replace("\\", "/")
        if not os.path.isfile(file):
            index = index or FileIndex(images_under(table.parent)).for_table(row.get("file") for row in rows)
            found = index.find(row.text("file"), row.where)
            # A folder that exists here is not another machine's, so a namesake outside it is another image.
            if found and (not os.path.isdir(file.parent) or file.parent in (found.parent, table.parent)):
                file = found
        rows_by_file[file].append(row)
    return rows_by_file


def _split_of(row: Row) -> str:
    name = folded(row.get("split"))
    if name and name not in SPLIT_NAMES:
        raise JaxvirError(f"{row.where}: the split '{row.get('split')}' is none of train, validation and test.")
    return SPLIT_NAMES.get(name, UNSPLIT)


def _sample_of(file: Path, rows: list[Row]) -> Sample:
    """The particles of one image may differ in label, and the image takes the commonest that is no rejection."""
    first = rows[0]
    is_particle = "x" in first.cells
    for column in ("split", "group") if is_particle else ("split", "group", "label"):
        if other := next((row for row in rows if folded(row.get(column)) != folded(first.get(column))), None):
            raise JaxvirError(f"{other.where}: {file.name} is listed again with another {column}.")
    labels = [row.text("label") for row in rows]
    [(label, _)] = Counter([label for label in labels if folded(label) != DEBRIS] or labels).most_common(1)
    pixel_size_nm = first.number("pixel_size_nm") if first.get("pixel_size_nm") else None
    if pixel_size_nm is not None and pixel_size_nm <= 0:
        raise JaxvirError(f"{first.where}: the pixel size must be above zero, or left empty.")
    return Sample(file, label, _split_of(first), folded(first.get("group")), pixel_size_nm)


def from_table(table: Path) -> list[Sample]:
    """A row an image or, with `x` and `y` columns, a row a particle."""
    samples = [_sample_of(file, rows) for file, rows in sorted(_rows_by_file(table).items())]
    unsplit = sum(sample.split == UNSPLIT for sample in samples)
    if 0 < unsplit < len(samples):
        raise JaxvirError(f"{table}: {unsplit} rows have no split. Fill the column for every row, or for none.")
    return samples
