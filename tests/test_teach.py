import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import as_json, jaxvir
from scipy.spatial import KDTree
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from jaxvir.core.morphology import Taxonomy, family_called
from jaxvir.core.particles import Particle, Particles
from jaxvir.formats.tables import write_table
from jaxvir.heads import extension
from jaxvir.heads.kernel import KernelHead, as_stored
from jaxvir.heads.scaling import Scaling
from jaxvir.images.simulate import UNKNOWN_SHAPE, simulate, write_field
from jaxvir.particles import shapes
from jaxvir.particles.teaching.snapping import paired

SIDE = 384


def draw(folder, kinds, count, seed):
    """Fields of these shapes, and a row for each particle in them."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        pixels, placed = simulate(kinds, rng, SIDE)
        write_field(Path(folder, f"{number}.tif"), pixels)
        rows += [{"file": f"{number}.tif", "x": x, "y": y, "label": shape} for x, y, shape in placed]
    return rows


def pick(folder, rows):
    write_table(Path(folder, "picks.csv"), ("file", "x", "y", "label"), rows)


def named(rows, *predict):
    """What `predict` calls each drawn particle; None if it reports none there."""
    jaxvir("predict", *predict, "--particles", "found.csv", "--overwrite")
    with open("found.csv", encoding="utf-8-sig") as table:
        found = list(csv.DictReader(table))

    def name_at(row):
        own = [one for one in found if Path(one["file"]).name == row["file"]]
        return next(
            (one["label"] for one in own if np.hypot(float(one["x"]) - row["x"], float(one["y"]) - row["y"]) < 8), None
        )

    return list(map(name_at, rows)), len(found)


@pytest.mark.parametrize("seed", range(3))
def test_an_extended_head_is_the_old_one_and_a_gaussian_process_of_its_errors(seed):
    rng = np.random.default_rng(seed)
    landmarks, points, queries = (as_stored(rng.normal(size=(count, 5))) for count in (40, 12, 9))
    dual, targets = rng.normal(size=(40, 3)).astype(np.float32), rng.normal(size=(12, 3))
    head = KernelHead(Scaling(np.zeros(5, np.float32), np.ones(5, np.float32)), landmarks, 0.1, dual)
    extended = extension.Extender(head).extended(dual, points, targets)

    for left_out in (None, np.arange(12) % 4 == 0):
        kept = np.ones(12, bool) if left_out is None else ~left_out
        noise = np.repeat([extension._AT_LANDMARKS, extension._AT_EXAMPLES], [40, kept.sum()])
        process = GaussianProcessRegressor(RBF(5**0.5), alpha=noise, optimizer=None)
        process.fit(
            np.vstack([landmarks, points[kept]]), np.vstack([np.zeros((40, 3)), (targets - head(points))[kept]])
        )
        np.testing.assert_allclose(
            extended.head(left_out)(queries), head(queries) + process.predict(queries), atol=2e-3
        )


def test_a_click_takes_the_find_under_it_and_a_second_click_adds_nothing():
    def disc(x, y):
        return Particle(x, y, radius=10, length=20, outline=shapes.as_points((x, y) + 10 * shapes.directions(16)))

    clicks = Particles.of([Particle(57, 50, "a"), Particle(48, 52, "a"), Particle(200, 200, "b")])
    pairs = paired(clicks, Particles.of([disc(50, 50), disc(100, 50)]))
    assert [(one.x, one.label) for one in pairs.found] == [(50, "a")]
    assert pairs.missed.labels.tolist() == ["b"]
    assert pairs.unmarked.tolist() == [False, True]


def test_a_taught_class_shares_its_familys_standing_and_one_without_hides_no_other():
    taxonomy = Taxonomy({"mpox": family_called("COWPOX"), "full": family_called("Adenovirus")})
    assert [taxonomy.vouched_name(name) for name in ("mpox", "full", "mine")] == ["orthopoxvirus", "full", "mine"]
    families = taxonomy.by_morphology(["Cowpox", "mpox", "mine", "yours"], np.array([0.1, 0.2, 0.3, 0.4]))
    assert families.names == ["", "", "orthopoxvirus"]
    assert families.probabilities == pytest.approx([0.3, 0.4, 0.3])


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """Two classes that lie side by side, from half of their particles. The bundled finder overlooks the wheels."""
    home = tmp_path_factory.mktemp("taught")
    rows = draw(home / "lab", ["wheel", "spiked"] * 4, 3, seed=1)
    pick(home / "lab", [row for number, row in enumerate(rows) if number // 2 % 2])
    options = ("--checkpoints", home / "ck", "--family", "Wheel=my family", "--family", "spiked=my family")
    return home, rows, as_json("teach", home / "lab", "--name", "first", *options)


def test_it_learns_from_partial_picks_and_finds_what_the_finder_overlooked(taught):
    home, rows, told = taught
    assert told["classes"][-2:] == ["spiked", "wheel"]
    assert [(own["name"], own["particles"], own["images"]) for own in told["taught"]] == [
        ("spiked", 6, 3),
        ("wheel", 6, 3),
    ]
    assert all(own["particles_right"] >= 5 for own in told["taught"])
    others = draw("new", ["wheel", "spiked"] * 3, 3, seed=2)
    for folder, drawn in ((home / "lab", rows), ("new", others)):  # the unmarked ones are no debris
        assert named(drawn, folder, "--checkpoints", home / "ck") == ([row["label"] for row in drawn], len(drawn))
    assert {row["morphology"] for row in as_json("predict", "new", "--checkpoints", home / "ck")} == {"my family"}
    draw("empty", [], 2, seed=3)
    assert {row["status"] for row in as_json("predict", "empty", "--checkpoints", home / "ck")} == {"no_particles"}


def test_it_keeps_what_it_knew(taught, real_data):
    images = [sorted(real_data.glob(f"tem_virus/*/validation/{name}/*.jpg"))[0] for name in ("Papilloma", "Ebola")]
    before, after = (
        as_json("predict", *images, "--pixel-size", 1, *models) for models in ((), ("--checkpoints", taught[0] / "ck"))
    )
    assert [(row["label"], row["status"]) for row in after] == [(row["label"], row["status"]) for row in before]
    assert after[1]["status"] == "family_only"


def test_a_later_teach_adds_a_class_folder_and_stands_for_the_first(taught):
    shutil.copytree(taught[0] / "ck", "checkpoints")
    draw("more/train/Kügel", [UNKNOWN_SHAPE] * 5, 3, seed=4)
    draw("more/test/Kügel", [UNKNOWN_SHAPE] * 4, 2, seed=5)
    draw("more/test/wheel", ["wheel"] * 4, 2, seed=6)
    told = as_json("teach", "more", "--name", "second", "--from", "first")
    assert len(list(Path(told["overlays"]).rglob("*.png"))) == 3
    assert {row["model"] for row in as_json("predict", "more/test/wheel")} == {"second"}
    scored = as_json("evaluate")
    assert (scored["n"], scored["models"]["second"]["accuracy"]) == (4, 1)


@pytest.mark.parametrize("how", ["rejected", "complete"])
def test_what_a_person_calls_debris_is_no_longer_reported(how):
    kinds = ["spiked", UNKNOWN_SHAPE] * 3
    rows, others = draw("lab", kinds, 3, seed=7), draw("new", kinds, 2, seed=8)
    assert any(named(others, "new")[0][1::2])
    debris = [row | {"label": "Debris"} for row in rows if row["label"] == UNKNOWN_SHAPE and how == "rejected"]
    pick("lab", [row for row in rows if row["label"] == "spiked"] + debris)
    jaxvir("teach", "lab", "--name", "mine", *["--complete"] * (how == "complete"))
    assert named(others, "new") == (["spiked", None] * 6, 6)


def test_thirty_clicks_count_gold_cored_particles(real_data, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    from teaching import Image, gold_cores

    Path("lab").mkdir()
    image = Path(shutil.copy(real_data / "other_specimens/gold-core/VLP17_0004.jpg", "lab"))
    cores = gold_cores(Image(image, "", 1.509))
    clicks = np.random.default_rng(0).permutation(cores)[:30]
    pick("lab", [{"file": image.name, "x": x, "y": y, "label": "gold"} for x, y in clicks])
    told = jaxvir("teach", "lab", "--name", "gold", "--pixel-size", 1.509)
    assert "adapted" in told.stderr
    assert "second image" in told.stdout
    jaxvir("predict", image, "--pixel-size", 1.509, "--particles", "found.csv")
    with open("found.csv", encoding="utf-8-sig") as table:
        found = [(float(row["x"]), float(row["y"])) for row in csv.DictReader(table) if row["label"] == "gold"]
    assert len(found) == pytest.approx(len(cores), rel=0.1)
    assert np.mean(KDTree(cores).query(found)[0] < 7) > 0.9


def test_what_cannot_be_taught_is_refused_with_its_cause(taught, fitted):
    home = taught[0]
    card = (home / "ck/first/model.json").read_bytes()
    draw("bare", ["spiked"], 1, seed=9)
    draw("void/nothing", [], 1, seed=9)
    probe = next(fitted.glob("*probe*"))
    for arguments, code, cause in (
        ((home / "lab", "--name", "first", "--checkpoints", home / "ck"), 1, "--overwrite"),
        (("bare", "--name", "a"), 1, "Nothing is marked"),
        (("void", "--name", "a"), 1, "no particle of nothing"),
        (("missing", "--name", "a"), 2, "not a folder"),
        ((home / "lab", "--name", "../a"), 2, "plain folder name"),
        ((home / "lab", "--name", "a", "--from", "nobody"), 2, "neither"),
        ((home / "lab", "--name", "a", "--from", probe), 2, "finds no particles"),
        ((home / "lab", "--name", "a", "--family", "whel=x"), 2, "no class"),
        ((home / "lab", "--name", "a", "--pixel-size", 50, "--force-pixel-size"), 1, "this model serves"),
    ):
        assert cause in jaxvir("teach", *arguments, code=code).stderr
    assert (home / "ck/first/model.json").read_bytes() == card
    assert not Path("checkpoints/a").exists()
