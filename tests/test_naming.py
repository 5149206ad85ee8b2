"""The namer's rules and the statuses, on finds whose likeness to each class is given."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from jaxvir.core.calibration import Calibration
from jaxvir.core.output import Output
from jaxvir.core.particles import Particle, Particles
from jaxvir.evaluation.trust import trust_scores
from jaxvir.particles.naming.filaments import FilamentClass
from jaxvir.particles.naming.namer import Namer
from jaxvir.particles.naming.settings import NamerSettings
from jaxvir.particles.naming.sizes import ClassSize, compare_sizes
from jaxvir.particles.naming.training import wary_of_strangers
from jaxvir.storage.compact import compacted, expanded
from jaxvir.verdicts.calibration import fit_calibration
from jaxvir.verdicts.hybrid import _as_one_of
from jaxvir.verdicts.statuses import judge

SIZES = [ClassSize(name, nm, 0.1, 0.02) for name, nm in (("small", 30), ("large", 90))]
# Likenesses to the small class, the large one, debris, and a virus of no known kind.
SMALL, LARGE, NEITHER, DEBRIS = np.array([(0.8, 0, 0, 0), (0, 0.8, 0, 0), (0.1, 0.1, 0, 0), (0.1, 0, 0.9, 0)])


def name(*kinds, pixel_size_nm=1.0, inverted=False, **settings):
    """Each kind is a count, a look, a diameter in nm and the finder's score."""
    rows = [kind[1:] for kind in kinds for _ in range(kind[0])]
    finds = Particles.of(Particle(0, 0, radius=nm / pixel_size_nm / 2, score=score) for _, nm, score in rows)
    return Namer(None, SIZES, NamerSettings(0.1, **settings)).name(
        finds, np.reshape([look for look, _, _ in rows], (-1, 4)), pixel_size_nm, inverted
    )


def test_two_populations_are_both_named_and_debris_is_dropped():
    output = name((3, LARGE, 90, 0.9), (4, SMALL, 30, 0.9), (20, DEBRIS, 30, 0.6))
    assert sorted(output.particles.labels) == ["large"] * 3 + ["small"] * 4
    assert (output.logits.argmax(), output.unidentified, output.doubts) == (1, False, ())
    assert output.particles.ids.tolist() == list(range(1, 8))


def test_particles_of_no_known_look_are_reported_as_unidentified():
    output = name((6, NEITHER, 90, 0.9))
    assert output.unidentified
    assert output.particles.labels.tolist() == ["unidentified"] * 6
    assert np.isnan(output.particles.confidences).all()


def test_the_best_looking_few_of_an_unknown_virus_get_no_name():
    assert name((12, NEITHER, 90, 0.9), (2, LARGE / 2, 90, 0.9)).unidentified


@pytest.mark.parametrize(("look", "nm", "ratio"), [(SMALL, 60, "2"), (LARGE, 180, "2"), (LARGE, 45, "0.5")])
def test_a_known_look_at_another_size_points_to_the_pixel_size(look, nm, ratio):
    output = name((5, look, nm, 0.9))
    assert output.unidentified
    assert f"{ratio} times its size: check the pixel size" in output.doubts[0]
    guess = name((5, look, nm, 0.9), guesses=True)
    assert (guess.unidentified, guess.logits.argmax(), guess.doubts) == (False, look.argmax(), output.doubts)


def test_a_classifier_gives_a_doubtful_label_where_a_scan_gives_none():
    slight, faint = (3, LARGE * 0.15, 90, 0.9), (2, SMALL, 30, 0.43)
    assert (name(slight).unidentified, name(faint).empty) == (True, True)
    for kind, label, doubt in ((slight, 1, "little like"), (faint, 0, "faint")):
        guess = name(kind, guesses=True)
        assert (guess.empty, guess.unidentified, guess.logits.argmax()) == (False, False, label)
        assert doubt in guess.doubts[0]
    assert name((3, LARGE * 0.05, 90, 0.9), guesses=True).unidentified
    assert name((9, DEBRIS, 30, 0.7), guesses=True).empty
    assert name((2, LARGE, 30, 0.43), guesses=True).empty


@pytest.mark.parametrize("pixel_size_nm", [0.5, 2])
def test_length_and_rarity_tell_apart_filaments_that_look_alike(pixel_size_nm):
    classes = (FilamentClass("long", 900, 10), FilamentClass("short", 600, 20))
    sizes = [ClassSize(own.name, 80, 0.5, 0.98) for own in classes]
    filament = Particle(0, 0, radius=40 / pixel_size_nm, filament=True, score=0.9)
    finds = Particles.of(replace(filament, length=nm / pixel_size_nm) for nm in (250, 700))  # the first is broken
    namer = Namer(None, sizes, NamerSettings(0.1, filament_classes=classes))
    output = namer.name(finds, np.array([[0.5, 0.5, 0, 0]] * 2), pixel_size_nm)
    long, short = stats.t.logpdf(np.log(700), 5, np.log([900, 600]), 0.2)
    for members in (1, 6):  # a hybrid counts it once
        assert members * _as_one_of(members, output) @ (1, -1) == pytest.approx(long - short + np.log(2))


