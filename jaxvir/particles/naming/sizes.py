"""How large each class's compact particles are, and how often it is a filament, whose size says little."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

_CALIBRATION_ERROR = 0.08  # of the log of a size, between laboratories and between stains
_DEVIATIONS_A_MAD = 1.48
_DEGREES_OF_FREEDOM = 5  # of Student's t, whose tails allow for a badly outlined particle
_STRAY_FORM = 0.02  # the least chance of either form
_FILAMENTOUS_SPREAD = 0.5  # for the few compact finds of a class that is mostly filaments: their curled and broken ones


@dataclass(frozen=True)
class ClassSize:
    name: str
    median_nm: float
    spread: float  # of the logarithm
    filament_share: float
    taught_pixel_nm: float | None = None  # for a class that was taught, the coarsest pixels among its examples

    @classmethod
    def fit(cls, name: str, sizes_nm: np.ndarray, filaments: np.ndarray) -> "ClassSize":
        """A size is a compact particle's diameter, or a filament's width."""
        share = float(np.clip(filaments.mean(), _STRAY_FORM, 1 - _STRAY_FORM))
        if share > 0.5:
            return cls(name, float(np.median(sizes_nm)), _FILAMENTOUS_SPREAD, share)
        logs = np.log(sizes_nm[~filaments])
        deviation = _DEVIATIONS_A_MAD * np.median(np.abs(logs - np.median(logs)))
        return cls(name, float(np.exp(np.median(logs))), float(np.hypot(deviation, _CALIBRATION_ERROR)), share)

    def joined(self, other: "ClassSize") -> "ClassSize":
        """As if half of the class's particles were like each."""
        apart = np.log(other.median_nm / self.median_nm)
        return replace(
            self,
            median_nm=float(np.sqrt(self.median_nm * other.median_nm)),
            spread=float(np.sqrt((self.spread**2 + other.spread**2) / 2 + (apart / 2) ** 2)),
            filament_share=(self.filament_share + other.filament_share) / 2,
        )


@dataclass(frozen=True)
class SizeFit:
    """Each is (particles, classes)."""

    ratios: np.ndarray  # of the size to the class's median
    misfits: np.ndarray  # in the class's spreads; infinite for a form that the class does not take
    log_likelihoods: np.ndarray


def tail_of(misfits: np.ndarray) -> np.ndarray:
    """By how much the log-likelihood falls."""
    return (_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(misfits**2 / _DEGREES_OF_FREEDOM)


def compare_sizes(sizes_nm: np.ndarray, filaments: np.ndarray, classes: Sequence[ClassSize]) -> SizeFit:
    spreads, shares = np.array([own.spread for own in classes]), np.array([own.filament_share for own in classes])
    ratios = sizes_nm[:, None] / [own.median_nm for own in classes]
    misfits = np.abs(np.log(ratios)) / spreads
    is_filament = filaments[:, None]
    form_shares = np.where(is_filament, shares, 1 - shares)
    return SizeFit(
        ratios,
        misfits=np.where(form_shares > 1.5 * _STRAY_FORM, np.where(is_filament, 0, misfits), np.inf),
        log_likelihoods=np.log(form_shares) - np.where(is_filament, 0, np.log(spreads) + tail_of(misfits)),
    )
