import csv
import json
import re
import shutil
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import mrcfile
import numpy as np
import pytest
import starfile
import tifffile
from conftest import as_json, finish, jaxvir, start
from PIL import Image

from jaxvir.core.particles import Particle, Particles
from jaxvir.data.dataset import Entry
from jaxvir.evaluation import localisation
from jaxvir.images.preprocess import rescaled
from jaxvir.images.simulate import SHAPES, simulate, write_field
from jaxvir.methods.ring_scan.overlaps import middles_of_filaments
from jaxvir.models.loading import load_models
from jaxvir.workflows.predict import BUNDLED


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Adapting a finder is slow, so the demo's scratch folder is kept, and its scan serves the other tests too."""
    folder, scratch = tmp_path_factory.mktemp("demo"), tmp_path_factory.mktemp("scratch")
    (folder / "jaxvir-demo").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        kept = SimpleNamespace(TemporaryDirectory=lambda **_: nullcontext(scratch))
        patch.setattr("jaxvir.workflows.demo.tempfile", kept)
        return SimpleNamespace(shown=jaxvir("demo").stdout, folder=folder, checkpoints=scratch / "checkpoints")


@pytest.fixture(scope="module")
def scan(demo):
    return demo.checkpoints


def read_particles(path):
    with open(path) as file:
        return list(csv.DictReader(file))


def test_localisation_is_one_to_one_and_ignores_the_border():
    picks = [Particle(*point, "v") for point in ((100, 100), (200, 200), (5, 150), (300, 100))]
    picks.append(Particle(400, 400, "f", box=(60, 100), filament=True))
    entry = Entry("", "v", "", "", "", "", (500, 500), 1.0, Particles.of(picks))
    found = np.array([(105, 100), (95, 104), (200, 219), (6, 151), (495, 20), (250, 300), (420, 440)])
    scores = localisation.summarise(localisation.tally(entry, found, {"v": 20}))
    expected = {"localisation_precision": 2 / 4, "localisation_recall": 2 / 3, "localisation_f1": 4 / 7}
    assert scores == pytest.approx(expected | {"count_error": 1, "filament_recall": 1})


def test_joined_spots_count_as_one_filament_marked_at_its_middle():
    along = [(x, 0) for x in (0, 600, 150, 300, 450)]
    beside, far_off = [(300, 120)], [(x, 900) for x in range(0, 2001, 100)]
    patches = np.repeat([1, 2, 3], [len(along), len(beside), len(far_off)])
    spots = replace(Particles.at(np.array(along + beside + far_off), "model"), clusters=patches)
    kept = middles_of_filaments(spots, 350)
    assert spots.centres[kept[:2]].tolist() == [[300, 0], [300, 120]]
    assert len(kept[2:]) > 1  # too long for one
    assert len(middles_of_filaments(spots.take(kept[:0]), 350)) == 0


def test_the_demo_says_it_is_simulated_and_leaves_a_report_in_a_new_folder(demo):
    shown = demo.shown
    assert "SIMULATED" in shown
    verdicts = {
        "wheels": "Positive",
        "bricks-and-spheres": "Mixed",
        "unknown-kind": "Unid",
        "empty-grid": "Neg",
    }
    assert all(re.search(f"{specimen} +{verdict}", shown) for specimen, verdict in verdicts.items())
    assert float(re.search(r"wheels +wheel +[\d.]+ +([\d.]+) +yes", shown)[1]) == pytest.approx(72, rel=0.05)
    assert Path(re.search("Open the report: (.*)", shown)[1]).is_file()
    assert sorted(path.name for path in demo.folder.iterdir()) == ["jaxvir-demo", "jaxvir-demo-2"]
    assert not list((demo.folder / "jaxvir-demo").iterdir())


def test_a_field_gets_the_same_answer_whichever_fields_share_its_batch(scan):
    rng = np.random.default_rng(5)
    for number, kinds in enumerate((["small-sphere"] * 21, [], ["wheel"] * 3, ["brick"], ["spiked"] * 2)):
        write_field(Path(f"in/{number}.tif"), simulate(kinds, rng, 300)[0])
    together = as_json("predict", "in", "--checkpoints", scan)
    assert together[0]["particles"] > 16
    for row in together:
        assert as_json("predict", row["file"], "--checkpoints", scan) == [pytest.approx(row, abs=1e-4)]


def test_a_scan_measures_radii_and_locates_held_out_particles(scan):
    (model,) = load_models(scan)
    for name in ("small-sphere", "wheel"):
        assert model.card.learnt.radii_nm[name] == pytest.approx(SHAPES[name], rel=0.25)
    scores = as_json("evaluate", "--checkpoints", scan)["models"][model.name]
    assert scores["accuracy"] == 1
    assert scores["localisation_f1"] > 0.85


