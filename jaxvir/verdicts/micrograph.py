"""From the models' outputs for a micrograph to its answer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxvir.core.output import UNKNOWN_SCALE, Output
from jaxvir.verdicts.answer import Answer
from jaxvir.verdicts.panel import Panel
from jaxvir.verdicts.statuses import Verdicts, judge

_MIXTURE = "particles: "


def conclude(read: Answer, outputs: Sequence[Output], panel: Panel) -> Answer:
    """Complete what reading the file showed, from an output of each member of the hybrid that answers for it."""
    hybrid = panel.hybrid_for(read.pixel_size_nm)
    (output,) = hybrid.combine([[own] for own in outputs])
    if read.pixel_size_nm is None and panel.uses_scale and UNKNOWN_SCALE not in output.doubts:
        output = replace(output, doubts=(UNKNOWN_SCALE, *output.doubts))
    verdicts = judge([output], hybrid.calibration, hybrid.classes)
    answer = replace(
        read,
        status=verdicts.statuses.item(),
        notes=(*read.notes, *output.notes, *_reasons(output, verdicts, read.classes)),
        probabilities=tuple(verdicts.probabilities[0].tolist()) if verdicts.answered.item() else None,
        particles=output.particles,
        area_um2=output.area_um2,
    )
    return noting_mixture(answer)


def _reasons(output: Output, verdicts: Verdicts, classes: Sequence[str]) -> list[str]:
    """Why the status is not `ok`."""
    if output.empty:
        return []
    if output.unidentified:
        return ["the particles are of no kind that the model knows", *output.doubts]
    first, second = (classes[index] for index in np.argsort(-verdicts.probabilities[0])[:2])
    reasons = list(output.doubts)
    if verdicts.unfamiliar.item():
        reasons.append("unlike the training images")
    if verdicts.statuses.item() == "family_only":
        reasons.append(f"a micrograph cannot tell {first} from the others of its family")
    elif not (verdicts.species_sure.item() or verdicts.family_sure.item()):
        reasons.append(f"a close call between {first} and {second}")
    return reasons


def noting_mixture(answer: Answer) -> Answer:
    """In place of any such note that it had before its particles were corrected."""
    counts, notes = answer.counts(), [note for note in answer.notes if not note.startswith(_MIXTURE)]
    if len(counts) > 1:
        notes.append(_MIXTURE + ", ".join(f"{count} {name}" for name, count in counts.most_common()))
    return replace(answer, notes=tuple(notes))
