import os
import platform
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from conftest import TINY, jaxvir
from packaging.requirements import Requirement

from jaxvir.backbones.weights import pretrained_for_answering
from jaxvir.compute import machine
from jaxvir.compute.programs import Program
from jaxvir.core.errors import JaxvirError
from jaxvir.training.step import Trainer

TESTS = Path(__file__).parent


def python(source, **environment):
    """What a fresh interpreter prints. Any warning is a failure."""
    done = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", source],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@dataclass(frozen=True)
class Gain:
    factor: float


def amplified(weights, images, *, gain, operations):
    return operations.product(images, weights) * gain.factor


def test_programs_with_different_settings_are_kept_apart():
    for factor in (2.0, 3.0):
        program = Program(f"{__name__}:amplified", np.eye(2, dtype="f"), gain=Gain(factor))
        assert (program(np.ones((3, 2, 2), "f"), 2) == np.full((3, 2, 2), factor)).all()


COUNT_COMPILING = """
import sys, jax, numpy as np
from jaxvir.compute import machine
from jaxvir.compute.programs import Program

events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
machine.jit(abs)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
ones = np.ones((1, 2, 2), "f")
"""
# Each prints a result, and whether it had to compile. A program's module is imported only to be traced.
RUN = {
    "programs": COUNT_COMPILING + 'print(Program("tiny:double", {})(ones).sum(), "tiny" in sys.modules)',
    "compiled": COUNT_COMPILING
    + 'print(np.array(machine.jit(lambda x: 2 * x)(ones)).sum(), any("cache_misses" in name for name in events))',
}


@pytest.mark.parametrize("folder", RUN)
def test_a_damaged_cache_entry_is_rebuilt_once_and_in_silence(folder):
    Path("tiny.py").write_text("def double(weights, images, **_):\n    return 2 * images\n")
    assert python(RUN[folder], JAXVIR_CACHE="cache") == ["8.0", "True"]
    (entry,) = filter(Path.is_file, Path("cache", folder).rglob("*"))
    entry.write_bytes(entry.read_bytes()[:100])
    assert python(RUN[folder], JAXVIR_CACHE="cache")[0] == "8.0"
    assert python(RUN[folder], JAXVIR_CACHE="cache") == ["8.0", "False"]


MEGABYTES_KEPT = """
import os
{}
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 2**20
before = resident()
block = b"x" * (200 * 2**20)
del block
print(resident() - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is tuned")
def test_freed_memory_is_kept_only_on_request():
    importing = "import jaxvir\njaxvir.predict, jaxvir.fit"
    asking = "from jaxvir.compute.allocator import keep_freed_memory\nkeep_freed_memory()\nkeep_freed_memory()"
    assert int(*python(MEGABYTES_KEPT.format(importing))) < 20
    assert int(*python(MEGABYTES_KEPT.format(asking))) > 180


def test_tuning_the_process_loads_no_numerical_library():
    source = """
