"""Finding and choosing the models in a folder."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from jaxvir.core.errors import JaxvirError, UsageError
from jaxvir.methods.registry import OTHER_DESIGNS
from jaxvir.models.model import Model
from jaxvir.storage.checkpoint import CARD


def model_folders(checkpoints: Path) -> list[Path]:
    """A folder of models, or one model's own folder. A model that has lost its card counts, so that it is reported."""
    if (checkpoints / CARD).exists():
        return [checkpoints]
    folders = (folder for folder in sorted(checkpoints.glob("*/")) if not folder.name.startswith("."))
    return [folder for folder in folders if (folder / CARD).exists() or any(folder.glob("arrays-*"))]


def _is_called(folder: Path, name: str) -> bool:
    return name == folder.name or fnmatchcase(folder.name, name)


def load_models(
    checkpoints: Path | str,
    names: Sequence[str] = (),
    method_name: str | None = None,
    archs: Sequence[str] = (),
    *,
    deferred: bool = False,
) -> list[Model]:
    """The finished models in a folder. `names` may hold wildcards; the method and architectures narrow the choice."""
    folders = model_folders(Path(checkpoints))
    if not folders:
        raise JaxvirError(
            f"There is no finished model in {checkpoints}. Run `jaxvir fit`, or point --checkpoints at one."
        )
    available = ", ".join(folder.name for folder in folders)
    for name in names:
        if not any(_is_called(folder, name) for folder in folders):
            raise UsageError(f"No model in {checkpoints} is called '{name}'. It holds: {available}.")
    if names:
        folders = [folder for folder in folders if any(_is_called(folder, name) for name in names)]

    def suits(folder: Path) -> bool:
        card = Model(folder, deferred=True).card
        method = OTHER_DESIGNS.get(card.method, card.method)
        return method_name in (None, method) and (not archs or any(arch in archs for arch in card.settings.archs))

    if method_name or archs:
        folders = list(filter(suits, folders))
    if not folders:
        raise UsageError(f"No model in {checkpoints} has that method and architecture. It holds: {available}.")
    if not names:  # a taught model stands for those that it was taught from
        models = [Model(folder, deferred=True) for folder in folders]
        extended = {version for model in models for version in model.card.taught_from}
        folders = [model.folder for model in models if model.version not in extended]
    return [Model(folder, deferred=deferred) for folder in folders]
