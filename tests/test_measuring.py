"""Measurements of drawn shapes, whose sizes are known."""

import cv2
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from jaxvir.core.errors import ImageError
from jaxvir.core.particles import Particle, Particles
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.simulate import SHAPES, simulate
from jaxvir.particles import shapes
from jaxvir.particles.edges import MeasureSettings
from jaxvir.particles.measuring import measure

FIELD_NM = 600
MIDDLE = np.array([300.0, 300.0])


def ellipse(length, width, centre=MIDDLE, angle=0.5):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return centre + shapes.directions(128) * (length / 2, width / 2) @ turn


def drawn(bright, pixel_nm=1.0, dark=()):
    """Polygons in nm, in stain and noise. They are drawn finely and then binned, so that edges fall between pixels."""
    side = round(FIELD_NM / pixel_nm)
    binning = 4800 // side

    def cover(polygons):
        fine = [(polygon / pixel_nm + 0.5) * binning - 0.5 for polygon in polygons]
        mask = shapes.filled(fine, (side * binning,) * 2).astype(np.uint8) * 255
        return cv2.resize(mask, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)

    pixels = cv2.GaussianBlur(cover(bright) - cover(dark), (0, 0), 0.5)
    return Micrograph(pixels + np.random.default_rng(0).normal(0, 25, pixels.shape), pixel_nm)


def measured(micrograph, outline_nm, searched=None, **more):
    pick = Particle(*outline_nm.mean(0), outline=shapes.as_points(outline_nm), **more)
    in_pixels = Particles.of([pick]).scaled(1 / micrograph.pixel_size_nm)
    return measure(micrograph, in_pixels, MeasureSettings(), searched).scaled(micrograph.pixel_size_nm)


@pytest.mark.parametrize(("diameter", "pixel_nm"), [(20, 0.5), (29, 1.0), (80, 2.0), (300, 5.0)])
@pytest.mark.parametrize("error", [0.92, 1.08])
def test_a_rough_outline_is_moved_to_the_edge(diameter, pixel_nm, error):
    rough = ellipse(diameter * error, diameter * error, MIDDLE + 0.01 * diameter)[::4]
    result = measured(drawn([ellipse(diameter, diameter)], pixel_nm), rough)
    assert result.diameters[0] == pytest.approx(diameter, rel=0.025)
    assert result.centres[0] == pytest.approx(MIDDLE, abs=0.5 * pixel_nm)
    assert not result.at_border[0]


def test_a_sphere_is_measured_beyond_its_steepest_slope():
    """Which lies 13% inside it."""
    pixels, placed = simulate(["small-sphere"] * 12, np.random.default_rng(0), 400, 1.0)
    rough = [Particle(x, y, outline=shapes.as_points((x, y) + 14 * shapes.directions(32))) for x, y, _ in placed]
    result = measure(Micrograph(pixels, 1.0), Particles.of(rough), MeasureSettings())
    assert np.median(result.diameters) == pytest.approx(2 * SHAPES["small-sphere"], rel=0.05)


def test_length_and_width_of_an_ellipse():
    result = measured(drawn([ellipse(280, 170)]), ellipse(290, 162))
    assert (result.lengths[0], result.widths[0]) == pytest.approx((280, 170), rel=0.015)
    assert result.diameters[0] == pytest.approx(np.sqrt(280 * 170), rel=0.01)


def test_a_filament_is_measured_along_its_curve():
    def half_circle(radius):
        return MIDDLE + radius * shapes.directions(128)[:65]

    def band(width):
        return np.vstack([half_circle(200 + width / 2), half_circle(200 - width / 2)[::-1]])

    result = measured(drawn([band(80)]), band(86), filament=True, trace=shapes.as_points(half_circle(200)))
    assert result.lengths[0] == pytest.approx(200 * np.pi, rel=0.01)
    assert result.widths[0] == pytest.approx(80, rel=0.025)


def test_core_contrast_tells_stain_filled_from_full():
    disc = ellipse(60, 60)
    full, filled = measured(drawn([disc]), disc), measured(drawn([disc], dark=[ellipse(36, 36)]), disc)
    assert abs(full.core_contrasts[0]) < 0.1
    assert filled.core_contrasts[0] < -0.9
    assert filled.diameters[0] == pytest.approx(60, rel=0.02)


def test_cut_particles_are_marked_and_stay_in_the_image():
    cut, disc = ellipse(80, 80, np.array([25.0, 300.0])), ellipse(80, 80)
    result = measured(drawn([cut]), cut)
    assert result.at_border[0] and result.outlines[0].min() == 0
    for blank_from, expected in ((110, True), (120, False)):
        searched = np.broadcast_to(np.arange(200) < blank_from, (200, 200))
        assert measured(drawn([disc]), disc, searched).at_border[0] == expected


@pytest.mark.parametrize("seed", range(2))
def test_a_particle_measures_the_same_alone_and_among_others(seed):
    rng = np.random.default_rng(seed)
    micrograph = Micrograph(cv2.GaussianBlur(rng.normal(size=(400, 400)), (0, 0), 4), 1.0)
    rows = []
    for number in range(1, 151):
        centre, length = rng.uniform(0, 399, 2), rng.choice([20, 25, 30, 120])
        outline = ellipse(length, rng.uniform(0.3, 1) * length, centre)[:: rng.choice([4, -4, 4, 1])]
        trace = shapes.as_points(ellipse(length, 0, centre)[[0, 64]]) if number % 7 == 0 else ()
        rows.append(
            Particle(*centre, id=2 * number, outline=shapes.as_points(outline), trace=trace, filament=bool(trace))
        )
    together = measure(micrograph, Particles.of(rows), MeasureSettings())
    for row in rng.choice(len(rows), 25):
        alone, among = measure(micrograph, Particles.of([rows[row]]), MeasureSettings())[0], together[row]
        assert (among.id, among.at_border) == (rows[row].id, alone.at_border)
        np.testing.assert_allclose(among.outline, alone.outline, atol=0.01)
        assert (among.width, among.core_contrast) == pytest.approx((alone.width, alone.core_contrast), abs=0.01)


def test_a_closed_curve_is_smoothed_as_scipy_does():
    loops, spreads = np.random.default_rng(0).normal(size=(3, 97, 2)), np.array([1.5, 4, 30])
    for smooth, loop, spread in zip(shapes.smoothed_round(loops, spreads), loops, spreads, strict=True):
        np.testing.assert_allclose(smooth, gaussian_filter1d(loop, spread, 0, mode="wrap", truncate=8), atol=1e-5)


def test_what_cannot_be_measured():
    micrograph = drawn([ellipse(80, 80)])
    assert measure(micrograph, Particles.of(), MeasureSettings()).diameters.shape == (0,)
    with pytest.raises(ValueError, match="needs an outline"):
        measure(micrograph, Particles.of([Particle(1, 1)]), MeasureSettings())
    with pytest.raises(ImageError, match="pixel size"):
        measure(Micrograph(micrograph.pixels), Particles.of(), MeasureSettings())
