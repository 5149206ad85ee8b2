"""A namer that also knows the marked particles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from jaxvir.core.morphology import Taxonomy
from jaxvir.core.particles import DEBRIS, UNIDENTIFIED, Particle
from jaxvir.heads.extension import Extender
from jaxvir.particles.naming.namer import Namer, as_likeness
from jaxvir.particles.naming.sizes import ClassSize, compare_sizes

# A likeness. From so few examples, that of a new particle comes out well short of what theirs was set to.
_TARGET = 1.2
_LEAST_SPREAD = 0.16  # of the logarithm of a size: a few particles show less than a class's range


@dataclass(frozen=True)
class Example:
    image: int
    label: str  # a class, DEBRIS or UNIDENTIFIED
    size_nm: float
    filament: bool
    pixel_size_nm: float
    features: np.ndarray  # (views, features)

    @classmethod
    def of(cls, particle: Particle, image: int, pixel_size_nm: float, features: np.ndarray) -> "Example":
        size_nm = 2 * max(particle.radius or 0, 1) * pixel_size_nm
        return cls(image, particle.label, size_nm, particle.filament, pixel_size_nm, features)


def _size_of(name: str, examples: Sequence[Example], known: ClassSize | None) -> ClassSize:
    sizes_nm, filaments = np.array([own.size_nm for own in examples]), np.array([own.filament for own in examples])
    size = ClassSize.fit(name, sizes_nm, filaments)
    if size.filament_share <= 0.5:
        size = replace(size, spread=max(size.spread, float(np.log(sizes_nm[~filaments]).std()), _LEAST_SPREAD))
    pixel_size_nm = max(own.pixel_size_nm for own in examples)
    if known:
        size, pixel_size_nm = known.joined(size), max(pixel_size_nm, known.taught_pixel_nm or 0)
    return replace(size, taught_pixel_nm=pixel_size_nm)


class Extended:
    """New classes come after the old ones, in alphabetical order."""

    def __init__(self, old: Namer, extender: Extender, examples: Sequence[Example], taxonomy: Taxonomy) -> None:
        self._old, self._examples = old, examples
        known = [size.name for size in old.sizes]
        self.classes = known + sorted({example.label for example in examples} - {*known, DEBRIS, UNIDENTIFIED})
        columns = [*self.classes, DEBRIS, UNIDENTIFIED]
        per_score = as_likeness(np.ones((1, len(columns))))[0, 0]
        dual = np.insert(as_likeness(old.head.dual), [len(known)] * (len(self.classes) - len(known)), 0, axis=1)
        views = [len(example.features) for example in examples]
        is_own = np.repeat([example.label for example in examples], views)[:, None] == columns
        targets = np.where(is_own, _TARGET, -1 / (len(columns) - 1))
        features = np.concatenate([example.features for example in examples])
        self._extension = extender.extended(dual / per_score, features, targets / per_score)
        self._images = np.repeat([example.image for example in examples], views)
        companions = {*old.settings.companions, *self._companions(taxonomy)}
        self._settings = replace(old.settings, companions=tuple(sorted(companions)), heeds_rejections=True)

    def _companions(self, taxonomy: Taxonomy) -> list[tuple[int, int]]:
        """Classes that were marked in one image, or given one family."""
        images = [{own.image for own in self._examples if own.label == name} for name in self.classes]
        families = [taxonomy.taught.get(name) for name in self.classes]
        return [
            (first, second)
            for first, second in combinations(range(len(self.classes)), 2)
            if images[first] & images[second] or (families[first] and families[first] == families[second])
        ]

    def resemblances(self) -> dict[str, str]:
        """For a new class, the known one that its examples were taken for, if any was."""
        old, found = self._old, {}
        for name in self.classes[len(old.sizes) :]:
            own = [example for example in self._examples if example.label == name]
            sizes_nm, filaments = np.array([one.size_nm for one in own]), np.array([one.filament for one in own])
            fits = compare_sizes(sizes_nm, filaments, old.sizes).misfits <= old.settings.max_misfit
            likeness = np.median(old.likeness([one.features for one in own])[:, :-2] * fits, 0)
            if likeness.max() >= old.settings.min_likeness_to_vouch:
                found[name] = self.classes[likeness.argmax()]
        return found

    def namer(self, without: int | None = None) -> Namer:
        """`without` is an image whose marks it does not learn. A class that is only in that image keeps its size."""
        known, sizes = {size.name: size for size in self._old.sizes}, []
        for name in self.classes:
            own = [example for example in self._examples if example.label == name]
            own = [example for example in own if example.image != without] or ([] if name in known else own)
            sizes.append(_size_of(name, own, known.get(name)) if own else known[name])
        head = self._extension.head(None if without is None else self._images == without)
        return Namer(head, sizes, self._settings)
