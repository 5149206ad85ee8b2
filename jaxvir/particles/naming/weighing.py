"""The second look: which finds are particles at all, and how well each fits each class."""

from collections.abc import Sequence

import numpy as np

from jaxvir.core.particles import Particles
from jaxvir.particles.naming.filaments import filament_logits, whole_length_nm
from jaxvir.particles.naming.populations import Evidence
from jaxvir.particles.naming.settings import NamerSettings
from jaxvir.particles.naming.sizes import ClassSize, SizeFit, compare_sizes


def weighed(
    finds: Particles, judged: np.ndarray, pixel_size_nm: float, sizes: Sequence[ClassSize], settings: NamerSettings
) -> Evidence:
    likeness, (debris, unknown) = judged[:, :-2], judged[:, -2:].T
    sizes_nm = 2 * np.maximum(finds.radii, 1) * pixel_size_nm
    size_fit = compare_sizes(sizes_nm, finds.filaments, sizes)
    scores = finds.scores + settings.second_look_weight * (np.maximum(likeness.max(1), unknown) - debris)
    min_small_score = settings.min_small_score
    if _is_speckled(finds.scores[sizes_nm < np.mean(settings.small_nm)], settings):
        min_small_score += settings.speckled_score
    limits = np.interp(sizes_nm, settings.small_nm, (min_small_score, settings.min_score))
    taught = np.array([size.taught_pixel_nm is not None for size in sizes])
    real_as = np.repeat((scores >= limits)[:, None], len(taught), 1)
    if taught.any():
        like_examples = _like_the_examples(finds, likeness, sizes_nm, size_fit, settings)
        real_as = np.where(taught & like_examples.any(0), like_examples, real_as)
    if settings.heeds_rejections:
        real_as &= (debris < np.maximum(settings.rejected_likeness, likeness.max(1)))[:, None]
    logits = likeness / settings.temperature + settings.size_weight * size_fit.log_likelihoods
    return Evidence(
        sizes_nm=sizes_nm,
        scores=scores,
        real_as=real_as,
        taught=taught,
        votes=scores.clip(0.01) ** settings.vote_power,
        likeness=likeness,
        size_fit=size_fit,
        logits=logits + length_logits(finds, pixel_size_nm, sizes, settings),
    )


def length_logits(
    finds: Particles, pixel_size_nm: float, sizes: Sequence[ClassSize], settings: NamerSettings
) -> np.ndarray:
    """(finds, classes) logits."""
    logits, classes = np.zeros((len(finds), len(sizes))), settings.filament_classes
    if classes and finds.filaments.any():
        names = [size.name for size in sizes]
        own = filament_logits(whole_length_nm(finds, pixel_size_nm), classes, settings.length_weight)
        logits[:, [names.index(one.name) for one in classes]] = finds.filaments[:, None] * own
    return logits


def plainly_like(evidence: Evidence, debris: np.ndarray, settings: NamerSettings) -> np.ndarray:
    """(finds, classes): by look and size, however faint the finder thought them."""
    lead = evidence.likeness - debris.clip(0)[:, None]
    fits = evidence.size_fit.misfits <= settings.max_misfit
    return fits & (lead >= settings.min_likeness_of_minority)


def _like_the_examples(
    finds: Particles, likeness: np.ndarray, sizes_nm: np.ndarray, size_fit: SizeFit, settings: NamerSettings
) -> np.ndarray:
    """(finds, classes). Debris is mostly smaller than a virus, so only smallness counts against a find."""
    smallness = np.where(size_fit.ratios < 1, size_fit.misfits, 0)
    scores = finds.scores[:, None] + settings.taught_likeness_weight * likeness
    scores -= settings.taught_smallness_weight * smallness
    least_likeness = np.interp(sizes_nm, settings.small_nm, settings.min_taught_likeness)[:, None]
    fits = size_fit.misfits <= settings.max_misfit
    return fits & (scores >= settings.min_taught_score) & (likeness >= least_likeness)


def _is_speckled(small_scores: np.ndarray, settings: NamerSettings) -> bool:
    faint_limit, clear_limit = settings.faint_and_clear_scores
    faint, clear = (small_scores < faint_limit).sum(), (small_scores >= clear_limit).sum()
    few_are_clear = clear < min(settings.speckled_share * faint, settings.speckled_most_clear)
    return bool(faint >= settings.speckled_faint and few_are_clear)
