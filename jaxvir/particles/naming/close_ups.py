"""A particle's look: a backbone's description of it, ring by ring, in a window fitted to its size.

A compact particle's window is the same whatever the pixel size is said to be, so look and size are separate evidence.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import cv2
import numpy as np

from jaxvir.compute.programs import Program
from jaxvir.core.arrays import Arrays
from jaxvir.core.parallel import in_parallel
from jaxvir.core.particles import Particle, Particles
from jaxvir.images.preprocess import canonical, resized, standardised
from jaxvir.particles import shapes
from jaxvir.particles.contrast import local_contrast

BATCH = 16
_WORKING_SIZE = 128
_SIZE_POWER = 0.25  # enough for a clear virion to outweigh a clear speck


class View(NamedTuple):
    """A square of the image, in the file's pixels."""

    centre: np.ndarray
    side: float


@dataclass(frozen=True)
class CloseUpSettings:
    size: int = 64
    diameters: float = 1.6  # across the window
    # A filament has no size to fit a window to, and is seen at several places along it.
    filament_nm: float = 200.0
    filament_views: int = 4
    # The few finds that most decide a verdict are seen again, turned and a little nearer or further.
    reframed_finds: int = 4
    reframings: tuple[float, ...] = (0.94, 1.06)
    stages: int = 3
    # Radius and width in half-sides. The corners, which show mostly the specimen's background, are left out.
    rings: tuple[tuple[float, float], ...] = ((0, 0.2), (0.35, 0.17), (0.65, 0.15))
    # Brightness and contrast are evened out over this share of the side: how the stain pooled tells the specimen.
    flatten_share: float = 0.16
    flatten_floor: float = 0.1

    @property
    def working_size(self) -> int:
        """At which a close-up is varied in training, before it is shrunk."""
        return max(self.size, _WORKING_SIZE)

    def views(self, particle: Particle, pixel_size_nm: float) -> list[View]:
        if not particle.filament:
            return [View(particle.points[0], 2 * (particle.radius or 0) * self.diameters)]
        middles_of_stretches = shapes.resampled(np.array(particle.trace), 2 * self.filament_views + 1)[1::2]
        return [View(place, self.filament_nm / pixel_size_nm) for place in middles_of_stretches]

    def close_up(self, window: np.ndarray) -> np.ndarray:
        """The network's (size, size) input for a square window."""
        small = np.ascontiguousarray(canonical(resized(window, self.size, self.size)))
        return standardised(local_contrast(small, self.flatten_share * self.size, relative_floor=self.flatten_floor))

    def close_ups(self, grey: np.ndarray, finds: Particles, pixel_size_nm: float) -> Iterator[np.ndarray]:
        """(views, size, size) for each find."""
        weightiest = weightiest_first(finds)[: self.reframed_finds]
        for row, find in enumerate(finds):
            views = self.views(find, pixel_size_nm)
            if row in weightiest and not find.filament:
                views += [View(views[0].centre, views[0].side * zoom) for zoom in self.reframings]
            yield np.stack([np.rot90(self.close_up(cut_out(grey, view)), turns) for turns, view in enumerate(views)])


def weightiest_first(finds: Particles) -> np.ndarray:
    """Rows, by how much they decide a verdict."""
    return np.argsort(-finds.scores * finds.radii**_SIZE_POWER)


def cut_out(grey: np.ndarray, view: View) -> np.ndarray:
    """At the file's own resolution. Beyond its edges the image is mirrored."""
    pixels = max(math.ceil(view.side), 2)
    step = view.side / pixels
    matrix = np.column_stack([step * np.eye(2), view.centre - step * (pixels - 1) / 2])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(grey, matrix, (pixels, pixels), flags=flags, borderMode=cv2.BORDER_REFLECT)


@dataclass(frozen=True)
class Begun:
    """The description of one image's particles. Its last few views wait to share a batch with those of others."""

    view_counts: list[int]  # for each particle
    vectors: list[np.ndarray]  # (features,) for each view
    waiting: list[np.ndarray]  # (size, size) for each of the rest


class Describer:
    def __init__(self, arch: str, weights: Arrays, settings: CloseUpSettings) -> None:
        self.settings = settings
        rings = [settings.rings] * settings.stages
        self.network = Program("jaxvir.backbones.features:centred_statistics", weights, arch=arch, rings=rings)

    def compile_meanwhile(self) -> None:
        self.network.compile_meanwhile(BATCH, self.settings.size, self.settings.size)

    def features(self, close_ups: Iterable[np.ndarray]) -> list[np.ndarray]:
        """From (views, size, size) for each particle, to (views, features) for each."""
        return self.finished([self.begun(close_ups)])[0]

    def begun(self, close_ups: Iterable[np.ndarray]) -> Begun:
        """Each batch is described as soon as it is full, while the next is being cut out."""
        view_counts: list[int] = []
        waiting: list[np.ndarray] = []

        def full_batches() -> Iterator[list[np.ndarray]]:
            for views in close_ups:
                view_counts.append(len(views))
                waiting.extend(views)
                while len(waiting) >= BATCH:
                    yield waiting[:BATCH]
                    del waiting[:BATCH]

        return Begun(view_counts, [*chain.from_iterable(in_parallel(self._vectors, full_batches()))], waiting)

    def finished(self, images: Sequence[Begun]) -> list[list[np.ndarray]]:
        """(views, features) for each particle of each image."""
        last = iter(self._vectors([view for image in images for view in image.waiting]))
        finished = []
        for image in images:
            vectors = iter([*image.vectors, *islice(last, len(image.waiting))])
            finished.append([np.array([*islice(vectors, count)]) for count in image.view_counts])
        return finished

    def _vectors(self, close_ups: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(np.hstack(self.blocks(close_ups))) if close_ups else []

    def blocks(self, close_ups: Sequence[np.ndarray]) -> list[np.ndarray]:
        """(close-ups, features) for each stage."""
        # A single one goes in twice, since it would else compile a program of its own.
        batch = [*close_ups, *close_ups] if len(close_ups) == 1 else close_ups
        return [block[: len(close_ups)] for block in self.network(batch, BATCH)]
