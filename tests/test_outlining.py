"""The finder's parts, on drawn maps and images."""

import cv2
import numpy as np
import pytest

from jaxvir.core.particles import Particle, Particles
from jaxvir.images.micrograph import Micrograph
from jaxvir.particles import shapes
from jaxvir.particles.outlining import decoding, tracing
from jaxvir.particles.outlining.examples import CORNERS, Example, Marks
from jaxvir.particles.outlining.grid import PIXEL_NM, RAYS, STRIDE, Maps
from jaxvir.particles.outlining.raster import Raster
from jaxvir.particles.outlining.settings import FinderSettings
from jaxvir.particles.outlining.targets import targets
from jaxvir.particles.outlining.tiling import in_tiles
from jaxvir.particles.outlining.windows import Variation, Windows

SETTINGS = FinderSettings()


def oval(x, y, radii):
    return (x, y) + shapes.directions(CORNERS) * radii


def perfect_maps(outlines):
    marks = Marks(np.array(outlines), np.ones(len(outlines), bool), [], [])
    wanted = targets(marks, "most", np.ones((64, 64), bool))
    return Maps(wanted.centre, np.exp(wanted.log_rays), wanted.filament, wanted.filament)


def test_targets_decode_to_the_outlines_that_made_them():
    touching = [oval(20.7 + 10 * step, 21.9, 5) for step in range(4)]
    outlines = [*touching, oval(150.2, 161, (60, 40)), oval(60, 90, (12, 20))]
    finds = decoding.compact_particles(perfect_maps(outlines), 16, SETTINGS)
    assert len(finds) == len(outlines)
    for outline in outlines:
        find = max(finds, key=lambda find: shapes.shared_area(find.outline, outline))
        assert shapes.area(find.outline) == pytest.approx(shapes.area(outline), rel=0.02)
        assert shapes.centroid(find.outline) == pytest.approx(outline.mean(0), abs=0.2)


def test_sizes_that_no_virus_has_are_dropped():
    maps = perfect_maps([oval(12, 12, 4), oval(40, 20, 10), oval(150, 150, 95)])
    (find,) = decoding.compact_particles(maps, 30, SETTINGS)
    assert shapes.equal_area_radius(find.outline) == pytest.approx(10, rel=0.02)


def test_a_part_of_a_better_find_is_dropped_and_a_neighbour_is_kept():
    whole, part, neighbour = (decoding.Find(oval(x, 50, radius), 1) for x, radius in ((50, 30), (60, 8), (105, 30)))
    kept = decoding.without_overlaps([whole, part, neighbour], SETTINGS.most_overlap)
    assert [id(find) for find in kept] == [id(whole), id(neighbour)]


@pytest.mark.parametrize("shape", [(9, 30), (1409, 130), (2561, 2003)])
def test_tiles_leave_no_seam(shape):
    def network(batch):
        seen = cv2.blur(batch[0], (201, 201), borderType=cv2.BORDER_CONSTANT)[None, ::STRIDE, ::STRIDE]
        return seen, seen[..., None].repeat(RAYS, -1), seen, seen

    image = np.random.default_rng(0).random(shape, np.float32)
    for tiled, whole in zip(in_tiles(network, image), network(image[None]), strict=True):
        np.testing.assert_allclose(tiled, whole[0], atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_all_tiles_of_an_image_have_one_shape(seed):
    shapes_seen = set()

    def network(batch):
        shapes_seen.add(batch.shape)
        ones = np.ones_like(batch[:, ::STRIDE, ::STRIDE])
        return ones, ones[..., None], ones, ones

    assert in_tiles(network, np.zeros(np.random.default_rng(seed).integers(8, 4000, 2), np.float32)).centre.all()
    assert len(shapes_seen) == 1


def traced(*curves, width=27):
    """Curves and their width are in the network's pixels."""
    body = np.zeros((512, 512), np.uint8)
    cv2.polylines(body, [np.round(curve).astype(np.int32) for curve in curves], False, 1, width - 1)
    found = tracing.filaments(cv2.GaussianBlur(body.astype(np.float32), (0, 0), 2)[::STRIDE, ::STRIDE], SETTINGS)
    return sorted(found, key=length)


def length(filament):
    return shapes.distances_along(filament.trace)[-1]


def test_a_bent_filament_is_traced_once_from_tip_to_tip():
    arc = 256 + 150 * shapes.directions(120)[:81]
    (filament,) = traced(arc)
    assert length(filament) == pytest.approx(shapes.distances_along(arc)[-1] + 27, rel=0.02)
    assert np.abs(np.linalg.norm(filament.trace - 256, axis=1) - 150).max() < 5
    assert shapes.filament_width(filament.trace, filament.outline) == pytest.approx(27, abs=2)


def test_crossing_filaments_are_each_followed_straight_on():
    found = traced([(50, 250), (450, 250)], [(160, 130), (340, 370)])
    assert [length(filament) for filament in found] == pytest.approx([327, 427], rel=0.03)


def test_a_filament_that_ends_against_another_is_its_own():
    short, long = traced([(50, 250), (450, 250)], [(250, 250), (250, 450)])
    assert length(long) == pytest.approx(427, rel=0.03)
    assert length(short) == pytest.approx(220, rel=0.08)


def test_loops_bumps_and_blobs_are_no_further_filaments():
    assert len(traced([(40, 250), (250, 250)], (320, 250) + 70 * shapes.directions(60)[np.arange(61) % 60])) == 1
    assert len(traced([(50, 250), (450, 250)], [(250, 250), (250, 280)])) == 1
    assert traced([(250, 250), (260, 250)]) == []


def test_a_border_is_not_searched_and_changes_no_contrast():
    specimen = np.random.default_rng(0).normal(150, 10, (200, 300))
    framed = np.vstack([specimen, np.zeros((100, 300))])
    plain, raster = (Raster.of(Micrograph(pixels, PIXEL_NM), SETTINGS) for pixels in (specimen, framed))
    assert plain.searched.all() and raster.searched[:198].all() and not raster.searched[201:].any()
    assert np.corrcoef(plain.contrast[:198].ravel(), raster.contrast[:198].ravel())[0, 1] > 0.9


def test_a_window_has_its_target_on_the_particle():
    pixels = np.random.default_rng(0).normal(0, 0.02, (300, 400)).astype(np.float32)
    cv2.circle(pixels, (140, 170), 25, 1, cv2.FILLED)
    windows = Windows([Example.of(Micrograph(pixels, 2.0), Particles.of([Particle(140, 170, radius=25)]))], Variation())
    brightness = []
    for seed in range(30):
        window = windows(0, np.random.default_rng(seed))
        assert not window.targets.ray_weight.any()  # a point teaches no shape
        on_centre = (window.targets.centre > 0.9) & (window.targets.centre_weight > 0)
        brightness += window.contrast[::STRIDE, ::STRIDE][on_centre].tolist()
    assert len(brightness) > 15 and np.percentile(brightness, 20) > 0.7
