import errno
import os
import shutil
import signal
import socket
import time
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from conftest import TINY, as_json, finish, jaxvir, start
from filelock import FileLock

from jaxvir.backbones.weights import fetch, pretrained
from jaxvir.core.history import EpochRecord, ValidationScores
from jaxvir.heads.balance import class_weights
from jaxvir.methods.finetune.network import weighted_cross_entropy
from jaxvir.models.model import Model
from jaxvir.storage import checkpoint
from jaxvir.training import loop, pipeline
from jaxvir.training.step import Trainer

NAME = "lab-finetune-resnet18-paper"
DEFAULT_NAME = "lab-finetune-resnet18"
KILLS = int(os.environ.get("JAXVIR_TEST_KILLS", 6))  # each costs a start of the command
TWO_CPUS = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}


def command(simulated, folder, epochs=3):
    return "fit", "--data", simulated, "--checkpoints", folder, "--paper", *TINY, "--epochs", epochs


def default_command(simulated, folder):
    return "fit", "--data", simulated, "--checkpoints", folder, *TINY, "--epochs", 2


def arrays(folder, name=NAME):
    return checkpoint.read_arrays(Path(folder) / name, checkpoint.read_card(Path(folder) / name))


def history(folder, name=NAME):
    return Model(Path(folder) / name).card.history


def first_loss(folder, name=NAME):
    return history(folder, name)[0].loss


def assert_same_run(folder, reference, name=NAME):
    assert history(folder, name) == history(reference, name)
    np.testing.assert_equal(arrays(folder, name), arrays(reference, name))


@pytest.fixture(scope="module")
def unbroken(simulated, tmp_path_factory):
    jaxvir(*command(simulated, folder := tmp_path_factory.mktemp("unbroken")))
    return folder


@pytest.fixture(scope="module")
def unbroken_default(simulated, tmp_path_factory):
    jaxvir(*default_command(simulated, folder := tmp_path_factory.mktemp("unbroken-default")))
    return folder


