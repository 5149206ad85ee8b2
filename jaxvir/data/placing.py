"""Putting picks on their images, and checking that they lie on particles there.

Picks of one kind are judged together, against every slip that could have befallen them. If one fits clearly better
than what their format states, it is followed where the format leaves that open, and is otherwise named as the cause.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from os.path import commonpath
from pathlib import Path

import numpy as np

from jaxvir.core.errors import ImageError, JaxvirError
from jaxvir.core.parallel import in_parallel
from jaxvir.core.particles import DEBRIS, Particles
from jaxvir.data.annotations import inside
from jaxvir.data.frames import UPRIGHT, Frame
from jaxvir.data.pick_contrast import Bands, PickContrast
from jaxvir.data.same_particles import SAME_SPOT, overridden
from jaxvir.data.samples import Picks, Sample
from jaxvir.data.slips import AS_STATED, Slip, possible_slips
from jaxvir.formats.axes import CORNER_TO_CENTRE, Axes, is_mrc
from jaxvir.formats.corrections import corrections_file, size_mismatch
from jaxvir.formats.image_particles import grouped
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.preprocess import stretched

ReadImage = Callable[[Path], Micrograph]

_IMAGES_JUDGED = 40
_POINTS_A_FILAMENT = 8  # more would lie so close as to say the same thing twice
_EDGE = 0.05  # of an image's side: so far beyond it may lie the centre of a particle that it cuts
_MOST_OFF_THE_IMAGE, _FEW_PICKS = 0.2, 2  # a share and a number of the picks, either of which may be strays
# Of an image's side: all picks lie so near a corner if their unit is many pixels long. A few must lie nearer still.
_CORNER, _VERY_CORNER = 0.015, 0.005
_LEAST_PICKS, _PICKS_TO_DOUBT = 4, 12  # to weigh one slip against another; to say that they lie on nothing
_LEAST_STRENGTH, _CHANCE_SIGNIFICANCE = 0.8, 2
_WHAT_TO_DO = "Give them in these images' pixels, from the top left, or use the images that they were made on"
_HOW_TO_CHECK = "Look at them with jaxvir inspect --picks --overlays."


@dataclass(frozen=True)
class _Margin:
    """By which a slip must fit better than the picks as stated."""

    significance: float
    ratio: float


_FOR_USUAL_SLIPS, _FOR_OTHER_SLIPS = _Margin(3, 2), _Margin(4, 3)


@dataclass
class Placed:
    picks: dict[Path, Particles] = field(default_factory=dict)  # as stated, where there is a problem
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # why they cannot be used
    complete: set[Path] = field(default_factory=set)  # the images in which whatever is not marked is debris
    families: dict[str, str] = field(default_factory=dict)  # that the corrections give to new classes


def _places(particles: Particles) -> np.ndarray:
    traces = particles.traces[particles.filaments]
    along = [trace[:: math.ceil(len(trace) / _POINTS_A_FILAMENT)] for trace in traces]
    return np.concatenate([particles.centres[~particles.filaments], *along])


@dataclass(frozen=True)
class _Table:
    """One file's picks on one image."""

    frame: Frame
    picks: Picks
    axes: Axes

    @property
    def kind(self) -> tuple[object, ...]:
        """Equal for tables that are likely to have slipped in the same way, if at all."""
        assert self.picks.source
        image = is_mrc(self.frame.file), self.frame.exif_turn != UPRIGHT
        return self.picks.source.suffix, replace(self.axes, extent=None, pixel_size_nm=None), image

    @cached_property
    def particles(self) -> Particles:
        """Along the file's axes."""
        particles, shifts_nm = self.picks.particles, self.picks.shifts_nm
        if shifts_nm is None or not shifts_nm.any():
            return particles
        if (pixel_nm := self.axes.pixel_size_nm or self.frame.pixel_size_nm) is None:
            raise JaxvirError(
                f"their origins are in Å, and {self.frame.file.name} has no pixel size: pass --pixel-size"
            )
        return replace(particles, centres=particles.centres + shifts_nm / pixel_nm)

    @cached_property
    def _marks(self) -> np.ndarray:
        return _places(self.particles)

    @cached_property
    def _spots(self) -> np.ndarray:
        return _places(self.particles.take(self.particles.labels != DEBRIS))

    def marks(self, slip: Slip) -> np.ndarray:
        """(n, 2): the places that should be in the image."""
        return slip.transform(self.axes, self.frame).points(self._marks)

    def spots(self, slip: Slip) -> np.ndarray:
        """(n, 2): those of them that should be on particles, which a rejection need not be."""
        return slip.transform(self.axes, self.frame).points(self._spots)

    def placed(self, slip: Slip) -> Particles:
        return slip.transform(self.axes, self.frame).particles(self.particles)


