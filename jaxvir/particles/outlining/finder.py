"""The stage that takes a micrograph to its particles."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jaxvir.compute import machine
from jaxvir.compute.operations import for_large_images
from jaxvir.compute.programs import Program
from jaxvir.core.arrays import Arrays
from jaxvir.core.particles import Particle, Particles
from jaxvir.images.micrograph import Micrograph
from jaxvir.particles import shapes
from jaxvir.particles.outlining import decoding, tracing
from jaxvir.particles.outlining.grid import PIXEL_NM, STRIDE, Maps
from jaxvir.particles.outlining.raster import Raster
from jaxvir.particles.outlining.settings import FinderSettings
from jaxvir.particles.outlining.tiling import in_tiles, tile_side
from jaxvir.storage import checkpoint

BUNDLED = Path(__file__).parents[2] / "bundled" / "parts" / "finder"
_CLARITY_POWER = 12


@dataclass(frozen=True)
class Finding:
    particles: Particles  # compact ones and then filaments, each best first. A cut one's outline may leave the image
    micrograph: Micrograph  # with its stain dark: the one to measure and name in
    inverted: bool  # whether that is the negative of the one given
    searched: np.ndarray  # booleans over the whole image, at PIXEL_NM: False on borders and grid bars
    area_um2: float  # that was searched
    least_diameter_nm: float  # that could be found at this pixel size


class Finder:
    def __init__(self, weights: Arrays, settings: FinderSettings) -> None:
        weights = {name: value.astype(np.float32) for name, value in weights.items()}
        operations = for_large_images(machine.precision())
        self.network = Program("jaxvir.particles.outlining.network:maps", weights, operations=operations)
        self.settings = settings

    def compile_meanwhile(self, micrograph: Micrograph) -> None:
        if nm := micrograph.pixel_size_nm:
            self.network.compile_meanwhile(
                1, *(tile_side(round(side * nm / PIXEL_NM)) for side in micrograph.pixels.shape)
            )

    def __call__(self, micrograph: Micrograph) -> Finding:
        settings, raster = self.settings, Raster.of(micrograph, self.settings)
        maps, inverted = self._upright_maps(raster)
        assert micrograph.pixel_size_nm is not None
        least_diameter_nm = max(settings.least_diameter_nm, settings.least_diameter_pixels * micrograph.pixel_size_nm)
        compact = decoding.compact_particles(maps, least_diameter_nm, settings)
        compact, filaments = _told_apart(compact, tracing.filaments(maps.filament, settings), settings)
        rows = [_compact_row(raster.to_file(find.outline), find.score) for find in compact]
        rows += [_filament_row(filament, raster) for filament in filaments]
        return Finding(
            particles=Particles.of(rows).numbered(),
            micrograph=replace(micrograph, pixels=-micrograph.grey) if inverted else micrograph,
            inverted=inverted,
            searched=raster.searched,
            area_um2=float(raster.searched.mean() * micrograph.pixels.size * micrograph.pixel_size_nm**2 / 1e6),
            least_diameter_nm=least_diameter_nm,
        )

    def outline_picks(self, micrograph: Micrograph, picks: Particles) -> Particles:
        """The picks, with an outline and a radius for each compact one that had no outline, whatever its score."""
        if all(pick.filament or pick.outline for pick in picks):
            return picks
        raster = Raster.of(micrograph, self.settings)
        maps, _ = self._upright_maps(raster)
        cells = np.round(raster.from_file(picks.centres) / STRIDE).astype(int)
        cells = cells.clip(0, np.subtract(maps.centre.shape[::-1], 1))
        outlines = [raster.to_file(decoding.outline_round(maps, row, column)) for column, row in cells.tolist()]
        return Particles.of(
            pick
            if pick.filament or pick.outline
            else replace(pick, outline=shapes.as_points(outline), radius=shapes.equal_area_radius(outline))
            for pick, outline in zip(picks, outlines, strict=True)
        )

    def _upright_maps(self, raster: Raster) -> tuple[Maps, bool]:
        """The maps of the image or of its negative, whichever has dark stain, and whether that is the negative."""
        searched = raster.searched[::STRIDE, ::STRIDE]

        def maps_of(contrast: np.ndarray) -> tuple[Maps, float]:
            maps = in_tiles(self.network, contrast)
            inversion = float(maps.inversion[searched].mean()) if searched.any() else -np.inf
            return maps._replace(centre=maps.centre * searched, filament=maps.filament * searched), inversion

        maps, inversion = maps_of(raster.contrast)
        if inversion > self.settings.doubtful_inversion:
            negative_maps, negative_inversion = maps_of(-raster.contrast)
            # A plain film can mislead the first test, and a field of specks the second.
            stain_is_darker = negative_inversion < inversion - self.settings.inversion_margin
            if stain_is_darker and _clarity(negative_maps) > _clarity(maps):
                return negative_maps, True
        return maps, False


def read_weights(folder: Path = BUNDLED) -> Arrays:
    return checkpoint.read_whole(folder)


def _clarity(maps: Maps) -> float:
    """Grows with the number of finds that are nearly certain. A filament covers many cells, so only its best counts."""
    return float((maps.centre**_CLARITY_POWER).sum() + maps.filament.max() ** _CLARITY_POWER)


def _told_apart(
    compact: list[decoding.Find], filaments: list[tracing.Filament], settings: FinderSettings
) -> tuple[list[decoding.Find], list[tracing.Filament]]:
    """A filament that is mostly compact particles is a row of them. Compact finds on any other are parts of it."""
    real = []
    for filament in filaments:
        shared = [shapes.shared_area(find.outline, filament.outline) for find in compact]
        if sum(shared) <= settings.most_compact_share * shapes.area(filament.outline):
            real.append(filament)
            compact = [
                find
                for find, own in zip(compact, shared, strict=True)
                if own <= settings.most_overlap * shapes.area(find.outline)
            ]
    return compact, real


def _compact_row(outline: np.ndarray, score: float) -> Particle:
    x, y = shapes.centroid(outline)
    radius = shapes.equal_area_radius(outline)
    return Particle(x, y, maker="model", radius=radius, outline=shapes.as_points(outline), score=score)


def _filament_row(filament: tracing.Filament, raster: Raster) -> Particle:
    """Its centre is halfway along it, and its radius is half its width."""
    outline, trace = raster.to_file(filament.outline), raster.to_file(filament.trace)
    x, y = shapes.resampled(trace, 3)[1]
    return Particle(
        x,
        y,
        maker="model",
        radius=shapes.filament_width(trace, outline) / 2,
        trace=shapes.as_points(trace),
        outline=shapes.as_points(outline),
        filament=True,
        score=filament.score,
    )
