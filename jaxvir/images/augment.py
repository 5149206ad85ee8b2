"""Random views of a square training image."""

import math

import cv2
import numpy as np


def _crop(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The sides and the centre's offset, as fractions, of a crop with 80% to 100% of the area."""
    for _ in range(10):
        area, aspect = rng.uniform(0.8, 1), math.exp(rng.uniform(-1, 1) * math.log(4 / 3))
        sides = np.sqrt([area * aspect, area / aspect])
        if sides.max() <= 1:
            return sides, rng.uniform(-0.5, 0.5, 2) * (1 - sides)
    return np.ones(2), np.zeros(2)


def random_view(image: np.ndarray, rng: np.random.Generator, *, paper: bool) -> np.ndarray:
    """Flips, a rotation of up to 15 degrees and a resized crop, in one resampling.

    The paper's rotation leaves black corners. Ours mirrors the image into them, and adds the quarter turns.
    """
    size = len(image)
    angle = math.radians(rng.uniform(-15, 15) + (0 if paper else 90 * rng.integers(4)))
    turn = rng.choice([-1, 1], (2, 1)) * np.array(
        [[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]
    )
    sides, offset = _crop(rng)
    centre = np.full(2, (size - 1) / 2)
    linear = turn * sides
    matrix = np.column_stack([linear, centre + turn @ offset * size - linear @ centre])
    border = cv2.BORDER_CONSTANT if paper else cv2.BORDER_REFLECT
    kernel = cv2.INTER_LINEAR if paper else cv2.INTER_CUBIC  # cubic keeps the grain that prediction will see
    return cv2.warpAffine(image, matrix, (size, size), flags=kernel | cv2.WARP_INVERSE_MAP, borderMode=border)
