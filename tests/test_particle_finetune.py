"""The default `finetune` on real micrographs, with the smallest backbone."""

import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from conftest import MOMENTS, as_json, jaxvir

from jaxvir import PixelSize, Recipe, open_dataset, read_micrograph
from jaxvir.core.output import Output
from jaxvir.core.particles import Particle, Particles
from jaxvir.images.simulate import write_field
from jaxvir.methods.particle_looks import LookExtractor
from jaxvir.methods.planning import route_of
from jaxvir.methods.scan import survey
from jaxvir.models.loading import load_models
from jaxvir.particles.outlining.finder import Finder
from jaxvir.training.step import Trainer
from jaxvir.verdicts.hybrid import _joined

VIRUSES = ("Adenovirus", "Orf", "Papilloma")
OPTIONS = ("--arch", "resnet18", "--pixel-size", 1)


def images(real_data, split, virus):
    return sorted((real_data / "tem_virus/context_virus_RAW" / split / virus).glob("*.jpg"))


@pytest.fixture(scope="module")
def folders(real_data, tmp_path_factory):
    """Class folders, with no picks."""
    home = tmp_path_factory.mktemp("particles") / "lab"
    for virus in VIRUSES:
        (home / virus).mkdir(parents=True)
        own = images(real_data, "train", virus)
        for file in own[:: len(own) // 10][:10]:
            shutil.copy(file, home / virus)
    return home


@pytest.fixture(scope="module")
def model(folders):
    result = jaxvir("fit", "--data", folders, *OPTIONS, "--checkpoints", folders.parent / "ck")
    assert "Learning from close-ups of particles." in result.stderr
    return folders.parent / "ck"


def test_it_finds_names_and_measures_in_new_micrographs(model, real_data):
    files = [file for virus in VIRUSES for file in images(real_data, "validation", virus)[:4]]
    rows = as_json("predict", *files, "--checkpoints", model, "--method", "finetune", "--particles", "found.csv")
    assert sum(row["label"] == Path(row["file"]).parent.name for row in rows) >= 10
    assert {row["status"] for row in rows if row["label"] == "Orf"} <= {"family_only", "uncertain"}
    assert len(Path("found.csv").read_text().splitlines()) == 1 + sum(row["particles"] for row in rows)
    radii = load_models(model)[0].card.learnt.radii_nm
    assert radii == pytest.approx({"Adenovirus": 37, "Orf": 115, "Papilloma": 27}, rel=0.12)


def test_it_vouches_for_no_other_family(model, real_data):
    files = [file for virus in ("Ebola", "Norovirus", "CCHF") for file in images(real_data, "validation", virus)[:3]]
    files.append(real_data / "other_specimens/aggregates/tdp43_1.jpg")
    rows = as_json("predict", *files, "--checkpoints", model, "--pixel-size", 1)
    assert not {"ok", "family_only"} & {row["status"] for row in rows}


def test_without_a_pixel_size_it_guesses_and_never_vouches(model, real_data):
    for virus in VIRUSES:
        shutil.copy(images(real_data, "validation", virus)[0], f"{virus}.jpg")
    rows = as_json("predict", ".", "--checkpoints", model)
    assert [(row["label"], row["status"], row["particles"]) for row in rows] == [
        (virus, "uncertain", None) for virus in VIRUSES
    ]


def test_a_hybrid_searches_each_image_once(model, real_data, monkeypatch):
    (own,) = load_models(model)
    for name in "ab":
        shutil.copytree(own.folder, Path("pair", name))
    searches, search = [], Finder.__call__
    monkeypatch.setattr(survey, "_memory", survey._Memory())  # another test may have searched this image
    monkeypatch.setattr(Finder, "__call__", lambda finder, image: searches.append(1) or search(finder, image))
    (row,) = as_json("predict", images(real_data, "validation", "Papilloma")[-1], "--checkpoints", "pair")
    assert (row["model"], row["label"], len(searches)) == ("hybrid-weighted", "Papilloma", 1)


def test_an_interrupted_fit_resumes_to_the_same_model(model, folders, monkeypatch):
    command, step = ("fit", "--data", folders, *OPTIONS), Trainer.step
    with monkeypatch.context() as patch:
        patch.setattr(
            Trainer,
            "step",
            lambda self, batch, n: (n == 15 and signal.raise_signal(signal.SIGTERM), step(self, batch, n))[1],
        )
        jaxvir(*command, code=130)
    assert "Resuming at step 16" in jaxvir(*command).stderr
    ours, theirs = (json.loads(next(folder.glob("*/*.json")).read_text()) for folder in (Path("checkpoints"), model))
    assert ours["arrays_checksum"] == theirs["arrays_checksum"]


def test_twenty_two_classes_of_two_or_three_micrographs_fit(real_data):
    for virus in (real_data / "tem_virus/context_virus_RAW/train").iterdir():
        own = images(real_data, "train", virus.name)
        for name, files in ((f"{virus.name} A", own[:2]), (f"{virus.name} B", own[-3:])):
            Path("many", name).mkdir(parents=True)
            for file in files:
                shutil.copy(file, Path("many", name))
    assert "close-ups of particles" in jaxvir("fit", "--data", "many", *OPTIONS, "--epochs", 1).stderr
    rows = as_json("predict", *sorted(Path("many").glob("* A")), "--pixel-size", 1)
    assert len(load_models("checkpoints")[0].classes) == len(rows) == 22
    assert sum(row["label"] == Path(row["file"]).parent.name for row in rows) >= 16


def test_a_whole_image_model_doubts_other_particles_on_a_known_film(folders, real_data, monkeypatch):
    def answers(*options):
        rows = as_json("predict", ".", *options)
        return [(row["label"], row["status"], row["note"]) for row in rows]

    jaxvir("fit", "--data", folders, *MOMENTS, "--pixel-size", 1)
    for file in images(real_data, "validation", "Orf")[:4]:
        shutil.copy(file, ".")
    vouched = [place for place, answer in enumerate(answers("--pixel-size", 1)) if answer == ("Orf", "ok", "")]
    assert len(vouched) >= 2

    other, prepare = read_micrograph(images(real_data, "validation", "Norovirus")[-1]), LookExtractor.prepare
    monkeypatch.setattr(LookExtractor, "prepare", lambda self, _: prepare(self, other))
    swapped = answers("--pixel-size", 1)
    assert {swapped[place] for place in vouched} == {("Orf", "uncertain", "unlike the training images")}

    monkeypatch.setattr(LookExtractor, "prepare", None)  # an image of doubtful scale is not searched
    for scale, reason in (((), "the pixel size is unknown"), (("--pixel-size", 5), "nm across")):
        assert {(status, note.count(reason)) for _, status, note in answers(*scale)} == {("uncertain", 1)}


def test_fit_says_why_it_takes_whole_images(folders):
    def route(data, pixel_size=None, **options):
        return route_of(Recipe(**options), open_dataset(data, PixelSize(pixel_size)))

    assert route(folders).endswith("30 of them state no pixel size.")
    assert (
        route(folders, 1, whole_image=True)
        == route(folders, 1, paper=True)
        == "Learning from whole images, as was asked."
    )
    assert "patches" in route(folders, 0.2)
    shutil.copytree(folders / "Papilloma", "two/Papilloma")
    for number in range(8):
        write_field(
            Path(f"two/film/{number}.tif"), np.random.default_rng(number).normal(size=(500, 500)).astype("f"), 1
        )
    assert route("two", 1).endswith("the finder sees too few particles in film.")


def test_members_vote_on_what_there_is_and_half_can_doubt():
    def seeing(label):
        return Output(5 * np.eye(2)[label], 0, Particles.of([Particle(0, 0, "ab"[label])]))

    empty, unknown = (
        Output(np.zeros(2), 0, Particles.of()),
        Output(np.zeros(2), 0, seeing(0).particles, unidentified=True),
    )

    def joined(*members):
        output = _joined(np.array([0, 1]), 0, members)
        return output.particles.labels.tolist(), output.unidentified, bool(output.doubts)

    assert joined(seeing(0), seeing(1), seeing(1)) == (["b"], False, False)
    assert joined(empty, seeing(1), seeing(1)) == (["b"], False, False)
    assert joined(unknown, seeing(1)) == (["b"], False, True)
    assert joined(unknown, empty, seeing(1))[1]
    assert joined(empty, empty, seeing(1))[0] == []
    assert joined(empty, Output(np.zeros(2), 0))[0] == []
