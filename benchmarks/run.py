"""Time jaxvir and its peers in turn, on the same inputs, weights and cores, and print Markdown tables.

Run it on a quiet Linux machine; gpu.py is for one with a GPU. PyTorch, timm, tifffile, onnx, onnxruntime and OpenVINO
may be in another environment:

    .venv-peers/bin/pip install --no-deps openvino  # without its telemetry package
    python benchmarks/run.py --peer-python .venv-peers/bin/python
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import numpy as np

from jaxvir.backbones.catalog import ARCHITECTURES, PAPER_SIX
from jaxvir.compute import machine
from jaxvir.images.simulate import simulate, write_dataset, write_field
from worker import BATCH, SIZE, Workload

HERE = Path(__file__).resolve().parent
JAXVIR = str(Path(sys.executable).with_name("jaxvir"))
GFLOP = {"resnet50": 8.2, "efficientnetv2": 5.7, "convnext": 8.9, "vit": 35.1, "deit": 9.2, "swin": 9.0}  # an image
# A tuned peer gets the allocator settings that jaxvir gives itself.
TUNED = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**33), "MALLOC_ARENA_MAX": "1"}
OPENVINO_SIDE, OPENVINO_BATCH = HERE / "openvino_side.py", 4
Command = Sequence[object]
Process = subprocess.Popen[str]


class Cost(NamedTuple):
    seconds: float
    gb: float  # at the peak

    @classmethod
    def typical(cls, costs: Sequence["Cost"]) -> "Cost":
        return cls(median(cost.seconds for cost in costs), max(cost.gb for cost in costs))

    def cells(self) -> tuple[str, str]:
        return f"{self.seconds:.{2 if self.seconds < 1 else 1}f}", f"{self.gb:.1f}"


def line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    line(*cells)
    line(*["---"] * len(cells))


def launch(
    command: Command, environment: dict[str, str] | None = None, errors: int | None = subprocess.DEVNULL
) -> Process:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
    shared = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}  # the peers need some of a GPU's memory too
    shared["ORT_DISABLE_TELEMETRY"] = "1"
    return subprocess.Popen(list(map(str, command)), env=os.environ | shared | (environment or {}), text=True, **pipes)


def our_worker(arch: str, recipe: str, workload: Workload) -> Process:
    return launch([sys.executable, HERE / "jaxvir_side.py", arch, recipe, *workload], errors=None)


def peer_worker(python: str, peer: str, arch: str, workload: Workload) -> Process:
    side = [HERE / "timm_side.py", peer]
    if peer == "openvino":
        side, workload = [OPENVINO_SIDE], workload._replace(batch=OPENVINO_BATCH)
    command = [python, "-Wignore", *side, ARCHITECTURES[arch].timm_name, *workload]
    return launch(command, None if peer == "float32" else TUNED, errors=None)


def peak_gb(process: Process) -> float:
    process.stdin.close()
    process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(process.args)}")
    return usage.ru_maxrss / 1e6


def take_turns(workers: list[Process], rounds: int) -> list[float]:
    """Each one's median seconds for a round, or NaN if it failed. They warm up together first."""

    def begin(worker: Process) -> None:
        with suppress(BrokenPipeError):
            os.write(worker.stdin.fileno(), b"\n")

    def seconds(worker: Process) -> float:
        return next((float(text.split()[1]) for text in worker.stdout if text.startswith("seconds")), np.nan)

    for worker in workers:
        begin(worker)
    for worker in workers:
        seconds(worker)
    times: list[list[float]] = [[] for _ in workers]
    for _ in range(rounds):
        for worker, own in zip(workers, times, strict=True):
            begin(worker)
            own.append(seconds(worker))
    return list(np.median(times, 1))


def race(workers: list[Process], rounds: int) -> list[tuple[float, float]]:
    """Each one's images a second and peak memory."""
    return [(BATCH / own, peak_gb(worker)) for worker, own in zip(workers, take_turns(workers, rounds), strict=True)]


def whole_process(command: Command, rounds: int = 1, environment: dict[str, str] | None = None) -> Cost:
    results = []
    for _ in range(rounds):
        start = time.perf_counter()
        memory = peak_gb(launch(command, environment))
        results.append(Cost(time.perf_counter() - start, memory))
    return Cost.typical(results)


def ceiling(dtype: str) -> float:
    """GFLOP/s of a 2048-square matrix product."""
    import jax.numpy as jnp

    square, times = jnp.ones((2048, 2048), dtype), []
    product = machine.jit(lambda a: jnp.matmul(a, a, preferred_element_type=jnp.float32))
    for _ in range(8):
        start = time.perf_counter()
        product(square).block_until_ready()
        times.append(time.perf_counter() - start)
    return 2 * 2048**3 / min(times) / 1e9


def inference(options: argparse.Namespace) -> None:
    limit, ratios = ceiling(machine.precision()), []
    print(f"\nInference in {machine.precision()}, images a second. The ceiling is {limit:.0f} GFLOP/s.")
    if "openvino" in options.peers:
        description = subprocess.check_output([options.peer_python, OPENVINO_SIDE], text=True).strip()
        print(f"{description}, in batches of {OPENVINO_BATCH}.")
    header("", "jaxvir", "of ceiling", "GB", *(f"{peer} (jaxvir's ratio, GB)" for peer in options.peers))
    for arch in options.arch:
        peers = [peer_worker(options.peer_python, peer, arch, Workload("infer")) for peer in options.peers]
        worker = our_worker(arch, options.recipe, Workload("infer", machine.batch_size(SIZE**2)))
        (ours, memory), *theirs = race([worker, *peers], options.rounds)
        ratios.append([ours / rate for rate, _ in theirs])
        cells = (f"{rate:.1f} ({ours / rate:.2f}x, {gb:.1f})" for rate, gb in theirs)
        line(arch, f"{ours:.1f}", f"{ours * GFLOP[arch] / limit:.0%}", f"{memory:.1f}", *cells)
    line("geometric mean", "", "", "", *(f"{geometric_mean(column):.2f}x" for column in zip(*ratios, strict=True)))