def _shares(tables: list[_Table], slip: Slip) -> np.ndarray:
    """(n, 2): where the picks lie, as shares of their images' width and height."""
    return np.concatenate([(table.marks(slip) + CORNER_TO_CENTRE) / table.frame.extent for table in tables])


def _outside(shares: np.ndarray) -> int:
    return int(((shares < -_EDGE) | (shares > 1 + _EDGE)).any(1).sum())


def _misfit(shares: np.ndarray) -> str:
    """What shows, without a look at the images, that picks cannot be right. Empty if nothing does."""
    picks, outside = len(shares), _outside(shares)
    if outside == picks or outside > max(_FEW_PICKS, _MOST_OFF_THE_IMAGE * picks):
        return f"{outside} of {picks} lie outside their images"
    if (np.minimum(shares, 1 - shares) < (_CORNER if picks > _FEW_PICKS else _VERY_CORNER)).all():
        return "they all lie in a corner"
    return ""


def _is_on_nothing(contrast: PickContrast) -> bool:
    is_faint = contrast.strength < _LEAST_STRENGTH or contrast.significance < _CHANCE_SIGNIFICANCE
    return contrast.picks >= _PICKS_TO_DOUBT and is_faint


class _Batch:
    """Tables of one kind."""

    def __init__(self, tables: list[_Table], read: ReadImage) -> None:
        self.tables, self._axes, self._read = tables, tables[0].axes, read
        self._judged = tables[:: math.ceil(len(tables) / _IMAGES_JUDGED)]
        self.name = f"The picks in {commonpath({table.picks.source or '' for table in tables})}"

    @cached_property
    def _bands(self) -> list[Bands]:
        def bands(table: _Table) -> Bands:
            try:
                return Bands(stretched(self._read(table.frame.file)))
            except ImageError:
                return Bands(np.zeros((1, 1), np.float32))

        return list(in_parallel(bands, self._judged))

    def _contrast(self, slip: Slip) -> PickContrast:
        rows = grouped(range(len(self._judged)), lambda row: self._judged[row].particles.labels[0]).values()
        return PickContrast.of(
            np.concatenate([self._bands[row].at(self._judged[row].spots(slip)) for row in own]) for own in rows
        )

    def _images_with_picks_on_nothing(self) -> list[Path]:
        """Among others that are right, as when an image has been replaced, or shares its name with another."""
        return [
            table.frame.file
            for table, bands in zip(self._judged, self._bands, strict=True)
            if _is_on_nothing(PickContrast.of([bands.at(table.spots(AS_STATED))]))
        ]

    def _fitting_slips(self) -> list[Slip]:
        overhanging = _outside(_shares(self.tables, AS_STATED)) > 0
        has_exif_turn, fitting = self.tables[0].frame.exif_turn != UPRIGHT, []
        for slip in possible_slips(self._axes, overhanging=overhanging, has_exif_turn=has_exif_turn):
            with suppress(JaxvirError):  # it takes a pixel size, and there is none
                if not _misfit(_shares(self._judged, slip)):
                    fitting.append(slip)
        return fitting

    def _is_clearly_better(self, slip: Slip, contrast: PickContrast, stated: PickContrast) -> bool:
        margin = _FOR_USUAL_SLIPS if slip.is_usual_for(self._axes) else _FOR_OTHER_SLIPS
        is_clear = contrast.picks >= _LEAST_PICKS and contrast.strength >= _LEAST_STRENGTH
        return is_clear and contrast.significance > max(margin.significance, margin.ratio * stated.significance)

    def judge(self) -> tuple[Slip, str]:
        """The slip to follow, and what the user should know. Raises the cause if the picks cannot be used."""
        misfit = _misfit(_shares(self.tables, AS_STATED))
        stated = PickContrast.of([]) if misfit else self._contrast(AS_STATED)
        contrasts = {slip: self._contrast(slip) for slip in self._fitting_slips()}
        better = [slip for slip, contrast in contrasts.items() if self._is_clearly_better(slip, contrast, stated)]
        if best := max(better, key=lambda slip: contrasts[slip].significance, default=None):
            cause = best.cause(self._axes)
            if best.is_usual_for(self._axes):
                return best, f"{self.name} lie on particles only if {cause}, so that is how they are read."
            raise JaxvirError(f"they do not lie on particles. Most likely {cause}. {_WHAT_TO_DO}")
        if misfit:
            for slip in (Slip("pixel"), Slip(other_view=True)):
                if slip in contrasts:
                    return slip, f"{self.name} fit their images only if {slip.cause(self._axes)}, and are read so."
            raise JaxvirError(
                f"they do not lie on particles: {misfit}. Most likely they are in another unit than pixels, such as "
                f"µm or nm, or were made on binned, unbinned or turned copies. {_WHAT_TO_DO}"
            )
        if _is_on_nothing(stated):
            return AS_STATED, f"{self.name} do not lie on particles, as far as their contrast shows. {_HOW_TO_CHECK}"
        if doubtful := self._images_with_picks_on_nothing():
            images = f"{len(doubtful)} of their images, such as {doubtful[0]}"
            return AS_STATED, f"{self.name} do not lie on particles in {images}. {_HOW_TO_CHECK}"
        if Slip(other_view=True) in contrasts and stated.significance < _FOR_USUAL_SLIPS.significance:
            return AS_STATED, f"{self.name} may be turned, since their images have an EXIF orientation. {_HOW_TO_CHECK}"
        return AS_STATED, ""