def test_class_weights_and_loss_follow_the_papers_equations():
    weights = class_weights(np.array([0, 0, 0, 1]), 2)
    np.testing.assert_allclose(weights, [0.5, 1.5])
    logits = np.log(np.array([[0.8, 0.2], [0.6, 0.4]], np.float32))
    expected = -(0.5 * np.log(0.8) + 1.5 * np.log(0.4)) / 2
    assert np.divide(*weighted_cross_entropy(logits, np.array([0, 1]), weights)) == pytest.approx(expected)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_batches_of_any_size_pass_over_every_example_in_turn(size):
    stream = pipeline.batches(6, lambda index, rng: index, size, 0, 0)
    passes = np.concatenate([next(stream) for _ in range(12 // size)]).reshape(2, 6)
    assert (np.sort(passes) == np.arange(6)).all()
    assert (passes[0] != passes[1]).any()


def test_early_stopping_keeps_the_best_epoch():
    trainer = Trainer(
        lambda w, batch, key: (w["w"].sum(), (1, {})), optax.sgd(1.0), {"w": np.zeros(1, "f")}, ["w"], 1, 0
    )
    scores = iter([0.2, 0.7, 0.5, 0.6, 0.9])

    def validate(weights):
        return ValidationScores(loss=0, accuracy=0, macro_f1=next(scores)), weights

    best, records = loop.train(
        trainer, lambda step: iter(np.zeros((9, 1))), loop.Plan(9, 1, 1, patience=2), None, validate
    )
    assert (best["w"].tolist(), len(records)) == ([-2], 4)


def test_a_signal_during_the_last_save_is_not_lost(monkeypatch):
    def train():
        trainer = Trainer(lambda w, *_: (w["w"].sum(), (1, {})), optax.sgd(1.0), {"w": np.zeros(1, "f")}, ["w"], 1, 0)
        return loop.train(trainer, lambda step: iter(np.zeros((1, 1))), loop.Plan(1, 1, 1), Path("workspace"))

    save = loop._save
    monkeypatch.setattr(loop, "_save", lambda *state: (signal.raise_signal(signal.SIGTERM), save(*state)))
    with pytest.raises(KeyboardInterrupt, match="Saved"):
        train()
    weights, records = train()
    assert (weights["w"].tolist(), records) == ([-1], [EpochRecord(epoch=1, loss=0)])


def test_kills_at_random_moments_lose_nothing(simulated, unbroken):
    rng, workspace, kills = np.random.default_rng(0), Path("ck/.unfinished") / NAME, 0
    while kills < KILLS:
        known = set(Path("ck").rglob("arrays-*"))
        process = start(*command(simulated, "ck"))
        # Most kills fall in or soon after a save, which is where there is something to lose.
        while kills % 4 and process.poll() is None and not set(workspace.glob("arrays-*")) - known:
            time.sleep(0.005)
        time.sleep(rng.exponential(0.35) if kills % 4 else rng.uniform(0, 4))
        kills += process.poll() is None
        process.kill()
        assert "Traceback" not in process.communicate()[1]
        if Path("ck", NAME).exists():
            assert_same_run("ck", unbroken)
            shutil.rmtree("ck")
    finish(start(*command(simulated, "ck")))
    assert_same_run("ck", unbroken)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_in_mid_epoch_and_resumes_exactly(number, simulated, unbroken, monkeypatch):
    step = Trainer.step
    with monkeypatch.context() as patch:
        patch.setattr(
            Trainer, "step", lambda self, batch, n: (n == 3 and signal.raise_signal(number), step(self, batch, n))[1]
        )
        assert "Saved" in jaxvir(*command(simulated, "ck"), code=130).stderr
    assert "other settings" in jaxvir(*command(simulated, "ck", epochs=9), code=1).stderr
    assert "Resuming at step 4" in jaxvir(*command(simulated, "ck")).stderr
    assert_same_run("ck", unbroken)


def test_a_finished_model_survives_everything_but_a_completed_overwrite(simulated, unbroken, monkeypatch):
    shutil.copytree(unbroken, "ck")
    assert "already fitted" in jaxvir(*command(simulated, "ck")).stderr
    assert "--overwrite" in jaxvir(*command(simulated, "ck", epochs=1), code=1).stderr
    assert "diverged" in jaxvir(*command(simulated, "ck"), "--overwrite", "--learning-rate", 1e30, code=1).stderr
    flush = checkpoint.flush

    def full_disk(path):
        if ".unfinished" not in str(path):
            raise OSError(errno.ENOSPC, "No space left on device")
        flush(path)

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "flush", full_disk)
        assert "No space left" in jaxvir(*command(simulated, "ck", epochs=1), "--overwrite", code=1).stderr
    assert_same_run("ck", unbroken)
    assert "Resuming" in jaxvir(*command(simulated, "ck", epochs=1), "--overwrite").stderr
    assert len(history("ck")) == 1
    assert len(list(Path("ck").rglob("arrays-*"))) == 1


def test_different_models_share_a_folder_but_one_model_has_one_writer(simulated):
    Path("ck/.unfinished").mkdir(parents=True)
    with FileLock(f"ck/.unfinished/{NAME}.lock"):
        assert "Another fit" in jaxvir(*command(simulated, "ck"), code=1).stderr
        jaxvir(
            "fit",
            "--data",
            simulated,
            "--checkpoints",
            "ck",
            "--method",
            "probe",
            *TINY,
            "--weights",
            fetch("resnet18"),
        )
    assert list(as_json("evaluate", "--checkpoints", "ck")["models"]) == ["lab-probe-resnet18"]


def assert_same_update(folder, reference):
    """Adam's first steps are the gradient's sign, which rounding can flip where the gradient is next to nothing."""
    ours, theirs = (first_loss(one) for one in (folder, reference))
    assert ours == pytest.approx(theirs, rel=2e-3)
    ours, theirs = arrays(folder), arrays(reference)
    for name in ("weights/conv1.weight", "weights/head.weight", "weights/layer2.0.bn1.running_mean"):
        assert np.median(np.abs(ours[name] - theirs[name])) < 1e-5, name  # a step is 1e-4


def on_two_hosts(*arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        meeting = ("--coordinator", f"127.0.0.1:{free.getsockname()[1]}", "--num-processes", 2)
    pair = [start(*arguments, *meeting, "--process-id", rank, JAX_PLATFORMS="cpu") for rank in (0, 1)]
    try:
        for process in pair:
            finish(process)
    finally:
        for process in pair:
            process.kill()


def test_two_hosts_with_a_device_each_match_one(simulated):
    jaxvir(*command(simulated, "one", 1))
    on_two_hosts(*command(simulated, "hosts", 1))
    assert_same_update("hosts", "one")
    assert as_json("predict", simulated / "wheel/000.tif", "--checkpoints", "hosts")[0]["label"]


def test_bfloat16_training_on_two_devices_follows_float32(simulated):
    jaxvir(*command(simulated, "full", 1))
    finish(start(*command(simulated, "low", 1), JAXVIR_PRECISION="bfloat16", **TWO_CPUS))
    low, full = (first_loss(folder) for folder in ("low", "full"))
    assert low != full
    assert low == pytest.approx(full, rel=0.05)


def test_the_default_recipe_resumes_exactly_after_kills(simulated, unbroken_default):
    workspace = Path("ck/.unfinished") / DEFAULT_NAME
    # While the first save is being written, and then as soon as one is whole.
    for is_time in (lambda: any(workspace.glob("arrays-*")), lambda: loop.can_resume(workspace)):
        process = start(*default_command(simulated, "ck"))
        while process.poll() is None and not is_time():
            time.sleep(0.005)
        process.kill()
        finish(process, code=-signal.SIGKILL)
    assert "Resuming at step" in jaxvir(*default_command(simulated, "ck")).stderr
    assert_same_run("ck", unbroken_default, DEFAULT_NAME)


def assert_follows_the_default_run(folder, reference):
    assert first_loss(folder, DEFAULT_NAME) == pytest.approx(first_loss(reference, DEFAULT_NAME), rel=2e-3)
    ours, theirs = arrays(folder, DEFAULT_NAME), arrays(reference, DEFAULT_NAME)
    untrained = pretrained("resnet18")
    for name in ("conv1.weight", "layer4.1.conv2.weight"):
        learnt = np.median(np.abs(theirs[f"weights/{name}"] - untrained[name]))
        assert np.median(np.abs(ours[f"weights/{name}"] - theirs[f"weights/{name}"])) < learnt / 10, name


def test_the_default_recipe_on_two_hosts_matches_one(simulated, unbroken_default):
    on_two_hosts(*default_command(simulated, "hosts"))
    assert_follows_the_default_run("hosts", unbroken_default)


def test_the_default_recipe_on_the_branches_for_a_gpu_matches_the_cpu(simulated, unbroken_default, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")  # the CPU then runs the reference operations
    jaxvir(*default_command(simulated, "ck"))
    assert_follows_the_default_run("ck", unbroken_default)


def test_the_default_recipe_fits_and_answers_in_bfloat16(simulated, unbroken_default, monkeypatch):
    pictures = sorted(simulated.glob("*/000.tif"))
    expected = as_json("predict", *pictures, "--checkpoints", unbroken_default)
    monkeypatch.setenv("JAXVIR_PRECISION", "bfloat16")
    jaxvir(*default_command(simulated, "low"))
    low, full = first_loss("low", DEFAULT_NAME), first_loss(unbroken_default, DEFAULT_NAME)
    assert low != full
    # Each run solves its own head, after which the loss is small and rests on a few views. A guess would score 1.39.
    assert low == pytest.approx(full, abs=0.05)
    answers = as_json("predict", *pictures, "--checkpoints", "low")
    assert [row["label"] for row in answers] == [row["label"] for row in expected]
