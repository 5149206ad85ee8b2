"""Fitting the namer in closed form."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxvir.core.morphology import family_of
from jaxvir.core.output import Output
from jaxvir.core.parallel import chunks, in_parallel
from jaxvir.core.progress import bar
from jaxvir.heads.kernel import fit_kernel_head
from jaxvir.heads.temperature import fit_temperature
from jaxvir.particles.naming.close_ups import Describer
from jaxvir.particles.naming.crops import Crop
from jaxvir.particles.naming.examples import Examples
from jaxvir.particles.naming.namer import Namer, as_likeness
from jaxvir.particles.naming.settings import NamerSettings
from jaxvir.particles.naming.sizes import ClassSize

_AT_ONCE = 256
_EXAMPLES_A_LANDMARK = 4
_GAMMA = 0.1  # cross-validation at home would choose a narrower kernel, which reaches other laboratories less well

# Fitted on a few families, a head learns only what tells those apart, and viruses that were left out pass for them.
# So it gives up this share of its own images, the least typical, and a head that knows many gives up none.
_FAMILY_COUNTS, _SHARES_GIVEN_UP = (4, 9), (0.12, 0)
_STRICTEST = 0.74
_STRICTEST_IF_TUNED = 0.55  # its few validation images can all be of specimens that its network has learnt
_OF_THAT_TO_NAME, _OF_THAT_FOR_A_MINORITY = 0.4, 0.7


def describe(examples: Examples, describer: Describer, seed: int) -> list[np.ndarray]:
    """An (examples, features) block for each stage."""

    def of_part(indices: range) -> list[np.ndarray]:
        rng = np.random.default_rng([seed, indices.start])
        return describer.blocks([examples(index, rng)[0] for index in indices])

    parts = chunks(range(len(examples)), _AT_ONCE)
    described = bar(in_parallel(of_part, parts), "Describing particles", len(parts), "batch")
    return [np.concatenate(stage) for stage in zip(*described, strict=True)]


def class_sizes(crops: Sequence[Crop], classes: Sequence[str]) -> tuple[ClassSize, ...]:
    def size_of(name: str) -> ClassSize:
        own = [crop for crop in crops if crop.label == name]
        return ClassSize.fit(name, np.array([one.size_nm for one in own]), np.array([one.filament for one in own]))

    return tuple(map(size_of, classes))


def fit_namer(
    blocks: list[np.ndarray], targets: np.ndarray, folds: np.ndarray, sizes: Sequence[ClassSize], seed: int
) -> tuple[Namer, dict[int, Namer]]:
    """The namer, and one without each of the examples' `folds`, if the others hold every class. Empties `blocks`."""
    features, widths, classes = np.hstack(blocks), [block.shape[1] for block in blocks], len(sizes)
    blocks.clear()
    landmarks = len(targets) // _EXAMPLES_A_LANDMARK
    fit = fit_kernel_head(features, widths, targets, folds, classes + 2, seed, landmarks, [_GAMMA])
    scored = (targets < classes) & (folds >= 0)
    out_of_fold = as_likeness(fit.out_of_fold[scored])[:, :classes]
    settings = NamerSettings(fit_temperature(out_of_fold, targets[scored]).temperature)
    without_fold = {
        fold: Namer(head, sizes, settings)
        for fold, head in fit.heads_without.items()
        if np.isin(range(classes), targets[folds != fold]).all()
    }
    return Namer(fit.head, sizes, settings), without_fold


def wary_of_strangers(namer: Namer, held_out: Sequence[Output], least_share: float = 0) -> Namer:
    """With limits of likeness that suit how much it knows, from its outputs for images that it did not learn from."""
    families = {family_of(size.name) or size.name for size in namer.sizes}
    share = max(float(np.interp(len(families), _FAMILY_COUNTS, _SHARES_GIVEN_UP)), least_share)
    likenesses = [0 if output.unidentified or output.doubts else -output.novelty for output in held_out]
    settings = namer.settings
    strictest = _STRICTEST_IF_TUNED if settings.guesses else _STRICTEST
    limit = min(float(np.quantile(likenesses or [0], share)), strictest) if share else 0
    strict = replace(
        settings,
        min_likeness_to_name=max(settings.min_likeness_to_name, _OF_THAT_TO_NAME * limit * (not settings.guesses)),
        min_likeness_of_minority=max(settings.min_likeness_of_minority, _OF_THAT_FOR_A_MINORITY * limit),
        min_likeness_to_vouch=max(settings.min_likeness_to_vouch, limit),
    )
    return replace(namer, settings=strict)
