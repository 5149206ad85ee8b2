"""The specimen report, with the corrections applied."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from werkzeug.security import safe_join

from jaxvir.core.errors import JaxvirError
from jaxvir.core.morphology import Taxonomy
from jaxvir.formats.display import legible
from jaxvir.images.discovery import REPORT_FOLDER
from jaxvir.reports.ownership import Ownership
from jaxvir.reports.prediction import Pictures
from jaxvir.reports.report_folder import INDEX, specimen_links
from jaxvir.review.answers import corrected_answer
from jaxvir.review.folder import Folder
from jaxvir.review.jobs import Say
from jaxvir.review.scan import Scan
from jaxvir.verdicts.answer import Answer
from jaxvir.verdicts.panel import Panel
from jaxvir.verdicts.specimen_rules import specimens_of
from jaxvir.workflows.journal import Journal


class Verdict(msgspec.Struct, frozen=True):
    specimen: str
    conclusion: str


class Reported(msgspec.Struct, frozen=True):
    file: str
    link: str  # of the page to open: the index, or the only specimen's
    verdicts: list[Verdict]


def write_report(
    folder: Folder, scan: Scan, classes: Sequence[str], families: Mapping[str, str], overwrite: bool, say: Say
) -> Reported:
    """`classes` start with the model's own."""
    images, home = [folder.images[number] for number in folder.order], folder.path / REPORT_FOLDER
    if not _is_inside(home, folder):
        raise JaxvirError(f"{home} is a link that leaves the folder. Move it away.")
    files = [image.file for image in images]
    pictures = Pictures(files, None, home, Ownership([folder.path, *files], overwrite))
    panel = Panel.of([scan.model])
    taxonomy = Taxonomy({**scan.model.calibration.taxonomy.taught, **families})
    blank = Answer(Path(), "error", panel.main.name, tuple(classes), True, panel.names_families, taxonomy=taxonomy)
    folder.place_picks()
    answers = []
    for count, image in enumerate(images):
        say(f"Searched {count} of {len(images)} images…")
        answers.append(corrected_answer(blank, image, scan, panel))

    say("Drawing…")
    journal = Journal(panel, folder.pixel_size, [home])
    pictures.write(answers, panel, folder.pixel_size, journal)
    journal.finish()
    specimens = specimens_of(answers)
    links = list(specimen_links([specimen.name for specimen in specimens]).values())
    verdicts = [Verdict(legible(specimen.name), specimen.conclusion) for specimen in specimens]
    return Reported(legible(str(home / INDEX)), links[0] if len(links) == 1 else INDEX, verdicts)


def report_page(folder: Folder, link: str) -> bytes | None:
    """None unless it is one of the report's pages."""
    page = safe_join(str(folder.path / REPORT_FOLDER), link)
    if page and link.endswith(".html") and os.path.isfile(page) and _is_inside(Path(page), folder):
        return Path(page).read_bytes()
    return None


def _is_inside(path: Path, folder: Folder) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder.path))
