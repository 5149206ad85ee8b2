"""Repeated stratified splits of one model, or of a hybrid. Nothing that is fitted sees the held-out part."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxvir.compute import machine
from jaxvir.core import metrics
from jaxvir.core.card import Settings
from jaxvir.core.errors import JaxvirError, UsageError
from jaxvir.core.progress import log
from jaxvir.data.dataset import Dataset
from jaxvir.data.groups import GroupTable, find_units, group_names, read_groups, sharing_a_unit
from jaxvir.data.sampling import hold_out
from jaxvir.data.splits import HELD_OUT, Split, check_training
from jaxvir.evaluation import localisation
from jaxvir.evaluation.results import Result
from jaxvir.methods.base import Job
from jaxvir.methods.planning import design_of, one_recipe_a_model, settings_of
from jaxvir.methods.recipe import Recipe
from jaxvir.methods.registry import design_named
from jaxvir.models.model import Model, save_model
from jaxvir.models.names import default_name
from jaxvir.storage.cache import cache_dir
from jaxvir.verdicts.hybrid import Hybrid
from jaxvir.verdicts.statuses import judge
from jaxvir.workflows.cards import calibrate, describe_data, make_card
from jaxvir.workflows.guessing import with_guessed_picks


class _Fold(NamedTuple):
    kept: np.ndarray
    held: np.ndarray


@dataclass(frozen=True)
class _Member:
    """One of the models that are fitted on each fold."""

    name: str
    design: str
    settings: Settings
    weights: Path | None


def _members(dataset: Dataset, recipes: Sequence[Recipe]) -> list[_Member]:
    members: list[_Member] = []
    for recipe in (one for several in recipes for one in one_recipe_a_model(several)):
        settings = settings_of(recipe, dataset)
        name = default_name("", recipe.method, settings)
        if name in (member.name for member in members):
            raise UsageError(f"The hybrid would hold {name} twice.")
        members.append(_Member(name, design_of(recipe, dataset), settings, recipe.weights))
    return members


def _fixed_folds(table: GroupTable, units: np.ndarray) -> list[_Fold]:
    folds = []
    for name, rows in table.folds.items():
        folds.append(_Fold(np.setdiff1d(np.arange(len(units)), rows), np.unique(rows)))
        if sharing_a_unit(units, folds[-1].kept)[rows].any():
            raise JaxvirError(f"Fold {name} of --groups shares a group, or an identical image, with the other rows.")
    return folds


def _alone(member: _Member, dataset: Dataset, split: Split) -> Result:
    method, job = design_named(member.design), with_guessed_picks(Job(dataset, split, member.settings, member.weights))
    fitted = method.fit(job)
    outputs = method.predictor(member.settings, fitted.learnt, fitted.arrays).on_dataset(dataset, split.test)
    found = localisation.scores(dataset, split.test, outputs, fitted.learnt.radii_nm)
    return Result(judge(outputs, calibrate(job, fitted), dataset.classes), found)


def _together(members: Sequence[_Member], fusion: str, dataset: Dataset, split: Split) -> dict[str, Result]:
    """Each member's result and, last, the hybrid's. They are saved and opened, as `fit` and `evaluate` would."""
    data = describe_data(dataset, split, group_names(dataset, None), None)
    models, outputs, results = [], [], {}
    with tempfile.TemporaryDirectory(dir=cache_dir()) as folder:
        for member in members:
            job = with_guessed_picks(Job(dataset, split, member.settings, member.weights))
            fitted = design_named(member.design).fit(job)
            save_model(Path(folder, member.name), make_card(member.design, job, fitted, data), fitted.arrays)
            models.append(Model(Path(folder, member.name)))
            outputs.append(models[-1].predictor.on_dataset(dataset, split.test))
            found = localisation.scores(dataset, split.test, outputs[-1], fitted.learnt.radii_nm)
            results[member.name] = Result(Hybrid(models[-1:]).judge(outputs[-1:]), found)
    hybrid = Hybrid(models, fusion)
    return results | {hybrid.name: Result(hybrid.judge(outputs))}


def _statistics(splits: Sequence[dict[str, float]]) -> dict[str, dict[str, float]]:
    """Of each score, over the splits that have it."""
    statistics = {}
    for name in dict.fromkeys(name for scores in splits for name in scores):
        values = [scores[name] for scores in splits if name in scores]
        statistics[name] = {
            "mean": float(np.mean(values)),
            "median": float(np.median(values)),
            "peak": float(np.max(values)),
            "std": float(np.std(values)),
        }
    return statistics


def cross_validate(
    dataset: Dataset,
    recipe: Recipe | Sequence[Recipe],
    repeats: int = 10,
    test_size: float = 0.2,
    groups: Path | str | None = None,
    fusion: str = "weighted",
) -> dict[str, Any]:
    """What `crossval --json` prints. All the data's images are pooled, whatever its own splits.

    Where the recipes make several models, the scores are their hybrid's, and each one's own are under `members`.
    """
    members = _members(dataset, [recipe] if isinstance(recipe, Recipe) else recipe)
    table = read_groups(dataset, Path(groups)) if groups else GroupTable([], {})
    units, labels, classes = find_units(dataset, table.groups), dataset.labels, len(dataset.classes)
    rng = np.random.default_rng(members[0].settings.seed)
    folds = _fixed_folds(table, units) or [
        _Fold(*hold_out(np.arange(len(dataset)), labels, units, test_size, rng)) for _ in range(repeats)
    ]
    is_hybrid = len(members) > 1
    validates = is_hybrid or design_named(members[0].design).stops_early  # a hybrid's weights come from validation
    # Validation is drawn as a plain `fit` draws it. Whole listed groups would take much of a class's variety with them.
    own_units = find_units(dataset)
    log.info(f"Fitting {len(folds)} times, on {machine.describe_devices()}.")

    scores: dict[str, list[dict[str, float]]] = defaultdict(list)
    confusion = np.zeros((classes, classes + 1), int)
    for number, (kept, held) in enumerate(folds, 1):
        check_training(dataset, kept)
        train, validation = hold_out(kept, labels, own_units, HELD_OUT, rng) if validates else (kept, kept[:0])
        if not len(held) or (validates and not len(validation)):
            raise JaxvirError("There are too few images, or groups, to hold any out and keep every class in training.")
        split = Split(train, validation, held, units)
        if is_hybrid:
            results = _together(members, fusion, dataset, split)
        else:
            results = {members[0].name: _alone(members[0], dataset, split)}
        for name, result in results.items():
            scores[name].append(result.published_scores(labels[held], dataset.classes))
        *_, model = results
        confusion += metrics.confusion(labels[held], results[model].verdicts.guesses, classes)
        log.info(f"Split {number}/{len(folds)}: accuracy {scores[model][-1]['accuracy']:.4f} on {len(held)} images")

    grouped = bool(groups) or any(entry.group for entry in dataset.entries)
    kind = "fixed folds" if table.folds else f"stratified splits with {test_size:.0%} held out"
    return {
        **_statistics(scores[model]),
        "data": dataset.name,
        "model": model,
        "members": {name: _statistics(own) for name, own in scores.items() if name != model},
        "protocol": f"{len(folds)} {'grouped' if grouped else 'ungrouped'} {kind}",
        "splits": [own | {"n": len(fold.held)} for own, fold in zip(scores[model], folds, strict=True)],
        "classes": dataset.classes,
        "confusion": confusion.tolist(),
    }
