"""`predict --specimens`, `--groups` and `--watch`, with a model that is quick to fit."""

import csv
import json
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import MOMENTS, finish, jaxvir, start

import jaxvir as api
from jaxvir.images.reader import AS_STATED
from jaxvir.reports.answer_files import Destinations, Request
from jaxvir.reports.watching import Watch
from jaxvir.workflows import arrivals, predict


@pytest.fixture(scope="module")
def checkpoints(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("moments")
    jaxvir("fit", "--data", simulated, "--checkpoints", folder, *MOMENTS)
    return folder


@pytest.fixture
def put(simulated):
    def put(path, number=0, shape="brick"):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(simulated / shape / f"{number:03}.tif", path)

    return put


def rows(path):
    with open(path, encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def cells(path, *columns):
    return [tuple(row[column] for column in columns) for row in rows(path)]


def test_folders_are_specimens_in_the_terminal_the_table_and_the_api(checkpoints, put):
    for number in range(6):
        put(f"day/mon/grid/{number}.tif", number)
    put("day/tue/grid/0.tif", shape="wheel")
    shown = jaxvir("predict", "day", "--checkpoints", checkpoints, "--specimens", "specimens.csv").stdout
    expected = [("mon/grid", "positive", "brick", "6"), ("tue/grid", "inconclusive", "", "1")]
    assert cells("specimens.csv", "specimen", "verdict", "label", "micrographs") == expected
    assert shown.splitlines()[-2].split()[:4] == list(expected[0])
    assert "verdict" not in jaxvir("predict", "day/mon/grid/0.tif", "--checkpoints", checkpoints).stdout

    answers = api.predict(["day"], api.Panel.of(api.load_models(checkpoints)))
    assert answers[-1].specimen == "tue/grid"
    table = api.specimen_table(api.specimens_of(answers))
    assert list(table.columns) == list(rows("specimens.csv")[0])
    assert table["note"].tolist() == [row["note"] for row in rows("specimens.csv")]
    assert api.answer_table(answers)["file"].tolist() == [str(answer.file) for answer in answers]
    assert api.particle_table(answers)["diameter_nm"].empty
    assert api.population_table(api.specimens_of(answers))["standing"].empty


@pytest.mark.parametrize("header", ["file,group", "File name;Specimen"])
def test_a_table_of_groups_takes_the_place_of_folders(checkpoints, put, header):
    for number in range(4):
        put(f"flat/{number}.tif", number)
    lines = [("0.tif", "=Calf 7"), (r"D:\scope\flat\1.TIF", "=calf 7"), ("2.tif", "B"), ("elsewhere.tif", "C")]
    Path("groups.csv").write_text("\n".join([header, *((";" if ";" in header else ",").join(own) for own in lines)]))
    result = jaxvir("predict", "flat", "--checkpoints", checkpoints, "--groups", "groups.csv", "--specimens", "s.json")
    found = [(row["specimen"], row["micrographs"]) for row in json.loads(Path("s.json").read_text())]
    assert found == [("=Calf 7", 2), ("B", 1), ("flat", 1)]
    assert "gives no group to 1 of the images" in result.stderr


@pytest.mark.parametrize(
    ("table", "options", "code", "message"),
    [
        ("file,group\nother.tif,A", (), 1, "none of the images"),
        ("file,group\n0.tif,A\n0.tif,B", (), 1, "already in the group 'A'"),
        ("file,patient\n0.tif,A", (), 1, "group or specimen"),
        ("file,group\n0.tif,A", ("--specimens", "groups.csv", "--overwrite"), 2, "cannot be written too"),
        ("file,group\n0.tif,A", ("--specimens", "a.csv", "--output", "a.csv"), 2, "a file each"),
        ("file,group\n0.tif,A", ("--specimens", "a.doc"), 2, "must end in"),
        ("file,group\n0.tif,A", ("--specimens", "mine.csv"), 1, "--overwrite"),
        ("file,group\n0.tif,A", ("--specimens", "mine.csv", "--watch"), 1, "--overwrite"),
        ("file,group\n0.tif,A", ("flat/0.tif", "--watch"), 2, "takes folders"),
    ],
)
def test_mistakes_are_named_and_nothing_is_lost(checkpoints, put, table, options, code, message):
    put("flat/0.tif")
    for file in ("groups.csv", "mine.csv"):
        Path(file).write_text(table)
    result = jaxvir("predict", "flat", "--checkpoints", checkpoints, "--groups", "groups.csv", *options, code=code)
    assert message in result.stderr
    assert Path("groups.csv").read_text() == Path("mine.csv").read_text() == table


class Microscope:
    """Drives a watch by a clock of its own, and notes which files the model is shown."""

    def __init__(self, checkpoints, monkeypatch):
        self.panel, self.now, self.read = api.Panel.of(api.load_models(checkpoints)), 0.0, []
        read = predict.read_micrograph
        monkeypatch.setattr(predict, "read_micrograph", lambda file, size: self.read.append(file) or read(file, size))
        monkeypatch.setattr("jaxvir.reports.watching.time", self)
        Path("day").mkdir()

    def monotonic(self):
        return self.now

    def answered(self, new):
        pass

    caught_up = answered

    def begin(self, groups=None, size=AS_STATED, **more):
        to = Destinations(output=Path("day/rows.csv"), specimens=Path("specimens.csv"), **more)
        self.watch = Watch(Request([Path("day")], self.panel, size, to, groups), self)

    def wait(self, seconds=3):
        for _ in range(round(seconds)):
            self.watch.catch_up()
            self.now += 1

    def listed(self):
        return [(Path(file).name, status != "error") for file, status in cells("day/rows.csv", "file", "status")]


@pytest.fixture
def microscope(checkpoints, monkeypatch):
    return Microscope(checkpoints, monkeypatch)


def test_a_watch_follows_files_as_they_come_change_and_go(microscope, put):
    microscope.begin(overlays=Path("day/overlays"), report=Path("day/report"))
    microscope.wait()
    put("day/mon/grid/a.tif")
    microscope.wait()
    assert cells("specimens.csv", "specimen") == [("grid",)]

    put("day/tue/grid/b.tif", 1)
    microscope.wait()
    assert cells("specimens.csv", "specimen") == [("mon/grid",), ("tue/grid",)]
    assert sorted(path.parent.as_posix() for path in Path("day").rglob("*.png")) == [
        "day/overlays/mon/grid",
        "day/overlays/tue/grid",
    ]
    assert "tue/grid" in Path("day/report/predictions.html").read_text(encoding="utf-8")

    put("day/mon/grid/a.tif", shape="wheel")
    Path("day/tue/grid/b.tif").unlink()
    microscope.wait(60)
    assert [file.name for file in microscope.read] == ["a.tif", "b.tif", "a.tif"]
    jaxvir_rows = [answer.row() for answer in api.predict(["day"], microscope.panel)]
    assert cells("day/rows.csv", "file", "p_wheel") == [(row["file"], str(row["p_wheel"])) for row in jaxvir_rows]


def test_a_half_written_file_is_waited_for_and_a_broken_one_is_listed_in_the_end(microscope, put):
    whole = Path(put("day/a.tif")).read_bytes()
    microscope.begin()
    for end in np.linspace(100, len(whole) // 2, 5, dtype=int):
        Path("day/slow.tif").write_bytes(whole[:end])
        microscope.wait(1)
    assert Path("day/slow.tif") not in microscope.read
    microscope.wait(8)  # the writer stalls
    assert microscope.listed() == [("a.tif", True)]

    Path("day/slow.tif").write_bytes(whole)
    Path("day/torn.tif").write_bytes(whole[:500])
    microscope.wait(2 * arrivals.PATIENCE_SECONDS)
    assert microscope.listed() == [("a.tif", True), ("slow.tif", True), ("torn.tif", False)]


def test_a_file_is_searched_while_it_settles_and_answered_only_if_it_then_stays_as_it_was(microscope, put):
    microscope.begin()
    for shape in ("spiked", "wheel"):  # as a camera fills in a file that it made at its full size
        put("day/a.tif", shape=shape)
        microscope.wait(2)
        assert not microscope.watch.answers
    assert len(microscope.read) == 2
    microscope.wait(1)
    assert len(microscope.read) == 2
    assert [answer.row() for answer in microscope.watch.answers] == [
        answer.row() for answer in api.predict(["day"], microscope.panel)
    ]


def test_nothing_is_read_early_from_a_disk_that_keeps_whole_seconds(microscope, put):
    microscope.begin()
    for shape in ("spiked", "wheel"):
        os.utime(put("day/a.tif", shape=shape), (1e9, 1e9))
        microscope.wait(1)
    assert not microscope.read
    microscope.wait(2)
    assert [answer.label.name for answer in microscope.watch.answers] == ["wheel"]


def test_a_new_watch_repeats_no_work_and_never_shows_less(microscope, put):
    for number in range(3):
        put(f"day/{number}.tif", number)
    microscope.begin()
    microscope.wait()
    put("day/3.tif", 3)
    microscope.read.clear()
    microscope.begin()
    for _ in range(4):
        microscope.wait(1)
        assert len(microscope.listed()) >= 3
    assert microscope.read == [Path("day/3.tif")]
    assert len(microscope.listed()) == 4


def test_a_watch_outlasts_an_edited_table_and_a_share_that_drops_out(microscope, put, caplog):
    put("day/a.tif")
    Path("groups.csv").write_text("file,group\na.tif,first\n")
    microscope.begin(Path("groups.csv"))
    microscope.wait()
    Path("specimens.csv").write_text("my remarks")
    put("day/b.tif", 1)
    microscope.wait(10)
    assert Path("specimens.csv").read_text() == "my remarks"
    assert len(microscope.listed()) == 2
    assert caplog.text.count("specimens.csv already exists") == 1

    Path("day").rename("away")
    microscope.wait()
    Path("away").rename("day")
    Path("specimens.csv").unlink()
    Path("groups.csv").write_text("file,group\na.tif,first\nb.tif,second\n")
    microscope.wait(10)
    assert cells("specimens.csv", "specimen") == [("first",), ("second",)]
    assert len(microscope.read) == 2


def test_a_watch_follows_its_table_of_pixel_sizes_and_never_guesses_a_row(microscope, put, caplog):
    for number, name in enumerate("ab"):
        put(f"day/mon/{name}.tif", number)
    Path("sizes.csv").write_text("file,pixel_size_nm\na.tif,1.5\n")
    microscope.begin(size=api.PixelSize("sizes.csv", forced=True))
    microscope.wait()
    Path("sizes.csv").write_text("file,pixel_size_nm\na.tif,1.5\nb.tif,3\n")
    microscope.wait()
    put("day/tue/a.tif", 2)
    microscope.wait()
    assert cells("day/rows.csv", "pixel_size_nm") == [("1.5",), ("3.0",)]
    assert sorted(file.name for file in microscope.read) == ["a.tif", "b.tif", "b.tif"]
    assert "Give more of its path" in caplog.text


def test_a_folder_that_the_system_cannot_watch_is_still_looked_at(monkeypatch):
    monkeypatch.setattr(arrivals, "LOOK_EVERY_SECONDS", 0.01)
    for folder in (".", "absent"):  # no event comes from the first, as from a share; the second cannot be watched
        moments = arrivals.moments_to_look([Path(folder)], is_due=lambda now: False)
        assert [next(moments) for _ in range(3)] == [None] * 3
        moments.close()


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
def test_the_command_watches_until_it_is_interrupted(checkpoints, put):
    Path("day").mkdir()
    process = start("predict", "day", "--watch", "--checkpoints", checkpoints, "--output", "rows.csv")
    try:
        assert any("Watching day" in line for line in process.stderr)
        put("day/grid/a.tif")
        deadline = time.monotonic() + 120
        while not Path("rows.csv").exists() and time.monotonic() < deadline:
            time.sleep(0.1)
    finally:
        process.send_signal(signal.SIGINT)
    shown, _ = finish(process, code=130)
    assert shown.startswith(rows("rows.csv")[0]["file"])
    assert shown.splitlines()[-1].split()[:2] == ["grid", "inconclusive"]
