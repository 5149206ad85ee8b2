"""The images that a scan is taught from, and the outlines of what was marked in them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from jaxvir.core.parallel import in_parallel
from jaxvir.core.particles import DEBRIS, UNIDENTIFIED, Particles
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods.scan.survey import Survey, Surveyor
from jaxvir.particles import points
from jaxvir.particles.outlining.settings import Template
from jaxvir.particles.teaching import matching, snapping

_FEWEST_TO_AVERAGE = 3  # marks, for a profile or a template
_FEWEST_FOR_ONE_MISS = 8  # marks: a template from fewer would add more mistakes than particles
_MOST_SPREAD_FOR_A_TEMPLATE = 0.2  # of the logarithm of a radius


@dataclass(frozen=True, eq=False)
class Seen:
    """What the networks make of one micrograph, whatever they have been taught since."""

    survey: Survey
    features: list[np.ndarray]  # (views, features) for each find
    digest: str  # by which the image is known in any copy
    templates: tuple[Template, ...]  # that the finder had
    # The features of each marked particle's views, by its centre and radius. They serve the next teaching too.
    views: dict[tuple[float, float, float | None], np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class MarkedImage:
    file: Path
    read: Callable[[], Micrograph]
    seen: Seen
    marks: Particles  # in the file's pixels. Each has a label, which may be DEBRIS or UNIDENTIFIED
    complete: bool = False  # whatever is not marked is debris

    def upright(self) -> Micrograph:
        return self.seen.survey.upright(self.read())


@dataclass(frozen=True)
class Snapped:
    image: MarkedImage
    particles: Particles  # outlined, with the marks' labels
    missed: Particles  # the marks that lay on no find
    unmarked: np.ndarray  # a mask of the finds


def _compact_labels(tables: Sequence[Particles]) -> Counter[str]:
    labels = Counter(label for own in tables for label in own.labels[~own.filaments].tolist())
    return Counter({label: count for label, count in labels.items() if label not in (DEBRIS, UNIDENTIFIED)})


def _radii_of_the_unseen(images: Sequence[MarkedImage], missed: Sequence[Particles]) -> dict[str, float]:
    """In nanometres, for each class of which the finder missed most."""
    marked = _compact_labels([image.marks for image in images])
    counts = _compact_labels(missed).items()
    unseen = [name for name, count in counts if count >= _FEWEST_TO_AVERAGE and 2 * count > marked[name]]
    return points.class_radii_nm(
        (image.seen.survey.grey(image.read()), marks, image.seen.survey.pixel_size_nm)
        for image in images
        if len(marks := image.marks.take(np.isin(image.marks.labels, unseen)))
    )


def snap_marks(images: Sequence[MarkedImage], surveyor: Surveyor) -> list[Snapped]:
    pairs = [snapping.paired(image.marks, image.seen.survey.finds) for image in images]
    radii_nm = _radii_of_the_unseen(images, [own.missed for own in pairs])

    def snap(row: int) -> Snapped:
        image, own = images[row], pairs[row]
        if not len(own.missed):
            return Snapped(image, own.found, own.missed, own.unmarked)
        outlined = snapping.outlined(image.upright(), own.missed, surveyor.finder, surveyor.measuring, radii_nm)
        return Snapped(image, Particles.joined([own.found, outlined]), own.missed, own.unmarked)

    return list(in_parallel(snap, range(len(images))))


def missed_shares(images: Sequence[Snapped], matched: Callable[[Particles], np.ndarray]) -> Mapping[str, float]:
    """Of the compact marks of each class that is worth a template. `matched` masks those that only a template found."""
    marked = _compact_labels([own.particles for own in images])
    missed = _compact_labels(
        [table for own in images for table in (own.missed, own.particles.take(matched(own.particles)))]
    )
    return {
        name: count / marked[name]
        for name, count in missed.items()
        if marked[name] >= (_FEWEST_TO_AVERAGE if count > 1 else _FEWEST_FOR_ONE_MISS)
    }


def template_for(name: str, images: Sequence[Snapped]) -> Template | None:
    tables = [own.particles.take((own.particles.labels == name) & ~own.particles.filaments) for own in images]
    marked = [(own.image, table) for own, table in zip(images, tables, strict=True) if len(table)]
    radii_nm = np.concatenate([table.radii * image.seen.survey.pixel_size_nm for image, table in marked])
    if np.log(radii_nm).std() > _MOST_SPREAD_FOR_A_TEMPLATE:
        return None
    radius_nm = float(np.median(radii_nm))
    samples = in_parallel(lambda pair: matching.sampled(pair[0].upright(), pair[1].centres, radius_nm), marked)
    return matching.learn_template(samples, radius_nm)
