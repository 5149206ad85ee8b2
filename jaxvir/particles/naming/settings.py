"""Every threshold that a particle's name, or a micrograph's verdict, depends on."""

from dataclasses import dataclass

from jaxvir.particles.naming.filaments import FilamentClass


@dataclass(frozen=True)
class NamerSettings:
    """A find's likeness to a class is the head's score: about 1 for a typical member, and 0 for nothing like one."""

    temperature: float  # of a single find's likenesses
    size_weight: float = 0.7  # of a size's log-likelihood, beside the look's
    filament_classes: tuple[FilamentClass, ...] = ()  # that are also told apart by length
    length_weight: float = 1.0

    # The second look moves the finder's score by this much of the lead of the best class over debris.
    second_look_weight: float = 0.35
    min_score: float = 0.48
    # Stain and film make many more small specks than large ones, so more is asked of a small find.
    min_small_score: float = 0.72
    small_nm: tuple[float, float] = (40, 60)  # between these sizes the one limit gives way to the other
    # Where many small finds are faint and few are clear, the clear ones are only the best-looking of the specks.
    faint_and_clear_scores: tuple[float, float] = (0.7, 0.8)  # the finder's: under the first, and over the second
    speckled_faint: int = 12  # at least this many,
    speckled_share: float = 0.4  # with clear ones under this share of them,
    speckled_most_clear: int = 20  # and under this many
    speckled_score: float = 0.3  # is then added to what is asked of a small find
    speck_share: float = 0.7  # of the main population's size; a smaller find that earns no name is a speck

    # A taught class has been seen in the user's own laboratory, so its look and size say more than those limits do.
    # A find is one of it if the finder's score, with these shares of its likeness and its smallness, reaches the limit.
    taught_likeness_weight: float = 0.5
    taught_smallness_weight: float = 0.1  # of its spreads below the class's median size
    min_taught_score: float = 0.72
    min_taught_likeness: tuple[float, float] = (0.3, 0.1)  # of a small find, and of a large one
    # To be named beside another class, it needs this likeness, and the margin divided by the number of its particles.
    min_taught_minority: float = 0.55
    taught_lone_margin: float = 0.3
    min_score_beside_taught: float = 0.75  # a fainter find that earns no name there is debris
    heeds_rejections: bool = False  # a find this like debris is then dropped, however clear it is:
    rejected_likeness: float = 0.7
    companions: tuple[tuple[int, int], ...] = ()  # pairs of classes that lie side by side, such as full and empty

    # Populations
    vote_power: float = 5  # a find's say is its score to this power
    max_misfit: float = 2.7  # of a member's size, in its class's spreads
    plain_likeness: float = 0.52  # with this much for another class, a particle of the right size is no member
    size_power: float = 1.0  # the main one has most votes, times its size and its likeness to these powers
    likeness_power: float = 2.0

    # Names
    guesses: bool = False  # as a classifier does: a doubtful label is better than none
    min_likeness_to_guess: float = 0.1
    min_pixels_across: float = 11  # of the file's; fewer show no detail to name a particle by
    min_likeness_to_name: float = 0.17
    min_likeness_of_minority: float = 0.32  # to name a class other than the micrograph's
    min_likeness_to_vouch: float = 0.34
    lone_particle_margin: float = 0.07  # added to those two, divided by the number of particles
    min_pixels_to_vouch: float = 16
    # A class whose sizes spread this widely is known only by its surface, which coarse pixels do not show.
    pleomorphic_spread: float = 0.17
    surface_pixel_nm: float = 2.7
    min_support: float = 0.65  # the particles' summed scores, for a verdict to be vouched for
    min_small_support: float = 0.85  # the same, for particles of a speck's size
