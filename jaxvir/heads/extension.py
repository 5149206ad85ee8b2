"""Adding examples and columns to a kernel head, without the data that it was fitted on.

A Gaussian process learns what the head gets wrong on the new examples. The head's landmarks were training examples, so
they stand in for that data: the process is also told that nothing changes at them.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jaxvir.heads.kernel import KernelHead, as_stored

# Variances of the noise. A new example counts for more, since it is from the laboratory where the head will be used.
_AT_LANDMARKS, _AT_EXAMPLES = 0.1, 0.005


@dataclass(frozen=True)
class Extension:
    old: KernelHead  # with the new columns, which are zero
    points: np.ndarray  # (examples, features), scaled
    through_landmarks: np.ndarray  # (landmarks, examples): the landmarks' account of each example
    precision: np.ndarray  # (examples, examples)
    weights: np.ndarray  # (examples, columns)

    @cached_property
    def _landmarks(self) -> np.ndarray:
        return np.vstack([self.old.landmarks, self.points])

    def head(self, without: np.ndarray | None = None) -> KernelHead:
        """`without` is a mask of examples to leave out, which takes no new factorisation."""
        weights = self.weights
        if without is not None:
            own = self.precision[np.ix_(without, without)]
            weights = weights - self.precision[:, without] @ np.linalg.solve(own, weights[without])
        dual = np.vstack([self.old.dual - self.through_landmarks @ weights, weights])
        return replace(self.old, landmarks=self._landmarks, dual=dual.astype(np.float32))


class Extender:
    """The costly step depends only on the head, and is done once."""

    def __init__(self, head: KernelHead) -> None:
        from scipy import linalg

        self.head = head
        kernel = self._kernel(head.landmarks).astype(float)
        self._factor = linalg.cho_factor(kernel + _AT_LANDMARKS * np.eye(len(kernel)), check_finite=False)

    def _kernel(self, points: np.ndarray, head: KernelHead | None = None) -> np.ndarray:
        return np.exp(-self.head.gamma * (head or self.head).distances(points))

    def extended(self, dual: np.ndarray, features: np.ndarray, targets: np.ndarray) -> Extension:
        """`dual` is the head's own, laid out in the columns of the (examples, columns) `targets`."""
        from scipy import linalg

        points = as_stored(self.head.scaling(features))
        to_landmarks = self._kernel(points).astype(float)
        through_landmarks = linalg.cho_solve(self._factor, to_landmarks.T, check_finite=False)
        unexplained = self._kernel(points, replace(self.head, landmarks=points)) - to_landmarks @ through_landmarks
        precision = linalg.inv(unexplained + _AT_EXAMPLES * np.eye(len(points)), check_finite=False)
        weights = precision @ (targets - to_landmarks @ dual)
        return Extension(replace(self.head, dual=dual), points, through_landmarks, precision, weights)
