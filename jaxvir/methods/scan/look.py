"""The second look: a frozen backbone's description of each particle, ring by ring from its centre."""

from collections.abc import Sequence

import numpy as np

from jaxvir import runtime
from jaxvir.backbones.weights import Arrays
from jaxvir.images.preprocess import canonical, standardised
from jaxvir.methods import frozen
from jaxvir.methods.scan.distort import distort, random_turn
from jaxvir.methods.scan.field import Field
from jaxvir.programs import Program

SIZE = 96
# Radius and width in half-sides. The corners, which show mostly the specimen's background, are left out.
_RINGS = [[(0, 0.17), (0.33, 0.17), (0.55, 0.3)]] * 3
_BATCH = 4  # most fields hold few particles


def close_up(field: Field, place: np.ndarray) -> np.ndarray:
    return canonical(standardised(field.look.window(place, SIZE)))


def distorted_close_up(field: Field, place: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    window = field.look.window(place + rng.normal(0, 3, 2), SIZE, random_turn(rng))
    return standardised(distort((window - window.mean()) / (window.std() + 1e-6), rng))


class Look:
    def __init__(self, arch: str, arrays: Arrays) -> None:
        weights = frozen.backbone_weights(arch, arrays)
        self.network = Program("jaxvir.backbones.features:centred_statistics", weights, arch=arch, rings=_RINGS)
        self.network.batch = _BATCH if runtime.on_cpu() else None

    def blocks(self, close_ups: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self.network(close_ups)
