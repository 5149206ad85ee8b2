"""An image's entry as a TFDS example, and back. The pixels are stored apart, and an example says where."""

import math
import os
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets.public_api as tfds
from tensorflow_datasets.proto import tf_example_pb2

from jaxvir.core.particles import DEBRIS, Particle, Particles, Point
from jaxvir.data.dataset import NO_PICKS, Entry
from jaxvir.data.pixels import PixelStore


def _exact(shape: tuple[int | None, ...], doc: str) -> tfds.features.Tensor:
    """Without `encoding`, an example rounds every number to float32."""
    return tfds.features.Tensor(shape=shape, dtype=np.float64, encoding="bytes", doc=doc)


def features(classes: Sequence[str], *, with_picks: bool) -> tfds.features.FeaturesDict:
    """A data set with no picks at all has no such feature."""
    picks = {
        "centres": _exact((None, 2), "x and y, in pixels from the top left."),
        "labels": tfds.features.Tensor(shape=(None,), dtype=np.str_),
        "boxes": _exact((None, 2), "Width and height, or NaN."),
        "filaments": tfds.features.Tensor(shape=(None,), dtype=np.bool_),
        "trace_lengths": tfds.features.Tensor(shape=(None,), dtype=np.int64, doc="How many points each pick has."),
        "trace_points": _exact((None, 2), "The ends or the points along a filament, one pick after another."),
        "outline_lengths": tfds.features.Tensor(shape=(None,), dtype=np.int64, doc="How many corners each pick has."),
        "outline_points": _exact((None, 2), "The corners of the outlines, one pick after another."),
        "radii": _exact((None,), "Of the circle of equal area, or NaN."),
    }
    return tfds.features.FeaturesDict(
        {
            "file": tfds.features.Text(),
            "label": tfds.features.ClassLabel(names=classes),
            "group": tfds.features.Text(),
            "pixels": tfds.features.Text(doc="The path of the stored image: see decode_pixels."),
            "digest": tfds.features.Text(doc="Equal for copies of an image, whatever their type and contrast."),
            "shape": tfds.features.Tensor(shape=(2,), dtype=np.int64, doc="Height and width."),
            "pixel_size_nm": _exact((), "NaN where unknown."),
            "complete": tfds.features.Scalar(np.bool_, doc="Whatever is not among the picks is debris."),
            "partial": tfds.features.Scalar(np.bool_, doc="The picks are only corrections, and not complete."),
            **({"picks": picks} if with_picks else {}),
        }
    )


def example_of(entry: Entry, store: PixelStore, *, with_picks: bool) -> dict[str, Any]:
    return {
        "file": os.fsencode(entry.file),
        "label": entry.label,
        "group": entry.group,
        "pixels": os.fsencode(os.path.join(store.folder, entry.content)),
        "digest": entry.digest,
        "shape": entry.shape,
        "pixel_size_nm": entry.pixel_size_nm or math.nan,
        "complete": entry.complete,
        "partial": entry.partial,
        **({"picks": _picks_feature(entry.picks)} if with_picks else {}),
    }


def _picks_feature(picks: Particles) -> dict[str, Any]:
    return {
        "centres": picks.centres,
        "labels": picks.labels.tolist(),
        "boxes": picks.boxes,
        "filaments": picks.filaments,
        "trace_lengths": [len(trace) for trace in picks.traces],
        "trace_points": np.concatenate([np.zeros((0, 2)), *picks.traces]),
        "outline_lengths": [len(outline) for outline in picks.outlines],
        "outline_points": np.concatenate([np.zeros((0, 2)), *picks.outlines]),
        "radii": picks.radii,
    }


def picks_as_lists(picks: Particles) -> list[Any]:
    """All that an example keeps of its picks, for a cache's key."""
    return [np.asarray(column).tolist() for column in _picks_feature(picks).values()]


class _Record:
    """The features of a `tf.train.Example`. Decoding them through TFDS made reopening a data set 50 to 90% slower."""

    def __init__(self, serialised: bytes) -> None:
        self._features = tf_example_pb2.Example.FromString(serialised).features.feature

    def __contains__(self, name: str) -> bool:
        return name in self._features

    def texts(self, name: str) -> list[str]:
        return [text.decode() for text in self._features[name].bytes_list.value]

    def path(self, name: str) -> str:
        return os.fsdecode(self._features[name].bytes_list.value[0])

    def integers(self, name: str) -> list[int]:
        return list(self._features[name].int64_list.value)

    def exact(self, name: str) -> np.ndarray:
        return np.frombuffer(self._features[name].bytes_list.value[0], np.float64)

    def pairs(self, name: str) -> list[Point]:
        return [(x, y) for x, y in self.exact(name).reshape(-1, 2).tolist()]

    def runs(self, name: str) -> list[tuple[Point, ...]]:
        """Of the points in `NAME_points`, as many at a time as `NAME_lengths` says."""
        points = iter(self.pairs(f"{name}_points"))
        return [tuple(islice(points, length)) for length in self.integers(f"{name}_lengths")]


def entry_of(serialised: bytes, split: str, classes: Sequence[str]) -> Entry:
    record = _Record(serialised)
    [label], [group], [digest] = record.integers("label"), record.texts("group"), record.texts("digest")
    height, width = record.integers("shape")
    pixel_size_nm = record.exact("pixel_size_nm").item()
    picks = _picks_of(record) if "picks/centres" in record else NO_PICKS
    rejected = (picks.labels == DEBRIS) & (DEBRIS not in classes)
    return Entry(
        file=record.path("file"),
        label=classes[label],
        group=group,
        split=split,
        digest=digest,
        content=os.path.basename(record.path("pixels")),
        shape=(height, width),
        pixel_size_nm=None if math.isnan(pixel_size_nm) else pixel_size_nm,
        picks=picks.take(~rejected).numbered() if rejected.any() else picks,
        complete=record.integers("complete") == [1],
        partial=record.integers("partial") == [1],
        rejections=picks.take(rejected).numbered() if rejected.any() else NO_PICKS,
    )


def _picks_of(record: _Record) -> Particles:
    rows = zip(
        record.pairs("picks/centres"),
        record.texts("picks/labels"),
        record.pairs("picks/boxes"),
        map(bool, record.integers("picks/filaments")),
        record.runs("picks/trace"),
        record.runs("picks/outline"),
        record.exact("picks/radii").tolist(),
        strict=True,
    )
    return Particles.of(
        Particle(x, y, label, id=number, box=box, filament=filament, trace=trace, outline=outline, radius=radius)
        for number, ((x, y), label, box, filament, trace, outline, radius) in enumerate(rows, 1)
    )


def decode_pixels(example: Mapping[str, Any]) -> np.ndarray:
    """An example's (height, width) image, in the type that its file had."""
    stored = Path(os.fsdecode(example["pixels"]))
    return PixelStore(stored.parent).get(stored.name, os.fsdecode(example["file"]))
