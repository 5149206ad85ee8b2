"""The review's server: what it saves, what it refuses, and what its report says. The images are simulated."""

import io
import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tifffile
from conftest import jaxvir
from PIL import Image
from review_lab import SIDE, Review, draw, place, saved

from jaxvir.formats.corrections import Decision, Stored, corrections_file, read_corrections
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.reader import PixelSize
from jaxvir.methods.scan.teacher import ScanTeacher
from jaxvir.review import folder, ledger
from jaxvir.review.edits import Edit, with_decisions
from jaxvir.review.pictures import Picture, Square

A, B = Path("lab/a.tif"), Path("lab/b.tif")


@pytest.fixture
def centres(own_folder):
    draw(B, 1)
    return draw(A, 0)


@pytest.fixture
def start(centres):
    reviews = []
    yield lambda *arguments: reviews.append(Review(*arguments)) or reviews[-1]
    for review in reviews:
        assert review.session.stop(600)


def verdict(review):
    job = review.run("report")
    assert job["state"] == "done", job["message"]
    return job["result"]["verdicts"][0]["conclusion"], review.get(f"report/{job['result']['link']}").text


def test_only_its_own_page_on_this_machine_is_served(start, centres):
    review = start()
    for path in ("/", "/state", "/wrong/state", "/é/", f"/{review.gate.token[:-1]}/state", "/static/main.js"):
        assert review.client.get(path).status_code == 403
    for host in ("example.com", "localhost.example.com:8765", "127.0.0.1.example.com"):
        assert review.get("state", headers={"Host": host}).status_code == 403
    change = {"title": "", "changes": [{"image": 0, "complete": True}]}
    for origin in ("http://example.com", "http://localhost:9000", "null"):
        review.post("change", change, 403, headers={"Host": "localhost:8765", "Origin": origin})
    assert read_corrections(A) is None
    review.post("change", change, headers={"Host": "localhost:9000", "Origin": "http://localhost:9000"})  # a tunnel
    assert read_corrections(A).complete

    assert "default-src 'none'; script-src 'self';" in review.get("").headers["Content-Security-Policy"]
    ticket = review.gate.ticket()
    assert [review.client.get(f"/{ticket}/").status_code for _ in range(2)] == [302, 403]


def test_nothing_outside_the_folder_is_served(start):
    draw("private/c.tif", 2)
    Path("private/page.html").write_text("private")
    Path("lab/c.tif").symlink_to("../private/c.tif")
    Path("lab/linked").symlink_to("../private")
    Path("lab/jaxvir-report").symlink_to("../private")
    Path("lab/inside.tif").symlink_to("a.tif")
    review = start()
    images = review.images()
    assert images["inside.tif"]["state"] == "ready"
    for name in ("c.tif", "linked/c.tif"):
        number = images[name]["number"]
        assert "leaves the folder" in images[name]["problem"]
        assert review.get(f"images/{number}/any/tiles/0/0/0.jpg").status_code == 409
        assert "leaves the folder" in review.label([(9, 9)], "sphere", number, status=409)
    for path in ("report/page.html", "report/../../private/page.html", "static/../app.py", "images/99/marks"):
        assert review.get(path).status_code == 404
    assert "leaves the folder" in review.run("report")["message"]
    assert sorted(os.listdir("private")) == ["c.tif", "page.html"]


def test_files_that_cannot_be_used_are_listed_with_the_cause_and_left_alone(start):
    Path("lab/empty.tif").touch()
    Path("lab/sub/deep").mkdir(parents=True)
    Image.new("L", (40, 40)).save(os.fsdecode(b"lab/sub/deep/caf\xe9.png"))
    corrections_file(B).write_text("{ half a fi")
    review = start()
    images = review.images()
    assert [image["state"] for image in images.values()] == ["ready", "ready", "failed", "unscaled"]
    assert images["empty.tif"]["problem"] == "the file is empty"
    assert images["sub/deep/caf%E9.png"]["folder"] == "sub/deep"
    assert "is damaged" in images["b.tif"]["problem"]
    assert "is damaged" in review.label([(9, 9)], "sphere", 1, status=409)
    assert corrections_file(B).read_text() == "{ half a fi"
    assert "Left out b.tif" in review.run("teach")["message"]

    review.label([(9, 9)], "unidentified", status=409)
    review.label([(9, 9)], " ", status=400)
    assert "outside" in review.label([(9, 9999)], "sphere", status=409)
    review.change(pixel_size_nm=-1, status=400)
    assert read_corrections(A) is None


