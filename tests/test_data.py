import io
import os
import shutil
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import starfile
import tifffile
from conftest import TINY, as_json, finish, jaxvir, start

from jaxvir.core.errors import JaxvirError
from jaxvir.data.annotations import annotations
from jaxvir.data.picks import read_positions
from jaxvir.data.sampling import deal_folds, hold_out
from jaxvir.data.splits import split_dataset
from jaxvir.images.simulate import simulate, write_field
from jaxvir.workflows.datasets import open_dataset


def noise(path, seed):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(0, 60000, (24, 32), np.uint16)
    tifffile.imwrite(path, pixels)
    return pixels


def lab(count=6, classes=("a", "b"), root="lab"):
    for number, name in enumerate(classes):
        for index in range(count):
            noise(f"{root}/{name}/{index}.tif", [number, index, len(root)])
    return root


def test_pixels_keep_their_depth_without_tensorflow():
    pixels = noise(f"{lab()}/a/0.tif", 1)
    stored = open_dataset("lab").micrograph(0).pixels
    assert stored.dtype == np.uint16
    assert np.array_equal(stored, pixels)
    assert "tensorflow" not in sys.modules


def test_a_changed_source_is_never_served_stale():
    open_dataset(lab())
    before = os.stat("lab/a/0.tif")
    pixels = noise("lab/a/0.tif", 99)
    os.utime("lab/a/0.tif", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert np.array_equal(open_dataset("lab").micrograph(0).pixels, pixels)
    shutil.move("lab/a/1.tif", "lab/b/moved.tif")
    assert np.bincount(open_dataset("lab").labels).tolist() == [5, 7]


def test_own_splits_are_kept_and_classes_match_by_name():
    lab(4, ("a", "b", "c"), "lab/Train")
    lab(2, ("B", "c"), "lab/val")
    for clutter in ("__MACOSX/x.tif", ".ipynb_checkpoints/x.tif", "a/._0.tif"):
        noise(f"lab/Train/{clutter}", 5)
    dataset = open_dataset("lab")
    split = split_dataset(dataset, 0)
    assert dataset.classes == ["a", "b", "c"]
    assert (len(split.train), dataset.labels[split.validation].tolist(), len(split.test)) == (12, [1, 1, 2, 2], 0)


def test_a_no_break_space_makes_no_second_class():
    lab(4, ("Rift Valley", "b"), "lab/train")
    lab(2, ("Rift\xa0Valley", "b"), "lab/val")
    assert set(open_dataset("lab").classes) == {"Rift Valley", "b"}


def test_a_copy_of_a_held_out_image_is_not_trained_on():
    lab(4, root="lab/train")
    lab(2, root="lab/test")
    tifffile.imwrite("lab/train/a/copy.tif", tifffile.imread("lab/test/a/0.tif").astype(np.float32) * 2)
    dataset = open_dataset("lab")
    split = split_dataset(dataset, 0)
    assert not any("copy.tif" in dataset.entries[row].file for row in [*split.train, *split.validation])


@pytest.mark.parametrize("seed", range(25))
def test_holding_out_keeps_units_whole_and_every_class_in_training(seed):
    rng = np.random.default_rng(seed)
    units = rng.integers(0, rng.integers(4, 60), 120)
    labels = np.where(rng.random(120) < 0.05, rng.integers(0, 4, 120), units % 4)
    kept, held = hold_out(np.arange(120), labels, units, 0.2, rng)
    assert sorted([*kept, *held]) == list(range(120))
    assert not set(units[kept]) & set(units[held])
    assert set(labels[kept]) == set(labels)
    folds = deal_folds(np.arange(120), labels, units, 5, seed)
    assert all(len(set(folds[units == unit])) == 1 for unit in set(units))


def test_splits_are_stratified_seeded_and_keep_specimens_and_copies_together():
    for name in "ab":
        for specimen in range(8):
            for index in range(2):
                noise(f"lab/{name}/grid{specimen}/{index}.tif", [ord(name), specimen, index])
    shutil.copy("lab/a/grid0/0.tif", "lab/a/grid1/0.tif")
    dataset = open_dataset("lab")
    for seed in range(5):
        split = split_dataset(dataset, seed)
        parts = [{dataset.entries[row].group for row in rows} for rows in (split.train, split.validation, split.test)]
        assert sum(map(len, parts)) == 16
        assert any({"a/grid0", "a/grid1"} <= part for part in parts)
        assert np.bincount(dataset.labels[split.test]).tolist() == [2, 2]
    assert len({split_dataset(dataset, seed).identity(dataset) for seed in (0, 0, 1)}) == 2


def test_too_few_images_are_named():
    noise(f"{lab()}/rare/0.tif", 7)
    assert "rare (1)" in jaxvir("fit", "--data", "lab", code=1).stderr


def test_a_truncated_file_is_named_and_skipped():
    Path(f"{lab()}/b/2.tif").write_bytes(Path("lab/b/1.tif").read_bytes()[:400])
    result = jaxvir("download", "--data", "lab")
    assert "2.tif: the file is truncated" in result.stderr
    assert "11 images" in result.stdout


CLEAN = "file,label,group,pixel_size_nm\na/0.tif,Rift Valley,g1,0.5\na/1.tif,Rift Valley,g1,1.25\nb/0.tif,Ö,g2,2\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("0.5", "0,5").replace("1.25", "1,25"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("file,label,group,pixel_size_nm", "File, LABEL ,Group,Pixel size (nm)"),
        "My labels, May,,\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("\na/", "\nC:\\Users\\lab\\a\\"),
        CLEAN.replace("a/1.tif,Rift Valley", "A/1.TIF,rift valley "),
        CLEAN + "b/0.tif,Ö,g2,2\n",
    ],
)
def test_tables_as_spreadsheets_save_them(text):
    Path(f"{lab(2)}/labels.csv").write_text(text, encoding="utf-8")
    entries = open_dataset("lab/labels.csv").entries
    assert [(e.file[-7:], e.label, e.group, e.pixel_size_nm) for e in entries] == [
        ("a/0.tif", "Rift Valley", "g1", 0.5),
        ("a/1.tif", "Rift Valley", "g1", 1.25),
        ("b/0.tif", "Ö", "g2", 2),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("label", "virus").encode(), "columns file, label"),
        (CLEAN.replace("0.5", "0,5").encode(), "line 2 has more cells"),
        (CLEAN.replace("1.25", '"1,250"').encode(), "decimals or thousands"),
        (CLEAN.replace("Ö", "").encode(), "line 4: the 'label' cell is empty"),
        ((CLEAN + "a/0.tif,Other,g1,1\n").encode(), "another label"),
        (CLEAN.replace("group", "split").encode(), "'g1' is none of"),
        (CLEAN.replace("a/0", "0").encode(), "could be"),
    ],
)
def test_a_bad_table_names_its_cause(content, cause):
    Path(f"{lab(2)}/labels.csv").write_bytes(content)
    with pytest.raises(JaxvirError, match=cause):
        open_dataset("lab/labels.csv")


