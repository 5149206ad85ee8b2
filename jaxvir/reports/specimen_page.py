"""A specimen's page, and that of a micrograph which it has no room for at full resolution."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from importlib import metadata
from pathlib import Path

from jaxvir.formats.display import legible
from jaxvir.reports import pages
from jaxvir.reports.colours import colour_of
from jaxvir.reports.contents import MOST_UNFOLDED, Contents
from jaxvir.reports.drawings import Drawing
from jaxvir.reports.galleries import Galleries
from jaxvir.reports.histograms import Histogram
from jaxvir.reports.lengths import ScaleBar
from jaxvir.reports.overlay_files import common_folder, names_within
from jaxvir.verdicts.answer import Answer
from jaxvir.verdicts.panel import Panel
from jaxvir.verdicts.population import Population
from jaxvir.verdicts.specimen import Specimen

_MOST_ROWS_UNFOLDED = 50
_SCALE_BAR_SHARE = 0.3  # of a micrograph's width, at most


@dataclass(frozen=True)
class Imprint:
    """When a page was made, and by what."""

    day: date
    version: str
    models: str
    models_id: str

    @classmethod
    def of(cls, panel: Panel, answers: Sequence[Answer]) -> "Imprint":
        hybrids = dict.fromkeys(panel.hybrid_for(answer.pixel_size_nm) for answer in answers if answer.shape)
        names = dict.fromkeys(model.name for hybrid in hybrids or [panel.main] for model in hybrid.models)
        return cls(date.today(), metadata.version("jaxvir"), legible(", ".join(names)), panel.identity[:8])


@dataclass(frozen=True)
class OwnPage:
    """The page that holds one micrograph whole."""

    link: str  # from a specimen's page
    key: str  # it hands its picture only to a page that knows this, and so never to one of another run


@dataclass(frozen=True)
class Entry:
    """A micrograph on a page."""

    number: int
    name: str
    answer: Answer
    drawing: Drawing | None
    own_page: OwnPage | None = None

    @property
    def scale_bar(self) -> ScaleBar | None:
        if self.drawing is None or self.drawing.pixel_size_nm is None:
            return None
        return ScaleBar.within(_SCALE_BAR_SHARE * self.drawing.width * self.drawing.pixel_size_nm)


def specimen_page(
    specimen: Specimen,
    contents: Contents,
    galleries: Galleries,
    drawings: Mapping[Path, Drawing],
    own_pages: Mapping[Path, OwnPage],
    imprint: Imprint,
    index_link: str,
) -> bytes:
    """It may be sent to the specimen's owner, so it names no other specimen, and no folder above its own."""
    files = [answer.file for answer in specimen.answers]
    names = names_within(common_folder(files), files)
    entries = {
        answer.file: Entry(
            number,
            legible(names[answer.file].as_posix()),
            answer,
            drawings.get(answer.file),
            own_pages.get(answer.file),
        )
        for number, answer in enumerate(specimen.answers, 1)
        if answer.file in contents.listed
    }
    drawn = [pictured.answer.file for pictured in contents.pictured if pictured.answer.file in drawings]
    unfolded = set(drawn[:MOST_UNFOLDED])
    rows = list(entries.values())
    if len(rows) > _MOST_ROWS_UNFOLDED:
        rows = [entry for entry in rows if entry.answer.status == "error"][:_MOST_ROWS_UNFOLDED]
    return pages.render(
        "specimen.html",
        specimen=specimen,
        imprint=imprint,
        index_link=index_link,
        galleries=galleries,
        entries=entries,
        unfolded_rows=rows,
        unfolded=[entry for file, entry in entries.items() if file in unfolded],
        folded=[entry for file, entry in entries.items() if entry.drawing and file not in unfolded],
        statuses=Counter(answer.status for answer in specimen.answers),
        pixel_sizes=sorted({answer.pixel_size_nm for answer in specimen.answers if answer.pixel_size_nm}),
        particles=sum(len(answer.particles or ()) for answer in specimen.answers),
        corrected=sum(answer.corrected for answer in specimen.answers),
        histograms=_histograms,
        colour_of=partial(colour_of, classes=specimen.answers[0].classes),
    )


def micrograph_page(answer: Answer, drawing: Drawing, key: str) -> bytes:
    return pages.render("micrograph.html", entry=Entry(1, legible(answer.file.name), answer, drawing), key=key)


def _histograms(population: Population) -> list[Histogram]:
    sizes = {"Diameter (nm)": population.diameter_nm}
    if population.shape in ("rod-shaped", "filamentous"):
        sizes = {"Width (nm)": population.width_nm, "Length (nm)": population.length_nm}
    histograms = [Histogram.of_sizes(title, values) for title, values in sizes.items() if values]
    if population.core_contrast:
        histograms.append(Histogram.of_contrasts("Core contrast", population.core_contrast))
    return histograms
