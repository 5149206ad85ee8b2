import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from conftest import TINY, as_json, jaxvir
from test_reader import SAME_PICTURE

from jaxvir.compute.programs import Program
from jaxvir.images.simulate import SHAPES, simulate, write_dataset, write_field
from jaxvir.models.loading import load_models
from jaxvir.storage import checkpoint


def probabilities(rows):
    return np.array([[value for key, value in row.items() if key.startswith("p_")] for row in rows])


def test_evaluate_scores_the_test_split_and_runs_each_network_once(fitted, monkeypatch):
    first = as_json("evaluate", "--checkpoints", fitted, "--hybrid", "equal")
    monkeypatch.setattr(Program, "__init__", None)
    second = as_json("evaluate", "--checkpoints", fitted, "--hybrid", "weighted")
    assert (first["split"], first["n"], len(first["models"])) == ("test", 8, 4)
    assert second["models"]["lab-probe-resnet18-moments"] == first["models"]["lab-probe-resnet18-moments"]
    assert second["models"]["hybrid-weighted"]["accuracy"] >= 0.75
    merit = {model.name: model.card.validation_scores.macro_f1 for model in load_models(fitted)}
    expected = {name: value / sum(merit.values()) for name, value in merit.items()}
    assert second["models"]["hybrid-weighted"]["weights"] == pytest.approx(expected)


def test_evaluate_never_scores_training_images_and_matches_classes_by_name(fitted, simulated):
    shutil.copytree(simulated / "wheel", "other/test/WHEEL")
    write_field(Path("other/test/WHEEL/new.tif"), simulate(["wheel"], np.random.default_rng(5), 96)[0])
    result = as_json("evaluate", "--checkpoints", fitted, "--data", "other", "--method", "probe")
    assert (result["n"], result["models"]["lab-probe-resnet18-moments"]["accuracy"]) == (3, 1)
    assert "Left out 12" in result["note"]


def test_without_a_test_split_evaluate_says_what_it_scored():
    write_dataset(Path("lab/train"), 3, 1, 96)
    write_dataset(Path("lab/val"), 2, 2, 96)
    jaxvir("fit", "--data", "lab", "--method", "ecoc", "--features", "moments")
    assert "also picked" in jaxvir("evaluate").stdout
    shutil.move("lab", "moved")
    assert "--data" in jaxvir("evaluate", code=2).stderr
    assert as_json("evaluate", "--data", "moved")["split"] == "validation"
    assert as_json("predict", "moved/val/wheel")[0]["label"]


def test_models_of_different_splits_are_refused_together(simulated):
    for seed in (0, 1):
        jaxvir(
            "fit",
            "--data",
            simulated,
            "--method",
            "ecoc",
            "--features",
            "moments",
            "--seed",
            seed,
            "--name",
            f"s{seed}",
        )
    for arguments in (["evaluate"], ["predict", simulated]):
        assert re.search(r"(?s)different data or splits.*--models 's1'", jaxvir(*arguments, code=1).stderr)
    assert list(as_json("evaluate", "--models", "*1")["models"]) == ["s1"]


def test_predict_answers_every_good_file_and_names_the_bad(fitted):
    rng = np.random.default_rng(9)
    for shape in SHAPES:
        write_field(Path(f"in/{shape}/x.tif"), simulate([shape] * 2, rng, 96)[0])
    Path("in/broken.tif").write_bytes(b"II*\0 not really")
    write_field(Path("in/blank.tif"), np.full((64, 64), 7, np.uint16))
    write_field(Path("in/z-inverted.tif"), 65535 - simulate(["wheel"] * 2, rng, 96)[0])
    jaxvir("predict", "in", "missing.tif", "--checkpoints", fitted, "--output", "out.csv", code=1)
    with open("out.csv") as file:
        rows = {row["file"]: row for row in csv.DictReader(file)}
    contract = ["file", "status", "label", "confidence", "model", "pixel_size_nm", "particles", "note"]
    assert list(rows["missing.tif"]) == contract + [f"p_{name}" for name in sorted(SHAPES)]
    assert [rows[f"in/{shape}/x.tif"]["label"] for shape in SHAPES] == list(SHAPES)
    others = [rows[name] for name in ("in/broken.tif", "missing.tif", "in/blank.tif", "in/z-inverted.tif")]
    assert [(row["status"], bool(row["label"])) for row in others] == [
        ("error", False),
        ("error", False),
        ("no_particles", False),
        ("uncertain", True),
    ]


