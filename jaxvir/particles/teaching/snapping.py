"""From a person's marks to outlined, measured particles."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from jaxvir.core.particles import Particle, Particles
from jaxvir.data.same_particles import covers, same_particles
from jaxvir.images.micrograph import Micrograph
from jaxvir.particles import points, shapes
from jaxvir.particles.edges import MeasureSettings
from jaxvir.particles.measuring import measure
from jaxvir.particles.outlining.finder import Finder

_ROUND_A_CLICK_NM = 1500  # across: the largest particle, and all that the finder sees round it
_LEAST_RADIUS = 1  # pixel: the border can cut an outline down to nothing
_FILAMENT_RADIUS_NM = 40  # for a trace that the finder did not follow


@dataclass(frozen=True)
class Paired:
    """One image's marks."""

    found: Particles  # the finds that were marked, with their marks' labels
    missed: Particles  # the marks that lie on no find
    unmarked: np.ndarray  # a mask of the finds


def paired(marks: Particles, finds: Particles) -> Paired:
    """A second mark on one find, as along a filament, is the same particle again."""
    find_of = same_particles(marks, finds)
    rows = np.array(list(find_of.values()), int)
    found = replace(finds.take(rows), labels=marks.labels[list(find_of)])

    def is_repeat(mark: int) -> bool:
        near = np.flatnonzero(np.hypot(*(found.centres - marks.centres[mark]).T) <= found.lengths)
        return any(covers(found, row, marks.centres[mark]) for row in near.tolist())

    missed = [mark for mark in range(len(marks)) if mark not in find_of and not is_repeat(mark)]
    return Paired(found, marks.take(np.array(missed, int)), ~np.isin(np.arange(len(finds)), rows))


def outlined(
    micrograph: Micrograph, marks: Particles, finder: Finder, settings: MeasureSettings, radii_nm: Mapping[str, float]
) -> Particles:
    """Marks that lie on no find. A label in `radii_nm` is of particles that the finder cannot be trusted to outline.

    A filament that the finder did not follow is kept only if it was traced.
    """
    assert micrograph.pixel_size_nm is not None
    unsure = np.isin(marks.labels, list(radii_nm))
    tables = []
    if len(compact := marks.take(~marks.filaments & ~unsure)):
        tables.append(measure(micrograph, finder.outline_picks(micrograph, compact), settings))
    if unsure.any():
        # What the review page outlined is the finder's work, and not the person's.
        bare = [replace(mark, outline=()) if mark.maker == "correction" else mark for mark in marks.take(unsure)]
        tables.append(points.outlined(micrograph, Particles.of(bare), radii_nm, finder))
    radius = _FILAMENT_RADIUS_NM / micrograph.pixel_size_nm
    traced = [replace(mark, radius=mark.radius or radius) for mark in marks if mark.filament and mark.trace]
    joined = Particles.joined([*tables, Particles.of(traced)])
    return joined.take(joined.radii >= _LEAST_RADIUS)


def outlined_at(micrograph: Micrograph, point: np.ndarray, finder: Finder, settings: MeasureSettings) -> Particle:
    """Only a square round the point is searched, so that a click on a montage is as quick as any."""
    assert micrograph.pixel_size_nm is not None
    side = int(_ROUND_A_CLICK_NM / micrograph.pixel_size_nm)
    left, top = corner = (
        np.minimum(point - side / 2, np.subtract(micrograph.pixels.shape[::-1], side)).clip(0).astype(int)
    )
    part = replace(micrograph, pixels=micrograph.pixels[top : top + side, left : left + side], scale_bar=None)
    found = measure(part, finder.outline_picks(part, Particles.at((point - corner)[None], "pick")), settings)[0]
    return replace(found, x=found.x + left, y=found.y + top, outline=shapes.as_points(corner + found.outline))
