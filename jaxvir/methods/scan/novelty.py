"""How unlike every known kind a field's particles are."""

import numpy as np

from jaxvir.backbones.weights import Arrays
from jaxvir.methods.ridge import squared_distances, unit_length

_DIMENSIONS = 256


def fit_novelty(points: np.ndarray, labels: np.ndarray) -> Arrays:
    """The main directions of the features, scaled so that each class's own scatter is a unit ball."""
    from sklearn.utils.extmath import randomized_svd

    main = randomized_svd(points, min(_DIMENSIONS, len(points) // 8), n_iter=3, random_state=0)[2].T
    reduced = points @ main
    means = np.stack([reduced[labels == label].mean(0) for label in range(labels.max() + 1)])
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((reduced - means[labels]).T)))
    whitening = axes / np.sqrt(variances + 0.01 * variances.mean())
    return {"projection": (main @ whitening).astype(np.float32), "means": (means @ whitening).astype(np.float32)}


def novelty(fitted: Arrays, points: np.ndarray, weights: np.ndarray) -> float:
    """The particles' Mahalanobis distance from the nearest class, plus the angle by which their mean misses one.

    The first catches unusual particles. The second catches ordinary-looking ones that fall between the classes.
    """
    whitened, means = points @ fitted["projection"], fitted["means"]
    distance = np.sqrt((weights @ squared_distances(whitened, means)).min() / means.shape[1])
    return float(2 * distance + squared_distances(unit_length(weights[None] @ whitened), unit_length(means)).min())
