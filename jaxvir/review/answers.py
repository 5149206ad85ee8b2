"""An image's answer, with the person's word in place of the model's."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from jaxvir.core.particles import DEBRIS, UNIDENTIFIED, Particle, Particles
from jaxvir.review.image import ReviewedImage, View
from jaxvir.review.marks import Mark
from jaxvir.review.scan import Scan
from jaxvir.review.search import Progress
from jaxvir.verdicts.answer import Answer
from jaxvir.verdicts.micrograph import conclude, noting_mixture
from jaxvir.verdicts.panel import Panel
from jaxvir.verdicts.statuses import VOUCHED, Status


def _measured(view: View, progress: Progress, image: ReviewedImage, scan: Scan) -> Particles:
    """The model's particles in their order, and then those that the person added."""
    assert view.named and progress.seen
    finds, kept = view.named.particles, [mark for mark in view.marks.values() if mark.shape.label != DEBRIS]

    def as_marked(particle: Particle, mark: Mark) -> Particle:
        if mark.standing == "found":
            return particle
        return replace(particle, label=mark.shape.label, maker="correction", confidence=None, score=particle.score or 1)

    by_row = {mark.find: mark for mark in kept if mark.find is not None}
    particles = [as_marked(finds[row], by_row[row]) for row in sorted(by_row)]
    added = [mark for mark in kept if mark.find is None]
    read = partial(image.search.micrograph, progress)
    particles += map(as_marked, scan.measured(progress.seen, read, [mark.shape.particle for mark in added]), added)
    each_once = {(particle.x, particle.y): particle for particle in particles}  # two picks may lie on one filament
    return Particles.of(each_once.values()).numbered()


def _is_upheld(answer: Answer, marks: Collection[Mark]) -> bool:
    """The model vouches for a name, and the person has left it to most of the particles that had it."""
    if not (answer.label and answer.status in VOUCHED):
        return False
    labels = [mark.shape.label for mark in marks if mark.suggested == answer.label.name]
    return 2 * labels.count(answer.label.name) > len(labels)


def _judged_anew(answer: Answer, particles: Particles) -> Answer:
    """It goes by the commonest name, which is vouched for if the person gave most of those."""
    counts = Counter(label for label in particles.labels.tolist() if label != UNIDENTIFIED)
    if not counts:
        return replace(answer, status="unidentified" if len(particles) else "no_particles", probabilities=None)
    [(leader, count)] = counts.most_common(1)
    status: Status = "uncertain"
    if 2 * ((particles.labels == leader) & (particles.makers == "correction")).sum() > count:
        status = "family_only" if answer.taxonomy.has_look_alikes(leader) else "ok"
    elif answer.label and answer.label.name == leader and answer.status == status:
        return answer
    shares = tuple(counts[name] / counts.total() for name in answer.classes)
    return replace(answer, status=status, probabilities=shares, by_count=True)


def _done(marks: Collection[Mark]) -> Counter[str]:
    """How many particles the person has treated in each way. To mark an image complete is to reject its other finds."""

    def way(mark: Mark) -> str:
        if mark.shape.label == DEBRIS:
            return "rejected"
        return "added" if mark.find is None else "confirmed" if mark.suggested == mark.shape.label else "renamed"

    return Counter(way(mark) for mark in marks if mark.standing != "found" or mark.is_ruled_out)


def corrected_answer(blank: Answer, image: ReviewedImage, scan: Scan, panel: Panel) -> Answer:
    """`blank` has the model's classes, followed by those that only the person knows."""
    progress = image.finish_search(scan)
    view, read = image.view(scan), replace(blank, file=image.file)
    if reading := progress.reading:
        width, height = reading.size
        read = replace(read, notes=reading.facts.notes, pixel_size_nm=progress.pixel_size_nm)
        read = replace(read, shape=(reading.rows, width), file_height=height)
    if (why := image.why_unusable(progress)) or not view.named:
        return replace(read, notes=(*read.notes, why))

    answer = conclude(read, [view.named.output], panel)
    if answer.probabilities:
        padded = np.pad(answer.probabilities, (0, len(answer.classes) - len(answer.probabilities)))
        answer = replace(answer, probabilities=tuple(padded.tolist()))
    if not (done := _done(view.marks.values())):
        return answer
    particles = _measured(view, progress, image, scan)
    judged = answer if _is_upheld(answer, view.marks.values()) else _judged_anew(answer, particles)
    notes = answer.notes if judged is answer else (*read.notes, *view.named.output.notes)
    note = "corrected by a person: " + ", ".join(f"{count:,} {way}" for way, count in sorted(done.items()))
    return noting_mixture(replace(judged, particles=particles, rejected=done["rejected"], notes=(*notes, note)))
