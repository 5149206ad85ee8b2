"""predict and demo."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from jaxvir_cli import options as o
from jaxvir_cli import particle_options, printing
from jaxvir_cli.learning import Fusion
from jaxvir_cli.options import listed

if TYPE_CHECKING:  # help must start without NumPy
    from jaxvir.reports.answer_files import Request
    from jaxvir.reports.watching import Watch
    from jaxvir.verdicts.answer import Answer


def predict(
    images: Annotated[list[Path], Argument(help="Micrographs, or folders of them.", readable=False)],
    output: o.Output = None,
    specimens: Annotated[
        Path | None, Option(help="Write a verdict for each specimen to a .csv, .xlsx or .json file.", dir_okay=False)
    ] = None,
    groups: Annotated[
        Path | None,
        Option(help="A table of file,group: the specimens, if not the folders.", exists=True, dir_okay=False),
    ] = None,
    particles: particle_options.Particles = None,
    particle_format: particle_options.ParticleFormat = None,
    overlays: Annotated[
        Path | None, Option(help="Draw what each answer rests on.", file_okay=False, metavar="DIR")
    ] = None,
    report: o.Report = None,
    watch: Annotated[bool, Option("--watch", help="Keep answering for files as they arrive, until Ctrl-C.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace files that jaxvir did not write for these images.")
    ] = False,
    checkpoints: o.CheckpointsOrBundled = None,
    models: o.Models = None,
    method: o.MethodFilter = None,
    archs: o.Archs = None,
    hybrid: Annotated[Fusion, Option(help="How several models are weighed.")] = Fusion.weighted,
    pixel_size: o.PixelSize = None,
    force_pixel_size: o.ForcePixelSize = False,
    json: o.Json = False,
) -> None:
    """Say which virus each micrograph and each specimen shows, and how sure that is."""
    from jaxvir.backbones.catalog import expand
    from jaxvir.images.reader import PixelSize
    from jaxvir.reports.answer_files import Destinations, PredictionRun, Request
    from jaxvir.reports.particle_outputs import ParticleDestination
    from jaxvir.workflows.predict import choose_panel

    size = PixelSize(pixel_size, force_pixel_size)
    finds = ParticleDestination(particles, particle_format) if particles else None
    destinations = Destinations(output, finds, specimens, overlays, report, overwrite)
    panel = choose_panel(checkpoints, listed(models), method, expand(listed(archs)), hybrid.value)
    request = Request(images, panel, size, destinations, groups)
    run = _watch(request, json) if watch else PredictionRun(request)
    try:
        run.complete()
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Run the same command to carry on.") from None
    finally:
        # Last, so that a closed pipe costs no file; and whatever stopped the run, so that no answer is withheld.
        if answers := run.answers:
            has_folders = any(map(os.path.isdir, images)) or len({answer.specimen for answer in answers}) > 1
            _show(answers, json=json, by_file=not watch, by_specimen=has_folders or bool(specimens or groups))
    if any(answer.status == "error" for answer in run.answers):
        raise typer.Exit(1)


def _watch(request: "Request", json: bool) -> "Watch":
    from jaxvir.reports.watching import Watch
    from jaxvir_cli.watching import Commentary

    return Watch(request, Commentary(as_progress=json))


def _show(answers: "Sequence[Answer]", *, json: bool, by_file: bool, by_specimen: bool) -> None:
    from jaxvir.verdicts.specimen_rules import specimens_of

    if json:
        printing.as_json([answer.row() for answer in answers])
        return
    if by_file:
        printing.predictions([answer.row() for answer in answers])
    if by_specimen:
        printing.line("")
        printing.specimens([specimen.row() for specimen in specimens_of(answers)])


def demo(
    folder: Annotated[
        Path, Option(help="A new folder for the micrographs, tables and report.", metavar="DIR", file_okay=False)
    ] = Path("jaxvir-demo"),
    seed: o.Seed = 0,
) -> None:
    """Fit, evaluate and report on simulated specimens, with nothing to supply."""
    from jaxvir.images.reader import AS_STATED
    from jaxvir.reports.answer_files import Destinations, PredictionRun, Request
    from jaxvir.reports.particle_outputs import ParticleDestination
    from jaxvir.reports.report_folder import INDEX
    from jaxvir.verdicts.specimen_rules import specimens_of
    from jaxvir.workflows.demo import check_sizes, draw_specimens, fit_simulated, new_folder

    printing.line(
        "These micrographs are SIMULATED. They show that jaxvir works here, and say nothing about its accuracy.\n"
    )
    folder = new_folder(folder)
    panel, evaluation = fit_simulated(seed)
    printing.evaluation(evaluation)

    finds, report = ParticleDestination(folder / "particles.csv"), folder / "report"
    destinations = Destinations(folder / "answers.csv", finds, folder / "specimens.csv", report=report)
    run = PredictionRun(Request([draw_specimens(folder / "simulated", seed)], panel, AS_STATED, destinations))
    run.complete()
    specimens = specimens_of(run.answers)
    printing.line("\nNew simulated specimens, each named after what was drawn:")
    printing.table(("specimen", "conclusion"), ((specimen.name, specimen.conclusion) for specimen in specimens))

    checks = list(check_sizes(specimens))
    printing.line("\nDiameters in nm, against what was drawn:")
    printing.table(("specimen", "shape", "drawn", "measured", "within 10%"), (check.cells() for check in checks))
    printing.line(f"\nOpen the report: {(report / INDEX).absolute()}")
    printing.line("Next, on your own images: jaxvir predict FOLDER --report report")
    if not all(check.passed for check in checks):
        raise typer.Exit(1)
