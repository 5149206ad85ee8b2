"""What the commands say, and on which stream."""

import json
import logging
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import tifffile
from conftest import jaxvir

from jaxvir.images.simulate import SHAPES

MOMENTS = ("--method", "ecoc", "--features", "moments")

# Runs a command whose TIFF reader prints in every way there is, and whose JAX believes that there is a GPU.
NOISY = """
import os, sys, tifffile
from jax._src import hardware_utils
from jaxvir_cli.main import main
open_tiff = tifffile.TiffFile
def open_noisily(path):
    print("from Python")
    print("round a redirection", file=sys.__stdout__)
    os.write(1, b"from C")
    return open_tiff(path)
tifffile.TiffFile = open_noisily
hardware_utils.has_visible_nvidia_gpu = lambda: True
main()
"""


@pytest.fixture(scope="module")
def model(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("quick")
    jaxvir("fit", "--data", simulated, *MOMENTS, "--checkpoints", folder)
    return folder


@pytest.fixture
def image(simulated):
    return simulated / "wheel/000.tif"


def in_own_process(*arguments, script="from jaxvir_cli.main import main; main()", code=0, **environment):
    """Variables that are given as None are unset."""
    variables = {name: str(value) for name, value in (os.environ | environment).items() if value is not None}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    result = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    assert result.returncode == code, result.stderr
    assert "Traceback" not in result.stderr
    return result


def test_a_named_folder_without_a_model_is_an_error(image):
    Path("checkpoints").mkdir()
    result = jaxvir("predict", image, "--checkpoints", "checkpoints", code=1)
    assert "no finished model in checkpoints" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("options", [(), ("--checkpoints", "checkpoints", "--models", "bundled")])
def test_the_bundled_model_answers_by_default_or_by_name(options):
    Path("checkpoints").mkdir()
    result = jaxvir("predict", "missing.tif", *options, "--json", code=1)
    assert json.loads(result.stdout)[0]["model"] == "bundled-scan"


def test_a_users_model_says_what_it_knows(model, image):
    shutil.copytree(model, "checkpoints")
    assert ", ".join(sorted(SHAPES)) in jaxvir("predict", image).stderr


@pytest.mark.filterwarnings("always")
def test_libraries_warnings_are_shown_once_and_tidily(simulated, monkeypatch):
    open_tiff = tifffile.TiffFile

    def open_and_complain(path):
        warnings.warn("the tag is\n  odd", RuntimeWarning, stacklevel=1)
        logging.getLogger("library.part").warning("%d strips are missing", 2)
        logging.getLogger("library.part").info("a detail")
        return open_tiff(path)

    monkeypatch.setattr(tifffile, "TiffFile", open_and_complain)
    assert sorted(jaxvir("inspect", simulated / "wheel").stderr.splitlines()) == [
        "Warning (RuntimeWarning): the tag is odd",
        "Warning (library): 2 strips are missing",
    ]


def test_ordinary_commands_give_no_warning(simulated, image, tmp_path):
    commands = [("fit", "--data", simulated, *MOMENTS), ("predict", image, "--report", "out")]
    for command in commands:
        assert "warning" not in in_own_process(*command, JAXVIR_CACHE=tmp_path / "cache").stderr.lower()


def test_only_the_result_is_on_standard_output_and_a_lost_gpu_is_reported(model, image, without_a_gpu):
    result = in_own_process("predict", image, "--checkpoints", model, "--json", script=NOISY, JAX_PLATFORMS=None)
    assert json.loads(result.stdout)[0]["label"] == "wheel"
    for said in ("from Python", "round a redirection", "from C", "Falling back to cpu"):
        assert result.stderr.count(said) == 1


@pytest.mark.parametrize("command", ["inspect", "predict"])
def test_a_tia_file_gives_plain_json(real_data, model, command):
    options = ("--checkpoints", model) if command == "predict" else ()
    result = in_own_process(command, real_data / "cases/json-polluted/a.emi", *options, "--json")
    assert len(json.loads(result.stdout)) == 1
    assert "AcquireDate" not in result.stderr


@pytest.fixture
def read_only_home(tmp_path):
    """Under a file, since permissions do not bind the root user."""
    Path("file").touch()
    unset = ("JAXVIR_CACHE", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE")
    return dict.fromkeys(unset) | {"HOME": tmp_path / "file/home"}


def test_a_read_only_home_names_the_variable_for_the_cache(model, image, read_only_home):
    assert "JAXVIR_CACHE" in in_own_process("predict", image, "--checkpoints", model, code=1, **read_only_home).stderr


def test_a_read_only_home_names_the_variable_for_the_weights(read_only_home):
    assert "HF_HOME" in in_own_process("download", "--arch", "resnet18", code=1, **read_only_home).stderr


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 8 GiB")])
def test_running_out_of_memory_is_a_plain_message(model, image, monkeypatch, error):
    def fail(*arguments):
        raise error

    monkeypatch.setattr("jaxvir.workflows.predict.conclude", fail)
    assert "Error: out of memory" in jaxvir("predict", image, "--checkpoints", model, code=1).stderr