def _on_image(axes: Axes, frame: Frame) -> Axes:
    """Some viewers show an MRC file's first row at the top and others at the bottom, whatever they save picks as."""
    return replace(axes, may_be_mirrored=True) if is_mrc(frame.file) else axes


def _each_once(tables: list[Particles]) -> Particles:
    """Programs write the same picks in several formats. The one that says most of a particle's shape is kept."""
    if len(tables) == 1:
        _, firsts = np.unique(tables[0].centres, axis=0, return_index=True)
        return tables[0].take(np.sort(firsts)).numbered()
    from scipy.spatial import KDTree

    def detail(table: Particles) -> tuple[int, ...]:
        return sum(map(len, table.outlines)) > 0, sum(map(len, table.traces)) > 0, np.isfinite(table.boxes).any()

    kept, *others = sorted(tables, key=detail, reverse=True)
    for table in others:
        distances, _ = KDTree(kept.centres).query(table.centres)
        kept = Particles.joined([kept, table.take(distances > SAME_SPOT)])
    return _each_once([kept])


def _strays(frames: Sequence[Frame], picks: Mapping[Path, Particles]) -> list[str]:
    def count(frame: Frame) -> int:
        return len(picks[frame.file]) - len(inside(picks[frame.file], (frame.height, frame.width)))

    counts = {frame.file: count(frame) for frame in frames if frame.file in picks}
    if not any(counts.values()):
        return []
    total, worst = sum(counts.values()), max(counts, key=counts.__getitem__)
    return [f"{total} of the picks lie outside their images, {counts[worst]} of them in {worst}, and are not used."]


def place_picks(picks_by_frame: Mapping[Frame, Sequence[Picks]], read: ReadImage) -> Placed:
    placed, tables = Placed(), []
    parts: list[tuple[Path, Particles]] = []
    for frame, own in picks_by_frame.items():
        tables += [_Table(frame, picks, _on_image(picks.axes, frame)) for picks in own if picks.axes]
        parts += [(frame.file, picks.particles) for picks in own if not picks.axes]

    for batch in (_Batch(own, read) for own in grouped(tables, lambda table: table.kind).values()):
        try:
            slip, warning = batch.judge()
            parts += [(table.frame.file, table.placed(slip)) for table in batch.tables]
            if warning:
                placed.warnings.append(warning)
        except JaxvirError as error:
            if not batch.tables[0].picks.asked_for:
                placed.warnings.append(f"{batch.name} are ignored: {error}.")
                continue
            placed.problems.append(f"{batch.name} cannot be used: {error}.")
            with suppress(JaxvirError):
                parts += [(table.frame.file, table.placed(AS_STATED)) for table in batch.tables]

    for file, own_parts in grouped(parts, lambda part: part[0]).items():
        placed.picks[file] = _each_once([particles for _, particles in own_parts])
    if not placed.problems:
        placed.warnings += _strays(list({table.frame: None for table in tables}), placed.picks)
    return placed


def place_samples(samples: Mapping[Frame, Sample], read: ReadImage) -> Placed:
    """Their picks, overridden by their corrections."""
    placed = place_picks({frame: sample.picks for frame, sample in samples.items() if sample.picks}, read)
    placed.complete = {frame.file for frame, sample in samples.items() if sample.complete}
    for frame, sample in samples.items():
        if not (corrections := sample.corrections):
            continue
        if why := size_mismatch(corrections.image_size, (frame.width, frame.file_height)):
            file = corrections_file(frame.file)
            placed.problems.append(f"The corrections in {file} cannot be used: {why}. Move that file away.")
        elif len(corrections.particles):
            placed.picks[frame.file] = overridden(placed.picks.get(frame.file, Particles.of()), corrections.particles)
            placed.families |= corrections.families
    return placed
