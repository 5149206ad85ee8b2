"""The last stage: drop the finds that are debris, name the rest, and say what the micrograph shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jaxvir.core.calibration import softmax
from jaxvir.core.output import Output
from jaxvir.core.parallel import chunks
from jaxvir.core.particles import UNIDENTIFIED, Particles
from jaxvir.heads.kernel import KernelHead
from jaxvir.heads.ridge import ROWS_AT_ONCE
from jaxvir.particles.naming.populations import Evidence, Population
from jaxvir.particles.naming.settings import NamerSettings
from jaxvir.particles.naming.sizes import ClassSize
from jaxvir.particles.naming.weighing import length_logits, plainly_like, weighed

_NO_NAME = -1
_SAME_PIXELS = 1.1  # the ratio within which two pixel sizes show as much


def as_likeness(scores: np.ndarray) -> np.ndarray:
    """A ridge head's (rows, columns) scores, whose targets are 1 - 1 / columns, on a scale up to 1."""
    return scores / (1 - 1 / scores.shape[1])


@dataclass(frozen=True)
class Namer:
    head: KernelHead  # scores each class, then debris, and last a virus of no known kind
    sizes: Sequence[ClassSize]
    settings: NamerSettings

    def likeness(self, features: Sequence[np.ndarray]) -> np.ndarray:
        """From (views, features) for each find, to (finds, classes + 2), averaged over the views."""
        if not features:
            return np.zeros((0, len(self.sizes) + 2))
        parts = chunks(np.concatenate(features), ROWS_AT_ONCE)
        scores = np.vstack([self.head(part) for part in parts])
        ends = np.cumsum([len(views) for views in features])
        return as_likeness(np.stack([own.mean(0) for own in np.split(scores, ends[:-1])]))

    def name(self, finds: Particles, likeness: np.ndarray, pixel_size_nm: float, inverted: bool = False) -> Output:
        """The verdict rests on the main population of particles, and so never on the background."""
        settings, evidence = self.settings, weighed(finds, likeness, pixel_size_nm, self.sizes, self.settings)
        if only_faint := settings.guesses and not evidence.real.any():
            evidence = replace(evidence, real_as=plainly_like(evidence, likeness[:, -2], settings))
        if not evidence.real.any():
            return Output(np.zeros(len(self.sizes)), 0.0, Particles.of())
        populations = evidence.populations(settings)
        main = max(populations, key=lambda population: population.merit)
        is_taught = evidence.taught[main.label]
        least_likeness = min(settings.min_taught_likeness) if is_taught else settings.min_likeness_to_name
        is_named = self._earns_name(main, least_likeness, pixel_size_nm)

        labels = np.full(len(finds), _NO_NAME)
        for population in populations:
            if self._earns_name(population, self._likeness_to_stand_beside(population, main), pixel_size_nm):
                labels[population.members & (evidence.first_choices == population.label)] = population.label
        if is_named:
            labels[main.members] = main.label
        probabilities = np.take_along_axis(softmax(evidence.logits), labels[:, None], 1)[:, 0]
        particles = replace(
            finds,
            labels=np.array([*(size.name for size in self.sizes), UNIDENTIFIED])[labels],
            confidences=np.where(labels == _NO_NAME, np.nan, probabilities),
            scores=evidence.scores.clip(0, 1),
        )
        specks = evidence.sizes_nm < settings.speck_share * main.size_nm
        if is_named and is_taught:
            specks |= evidence.scores < settings.min_score_beside_taught
        specks &= labels == _NO_NAME
        best_first = np.argsort(-evidence.scores, kind="stable")
        logits, has_label = evidence.mean(evidence.logits, main.members), is_named
        doubts = self._doubts(evidence, main, is_named, pixel_size_nm, inverted)
        by_length = evidence.mean(length_logits(finds, pixel_size_nm, self.sizes, settings), main.members)
        if settings.guesses and not is_named:
            by_look = evidence.mean(evidence.likeness, main.members)
            if by_look.max() >= settings.plain_likeness:  # then it is the size that is wrong
                logits = by_look / settings.temperature + by_length
            has_label = bool(by_look[logits.argmax()] >= settings.min_likeness_to_guess)
        if has_label and not doubts and (only_faint or not is_named):
            doubts = ["the particles are faint" if only_faint else "the particles are little like any class"]
        return Output(
            logits=logits,
            novelty=-main.likeness,
            particles=particles.take(best_first[(evidence.real & ~specks)[best_first]]).numbered(),
            unidentified=not has_label,
            doubts=tuple(doubts),
            by_length=tuple(by_length.tolist()) if by_length.any() else (),
        )

    def guess(self, scores: np.ndarray, judged: np.ndarray) -> Output:
        """By look alone, from finds of unknown size. It reports no particles, since it cannot tell them from specks."""
        likeness, debris = judged[:, :-2], judged[:, -2]
        votes = (scores * (likeness.max(1) - debris.clip(0)).clip(0.01)) ** self.settings.vote_power
        pooled = votes @ likeness / max(votes.sum(), 1e-30)
        return Output(pooled / self.settings.temperature, -float(pooled.max()))

    def _was_taught_as_coarse(self, population: Population, pixel_size_nm: float) -> bool:
        return pixel_size_nm <= _SAME_PIXELS * (self.sizes[population.label].taught_pixel_nm or 0)

    def _is_resolved(self, population: Population, pixel_size_nm: float) -> bool:
        enough_pixels = population.size_nm >= self.settings.min_pixels_across * pixel_size_nm
        return enough_pixels or self._was_taught_as_coarse(population, pixel_size_nm)

    def _too_coarse_to_vouch(self, population: Population, pixel_size_nm: float) -> bool:
        if self._was_taught_as_coarse(population, pixel_size_nm):
            return False
        settings, own = self.settings, self.sizes[population.label]
        by_surface_alone = own.spread > settings.pleomorphic_spread and own.filament_share < 0.5
        too_few_pixels = population.size_nm < settings.min_pixels_to_vouch * pixel_size_nm
        return too_few_pixels or (by_surface_alone and pixel_size_nm > settings.surface_pixel_nm)

    def _earns_name(self, population: Population, min_likeness: float, pixel_size_nm: float) -> bool:
        return (
            population.size_fits
            and self._is_resolved(population, pixel_size_nm)
            and population.likeness >= min_likeness
        )

    def _margin(self, population: Population) -> float:
        return self.settings.lone_particle_margin / population.members.sum()

    def _likeness_to_stand_beside(self, population: Population, main: Population) -> float:
        settings = self.settings
        if tuple(sorted((population.label, main.label))) in settings.companions:
            return settings.min_likeness_to_name
        if self.sizes[population.label].taught_pixel_nm:
            return settings.min_taught_minority + settings.taught_lone_margin / population.members.sum()
        return settings.min_likeness_of_minority + self._margin(population)

    def _doubts(
        self, evidence: Evidence, main: Population, is_named: bool, pixel_size_nm: float, inverted: bool
    ) -> list[str]:
        if not self._is_resolved(main, pixel_size_nm):
            return ["the particles are too few pixels across to be named"]
        if mismatch := self._look_against_size(evidence, main):
            return [mismatch]
        if not is_named:
            return []
        if self._too_coarse_to_vouch(main, pixel_size_nm):
            return [f"the pixels are too coarse to show what marks out {self.sizes[main.label].name}"]
        if main.likeness < self.settings.min_likeness_to_vouch + self._margin(main):
            return [f"only somewhat like {self.sizes[main.label].name}"]
        supports = self.settings.min_small_support, self.settings.min_support
        if evidence.scores[main.members].sum() < np.interp(main.size_nm, self.settings.small_nm, supports):
            return ["one faint particle is too little to go by"]
        if inverted and main.size_nm < self.settings.small_nm[1]:
            return ["in a negative, grains of stain look like small particles"]
        return []

    def _look_against_size(self, evidence: Evidence, main: Population) -> str | None:
        by_look = evidence.mean(evidence.likeness, main.members)
        label = int(by_look.argmax())
        misfit = np.median(evidence.size_fit.misfits[main.members, label])
        if by_look[label] < self.settings.min_likeness_of_minority or misfit <= self.settings.max_misfit:
            return None
        name, ratio = self.sizes[label].name, np.median(evidence.size_fit.ratios[main.members, label])
        return f"the particles look like {name} but are {ratio:.2g} times its size: check the pixel size"