def test_picks_are_shown_as_the_persons_and_never_rewritten(start, centres):
    rows = "".join(f"a.tif,{x + 3:.0f},{y:.0f},rotaVIRUS\n" for x, y in centres[:3])
    Path("lab/picks.csv").write_text(table := f"file,x,y,label\n{rows}")
    review = start()
    picked = [mark for mark in review.marks() if mark["standing"] == "picked"]
    assert [(mark["shape"]["label"], "outline" in mark["shape"]) for mark in picked] == [("Rotavirus", True)] * 3
    assert len(review.marks()) == len(centres)
    review.label([place(picked[0])], "debris")
    [row] = [row for row in jaxvir("inspect", "lab", "--picks", "lab/picks.csv").stdout.splitlines() if "a.tif" in row]
    assert row.split()[-1] == "3"
    assert review.mark_at(centres[0])["shape"]["label"] == "debris"
    review.change(withdraw=[place(picked[0])])
    assert review.mark_at(centres[0]) == picked[0]
    assert Path("lab/picks.csv").read_text() == table
    assert read_corrections(A) is None


def test_two_servers_lose_nothing_of_each_others(start):
    first = start()
    Path("lab/sub").mkdir()
    Image.fromarray(tifffile.imread(A)).save("lab/sub/0.png")  # of no scale, so that a click is saved as it is
    first.get("")  # a reload takes in new images
    second, number = start("lab/sub"), first.images()["sub/0.png"]["number"]

    def click(count):
        review, image = ((first, number), (second, 0))[count % 2]
        review.label([(10 + 5 * count, 20)], f"class {count:02}", image)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(click, range(30)))
    assert saved("lab/sub/0.png") == [f"class {count:02}" for count in range(30)]
    for _ in range(15):
        second.post("undo")
    assert saved("lab/sub/0.png") == [f"class {count:02}" for count in range(0, 30, 2)]


def test_undo_outlasts_a_restart_which_searches_nothing_again(start, centres, monkeypatch):
    review = start()
    places = [place(review.mark_at(centre)) for centre in centres]
    review.label(places[:2], "Sphere", families={"Sphere": "Rotavirus"})
    review.label(places[1:3], "sphere ")
    review.label(places[:1], "debris")
    marks = review.marks()

    monkeypatch.delattr(ScanTeacher, "look")
    review = start()
    assert review.marks() == marks
    states = [saved(A)]
    for direction in ("undo", "undo", "undo", "undo", "redo"):
        review.post(direction)
        states.append(saved(A))
    assert states == [["Sphere", "Sphere", "debris"], ["Sphere"] * 3, ["Sphere"] * 2, [], [], ["Sphere"] * 2]
    assert read_corrections(A).families == {"Sphere": "rotavirus"}


def test_undoing_restores_any_state_and_spares_what_others_did_since():
    rng = np.random.default_rng(0)

    def any_state():
        decisions = (Decision(x, 0, str(rng.integers(2))) for x in range(6) if rng.random() < 0.6)
        families = {name: str(rng.integers(2)) for name in "01" if rng.random() < 0.5}
        return Stored(None, [None, 1.0, 2.0][rng.integers(3)], bool(rng.integers(2)), families, tuple(decisions))

    def facts(stored):
        return stored.pixel_size_nm, stored.complete, stored.families, set(stored.particles)

    for _ in range(200):
        before, after, others = any_state(), any_state(), Decision(int(rng.integers(6)), 0, "another's")
        edit = Edit.between(before, after)
        assert facts(edit.applied_to(before)) == facts(after)
        assert facts(edit.reversed().applied_to(after)) == facts(before)
        assert facts(edit.reversed().applied_to(with_decisions(after, [others]))) == facts(
            with_decisions(before, [others])
        )


