"""Fit models into a checkpoint folder."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax

from jaxvir.compute import hosts, machine
from jaxvir.core.card import TrainingData
from jaxvir.core.errors import JaxvirError, UsageError
from jaxvir.core.progress import log
from jaxvir.data.dataset import Dataset
from jaxvir.data.groups import group_names, read_groups
from jaxvir.data.splits import split_dataset
from jaxvir.methods.base import Job
from jaxvir.methods.planning import design_of, one_recipe_a_model, route_of, settings_of
from jaxvir.methods.recipe import Recipe
from jaxvir.methods.registry import design_named, method_named
from jaxvir.models.loading import model_folders
from jaxvir.models.model import Model
from jaxvir.models.names import check_name, default_name
from jaxvir.models.outputs import remember
from jaxvir.models.workspace import Workspace
from jaxvir.storage.cache import fingerprint
from jaxvir.storage.checkpoint import CARD
from jaxvir.workflows.cards import describe_data, make_card
from jaxvir.workflows.guessing import with_guessed_picks, write_guesses


def _earlier_sides(checkpoints: Path, dataset: Dataset, seed: int, names: Collection[str]) -> dict[str, str]:
    """The side that images had, by digest, in the folder's model that knew most of them and had the same seed."""
    digests = {entry.digest for entry in dataset.entries}
    candidates = []
    # The first of equals is taken, and that should be a model that is being fitted again.
    for folder in sorted(model_folders(checkpoints), key=lambda folder: folder.name not in names):
        with suppress(JaxvirError):  # a damaged model must not stop the fit that replaces it
            card = Model(folder, deferred=True).card
            if card.settings.seed == seed:
                sides = {"train": card.data.train, "validation": card.data.validation, "test": card.data.test}
                candidates.append({one: name for name, side in sides.items() for one in side.digests if one in digests})
    return max(candidates, key=len, default={})


def _finished_model(folder: Path, method: str, job: Job[Any], data: TrainingData) -> Model:
    model = Model(folder)
    card = model.card
    same_request = (card.method, card.settings, card.data.split_id) == (method, job.settings, data.split_id)
    if not same_request or card.data.inputs_id not in (None, data.inputs_id):
        raise JaxvirError(
            f"{folder} holds a finished model with other settings or data. "
            "Pass --overwrite to replace it, or --name to keep both."
        )
    log.info(f"{model.name} is already fitted, and is kept. Pass --overwrite to fit it again.")
    if card.data.inputs_id is None:
        log.info("It is from an earlier release, so a later change of picks, groups or pixel sizes goes unseen.")
    return model


def _fit_one(method: str, job: Job[Any], data: TrainingData, workspace: Workspace, overwrite: bool) -> Model:
    with workspace.locked():
        if (workspace.model_folder / CARD).exists() and not overwrite:
            return _finished_model(workspace.model_folder, method, job, data)
        if hosts.is_first():
            workspace.claim(fingerprint(method, job.settings, data.split_id, data.inputs_id), overwrite)
        hosts.on_any(False)  # all wait for the first
        log.info(
            f"Fitting {workspace.name} on {len(job.split.train)} images of {len(job.dataset.classes)} classes, "
            f"on {machine.describe_devices()}."
        )
        job = with_guessed_picks(job)
        fitted = design_named(method).fit(replace(job, workspace=workspace.folder))
        if hosts.is_first():
            workspace.publish(make_card(method, job, fitted, data), fitted.arrays)
            write_guesses(job, workspace.model_folder)
        hosts.on_any(False)
        model = Model(workspace.model_folder)
    remember(model, job.dataset, job.split.validation, fitted.validation)
    return model


def fit(
    dataset: Dataset,
    recipe: Recipe | None = None,
    checkpoints: Path | str = "checkpoints",
    *,
    name: str | None = None,
    groups: Path | str | None = None,
    overwrite: bool = False,
) -> list[Model]:
    """Fit each model of the recipe. An unfinished one resumes; a finished one is kept unless `overwrite`."""
    recipe, checkpoints, table = recipe or Recipe(), Path(checkpoints), Path(groups) if groups else None
    recipes = one_recipe_a_model(recipe)
    if name is not None:
        check_name(name)
        if len(recipes) > 1:
            raise UsageError("--name is for one model: give one --arch.")
    if jax.process_count() > 1 and not method_named(recipe.method).runs_on_several_hosts:
        raise UsageError(f"--method {recipe.method} does not run on several hosts; --method finetune does.")

    each_settings = [settings_of(one, dataset) for one in recipes]
    names = [name or default_name(dataset.name, recipe.method, settings) for settings in each_settings]
    listed = read_groups(dataset, table).groups if table else None
    split = split_dataset(dataset, recipe.seed, listed, _earlier_sides(checkpoints, dataset, recipe.seed, names))
    data = describe_data(dataset, split, group_names(dataset, listed), table)
    if route := route_of(recipe, dataset):
        log.info(route)
    return [
        _fit_one(
            design_of(recipe, dataset),
            Job(dataset, split, settings, recipe.weights),
            data,
            Workspace(checkpoints, own),
            overwrite,
        )
        for settings, own in zip(each_settings, names, strict=True)
    ]
