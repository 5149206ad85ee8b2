"""From files to answers."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxvir.core.errors import ImageError, JaxvirError
from jaxvir.core.parallel import chunks, in_parallel
from jaxvir.core.progress import bar, log
from jaxvir.formats.display import legible
from jaxvir.images.discovery import find_images
from jaxvir.images.preprocess import BlankImageError
from jaxvir.images.reader import AS_STATED, PixelSize, read_micrograph
from jaxvir.models.loading import load_models, model_folders
from jaxvir.models.model import Model
from jaxvir.verdicts.answer import Answer
from jaxvir.verdicts.hybrid import Hybrid
from jaxvir.verdicts.micrograph import conclude
from jaxvir.verdicts.panel import Panel
from jaxvir.verdicts.statuses import Status
from jaxvir.workflows.grouping import Grouping
from jaxvir.workflows.journal import Journal

BUNDLED = Path(__file__).parents[1] / "bundled"
DEFAULT_CHECKPOINTS = Path("checkpoints")


def bundled_scan() -> Model:
    return Model(BUNDLED / "bundled-scan", deferred=True)


def choose_panel(
    checkpoints: Path | str | None = None,
    names: Sequence[str] = (),
    method: str | None = None,
    archs: Sequence[str] = (),
    fusion: str = "weighted",
) -> Panel:
    """The hybrid of the fitted models. The bundled model answers if it is named, or if no other was hinted at."""
    if checkpoints and not Path(checkpoints).is_dir():
        raise JaxvirError(f"The checkpoint folder {checkpoints} does not exist.")
    wants_own_model = checkpoints or names or method or archs or model_folders(DEFAULT_CHECKPOINTS)
    if wants_own_model and list(names) != ["bundled"]:
        return Panel.of(load_models(checkpoints or DEFAULT_CHECKPOINTS, names, method, archs), fusion)
    return Panel(Hybrid([bundled_scan()]), unscaled=Hybrid([Model(BUNDLED / "bundled-whole-image", deferred=True)]))


def predict(
    paths: Iterable[Path | str],
    panel: Panel | None = None,
    pixel_size: PixelSize = AS_STATED,
    *,
    groups: Path | str | None = None,
) -> list[Answer]:
    """An answer for each file, and for each image under each folder. A bad file gets the status `error`."""
    images, panel = find_images(map(Path, paths)), panel or choose_panel()
    pixel_size.check_unambiguous(images)
    grouping = Grouping.checked(Path(groups) if groups else None, images)
    introduce(panel)
    return [grouping.applied_to(answer) for batch in answer_in_batches(images, panel, pixel_size) for answer in batch]


def answer_in_batches(
    files: Sequence[Path], panel: Panel, pixel_size: PixelSize, journal: Journal | None = None
) -> Generator[list[Answer], None, None]:
    """The files' answers in order, each batch as soon as it is made. No answer in the journal is made again."""

    def answer(batch: list[Path]) -> list[Answer]:
        if journal is None:
            return _answer(batch, panel, pixel_size)
        return _answer_missing(batch, panel, pixel_size, journal)

    batch_size = max(model.predictor.batch for model in panel.main.models)
    answered_instead = 0
    with bar(None, "Predicting", len(files)) as progress:
        for answers in in_parallel(answer, chunks(files, batch_size)):
            answered_instead += sum(one.label is not None and one.model != panel.main.name for one in answers)
            progress.update(len(answers))
            yield answers
    if answered_instead:
        log.info(f"{panel.unscaled.name} answered instead for {answered_instead} of unknown pixel size.")


def introduce(panel: Panel) -> None:
    hybrid = panel.main
    members = [f"{model.name} ({weight:.2f})" for model, weight in zip(hybrid.models, hybrid.weights, strict=True)]
    log.info(f"Answering with {hybrid.name}{': ' + ', '.join(members) if len(members) > 1 else ''}.")
    if any(model.folder.parent != BUNDLED for model in hybrid.models):
        log.info(f"It knows only these classes: {legible(', '.join(panel.classes))}.")


def _answer_missing(files: list[Path], panel: Panel, pixel_size: PixelSize, journal: Journal) -> list[Answer]:
    kept = {file: journal.get_answer(file) for file in files}
    missing = [file for file, answer in kept.items() if answer is None]
    made = dict(zip(missing, _answer(missing, panel, pixel_size), strict=True))
    for answer in made.values():
        if answer.status != "error":  # its cause may have passed by the next run
            journal.put_answer(answer)
    return [kept[file] or made[file] for file in files]


@dataclass(frozen=True)
class _Prepared:
    """A micrograph, reduced to what the models need."""

    answer: Answer  # as far as reading the file settles it
    hybrid: Hybrid
    inputs: list[Any]  # one for each member of the hybrid


def _answer(files: list[Path], panel: Panel, pixel_size: PixelSize) -> list[Answer]:
    answers: dict[Path, Answer] = {}
    waiting: dict[Hybrid, list[_Prepared]] = {}
    for file in files:
        outcome = _prepare(file, panel, pixel_size)
        if isinstance(outcome, Answer):
            answers[file] = outcome
        else:
            waiting.setdefault(outcome.hybrid, []).append(outcome)

    for hybrid, images in waiting.items():
        outputs_by_member = [
            model.predictor.infer([image.inputs[member] for image in images])
            for member, model in enumerate(hybrid.models)
        ]
        for image, *outputs in zip(images, *outputs_by_member, strict=True):
            answers[image.answer.file] = conclude(image.answer, outputs, panel)
    return [answers[file] for file in files]


def _prepare(file: Path, panel: Panel, pixel_size: PixelSize) -> _Prepared | Answer:
    """The models' inputs or, if they cannot be shown this file, its final answer."""
    answer = Answer(
        file,
        "error",
        panel.main.name,
        panel.classes,
        has_count_columns=panel.finds_particles,
        has_survey_columns=panel.names_families,
        taxonomy=panel.main.calibration.taxonomy,
    )
    try:
        micrograph = read_micrograph(file, pixel_size)
        hybrid = panel.hybrid_for(micrograph.pixel_size_nm)
        height, width = micrograph.pixels.shape
        answer = replace(
            answer,
            model=hybrid.name,
            notes=micrograph.notes,
            shape=(height, width),
            file_height=micrograph.file_height,
            pixel_size_nm=micrograph.pixel_size_nm,
        )
        return _Prepared(answer, hybrid, [model.predictor.prepare(micrograph) for model in hybrid.models])
    except ImageError as error:
        status: Status = "no_particles" if isinstance(error, BlankImageError) else "error"
        return replace(answer, status=status, notes=(*answer.notes, str(error)))
