"""Every threshold that the finder's answer depends on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Template:
    """A linear filter for round particles of one size. `templates.py` applies it."""

    radius_nm: float
    weights: tuple[float, ...]  # of each ring's mean in each channel
    baseline: float  # their sum at an ordinary place
    least_response: float  # above that


@dataclass(frozen=True)
class FinderSettings:
    # What is searched
    blank_grain: float = 0.08  # a margin with less than this share of the specimen's grain is blank
    least_blank_nm2: float = 10_000.0
    doubtful_inversion: float = -2.0  # above these log-odds, the other polarity is searched too
    inversion_margin: float = 3.0  # by which its log-odds must be lower for it to be believed

    # Compact particles
    least_score: float = 0.42  # low, because the namer takes a second look
    least_large_score: float | None = None  # a lower one for large finds, of which few are specks
    large_nm: float = 55.0
    least_diameter_nm: float = 16.0
    least_diameter_pixels: float = 7.0  # of the file's, so that the limit rises in a coarse image
    most_diameter_nm: float = 480.0
    most_overlap: float = 0.4  # of the smaller of two outlines

    # Taught particles that the network overlooks
    templates: tuple[Template, ...] = ()
    match_score: float = 0.55  # modest, so that the namer's second look decides

    # Filaments
    filament_edge: float = 0.5  # the probability at which a filament's outline is drawn
    least_filament_score: float = 0.82
    least_filament_length_nm: float = 200.0
    least_branch_widths: float = 2.0  # a shorter branch is a bump on another filament
    most_compact_share: float = 0.5  # of its area; with more under compact finds, it is a row of them
