"""A model's outputs for images of a data set. Its network runs once for each, however often it is scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from jaxvir.compute import machine
from jaxvir.core.errors import ImageError
from jaxvir.core.output import Output
from jaxvir.core.particles import Particle, Particles
from jaxvir.data.dataset import Dataset, Rows
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods.base import Predictor
from jaxvir.models.model import Model
from jaxvir.storage.cache import Cache, cache_dir, cache_key


@dataclass(frozen=True)
class _StoredOutput:
    """An output without arrays."""

    logits: list[float]
    novelty: float
    particles: list[Particle] | None
    area_um2: float | None
    unidentified: bool
    doubts: tuple[str, ...]
    notes: tuple[str, ...]
    by_length: tuple[float, ...]


def _encode(output: Output) -> bytes:
    particles = None if output.particles is None else list(output.particles)
    return msgspec.msgpack.encode(vars(output) | {"logits": output.logits.tolist(), "particles": particles})


def _decode(content: bytes) -> Output:
    stored = msgspec.msgpack.decode(content, type=_StoredOutput)
    particles = None if stored.particles is None else Particles.of(stored.particles)
    return replace(Output(**vars(stored)), logits=np.array(stored.logits), particles=particles)


def _cache(model: Model) -> Cache:
    return Cache(cache_dir("outputs", cache_key(model.identity, machine.precision())))


def remember(model: Model, dataset: Dataset, rows: Rows, outputs: Sequence[Output]) -> None:
    """Outputs that are already at hand, as a fit's for its validation images are."""
    cache = _cache(model)
    for row, output in zip(rows, outputs, strict=True):
        cache.put(dataset.entries[row].input_id, _encode(output))


def _compute(predictor: Predictor, dataset: Dataset, rows: Rows) -> Iterator[Output | ImageError]:
    def prepare(micrograph: Micrograph) -> Any:
        try:
            return predictor.prepare(micrograph)
        except ImageError as error:
            return error

    def infer(prepared: list[Any]) -> list[Output | ImageError]:
        usable = [item for item in prepared if not isinstance(item, ImageError)]
        outputs = iter(predictor.infer(usable) if usable else ())
        return [item if isinstance(item, ImageError) else next(outputs) for item in prepared]

    return dataset.map(rows, "Scoring", prepare, infer, predictor.batch)


def outputs_for(model: Model, dataset: Dataset, rows: Rows) -> list[Output | ImageError]:
    """For each row, its output or why the model cannot use it."""
    cache, keys = _cache(model), [dataset.entries[row].input_id for row in rows]
    row_of = dict(zip(keys, rows, strict=True))
    results: dict[str, Output | ImageError] = {key: _decode(stored) for key in row_of if (stored := cache.get(key))}
    if missing := [key for key in row_of if key not in results]:
        computed = _compute(model.predictor, dataset, [row_of[key] for key in missing])
        for key, result in zip(missing, computed, strict=True):
            results[key] = result
            if isinstance(result, Output):
                cache.put(key, _encode(result))
    # A model may measure novelty against its validation images. Their own was measured with each left out.
    for image in model.card.validation_images:
        if image.input_id and isinstance(output := results.get(image.input_id), Output):
            results[image.input_id] = replace(output, novelty=image.novelty)
    return [results[key] for key in keys]
