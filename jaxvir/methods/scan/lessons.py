"""Annotated fields, and the random windows that the search network learns from."""

from dataclasses import dataclass

import cv2
import numpy as np

from jaxvir.data.annotations import Annotation
from jaxvir.methods.scan.distort import distort, random_turn
from jaxvir.methods.scan.field import LOOK_NM, SEARCH_NM, Field
from jaxvir.methods.scan.search import STRIDE

WINDOW = 128
_FILAMENT_RADIUS_NM = 80.0
_FINEST_SPREAD_NM = 8.0
_PROFILE_WINDOW, _PROFILE_SAMPLE = 224, 150


@dataclass(frozen=True)
class Lesson:
    row: int
    field: Field
    marks: list[Annotation]


def measure_radius(lessons: list[Lesson], name: str) -> float:
    """Where the mean image of a class's particles darkens fastest with distance from the centre, in nm."""
    marks = [(lesson.field, mark) for lesson in lessons for mark in lesson.marks if mark.label == name]
    if 2 * sum(mark.box is not None for _, mark in marks) > len(marks):
        return _FILAMENT_RADIUS_NM
    sample = marks[:: len(marks) // _PROFILE_SAMPLE + 1]
    windows = [field.look.window(mark.points[0], _PROFILE_WINDOW) for field, mark in sample]
    mean = np.mean([window / (window.std() + 1e-6) for window in windows], 0)
    ring = np.hypot(*(np.indices(mean.shape) - (_PROFILE_WINDOW - 1) / 2)).astype(int).ravel()
    profile = (np.bincount(ring, mean.ravel()) / np.bincount(ring))[: _PROFILE_WINDOW // 2]
    fall = -np.gradient(cv2.GaussianBlur(profile[:, None], (1, 9), 1.5).ravel()) * np.sqrt(np.arange(len(profile)))
    return float(max(fall.argmax() * LOOK_NM, 8))


class Windows:
    """Draws a window with its target heat, the weight of each spot in the loss, and each spot's class."""

    def __init__(self, lessons: list[Lesson], classes: list[str], radii: dict[str, float]) -> None:
        self.lessons, self.classes, self.radii = lessons, classes, radii
        self.showing = [[one for one in lessons if any(m.label == name for m in one.marks)] for name in classes]

    def _view(self, lesson: Lesson, centre: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        turn, raster = random_turn(rng), lesson.field.search
        offsets = np.moveaxis(np.mgrid[:WINDOW:STRIDE, :WINDOW:STRIDE][::-1], 0, -1) - (WINDOW - 1) / 2
        places = centre + offsets @ turn.T * SEARCH_NM
        heat, trust, label = np.zeros(places.shape[:2]), np.ones(places.shape[:2]), np.zeros(places.shape[:2])
        # Particles that the border cuts are seldom marked, nor is a filament's length.
        border = np.minimum(places, lesson.field.extent - places).min(-1)
        trust[(border > 0) & (border < self.radii[lesson.marks[0].label])] = 0
        for mark in lesson.marks:
            if mark.box is not None:
                trust[mark.holds(places)] = 0
        for mark in lesson.marks:
            if np.abs(mark.points - centre).min(0).max() > 2 * WINDOW * SEARCH_NM:
                continue
            spread = max(0.3 * self.radii[mark.label], _FINEST_SPREAD_NM)
            bump = np.exp(-np.square(places[:, :, None] - mark.points).sum(-1).min(-1) / (2 * spread**2))
            mine = (bump > heat) & (bump > (0.02 if mark.box is None else 0.5))
            heat[mine], label[mine] = bump[mine], self.classes.index(mark.label)
            trust[mine] = _FINEST_SPREAD_NM / spread  # so that a large particle does not outweigh many small ones
        heat[border < 0] = 0
        return [raster.window(centre, WINDOW, turn, mirror_edges=False), heat, trust, label]

    def _anywhere(self, rng: np.random.Generator) -> list[np.ndarray]:
        lesson = self.lessons[rng.integers(len(self.lessons))]
        return self._view(lesson, rng.uniform(0.05, 0.95, 2) * lesson.field.extent, rng)

    def _pasted(self, source: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
        """The particle in the middle of `source`, on another specimen's background."""
        radius = (
            1.5 * self.radii[self.classes[int(source[3][WINDOW // STRIDE // 2, WINDOW // STRIDE // 2])]] / SEARCH_NM
        )
        distance = np.hypot(*(np.indices((WINDOW, WINDOW)) - (WINDOW - 1) / 2))
        mask, target = np.clip((radius + 12 - distance) / 12, 0, 1).astype(np.float32), self._anywhere(rng)
        inside = mask[::STRIDE, ::STRIDE] > 0.5
        return [mask * source[0] + (1 - mask) * target[0], *map(np.where, [inside] * 3, source[1:], target[1:])]

    def __call__(self, index: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        kind = rng.random()
        if kind < 0.25:
            view = self._anywhere(rng)
        else:
            # Half by class, so that a rare one is learnt; half by micrograph.
            pool = self.showing[rng.integers(len(self.showing))] if rng.random() < 0.5 else self.lessons
            lesson = pool[rng.integers(len(pool))]
            points = lesson.marks[rng.integers(len(lesson.marks))].points
            point, reach = points[rng.integers(len(points))], 0.35 * WINDOW * SEARCH_NM
            pasting = kind > 0.88
            view = self._view(lesson, point + rng.uniform(-1, 1, 2) * (5 if pasting else reach), rng)
            view = self._pasted(view, rng) if pasting else view
        image, heat, trust, label = view
        if kind < 0.015:  # an empty beam
            image = cv2.GaussianBlur(rng.standard_normal(image.shape, np.float32), (0, 0), rng.uniform(0.2, 2.5))
            image, heat, trust = image / image.std(), 0 * heat, np.ones_like(trust)
        if rng.random() < 0.7:
            distorted = distort(image, rng)
            image = (distorted - distorted.mean()) * (image.std() / (distorted.std() + 1e-6)) + image.mean()
        image = image * np.exp(rng.uniform(-0.2, 0.2))
        return image.astype(np.float32), heat.astype(np.float32), trust.astype(np.float32), label.astype(np.int32)
