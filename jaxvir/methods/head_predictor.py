"""What the fitted methods on frozen backbones share."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from jaxvir.core.arrays import Arrays
from jaxvir.core.output import Output
from jaxvir.core.parallel import chunks
from jaxvir.heads.ridge import ROWS_AT_ONCE
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods.base import Predictor
from jaxvir.methods.doubt import Doubt, Prepared, WholeImageLearnt
from jaxvir.methods.frozen import Extractor

if TYPE_CHECKING:
    from jaxvir.data.dataset import Dataset, Rows


class HeadPredictor(Predictor):
    """An extractor with a fitted head."""

    def __init__(self, extractor: Extractor, learnt: WholeImageLearnt, arrays: Arrays) -> None:
        self.extractor, self.batch = extractor, extractor.batch
        self._doubt = Doubt(learnt, arrays) if learnt.knows_textures else None

    @abstractmethod
    def classify(self, features: np.ndarray) -> list[Output]:
        """From (images, features)."""

    def prepare(self, micrograph: Micrograph) -> Prepared:
        return Prepared.of(self.extractor.prepare(micrograph), micrograph, self._doubt)

    def infer(self, prepared: list[Prepared]) -> list[Output]:
        features = self.extractor.extract([image.input for image in prepared])
        outputs = self.classify(features)
        return self._doubt.added_to(outputs, features, prepared) if self._doubt else outputs

    def on_dataset(self, dataset: Dataset, rows: Rows) -> list[Output]:
        outputs = []
        for part in chunks(rows, ROWS_AT_ONCE):
            features = self.extractor.on_dataset(dataset, part)
            own = self.classify(features)
            outputs += self._doubt.added_to_rows(own, features, dataset, part) if self._doubt else own
        return outputs
