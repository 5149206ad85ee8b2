"""A folder with a JSON card and Orbax arrays. Replacing the card is the one step that commits a new version."""

import glob
import json
import re
import shutil
import tempfile
import uuid
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from jaxvir.core.arrays import Arrays
from jaxvir.core.errors import JaxvirError, reason
from jaxvir.storage.cache import fingerprint
from jaxvir.storage.files import check_length, flush, replacing

FORMAT_VERSION = 3
CARD = "model.json"
# The characters that the deepest file adds to a model's path: as it is kept, and while an unfinished fit writes it.
_ROOM_TO_READ, _ROOM_TO_FIT = 67, 116

Json = dict[str, Any]


def checksum(arrays: Arrays) -> str:
    return fingerprint(
        {name: (a.shape, a.dtype.str, zlib.crc32(np.ascontiguousarray(a).data)) for name, a in arrays.items()}
    )


def check_path(folder: Path, room: int = _ROOM_TO_FIT) -> None:
    """Refuse a place where Orbax can keep no arrays."""
    check_length(folder, room)
    if re.search(r"[\\\udc80-\udcff]", folder.absolute().as_posix()):
        raise JaxvirError(
            f"A model cannot be kept in {folder.absolute()}: the path holds a backslash, or a byte that is not UTF-8. "
            "Rename that folder, or choose another with --checkpoints."
        )


def _checkpointer(*, as_database: bool = True) -> Any:
    import jax
    import orbax.checkpoint as ocp

    # Each process works alone: in a multi-host fit one writes, and all read.
    me = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    handler = ocp.PyTreeCheckpointHandler(use_ocdbt=as_database, use_compression=False, multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _write_arrays(home: Path, arrays: Arrays, expected_checksum: str) -> None:
    # Orbax finishes a database by globbing its path, which fails if that holds brackets. Its other form takes
    # three files for each array, where the database takes a dozen for all.
    _checkpointer(as_database=not glob.has_magic(str(home))).save(home, arrays)
    for file in filter(Path.is_file, home.rglob("*")):
        flush(file)
    if checksum(_checkpointer().restore(home)) != expected_checksum:
        raise OSError("its arrays did not read back as they were written")


def save(folder: Path, card: Json, arrays: Arrays) -> None:
    """Whatever the folder held stays whole and readable until the new version is on disk, and has been read back."""
    home = folder.absolute() / f"arrays-{uuid.uuid4().hex[:8]}"
    arrays = {name: np.asarray(value) for name, value in arrays.items()}
    card = card | {"format_version": FORMAT_VERSION, "arrays": home.name, "arrays_checksum": checksum(arrays)}
    card = json.loads(json.dumps(card))  # as it will be read
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _write_arrays(home, arrays, card["arrays_checksum"])
        with replacing(folder / CARD) as scratch:
            scratch.write_text(json.dumps(card | {"checksum": fingerprint(card)}), encoding="utf-8")
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError
        for leftover in folder.glob(f"{home.name}*"):
            shutil.rmtree(leftover, ignore_errors=True)
        raise JaxvirError(f"Could not save {folder}: {reason(error)}. What was saved before is intact.") from error
    for old in folder.glob("arrays-*"):
        if old.name != home.name:
            shutil.rmtree(old, ignore_errors=True)


def damaged(folder: Path, why: str) -> JaxvirError:
    return JaxvirError(f"The checkpoint {folder} is damaged ({why}). Copy it again, or fit it again with --overwrite.")


def read_card(folder: Path) -> Json:
    """As it was saved, in its own format."""
    try:
        card = json.loads((folder / CARD).read_text(encoding="utf-8"))
        if card["format_version"] > FORMAT_VERSION:
            raise JaxvirError(
                f"The checkpoint {folder} has format {card['format_version']}, from a newer jaxvir. "
                f"This one reads up to format {FORMAT_VERSION}: upgrade jaxvir."
            )
        stated = card.pop("checksum")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(folder, f"{CARD}: {reason(error)}") from error
    if stated != fingerprint(card):
        raise damaged(folder, f"{CARD} does not match its checksum")
    return card


def _restore(home: Path) -> Arrays:
    writers_part = home / "ocdbt.process_0"
    if (home / "manifest.ocdbt").exists() or not writers_part.exists():
        return _checkpointer().restore(home)
    # Formats 1 and 2 left the database unfinished under a path with brackets. Its one writer's part is all of it.
    with tempfile.TemporaryDirectory() as scratch:
        whole = shutil.copytree(writers_part, Path(scratch, home.name))
        shutil.copy(home / "_METADATA", whole)
        return _checkpointer().restore(whole)


def read_arrays(folder: Path, card: Json) -> Arrays:
    check_path(folder, _ROOM_TO_READ)
    try:
        arrays = _restore(folder.absolute() / card["arrays"])
        intact = checksum(arrays) == card["arrays_checksum"]
    except Exception as error:  # Orbax passes on whatever its parsers raise
        if read_card(folder)["arrays"] != card["arrays"]:
            raise JaxvirError(f"A new fit replaced {folder} while it was being opened. Try again.") from error
        raise damaged(folder, reason(error)) from error
    if not intact:
        raise damaged(folder, "its arrays do not match their checksum")
    return arrays


def read_whole(folder: Path) -> Arrays:
    """For a folder whose card says nothing else."""
    return read_arrays(folder, read_card(folder))