def training(options: argparse.Namespace) -> None:
    limit = ceiling(machine.precision())
    print(f"\nTraining in {machine.precision()} with its input, images a second. The ceiling is {limit:.0f} GFLOP/s.")
    header("", "jaxvir", "of ceiling", "GB", "timm float32", "GB", "ratio")
    for arch in options.arch:
        ours = our_worker(arch, options.recipe, Workload("train"))
        theirs = peer_worker(options.peer_python, "float32", arch, Workload("train"))
        (a, a_gb), (b, b_gb) = race([ours, theirs], options.rounds)
        line(
            arch,
            f"{a:.2f}",
            f"{3 * a * GFLOP[arch] / limit:.0%}",
            f"{a_gb:.1f}",
            f"{b:.2f}",
            f"{b_gb:.1f}",
            f"{a / b:.2f}x",
        )


def commands(options: argparse.Namespace) -> None:
    def report(work: str, ours: Cost, theirs: Cost | None = None) -> None:
        versus = (*theirs.cells(), f"{theirs.seconds / ours.seconds:.2f}x") if theirs else ("", "", "")
        line(work, *ours.cells(), *versus)

    print("\nWhole processes, on simulated 16-bit TIFFs.")
    header("", "seconds", "GB", "timm script", "GB", "ratio")
    with tempfile.TemporaryDirectory() as scratch:
        home, rng = Path(scratch), np.random.default_rng(0)
        os.environ["JAXVIR_CACHE"] = str(home / "fit-cache")
        data, models = write_dataset(home / "data", 5, 0), ("--checkpoints", home / "models")
        whole_process([JAXVIR, "fit", "--data", data, "--arch", "swin", "--epochs", 1, "--image-size", 224, *models])
        whole_process([JAXVIR, "fit", "--data", data, "--method", "probe", "--arch", "resnet18", *models])
        report("`--help`", whole_process([JAXVIR, "--help"], 5))
        report(
            "`evaluate --hybrid equal`, two models", whole_process([JAXVIR, "evaluate", "--hybrid", "equal", *models])
        )
        report(
            "then `evaluate --hybrid weighted`", whole_process([JAXVIR, "evaluate", "--hybrid", "weighted", *models])
        )
        for number in range(4):
            write_field(home / f"{number}.tif", simulate(["wheel", "spiked"], rng, 2048, 0.5)[0], 0.5)
        for count in (1, 200, 2000):
            (home / str(count)).mkdir()
            for number in range(count):
                os.link(home / f"{number % 4}.tif", home / f"{count}/{number}.tif")
        os.environ["JAXVIR_CACHE"] = str(home / "predict-cache")
        for count, rounds in ((1, options.rounds), (200, 1)):
            ours = [JAXVIR, "predict", home / str(count), "--method", "finetune", *models]
            peer = [options.peer_python, HERE / "timm_predict.py", ARCHITECTURES["swin"].timm_name, home / str(count)]
            theirs = whole_process(peer, rounds)
            report(f"`predict`, Swin, {count} of 2048 px, first run", whole_process(ours), theirs)
            report(f"`predict`, Swin, {count} of 2048 px", whole_process(ours, rounds), theirs)
        small = ["--method", "probe", *models]
        whole_process([JAXVIR, "predict", data, *small])
        for count in (200, 2000):
            report(
                f"`predict`, ResNet18 probe, {count} of 2048 px",
                whole_process([JAXVIR, "predict", home / str(count), *small]),
            )


def methods(options: argparse.Namespace) -> None:
    if "JAXVIR_TEST_DATA" not in os.environ:
        print("\nSet JAXVIR_TEST_DATA to time the methods on real data.")
        return
    tem, texture = (Path(os.environ["JAXVIR_TEST_DATA"], name) for name in ("tem_virus", "virus_texture"))
    print("\nWhole processes, on real data, from an empty cache.")
    header("", "seconds", "GB")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["JAXVIR_CACHE"] = scratch
        scan = [JAXVIR, "predict", tem / "context_virus_RAW/validation", "--models", "bundled"]
        for work, command in {
            "prepare `tem_virus` (559 images)": [JAXVIR, "download", "--data", tem],
            "`fit --method probe` on `virus_texture`": [
                JAXVIR,
                "fit",
                "--method",
                "probe",
                "--data",
                texture,
                "--checkpoints",
                scratch,
            ],
            "bundled scan of 141 validation micrographs, first run": scan,
            "the same again": scan,
        }.items():
            line(work, *(f"{value:.1f}" for value in whole_process(command)))


if __name__ == "__main__":
    parts, peers = (
        {part.__name__: part for part in (inference, training, commands, methods)},
        ("float32", "tuned", "compiled", "onnx", "openvino"),
    )
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--arch", nargs="+", choices=PAPER_SIX, default=PAPER_SIX)
    parser.add_argument("--peers", nargs="+", choices=peers, default=peers)
    parser.add_argument(
        "--recipe",
        choices=("default", "paper"),
        default="default",
        help="the paper's is the peer's computation exactly",
    )
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for chosen in arguments.only:
        parts[chosen](arguments)