def test_picks_in_every_format_have_one_origin():
    import mrcfile
    import pandas as pd

    lab(2)
    mrcfile.write("lab/b/2.mrc", np.random.default_rng(0).random((24, 32), np.float32))
    Path("picks").mkdir()
    Path("picks/table.csv").write_text("File;X;Y\na\\0.tif;5,0;3\n")
    Path("picks/a").mkdir()
    Path("picks/a/1.box").write_text("3 18 4 4\n")
    star = {"rlnMicrographName": ["job/b/0.mrc", "job/b/2.mrc"], "rlnCoordinateX": [5, 5], "rlnCoordinateY": [20, 3]}
    starfile.write(pd.DataFrame(star), "picks/all.star")
    marked = [entry for entry in open_dataset("lab", picks="picks").entries if entry.picks]
    assert [entry.picks.centres.tolist() for entry in marked] == [[[5, 3]]] * 4


@pytest.mark.parametrize("from_the_top", [False, True])
def test_box_files_land_on_the_particles_whichever_way_they_count_rows(from_the_top):
    rng, truth = np.random.default_rng(0), []
    for number in range(8):
        pixels, placed = simulate(["wheel"] * 4, rng)
        write_field(Path(f"lab/{'ab'[number // 4]}/{number}.tif"), pixels)
        boxes = [f"{x - 20} {(y if from_the_top else 255 - y) - 20} 40 40" for x, y, _ in placed]
        Path(f"lab/{'ab'[number // 4]}/{number}.box").write_text("\n".join(boxes))
        truth += [(x, y) for x, y, _ in placed]
    np.testing.assert_allclose([(p.x, p.y) for e in open_dataset("lab").entries for p in e.picks], truth)


