"""The methods by name. Each is imported when it is first asked for."""

from importlib import import_module
from typing import Any

from jaxvir.core.errors import UsageError
from jaxvir.methods.base import Method

METHODS = ("finetune", "ecoc", "probe", "scan")  # packages beside this file, each with a METHOD
# More packages, and the --method that each answers to. A ring scan is only opened: none is fitted any more.
OTHER_DESIGNS = {"particle_finetune": "finetune", "ring_scan": "scan"}


def method_named(name: str) -> Method[Any, Any]:
    if name not in METHODS:
        raise UsageError(f"Unknown method '{name}'. Choose from: {', '.join(METHODS)}.")
    return import_module(f"jaxvir.methods.{name}").METHOD


def design_named(name: str) -> Method[Any, Any]:
    return import_module(f"jaxvir.methods.{name}").METHOD if name in OTHER_DESIGNS else method_named(name)
