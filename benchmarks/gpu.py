"""Check jaxvir on a GPU, and write what it finds as Markdown: the tests, real fits, the bundled model's answers
beside the processor's, and the six backbones against timm.

It needs the `dev` extra, and PyTorch with timm, which may be in another environment:

    JAXVIR_TEST_DATA=... python benchmarks/gpu.py --peer-python .venv-peers/bin/python --output gpu.md
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxvir.backbones.catalog import PAPER_SIX
from jaxvir.compute import machine
from jaxvir.core.parallel import chunks, cores
from run import HERE, JAXVIR, Command, Process, header, launch, line, our_worker, peer_worker, take_turns
from worker import BATCH, SIZE, Workload

_LARGE = 4  # times the default batch
_BATCHES_A_ROUND = {"infer": 32, "train": 8}
_FITS = (("--method", "scan"), ("--arch", "convnext"))
_PEER_VERSIONS = "import timm, torch; print(f'PyTorch {torch.__version__} and timm {timm.__version__}')"


def timed_json(command: Command, **environment: str) -> tuple[Any, float]:
    """What a command prints with --json, and the seconds that it took."""
    start, process = time.perf_counter(), launch([JAXVIR, *command, "--json"], environment, errors=None)
    printed, _ = process.communicate()
    if process.returncode:
        sys.exit(f"Failed: {shlex.join(process.args)}")
    return json.loads(printed), time.perf_counter() - start


def tests(options: argparse.Namespace) -> bool:
    command = [sys.executable, "-m", "pytest", "--quiet", f"--numprocesses={cores()}", *shlex.split(options.pytest)]
    done = subprocess.run(command, cwd=HERE.parent, stdout=subprocess.PIPE, text=True)
    print(done.stdout, file=sys.stderr)
    *rest, total = done.stdout.splitlines()
    print(f"\nTests: {total}.\n")
    for failure in (text for text in rest if text.startswith(("FAILED", "ERROR"))):
        print(f"- `{failure}`")
    return done.returncode == 0


def fits(options: argparse.Namespace) -> bool:
    print(f"\nFits on {options.data}, from empty caches. The validation images also set each model's calibration.")
    header("", "seconds", "validation accuracy")
    for choice in _FITS:
        with tempfile.TemporaryDirectory() as scratch:
            command = ["fit", "--data", options.data, *choice, "--checkpoints", Path(scratch, "models")]
            fitted, seconds = timed_json(command, JAXVIR_CACHE=scratch)
        (scores,) = fitted["models"].values()
        line(f"`fit {' '.join(choice)}`", f"{seconds:.0f}", f"{scores['accuracy']:.3f} of {fitted['n']}")
    return True


def answers(options: argparse.Namespace) -> bool:
    command = ["predict", options.data / "context_virus_RAW/validation", "--models", "bundled"]
    print("\nThe bundled model on the validation micrographs, beside the processor's answers in float32.")
    header("", "first run, seconds", "again", "same label", "same status", "particles", "largest change of confidence")
    expected = None
    for platform, precision in (("cpu", "float32"), ("", "float32"), ("", "bfloat16")):
        with tempfile.TemporaryDirectory() as scratch:
            environment = {"JAX_PLATFORMS": platform, "JAXVIR_PRECISION": precision, "JAXVIR_CACHE": scratch}
            (rows, first), (_, again) = (timed_json(command, **environment) for _ in range(2))
        expected = expected or rows
        pairs = list(zip(rows, expected, strict=True))
        line(
            f"{platform or jax.default_backend()}, {precision}",
            f"{first:.1f}",
            f"{again:.1f}",
            *(
                f"{sum(ours[key] == theirs[key] for ours, theirs in pairs)} of {len(rows)}"
                for key in ("label", "status")
            ),
            sum(row["particles"] or 0 for row in rows),
            f"{max(abs((ours['confidence'] or 0) - (theirs['confidence'] or 0)) for ours, theirs in pairs):.4f}",
        )
    return True


def rates(options: argparse.Namespace, archs: list[str], workload: Workload) -> np.ndarray:
    """(archs, 3) images a second: jaxvir's, plain timm's and compiled timm's."""

    def timed(workers: list[Process]) -> np.ndarray:
        seconds = take_turns(workers, options.rounds)
        for worker in workers:
            worker.communicate()
        return workload.images / np.array(seconds)

    def peers(kind: str) -> list[Process]:
        return [peer_worker(options.peer_python, kind, arch, workload) for arch in archs]

    plain = timed(peers("float32"))  # by themselves, since they take as much memory as the other two
    ours, compiled = np.split(
        timed([our_worker(arch, options.recipe, workload) for arch in archs] + peers("compiled")), 2
    )
    return np.column_stack([ours, plain, compiled])


def against_timm(options: argparse.Namespace, work: str, default_batch: int) -> bool:
    complete = True
    for batch in (default_batch, _LARGE * default_batch):
        workload = Workload(work, batch, batch * _BATCHES_A_ROUND[work])
        table = np.vstack([rates(options, archs, workload) for archs in chunks(options.arch, options.together)])
        print(
            f"\nImages a second to {work} at batch {batch}, with jaxvir's ratios. jaxvir is in {machine.precision()}."
        )
        header("", "jaxvir", "timm, float32", "timm, bfloat16 under `torch.compile`")
        for arch, (ours, *theirs) in zip(options.arch, table, strict=True):
            line(arch, f"{ours:.0f}", *(f"{rate:.0f} ({ours / rate:.2f}x)" for rate in theirs))
        line("geometric mean", "", *(f"{ratio:.2f}x" for ratio in np.exp(np.log(table[:, :1] / table[:, 1:]).mean(0))))
        complete &= bool(np.isfinite(table).all())
    return complete


def inference(options: argparse.Namespace) -> bool:
    return against_timm(options, "infer", machine.batch_size(SIZE**2))


def training(options: argparse.Namespace) -> bool:
    return against_timm(options, "train", BATCH)


def main() -> None:
    parts = {part.__name__: part for part in (tests, answers, fits, inference, training)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--output", type=Path, default=Path("gpu.md"), help="added to, line by line")
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--data", type=Path, default=Path(os.environ.get("JAXVIR_TEST_DATA", ""), "tem_virus"))
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--pytest", default="", help="more arguments for it, as one string")
    parser.add_argument("--arch", nargs="+", choices=PAPER_SIX, default=PAPER_SIX)
    parser.add_argument("--recipe", choices=("default", "paper"), default="paper", help="the paper's is the peer's")
    parser.add_argument("--together", type=int, default=1, help="backbones to compile at once, for a large GPU")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rehearse", action="store_true", help="run even without a GPU")
    options = parser.parse_args()

    machine.share_accelerator()
    if machine.on_cpu() and not options.rehearse:
        parser.error("JAX finds no GPU. Install jaxvir with its cuda12 extra.")
    if {"answers", "fits"} & set(options.only) and not options.data.is_dir():
        parser.error(f"{options.data} is not a folder. Give --data the TEM virus data set, in its official tree.")
    peers = subprocess.check_output([options.peer_python, "-c", _PEER_VERSIONS], text=True).strip()
    with options.output.open("a", buffering=1) as output, redirect_stdout(output):
        print(f"\n# {machine.describe_devices()}\n\n{cores()} cores, JAX {jax.__version__}, {peers}.")
        print(f"\n`{shlex.join(sys.argv)}`")
        passed = [parts[name](options) for name in options.only]
    print(options.output.read_text())
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
