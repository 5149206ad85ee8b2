"""A fitted scan: find, measure, name."""

from dataclasses import dataclass, replace

import numpy as np

from jaxvir.core.arrays import Arrays, under
from jaxvir.core.output import Output
from jaxvir.heads.kernel import KernelHead
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods.base import Predictor
from jaxvir.methods.frozen import backbone_weights
from jaxvir.methods.scan.settings import ScanLearnt, ScanSettings
from jaxvir.methods.scan.survey import Survey, Surveyor
from jaxvir.particles.naming.close_ups import Begun, Describer
from jaxvir.particles.naming.namer import Namer

FINDER, HEAD, TUNED = "finder/", "head/", "tuned/"  # prefixes of the arrays' names


@dataclass(frozen=True)
class Candidates:
    """All that is kept of a micrograph."""

    survey: Survey
    description: Begun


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

    def admit(self, micrograph: Micrograph) -> None:
        """Refuse a pixel size that is not served, or begin compiling, in the order that the networks are needed."""
        self.served.check(micrograph.pixel_size_nm)
        self.surveyor.finder.compile_meanwhile(micrograph)
        self.describer.compile_meanwhile()

    def prepare(self, micrograph: Micrograph) -> Candidates:
        self.admit(micrograph)
        return self.describe(self.surveyor(micrograph), micrograph)

    def describe(self, found: Survey, micrograph: Micrograph) -> Candidates:
        return Candidates(found, self.describer.begun(found.close_ups(micrograph, self.describer.settings)))

    def likenesses(self, prepared: list[Candidates]) -> list[np.ndarray]:
        return list(map(self.namer.likeness, self.describer.finished([own.description for own in prepared])))

    def named(self, found: Survey, likeness: np.ndarray) -> Output:
        return named(self.namer, found, likeness)

    def infer(self, prepared: list[Candidates]) -> list[Output]:
        return list(map(self.named, (own.survey for own in prepared), self.likenesses(prepared)))
