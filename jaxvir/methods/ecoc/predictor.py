"""A fitted ECOC classifier."""

import numpy as np

from jaxvir.core.arrays import Arrays, under
from jaxvir.core.output import Output, outputs_from
from jaxvir.heads.distances import nearest, squared_distances
from jaxvir.heads.scaling import Scaling
from jaxvir.methods.ecoc.classifier import Classifier
from jaxvir.methods.ecoc.extractor import EcocExtractor, chosen_blocks
from jaxvir.methods.ecoc.settings import EcocLearnt, EcocSettings
from jaxvir.methods.head_predictor import HeadPredictor


class EcocPredictor(HeadPredictor):
    def __init__(self, settings: EcocSettings, learnt: EcocLearnt, arrays: Arrays) -> None:
        super().__init__(EcocExtractor(settings, arrays), learnt, arrays)
        head = under("head/", arrays)
        self._settings, self._scaling, self._training_points = settings, Scaling.from_arrays(head), head["points"]
        self._classifier = Classifier(settings, learnt, head["labels"])
        self._classifier.restore(head)

    def classify(self, features: np.ndarray) -> list[Output]:
        chosen = np.hstack(chosen_blocks(features, self._settings))
        points = self._scaling(chosen[:, : self._training_points.shape[1]])  # without doubt's, which follow
        distances = squared_distances(points, self._training_points)
        return outputs_from(self._classifier.logits(points, distances), nearest(distances))
