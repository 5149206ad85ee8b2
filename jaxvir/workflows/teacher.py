"""From a model and marked images to another model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxvir.core import metrics
from jaxvir.core.arrays import prefixed
from jaxvir.core.card import Card, Side, TrainingData, ValidationImage
from jaxvir.core.errors import JaxvirError, UsageError
from jaxvir.core.morphology import Taxonomy, family_called
from jaxvir.core.origin import Origin
from jaxvir.core.output import guesses
from jaxvir.core.particles import DEBRIS, UNIDENTIFIED, Particles
from jaxvir.core.progress import log
from jaxvir.data.samples import folded
from jaxvir.formats.escapes import escaped
from jaxvir.methods.scan.marked import MarkedImage
from jaxvir.methods.scan.predictor import HEAD, ScanPredictor
from jaxvir.methods.scan.teacher import ScanTeacher, Taught
from jaxvir.models.model import Model
from jaxvir.models.names import check_name
from jaxvir.models.workspace import Workspace
from jaxvir.particles.teaching.progress import ClassProgress, progress_of
from jaxvir.storage.cache import fingerprint
from jaxvir.storage.checkpoint import CARD


@dataclass(frozen=True)
class Teaching:
    model: Model
    progress: list[ClassProgress]
    learnt_from: dict[Path, Particles]  # the marks, outlined
    guessed: bool  # some of them were the model's choice, and no person's


@dataclass(frozen=True)
class Destination:
    checkpoints: Path
    name: str
    overwrite: bool = False

    def check(self) -> None:
        """Before the work, and again before the model is saved."""
        check_name(self.name)
        if (self.checkpoints / self.name / CARD).exists() and not self.overwrite:
            raise JaxvirError(
                f"{self.checkpoints / self.name} already holds a model. "
                "Pass --overwrite to replace it, or another --name to keep both."
            )


class Teacher:
    """`scan` looks at images, and answers for them as `model` does, which is the base until something is taught."""

    def __init__(self, base: Model) -> None:
        if not isinstance(base.predictor, ScanPredictor):
            raise UsageError(
                f"{base.name} cannot be taught: it "
                + ("is a scan of an earlier release. Fit it again" if base.finds_particles else "finds no particles")
                + ", or leave out --from to extend the bundled model."
            )
        self.base = self.model = base
        self.scan = ScanTeacher(base.predictor)
        self._arrays = base.read_arrays()  # its folder may be the one that is replaced

    def teach(
        self,
        images: Sequence[MarkedImage],
        destination: Destination,
        origin: Origin,
        families: Mapping[str, str] | None = None,
        say: Callable[[str], None] = log.info,
    ) -> Teaching:
        """Always from the base. `origin` is where the images are, and `families` are by class."""
        destination.check()
        known = {folded(name): name for name in (*self.base.classes, DEBRIS, UNIDENTIFIED)}
        images = [_spelt(image, known) for image in images if len(image.marks) or image.complete]
        marked = {folded(label): label for image in images for label in image.marks.labels.tolist()}
        names = {key: name for key, name in (marked | known).items() if name not in (DEBRIS, UNIDENTIFIED)}
        given = {
            names[folded(name)]: family_called(own) for name, own in (families or {}).items() if folded(name) in names
        }
        taxonomy = Taxonomy(self.base.calibration.taxonomy.taught | given)

        workspace = Workspace(destination.checkpoints, destination.name)
        with workspace.locked():
            destination.check()
            if not (taught := self.scan.teach(images, taxonomy, say)):
                raise JaxvirError("There is nothing to learn from: mark some particles first.")
            workspace.claim("teach", destination.overwrite)
            card = _card(self.base, taught, taxonomy, origin, destination.name)
            workspace.publish(card, self._arrays | prefixed(HEAD, taught.namer.head.arrays()))
            self.model = Model(workspace.model_folder, deferred=True)
        learnt_from = {image.file: own.marks for image, own in zip(images, taught.left_out, strict=True)}
        guessed = any("model" in image.marks.makers for image in images)
        return Teaching(self.model, progress_of(taught.left_out, card.classes, self.base.classes), learnt_from, guessed)


def _spelt(image: MarkedImage, known: Mapping[str, str]) -> MarkedImage:
    labels = np.array([known.get(folded(label), label) for label in image.marks.labels.tolist()], str)
    return replace(image, marks=replace(image.marks, labels=labels))


def _data(old: TrainingData, taught: Taught, origin: Origin, name: str) -> TrainingData:
    """The base's sides stay, so that `evaluate` still knows which images it must not score."""
    digests = tuple(image.seen.digest for image in taught.images)

    def without_taught(side: Side) -> Side:
        kept = [row for row, digest in enumerate(side.digests) if digest not in digests]
        return Side(tuple(side.digests[row] for row in kept), tuple(side.groups[row] for row in kept))

    return TrainingData(
        name=escaped(Path(origin.data).name),
        origin=origin,
        groups_table=None,
        split_id=fingerprint(old.split_id, digests, name),  # its own, so that it joins no hybrid
        inputs_id=None,
        train=Side(old.train.digests + digests, old.train.groups + ("",) * len(digests)),
        validation=without_taught(old.validation),
        test=without_taught(old.test),
    )


def _card(base: Model, taught: Taught, taxonomy: Taxonomy, origin: Origin, name: str) -> Card[Any, Any]:
    old, namer = base.card, taught.namer
    classes = [size.name for size in namer.sizes]
    card = replace(
        old,
        classes=classes,
        learnt=replace(
            old.learnt, finder=taught.surveyor.finder.settings, sizes=tuple(namer.sizes), namer=namer.settings
        ),
        calibration=replace(old.calibration, taxonomy=taxonomy),
        data=_data(old.data, taught, origin, name),
        history=(),
        borrowed={},
        taught_from=(*old.taught_from, base.version),
    )
    labelled = [(classes.index(own.label), own.output) for own in taught.left_out if own.label]
    if not labelled:  # only rejections, so the classes are the base's
        return card
    labels, outputs = zip(*labelled, strict=True)
    return replace(
        card,
        validation_scores=metrics.scores(np.array(labels), guesses(outputs), len(classes)),
        validation_images=tuple(ValidationImage.of(label, output, None) for label, output in labelled),
    )
