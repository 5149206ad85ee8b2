"""The difference between two states of an image's corrections, which can be undone whatever else has changed since."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from jaxvir.formats.corrections import Decision, Stored


def with_decisions(stored: Stored, decisions: Iterable[Decision]) -> Stored:
    """Each replaces any earlier one at its place."""
    by_place = {decision.place: decision for decision in (*stored.particles, *decisions)}
    return replace(stored, particles=tuple(by_place.values()))


def _only_in(stored: Stored, other: Stored) -> Stored:
    at = {decision.place: decision for decision in other.particles}
    return replace(stored, particles=tuple(own for own in stored.particles if at.get(own.place) != own))


class Edit(msgspec.Struct, frozen=True):
    """Each side has only the particles that the other lacks."""

    before: Stored
    after: Stored

    @classmethod
    def between(cls, before: Stored, after: Stored) -> "Edit":
        return cls(_only_in(before, after), _only_in(after, before))

    def reversed(self) -> "Edit":
        return Edit(self.after, self.before)

    def applied_to(self, stored: Stored) -> Stored:
        """Whatever somebody else has decided meanwhile stands."""
        before, after = self.before, self.after
        kept = _only_in(stored, before)
        taken = {decision.place for decision in kept.particles}
        changed = {name: family for name, family in after.families.items() if before.families.get(name) != family}
        dropped = before.families.keys() - after.families.keys()
        return replace(
            with_decisions(kept, (decision for decision in after.particles if decision.place not in taken)),
            complete=after.complete if stored.complete == before.complete else stored.complete,
            pixel_size_nm=(after if stored.pixel_size_nm == before.pixel_size_nm else stored).pixel_size_nm,
            families={name: family for name, family in stored.families.items() if name not in dropped} | changed,
        )