import os, sys
from jaxvir.compute import allocator, machine
os.environ.pop("XLA_PYTHON_CLIENT_PREALLOCATE", None)
allocator.keep_freed_memory()
machine.share_accelerator()
print(os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"], *{"jax", "numpy"} & set(sys.modules))
"""
    assert python(source) == ["false"]


def test_a_users_choice_of_preallocation_stands(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "true")
    machine.share_accelerator()
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "true"


@pytest.fixture
def as_if_on_a_gpu(monkeypatch):
    """jaxvir takes its branches for a GPU, and the CPU runs them."""
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")


def plain_product(weights, images, **_):
    return images @ weights


def test_on_a_gpu_even_a_product_outside_the_backbones_is_true_float32(as_if_on_a_gpu):
    x = np.ones((4, 4), "f")
    gradient = machine.jit(jax.grad(lambda w, x: jnp.sin(x @ w).sum()))
    products = [line for line in gradient.lower(x, x).as_text().splitlines() if "dot_general" in line]
    assert [line.count("HIGHEST") for line in products] == [2, 2]
    executable = Program(f"{__name__}:plain_product", x)._executable(x[None])
    assert "operand_precision={highest,highest}" in executable.as_text()


def test_on_a_gpu_programs_are_compiled_to_repeat_exactly(as_if_on_a_gpu, monkeypatch):
    asked, jit = {}, jax.jit
    monkeypatch.setattr(jax, "jit", lambda function, **options: asked.update(options) or jit(function, **options))
    assert machine.jit(lambda x: x + 1)(1) == 2  # XLA refuses an option that it does not know
    assert asked["compiler_options"]["xla_gpu_deterministic_ops"]


def test_on_a_gpu_a_step_starts_no_thread_and_waits_only_for_its_loss(as_if_on_a_gpu, monkeypatch):
    def loss(weights, batch, key):
        return (weights["w"] * batch).sum(), (len(batch), {})

    trainer = Trainer(loss, optax.sgd(1.0), {"w": np.ones(1, "f")}, ["w"], 4, 0, separable=True)
    with monkeypatch.context() as patch:
        patch.setattr("threading.Thread.start", lambda _: pytest.fail("started a thread"))
        patch.setattr(jax, "block_until_ready", lambda _: pytest.fail("waited for the gradient"))
        losses = [trainer.step(np.full(4, 2, "f"), number) for number in range(2)]
    assert losses == [2, -2]


@pytest.mark.parametrize(("capability", "expected"), [("7.5", "float32"), ("8.0", "bfloat16"), ("gfx90a", "float32")])
def test_a_gpu_multiplies_in_bfloat16_from_ampere_on(as_if_on_a_gpu, monkeypatch, capability, expected):
    monkeypatch.delenv("JAXVIR_PRECISION")
    monkeypatch.setattr(jax, "local_devices", lambda: [SimpleNamespace(compute_capability=capability)])
    assert machine.precision() == expected
    assert machine.precision(proven=False) == "float32"


def test_devices_are_described_by_number_and_kind(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    assert machine.describe_devices() == "3 CPU cores"
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "devices", lambda: [SimpleNamespace(device_kind="NVIDIA A100")] * 4)
    assert machine.describe_devices() == "4 x NVIDIA A100"


def test_a_step_that_runs_out_of_memory_advises_a_smaller_batch(simulated, monkeypatch):
    def ask_for_a_petabyte(*_):
        jax.jit(lambda x: x * jnp.ones((2**24, 2**24)))(1.0).block_until_ready()

    monkeypatch.setattr(Trainer, "step", ask_for_a_petabyte)
    failed = jaxvir("fit", "--data", simulated, "--paper", *TINY, "--batch-size", 8, code=1)
    assert "--batch-size smaller than 8" in failed.stderr
    assert not machine.is_out_of_memory(jax.errors.JaxRuntimeError("INTERNAL: something else"))


@pytest.fixture
def offline(monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError("offline")

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)


def test_the_bundled_model_answers_offline(simulated, offline):
    assert "000.tif" in jaxvir("predict", simulated / "wheel/000.tif").stdout


def test_offline_predict_advises_only_what_its_user_can_do(offline):
    """For a stored model that does not hold its ImageNet weights."""
    with pytest.raises(JaxvirError, match="jaxvir download --arch") as caught:
        pretrained_for_answering("resnet101")
    assert "--weights" not in str(caught.value)


def test_offline_fit_advises_a_weight_file(simulated, offline):
    assert "--weights" in jaxvir("fit", "--data", simulated, *TINY, code=1).stderr


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("numpy", "2.1.0"),  # does not say whether the processor has bfloat16
        ("numpy", "2.3.5"),  # nor does any other before 2.4
        ("opencv-python-headless", "4.10.0.82"),  # does not import beside NumPy 2
        ("tifffile", "2026.2.24"),  # gives a TVIPS tag's pixel size in metres
    ],
)
def test_the_requirements_exclude_versions_that_do_not_work(name, version):
    project = tomllib.loads((TESTS.parent / "pyproject.toml").read_text())["project"]
    allowed = {requirement.name: requirement.specifier for requirement in map(Requirement, project["dependencies"])}
    assert version not in allowed[name]