def stand_in():
    """The official archive in small: a zip in a zip, 16-bit and colour TIFFs, and every folder that is no class."""
    rng, inner = np.random.default_rng(0), io.BytesIO()
    positions = "image size\r\n96;96\r\nparticleposition\r\n9;8\r\nparticleposition\r\n10;20\r\n30;40\r\n"
    positions += "particleposition\r\n1;2\r\n3;4\r\n5;6\r\n"
    with zipfile.ZipFile(inner, "w") as archive:

        def add(name, shape, deep=True, colour=False):
            pixels = simulate([shape], rng, 96)[0]
            pixels = np.dstack([pixels] * 3) if colour else pixels if deep else (pixels // 40).astype(np.uint8)
            tifffile.imwrite(buffer := io.BytesIO(), pixels, compression=None if deep else "packbits")
            archive.writestr(f"TEM virus dataset/{name}", buffer.getvalue())

        for split, count in (("train", 4), ("validation", 2), ("test", 3)):
            for name, shape in (("Rift Valley", "spiked"), ("Rotavirus", "wheel")):
                raw, crops = f"context_virus_RAW/{split}/{name}", f"context_virus_1nm_256x256/{split}"
                for stem in range(count):
                    add(f"{raw}/{stem}.tif", shape, colour=stem == 1)
                    archive.writestr(
                        f"TEM virus dataset/{raw}/particle_positions/{stem}_particlepositions.txt", positions
                    )
                    archive.writestr(f"TEM virus dataset/{raw}/tags/{stem}.tif_tags.csv", "Width;96\r\nXscale;2,0\r\n")
                    add(f"{crops}/{name}/{stem // 2}_{stem}.tif", shape, deep=False)
                for odd in (f"{crops}/{name}/crop_outlines", f"{crops}/_EXCLUDED/Dengue"):
                    add(f"{odd}/{name}_0.tif", shape, deep=False)
                add(f"context_virus_1nm_256x256/augmented_train/{name}/{split}_0.tif", shape, deep=False)
    with zipfile.ZipFile(outer := io.BytesIO(), "w") as archive:
        archive.writestr("x4dwwfwtw3-3/TEM virus dataset.zip", inner.getvalue())
    return outer.getvalue()


@pytest.fixture
def server(monkeypatch):
    """Redirects, and breaks off its first transfer halfway."""
    content, starts = stand_in(), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/archive":
                self.send_response(302)
                self.send_header("Location", "/archive")
                self.end_headers()
                return
            starts.append(int(self.headers.get("Range", "bytes=0-")[6:-1]))
            self.send_response(206 if starts[-1] else 200)
            self.send_header("Content-Length", str(len(content) - starts[-1]))
            self.end_headers()
            self.wfile.write(content[starts[-1] :] if len(starts) > 1 else content[: len(content) // 2])

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        monkeypatch.setenv("JAXVIR_TEM_VIRUS", f"http://127.0.0.1:{http.server_port}/download")
        yield starts
        http.shutdown()


def test_the_official_archive_downloads_resumes_and_runs_as_documented(server):
    failed = jaxvir("download", "--data", "tem_virus", code=1).stderr
    assert "5 GB" in failed
    assert "--data PATH" in failed
    jaxvir("fit", "--arch", "swin", "--image-size", 64, "--epochs", 1)
    assert len(server) == 2
    assert server[1] > 0
    assert "test split, 6 images" in jaxvir("evaluate", "--hybrid", "weighted").stdout
    noise("images/new.tif", 0)
    assert "new.tif" in jaxvir("predict", "images/").stdout
    raw, crops = open_dataset("tem_virus"), open_dataset("tem_virus/crops")
    assert (len(raw), len(crops), crops.classes) == (18, 18, ["Rift Valley", "Rotavirus"])
    assert len({entry.group for entry in crops.entries}) == 10
    centre, pair, filament = annotations(raw.entries[0])
    assert (centre.points.tolist(), pair.points.tolist(), len(filament.points)) == ([[18, 16]], [[40, 60]], 3)
    assert len(server) == 2


def test_a_local_zip_serves_as_the_archive():
    Path("official.zip").write_bytes(stand_in())
    assert len(open_dataset("official.zip")) == 18
    Path("official.zip").write_bytes(stand_in()[:5000])
    assert "Cannot unpack" in jaxvir("fit", "--data", "official.zip", code=1).stderr


def test_after_download_nothing_needs_the_network(simulated):
    jaxvir("download", "--arch", "resnet18")
    offline = {"HF_HUB_OFFLINE": "1"}
    finish(start("fit", "--data", simulated, "--method", "probe", *TINY, **offline))
    assert as_json("evaluate")["n"] == 8
    _, message = finish(start("download", "--arch", "vit", HF_HUB_CACHE=os.getcwd(), **offline), code=1)
    assert "--weights" in message


def test_the_real_data_sets(real_data):
    tem, texture = (open_dataset(real_data / name) for name in ("tem_virus", "virus_texture"))
    split = split_dataset(tem, 0)
    particles = [sum(len(tem.entries[row].picks) for row in rows) for rows in (split.train, split.validation)]
    assert (len(split.train), len(split.validation), len(tem.classes), particles) == (418, 141, 11, [3069, 1071])
    assert {entry.pixel_size_nm for entry in tem.entries} == {1.0}
    assert np.bincount(texture.labels).tolist() == [100] * 15
    assert {entry.label for entry in texture.entries if "class-011" in entry.file} == {"Papilloma"}
    assert len({entry.digest for entry in texture.entries}) == 1497
    picks = read_positions(real_data / "tem_virus_official/annotation_samples/Cowpox/1458.tif")
    assert [len(pick.trace) or 1 for pick in picks] == [2, 2, 2, 2, 2, 3, 2, 1, 1]
