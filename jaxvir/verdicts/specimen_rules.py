"""From the answers for micrographs to those for their specimens."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from jaxvir.core.morphology import Taxonomy
from jaxvir.core.particles import UNIDENTIFIED
from jaxvir.verdicts import conclusions
from jaxvir.verdicts.answer import Answer
from jaxvir.verdicts.confirming import (
    SEVERAL,
    confirmed_by_micrographs,
    confirmed_by_particles,
    is_firm,
    micrographs_of,
)
from jaxvir.verdicts.population import Member, Population, Standing, clearest_first, members_of
from jaxvir.verdicts.size_groups import Build, size_groups
from jaxvir.verdicts.specimen import Specimen, SpecimenVerdict
from jaxvir.verdicts.specimen_names import specimens_by_folder

_LEAST_POPULATION = 5  # like particles, where nothing vouches for them
_RARE_SHARE = 1 / 10  # of the micrographs: debris turns up in that many
_MANY = 20  # like particles are a population, however few micrographs they are in
_ONE_NAME_SHARE = 2 / 3  # of a population's particles, for it to go by their name
_LEAST_NEGATIVE_UM2 = 0.5
_ORDER: tuple[Standing, ...] = ("confirmed", "unidentified", "doubtful")


def specimens_of(answers: Iterable[Answer]) -> list[Specimen]:
    """A verdict for each specimen, from all of its micrographs together, in the order in which they first appear."""
    answers = list(answers)
    by_folder = specimens_by_folder(answer.file for answer in answers)
    by_name = defaultdict(list)
    for answer in answers:
        by_name[answer.group or by_folder[answer.file]].append(answer)
    specimens = [_specimen(name, tuple(own)) for name, own in by_name.items()]
    return [replace(own, conclusion=conclusions.conclusion(own), notes=conclusions.notes(own)) for own in specimens]


def _specimen(name: str, answers: tuple[Answer, ...]) -> Specimen:
    searched = [answer for answer in answers if answer.particles is not None]
    if not searched:
        guesses = [answer.label.name for answer in answers if answer.label]
        labels = tuple(_commonest(guesses, kind, answers[0].taxonomy) for kind in confirmed_by_micrographs(answers))
        return Specimen(name, _verdict_for(labels) or "inconclusive", answers, labels=labels)

    area = sum(map(_area_um2, searched))
    members = [member for answer in searched for member in members_of(answer)]
    kinds = confirmed_by_particles(members, area)
    confirmed = [_confirmed(kind, members, area) for kind in kinds]
    rest = [member for member in members if member.kind not in kinds]
    builds = [Build.of(population.members) for population in confirmed]
    others = [own for group in size_groups(rest) if (own := _unconfirmed(group, builds, len(searched), area))]
    placed = {id(member) for population in others for member in population.members}
    strays = clearest_first([member for member in rest if id(member) not in placed])
    populations = tuple(sorted(confirmed + others, key=lambda own: (_ORDER.index(own.standing), -own.count)))

    labels = tuple(population.label for population in populations if population.standing == "confirmed")
    verdict = _verdict_for(labels) or "inconclusive"
    if not labels and any(population.standing == "unidentified" for population in populations):
        verdict = "unidentified"
    elif not populations and _is_clear(strays, len(searched), len(answers), area):
        verdict = "negative"
    return Specimen(name, verdict, answers, area, labels, populations, strays)


def _verdict_for(labels: Sequence[str]) -> SpecimenVerdict | None:
    return "mixed" if len(labels) > 1 else "positive" if labels else None


def _area_um2(answer: Answer) -> float:
    """A scan that states no area searched the whole image."""
    if answer.area_um2 is not None:
        return answer.area_um2
    height, width = answer.shape or (0, 0)
    return height * width * ((answer.pixel_size_nm or 0) / 1000) ** 2


def _commonest(labels: Iterable[str], kind: str, taxonomy: Taxonomy) -> str:
    counts = Counter(label for label in labels if taxonomy.kind_of(label) == kind)
    return max(sorted(counts), key=counts.__getitem__)


def _confirmed(kind: str, members: Sequence[Member], area_um2: float) -> Population:
    own = [member for member in members if member.kind == kind]
    label = _commonest((member.label for member in own), kind, own[0].answer.taxonomy)
    return Population("confirmed", clearest_first(own), area_um2, label)


def _unconfirmed(group: list[Member], confirmed: list[Build], searched: int, area_um2: float) -> Population | None:
    """None if the group is only strays."""
    build, firm = Build.of(group), [member for member in group if is_firm(member)]
    like = [member for member in group if build.is_like(member)]
    is_in_most = micrographs_of(like) >= SEVERAL and 2 * micrographs_of(like) > searched
    is_population = len(like) >= _LEAST_POPULATION or is_in_most
    if not is_population and len(firm) < (SEVERAL if confirmed else 1):
        return None

    label = _shared_label(group)
    # A known virus would have been vouched for after several micrographs, and more than once.
    may_be_known = (label and micrographs_of(group) < SEVERAL) or _is_vouched_for_again(firm)
    is_rare = len(like) < _MANY and micrographs_of(group) <= _RARE_SHARE * searched
    is_doubtful = not is_population or is_rare or may_be_known or any(map(build.is_like, confirmed))
    return Population("doubtful" if is_doubtful else "unidentified", clearest_first(group), area_um2, label)


def _shared_label(group: Sequence[Member]) -> str:
    ((kind, count),) = Counter(member.kind for member in group).most_common(1)
    is_shared = kind != UNIDENTIFIED and count >= _ONE_NAME_SHARE * len(group)
    return _commonest((member.label for member in group), kind, group[0].answer.taxonomy) if is_shared else ""


def _is_vouched_for_again(firm: Sequence[Member]) -> bool:
    kinds = {member.kind for member in firm}
    return any(micrographs_of(member for member in firm if member.kind == kind) > 1 for kind in kinds)


def _is_clear(strays: Sequence[Member], searched: int, files: int, area_um2: float) -> bool:
    """Enough was searched, and what was found is rare and has no name."""
    is_debris = len(strays) <= _RARE_SHARE * searched and all(stray.label == UNIDENTIFIED for stray in strays)
    return is_debris and area_um2 >= _LEAST_NEGATIVE_UM2 and 2 * searched > files