@pytest.mark.filterwarnings("ignore")
def test_every_encoding_gets_one_answer_alone_or_in_a_batch(fitted, tmp_path):
    for name, write in SAME_PICTURE.items():
        write(tmp_path / name)
    options = ("--checkpoints", fitted, "--pixel-size", 2)
    together, alone = (probabilities(as_json("predict", path, *options)) for path in (tmp_path, "8.tif"))
    assert together.shape == (len(SAME_PICTURE), 4)
    np.testing.assert_allclose(together, np.broadcast_to(alone, together.shape), atol=0.02)
    assert alone.sum() == pytest.approx(1, abs=1e-4)


def test_the_probe_is_invariant_to_turning_and_mirroring(fitted, simulated):
    pixels = tifffile.imread(simulated / "spiked/000.tif")
    for number, view in enumerate((pixels, pixels.T, pixels[::-1], np.rot90(pixels))):
        write_field(Path(f"in/{number}.tif"), view)
    found = probabilities(as_json("predict", "in", "--checkpoints", fitted, "--method", "probe"))
    assert np.ptp(found, axis=0).max() < 1e-3


def test_names_stay_text_in_tables_and_pages(simulated):
    nasty = ("=cmd|x", "<img src=x onerror=alert(1)>$\\q$")
    for name, shape in zip(nasty, SHAPES, strict=False):
        shutil.copytree(simulated / shape, f"lab/{name}")
    shutil.copy(simulated / "spiked/000.tif", "@<b>.tif")
    jaxvir("fit", "--data", "lab", *TINY, "--epochs", 1)
    jaxvir("predict", "@<b>.tif", "lab", "--output", "out.csv", "--report", "pages", "--overlays", "lab")
    jaxvir("evaluate", "--report", "pages")
    with open("out.csv") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert {"'@<b>.tif", "'=cmd|x"} <= set(cells)
    assert not any(cell.startswith(("=", "@")) for cell in cells)
    for page in ("predictions", "evaluation"):
        html = Path(f"pages/{page}.html").read_text()
        assert "&lt;img src=x" in html
        assert all(source.startswith('"data:') for source in re.findall(r"<img [^>]*src=(\S+)", html))
    assert {"scores.csv", "reliability.pdf", "training.pdf"} <= {path.name for path in Path("pages").iterdir()}
    assert len(list(Path("lab").rglob("*.overlay.png"))) == len(as_json("predict", "lab")) + 1


def test_a_checkpoint_moves_holds_no_pickle_and_states_its_format(fitted, simulated):
    image, name = simulated / "brick/000.tif", "lab-ecoc-resnet18"
    shutil.copytree(fitted / name, f"elsewhere/{name}")
    here, there = (as_json("predict", image, "--checkpoints", folder) for folder in (fitted / name, "elsewhere"))
    assert here == there
    folder = Path("elsewhere", name)
    assert all(a.dtype.kind in "fiu" for a in checkpoint.read_arrays(folder, checkpoint.read_card(folder)).values())
    card = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(card | {"format_version": card["format_version"] + 1}))
    assert "newer jaxvir" in jaxvir("predict", image, "--checkpoints", "elsewhere", code=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ("fit", "--arch", "alexnet"),
        ("fit", "--method", "magic"),
        ("fit", "--data", "nowhere"),
        ("fit", "--data", "LAB", "--method", "probe", "--paper"),
        ("fit", "--data", "LAB", "--method", "ecoc", "--loss", "nil"),
        ("fit", "--data", "LAB", "--name", "../up"),
        ("crossval", "--data", "LAB", "--with", "magic"),
        ("evaluate", "--checkpoints", "FITTED", "--models", "nobody"),
        ("predict", "LAB", "--checkpoints", "FITTED", "--output", "out.docx"),
        ("predict", "LAB", "--checkpoints", "FITTED", "--particles", "out.csv"),
        ("predict", "LAB", "--pixel-size", "nan"),
    ],
)
def test_wrong_usage_exits_with_2(arguments, simulated, fitted):
    assert jaxvir(*({"LAB": simulated, "FITTED": fitted}.get(word, word) for word in arguments), code=2).stdout == ""


def test_help_imports_no_numerical_library():
    code = "import sys, jaxvir_cli.main; print(sorted({'numpy', 'jax'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
