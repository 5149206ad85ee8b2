"""What the methods on frozen backbones share: their weights, and features that are computed once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxvir.backbones.weights import pretrained, pretrained_for_answering
from jaxvir.compute import machine
from jaxvir.compute.programs import Program
from jaxvir.core.arrays import Arrays, prefixed, under
from jaxvir.images.micrograph import Micrograph
from jaxvir.storage.cache import Cache, cache_dir, cache_key
from jaxvir.storage.checkpoint import checksum, read_whole
from jaxvir.storage.compact import expanded

if TYPE_CHECKING:
    from jaxvir.data.dataset import Dataset, Rows

PRETRAINED = "pretrained/"
BUNDLED_STAGES = Path(__file__).parents[1] / "bundled" / "parts" / "convnext"


def backbone_arrays(archs: Sequence[str], file: Path | None) -> Arrays:
    """Saved with the model, so that it needs no download wherever it is taken."""
    arrays: Arrays = {}
    for arch in archs:
        weights = pretrained(arch, file)
        if file:
            from jaxvir.backbones.network import build  # Flax is not needed to predict

            build(arch, weights)  # refuses another architecture's file
        arrays |= prefixed(f"{PRETRAINED}{arch}/", weights)
    return arrays


def first_stages_arrays(arch: str, file: Path | None) -> Arrays:
    """For a model that reads only three stages. ConvNeXt's come with the package."""
    if arch == "convnext" and not file:
        return prefixed(f"{PRETRAINED}{arch}/", read_whole(BUNDLED_STAGES))
    return backbone_arrays([arch], file)


def backbone_weights(arch: str, arrays: Arrays) -> Arrays:
    """The models that were bundled in formats 1 and 2 leave these out."""
    return expanded(under(f"{PRETRAINED}{arch}/", arrays)) or pretrained_for_answering(arch)


class Blocks(NamedTuple):
    """Lists of (images, width) arrays."""

    for_head: list[np.ndarray]
    for_doubt: list[np.ndarray]  # none, where the head's must serve


class Extractor(ABC):
    """Maps each image, whatever its label, to one vector: the head's features, and then any more for doubt."""

    batch: int
    networks: list[Program]
    identity: Any  # all that decides the features, beside the image and the networks' weights

    @abstractmethod
    def prepare(self, micrograph: Micrograph) -> Any: ...

    @abstractmethod
    def blocks(self, prepared: list[Any]) -> Blocks: ...

    def extract(self, prepared: list[Any]) -> np.ndarray:
        """(images, features)."""
        for_head, for_doubt = self.blocks(prepared)
        return np.hstack([*for_head, *for_doubt])

    def widths(self, micrograph: Micrograph) -> tuple[list[int], list[int]]:
        """Of the head's blocks, and of doubt's. Two copies go in, since one would compile a program of its own."""
        for_head, for_doubt = self.blocks([self.prepare(micrograph)] * 2)
        return [block.shape[1] for block in for_head], [block.shape[1] for block in for_doubt or for_head]

    @cached_property
    def _cache(self) -> Cache:
        weights = [checksum(network.weights) for network in self.networks]
        key = cache_key(type(self).__module__, self.identity, weights, machine.precision())
        return Cache(cache_dir("features", key))

    def on_dataset(
        self, dataset: Dataset, rows: Rows, altered: Callable[[Micrograph], Micrograph] | None = None
    ) -> np.ndarray:
        """(rows, features). Each image's are kept by its pixels, so they outlast any change to the data round it."""

        def prepare(micrograph: Micrograph) -> Any:
            return self.prepare(altered(micrograph) if altered else micrograph)

        keys = [dataset.entries[row].input_id + (altered.__name__ if altered else "") for row in rows]
        row_of = dict(zip(keys, rows, strict=True))
        vectors = {key: stored for key in row_of if (stored := self._cache.get(key))}
        missing = [key for key in row_of if key not in vectors]
        computed = dataset.map([row_of[key] for key in missing], "Features", prepare, self.extract, self.batch)
        for key, vector in zip(missing, computed, strict=True):
            vectors[key] = vector.astype(np.float32).tobytes()
            self._cache.put(key, vectors[key])
        return np.stack([np.frombuffer(vectors[key], np.float32) for key in keys])
