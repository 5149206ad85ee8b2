"""Negative stain shows a family's shape more surely than a species."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

_MEMBERS = {
    "adenovirus": ("adenovirus",),
    "arenavirus": ("guanarito", "lassa", "lcm", "machupo"),
    "astrovirus": ("astrovirus",),
    "bunyavirus": ("cchf", "rift valley"),
    "calicivirus": ("norovirus", "sapovirus"),
    "filovirus": ("ebola", "marburg"),
    "flavivirus": ("dengue", "tbe", "westnile"),
    "orthomyxovirus": ("influenza",),
    "orthopoxvirus": ("cowpox",),
    "papillomavirus": ("papilloma",),
    "paramyxovirus": ("nipah virus",),
    "parapoxvirus": ("orf", "pseudocowpox"),
    "rotavirus": ("rotavirus",),
}
# These families' viruses are named after them, or as near as a micrograph can show. Every other virus has look-alikes,
# if not among the classes then outside them: vaccinia and mpox look like cowpox, and sapovirus like norovirus.
_TOLD_BY_SIGHT = {"adenovirus", "astrovirus", "orthomyxovirus", "papillomavirus", "rotavirus"}
FAMILIES = tuple(_MEMBERS)
_FAMILY = {member: family for family, members in _MEMBERS.items() for member in members}


class Families(NamedTuple):
    names: list[str]
    probabilities: np.ndarray  # (..., families)


def family_of(name: str) -> str | None:
    return _FAMILY.get(name.casefold())


def is_filamentous(name: str) -> bool:
    return family_of(name) == "filovirus"


@dataclass(frozen=True)
class Taxonomy:
    """The families of a model's classes. A class has none unless it is a known virus, or its teacher gave it one."""

    taught: dict[str, str] = field(default_factory=dict)  # families by class

    def family_of(self, name: str) -> str | None:
        return self.taught.get(name) or family_of(name)

    def kind_of(self, name: str) -> str:
        """The family or, failing one, the class itself."""
        return self.family_of(name) or name

    def has_look_alikes(self, name: str) -> bool:
        return self.family_of(name) in _MEMBERS.keys() - _TOLD_BY_SIGHT

    def vouched_name(self, name: str) -> str:
        """The class or, if a micrograph cannot tell it from others, its family."""
        return self.kind_of(name) if self.has_look_alikes(name) else name

    def by_morphology(self, classes: Sequence[str], probabilities: np.ndarray) -> Families | None:
        """The families and their summed probabilities, if any class has one. A class without stands alone, unnamed."""
        if not any(map(self.family_of, classes)):
            return None
        kinds = [(self.family_of(name) or "", self.kind_of(name)) for name in classes]
        distinct = sorted(set(kinds))
        membership = np.array([[own == kind for kind in distinct] for own in kinds])
        return Families([family for family, _ in distinct], probabilities @ membership)


def family_called(text: str) -> str:
    """The known family that has this name, or that holds a virus of this name; or else the text as it is."""
    return text.casefold() if text.casefold() in _MEMBERS else family_of(text) or text
