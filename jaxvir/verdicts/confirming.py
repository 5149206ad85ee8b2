"""Which families a specimen's micrographs bear out. benchmarks/specimens.py scores these rules."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from jaxvir.core.particles import UNIDENTIFIED
from jaxvir.verdicts.answer import Answer
from jaxvir.verdicts.population import Member
from jaxvir.verdicts.size_groups import Build
from jaxvir.verdicts.statuses import VOUCHED

SEVERAL = 3  # particles that are vouched for or, from a whole-image model, micrographs
_VOUCHING_SHARE = 1 / 5  # of the micrographs: a known virus is vouched for in most, and an unknown one seldom
_MOST_FOR_ONE_VOUCHER = 2  # micrographs; among more, a single one that vouches may be that accident
# Small debris now and then passes for a small virus: the more area, the more often.
_SMALL_NM, _LEAST_SMALL_PER_UM2 = 45, 1.0
_LOOK_ALIKE_SHARE = 1 / 10  # of the micrographs that vouch for the family which it resembles
_LOOK_ALIKES_IN_ONE_FIELD = 10


def is_firm(member: Member) -> bool:
    """It has a name, from a person or in a micrograph that is vouched for."""
    answer = member.answer
    if member.is_corrected:
        return member.label != UNIDENTIFIED
    if answer.status not in VOUCHED or member.label == UNIDENTIFIED:
        return False
    # A scan that cannot say `unidentified` gives every speck a name, so only its verdict's own name counts.
    # A verdict that a person has overturned likewise vouches for no other.
    return (answer.has_survey_columns and not answer.by_count) or (
        answer.label is not None and member.label == answer.label.name
    )


def micrographs_of(members: Iterable[Member]) -> int:
    return len({id(member.answer) for member in members})


def confirmed_by_particles(members: Sequence[Member], area_um2: float) -> list[str]:
    """The kinds that hold, the best supported first."""
    firm: dict[str, list[Member]] = defaultdict(list)
    loose: list[Member] = []
    for member in members:
        (firm[member.kind] if is_firm(member) else loose).append(member)
    # The rules below guard against a model's accidents, which a person's word is not.
    given = {kind for kind, own in firm.items() if sum(member.is_corrected for member in own) >= SEVERAL}
    for kind in [kind for kind, own in firm.items() if kind not in given and not _are_enough(own, area_um2)]:
        loose += firm.pop(kind)
    confirmed: list[str] = []
    for kind in sorted(firm, key=lambda kind: (-micrographs_of(firm[kind]), -len(firm[kind]), kind)):
        own, build = firm[kind], Build.of(firm[kind])
        look_alikes = [firm[other] for other in confirmed if build.is_like(Build.of(firm[other]))]
        open_to_it = [member for member in loose if member.kind not in confirmed]
        holds = _is_borne_out(kind, own, open_to_it) and all(_stands_beside(own, other) for other in look_alikes)
        if holds or kind in given:
            confirmed.append(kind)
    return confirmed


def _are_enough(firm: list[Member], area_um2: float) -> bool:
    build = Build.of(firm)
    is_small = build.size_nm < _SMALL_NM and not build.filament
    return len(firm) >= max(SEVERAL, _LEAST_SMALL_PER_UM2 * area_um2 if is_small else 0)


def _is_borne_out(kind: str, firm: list[Member], loose: list[Member]) -> bool:
    """Of the micrographs with such particles, enough must vouch for this name, and more must give it than give another.

    Agreement alone is not enough, since an unknown virus is given the same nearest name again and again.
    """
    build = Build.of(firm)
    named = firm + [member for member in loose if member.kind == kind]
    vouching, naming = micrographs_of(firm), micrographs_of(named)
    bearing = named + [member for member in loose if build.is_like(member)]
    giving_any_name = micrographs_of(member for member in bearing if member.label != UNIDENTIFIED)
    unexplained = micrographs_of(firm + [member for member in loose if member.answer.status not in VOUCHED])
    is_accident = vouching == 1 and max(micrographs_of(bearing), unexplained) > _MOST_FOR_ONE_VOUCHER
    return 2 * naming > giving_any_name and vouching >= _VOUCHING_SHARE * micrographs_of(bearing) and not is_accident


def _stands_beside(firm: list[Member], look_alike: list[Member]) -> bool:
    """One virus now and then gets the name of another of its size, which makes no mixed infection."""
    vouching = micrographs_of(firm)
    is_repeated = vouching > 1 or (micrographs_of(look_alike) == 1 and len(firm) >= _LOOK_ALIKES_IN_ONE_FIELD)
    return is_repeated and vouching >= _LOOK_ALIKE_SHARE * micrographs_of(look_alike)


def confirmed_by_micrographs(answers: Sequence[Answer]) -> list[str]:
    """For a model that finds no particles. Together, the kinds must account for most of the micrographs."""
    guessed = [(answer.status, answer.taxonomy.kind_of(answer.label.name)) for answer in answers if answer.label]
    vouching = Counter(kind for status, kind in guessed if status in VOUCHED)
    least = max(SEVERAL, _VOUCHING_SHARE * len(guessed))
    confirmed = [kind for kind, count in vouching.most_common() if count >= least]
    return confirmed if 2 * sum(kind in confirmed for _, kind in guessed) > len(guessed) else []
