"""What a whole-image model does not vouch for."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import MOMENTS, as_json, jaxvir
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from jaxvir.core.calibration import Calibration, NoveltyTrials
from jaxvir.heads.familiarity import Examples, Familiarity, fit_familiarity
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.preprocess import stretched
from jaxvir.images.simulate import simulate, write_dataset, write_field
from jaxvir.methods.bare_film import bare_field
from jaxvir.verdicts.calibration import with_members_limit, with_tested_limit

UNTESTED = Calibration(1, 0, 1, 3, 0.5, names_families=False)


def test_novelty_and_its_trials_are_those_of_refitted_gaussian_processes():
    rng, labels, sources = np.random.default_rng(0), np.arange(30) % 3, np.array([0, 4, 8, 9])
    images, bare = rng.normal(size=(30, 40)) + 3 * np.eye(3, 40)[labels], rng.normal(size=(4, 40))
    units = np.arange(30) // 2
    familiarity, trials = fit_familiarity(Examples(images, labels, units, bare, sources), [10, 30], 3)
    points, targets = familiarity.points.astype(float), np.vstack([np.eye(3)[labels], np.zeros((4, 3))])

    def expected(kept, queries):
        process = GaussianProcessRegressor(RBF((2 * 0.03) ** -0.5), alpha=6e-4, optimizer=None)
        _, deviation = process.fit(points[:30][kept], labels[kept]).predict(queries, return_std=True)
        with_bare = np.concatenate([kept, kept[sources]])
        scores = process.fit(points[with_bare], targets[with_bare]).predict(queries)
        return np.log(deviation**2 + 6e-4) + 1.5 * (1 - scores.max(1).clip(max=1)), scores.argmax(1)

    for parts, novelty in zip((np.arange(30), units, labels), trials[:3], strict=True):
        held = parts == parts[4]
        np.testing.assert_allclose(novelty[held], expected(~held, points[:30][held])[0], atol=5e-3)
    new = rng.normal(size=(5, 40))
    novelty, named = expected(np.ones(30, bool), familiarity.scaling(new))
    np.testing.assert_allclose(Familiarity.from_arrays(familiarity.arrays()).novelty(new, named), novelty, atol=5e-3)


@pytest.mark.parametrize(("gap", "known_share"), [(0, 0.84), (3.6, 0.9), (20, 0.975)])
def test_the_limit_keeps_strangers_out_as_far_as_known_images_can_pay(gap, known_share):
    known, strangers = np.random.default_rng(0).normal(size=(2, 20_000)) + np.array([[0], [gap]])
    calibration = with_tested_limit(UNTESTED, NoveltyTrials(known, known, strangers))
    assert np.mean(calibration.unusualness(known) <= calibration.max_novelty) == pytest.approx(known_share, abs=0.01)


def test_a_hybrid_takes_its_members_limits_only_if_all_were_tested():
    tested, weights = (
        [replace(UNTESTED, max_novelty=one, left_classes_out=True) for one in (1, 2)],
        np.array([0.75, 0.25]),
    )
    assert with_members_limit(UNTESTED, tested, weights).max_novelty == 1.25
    assert with_members_limit(UNTESTED, [tested[0], UNTESTED], weights) == UNTESTED


@pytest.mark.parametrize("seed", range(5))
def test_a_bare_field_holds_no_particle(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(200, 400, 2)
    pixels, (down, across) = rng.normal(size=shape).astype(np.float32), np.indices(shape)
    for row, column in rng.random((4, 2)) * shape:
        pixels[np.hypot(down - row, across - column) < 12] += 20
    bare = bare_field(Micrograph(pixels)).pixels
    assert (bare.shape, bare.max() < 10) == (pixels.shape, True)


def test_a_blank_border_still_gives_a_usable_bare_field():
    pixels = np.pad(np.random.default_rng(0).integers(255, size=(30, 30), dtype=np.uint8), 60)
    assert stretched(bare_field(Micrograph(pixels))).std() > 0


@pytest.mark.parametrize(
    "options", [("--method", "probe"), ("--method", "ecoc"), ("--whole-image", "--epochs", 1)], ids=str
)
def test_another_kind_and_bare_film_are_not_vouched_for(options):
    write_dataset(Path("lab"), 30, 0, 96)
    shutil.rmtree("lab/wheel")
    write_dataset(Path("new"), 10, 1, 96)
    rng = np.random.default_rng(2)
    for number in range(10):
        write_field(Path(f"new/bare/{number}.tif"), simulate([], rng, 96)[0])
    jaxvir("fit", "--data", "lab", "--arch", "resnet18", "--image-size", 64, *options)
    vouched = [Path(row["file"]).parent.name for row in as_json("predict", "new") if row["status"] == "ok"]
    assert vouched.count("wheel") <= 1
    assert vouched.count("bare") == 0
    assert len(vouched) >= 21  # of 30


def test_a_field_of_another_size_is_doubted_and_says_why(simulated):
    jaxvir("fit", "--data", simulated, *MOMENTS)
    (row,) = as_json("predict", simulated / "brick/001.tif")
    size = row["pixel_size_nm"]
    for factor, doubted in ((0.5, True), (1.2, False), (2, True)):
        (scaled,) = as_json("predict", simulated / "brick/001.tif", "--pixel-size", size * factor, "--force-pixel-size")
        assert scaled["label"] == row["label"]
        assert scaled["status"] == ("uncertain" if doubted else "ok")
        assert (f"the field is {96 * size * factor:.0f} nm across" in scaled["note"]) == doubted
