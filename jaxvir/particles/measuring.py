"""Particles' sizes, from outlines that are first moved to their edges."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jaxvir.core.errors import ImageError
from jaxvir.core.parallel import chunks, in_parallel
from jaxvir.core.particles import Particles, ragged
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.preprocess import stretched
from jaxvir.particles import shapes
from jaxvir.particles.edges import MeasureSettings, on_edges, sampled, samples_along

_POINTS_AT_ONCE = 8192
_COMPACT_CORNERS = 48
_CALIPER_DIRECTIONS = 180
_FILAMENT_SAMPLES = 200

# From the centre or the trace (0) to the outline (1).
_CORE, _SHELL, _STAIN = (0.0, 0.45), (0.65, 0.9), (1.1, 1.3)
_ZONES = np.array([np.linspace(*limits, 8) for limits in (_CORE, _SHELL, _STAIN)])


def measure(
    micrograph: Micrograph, particles: Particles, settings: MeasureSettings, searched: np.ndarray | None = None
) -> Particles:
    """Every particle needs an outline, and a filament its trace too. `searched` covers the image, at any scale."""
    if (pixel_nm := micrograph.pixel_size_nm) is None:
        raise ImageError("particles can be measured only where the pixel size is known")
    if any(len(outline) < 3 for outline in particles.outlines):
        raise ValueError("A particle needs an outline to be measured.")
    grey = stretched(micrograph)

    def measured(rows: list[int]) -> Particles:
        return _measured(grey, particles.take(np.array(rows)), pixel_nm, settings, searched)

    batches = list(_batches(particles))
    first_order = np.argsort([row for rows in batches for row in rows])
    return replace(Particles.joined(list(in_parallel(measured, batches))).take(first_order), ids=particles.ids)


def _batches(particles: Particles) -> Iterator[list[int]]:
    """Rows whose outlines stack into one array. One by one, they would spend most of their time in Python."""
    alike = defaultdict(list)
    for row, outline in enumerate(particles.outlines):
        alike[len(outline), samples_along(outline)].append(row)
    for lengths, rows in alike.items():
        yield from chunks(rows, max(_POINTS_AT_ONCE // max(lengths), 1))


def _measured(
    grey: np.ndarray, rough: Particles, pixel_nm: float, settings: MeasureSettings, searched: np.ndarray | None
) -> Particles:
    last_pixel = np.subtract(grey.shape[::-1], 1)
    traces = [trace if filament else None for trace, filament in zip(rough.traces, rough.filaments, strict=True)]
    rough_radii = np.array(list(map(_radius, rough.outlines, traces)))
    outlines = on_edges(grey, np.array(list(rough.outlines)), rough_radii, pixel_nm, settings)
    outlines = shapes.resampled_polygon(outlines, max(len(rough.outlines[0]), _COMPACT_CORNERS)).clip(0, last_pixel)
    traces = [None if trace is None else trace.clip(0, last_pixel) for trace in traces]
    lengths, widths = np.transpose(list(map(_length_and_width, outlines, traces)))
    at_border = _at_border(outlines, grey.shape, searched, settings)
    # What is left of a cut particle says less of its middle and its radius than the finder, which completes it.
    cut = at_border & ~rough.filaments
    return replace(
        rough,
        centres=np.where(cut[:, None], rough.centres.clip(0, last_pixel), list(map(_centre, outlines, traces))),
        radii=np.where(cut, rough.radii, list(map(_radius, outlines, traces))),
        traces=ragged(trace.clip(0, last_pixel) for trace in rough.traces),
        outlines=ragged(outlines),
        diameters=np.array([2 * shapes.equal_area_radius(outline) for outline in outlines]),
        lengths=lengths,
        widths=widths,
        core_contrasts=_core_contrasts(grey, outlines, np.array(list(map(_middles, outlines, traces)))),
        at_border=at_border,
    )


def _centre(outline: np.ndarray, trace: np.ndarray | None) -> np.ndarray:
    return shapes.centroid(outline) if trace is None else shapes.resampled(trace, 3)[1]


def _radius(outline: np.ndarray, trace: np.ndarray | None) -> float:
    return shapes.equal_area_radius(outline) if trace is None else shapes.filament_width(trace, outline) / 2


def _length_and_width(outline: np.ndarray, trace: np.ndarray | None) -> tuple[float, float]:
    if trace is not None:
        return shapes.distances_along(trace)[-1], shapes.filament_width(trace, outline)
    extents = np.ptp(outline @ shapes.directions(_CALIPER_DIRECTIONS).T, axis=0)
    narrowest = extents.argmin()
    return extents[(narrowest + _CALIPER_DIRECTIONS // 4) % _CALIPER_DIRECTIONS], extents[narrowest]


def _middles(outline: np.ndarray, trace: np.ndarray | None) -> np.ndarray:
    """For each point of the outline: the particle's centre, or the nearest place on its trace."""
    if trace is None:
        return np.broadcast_to(shapes.centroid(outline), outline.shape)
    line = shapes.resampled(trace, _FILAMENT_SAMPLES)
    return line[np.linalg.norm(outline[:, None] - line, axis=2).argmin(1)]


def _core_contrasts(grey: np.ndarray, outlines: np.ndarray, middles: np.ndarray) -> np.ndarray:
    """Each core's brightness less its shell's, over the range that they and the stain span."""
    samples = sampled(grey, middles, outlines - middles, _ZONES.ravel())
    cores, shells, stains = samples.reshape(*outlines.shape[:2], *_ZONES.shape).mean(3, float).transpose(2, 0, 1)
    # Neighbours may touch a particle, so the stain is the darker part of what surrounds it.
    core, shell, stain = cores.mean(1), shells.mean(1), np.percentile(stains, 25, 1)
    return (core - shell) / (np.ptp([core, shell, stain], 0) + 1e-12)


def _at_border(
    outlines: np.ndarray, shape: tuple[int, ...], searched: np.ndarray | None, settings: MeasureSettings
) -> np.ndarray:
    size = np.array(shape[::-1])
    beyond = outlines + settings.border_pixels * shapes.outward_normals(outlines)
    inside = beyond.clip(0, size - 1)
    is_outside = (beyond != inside).any(2)
    if searched is not None:
        columns, rows = ((inside + 0.5) / size * searched.shape[::-1]).astype(int).transpose(2, 0, 1)
        is_outside |= ~searched[rows, columns]
    return is_outside.any(1)
