"""The bundled finder, on simulated and real micrographs."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from jaxvir.core.errors import ImageError
from jaxvir.core.particles import Particles
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.reader import read_micrograph
from jaxvir.particles.edges import MeasureSettings
from jaxvir.particles.measuring import measure
from jaxvir.particles.outlining.examples import Example
from jaxvir.particles.outlining.finder import BUNDLED, Finder, read_weights
from jaxvir.particles.outlining.settings import FinderSettings
from jaxvir.particles.outlining.training import Recipe, train

DIAMETER_NM = 76


@pytest.fixture(scope="module")
def finder():
    return Finder(read_weights(), FinderSettings())


def spheres(pixel_nm=2.0):
    """A field 720 nm wide with five spheres, each in a pool of stain, and their centres."""
    centres_nm = np.array([(120, 150), (400, 110), (560, 420), (250, 500), (330, 520)])
    places = np.moveaxis(np.indices((round(720 / pixel_nm),) * 2)[::-1], 0, -1) * pixel_nm
    radii = np.linalg.norm(places[..., None, :] - centres_nm, axis=-1).min(-1) / (DIAMETER_NM / 2)
    stain = np.exp(-((radii / 2.2) ** 2)) - 0.9 * np.sqrt((1 - radii**2).clip(0))
    pixels = np.random.default_rng(0).poisson(150 * pixel_nm**2 * np.exp(-stain)).astype(np.uint16)
    return Micrograph(pixels, pixel_nm), centres_nm / pixel_nm


def assert_found(finding, centres, within_nm=5):
    distances = np.linalg.norm(centres[:, None] - finding.particles.centres, axis=2)
    assert len(finding.particles) == len(centres)
    assert distances.min(1).max() * finding.micrograph.pixel_size_nm < within_nm


def test_the_weights_are_small():
    assert sum(file.stat().st_size for file in BUNDLED.rglob("*")) < 8e6


@pytest.mark.parametrize("pixel_nm", [1.0, 2.0, 5.0])
def test_particles_are_found_and_measured_at_any_pixel_size(finder, pixel_nm):
    micrograph, centres = spheres(pixel_nm)
    finding = finder(micrograph)
    assert_found(finding, centres)
    assert not finding.inverted and finding.area_um2 == pytest.approx(0.72**2)
    assert (finding.least_diameter_nm > 18) == (pixel_nm == 5)
    diameters = measure(micrograph, finding.particles, MeasureSettings()).diameters * pixel_nm
    assert np.median(diameters) == pytest.approx(DIAMETER_NM, rel=0.1)


def test_a_negative_gives_the_same_particles(finder, real_data):
    micrograph = read_micrograph(min(real_data.glob("tem_virus/context_virus_RAW/validation/Rotavirus/*.jpg")))
    upright, finding = finder(micrograph), finder(replace(micrograph, pixels=255 - micrograph.pixels))
    assert finding.inverted and not upright.inverted
    assert_found(finding, upright.particles.centres, within_nm=0.5)
    assert np.corrcoef(finding.micrograph.pixels.ravel(), micrograph.pixels.ravel())[0, 1] > 0.999


def test_a_data_bar_holds_no_particles_and_is_not_counted_as_searched(finder):
    micrograph, centres = spheres()
    bar = np.zeros((100, 360), np.uint8)
    cv2.putText(bar, "200 nm  80 kV", (20, 60), cv2.FONT_HERSHEY_SIMPLEX, 0.9, 1, 2)
    finding = finder(replace(micrograph, pixels=np.vstack([micrograph.pixels, bar * micrograph.pixels.max()])))
    assert_found(finding, centres)
    assert finding.area_um2 == pytest.approx(0.72**2, rel=0.03)


def test_noise_holds_nothing_and_an_unknown_scale_is_refused(finder):
    noise = np.random.default_rng(0).normal(size=(360, 360))
    finding = finder(Micrograph(noise, 2.0))
    assert len(finding.particles) == 0 and not finding.inverted
    with pytest.raises(ImageError, match="pixel size"):
        finder(Micrograph(noise))


def test_a_real_filament_is_traced_once(finder, real_data):
    micrograph = read_micrograph(real_data / "tem_virus/context_virus_RAW/train/Ebola/1414.jpg")
    finding = finder(micrograph)
    result = measure(micrograph, finding.particles, MeasureSettings())
    (length_nm,) = result.lengths[result.filaments] * micrograph.pixel_size_nm
    assert length_nm == pytest.approx(np.hypot(686, 647), rel=0.15)  # it lies across its marked box


def test_points_get_outlines_and_training_starts_from_the_bundled_weights(finder):
    micrograph, centres = spheres()
    picks = finder.outline_picks(micrograph, Particles.at(centres, "pick"))
    assert picks.radii * micrograph.pixel_size_nm == pytest.approx(DIAMETER_NM / 2, rel=0.25)
    start = read_weights()
    recipe = Recipe(epochs=1, steps_per_epoch=3, batch_size=2, inversion_windows=4)
    weights, _ = train([Example.of(micrograph, picks)], recipe, start)
    assert {name: value.dtype for name, value in weights.items()} == {
        name: value.dtype for name, value in start.items()
    }
    assert (weights["head.rays.weight"] != start["head.rays.weight"]).any()
    assert_found(Finder(weights, FinderSettings())(micrograph), centres)
