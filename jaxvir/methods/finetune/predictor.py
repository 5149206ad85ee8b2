"""A fine-tuned model."""

import numpy as np

from jaxvir.compute import machine
from jaxvir.compute.programs import Program
from jaxvir.core.arrays import Arrays, under
from jaxvir.core.output import Output, outputs_from
from jaxvir.heads.distances import nearest, squared_distances, unit_length
from jaxvir.heads.scaling import Scaling
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.preprocess import paper_image, whole_image
from jaxvir.methods.base import Predictor
from jaxvir.methods.doubt import Doubt, Prepared
from jaxvir.methods.finetune.settings import FinetuneLearnt, FinetuneSettings, NetworkSettings


def network_input(micrograph: Micrograph, settings: FinetuneSettings) -> np.ndarray:
    """(size, size)."""
    return paper_image(micrograph, settings.size) if settings.paper else whole_image(micrograph, settings.size)


def classifier(network: NetworkSettings, weights: Arrays) -> Program:
    """Maps inputs to their logits, and to the blocks of their texture."""
    return Program("jaxvir.methods.finetune.network:logits_and_texture", weights, network=network)


class FinetunePredictor(Predictor):
    def __init__(self, settings: FinetuneSettings, learnt: FinetuneLearnt, arrays: Arrays) -> None:
        self._settings, self._network = settings, settings.network(learnt.head_reads)
        self.batch, weights = machine.batch_size(settings.size**2), under("weights/", arrays)
        self._doubt = Doubt(learnt, arrays) if learnt.knows_textures else None
        if self._doubt:
            self.program = classifier(self._network, weights)
        else:
            self.program = Program("jaxvir.methods.finetune.network:classify", weights, network=self._network)
            self._known = under("known/", arrays)

    def prepare(self, micrograph: Micrograph) -> Prepared:
        return Prepared.of(network_input(micrograph, self._settings), micrograph, self._doubt)

    def _from_nearest_known(self, features: np.ndarray) -> np.ndarray:
        points = unit_length(Scaling.from_arrays(self._known)(features))
        return nearest(squared_distances(points, self._known["points"].astype(np.float32)))

    def infer(self, prepared: list[Prepared]) -> list[Output]:
        logits, features = self.program([image.input for image in prepared])
        if self._doubt is None:
            return outputs_from(logits, self._from_nearest_known(features))
        outputs = [Output(own, novelty=0) for own in logits]
        return self._doubt.added_to(outputs, np.hstack(features), prepared)

    def activation_map(self, micrograph: Micrograph, label: int) -> np.ndarray:
        name = "jaxvir.methods.finetune.network:activation_maps"
        program = Program(name, self.program.weights, network=self._network)
        (maps,) = program([network_input(micrograph, self._settings)])
        return maps[..., label] - maps.mean(-1)
