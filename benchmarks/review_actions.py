"""What each action of the review page costs the server, in CPU seconds, on simulated images.

Usage: python benchmarks/review_actions.py [folder|montage]...
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from review_lab import Review, draw, place

from jaxvir.images.simulate import simulate, write_field
from jaxvir.review.pictures import picture_of

IMAGES = 200
MONTAGE_TILES, TILE_SIDE, PARTICLES_A_TILE, MONTAGE_NM = 8, 1000, 47, 0.8


@contextmanager
def timed(action: str) -> Iterator[None]:
    start = time.process_time()
    yield
    print(f"  {action:44}{time.process_time() - start:8.3f}", flush=True)


def draw_folder() -> None:
    for number in range(IMAGES):
        draw(f"lab/{number}.tif", number, count=10)


def draw_montage() -> None:
    tile, _ = simulate(["small-sphere"] * PARTICLES_A_TILE, np.random.default_rng(0), TILE_SIDE, MONTAGE_NM)
    write_field(Path("lab/montage.tif"), np.pad(tile, (0, (MONTAGE_TILES - 1) * TILE_SIDE), "symmetric"), MONTAGE_NM)


def measure() -> None:
    with timed("start and search"):
        review = Review()
    review.session.stop(600)
    with timed("start again, until all is shown"):
        review = Review()
    review.session.stop(600)  # so that nothing runs behind the clock
    state, places = review.settle(), [place(mark) for mark in review.marks()]
    print(f"  {sum(count['open'] for image in state['images'] for count in image['counts'])} particles")

    def act(action: str, work: Callable[[], object]) -> None:
        """With what the page then asks for."""
        before = review.get("state").json
        with timed(action):
            work()
            review.get(f"state?since={before['revision']}&image=0")
            review.get(f"images/0/marks?since={before['images'][0]['version']}")

    picture_of.cache_clear()
    with timed("open an image: read it, one tile, its marks"):
        review.post("images/0/open")
        review.get("images/0/any/tiles/0/0/0.jpg")
        review.get("images/0/marks")
    act("ask what has changed", lambda: None)
    act("name a particle", lambda: review.label(places[:1], "sphere"))
    act("add a missed particle", lambda: review.label([(3, 3)], "debris"))
    act("name every particle of the image", lambda: review.label(places[1:-1], "sphere"))
    act("name one more", lambda: review.label(places[-1:], "sphere"))
    act("undo", lambda: review.post("undo"))
    with timed("gallery"):
        review.post("gallery", {"show": "all"})
    with timed("more like this"):
        review.post("gallery", {"show": "all", "like": [{"image": 0, "x": places[0][0], "y": places[0][1]}]})
    for job, action in (("teach", "teach, unprepared"), ("teach", "teach again"), ("report", "rename all, and report")):
        with timed(action):
            review.post(f"jobs/{job}")
            while (ended := review.session.state(sys.maxsize, None).jobs[job]).state == "running":
                time.sleep(0.5)
        assert ended.state == "done", ended.message


for name in sys.argv[1:] or ("folder", "montage"):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["JAXVIR_CACHE"] = os.path.join(scratch, "cache")
        print(name)
        {"folder": draw_folder, "montage": draw_montage}[name]()
        measure()
