"""Time the bundled model against an earlier release's and against Topaz, in turn, as whole processes.

python benchmarks/scans.py DATA --release OLD_VENV/bin/jaxvir --topaz PEER_VENV/bin/topaz
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

from fields import micrographs, mirrored, write_crowded, write_mosaics
from jaxvir.images.simulate import write_field
from run import JAXVIR, Cost, header, launch, line, whole_process

FIELDS, CROWDED_SIDE, FRAME_SIDE = 20, 6000, 4096
FRAME_PIXELS_NM = (0.5, 1.0)
FRAMES = 7


def predict(program: str, images: Path, cache: Path) -> Cost:
    return whole_process([program, "predict", images], environment={"JAXVIR_CACHE": str(cache)})


def topaz(program: str, images: Path) -> Cost:
    """At 3 nm a pixel, as the finder works, and with its smallest pretrained network."""
    with tempfile.TemporaryDirectory() as small:
        preprocess = [program, "preprocess", "-d", -1, "-s", 3, "--format", "tiff", "-o", small]
        first = whole_process([*preprocess, *sorted(images.iterdir())])
        extract = [program, "extract", "-d", -1, "-m", "resnet8_u32", "-r", 12, "-o", Path(small, "found.txt")]
        second = whole_process([*extract, *sorted(Path(small).iterdir())])
    return Cost(first.seconds + second.seconds, max(first.gb, second.gb))


def compare(work: str, sides: Sequence[Callable[[], Cost]], rounds: int) -> None:
    ours, theirs = map(Cost.typical, zip(*([side() for side in sides] for _ in range(rounds)), strict=True))
    line(work, *ours.cells(), *theirs.cells(), f"{theirs.seconds / ours.seconds:.2f}x")


def against_others(options: argparse.Namespace, home: Path) -> None:
    twenty, crowded = write_mosaics(options.data, home / "twenty", FIELDS), home / "crowded.tif"
    write_crowded(options.data, crowded, CROWDED_SIDE)
    one, caches = twenty / "009.tif", {JAXVIR: home / "ours", options.release: home / "theirs"}

    def warm(images: Path) -> list[Callable[[], Cost]]:
        return [lambda program=program: predict(program, images, caches[program]) for program in caches]

    def cold(program: str) -> Cost:
        caches[program] = Path(tempfile.mkdtemp(dir=home))
        return predict(program, one, caches[program])

    header("", "Seconds", "GB", "The other's seconds", "GB", "Ratio")
    compare("One field, with empty caches", [lambda: cold(JAXVIR), lambda: cold(options.release)], options.rounds)
    compare("One field", warm(one), options.rounds)
    compare("Twenty fields", warm(twenty), options.rounds)
    if options.topaz:
        compare("The same, against Topaz", [warm(twenty)[0], lambda: topaz(options.topaz, twenty)], 1)
    write_field(home / "bare.tif", mirrored(micrographs(options.data, "Orf")[0], CROWDED_SIDE), 1.0)
    for side in warm(home / "bare.tif"):  # compiles for the crowded field's size
        side()
    compare("One crowded field", warm(crowded), 1)


def watch(data: Path, home: Path, pixel_nm: float) -> None:
    """From the moment that a frame is whole to its line of output. Each shows one micrograph, mirrored to fill it."""
    (folder := home / f"watched-{pixel_nm}").mkdir()
    process, waits = launch([JAXVIR, "predict", folder, "--watch"], {"JAXVIR_CACHE": str(home / "watch")}), []
    try:
        files = micrographs(data)
        for number, file in enumerate(files[:: len(files) // FRAMES][: FRAMES + 1]):
            write_field(home / "frame.tif", mirrored(file, FRAME_SIDE, pixel_nm), pixel_nm)
            os.rename(home / "frame.tif", folder / (name := f"frame{number}.tif"))
            start = time.perf_counter()
            next(text for text in process.stdout if name in text)
            waits.append(time.perf_counter() - start)
    finally:
        process.kill()
    _, *later = waits  # the first waits for the process to start
    line(pixel_nm, f"{median(later):.1f}", f"{max(later):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--release", help="its jaxvir command")
    parser.add_argument("--topaz", help="its topaz command")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.release:
            against_others(options, Path(scratch))
        header("A 4,096 px frame under `--watch`, nm a pixel", "Median seconds", "Longest")
        for pixel_nm in FRAME_PIXELS_NM:
            watch(options.data, Path(scratch), pixel_nm)


if __name__ == "__main__":
    main()
