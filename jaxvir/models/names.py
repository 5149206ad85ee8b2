"""A model's name, which is its folder's."""

import re

from jaxvir.core.card import Settings
from jaxvir.core.errors import UsageError
from jaxvir.formats.escapes import NOT_UTF8

_UNSAFE = rf'[\\/:*?"<>|,\x00-\x1f{NOT_UTF8}]'  # in a file's name on some system, or in a list of models
_NOT_ON_WINDOWS = r"(con|prn|aux|nul|com[1-9]|lpt[1-9])(\..*)?|.*[. ]"
_MAX_BYTES = 230  # leaves room, in a file's name of 255, for what locks and reports add


def default_name(data_name: str, method: str, settings: Settings) -> str:
    return safe_name(data_name, "-".join(filter(None, (method, "+".join(settings.archs), *settings.tags))))


def safe_name(data_name: str, ending: str) -> str:
    data_name = re.sub(_UNSAFE, "_", data_name).encode()[: _MAX_BYTES - len(ending) - 1].decode(errors="ignore")
    return "-".join(filter(None, (data_name, ending))).lstrip(".")


def check_name(name: str) -> None:
    if not name or re.search(rf"{_UNSAFE}|^\.|^hybrid-", name) or len(name.encode()) > _MAX_BYTES:
        raise UsageError(
            f"--name is a plain folder name of up to {_MAX_BYTES} bytes, and does not start with '.' or 'hybrid-'."
        )
    if re.fullmatch(_NOT_ON_WINDOWS, name, re.IGNORECASE):
        raise UsageError(f"Windows could not open a model called '{name}'. Choose another --name.")
