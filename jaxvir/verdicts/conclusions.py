"""A specimen's verdict in words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from jaxvir.verdicts.answer import Answer
from jaxvir.verdicts.population import Population, counted
from jaxvir.verdicts.specimen import Specimen
from jaxvir.verdicts.statuses import VOUCHED


def conclusion(specimen: Specimen) -> str:
    if specimen.area_um2 is None:
        return _from_whole_images(specimen)
    searched = counted(sum(answer.particles is not None for answer in specimen.answers), "micrograph")
    area = f"{specimen.area_um2:,.0f}" if specimen.area_um2 >= 100 else f"{specimen.area_um2:.3g}"
    where = f"in {area} µm² of {searched}"
    if specimen.verdict == "positive":
        (found,) = specimen.findings
        return f"Positive for {found.name}: {found.description}, {where}."
    if specimen.verdict == "mixed":
        return f"Mixed: {_listed([f'{own.name} ({own.description})' for own in specimen.findings])}, {where}."
    if specimen.verdict == "unidentified":
        described = "; and ".join(own.description for own in specimen.findings)
        return f"Unidentified: {described}, of no kind that the model vouches for, {where}."
    if specimen.verdict == "negative":
        return f"Negative: no {'population of ' if specimen.strays else ''}virus-like particles {where}."
    if specimen.populations:
        first = specimen.populations[0]
        return f"Inconclusive: {first.description}{_perhaps(first)}, {where}, which is too little evidence."
    if specimen.strays:
        return f"Inconclusive: only {counted(len(specimen.strays), 'particle')} {where}."
    return f"Inconclusive: no particles {where}, but too little was searched."


def _from_whole_images(specimen: Specimen) -> str:
    guesses = Counter(answer.taxonomy.vouched_name(answer.label.name) for answer in specimen.answers if answer.label)
    total = counted(guesses.total(), "micrograph")
    if specimen.labels:
        shown = _listed([f"{name} ({guesses[name]} of {total})" for name in specimen.names])
        opening = "Mixed:" if specimen.verdict == "mixed" else "Positive for"
        return f"{opening} {shown}, judged on whole images and not on particles."
    if not guesses:
        return "Inconclusive: no micrograph could be searched."
    name, count = guesses.most_common(1)[0]
    vouched = sum(answer.status in VOUCHED for answer in specimen.answers)
    return f"Inconclusive: the likeliest is {name} ({count} of {total}), with {vouched or 'none'} vouched for."


def notes(specimen: Specimen) -> tuple[str, ...]:
    """Sentences on what the conclusion leaves out."""
    return (*_on_populations(specimen), *_on_micrographs(specimen), *_on_corrections(specimen.answers))


def _on_corrections(answers: Sequence[Answer]) -> Iterator[str]:
    named, rejected = sum(answer.corrected for answer in answers), sum(answer.rejected for answer in answers)
    if named or rejected:
        yield f"Corrected by a person, who named {counted(named, 'particle')} and rejected {rejected:,}."


def _on_populations(specimen: Specimen) -> Iterator[str]:
    for population in specimen.findings:
        if population.standing == "confirmed" and population.family_only:
            yield f"A micrograph cannot tell {population.label}, the likeliest {population.name}, from its look-alikes."
    if specimen.verdict == "unidentified":
        first = specimen.findings[0]
        if first.label:
            yield f"The nearest known kind is {first.taxonomy.vouched_name(first.label)}."
        if first.hints:
            yield f"As a hint only, the size fits {', '.join(hint.family for hint in first.hints)}."
    concluded = specimen.findings or specimen.populations[:1]
    for population in specimen.populations[len(concluded) :]:
        yield f"Also {population.standing}: {population.description}{_perhaps(population)}."


def _on_micrographs(specimen: Specimen) -> Iterator[str]:
    if failed := len(specimen.answers) - specimen.micrographs:
        yield f"{counted(failed, 'file')} could not be used."
    unsearched = sum(answer.particles is None and answer.status != "error" for answer in specimen.answers)
    if unsearched and specimen.area_um2 is not None:
        yield f"{counted(unsearched, 'micrograph')} could not be searched, being blank or of unknown pixel size."
    if specimen.verdict in ("negative", "inconclusive") and (note := _shared_notes(specimen.answers)):
        yield f"In most micrographs, {note}."


def _shared_notes(answers: Sequence[Answer]) -> str:
    """Such as a pixel size that is unknown, or too coarse for small viruses."""
    shared = Counter(note for answer in answers for note in dict.fromkeys(answer.notes))
    return "; ".join(note for note, count in shared.items() if 2 * count > len(answers))


def _perhaps(population: Population) -> str:
    return f", perhaps {population.taxonomy.vouched_name(population.label)}" if population.label else ""


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))
