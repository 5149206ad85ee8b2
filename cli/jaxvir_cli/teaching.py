"""teach."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from jaxvir_cli import options as o
from jaxvir_cli import particle_options, printing

if TYPE_CHECKING:
    from jaxvir.particles.teaching.progress import ClassProgress


def _families(pairs: list[str]) -> dict[str, str]:
    families = {}
    for pair in pairs:
        name, _, family = map(str.strip, pair.rpartition("="))
        if not (name and family):
            raise BadParameter(f"'{pair}' is not CLASS=FAMILY.", param_hint="--family")
        families[name] = family
    return families


def _row(own: "ClassProgress") -> list[object]:
    def share(right: int | None, total: int) -> str:
        return "-" if right is None else f"{right} of {total}"

    right = share(own.particles_right, own.particles), share(own.images_right, own.images)
    return [own.name, "new" if own.is_new else "", own.particles, own.images, *right, own.advice]


def teach(
    folder: Annotated[Path, Argument(help="Micrographs with picks or corrections, or a folder for each class.")],
    name: Annotated[str, Option(help="The new model's name.")],
    base: o.Base = None,
    checkpoints: o.Checkpoints = Path("checkpoints"),
    picks: particle_options.Picks = None,
    complete: Annotated[
        bool, Option("--complete", help="In an image with picks, whatever is not picked is debris.")
    ] = False,
    family: Annotated[
        list[str] | None, Option(help="A class's family; repeat for others.", metavar="CLASS=FAMILY")
    ] = None,
    overlays: Annotated[
        Path | None, Option(help="Draw the particles that it learnt from.", file_okay=False, metavar="DIR")
    ] = None,
    pixel_size: o.PixelSize = None,
    force_pixel_size: o.ForcePixelSize = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model of that name.")] = False,
    json: o.Json = False,
) -> None:
    """Teach a model your own virus from a few clicks. It keeps what it knew."""
    from jaxvir.images.reader import PixelSize
    from jaxvir.reports.teaching import show_examples
    from jaxvir.workflows.teach import teach

    size = PixelSize(pixel_size, force_pixel_size)
    teaching = teach(
        folder,
        name,
        checkpoints,
        base=base,
        picks=picks,
        complete=complete,
        families=_families(family or []),
        pixel_size=size,
        overwrite=overwrite,
    )
    pictures = show_examples(teaching, folder, overlays, overwrite)
    if json:
        printing.as_json(
            {
                "model": name,
                "classes": teaching.model.classes,
                "taught": [asdict(own) for own in teaching.progress],
                "overlays": pictures and str(pictures),
            }
        )
        return
    printing.line(f"Saved {teaching.model.folder}. With each image left out in turn:")
    header = ("Class", "", "Particles", "Images", "Particles right", "Images right", "Needs")
    printing.table(header, map(_row, teaching.progress))
    if pictures:
        printing.line(f"The particles that it learnt from are drawn in {pictures}.")