def test_a_mixed_field_reports_both_kinds_and_an_empty_one_neither(scan):
    rng = np.random.default_rng(3)
    write_field(Path("in/mixed.tif"), simulate(["wheel"] * 3 + ["brick"] * 2, rng, 300)[0])
    write_field(Path("in/empty.tif"), simulate([], rng, 300)[0])
    empty, mixed = as_json("predict", "in", "--checkpoints", scan, "--overlays", "out", "--report", "out")
    assert (empty["status"], empty["label"], empty["particles"]) == ("no_particles", "", 0)
    assert (mixed["n_wheel"], mixed["n_brick"], mixed["particles"]) == (3, 2, 5)
    assert np.ptp(np.asarray(Image.open("out/mixed.tif.overlay.png")), axis=2).max() > 100  # rings are in colour


def test_one_off_centre_particle_has_one_origin_in_every_format_and_scale(scan):
    pixels, ((x, y, _),) = simulate(["wheel"], np.random.default_rng(4), 400, 1.0)
    assert abs(y - 200) > 20
    write_field(Path("in/a.tif"), pixels, 1.0)
    write_field(Path("in/half.tif"), rescaled(pixels.astype(np.float32), 0.5), 2.0)
    mrcfile.write("in/a.mrc", pixels, voxel_size=10)
    Image.fromarray(pixels).save("in/a.png")
    for target in ("found.csv", "found.star"):
        jaxvir("predict", "in", "--checkpoints", scan, "--pixel-size", 1, "--particles", target)
    found = np.array([(float(row["x"]), float(row["y"])) for row in read_particles("found.csv")])
    np.testing.assert_allclose(found * [[1], [1], [1], [2]], [(x, y)] * 4, atol=7)
    np.testing.assert_allclose(starfile.read("found.star")["rlnCoordinateY"][:3], [y, 399 - y, 399 - y], atol=7)


def test_particles_are_measured_and_written_as_csv_and_coco(scan):
    rng = np.random.default_rng(6)
    pixels, placed = simulate(["small-sphere", "wheel", "wheel"], rng, 400, 1.0)
    write_field(Path("grid 1/whole.tif"), pixels, 1.0)
    write_field(Path("grid 1/empty.tif"), simulate([], rng, 300)[0])
    for target in ("found.csv", "found.json"):
        jaxvir("predict", "grid 1", "--checkpoints", scan, "--particles", target)
    rows, coco = read_particles("found.csv"), json.loads(Path("found.json").read_text())
    assert list(rows[0])[:5] == ["file", "x", "y", "label", "confidence"]
    assert sorted(row["label"] for row in rows) == sorted(shape for _, _, shape in placed)
    assert [(image["file_name"], image["width"]) for image in coco["images"]] == [
        ("grid 1/empty.tif", 300),
        ("grid 1/whole.tif", 400),
    ]
    names = {category["id"]: category["name"] for category in coco["categories"]}
    assert list(names.values()) == [*sorted(SHAPES), "unidentified"]
    for number, (row, annotation) in enumerate(zip(rows, coco["annotations"], strict=True), 1):
        assert (row["id"], row["specimen"], row["at_border"]) == (str(number), "grid 1", "False")
        for column in ("diameter_nm", "length_nm", "width_nm"):
            assert float(row[column]) == pytest.approx(2 * SHAPES[row["label"]], rel=0.15)
        polygon = np.reshape(annotation["segmentation"], (-1, 2))
        assert (names[annotation["category_id"]], annotation["image_id"]) == (row["label"], 2)
        assert polygon.mean(0) - 0.5 == pytest.approx([float(row["x"]), float(row["y"])], abs=1)
        assert 2 * np.sqrt(annotation["area"] / np.pi) == pytest.approx(float(row["diameter_nm"]), abs=0.2)
        assert 0 < annotation["score"] <= 1


def test_a_scan_never_assumes_a_pixel_size(scan):
    tifffile.imwrite("plain.tif", simulate(["wheel"], np.random.default_rng(0))[0])
    (unknown,) = as_json("predict", "plain.tif", "--checkpoints", scan, code=1)
    (coarse,) = as_json("predict", "plain.tif", "--checkpoints", scan, "--pixel-size", 170, code=1)
    assert "--pixel-size" in unknown["note"]
    assert "170 nm" in coarse["note"]
    assert "0.02 to 10 nm" in coarse["note"]


