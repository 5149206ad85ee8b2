"""Score `jaxvir teach` on other laboratories' micrographs.

    python benchmarks/teaching.py DATA [--clicks 1,3,5,10,20] [--draws 5] [--parts clicks,folders,gold]

A click is the middle of one of VISN's outlines, and at most four are from one image. Each draw takes other clicks, and
is scored on all of VISN's other images of known scale. The teacher is the command's own; each image is searched once.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

import jaxvir
from jaxvir.core.morphology import Taxonomy
from jaxvir.core.particles import UNIDENTIFIED, Particle, Particles
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods.scan.marked import MarkedImage, Seen
from jaxvir.methods.scan.teacher import ScanTeacher
from jaxvir.models.model import Model
from jaxvir.particles import shapes
from jaxvir.verdicts.statuses import VOUCHED, judge
from jaxvir.workflows.teach import base_model, marked_by_guess
from other_laboratories import LEAST_IOU, Image, iou, listed, specimens, true_outlines

CLICKS_AN_IMAGE, IMAGES_A_FOLDER, GOLD_CLICKS = 4, 5, 30
EMPTY_SIDE_NM, EMPTY_CLEARANCE_NM = 600, 60


@dataclass(frozen=True)
class Said:
    label: str | None
    vouched: bool
    particles: Particles


@cache
def bundled() -> Model:
    return base_model(None, Path())


def read(image: Image) -> Micrograph:
    return jaxvir.read_micrograph(image.path, jaxvir.PixelSize(image.pixel_size_nm, forced=True))


class Pupil:
    """One teacher, which starts from the bundled model each time."""

    def __init__(self) -> None:
        self.scan = ScanTeacher(bundled().predictor)
        self._seen: dict[Image, Seen] = {}

    def seen(self, image: Image) -> Seen:
        if image not in self._seen or not self.scan.is_current(self._seen[image]):
            self._seen[image] = self.scan.look(read(image), earlier=self._seen.get(image))
        return self._seen[image]

    def marked(self, image: Image, clicks: Sequence[np.ndarray] = ()) -> MarkedImage:
        marks = Particles.of(Particle(*click, image.label) for click in clicks)
        return MarkedImage(image.path, partial(read, image), self.seen(image), marks)

    def teach(self, images: Sequence[MarkedImage]) -> None:
        self.scan.teach(images, Taxonomy(), lambda remark: None)

    def says(self, seen: Seen) -> Said:
        output, classes = self.scan.output(seen), [size.name for size in self.scan.namer.sizes]
        verdicts = judge([output], bundled().calibration, classes)
        label = classes[verdicts.guesses[0]] if verdicts.answered[0] else None
        return Said(label, verdicts.statuses[0] in VOUCHED, output.particles)


def by_virus(images: Sequence[Image]) -> dict[str, list[Image]]:
    return {virus: [image for image in images if image.label == virus] for virus in sorted({i.label for i in images})}


def draw_clicks(images: Sequence[Image], truths: dict, count: int, seed: int) -> dict[Image, list[np.ndarray]]:
    rng, clicks = np.random.default_rng(seed), {}
    for own in by_virus([image for image in images if image.path in truths]).values():
        left = count
        for image in rng.permutation(own):
            outlines = truths[image.path]
            if rows := rng.permutation(len(outlines))[: min(left, CLICKS_AN_IMAGE)].tolist():
                clicks[image], left = [shapes.centroid(outlines[row]) for row in rows], left - len(rows)
    return clicks


def matches(true: Sequence[np.ndarray], found: Particles) -> int:
    overlaps = np.reshape([iou(one, other) for one in true for other in found.outlines], (len(true), len(found)))
    return int((overlaps >= LEAST_IOU)[linear_sum_assignment(overlaps >= LEAST_IOU, maximize=True)].sum())


def scores(said: dict[Image, Said], truths: dict) -> dict[str, float]:
    """Means over the viruses. One with no outlined image left has no F1."""
    right, vouched = defaultdict(list), defaultdict(list)
    true, named, reported, hits = Counter(), Counter(), Counter(), Counter()
    for image, own in said.items():
        right[image.label].append(own.label == image.label)
        vouched[image.label].append(own.vouched and own.label == image.label)
        if image.path in truths:
            true[image.label] += len(truths[image.path])
            named.update(own.particles.labels.tolist())
            reported[image.label] += len(own.particles)
            hits[image.label] += matches(truths[image.path], own.particles.take(own.particles.labels == image.label))
    return {
        "Named": np.mean([np.mean(own) for own in right.values()]),
        "Named, of all images": np.mean(np.concatenate(list(right.values()))),
        "Rightly vouched for": np.mean([np.mean(own) for own in vouched.values()]),
        "Wrongly": np.mean([own.vouched and own.label != image.label for image, own in said.items()]),
        "Particle F1": np.mean([2 * hits[virus] / (true[virus] + named[virus]) for virus in true]),
        f"With `{UNIDENTIFIED}` as wrong": np.mean([2 * hits[one] / (true[one] + reported[one]) for one in true]),
    }


def empty_regions(images: Sequence[Image], truths: dict) -> Iterator[Micrograph]:
    """From each outlined image, a square that is clear of every outline, if there is one."""
    for image in (image for image in images if image.path in truths):
        micrograph, side = read(image), round(EMPTY_SIDE_NM / image.pixel_size_nm)
        taken = shapes.filled(truths[image.path], micrograph.pixels.shape)
        near = ndimage.maximum_filter(taken, side + round(2 * EMPTY_CLEARANCE_NM / image.pixel_size_nm))
        if len(corners := np.argwhere(~near[side // 2 : -side // 2, side // 2 : -side // 2])):
            top, left = corners[0]
            yield replace(micrograph, pixels=micrograph.pixels[top : top + side, left : left + side], scale_bar=None)


def table_row(title: object, draws: Sequence[dict[str, float]], with_header: bool) -> Iterator[str]:
    if with_header:
        yield f"| | {' | '.join(draws[0])} |\n{'|---' * (len(draws[0]) + 1)}|"
    yield f"| {title} | {' | '.join(f'{np.mean([own[key] for own in draws]):.3f}' for key in draws[0])} |"


def score_visn(data: Path, counts: Sequence[int], draws: int, with_folders: bool) -> Iterator[str]:
    pupil, truths = Pupil(), true_outlines(data)
    visn = [image for image in listed(data / "visn") if image.pixel_size_nm]
    home = [Image(path, path.parent.name, 1.0) for path in sorted(data.glob("tem_virus/*/validation/*/*.jpg"))]
    no_virus = [image for image in listed(data / "other_specimens") if image.label == "no virus"]
    empty = [pupil.scan.look(region) for region in empty_regions(visn, truths)]
    yield f"{len(visn)} VISN images, {len(home)} home images, {len(empty)} empty regions, {len(no_virus)} of no virus"

    def scored(taught: Sequence[MarkedImage]) -> dict[str, float]:
        used = {image.file for image in taught}
        said = {image: pupil.says(pupil.seen(image)) for image in visn if image.path not in used}
        return scores(said, truths) | {
            "Home": np.mean([pupil.says(pupil.seen(image)).label == image.label for image in home]),
            "Empty regions vouched for": sum(pupil.says(seen).vouched for seen in empty),
            "No virus, vouched for": sum(pupil.says(pupil.seen(image)).vouched for image in no_virus),
        }

    def after(taught: Sequence[MarkedImage]) -> dict[str, float]:
        pupil.teach(taught)
        return scored(taught)

    yield from table_row(0, [scored([])], with_header=True)
    folders = []
    for seed in range(draws * with_folders):  # chosen before anything is taught, as the command would
        rng = np.random.default_rng(seed)
        chosen = {virus: rng.permutation(own)[:IMAGES_A_FOLDER] for virus, own in by_virus(visn).items()}
        folders.append(
            [
                one
                for virus, own in chosen.items()
                for one in marked_by_guess(virus, list(map(pupil.marked, own)), pupil.scan)
            ]
        )
    if folders:
        yield from table_row(f"Folders of {IMAGES_A_FOLDER}", list(map(after, folders)), with_header=False)
    for count in counts:
        clicks = [draw_clicks(visn, truths, count, seed) for seed in range(draws)]
        results = [after([pupil.marked(image, own) for image, own in draw.items()]) for draw in clicks]
        yield from table_row(count, results, with_header=False)


def gold_cores(image: Image) -> np.ndarray:
    """(n, 2), model-labelled by a rule that jaxvir does not share: black over 9 nm, and lighter most ways round."""

    def disc(radius_nm: float) -> np.ndarray:
        reach = int(radius_nm / nm)
        return np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= radius_nm / nm

    grey, nm = cv2.imread(str(image.path), cv2.IMREAD_GRAYSCALE) / 255, image.pixel_size_nm
    core, smooth = cv2.filter2D(grey, -1, disc(4.5) / disc(4.5).sum()), ndimage.gaussian_filter(grey, 1 / nm)
    shells = [
        np.max([ndimage.shift(smooth, way * radius / nm, order=1, mode="nearest") for radius in (9, 11, 13)], 0)
        for way in shapes.directions(12)
    ]
    lead = ndimage.gaussian_filter(np.where(core < 0.06, np.sort(shells, 0)[3] - core, 0), 1.5 / nm)
    return np.argwhere((lead == ndimage.maximum_filter(lead, footprint=disc(21))) & (lead > 0.07))[:, ::-1].astype(
        float
    )


def score_gold(data: Path) -> Iterator[str]:
    """Clicks from each image in turn, and then from all. Each cell is the count, and how many lie on a core."""
    cores = {image: gold_cores(image) for image in specimens(data, "gold-core")}
    yield f"| Clicks in | {' | '.join(f'{image.path.stem} ({len(own)})' for image, own in cores.items())} |"
    for sources in (*([image] for image in cores), list(cores)):
        pupil, rng = Pupil(), np.random.default_rng(0)
        shares = map(len, np.array_split(range(GOLD_CLICKS), len(sources)))
        clicks = [rng.permutation(cores[image])[:share] for image, share in zip(sources, shares, strict=True)]
        pupil.teach(list(map(pupil.marked, sources, clicks)))
        cells = []
        for image, true in cores.items():
            found = pupil.says(pupil.seen(image)).particles
            found = found.centres[found.labels == image.label]
            cells.append(f"{len(found)} ({(KDTree(true).query(found)[0] * image.pixel_size_nm < 10).sum()})")
        yield f"| {sources[0].path.stem if len(sources) == 1 else 'all'} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clicks", default="1,3,5,10,20", help="for each virus")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--parts", default="clicks,folders,gold")
    options = parser.parse_args()
    jaxvir.keep_freed_memory()
    counts = [int(count) for count in options.clicks.split(",") if "clicks" in options.parts]
    if counts or "folders" in options.parts:
        for line in score_visn(options.data, counts, options.draws, "folders" in options.parts):
            print(line, flush=True)
    for line in score_gold(options.data) if "gold" in options.parts else ():
        print(line, flush=True)


if __name__ == "__main__":
    main()
