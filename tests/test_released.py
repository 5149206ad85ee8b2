"""Checkpoints that a released jaxvir wrote give the same answers today."""

import csv
import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from conftest import MOMENTS, TINY, as_json, jaxvir

from jaxvir.images.simulate import simulate, write_field
from jaxvir.models.model import Model
from jaxvir.workflows.datasets import open_dataset

RELEASES = {"format 1": "2f21271", "format 2": "75e53d5"}

# Run by the release, in one process. It fits with the command's own options, and answers for each model by itself.
FIT_AND_ANSWER = """
import json, sys
from jaxvir_cli.main import app

data, images, fits = json.loads(sys.argv[1])
for name, options in fits.items():
    app(["fit", "--data", data, "--name", name, *options], standalone_mode=False)
    if "[" not in name:
        found = ["--particles", f"{name}.csv"] * ("scan" in options)
        app(["predict", images, "--models", name, "--output", f"{name}.json", *found], standalone_mode=False)
app(["predict", images, "--models", "finetune,ecoc", "--output", "hybrid.json"], standalone_mode=False)
"""
FITS = {
    "finetune": (*TINY, "--epochs", "1", "--learning-rate", "1e-4"),
    "ecoc": (*TINY, "--method", "ecoc"),
    "probe": (*TINY, "--method", "probe", "--moments"),
    "knn": (*MOMENTS, "--learner", "knn"),
    "knn [unreadable then]": (*MOMENTS, "--learner", "knn"),
}
# A scan takes longer to fit. Format 1's is the bundled one.
FITS_FROM_FORMAT_2 = {"scan": ("--method", "scan", "--arch", "resnet18", "--epochs", "1", "--batch-size", "8")}


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    archive = subprocess.run(
        ["git", "archive", RELEASES[request.param]], cwd=Path(__file__).parents[1], capture_output=True, check=False
    )
    if archive.returncode:
        pytest.skip("this copy has no git history")
    folder = tmp_path_factory.mktemp("release") / request.param
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def stored(release, simulated):
    """A folder with the release's checkpoints, some images, and its answers for them."""
    home, rng = release.parent / "user", np.random.default_rng(0)
    for number, kinds in enumerate((["wheel"] * 2, ["brick"], ["spiked", "small-sphere"], [])):
        write_field(home / f"images/{number}.tif", simulate(kinds, rng, 96)[0])
    fits = FITS | (FITS_FROM_FORMAT_2 if release.name != "format 1" else {})
    path = os.pathsep.join(str(release / part) for part in (".", "cli", "tfds_builders"))
    command = [sys.executable, "-c", FIT_AND_ANSWER, json.dumps([str(simulated), "images", fits])]
    subprocess.run(command, cwd=home, env=os.environ | {"PYTHONPATH": path}, capture_output=True, check=True)
    for card in home.glob("checkpoints/*/model.json"):
        assert f"format {json.loads(card.read_text())['format_version']}" == release.name
    return home


@pytest.mark.parametrize("name", ["bundled-scan", "bundled-whole-image"])
def test_a_released_bundled_model_repeats_its_stored_outputs(release, real_data, name):
    model, dataset = Model(release / "jaxvir/bundled" / name), open_dataset(real_data / "tem_virus")
    digests = [entry.digest for entry in dataset.entries]
    rows = [digests.index(digest) for digest in model.card.data.validation.digests[::20]]
    for now, then in zip(model.predictor.on_dataset(dataset, rows), model.validation_outputs[::20], strict=True):
        np.testing.assert_allclose([*now.logits, now.novelty], [*then.logits, then.novelty], atol=2e-3)


def test_the_models_fitted_by_a_release_answer_as_they_did(stored, monkeypatch):
    monkeypatch.chdir(stored)
    answered = sorted(stored.glob("[!.]*.json"))
    assert len(answered) >= 5
    for answers in answered:
        models = "finetune,ecoc" if answers.stem == "hybrid" else answers.stem
        now = as_json("predict", "images", "--models", models)
        for row, expected in zip(now, json.loads(answers.read_text()), strict=True):
            assert row == pytest.approx(expected, abs=1e-3), models
    for table in stored.glob("scan.csv"):
        jaxvir("predict", "images", "--method", "scan", "--particles", "now.csv")
        now, then = (list(csv.DictReader(path.read_text().splitlines())) for path in (Path("now.csv"), table))
        assert [(row["file"], row["label"]) for row in now] == [(row["file"], row["label"]) for row in then] != []
        for column in ("x", "y", "confidence"):
            assert [float(row[column]) for row in now] == pytest.approx([float(row[column]) for row in then], abs=0.11)


def test_a_model_that_a_release_left_unfinished_under_brackets_opens(stored, monkeypatch):
    monkeypatch.chdir(stored)
    now = as_json("predict", "images", "--models", "knn [unreadable then]")
    for row, expected in zip(now, json.loads(Path("knn.json").read_text()), strict=True):
        assert row | {"model": "knn"} == pytest.approx(expected, abs=1e-3)


def test_a_releases_fits_are_recognised_and_can_be_joined(stored, simulated):
    common = ("--data", simulated, "--checkpoints", stored / "checkpoints")
    for name, options in FITS.items():
        assert "already fitted" in jaxvir("fit", *common, "--name", name, *options).stderr, name
    jaxvir("fit", *common, "--name", "today", *MOMENTS)
    assert as_json("evaluate", *common, "--models", "today,ecoc")["n"] == 8


def test_a_released_scan_is_not_exported(release):
    old = release / "jaxvir/bundled/bundled-scan"
    assert "earlier release" in jaxvir("export", "--checkpoints", old, "--output", "model.onnx", code=1).stderr
