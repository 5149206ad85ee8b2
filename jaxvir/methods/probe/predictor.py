"""A fitted probe."""

import numpy as np

from jaxvir.core.arrays import Arrays, under
from jaxvir.core.output import Output, outputs_from
from jaxvir.heads.distances import nearest
from jaxvir.heads.kernel import KernelHead
from jaxvir.methods.doubt import WholeImageLearnt
from jaxvir.methods.head_predictor import HeadPredictor
from jaxvir.methods.probe.extractor import ProbeExtractor
from jaxvir.methods.probe.settings import ProbeSettings


def classify(head: KernelHead, features: np.ndarray) -> list[Output]:
    distances = head.distances(head.scaling(features[:, : head.landmarks.shape[1]]))
    return outputs_from(head.scores(distances), nearest(distances))


class ProbePredictor(HeadPredictor):
    def __init__(self, settings: ProbeSettings, learnt: WholeImageLearnt, arrays: Arrays) -> None:
        super().__init__(ProbeExtractor(settings, arrays, describes=learnt.knows_textures), learnt, arrays)
        self.head = KernelHead.from_arrays(under("head/", arrays))

    def classify(self, features: np.ndarray) -> list[Output]:
        return classify(self.head, features)
