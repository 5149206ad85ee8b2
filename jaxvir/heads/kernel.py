"""A head with a Gaussian kernel, whose width is chosen by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxvir.core.arrays import Arrays
from jaxvir.core.parallel import chunks
from jaxvir.heads import ridge
from jaxvir.heads.balance import balanced_sample
from jaxvir.heads.distances import squared_distances
from jaxvir.heads.scaling import Scaling

_GAMMAS = (0.1, 0.3)
_STORED_TYPE = np.float16  # of the landmarks, which are most of a head's size


@dataclass(frozen=True)
class KernelHead:
    scaling: Scaling
    landmarks: np.ndarray  # (landmarks, features), scaled
    gamma: float
    dual: np.ndarray  # (landmarks, classes)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "KernelHead":
        landmarks = arrays["landmarks"].astype(np.float32)
        return cls(Scaling.from_arrays(arrays), landmarks, arrays["gamma"].item(), arrays["dual"])

    def arrays(self) -> Arrays:
        return self.scaling.arrays() | {
            "landmarks": self.landmarks.astype(_STORED_TYPE),
            "gamma": np.array([self.gamma], np.float32),
            "dual": self.dual,
        }

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """From (rows, features), not yet scaled, to their scores."""
        return self.scores(self.distances(self.scaling(features)))

    def distances(self, points: np.ndarray) -> np.ndarray:
        """From scaled (rows, features) to (rows, landmarks), squared."""
        return squared_distances(points, self.landmarks)

    def scores(self, distances: np.ndarray) -> np.ndarray:
        """(rows, classes)."""
        xp = distances.__array_namespace__()  # NumPy, or JAX while it is traced for export
        kernel = xp.exp(-self.gamma * distances)
        # A row's entries are nearly equal, and the weights large and of both signs. Summed as they are, in float32,
        # they would lose the third decimal, and differently in each library.
        level = kernel.mean(1, keepdims=True)
        return (kernel - level) @ self.dual + level * self.dual.sum(0, dtype=float).astype(self.dual.dtype)


def as_stored(landmarks: np.ndarray) -> np.ndarray:
    """So that a head is solved for what is saved."""
    return landmarks.astype(_STORED_TYPE).astype(np.float32)


class KernelFit(NamedTuple):
    head: KernelHead
    out_of_fold: np.ndarray  # (rows, classes) scores
    distances: np.ndarray  # (rows, landmarks), squared
    landmark_rows: np.ndarray
    heads_without: dict[int, KernelHead]  # by the fold whose labels each has not seen


def fit_kernel_head(
    features: np.ndarray,
    widths: Sequence[int],
    labels: np.ndarray,
    folds: np.ndarray,
    classes: int,
    seed: int,
    most_landmarks: int = ridge.MAX_LANDMARKS,
    gammas: Sequence[float] = _GAMMAS,
) -> KernelFit:
    """The (rows, features) array is scaled in place."""
    scaling = Scaling.fit(features, widths)
    scaling.apply_in_place(features)
    rows = balanced_sample(labels, most_landmarks, seed)
    features[rows] = as_stored(features[rows])
    landmarks = features[rows]
    distances = np.concatenate([squared_distances(part, landmarks) for part in chunks(features, ridge.ROWS_AT_ONCE)])
    solutions = {gamma: ridge.solve(np.exp(-gamma * distances), rows, labels, folds, classes) for gamma in gammas}
    gamma = min(solutions, key=lambda gamma: solutions[gamma].loss)
    best = solutions[gamma]
    heads_without = {fold: KernelHead(scaling, landmarks, gamma, dual) for fold, dual in best.duals_without.items()}
    return KernelFit(KernelHead(scaling, landmarks, gamma, best.dual), best.out_of_fold, distances, rows, heads_without)
