"""The builder for any labelled images, and the base of the named data sets."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets.public_api as tfds
from tensorflow_datasets.core.decode import DeserializeMethod
from tensorflow_datasets.core.utils import temporary_assignment, tqdm_utils
from tensorflow_datasets.core.writer import ExampleWriter

from jaxvir.core.errors import JaxvirError
from jaxvir.data.dataset import Entry
from jaxvir.data.layouts import from_folders, from_table
from jaxvir.data.picks import default_picks, with_picks
from jaxvir.data.preparation import prepare, reading_key
from jaxvir.data.samples import Sample, with_class_names
from jaxvir.data.source_cache import SourceCache
from jaxvir.images.reader import AS_STATED, PixelSize
from jaxvir.storage.cache import cache_dir, cache_key, fingerprint
from jaxvir_tfds import records

_FILE_FORMAT = "parquet"  # the other one that TFDS reads without TensorFlow, ArrayRecord, has no build for Windows


class _ListWriter(ExampleWriter):
    """Given an iterator, the Parquet writer of TFDS 4.9 silently skips examples between its batches of 100."""

    def write(self, path: Any, examples: Iterable[Any]) -> Any:
        return super().write(path, list(examples))


def _annotations(sample: Sample, pixel_size: PixelSize) -> tuple[Any, ...]:
    """All that an example holds and its image's files, among them its corrections, do not."""
    picks = [
        (own.axes, own.source, own.asked_for, np.asarray(own.shifts_nm).tolist(), records.picks_as_lists(own.particles))
        for own in sample.picks
    ]
    places_picks = (
        (pixel_size.nm_for(sample.file), pixel_size.forced) if any(own.axes for own in sample.picks) else None
    )
    return str(sample.file), sample.label, sample.split, sample.group, sample.complete, picks, places_picks


class Micrographs(tfds.core.GeneratorBasedBuilder):
    """Class folders or a label table. Each state of the source has records of its own, so none is served stale."""

    VERSION = tfds.core.Version("2.0.0")
    CITATION = ""

    def __init__(
        self,
        *,
        source: Path | str | None = None,
        picks: Path | str | None = None,
        pixel_size: PixelSize = AS_STATED,
        data_dir: Path | str | None = None,
        **options: Any,
    ) -> None:
        config = options.get("config") or next((config.name for config in self.BUILDER_CONFIGS), None)
        self.source = Path(source).absolute() if source else self.default_source()
        pick_source = Path(picks).absolute() if picks else default_picks(self.source)
        self._samples = with_class_names(with_picks(self.list_samples(self.source, config), pick_source))
        self._classes = sorted({sample.label for sample in self._samples})
        self._has_picks = any(sample.picks or sample.corrections for sample in self._samples)
        pixel_size.check_unambiguous(sample.file for sample in self._samples)
        self._pixel_size = pixel_size
        self._reading_keys = [reading_key(sample, pixel_size) for sample in self._samples]

        home = Path(data_dir).absolute() if data_dir else cache_dir("datasets")
        self.cache = SourceCache(home / fingerprint(self.name, self.source, config))
        # The examples hold paths into `home`, so a cache that has moved needs new ones.
        key = cache_key(home, self._reading_keys, [_annotations(sample, pixel_size) for sample in self._samples])
        with self.cache.lock:
            self.state = self.cache.lease(key)
            if not self.state.is_intact():
                self.state.discard_records()  # before TFDS trips over them
            super().__init__(data_dir=self.state.records, **{"file_format": _FILE_FORMAT, **options})

    def default_source(self) -> Path:
        raise JaxvirError("This builder needs source=, a folder or a table.")

    def list_samples(self, source: Path, config: str | None) -> list[Sample]:
        return from_folders(source) if source.is_dir() else from_table(source)

    def download_and_prepare(self, **options: Any) -> None:
        options.setdefault("download_config", tfds.download.DownloadConfig(try_download_gcs=False))
        with self.cache.lock:
            if not self.state.is_intact():
                self._write_records(options)
            if not self.info.splits:  # another process wrote them after this builder was made
                self.info.read_from_directory(self.data_dir)
            self.cache.prune()

    @property
    def warnings(self) -> list[str]:
        """What the user should know of the prepared data, such as the images that were skipped."""
        return self.info.metadata["warnings"]

    def entries(self) -> list[Entry]:
        """The prepared examples, one split after another."""
        entries = []
        for split in sorted(self.info.splits):
            source = self.as_data_source(split, deserialize_method=DeserializeMethod.RAW_BYTES)
            serialised = source.__getitems__(range(len(source)))
            entries += [records.entry_of(example, split, self._classes) for example in serialised]
        return entries

    def _write_records(self, options: dict[str, Any]) -> None:
        self.state.discard_records()
        preparation = prepare(self._samples, self._reading_keys, self.cache, self._pixel_size)
        self._unwritten = preparation.entries
        self.info.metadata["warnings"] = preparation.warnings
        try:
            # The slow part is over, and had a progress bar of its own.
            with temporary_assignment(tqdm_utils, "_active", False):
                super().download_and_prepare(**options)
        except RuntimeError as error:
            raise JaxvirError(f"Could not prepare the data in {self.state.folder}: {error}") from error
        self.state.seal(entry.content for entry in preparation.entries)

    def _example_writer(self) -> ExampleWriter:
        return _ListWriter(self.info.file_format)

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            citation=self.CITATION,
            features=records.features(self._classes, with_picks=self._has_picks),
            metadata=tfds.core.MetadataDict(warnings=[]),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[Any]]:
        return {split: self._generate_examples(split) for split in sorted({entry.split for entry in self._unwritten})}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        for key, entry in enumerate(self._unwritten):
            if entry.split == split:
                yield key, records.example_of(entry, self.cache.pixels, with_picks=self._has_picks)

    def _log_download_bytes(self) -> None:
        """Silent: TFDS would print to standard output, which is for results."""

    def _log_download_done(self) -> None:
        """Silent, for the same reason."""
