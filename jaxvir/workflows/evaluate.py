"""Score fitted models and their hybrids on images that they were not fitted on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxvir.core.errors import ImageError, JaxvirError, UsageError
from jaxvir.core.origin import Origin
from jaxvir.core.output import Output
from jaxvir.core.progress import log
from jaxvir.data.dataset import Dataset
from jaxvir.data.samples import folded
from jaxvir.evaluation import localisation
from jaxvir.evaluation.lineup import Lineup
from jaxvir.evaluation.results import Evaluation, Result
from jaxvir.evaluation.unseen import choose_unseen
from jaxvir.images.reader import AS_STATED, PixelSize
from jaxvir.models.model import Model
from jaxvir.models.outputs import outputs_for
from jaxvir.verdicts.hybrid import Hybrid
from jaxvir.verdicts.statuses import Verdicts
from jaxvir.workflows.datasets import open_dataset


def _open(origin: Origin, data: str | Path | None, pixel_size: PixelSize, picks: Path | str | None) -> Dataset:
    """The fit's own data is opened with the fit's own options, unless others are given."""
    if data is None and Path(origin.data).is_absolute() and not Path(origin.data).exists():
        raise UsageError(f"The models' data is no longer at {origin.data}. Say where it is with --data.")
    if data is None or str(Path(data).resolve()) == origin.data:
        picks = picks or origin.picks
        if pixel_size == AS_STATED:
            pixel_size = PixelSize(origin.pixel_size_nm, origin.pixel_size_forced)
    return open_dataset(data or origin.data, pixel_size, picks)


def _of_known_classes(dataset: Dataset, rows: np.ndarray, number_of: dict[str, int]) -> np.ndarray:
    known = np.array([folded(dataset.entries[row].label) in number_of for row in rows])
    unknown = ", ".join(sorted({dataset.entries[row].label for row in rows[~known]}))
    if not known.any():
        raise JaxvirError(f"None of the data's classes ({unknown}) is one that the models know.")
    if not known.all():
        log.warning(f"Left out {(~known).sum()} images of classes that the models do not know: {unknown}.")
    return rows[known]


def _usable_outputs(
    models: Sequence[Model], dataset: Dataset, rows: np.ndarray
) -> tuple[np.ndarray, list[list[Output]]]:
    """The rows that every model can use, and each model's outputs for them. The others are named."""
    results = [outputs_for(model, dataset, rows) for model in models]
    problems = {
        index: f"{dataset.entries[rows[index]].file}: {result}"
        for own in results
        for index, result in enumerate(own)
        if isinstance(result, ImageError)
    }
    if len(problems) == len(rows):
        raise JaxvirError(f"The models can use none of the {len(rows)} images. For one, {problems[0]}.")
    for problem in problems.values():
        log.warning(f"Left out {problem}.")
    outputs = [
        [result for index, result in enumerate(own) if isinstance(result, Output) and index not in problems]
        for own in results
    ]
    return np.delete(rows, list(problems)), outputs


def evaluate_on(
    dataset: Dataset,
    models: Sequence[Model],
    fusions: Sequence[str],
    groups: Path | None = None,
    against: Sequence[Model] | str = (),
) -> Evaluation:
    """On whatever part of an open data set the models may be scored on."""
    lineup = Lineup.of(models, fusions, against)
    models = lineup.models
    fitted_on = max((model.card.data for model in models), key=lambda fit: fit.groups_table is not None)
    unseen = choose_unseen(dataset, fitted_on, groups)
    number_of = {folded(name): number for number, name in enumerate(models[0].classes)}
    known = _of_known_classes(dataset, unseen.rows, number_of)
    rows, outputs = _usable_outputs(models, dataset, known)
    notes = list(unseen.notes)
    if unusable := len(known) - len(rows):
        notes.append(f"Left out {unusable} images that a model cannot use.")
    unscaled = np.array([dataset.entries[row].pixel_size_nm is None for row in rows])

    def judged(hybrid: Hybrid) -> Verdicts:
        verdicts = hybrid.judge([outputs[models.index(model)] for model in hybrid.models])
        guessed = unscaled & any(model.uses_scale for model in hybrid.models)  # as in `predict`, never `ok`
        return replace(verdicts, doubted=verdicts.doubted | guessed)

    results = {}
    for model, own in zip(models, outputs, strict=True):
        found = localisation.scores(dataset, rows, own, model.card.learnt.radii_nm)
        results[model.name] = Result(judged(Hybrid([model])), localisation=found)
    for name, hybrid in lineup.hybrids.items():
        weights = {model.name: float(weight) for model, weight in zip(hybrid.models, hybrid.weights, strict=True)}
        results[name] = Result(judged(hybrid), member_weights=weights)
    truth = np.array([number_of[folded(dataset.entries[row].label)] for row in rows])
    units, note = unseen.units[rows], " ".join(notes)
    return Evaluation(dataset, unseen.split, rows, truth, units, models, results, note, lineup.against)


def evaluate(
    models: Sequence[Model],
    fusions: Sequence[str] = ("equal", "weighted"),
    data: str | Path | None = None,
    pixel_size: PixelSize = AS_STATED,
    picks: Path | None = None,
    groups: Path | None = None,
    against: Sequence[Model] | str = (),
) -> Evaluation:
    """On the data that the models were fitted for, unless `data` says where else to look.

    `against` is what to give paired differences from: see `Lineup.of`.
    """
    everyone = Lineup.of(models, fusions, against).models  # refused before the data is opened
    origin = max(everyone, key=lambda model: model.uses_scale).card.data.origin  # only such a fit needed --pixel-size
    try:
        return evaluate_on(_open(origin, data, pixel_size, picks), models, fusions, groups, against)
    except JaxvirError as error:
        if data is None and everyone[0].card.taught_from:  # clicks leave no labelled images over
            raise JaxvirError(f"To score a taught model, give --data a folder of other images. {error}") from error
        raise