def test_the_bundled_model_is_small_and_answers_with_no_training(real_data):
    assert sum(file.stat().st_size for file in BUNDLED.rglob("*")) < 40e6
    validation = real_data / "tem_virus/context_virus_RAW/validation"
    rows = as_json("predict", validation / "Papilloma", validation / "Rotavirus")
    assert np.mean([row["label"] == Path(row["file"]).parent.name for row in rows]) > 0.8
    assert (rows[0]["model"], rows[0]["morphology"]) == ("bundled-scan", "papillomavirus")
    shutil.copy(rows[0]["file"], "untagged.jpg")
    (guess,) = as_json("predict", "untagged.jpg")
    assert (guess["model"], guess["status"], guess["pixel_size_nm"]) == ("bundled-whole-image", "uncertain", None)
    assert "--pixel-size" in guess["note"]
    assert "bundled-whole-image answered instead for 1 " in jaxvir("predict", "untagged.jpg").stderr


def test_the_bundled_model_needs_no_download(real_data):
    unscaled = shutil.copy(next(real_data.glob("tem_virus/context_virus_RAW/validation/Orf/*.jpg")), "unscaled.jpg")
    images = [real_data / "cases/reference", unscaled]
    out, _ = finish(start("predict", *images, "--json", HF_HUB_OFFLINE="1", HF_HUB_CACHE="none", HF_HOME="none"))
    assert {row["model"] for row in json.loads(out)} == {"bundled-scan", "bundled-whole-image"}


def test_the_bundled_model_reads_an_inverted_image_as_its_negative(real_data):
    (row,) = as_json("predict", real_data / "cases/inverted")
    assert (row["label"], "inverted" in row["note"]) == ("Rotavirus", True)


def test_the_bundled_model_in_another_laboratory(real_data):
    def answer(file, pixel_size_nm):
        (row,) = as_json(
            "predict", real_data / file, "--pixel-size", pixel_size_nm, "--particles", "found.csv", "--overwrite"
        )
        return row

    assert answer("visn/labelled/0337.jpg", 1.111)["status"] == "ok"
    vaccinia = answer("visn/outlined/0115.jpg", 2.439)
    assert (vaccinia["status"], vaccinia["morphology"]) == ("family_only", "orthopoxvirus")
    assert answer("other_specimens/aggregates/tdp43_1.jpg", 0.9524)["status"] not in ("ok", "family_only")
    unknown = answer("other_specimens/brome-mosaic/BMV_b.jpg", 0.9984)
    assert (unknown["status"], unknown["label"], unknown["n_unidentified"]) == (
        "unidentified",
        "",
        unknown["particles"],
    )
    whole = [float(row["diameter_nm"]) for row in read_particles("found.csv") if row["at_border"] == "False"]
    assert np.median(whole) == pytest.approx(29.2, abs=2.5)


def test_the_bundled_model_names_no_virus_in_noise():
    rng = np.random.default_rng(0)
    for number, zoom in enumerate((1, 2, 4, 8)):
        write_field(Path(f"in/{number}.tif"), rescaled(rng.standard_normal((600 // zoom,) * 2, np.float32), zoom), 1.0)
    assert not {"ok", "family_only"} & {row["status"] for row in as_json("predict", "in")}


def test_a_scale_bar_that_was_read_is_not_searched(real_data):
    file = real_data / "visn/labelled/0337.jpg"
    (read,) = as_json("predict", file)
    (told,) = as_json("predict", file, "--pixel-size", read["pixel_size_nm"])
    assert read["label"] == told["label"] == "Adenovirus"
    assert 0.95 < read["area_um2"] / told["area_um2"] < 0.999


def test_filaments_that_are_only_points_are_traced_for_the_finder_to_learn_from(real_data, monkeypatch):
    for virus in ("Marburg", "Orf"):
        source, target = (
            real_data / "tem_virus/context_virus_RAW/train" / virus,
            Path("lab/context_virus_RAW/train", virus),
        )
        shutil.copytree(source, target)
        for image in sorted(target.glob("*.jpg"))[8:]:
            image.unlink()
    shown = []

    def stop(examples, *_):
        shown.extend(examples)
        raise KeyboardInterrupt

    monkeypatch.setattr("jaxvir.particles.outlining.training.train", stop)
    jaxvir("fit", "--method", "scan", "--arch", "resnet18", "--data", "lab", code=130)
    boxed = [example.marks for example in shown if example.marks.filament_boxes]
    assert len(boxed) >= 4
    assert np.mean([bool(marks.filaments) for marks in boxed]) > 0.7
