"""The close-ups that a marked particle is learnt from."""

import numpy as np

from jaxvir.core.particles import Particle
from jaxvir.particles.distort import distort
from jaxvir.particles.naming.close_ups import CloseUpSettings
from jaxvir.particles.naming.crops import crops_of
from jaxvir.particles.naming.examples import turned

# These bound the time, and the size of the head.
MOST_PARTICLES = 200  # of one label
_MOST_VIEWS, _VIEWS_A_LABEL = 8, 240


def view_count(particles: int) -> int:
    """For each, when a label has this many."""
    return min(max(_VIEWS_A_LABEL // particles, 1), _MOST_VIEWS)


def views_of(
    grey: np.ndarray, particle: Particle, pixel_nm: float, settings: CloseUpSettings, count: int
) -> np.ndarray:
    """(count, size, size), each turned another way, and every other one as another day would show it.

    They depend only on the particle, so that a new mark leaves the others' alone.
    """
    rng = np.random.default_rng([abs(round(particle.x)), abs(round(particle.y))])
    crops = list(crops_of(grey, particle, pixel_nm, settings))
    windows = (turned(crops[view % len(crops)], settings.working_size, rng)[0] for view in range(count))
    return np.stack([settings.close_up(distort(own, rng) if view % 2 else own) for view, own in enumerate(windows)])
