"""Writing a model's networks, each with its description."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import msgspec

from jaxvir.core.errors import UsageError
from jaxvir.core.progress import log
from jaxvir.export import graphs
from jaxvir.export.choosing import networks_of, only_member
from jaxvir.export.network import Network, Tensor
from jaxvir.models.model import Model
from jaxvir.reports.ownership import Ownership
from jaxvir.verdicts.panel import Panel
from jaxvir.workflows.predict import choose_panel

_SUFFIX = ".onnx"
_READING = (
    "The preprocessing starts from a micrograph's grey pixels as float32, without any caption or data bar. Colour is "
    "0.299 R + 0.587 G + 0.114 B. Each value in the metadata is JSON. A research tool, not a diagnostic device."
)


@dataclass(frozen=True)
class ExportedFile:
    path: Path
    role: str  # classifier, namer or finder
    purpose: str
    images: Tensor
    outputs: tuple[Tensor, ...]
    preprocessing: tuple[str, ...]
    left_out: tuple[str, ...]


@dataclass(frozen=True)
class _Plan:
    path: Path
    model: Model
    network: Network
    only_unscaled: bool = False  # `predict` turns to this model only where the pixel size is unknown

    def described(self, graph: bytes) -> bytes:
        import onnx

        network, card = self.network, self.model.card
        metadata = {
            "jaxvir": version("jaxvir"),
            "model": self.model.name,
            "trained_on": card.data.name,
            "role": network.role,
            "classes": card.classes,
            "input": network.images._asdict(),
            "outputs": [output._asdict() for output in network.outputs],
            "preprocessing": [step.as_json() for step in network.preprocessing],
            "left_out": network.left_out,
            **network.more_metadata,
        }
        proto = onnx.load_from_string(graph)
        proto.doc_string = _READING
        onnx.helper.set_model_props(proto, {key: _json(value) for key, value in metadata.items()})
        return proto.SerializeToString()

    def summary(self) -> ExportedFile:
        network = self.network
        steps = tuple(step.name for step in network.preprocessing)
        purpose = f"the {network.role} of {self.model.name}" + ", for images of unknown pixel size" * self.only_unscaled
        return ExportedFile(
            self.path, network.role, purpose, network.images, network.outputs, steps, tuple(network.left_out)
        )


def _json(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value))  # msgspec's encoder refuses a name that is not UTF-8


def _plans(output: Path, panel: Panel) -> list[_Plan]:
    """The main model's first network takes the name that was asked for, and the others lie beside it."""
    main = only_member(panel.main)
    first, *others = networks_of(main)
    plans = [_Plan(output, main, first)]
    plans += [_Plan(output.with_suffix(f".{network.role}{_SUFFIX}"), main, network) for network in others]
    if panel.unscaled is not panel.main:
        unscaled = only_member(panel.unscaled)
        (network,) = networks_of(unscaled)
        plans.append(_Plan(output.with_suffix(f".unscaled{_SUFFIX}"), unscaled, network, only_unscaled=True))
    return plans


def export_onnx(
    output: Path | str, model: Model | Panel | None = None, *, overwrite: bool = False
) -> list[ExportedFile]:
    """Write a model's networks as ONNX. With no model, it chooses as `predict` does."""
    output = Path(output)
    if output.suffix.lower() != _SUFFIX:
        raise UsageError(f"The file to export to must end in {_SUFFIX}, and {output} does not.")
    graphs.check_installed()
    plans = _plans(output, Panel.of([model]) if isinstance(model, Model) else model or choose_panel())
    claim = Ownership([plans[0].model.folder], overwrite).claim([plan.path for plan in plans])

    log.info(f"Exporting {plans[0].model.name}.")
    made = graphs.converted([plan.network for plan in plans])
    for plan, graph in zip(plans, made, strict=True):
        graphs.check_agreement(plan.network, graph)
    for plan, graph in zip(plans, made, strict=True):
        with claim.writing(plan.path) as scratch:
            scratch.write_bytes(plan.described(graph))
    return [plan.summary() for plan in plans]
