"""One draw of teaching.py's, through the installed commands, with the time that `teach` takes from empty caches.

    python benchmarks/teaching_command.py DATA [--draw 4]

Draws from 4 on chose no setting, though their images did.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

import numpy as np
import requests

from jaxvir.core.particles import Particle, Particles
from jaxvir.formats.tables import write_table
from jaxvir.particles import shapes
from jaxvir.verdicts.statuses import VOUCHED
from other_laboratories import Image, listed, true_outlines
from run import JAXVIR, launch, whole_process
from teaching import IMAGES_A_FOLDER, Said, by_virus, draw_clicks, scores, table_row

CLICKS, PAUSE_SECONDS = 10, 10
SIZES = ("--pixel-size", "sizes.csv", "--force-pixel-size")


def name_of(image: Image) -> str:
    """With its folder, since VISN's two share some names."""
    return f"{image.path.parent.name}/{image.path.name}"


def says(model: str, files: Sequence[Path], *options: str) -> dict[Path, Said]:
    command = [JAXVIR, "predict", *files, "--models", model, "--json", "--particles", "found.json", "--overwrite"]
    rows = json.loads(subprocess.check_output([*command, "--particle-format", "coco", *options]))
    coco, found = json.loads(Path("found.json").read_text()), defaultdict(list)
    file_of = {image["id"]: image["file_name"] for image in coco["images"]}
    for one in coco["annotations"]:
        outline = shapes.as_points(np.reshape(one["segmentation"][0], (-1, 2)) - 0.5)
        label = coco["categories"][one["category_id"] - 1]["name"]
        found[file_of[one["image_id"]]].append(Particle(0, 0, label, outline=outline))
    return {
        Path(row["file"]): Said(row["label"], row["status"] in VOUCHED, Particles.of(found[row["file"]]))
        for row in rows
    }


def taught_and_scored(name: str, data: Path, others: Sequence[Image]) -> dict[str, float]:
    """`name` is of the folder to learn from, and of the model."""
    cost = whole_process([JAXVIR, "teach", name, "--name", name, *SIZES], environment={"JAXVIR_CACHE": f"{name}-cache"})
    said = says(name, [image.path for image in others], *SIZES)
    home = says(name, sorted(data.glob("tem_virus/*/validation/*/*.jpg")))
    return scores({image: said[image.path] for image in others}, true_outlines(data)) | {
        "Home": np.mean([own.label == file.parent.name for file, own in home.items()]),
        "Seconds to teach": cost.seconds,
    }


def seconds_in_the_page(folder: str, *options: str) -> list[float]:
    """From pressing Teach until it is done, twice. It has had a person's pause in which to prepare."""
    server, browser = launch([JAXVIR, "review", folder, "--no-browser", "--port", 0, *options]), requests.Session()
    browser.trust_env = False  # no proxy
    try:
        address, waits = server.stdout.readline().strip(), []

        def state() -> dict:
            time.sleep(0.05)
            return browser.get(f"{address}state?since={sys.maxsize}").json()

        for _ in range(2):
            while state()["busy"]:
                time.sleep(1)
            time.sleep(PAUSE_SECONDS)
            start = time.perf_counter()
            browser.post(f"{address}jobs/teach")
            while (job := state()["jobs"]["teach"])["state"] == "running":
                pass
            assert job["state"] == "done", job
            waits.append(time.perf_counter() - start)
        return waits
    finally:
        server.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--draw", type=int, default=4)
    options = parser.parse_args()
    visn = [image for image in listed(options.data / "visn") if image.pixel_size_nm]
    clicks, rng = (
        draw_clicks(visn, true_outlines(options.data), CLICKS, options.draw),
        np.random.default_rng(options.draw),
    )
    in_folders = [image for own in by_virus(visn).values() for image in rng.permutation(own)[:IMAGES_A_FOLDER]]
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        sizes = [{"file": name_of(image), "pixel_size_nm": image.pixel_size_nm} for image in visn]
        write_table(Path("sizes.csv"), ("file", "pixel_size_nm"), sizes)
        copies = [(image, Path("clicks")) for image in clicks] + [
            (one, Path("folders", one.label)) for one in in_folders
        ]
        for image, folder in copies:
            (copy := folder / name_of(image)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(image.path, copy)
        picks = [
            {"file": name_of(image), "x": round(x), "y": round(y), "label": image.label}
            for image, own in clicks.items()
            for x, y in own
        ]
        write_table(Path("clicks/picks.csv"), ("file", "x", "y", "label"), picks)
        for name, taught in (("clicks", clicks), ("folders", in_folders)):
            results = taught_and_scored(name, options.data, [image for image in visn if image not in taught])
            print(*table_row(f"{name}, {len(taught)} images", [results], name == "clicks"), sep="\n", flush=True)
        print("Teach in the page takes {:.1f} s, and again {:.1f} s.".format(*seconds_in_the_page("clicks", *SIZES)))


if __name__ == "__main__":
    main()
