"""Time the other commands, on a small job and on one ten times as large, as commands and through the Python API.

    python benchmarks/breadth.py DATA [--hybrid CHECKPOINTS]

Each is a whole process. Compiled programs are kept from an untimed run of the small job, and nothing else is.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from fields import write_crowded
from jaxvir.images.discovery import find_images
from run import JAXVIR, Cost, header, line, whole_process

_PROGRAMS = ("programs", "compiled")  # folders of the cache
_API = "import sys, jaxvir; jaxvir.keep_freed_memory(); data = sys.argv[1]; "


@dataclass(frozen=True)
class Job:
    title: str
    write: Callable[[Path, int], object]  # its input, at a scale of 1 or 10
    command: Sequence[object]  # before the input
    call: str = ""  # of the API, on `data`


def spread(files: Sequence[Path], count: int) -> list[Path]:
    return [files[row * len(files) // count] for row in range(count)]


def copy(files: Sequence[Path], folder: Path) -> None:
    """Into class folders, with their tags."""
    for file in files:
        (own := folder / file.parent.name / "tags").mkdir(parents=True, exist_ok=True)
        shutil.copy(file, own.parent)
        for tags in file.parent.glob(f"tags/{file.stem}.*"):
            shutil.copy(tags, own)


def jobs(data: Path, hybrid: Path | None) -> list[Job]:
    train = data / "tem_virus/context_virus_RAW/train"
    home, barred = find_images([train]), find_images([data / "visn"])
    two_classes = find_images([train / "Rotavirus", train / "CCHF"])
    textures = sorted(data.glob("virus_texture/**/*.png"))

    def some(files: Sequence[Path], count: int) -> Callable[[Path, int], None]:
        return lambda folder, scale: copy(spread(files, count * scale), folder)

    def crowded(folder: Path, scale: int) -> None:
        write_crowded(data, folder / "field.tif", round(1200 * scale**0.5))

    def patches(folder: Path, scale: int) -> None:
        for file in spread(textures, 150 * scale):
            (own := folder / file.stem.partition("-sample")[0]).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, own)

    predict, outputs = "jaxvir.predict([data])", ["--report", "report", "--overlays", "drawn", "--particles", "p.csv"]
    ecoc = "jaxvir.cross_validate(jaxvir.open_dataset(data), jaxvir.Recipe(method='ecoc', archs=('resnet18',)), 3)"
    read = "[jaxvir.read_micrograph(file) for file in __import__('pathlib').Path(data).rglob('*.jpg')]"
    found = [
        Job("`predict`, 6 micrographs", some(home, 6), ["predict"], predict),
        Job("With a report, overlays and particles", some(home, 6), ["predict", *outputs]),
        Job("The same for a crowded field of 1.4 µm²", crowded, ["predict", *outputs]),
        Job("`inspect`, 40 micrographs", some(home, 40), ["inspect"], read),
        Job("`inspect`, 12 with scale bars", some(barred, 12), ["inspect"], read),
        Job("`teach`, 6 in class folders", some(two_classes, 6), ["teach", "--name", "a"], "jaxvir.teach(data, 'a')"),
        Job(
            "`crossval` of `ecoc` with ResNet18, three splits of 150 patches",
            patches,
            ["crossval", "--method", "ecoc", "--arch", "resnet18", "--repeats", 3, "--data"],
            ecoc,
        ),
    ]
    if hybrid:
        call = f"jaxvir.predict([data], jaxvir.Panel.of(jaxvir.load_models({str(hybrid)!r})))"
        found.append(Job("`predict` with the hybrid, 3", some(home, 3), ["predict", "--checkpoints", hybrid], call))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--hybrid", type=lambda text: Path(text).resolve(), help="from `fit --arch all`")
    parser.add_argument("--only", default="", help="a word of the jobs' titles")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cache, runs = Path(scratch, "cache"), count()

        def timed(*command: object) -> Cost:
            for folder in cache.glob("*"):
                if folder.name not in _PROGRAMS:
                    shutil.rmtree(folder)
            (outputs := Path(scratch, f"run{next(runs)}")).mkdir()
            with chdir(outputs):
                return whole_process(command, environment={"JAXVIR_CACHE": str(cache)})

        header("", "Seconds", "GB", "Ten times the job: seconds", "GB", "Python API, seconds", "Ten times")
        for number, job in enumerate(jobs(options.data, options.hybrid)):
            if options.only not in job.title:
                continue
            inputs = [Path(scratch, f"{number}-{scale}") for scale in (1, 10)]
            job.write(inputs[0], 1)
            job.write(inputs[1], 10)
            timed(JAXVIR, *job.command, inputs[0])
            small, large = (timed(JAXVIR, *job.command, folder) for folder in inputs)
            called = (
                timed(sys.executable, "-c", _API + job.call, own).cells()[0] if job.call else "" for own in inputs
            )
            line(job.title, *small.cells(), *large.cells(), *called)


if __name__ == "__main__":
    main()
