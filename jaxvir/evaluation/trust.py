"""How far a model's statuses and probabilities can be believed."""

from collections.abc import Sequence

import numpy as np

from jaxvir.core import metrics
from jaxvir.verdicts.statuses import VOUCHED, Verdicts


def trust_scores(verdicts: Verdicts, truth: np.ndarray, classes: Sequence[str]) -> dict[str, float]:
    """By their published names."""
    statuses, answered = verdicts.statuses, verdicts.answered
    right_class = right_family = verdicts.guesses == truth
    scores = {"ok_share": float(np.mean(statuses == "ok"))}
    if answered.any():
        scores["calibration_error"] = metrics.calibration_error(verdicts.probabilities[answered], truth[answered])
    found = verdicts.taxonomy.by_morphology(classes, verdicts.probabilities)
    actual = verdicts.taxonomy.by_morphology(classes, np.eye(len(classes))[truth])
    if found and actual:
        right_family = answered & (found.probabilities.argmax(1) == actual.probabilities.argmax(1))
        scores["morphology_accuracy"] = float(right_family.mean())
    vouched = np.isin(statuses, VOUCHED)
    wrong = vouched & ~np.where(statuses == "ok", right_class, right_family)
    return scores | {
        "vouched_share": float(vouched.mean()),
        "vouched_error": float(wrong.sum() / max(vouched.sum(), 1)),
    }
