"""Distances between feature vectors."""

import numpy as np


def squared_distances(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """From (points, features) and (landmarks, features) to (points, landmarks)."""
    xp = points.__array_namespace__()  # NumPy, or JAX while a head is traced for export
    point_lengths, landmark_lengths = (xp.einsum("nd,nd->n", rows, rows) for rows in (points, landmarks))
    return xp.maximum(point_lengths[:, None] + landmark_lengths - 2 * points @ landmarks.T, 0)


def unit_length(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)


def nearest(squared: np.ndarray, excluded: np.ndarray | None = None) -> np.ndarray:
    """Each point's distance from its nearest landmark. Those `excluded` for it count only if it has no other."""
    if excluded is not None:
        squared = np.where(excluded & ~excluded.all(1, keepdims=True), np.inf, squared)
    return np.sqrt(squared.min(1))
