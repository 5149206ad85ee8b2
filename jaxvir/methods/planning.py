"""From what the user asked for to each model's settings."""

import hashlib
from dataclasses import replace

from jaxvir.backbones.catalog import expand
from jaxvir.core.card import Settings
from jaxvir.core.errors import UsageError
from jaxvir.data.dataset import Dataset
from jaxvir.methods.recipe import Recipe
from jaxvir.methods.registry import design_named, method_named
from jaxvir.methods.shown_particles import why_no_particles


def one_recipe_a_model(recipe: Recipe) -> list[Recipe]:
    archs = tuple(expand(list(recipe.archs)))
    if recipe.weights and len(archs) != 1:
        raise UsageError("--weights is one architecture's file: name that one with --arch.")
    if method_named(recipe.method).fuses_backbones or not archs:
        return [replace(recipe, archs=archs)]
    return [replace(recipe, archs=(arch,)) for arch in archs]


def _why_whole_images(recipe: Recipe, dataset: Dataset) -> str | None:
    return "as was asked" if recipe.paper or recipe.whole_image else why_no_particles(dataset)


def design_of(recipe: Recipe, dataset: Dataset) -> str:
    """The package that fits it."""
    on_particles = recipe.method == "finetune" and _why_whole_images(recipe, dataset) is None
    return "particle_finetune" if on_particles else recipe.method


def route_of(recipe: Recipe, dataset: Dataset) -> str | None:
    """A sentence for the user, where a method has two designs."""
    if recipe.method != "finetune":
        return None
    reason = _why_whole_images(recipe, dataset)
    return f"Learning from whole images, {reason}." if reason else "Learning from close-ups of particles."


def settings_of(recipe: Recipe, dataset: Dataset) -> Settings:
    settings = design_named(design_of(recipe, dataset)).settings_for(recipe, dataset)
    if recipe.weights is None:
        return settings
    with recipe.weights.open("rb") as file:
        return replace(settings, weights_sha256=hashlib.file_digest(file, "sha256").hexdigest())
