"""The one table in which picks, finds and corrections all travel."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np

Point = tuple[float, float]
Maker = Literal["pick", "model", "correction"]

UNIDENTIFIED = "unidentified"  # the label of a particle of no known kind
DEBRIS = "debris"  # the label of what a person has rejected


@dataclass(frozen=True)
class Particle:
    """One row of `Particles`, in plain values. None is unknown."""

    x: float
    y: float
    label: str = ""  # empty if it has not been named
    maker: Maker = "pick"
    id: int = 0  # kept from stage to stage
    radius: float | None = None  # of the whole particle, even if the border cuts it; half a filament's width
    box: Point | None = None  # the width and height that were marked round the centre
    trace: tuple[Point, ...] = ()  # the two ends that were marked, or points along a filament
    outline: tuple[Point, ...] = ()
    filament: bool = False
    score: float | None = None  # how clearly it is a particle at all
    confidence: float | None = None  # the probability of its label
    cluster: int = 0  # shared by finds that are joined to each other, as the spots along a filament are

    # Measured on the outline, and so only on the part inside the image.
    diameter: float | None = None  # of the circle of equal area
    length: float | None = None  # along a filament; otherwise at right angles to the width
    width: float | None = None  # a filament's median; otherwise the narrowest between two parallel lines
    core_contrast: float | None = None  # -1 where the core is as dark as the stain; about 0 or above if it is full
    at_border: bool = False  # cut by the image's edge, or by a region that was not searched

    @property
    def points(self) -> np.ndarray:
        """(points, 2): the places known to lie on it, which are a filament's trace or else the centre."""
        return _points(self.trace if self.filament and len(self.trace) > 2 else (self.x, self.y))

    def holds(self, places: np.ndarray) -> np.ndarray:
        """Which of the (..., 2) places lie in its box."""
        assert self.box is not None
        return (np.abs(places - (self.x, self.y)) <= np.divide(self.box, 2)).all(-1)


@dataclass(frozen=True, eq=False)
class Particles:
    """The particles of one image, a column for each field of `Particle`. NaN is unknown.

    Positions and lengths are in the file's pixels, from the centre of the first pixel of the top row.
    """

    centres: np.ndarray  # (n, 2): x and y
    labels: np.ndarray  # (n,) text
    makers: np.ndarray  # (n,) text
    ids: np.ndarray  # (n,)
    radii: np.ndarray  # (n,)
    boxes: np.ndarray  # (n, 2)
    traces: np.ndarray  # (n,) objects, each (points, 2)
    outlines: np.ndarray  # (n,) objects, each (points, 2)
    filaments: np.ndarray  # (n,) booleans
    scores: np.ndarray  # (n,)
    confidences: np.ndarray  # (n,)
    clusters: np.ndarray  # (n,)
    diameters: np.ndarray  # (n,)
    lengths: np.ndarray  # (n,)
    widths: np.ndarray  # (n,)
    core_contrasts: np.ndarray  # (n,)
    at_border: np.ndarray  # (n,) booleans

    def __post_init__(self) -> None:
        for name, column in self._columns().items():
            expected = (len(self), 2) if name in ("centres", "boxes") else (len(self),)
            if column.shape != expected:
                raise ValueError(f"The column '{name}' has the shape {column.shape}, and not {expected}.")

    @classmethod
    def of(cls, particles: Iterable[Particle] = ()) -> Particles:
        rows = list(particles)
        return cls(
            centres=_points([(row.x, row.y) for row in rows]),
            labels=np.array([row.label for row in rows], str),
            makers=np.array([row.maker for row in rows], str),
            ids=np.array([row.id for row in rows], int),
            radii=np.array([row.radius for row in rows], float),
            boxes=_points([row.box or (math.nan, math.nan) for row in rows]),
            traces=ragged(_points(row.trace) for row in rows),
            outlines=ragged(_points(row.outline) for row in rows),
            filaments=np.array([row.filament for row in rows], bool),
            scores=np.array([row.score for row in rows], float),
            confidences=np.array([row.confidence for row in rows], float),
            clusters=np.array([row.cluster for row in rows], int),
            diameters=np.array([row.diameter for row in rows], float),
            lengths=np.array([row.length for row in rows], float),
            widths=np.array([row.width for row in rows], float),
            core_contrasts=np.array([row.core_contrast for row in rows], float),
            at_border=np.array([row.at_border for row in rows], bool),
        )

    @classmethod
    def at(cls, centres: np.ndarray, maker: Maker) -> Particles:
        """Numbered particles of which only the (n, 2) centres are known."""
        blank = cls.of([Particle(0, 0, maker=maker)]).take(np.zeros(len(centres), int))
        return replace(blank, centres=np.asarray(centres, float)).numbered()

    @classmethod
    def joined(cls, tables: Sequence[Particles]) -> Particles:
        """One table after another, numbered anew."""
        columns = [table._columns() for table in (cls.of(), *tables)]
        return cls(**{name: np.concatenate([own[name] for own in columns]) for name in columns[0]}).numbered()

    def __len__(self) -> int:
        return len(self.centres)

    def __iter__(self) -> Iterator[Particle]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, row: int) -> Particle:
        (x, y), (width, height) = self.centres[row].tolist(), self.boxes[row].tolist()
        return Particle(
            x,
            y,
            label=self.labels[row].item(),
            maker=self.makers[row].item(),
            id=self.ids[row].item(),
            radius=_known(self.radii[row]),
            box=None if math.isnan(width) else (width, height),
            trace=tuple(map(tuple, self.traces[row].tolist())),
            outline=tuple(map(tuple, self.outlines[row].tolist())),
            filament=self.filaments[row].item(),
            score=_known(self.scores[row]),
            confidence=_known(self.confidences[row]),
            cluster=self.clusters[row].item(),
            diameter=_known(self.diameters[row]),
            length=_known(self.lengths[row]),
            width=_known(self.widths[row]),
            core_contrast=_known(self.core_contrasts[row]),
            at_border=self.at_border[row].item(),
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Particles) and list(self) == list(other)

    def take(self, rows: np.ndarray | slice) -> Particles:
        """The rows that indices, a mask or a slice choose."""
        return Particles(**{name: column[rows] for name, column in self._columns().items()})

    def numbered(self) -> Particles:
        return replace(self, ids=np.arange(1, len(self) + 1))

    def scaled(self, factor: float) -> Particles:
        """In another unit of length: the pixel size as `factor` gives nanometres."""
        lengths = ("centres", "radii", "boxes", "traces", "outlines", "diameters", "lengths", "widths")
        return replace(self, **{name: getattr(self, name) * factor for name in lengths})

    def upside_down(self, height: int) -> Particles:
        """With y counted from the other end of an image of `height` rows."""

        def flipped(points: np.ndarray) -> np.ndarray:
            return points * (1, -1) + (0, height - 1)

        return replace(
            self,
            centres=flipped(self.centres),
            traces=ragged(map(flipped, self.traces)),
            outlines=ragged(map(flipped, self.outlines)),
        )

    def _columns(self) -> dict[str, np.ndarray]:
        return {column.name: getattr(self, column.name) for column in fields(self)}


def _points(pairs: Any) -> np.ndarray:
    return np.array(pairs, float).reshape(-1, 2)


def ragged(arrays: Iterable[np.ndarray]) -> np.ndarray:
    return np.fromiter(arrays, object)


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
