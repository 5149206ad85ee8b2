"""export."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from jaxvir_cli import options as o
from jaxvir_cli import printing
from jaxvir_cli.options import listed

if TYPE_CHECKING:  # help must start without NumPy
    from jaxvir.export.network import Tensor


def export(
    output: Annotated[Path, Option(help="The file to write.", dir_okay=False, metavar="FILE.onnx")],
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace files that jaxvir did not write for this model.")
    ] = False,
    checkpoints: o.CheckpointsOrBundled = None,
    models: o.Models = None,
    method: o.MethodFilter = None,
    archs: o.Archs = None,
) -> None:
    """Write a model's networks as ONNX, for other runtimes."""
    from jaxvir.backbones.catalog import expand
    from jaxvir.export.files import export_onnx
    from jaxvir.workflows.predict import choose_panel

    panel = choose_panel(checkpoints, listed(models), method, expand(listed(archs)))
    for file in export_onnx(output, panel, overwrite=overwrite):
        printing.line(f"Wrote {file.path}: {file.purpose}")
        printing.line(f"  from     {_signature(file.images)}")
        printing.line(f"  to       {', '.join(map(_signature, file.outputs))}")
        printing.line(f"  Do first, as its metadata says: {', '.join(file.preprocessing)}")
        printing.line("  Also outside the graph:")
        for step in file.left_out:
            printing.line(f"    {step}")


def _signature(tensor: "Tensor") -> str:
    return f"{tensor.name} ({', '.join(map(str, tensor.shape))})"
