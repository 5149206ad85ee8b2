"""When a whole-image model doubts its answer: the texture or particles are unfamiliar, or the field's size is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxvir.core.arrays import Arrays, under
from jaxvir.core.card import Learnt
from jaxvir.core.output import UNKNOWN_SCALE, Output
from jaxvir.heads.familiarity import Familiarity
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods.particle_looks import LookExtractor, LookSettings

if TYPE_CHECKING:
    from jaxvir.data.dataset import Dataset, Rows

FAMILIARITY = "familiarity/"
KNOWN_LOOKS, LOOK_NETWORKS = f"{FAMILIARITY}looks/", f"{FAMILIARITY}networks/"
_FIELD_TOLERANCE = 1.3  # a factor, beyond the fields that the model is used to


@dataclass(frozen=True, kw_only=True)
class WholeImageLearnt(Learnt):
    knows_textures: bool = False  # if not, novelty is the distance to the nearest known image
    fields_nm: tuple[float, float] | None = None  # the least and the most, where every pixel size was known
    looks: LookSettings | None = None  # where the finder saw particles in the training images


def field_nm(shape: Sequence[int], pixel_size_nm: float | None) -> float | None:
    """The longer side of an image."""
    return pixel_size_nm * max(shape) if pixel_size_nm else None


def joint_novelty(of_texture: Any, of_particles: Any) -> Any:
    return (of_texture + of_particles) / 2


class Prepared(NamedTuple):
    input: Any
    doubts: tuple[str, ...] = ()  # of its scale
    close_ups: list[np.ndarray] | None = None  # None if it was not searched

    @classmethod
    def of(cls, network_input: Any, micrograph: Micrograph, doubt: Doubt | None) -> Prepared:
        if doubt is None:
            return cls(network_input)
        doubts = doubt.of_scale(micrograph.pixels.shape, micrograph.pixel_size_nm)
        # No search could save an answer that is doubted already, and that of a wide field would be slow.
        return cls(network_input, doubts, doubt.looks.prepare(micrograph) if doubt.looks and not doubts else None)


class Doubt:
    """Its `features` are (images, any), and end with the description of the texture."""

    def __init__(self, learnt: WholeImageLearnt, arrays: Arrays) -> None:
        self._textures, self._fields_nm = Familiarity.from_arrays(under(FAMILIARITY, arrays)), learnt.fields_nm
        self.looks = None
        if learnt.looks:
            self.looks = LookExtractor(learnt.looks, under(LOOK_NETWORKS, arrays))
            self._known_looks = Familiarity.from_arrays(under(KNOWN_LOOKS, arrays))

    def of_scale(self, shape: Sequence[int], pixel_size_nm: float | None) -> tuple[str, ...]:
        if (field := field_nm(shape, pixel_size_nm)) is None:
            return (UNKNOWN_SCALE,) if self.looks else ()
        if self._fields_nm is None:
            return ()
        least, most = self._fields_nm
        if least / _FIELD_TOLERANCE <= field <= most * _FIELD_TOLERANCE:
            return ()
        seen = f"{least:.0f} nm" if round(least) == round(most) else f"{least:.0f} to {most:.0f} nm"
        return (f"the field is {field:.0f} nm across, and the training images were {seen}",)

    def added_to(self, outputs: Sequence[Output], features: np.ndarray, prepared: Sequence[Prepared]) -> list[Output]:
        close_ups = [image.close_ups for image in prepared if image.close_ups]
        looks = self.looks.extract(close_ups) if self.looks and close_ups else None
        return self._added(outputs, features, [image.doubts for image in prepared], looks)

    def added_to_rows(self, outputs: Sequence[Output], features: np.ndarray, data: Dataset, rows: Rows) -> list[Output]:
        doubts = [self.of_scale(data.entries[row].shape, data.entries[row].pixel_size_nm) for row in rows]
        searched = [row for row, own in zip(rows, doubts, strict=True) if not own]
        looks = self.looks.on_dataset(data, searched) if self.looks and searched else None
        return self._added(outputs, features, doubts, looks)

    def _added(
        self, outputs: Sequence[Output], features: np.ndarray, doubts: list[tuple[str, ...]], looks: np.ndarray | None
    ) -> list[Output]:
        """`looks` has a row for each image whose scale is not doubted."""
        named = np.array([output.logits.argmax() for output in outputs])
        novelty = self._textures.novelty(features[:, -self._textures.points.shape[1] :], named)
        if looks is not None:
            searched = np.array([not own for own in doubts])
            novelty[searched] = joint_novelty(novelty[searched], self._known_looks.novelty(looks, named[searched]))
        return [
            replace(output, novelty=float(own), doubts=reasons)
            for output, own, reasons in zip(outputs, novelty, doubts, strict=True)
        ]
