import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from jaxvir.compute import allocator
from jaxvir.core.parallel import let_idle_threads_sleep

# As the command does, and before NumPy is imported. Most tests run it inside this process.
allocator.keep_freed_memory()
allocator.collect_garbage_seldom()
let_idle_threads_sleep()

import pytest
from typer.testing import CliRunner

from jaxvir.compute import machine
from jaxvir.images.simulate import write_dataset
from jaxvir_cli.main import app

machine.share_accelerator()  # many processes run at once

COMMAND = str(Path(sys.executable).with_name("jaxvir"))
TINY = ("--arch", "resnet18", "--image-size", "32")
MOMENTS = ("--method", "ecoc", "--features", "moments")  # the quickest fit: it runs no network
SLOWEST = ("training", "particle_finetune", "backbones", "released", "scan", "export", "data", "commands")


def pytest_collection_modifyitems(items):
    """Begin with the slowest files, so that no worker is left alone with one at the end."""
    rank = {f"test_{name}": place for place, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: rank.get(item.path.stem, len(rank)))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory, worker_id):
    os.environ["JAXVIR_PRECISION"] = "float32"  # the same tolerances on every processor
    os.environ["JAXVIR_CACHE"] = str(cache := tmp_path_factory.mktemp("cache"))
    if worker_id != "master":  # what one worker has traced or compiled, the others need not
        for name in ("programs", "compiled"):
            (shared := tmp_path_factory.getbasetemp().parent / name).mkdir(exist_ok=True)
            with suppress(OSError):  # Windows may not allow links
                (cache / name).symlink_to(shared)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def without_a_gpu():
    if not machine.on_cpu():
        pytest.skip("this is for a machine without a GPU")


@pytest.fixture
def with_a_gpu():
    if machine.on_cpu():
        pytest.skip("JAX finds no GPU")


def jaxvir(*arguments, code=0):
    """Run a command in this process. Any traceback fails the test."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert code is None or result.exit_code == code, result.output
    return result


def as_json(*arguments, code=0):
    return json.loads(jaxvir(*arguments, "--json", code=code).stdout)


def start(*arguments, **environment):
    """Run the installed command in a process of its own."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([COMMAND, *map(str, arguments)], env=os.environ | environment, **pipes)


def finish(process, code=0):
    try:
        out, err = process.communicate(timeout=900)
    finally:
        process.kill()
    assert process.returncode == code, err
    assert "Traceback" not in err, err
    return out, err


def program(name):
    if not shutil.which(name) and "CI" not in os.environ:
        pytest.skip(f"{name} is not installed")
    return shutil.which(name)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture(scope="session")
def real_data():
    if "JAXVIR_TEST_DATA" not in os.environ:
        pytest.skip("JAXVIR_TEST_DATA is not set")
    return Path(os.environ["JAXVIR_TEST_DATA"])


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("data") / "lab", 14, 0, size=96)


@pytest.fixture(scope="session")
def fitted(simulated, tmp_path_factory):
    """A fine-tuned model, a probe and an ECOC, on one split."""
    folder = tmp_path_factory.mktemp("models")
    common = ("--data", simulated, "--checkpoints", folder)
    jaxvir("fit", *common, *TINY, "--epochs", 1)
    jaxvir("fit", *common, "--method", "probe", "--arch", "resnet18", "--image-size", 64, "--views", 2, "--moments")
    jaxvir("fit", *common, "--method", "ecoc", *TINY)
    return folder