def test_a_page_that_is_behind_is_sent_only_the_difference(start, centres):
    review = start()
    first = review.get("images/0/marks").json
    review.label([at := place(review.mark_at(centres[0]))], "debris")
    later = review.get(f"images/0/marks?since={first['version']}").json
    assert (later["whole"], list(map(place, later["changed"])), later["removed"]) == (False, [at], [])


def test_the_report_follows_the_corrections_and_says_so(start, centres):
    Path("lab/b.tif").unlink()
    draw("lab/film.tif", 3, count=0)
    review = start()
    specks = list(map(place, review.marks(1)))
    untouched, page = verdict(review)
    assert "corrected" not in page[page.index("<main") : page.index("<script")].lower()
    jaxvir("predict", "lab", "--specimens", "specimens.csv")
    assert untouched in Path("specimens.csv").read_text("utf-8")

    places = [place(review.mark_at(centre)) for centre in centres]
    review.label(places[:3], "<b>new</b>")
    review.change(complete=True)
    conclusion, page = verdict(review)
    assert conclusion.startswith("Positive for <b>new</b>: 3 round particles")
    assert "who named 3 particles and rejected 1." in page
    assert "<b>new" not in page

    review.label(places, "debris")
    review.change(1, complete=True)
    conclusion, page = verdict(review)
    assert conclusion.startswith("Negative")
    assert f"who named 0 particles and rejected {4 + len(specks)}." in page


def test_a_model_that_it_did_not_save_is_never_replaced(start, centres):
    review = start()
    review.label([place(review.mark_at(centre)) for centre in centres], "sphere")
    assert review.run("teach")["state"] == "done"
    card = Path("checkpoints/lab-review/model.json").read_bytes()
    shutil.copytree("lab", "elsewhere/lab")
    assert Path(start("elsewhere/lab").run("teach")["result"]["model"]).name == "lab-review-2"
    assert "already holds a model" in jaxvir("review", "elsewhere/lab", "--name", "lab-review", code=1).stderr
    assert Path("checkpoints/lab-review/model.json").read_bytes() == card


def test_a_calibration_is_refused_where_it_would_be_overruled(start):
    assert "--force-pixel-size" in start("lab", PixelSize(2, forced=True)).change(pixel_size_nm=3, status=409)


def test_a_disk_that_cannot_be_written_to_is_named(start, monkeypatch):
    def refuse(*arguments):
        raise OSError(30, "Read-only file system")

    review = start()
    monkeypatch.setattr(ledger, "write_stored", refuse)
    assert "a.tif.corrections.json: Read-only file system" in review.change(complete=True, status=409)
    assert (review.images()["a.tif"]["complete"], review.settle()["undo"]) == (False, "")
    monkeypatch.setattr(folder, "check_writable", refuse)
    assert "Review a copy" in jaxvir("review", "lab", code=1).stderr


def test_an_empty_folder_and_a_taken_port_are_refused(centres):
    Path("nothing").mkdir()
    assert "no images" in jaxvir("review", "nothing", code=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another program has it" in jaxvir("review", "lab", "--port", taken.getsockname()[1], code=1).stderr


def test_tiles_and_close_ups_show_the_right_pixels():
    def grey(jpeg):
        return np.asarray(Image.open(io.BytesIO(jpeg)), float)

    rows, columns = np.indices((700, 1100))
    pixels = (rows // 50 % 2 ^ columns // 70 % 2) * 255
    picture = Picture(Micrograph(pixels[:650].astype(np.uint16) * 100, strip=pixels[650:].astype(np.uint16)))
    tiled = np.block([[grey(picture.tile(0, column, row)) for column in range(3)] for row in range(2)])
    assert np.abs(tiled - pixels).mean() < 2
    assert np.abs(grey(picture.tile(1, 1, 0)) - pixels[::2, 1024::2]).mean() < 2
    assert picture.tile(0, 3, 0) is picture.tile(40, 0, 0) is None
    for side in (40, 160, 640):
        under = pixels[30 + np.arange(160) * side // 160][:, 50 + np.arange(160) * side // 160]
        assert np.mean((grey(picture.close_up(Square(50, 30, side))) > 127) == (under > 0)) > 0.93
    assert not grey(picture.close_up(Square(-SIDE, -SIDE, 100))).any()