def test_what_the_resolution_cannot_show_is_not_named():
    assert not name((5, SMALL, 30, 0.9), pixel_size_nm=2).unidentified
    assert name((5, SMALL, 30, 0.9), pixel_size_nm=4).unidentified


def test_what_the_resolution_barely_shows_is_not_vouched_for():
    assert not name((5, SMALL, 30, 0.9), pixel_size_nm=1.5).doubts
    assert "too coarse" in name((5, SMALL, 30, 0.9), pixel_size_nm=2).doubts[0]


def test_a_namer_of_few_families_asks_more_than_one_of_many():
    held_out = [Output(np.zeros(2), -likeness) for likeness in np.linspace(0.5, 1, 101)]
    few = Namer(None, SIZES, NamerSettings(0.1))
    many = replace(few, sizes=[replace(SIZES[0], name=str(number)) for number in range(12)])
    assert wary_of_strangers(few, held_out).settings.min_likeness_to_vouch == pytest.approx(0.56)
    assert wary_of_strangers(many, held_out).settings == many.settings
    tuned = replace(few, settings=replace(few.settings, guesses=True))
    assert wary_of_strangers(tuned, held_out[-20:]).settings.min_likeness_to_vouch == 0.55


def test_one_doubtful_find_is_doubted_where_several_are_not():
    assert name((1, LARGE * 0.45, 90, 0.5)).doubts
    assert not name((8, LARGE * 0.55, 90, 0.6)).doubts


def test_in_a_negative_only_small_particles_are_doubted():
    assert name((20, SMALL, 30, 0.9), inverted=True).doubts
    assert not name((20, SMALL, 30, 0.9)).doubts
    assert not name((3, LARGE, 90, 0.9), inverted=True).doubts


def test_the_best_looking_of_many_specks_are_no_virus_but_a_crowd_among_specks_is():
    fair, specks = SMALL * 0.5, (30, DEBRIS, 30, 0.55)
    assert len(name((4, fair, 30, 0.82)).particles) == 4
    assert name((4, fair, 30, 0.82), specks, (1, LARGE / 2, 90, 0.8)).particles.labels.tolist() == ["large"]
    assert len(name((25, fair, 30, 0.82), specks).particles) == 25


def test_nothing_but_debris_is_no_particles():
    assert name().empty
    assert name((9, DEBRIS, 30, 0.7)).empty


def test_the_likelihood_of_a_size_is_students():
    sizes = np.array([20.0, 30, 47, 300])
    ours = compare_sizes(sizes, np.zeros(4, bool), SIZES).log_likelihoods
    theirs = stats.t.logpdf(np.log(sizes)[:, None], 5, np.log([30, 90]), 0.1)
    assert np.ptp(ours - theirs) < 1e-9


def test_statuses_say_no_more_than_holds():
    classes, calibration = (
        ["Cowpox", "Ebola", "Marburg", "Rotavirus"],
        Calibration(1, 0, 1, 3, 0.8, names_families=True),
    )
    rota = Output(np.log([0.01, 0.01, 0.01, 0.97]), 0)
    cases = {
        "ok": [rota],
        "family_only": [Output(np.log([0.02, 0.5, 0.46, 0.02]), 0), Output(np.log([0.97, 0.01, 0.01, 0.01]), 0)],
        "uncertain": [
            Output(np.log([0.4, 0.1, 0.1, 0.4]), 0),
            replace(rota, novelty=9),
            replace(rota, doubts=("faint",)),
        ],
        "unidentified": [replace(rota, unidentified=True)],
        "no_particles": [replace(rota, particles=Particles.of())],
    }
    verdicts = judge([output for outputs in cases.values() for output in outputs], calibration, classes)
    assert verdicts.statuses.tolist() == [status for status, outputs in cases.items() for _ in outputs]
    scores = trust_scores(verdicts, np.array([3, 2, 3, 0, 3, 3, 3, 3]), classes)
    assert (scores["ok_share"], scores["vouched_share"], scores["vouched_error"]) == (1 / 8, 3 / 8, 1 / 3)


def test_look_alikes_that_are_mixed_up_do_not_cost_their_family_its_status():
    rng, classes = np.random.default_rng(0), ["Ebola", "Marburg", "Rotavirus"]
    labels = rng.integers(3, size=600)
    logits = 9 * np.array([(1, 1, 0), (1, 1, 0), (0, 0, 1)])[labels] + rng.normal(size=(600, 3))
    calibration = fit_calibration(logits, rng.normal(size=600), labels, families_of=classes)
    scores = trust_scores(judge([Output(own, 0) for own in logits], calibration, classes), labels, classes)
    assert (scores["vouched_share"], scores["vouched_error"]) == (1, 0)


def test_compact_weights_come_back_to_within_half_a_level():
    rng = np.random.default_rng(0)
    weights = {"large": (rng.normal(size=(300, 200)) * rng.random(200)).astype("f"), "small": rng.random(9, "f")}
    stored = compacted(weights)
    assert stored["large"].dtype == np.int8
    assert np.array_equal(expanded(stored)["small"], weights["small"])
    assert (np.abs(expanded(stored)["large"] - weights["large"]) <= np.abs(weights["large"]).max(0) / 253).all()
