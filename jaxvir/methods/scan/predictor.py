"""A fitted scan: find, measure, name."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from jaxvir.core.arrays import Arrays, under
from jaxvir.core.output import Output
from jaxvir.heads.kernel import KernelHead
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods.base import Predictor
from jaxvir.methods.frozen import backbone_weights
from jaxvir.methods.scan.settings import ScanLearnt, ScanSettings
from jaxvir.methods.scan.survey import Survey, Surveyor
from jaxvir.particles.naming.close_ups import BATCH, Describer
from jaxvir.particles.naming.namer import Namer

FINDER, HEAD, TUNED = "finder/", "head/", "tuned/"  # prefixes of the arrays' names


@dataclass(frozen=True)
class Candidates:
    """All that is kept of a micrograph. Its last few close-ups wait to share a batch with those of others."""

    survey: Survey
    features: list[np.ndarray]
    waiting: list[np.ndarray]


def named(namer: Namer, found: Survey, likeness: np.ndarray) -> Output:
    output = namer.name(found.finds, likeness, found.pixel_size_nm, found.inverted)
    return replace(output, notes=found.notes, area_um2=found.area_um2)


class ScanPredictor(Predictor):
    batch = 4

    def __init__(self, settings: ScanSettings, learnt: ScanLearnt, arrays: Arrays) -> None:
        (arch,) = settings.archs
        self.served = settings.served
        self.surveyor = Surveyor(under(FINDER, arrays), learnt.finder, learnt.measure)
        self.describer = Describer(arch, under(TUNED, arrays) or backbone_weights(arch, arrays), learnt.close_ups)
        self.namer = Namer(KernelHead.from_arrays(under(HEAD, arrays)), learnt.sizes, learnt.namer)

    def prepare(self, micrograph: Micrograph) -> Candidates:
        self.served.check(micrograph.pixel_size_nm)
        return self.describe(self.surveyor(micrograph), micrograph)

    def describe(self, found: Survey, micrograph: Micrograph) -> Candidates:
        features, waiting = [], []
        for views in found.close_ups(micrograph, self.describer.settings):
            waiting.append(views)
            if len(waiting) == BATCH:
                features += self.describer.features(waiting)
                waiting = []
        return Candidates(found, features, waiting)

    def likenesses(self, prepared: list[Candidates]) -> list[np.ndarray]:
        last = iter(self.describer.features([close_up for own in prepared for close_up in own.waiting]))
        return [self.namer.likeness([*own.features, *islice(last, len(own.waiting))]) for own in prepared]

    def named(self, found: Survey, likeness: np.ndarray) -> Output:
        return named(self.namer, found, likeness)

    def infer(self, prepared: list[Candidates]) -> list[Output]:
        return list(map(self.named, (own.survey for own in prepared), self.likenesses(prepared)))
