"""Which networks a model has, or why it cannot be exported."""

from jaxvir.core.errors import JaxvirError, UsageError
from jaxvir.export.network import Network
from jaxvir.export.particles import finder_network, namer_network
from jaxvir.export.whole_image import finetune_network, probe_network
from jaxvir.methods.finetune.predictor import FinetunePredictor
from jaxvir.methods.probe.predictor import ProbePredictor
from jaxvir.methods.scan.predictor import ScanPredictor
from jaxvir.models.model import Model
from jaxvir.verdicts.hybrid import Hybrid

_REFUSALS = {
    "ecoc": "an ecoc model's moments and learners are not a network. Fit a probe or a finetune",
    "ring_scan": "it is a scan from an earlier release, of another design. Fit it again with --overwrite",
}


def only_member(hybrid: Hybrid) -> Model:
    if len(hybrid.models) > 1:
        choices = "".join(f"\n  --models '{model.name}'" for model in hybrid.models)
        raise UsageError(
            f"A hybrid's models are exported one at a time, since each has its own input. Choose:{choices}"
        )
    return hybrid.models[0]


def networks_of(model: Model) -> list[Network]:
    """The one that gives probabilities comes first."""
    card = model.card
    if card.method in _REFUSALS:
        raise _refusal(model, _REFUSALS[card.method])
    match model.predictor:
        case ScanPredictor() as scan:
            return [namer_network(scan.describer, scan.namer), finder_network(scan.surveyor.finder)]
        case FinetunePredictor() as finetune:
            return [finetune_network(card, finetune)]
        case ProbePredictor() if card.settings.moments:
            raise _refusal(model, "its Chebyshev moments are not a network. Fit it without --moments")
        case ProbePredictor() as probe:
            return [probe_network(card, probe)]
    raise _refusal(model, f"its method, {card.method}, has no ONNX form")


def _refusal(model: Model, why: str) -> JaxvirError:
    return JaxvirError(f"Cannot export {model.name}: {why}.")
