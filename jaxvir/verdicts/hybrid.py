"""Several models as one, by the hybrid paper's weighted mean of their probabilities (equations 4 to 7)."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import jax
import numpy as np
from jax import Array

from jaxvir.core.calibration import Calibration, softmax
from jaxvir.core.errors import JaxvirError, UsageError
from jaxvir.core.output import Output
from jaxvir.models.model import Model
from jaxvir.verdicts.calibration import fit_calibration, with_members_limit
from jaxvir.verdicts.statuses import Verdicts, judge

_DISAGREEMENT = "some of the models see no particles of a kind that they know"


def _fuse_one(logits: Array, weights: Array) -> Array:
    return jax.numpy.matmul(weights, jax.nn.softmax(logits), precision="highest")


# From (images, models, classes) logits and a weight a model, to (images, classes) probabilities.
fuse = jax.jit(jax.vmap(_fuse_one, in_axes=(0, None)))


def _check_same(models: Sequence[Model], difference: str, key: Callable[[Model], Hashable]) -> None:
    alike = defaultdict(list)
    for model in models:
        alike[key(model)].append(model.name)
    if len(alike) > 1:
        choices = "".join(f"\n  --models '{','.join(names)}'" for names in alike.values())
        raise JaxvirError(f"These models were fitted {difference}, so they cannot be used together. Choose:{choices}")


def check_alike(models: Sequence[Model]) -> None:
    _check_same(models, "on different classes", lambda model: tuple(model.classes))
    _check_same(models, "on different data or splits", lambda model: model.card.data.split_id)


class Hybrid:
    """Weights and calibration come from the members' stored validation results. A hybrid of one is that model."""

    def __init__(self, models: Sequence[Model], fusion: str = "weighted") -> None:
        if fusion not in ("equal", "weighted"):
            raise UsageError(f"A hybrid is equal or weighted, not '{fusion}'.")
        check_alike(models)
        self.models, self.classes = list(models), models[0].classes
        self.name = f"hybrid-{fusion}" if len(models) > 1 else models[0].name
        merit = np.array([model.card.validation_scores.macro_f1 for model in models])
        self.weights = np.full(len(models), 1 / len(models))
        if fusion == "weighted" and merit.any():
            self.weights = merit / merit.sum()
        self.calibration = models[0].calibration
        if len(models) > 1:
            self.calibration = with_members_limit(self._calibrate(), [own.calibration for own in models], self.weights)

    def _calibrate(self) -> Calibration:
        outputs = self.combine([model.validation_outputs for model in self.models])
        # Failing any image with particles, the members' raw scores must serve.
        rows = [row for row, output in enumerate(outputs) if not output.empty] or range(len(outputs))
        settings = [model.card.settings for model in self.models]
        return fit_calibration(
            np.array([outputs[row].logits for row in rows]),
            np.array([outputs[row].novelty for row in rows]),
            np.array([self.models[0].card.validation_images[row].label for row in rows]),
            raw=all(own.is_paper for own in settings),
            families_of=self.classes if any(own.names_families for own in settings) else None,
        )

    def combine(self, outputs: Sequence[Sequence[Output]]) -> list[Output]:
        """The hybrid's own output for each image, from each member's outputs for the same images."""
        if len(self.models) == 1:
            return list(outputs[0])
        tempered, unusualness = [], []
        for model, own in zip(self.models, outputs, strict=True):
            own_logits = [_as_one_of(len(self.models), output) for output in own]
            tempered.append(np.array(own_logits, float) / model.calibration.temperature)
            unusualness.append(model.calibration.unusualness(np.array([output.novelty for output in own])))
        logits = np.log(np.asarray(fuse(np.stack(tempered, 1), self.weights), float) + 1e-30)
        return list(map(_joined, logits, self.weights @ unusualness, zip(*outputs, strict=True)))

    def judge(self, outputs: Sequence[Sequence[Output]]) -> Verdicts:
        """From each member's outputs for the same images."""
        return judge(self.combine(outputs), self.calibration, self.classes)


def _as_one_of(members: int, output: Output) -> np.ndarray:
    """Its logits. Each member has its own look at a filament, but all measure the same length, which counts once."""
    return output.logits - (1 - 1 / members) * np.array(output.by_length or 0)


def _joined(logits: np.ndarray, novelty: float, members: Sequence[Output]) -> Output:
    """Members that look for particles vote on whether there are any, of a known kind, and half of them can doubt.

    Any other member's doubt is the hybrid's. The particles are those of the member that agrees best with the verdict.
    """
    scans = [output for output in members if output.particles is not None]
    label, half = logits.argmax(), len(scans) / 2
    empty = sum(scan.empty for scan in scans) > half
    unidentified = sum(scan.unidentified or scan.empty for scan in scans) > half and not empty

    def agreement(output: Output) -> tuple[bool, bool, float]:
        return output.empty == empty, output.unidentified == unidentified, softmax(output.logits)[label]

    sceptics = [scan for scan in scans if scan.doubts or scan.unidentified or scan.empty]
    doubts = [doubt for output in members if output.particles is None for doubt in output.doubts]
    if sceptics and len(sceptics) >= half:
        doubts += max(sceptics, key=agreement).doubts or [_DISAGREEMENT] * (not (empty or unidentified))
    return replace(
        max(scans or members[:1], key=agreement),
        logits=logits,
        novelty=float(novelty),
        unidentified=unidentified,
        doubts=tuple(dict.fromkeys(doubts)),
    )
