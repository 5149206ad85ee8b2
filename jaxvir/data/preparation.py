"""From samples to entries, reading only the images that have not been read as they now are."""

from dataclasses import dataclass
from pathlib import Path

from jaxvir.core.errors import ImageError, JaxvirError
from jaxvir.core.parallel import in_parallel
from jaxvir.core.particles import Particles
from jaxvir.core.progress import bar
from jaxvir.data.dataset import NO_PICKS, Entry
from jaxvir.data.frames import Frame
from jaxvir.data.pixels import PixelStore, duplicate_digest
from jaxvir.data.placing import place_samples
from jaxvir.data.samples import Sample
from jaxvir.data.source_cache import Reading, SourceCache
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.preprocess import stretched
from jaxvir.images.reader import PixelSize, read_micrograph, state_of
from jaxvir.storage.cache import cache_key


@dataclass(frozen=True)
class Preparation:
    entries: list[Entry]
    warnings: list[str]  # to be repeated whenever the data is opened


def size_nm(file: Path | str, stated_nm: float | None, pixel_size: PixelSize) -> float | None:
    """The pixel size of an image whose file states `stated_nm`."""
    return stated_nm if stated_nm and not pixel_size.forced else pixel_size.nm_for(file) or stated_nm


def _needs_scale_bar(sample: Sample, pixel_size: PixelSize) -> bool:
    """A bar ranks below the user's word."""
    return pixel_size.nm_for(sample.file) is None


def reading_key(sample: Sample, pixel_size: PixelSize) -> str:
    """Changes with all that `_read` depends on."""
    return cache_key(state_of(sample.file), sample.pixel_size_nm, _needs_scale_bar(sample, pixel_size))


def _read(sample: Sample, pixel_size: PixelSize, store: PixelStore) -> Reading:
    read_bar = _needs_scale_bar(sample, pixel_size)
    micrograph = read_micrograph(sample.file, listed_nm=sample.pixel_size_nm, read_bar=read_bar)
    height, width = stretched(micrograph).shape  # refuses a blank image
    return Reading(
        content=store.add(micrograph.pixels),
        digest=duplicate_digest(micrograph),
        shape=(height, width),
        pixel_size_nm=micrograph.pixel_size_nm,
        file_height=micrograph.file_height,
    )


def _readings(
    samples: list[Sample], keys: list[str], cache: SourceCache, pixel_size: PixelSize
) -> list[Reading | ImageError]:
    """A failure is not kept: it may have been the disk's or the network's."""

    def attempt(row: int) -> Reading | ImageError:
        try:
            return _read(samples[row], pixel_size, cache.pixels)
        except ImageError as error:
            return ImageError(str(error))  # without the traceback, which holds the pixels

    known = cache.readings()
    unread = [row for row, key in enumerate(keys) if key not in known]
    results: dict[int, Reading | ImageError] = {row: known[key] for row, key in enumerate(keys) if key in known}
    try:
        for row, result in zip(unread, bar(in_parallel(attempt, unread), "Preparing images", len(unread)), strict=True):
            results[row] = result
    finally:  # an interrupted run carries on from here
        cache.keep_readings({keys[row]: result for row, result in results.items() if isinstance(result, Reading)})
    return [results[row] for row in range(len(samples))]


def _entry(sample: Sample, reading: Reading, picks: Particles) -> Entry:
    return Entry(
        file=str(sample.file),
        label=sample.label,
        group=sample.group,
        split=sample.split,
        digest=reading.digest,
        content=reading.content,
        shape=reading.shape,
        pixel_size_nm=reading.pixel_size_nm,
        picks=picks,
        complete=sample.complete,
        partial=bool(sample.corrections) and not (sample.picks or sample.complete),
    )


def prepare(samples: list[Sample], keys: list[str], cache: SourceCache, pixel_size: PixelSize) -> Preparation:
    """Store the samples' pixels, and describe those that can be read. `keys` has each one's `reading_key`.

    The entries keep the size that their files state, whatever `pixel_size` says.
    """
    readable, warnings = [], []
    last_problem = {}
    for sample, result in zip(samples, _readings(samples, keys, cache, pixel_size), strict=True):
        if isinstance(result, Reading):
            readable.append((sample, result))
        else:
            last_problem[sample.split] = f"{sample.file}: {result}"
            warnings.append(f"Skipped {sample.file}: {result}")
    for split in sorted(last_problem.keys() - {sample.split for sample, _ in readable}):
        count = sum(sample.split == split for sample in samples)
        raise JaxvirError(f"None of the {count} {split} images can be read. For one, {last_problem[split]}.")

    reading_of = {sample.file: reading for sample, reading in readable}

    def frame(file: Path) -> Frame:
        reading = reading_of[file]
        return Frame(file, *reading.shape, reading.file_height, size_nm(file, reading.pixel_size_nm, pixel_size))

    def stored(file: Path) -> Micrograph:
        return Micrograph(cache.pixels.get(reading_of[file].content, str(file)))

    placed = place_samples({frame(sample.file): sample for sample, _ in readable}, stored)
    if placed.problems:
        raise JaxvirError(" ".join(placed.problems))
    entries = [_entry(sample, reading, placed.picks.get(sample.file, NO_PICKS)) for sample, reading in readable]
    return Preparation(entries, warnings + placed.warnings)
