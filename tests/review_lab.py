"""Simulated specimens to review, and a review that is driven as its page drives it."""

import time
from functools import cache
from pathlib import Path

import numpy as np

from jaxvir.formats.corrections import read_corrections
from jaxvir.images.reader import AS_STATED
from jaxvir.images.simulate import simulate, write_field
from jaxvir.review.app import make_app
from jaxvir.review.folder import Folder
from jaxvir.review.guards import Gate
from jaxvir.review.model_home import ModelHome
from jaxvir.review.session import Session
from jaxvir.review.teaching import Tutor
from jaxvir.workflows.teach import base_model
from jaxvir.workflows.teacher import Destination

SIDE = 256


def draw(file, seed, count=4):
    """The (n, 2) centres."""
    pixels, placed = simulate(["small-sphere"] * count, np.random.default_rng(seed), SIDE)
    write_field(Path(file), pixels)
    return np.array([(x, y) for x, y, _ in placed])


def saved(image):
    """The labels in its corrections file."""
    corrections = read_corrections(Path(image))
    return sorted(corrections.particles.labels.tolist()) if corrections else []


@cache
def bundled():
    return base_model(None, Path("checkpoints"))


class Review:
    def __init__(self, folder="lab", pixel_size=AS_STATED):
        images = Folder(Path(folder), pixel_size, None, bundled())
        home = ModelHome(Destination(Path("checkpoints"), ""), Path(folder), bundled())
        self.session, self.gate = Session(images, Tutor(images, bundled(), home), overwrite=False), Gate()
        self.client = make_app(self.session, self.gate).test_client()
        self.session.searcher.start()
        self.settle()

    def get(self, path, **options):
        return self.client.get(f"/{self.gate.token}/{path}", **options)

    def post(self, path, content=None, status=200, **options):
        response = self.client.post(f"/{self.gate.token}/{path}", json=content, **options)
        assert response.status_code == status, response.text
        return response.json if status == 200 else response.text

    def settle(self):
        """The state, once nothing is left to do in the background."""
        deadline = time.monotonic() + 600
        while (state := self.get("state").json)["busy"]:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        return state

    def images(self):
        return {image["name"]: image for image in self.settle()["images"]}

    def marks(self, image=0):
        return self.get(f"images/{image}/marks").json["changed"]

    def mark_at(self, centre, image=0):
        return min(self.marks(image), key=lambda mark: np.hypot(*(np.array(place(mark)) - centre)))

    def change(self, image=0, status=200, families=None, **change):
        operation = {"title": "a step", "changes": [{"image": image, **change}], "families": families or {}}
        return self.post("change", operation, status)

    def label(self, places, label, image=0, **options):
        return self.change(image, decide=[{"x": x, "y": y, "label": label} for x, y in places], **options)

    def run(self, kind):
        self.post(f"jobs/{kind}")
        return self.settle()["jobs"][kind]


def place(mark):
    return mark["shape"]["x"], mark["shape"]["y"]
