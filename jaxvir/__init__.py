"""Identify viruses in transmission electron micrographs. Each public name is imported when it is first used."""

from importlib import import_module
from typing import Any

_PUBLIC = {
    "JaxvirError": "core.errors",
    "Micrograph": "images.micrograph",
    "PixelSize": "images.reader",
    "read_micrograph": "images.reader",
    "open_dataset": "workflows.datasets",
    "Recipe": "methods.recipe",
    "fit": "workflows.fit",
    "teach": "workflows.teach",
    "load_models": "models.loading",
    "evaluate": "workflows.evaluate",
    "cross_validate": "workflows.crossval",
    "Panel": "verdicts.panel",
    "predict": "workflows.predict",
    "specimens_of": "verdicts.specimen_rules",
    "answer_table": "reports.data_frames",
    "particle_table": "reports.data_frames",
    "specimen_table": "reports.data_frames",
    "population_table": "reports.data_frames",
    "export_onnx": "export.files",
    "keep_freed_memory": "compute.allocator",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'jaxvir' has no attribute '{name}'")
    return getattr(import_module(f"jaxvir.{_PUBLIC[name]}"), name)
