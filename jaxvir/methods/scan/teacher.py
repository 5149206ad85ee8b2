"""Teaching a scan. Its networks stay as they are, so what they made of an image serves every teaching."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from jaxvir.core.morphology import Taxonomy
from jaxvir.core.output import Output
from jaxvir.core.parallel import in_parallel
from jaxvir.core.particles import DEBRIS, Particle, Particles
from jaxvir.data.pixels import duplicate_digest
from jaxvir.data.same_particles import same_particles, unpaired
from jaxvir.heads.distances import unit_length
from jaxvir.heads.extension import Extender
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods.scan.marked import MarkedImage, Seen, Snapped, missed_shares, snap_marks, template_for
from jaxvir.methods.scan.predictor import ScanPredictor, named
from jaxvir.methods.scan.survey import Surveyor
from jaxvir.particles.naming.close_ups import weightiest_first
from jaxvir.particles.naming.namer import Namer
from jaxvir.particles.outlining.settings import Template
from jaxvir.particles.outlining.templates import are_matches
from jaxvir.particles.teaching import snapping, views
from jaxvir.particles.teaching.extending import Example, Extended
from jaxvir.particles.teaching.progress import LeftOut
from jaxvir.storage.cache import fingerprint

_LEAST_LARGE_SCORE = 0.22  # a faint find that looks just like the examples is one of them
_FINDS_FOR_A_VERDICT = 12
_DEBRIS_FROM_AN_IMAGE = 12  # that is complete: the most convincing of the unmarked finds


@dataclass(frozen=True)
class Taught:
    namer: Namer
    surveyor: Surveyor
    images: Sequence[MarkedImage]
    left_out: list[LeftOut]  # for each image


@dataclass(frozen=True)
class _Learnt:
    template: Template
    marks: str  # a fingerprint of those behind it


class ScanTeacher:
    """Each teaching starts from the scan as it was given, so a mark that is taken back leaves no trace."""

    def __init__(self, scan: ScanPredictor) -> None:
        self._scan, self.namer = scan, scan.namer
        self._templates: dict[str, _Learnt] = {}  # by class
        self._surveyor = self._surveyor_with(())

    def _surveyor_with(self, templates: Sequence[Template]) -> Surveyor:
        old = self._scan.surveyor
        finding = old.finder.settings
        finding = replace(finding, least_large_score=_LEAST_LARGE_SCORE, templates=(*finding.templates, *templates))
        return Surveyor(old.weights, finding, old.measuring)

    @cached_property
    def _extender(self) -> Extender:
        return Extender(self._scan.namer.head)

    def look(self, micrograph: Micrograph, marks: Particles | None = None, earlier: Seen | None = None) -> Seen:
        """The slow step. Raises `ImageError` for an image that a scan cannot use.

        With `marks` it is quicker: it keeps only the marked finds, and the few others that would decide the verdict.
        What was seen `earlier`, before the finder was adapted, need not be described again.
        """
        self._scan.admit(micrograph)
        surveyor, describer = self._surveyor, self._scan.describer
        survey = surveyor(micrograph)
        if marks is not None:
            kept = ~unpaired(survey.finds, marks)
            kept[weightiest_first(survey.finds)[:_FINDS_FOR_A_VERDICT]] = True
            survey = replace(survey, finds=survey.finds.take(kept))
        places = list(map(tuple, survey.finds.centres))
        known = dict(zip(map(tuple, earlier.survey.finds.centres), earlier.features, strict=True)) if earlier else {}
        new = np.array([place not in known for place in places], bool)
        vectors = describer.features(
            replace(survey, finds=survey.finds.take(new)).close_ups(micrograph, describer.settings)
        )
        known.update(zip(compress(places, new), vectors, strict=True))
        features, templates = [known[place] for place in places], surveyor.finder.settings.templates
        if earlier:
            return replace(earlier, survey=survey, features=features, templates=templates)
        return Seen(survey, features, duplicate_digest(micrograph), templates)

    def is_current(self, seen: Seen) -> bool:
        """False once the finder has been adapted: looking again would then find more."""
        return seen.templates == self._surveyor.finder.settings.templates

    def output(self, seen: Seen, namer: Namer | None = None) -> Output:
        """As the scan answers now."""
        namer, survey = namer or self.namer, seen.survey
        rows = np.arange(len(survey.finds))
        if namer is self._scan.namer:
            finding = self._scan.surveyor.finder.settings
            rows = rows[survey.finds.scores >= (finding.least_large_score or finding.least_score)]
        likeness = namer.likeness([seen.features[row] for row in rows])
        return named(namer, replace(survey, finds=survey.finds.take(rows)), likeness)

    def looks_of(self, seen: Seen, particles: Particles) -> np.ndarray:
        """(particles, features), such that two rows' product is how alike they look. Zeros for one that is no find."""
        scaling = self.namer.head.scaling
        looks = np.zeros((len(particles), len(scaling.centre)), np.float32)
        for row, find in same_particles(particles, seen.survey.finds).items():
            looks[row] = scaling(seen.features[find].mean(0))
        return unit_length(looks)

    def snap(self, seen: Seen, read: Callable[[], Micrograph], x: float, y: float) -> Particle:
        """The outlined, measured particle under a click. Only one that the finder missed takes the image."""
        point = np.array([x, y])
        if len(found := snapping.paired(Particles.at(point[None], "pick"), seen.survey.finds).found):
            return found[0]
        return snapping.outlined_at(seen.survey.upright(read()), point, self._surveyor.finder, self._surveyor.measuring)

    def prepare(self, images: Sequence[MarkedImage]) -> None:
        """Do ahead, while a person is still marking, what would otherwise hold up `teach`."""
        _ = self._extender, self._examples(snap_marks(images, self._surveyor))

    def teach(self, images: Sequence[MarkedImage], taxonomy: Taxonomy, say: Callable[[str], None]) -> Taught | None:
        """None if the marks hold nothing to learn from."""
        snapped = snap_marks(images, self._surveyor)
        if not (examples := self._examples(snapped)):
            return None
        adapted = self._adapt_finder(snapped, say)
        extended = Extended(self._scan.namer, self._extender, examples, taxonomy)
        for name, known in extended.resemblances().items():
            if not taxonomy.family_of(name):
                say(
                    f"{name} looks like {known}, and the two may be mixed up. If they are related, give it that family."
                )

        def left_out(row: int) -> LeftOut:
            image, marks = images[row], snapped[row].particles
            seen = self.look(image.read(), marks, image.seen) if np.isin(marks.labels, adapted).any() else image.seen
            return LeftOut(marks, self.output(seen, extended.namer(without=row)))

        checks = list(in_parallel(left_out, range(len(images))))
        self.namer = extended.namer()
        return Taught(self.namer, self._surveyor, images, checks)

    def _adapt_finder(self, images: Sequence[Snapped], say: Callable[[str], None]) -> list[str]:
        """The classes that got a new template. One whose marks are as they were keeps the one that it has."""
        finding = self._scan.surveyor.finder.settings

        def matched(found: Particles) -> np.ndarray:
            return are_matches(found, finding) & np.isin(found.labels, list(self._templates))

        templates, adapted = {}, []
        for name, share in missed_shares(images, matched).items():
            marks = fingerprint(
                [
                    own.image.marks.centres[own.image.marks.labels == name].tolist()
                    for own in images
                    if name in own.image.marks.labels
                ]
            )
            if name in self._templates and self._templates[name].marks == marks:
                templates[name] = self._templates[name]
            elif template := template_for(name, images):
                say(f"The finder missed {share:.0%} of the marked {name}, so it is adapted, and searches again.")
                templates[name] = _Learnt(template, marks)
                adapted.append(name)
        if templates != self._templates:
            self._surveyor = self._surveyor_with([own.template for own in templates.values()])
            self._templates = templates
        return adapted

    def _examples(self, images: Sequence[Snapped]) -> list[Example]:
        totals = Counter(label for image in images for label in image.particles.labels.tolist())
        described = in_parallel(lambda row: self._examples_in(row, images[row], totals), range(len(images)))
        rejected = [example for row, image in enumerate(images) for example in _implied_debris(row, image)]
        return [example for own in described for example in own] + rejected[
            :: len(rejected) // views.MOST_PARTICLES + 1
        ]

    def _examples_in(self, row: int, image: Snapped, totals: Counter[str]) -> list[Example]:
        seen, describer, labels = image.image.seen, self._scan.describer, image.particles.labels
        pixel_nm, wanted = seen.survey.pixel_size_nm, []
        for label in np.unique(labels).tolist():
            every = -(-totals[label] // views.MOST_PARTICLES)
            own = image.particles.take(np.flatnonzero(labels == label)[::every])
            wanted += [(one, (one.x, one.y, one.radius), views.view_count(totals[label])) for one in own]
        if new := [(one, key, count) for one, key, count in wanted if len(seen.views.get(key, ())) < count]:
            grey = seen.survey.grey(image.image.read())
            close_ups = [views.views_of(grey, one, pixel_nm, describer.settings, count) for one, _, count in new]
            seen.views.update(zip((key for _, key, _ in new), describer.features(close_ups), strict=True))
        return [Example.of(one, row, pixel_nm, seen.views[key][:count]) for one, key, count in wanted]


def _implied_debris(row: int, image: Snapped) -> list[Example]:
    if not image.image.complete:
        return []
    seen = image.image.seen
    finds = seen.survey.finds
    best_first = np.argsort(-finds.scores)
    # A person who marks every particle still passes over those that the border cuts.
    unmarked = best_first[(image.unmarked & ~finds.at_border)[best_first]][:_DEBRIS_FROM_AN_IMAGE]
    pixel_nm = seen.survey.pixel_size_nm
    return [Example.of(replace(finds[find], label=DEBRIS), row, pixel_nm, seen.features[find]) for find in unmarked]
