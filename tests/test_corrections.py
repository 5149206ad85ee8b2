"""The corrections file, and how every command reads it."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import jaxvir
from pick_lab import HEIGHT, RADIUS, WIDTH, inspected, lines, make_lab, refusal, write

from jaxvir.core.errors import JaxvirError
from jaxvir.core.particles import DEBRIS, Particle, Particles
from jaxvir.data.frames import Frame
from jaxvir.data.same_particles import same_particles
from jaxvir.formats import drawn
from jaxvir.formats.corrections import Corrections, corrections_file, read_corrections, write_corrections
from jaxvir.images.reader import PixelSize, read_micrograph
from jaxvir.workflows.datasets import open_dataset
from jaxvir.workflows.pick_check import check_picks

R1 = Path("lab/rota/r1.png")
# As version 1 was first written. It must open for ever.
VERSION_1 = """{
  "format": "jaxvir corrections",
  "version": 1,
  "image_size": [260,200],
  "pixel_size_nm": 1.25,
  "complete": true,
  "families": {"Grippe é":"orthomyxovirus"},
  "particles": [
    {"x":10.5,"y":20.0,"label":"Grippe é","radius":4.0,"outline":[[6.0,20.0],[12.0,16.0],[12.0,24.0]]},
    {"x":50.0,"y":60.0,"label":"Ebola","filament":true,"trace":[[40.0,60.0],[50.0,60.0],[60.0,60.0]]},
    {"x":90.0,"y":9.0,"label":"debris"}
  ]
}
"""


@pytest.fixture(autouse=True)
def truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return make_lab()


def correct(image, marks=(), **fields):
    particles = Particles.of(Particle(x, y, label, radius=RADIUS) for (x, y), label in marks)
    write_corrections(image, Corrections(particles, **{"image_size": (WIDTH, HEIGHT), **fields}))


def table(truth, label="", more=()):
    rows = [(f"{stem}.png", x, y, label, "") for stem, centres in truth.items() for x, y in centres.tolist()]
    return write("lab/picks.csv", lines([("file", "x", "y", "label", "complete"), *rows, *more], ","))


def entry(dataset, stem):
    return next(entry for entry in dataset.entries if Path(entry.file).stem == stem)


def test_version_1_opens_whole_and_is_written_back_the_same():
    corrections_file(R1).write_bytes(VERSION_1.encode())
    found = read_corrections(R1)
    assert (found.complete, found.pixel_size_nm, found.families) == (True, 1.25, {"Grippe é": "orthomyxovirus"})
    assert list(found.particles) == [
        Particle(10.5, 20, "Grippe é", "correction", 1, radius=4, outline=((6, 20), (12, 16), (12, 24))),
        Particle(50, 60, "Ebola", "correction", 2, filament=True, trace=((40, 60), (50, 60), (60, 60))),
        Particle(90, 9, DEBRIS, "correction", 3),
    ]
    write_corrections(R1, found)
    assert corrections_file(R1).read_bytes() == VERSION_1.encode()
    write_corrections(R1, Corrections())
    assert read_corrections(R1) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (VERSION_1[:150], "is damaged"),
        ("", "is damaged"),
        (VERSION_1.replace("1.25", "-1"), "pixel_size_nm"),
        (VERSION_1.replace('"version": 1', '"version": 2'), "newer jaxvir"),
    ],
)
def test_a_file_that_cannot_be_read_stops_a_fit_by_name(text, cause):
    corrections_file(R1).write_bytes(text.encode())
    with pytest.raises(JaxvirError, match=rf"r1\.png\.corrections\.json.*{cause}"):
        open_dataset("lab")
    assert "corrections were ignored" in read_micrograph(R1).notes[0]


def test_a_correction_overrides_the_pick_on_its_particle_and_no_other(truth):
    picks = table(truth)
    before = Path(picks).read_bytes()
    correct(R1, [(truth["r1"][0] + 5, DEBRIS), (truth["r1"][1] - 5, "ADENO"), ((3, 3), "rota")])
    found, said = inspected(picks)
    expected = [(*centre, "rota") for centre in truth["r1"][2:].tolist()]
    expected += [(*truth["r1"][0] + 5, DEBRIS), (*truth["r1"][1] - 5, "adeno"), (3, 3, "rota")]
    assert [(pick["x"], pick["y"], pick["label"]) for pick in found["r1"]] == expected
    assert not said.strip()
    assert inspected("lab")[0] == found  # a folder of picks, in which the corrections lie too

    dataset = open_dataset("lab")
    assert dataset.classes == ["adeno", "rota"]
    assert entry(dataset, "r1").picks.labels.tolist() == ["rota"] * 4 + ["adeno", "rota"]
    assert [(one.x, one.y, one.label) for one in entry(dataset, "r1").rejections] == [expected[4]]
    assert Path(picks).read_bytes() == before


def test_a_data_set_follows_its_corrections_as_they_change(truth):
    assert not len(entry(open_dataset("lab"), "r1").picks)
    correct(R1, [(truth["r1"][0], "rota")], complete=True)
    correct(R1.with_stem("r2"), [(truth["r2"][0], "rota")])
    dataset = open_dataset("lab")
    assert [Path(one.file).stem for one in dataset.entries if one.partial] == ["r2"]
    assert entry(dataset, "r1").picks.centres.tolist() == truth["r1"][:1].tolist()
    assert [Path(one.file).stem for one in dataset.entries if one.complete] == ["r1"]


def test_a_table_rejects_and_completes(truth):
    del truth["a2"]
    table(truth, "virus", [("r1.png", 4, 4, "Debris", "yes"), ("a2.png", "", "", "", "TRUE")])
    dataset = open_dataset("lab")
    assert set(entry(dataset, "r1").picks.labels) == {"rota"}
    assert entry(dataset, "r1").rejections.labels.tolist() == [DEBRIS]
    assert [Path(one.file).stem for one in dataset.entries if one.complete] == ["a2", "r1"]
    assert "Write yes or no" in refusal(table(truth, more=[("r1.png", 4, 4, "", "perhaps")]))


def test_rejections_on_bare_film_cast_no_doubt_on_a_table(truth):
    film = [("r1.png", x, 3, DEBRIS, "") for x in range(10, 250, 10)]
    for particles in (truth, {}):
        found, said = inspected(table(particles, more=film))
        assert sum(pick["label"] == DEBRIS for pick in found["r1"]) == len(film)
        assert not said.strip()


@pytest.mark.parametrize("name", ["debris", "Debris"])
def test_a_class_called_debris_stays_a_class(truth, name):
    Path("lab/adeno").rename(f"lab/{name}")
    table({"a1": truth["a1"]}, "debris")
    dataset = open_dataset("lab")
    assert dataset.classes == [name, "rota"]
    assert entry(dataset, "a1").picks.labels.tolist() == [name] * 6
    assert not len(entry(dataset, "a1").rejections)


def test_labels_can_be_kept_as_typed(truth):
    table({"r1": truth["r1"]}, "full")
    a1 = Path("lab/adeno/a1.png")
    correct(a1, [(truth["a1"][0], "empty")], complete=True, families={"empty": "adenovirus"})
    frames = [Frame(file, HEIGHT, WIDTH, HEIGHT, None) for file in (R1, a1)]
    placed = check_picks([Path("lab")], frames, None, read_micrograph, as_typed=True)
    assert {file: set(picks.labels) for file, picks in placed.picks.items()} == {R1: {"full"}, a1: {"empty"}}
    assert (placed.warnings, placed.complete, placed.families) == ([], {a1}, {"empty": "adenovirus"})


def test_a_calibration_ranks_below_force_alone():
    correct(R1, pixel_size_nm=2.5)
    [row] = json.loads(jaxvir("inspect", R1, "--json", "--pixel-size", 1).stdout)
    assert (row["pixel_size_nm"], row["pixel_size_source"]) == (2.5, "corrections")
    assert "calibrated in jaxvir review" in row["note"]
    assert read_micrograph(R1, listed_nm=4).pixel_size_nm == 2.5
    assert read_micrograph(R1, PixelSize(1, forced=True)).pixel_size_nm == 1
    assert entry(open_dataset("lab", PixelSize(1)), "r1").pixel_size_nm == 2.5
    assert entry(open_dataset("lab", PixelSize(1, forced=True)), "r1").pixel_size_nm == 1


def test_corrections_for_an_image_of_another_size_are_not_used(truth):
    correct(R1, [((9, 9), "rota")], pixel_size_nm=2.5, image_size=(2 * WIDTH, 2 * HEIGHT))
    assert read_micrograph(R1).pixel_size_nm is None
    assert "made on an image of 520 x 400 px" in refusal(table(truth))


def test_clicks_pair_with_the_outlines_that_they_lie_in():
    rng = np.random.default_rng(0)
    centres = np.indices((12, 12)).reshape(2, -1).T * 30.0
    outlined = Particles.of(drawn.ellipse(centre, np.diag([12, 12])) for centre in centres)
    order, offsets = rng.permutation(len(centres)), rng.uniform(-14, 14, centres.shape)
    distances = np.hypot(*offsets.T)
    offsets[(distances > 11.5) & (distances < 12.5)] = 0
    clicks = Particles.at(centres[order] + offsets, "pick")
    expected = {row: order[row] for row in np.flatnonzero(np.hypot(*offsets.T) < 12)}
    assert same_particles(clicks, outlined) == expected
    assert same_particles(outlined, clicks) == {other: row for row, other in expected.items()}
    assert not same_particles(Particles.of([Particle(3, 3, radius=2)]), outlined)
