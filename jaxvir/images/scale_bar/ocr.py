"""Lines of text in a small picture, through RapidOCR, whose package holds its models."""

import threading
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

from jaxvir.core.telemetry import turn_off_telemetry
from jaxvir.images.box import Box

_lock = threading.Lock()  # the engine keeps each call's options on itself


@dataclass(frozen=True)
class Text:
    words: str
    confidence: float


@cache
def _engine() -> Any:
    turn_off_telemetry()
    from rapidocr import RapidOCR

    return RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.use_cls": False,  # a label that is upside down is better left unread
            "Global.use_vertical_padding": False,
            "Det.limit_type": "max",  # the default enlarges a small picture many times over
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,  # files are already read on every core
        }
    )


def find_lines(picture: np.ndarray) -> list[Box]:
    """Where there is text in (height, width) bytes."""
    with _lock:
        found = _engine()(cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR), use_det=True, use_rec=False)
    corners = getattr(found, "boxes", None)
    return [] if corners is None else [Box(*map(int, (*four.min(0), *four.max(0)))) for four in corners]


def read_line(picture: np.ndarray) -> Text:
    """What the one line in (height, width) bytes says."""
    with _lock:
        found = _engine()(cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR), use_det=False, use_rec=True)
    return Text(found.txts[0], float(found.scores[0])) if getattr(found, "txts", None) else Text("", 0.0)
