"""The report in Chromium, on screen and on paper."""

import base64
import io
import re
import shutil
import statistics
import subprocess
from dataclasses import replace
from datetime import date
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from conftest import program
from made_up_answers import answered, copies, disc, lattice, publish, unreadable
from PIL import Image
from playwright.sync_api import expect

from jaxvir import read_micrograph
from jaxvir.core.particles import UNIDENTIFIED, Particle
from jaxvir.reports import contents
from jaxvir.reports.scene import Scene

MOST_BYTES, MOST_SECONDS = 20_000_000, 2


@pytest.fixture
def page(browser):
    """No script may fail, and nothing may be asked for but pages on the disk."""
    with browser.new_context(viewport={"width": 1200, "height": 800}, offline=True) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda asked: re.match(r"data:|blob:|file:.*\.html", asked.url) or faults.append(asked.url))
        yield page
        assert faults == []


def visit(page, file):
    page.goto(Path(file).resolve().as_uri())


def canvas_of(page):
    """What the viewer shows, as (rows, columns, RGB)."""
    page.evaluate("Promise.all([...viewer.tiles.values()].map((image) => image.decode()))")
    uri = page.evaluate("(viewer.draw(), viewer.canvas.toDataURL())")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))).convert("RGB"), float)


def printed(page):
    """The text of each sheet, and the size of the first in millimetres."""
    page.pdf(path="printed.pdf", prefer_css_page_size=True)

    def converted(*options):
        command = [program("pdftotext"), *options, "printed.pdf", "-"]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout

    points = re.search(r'<page width="([\d.]+)" height="([\d.]+)"', converted("-bbox", "-l", "1")).groups()
    return converted("-layout").split("\f")[:-1], [round(float(side) * 25.4 / 72) for side in points]


def seconds_to_open(page):
    """Of the browser's main thread, which a busy machine does not stretch as it does the clock."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.reload()
    page.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
    return next(
        own["value"] for own in session.send("Performance.getMetrics")["metrics"] if own["name"] == "TaskDuration"
    )


def assert_at_full_resolution(page, answer):
    """At 1:1, the middle of the viewer has the file's own grain."""
    page.get_by_label("Overlay").uncheck()
    page.get_by_role("button", name="1:1").click()
    expect(page.locator("#viewer-resolution")).to_contain_text(re.compile(r"^100% .* full resolution$"))
    canvas_of(page)
    shown, (x, y) = canvas_of(page)[..., 0], page.evaluate("[viewer.x, viewer.y]")
    left, top = (int(np.floor(side / 2 - middle + 0.5)) for side, middle in zip(shown.shape[::-1], (x, y), strict=True))
    rows, columns = np.ogrid[int(y) - 50 : int(y) + 50, int(x) - 50 : int(x) + 50]
    true = read_micrograph(answer.file).grey[rows, columns]
    grains = [np.diff(pixels).clip(-20, 20).ravel() for pixels in (shown[rows + top, columns + left], true)]
    assert np.corrcoef(*grains)[0, 1] > 0.4  # JPEG takes some; a reduced or shifted picture leaves about 0.1


@pytest.fixture
def mixed():
    """Two viruses at two magnifications, with a stray, a cut particle and a damaged file."""
    odd = [disc(350, 250, 20, UNIDENTIFIED, 0.5), disc(5, 250, 30, score=1.0, at_border=True, diameter=30.0)]
    answers = [answered(f"day/stool/rota-{n}.tif", lattice(3, 2, 100, 33, seed=n) + odd * (n == 0)) for n in range(2)]
    answers += [answered(f"day/stool/astro-{n}.tif", lattice(3, 2, 100, 28, "Astrovirus", n), nm=0.5) for n in range(3)]
    answers.append(unreadable("day/stool/broken.tif"))
    publish([*answers, answered("day/blank/1.tif", [])])
    return answers


def test_the_index_leads_to_a_conclusion_and_the_facts(page, mixed):
    visit(page, "report/predictions.html")
    expect(page.locator(".specimens tbody tr")).to_have_count(2)
    page.get_by_role("link", name="stool").click()
    expect(page.locator(".conclusion")).to_contain_text(re.compile("mixed.*(Rotavirus.*Astro|Astrovirus.*Rota)", re.S))
    for fact in ("0.330 µm²", "1 not usable", "0.500 to 1.00 nm", str(date.today()), version("jaxvir"), "bundled-scan"):
        expect(page.locator(".facts")).to_contain_text(fact)
    expect(page.locator("#M6")).to_contain_text(re.compile("broken.tif.*error.*it is damaged", re.S))
    headings = [text.split(" ·")[0] for text in page.locator("h2").all_inner_texts()]
    assert headings[:4] == ["Evidence", "Set apart", "Measurements", "Micrographs"]
    page.get_by_role("link", name="All specimens").click()
    expect(page.locator("h1")).to_have_text("2 specimens")


def test_galleries_are_at_one_scale_and_full_resolution_with_the_clearest_first(page, mixed):
    visit(page, "report/specimens/stool.html")
    bar = page.locator(".scale").first
    pixels_per_nm = bar.evaluate(
        "bar => parseFloat(getComputedStyle(bar, '::after').width) / parseFloat(bar.innerText)"
    )
    describe = "frames => frames.map(f => ({...f.dataset, own: f.firstChild.naturalWidth, shown: f.firstChild.width}))"
    galleries = page.locator("[data-role=evidence]").all()
    assert len(galleries) == 2
    for gallery in galleries:
        order = []
        for frame in gallery.locator(".frame").evaluate_all(describe):
            answer = mixed[int(frame["micrograph"]) - 1]
            assert frame["shown"] / (frame["own"] * answer.pixel_size_nm) == pytest.approx(pixels_per_nm, rel=0.02)
            particle = answer.particles[int(frame["particle"]) - 1]
            order.append((particle.at_border, -particle.score))
        assert len(order) >= 8 and order == sorted(order)

    # As the screen shows it, the first disc is as wide as the bar says it should be.
    frame = galleries[0].locator(".frame").first
    answer = mixed[int(frame.get_attribute("data-micrograph")) - 1]
    diameter_nm = answer.particles[int(frame.get_attribute("data-particle")) - 1].diameter * answer.pixel_size_nm
    bright = np.asarray(Image.open(io.BytesIO(frame.screenshot())).convert("L"))[2:-2, 2:-2] > 128
    assert 2 * np.sqrt(bright.sum() / np.pi) / pixels_per_nm == pytest.approx(diameter_nm, rel=0.05)
    expect(page.locator("[data-role='unidentified strays'] .frame")).to_have_count(1)


def test_particles_from_an_uncertain_micrograph_are_shown_apart(page):
    answers = [answered(f"day/a/{number}.tif", lattice(2, 2, 100, 30, seed=number)) for number in range(3)]
    publish([replace(answers[0], status="uncertain"), *answers[1:]])
    visit(page, "report/specimens/a.html")
    micrographs = "frames => frames.map((frame) => frame.dataset.micrograph).sort().join('')"
    assert page.locator("[data-role=evidence] .frame").evaluate_all(micrographs) == "22223333"
    assert page.locator("[data-role=unvouched] .frame").evaluate_all(micrographs) == "1111"


def test_the_statistics_are_those_of_the_uncut_particles(page, mixed):
    visit(page, "report/specimens/stool.html")
    sizes = [
        one.diameter for own in mixed[:2] for one in own.particles if one.label == "Rotavirus" and not one.at_border
    ]
    population = page.locator(".population", has_text="Rotavirus")
    expect(population.locator("h3")).to_contain_text(f"13 particles, {13 / 0.33:.1f} per µm²")
    cells = population.locator("tr", has_text="Diameter").locator("td").all_inner_texts()
    mean, deviation = statistics.mean(sizes), statistics.stdev(sizes)
    twentieths = statistics.quantiles(sizes, n=20, method="inclusive")
    percentiles = [min(sizes), *(twentieths[place - 1] for place in (2, 5, 10, 15, 18)), max(sizes)]
    expected = [12, mean, deviation, 100 * deviation / mean, *percentiles]
    assert list(map(float, cells)) == pytest.approx(expected, abs=0.051)
    bars = population.locator(".histogram").first.locator(".bar").all_text_contents()
    bins = [list(map(float, re.findall(r"[\d.]+", bar))) for bar in bars]
    assert sum(count for *_, count in bins) == 12
    assert all(count == sum(low <= size < high for size in sizes) for low, high, count in bins)


def test_a_click_shows_the_particle_in_its_micrograph(page):
    answer = answered("day/a/1.tif", [disc(700, 450, 30), disc(780, 450, 25, score=0.8)], (900, 1500), noise=60)
    publish([answer])
    shutil.move("report/specimens/a.html", "mailed.html")
    shutil.rmtree("report")
    visit(page, "mailed.html")
    page.locator(".frame").first.click()
    expect(page.locator("#viewer-particle")).to_contain_text("Particle 1: Rotavirus 99% · diameter 60.0 nm")
    shown, zoom = canvas_of(page), page.evaluate("viewer.zoom")
    rows, columns = np.indices(shown.shape[:2])
    distances = np.hypot(columns - shown.shape[1] / 2, rows - shown.shape[0] / 2) / zoom
    assert shown[distances < 25].mean() > 180 > 80 > shown[(distances > 33) & (distances < 36)].mean()
    assert np.median(distances[(np.ptp(shown, axis=2) > 40) & (distances < 40)]) == pytest.approx(30, abs=1)

    box = page.locator("canvas").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x + 80 * zoom, y)
    page.mouse.down()
    page.mouse.move(x, y, steps=3)
    page.mouse.up()
    page.mouse.wheel(0, -200)
    page.wait_for_function(f"viewer.zoom > {zoom}")
    page.mouse.click(x, y)
    expect(page.locator("#viewer-particle")).to_contain_text("Particle 2: Rotavirus 99% · diameter 50.0 nm")
    assert_at_full_resolution(page, answer)
    page.keyboard.press("Escape")
    expect(page.locator("#viewer")).to_be_hidden()


def test_a_name_and_remarks_outlast_a_reload_and_are_printed_and_saved(page, mixed):
    remarks = "Stain is uneven.\n" * 6 + "</textarea><b>The last line"
    visit(page, "report/specimens/stool.html")
    page.get_by_label("Examined by").fill("The examiner")
    page.get_by_label("Remarks").fill(remarks)
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save a copy").click()
    download.value.save_as("signed.html")
    visit(page, "signed.html")
    expect(page.get_by_label("Remarks")).to_have_value(remarks)
    expect(page.locator(".picture svg")).to_have_count(5)

    sheets, size_mm = printed(page)
    assert size_mm == [210, 297] and len(sheets) <= 4
    assert all(text in sheets[0] for text in ("Rotavirus", "The examiner", "<b>The last line", "Signature", "Evidence"))
    assert all(f"Page {number} of" in sheet and "stool" in sheet for number, sheet in enumerate(sheets, 1))
    assert "Save a copy" not in sheets[0]


def test_users_text_stays_text(page):
    text = '</script></style></title><img src=x onerror="window.broken=1"><!--\'\\'
    answer = answered("day/a/1.tif", lattice(3, 2, 100, 30, text))
    classes = (text, *answer.classes[1:])
    answer = replace(answer, classes=classes, status="ok", probabilities=(1.0,) + (0.0,) * (len(classes) - 1))
    publish([replace(answer, group=text, notes=(text,))])
    visit(page, "report/predictions.html")
    page.locator(".specimens th a").click()
    expect(page.locator("h1")).to_have_text(f"Specimen {text}")
    page.locator(".frame").first.click()
    expect(page.locator("#viewer-particle")).to_contain_text(text)
    assert page.evaluate("window.broken") is None


def test_answers_without_particles_or_scale_claim_neither(page):
    answer = answered("day/a/1.tif", lattice(1, 1, 100, 30))
    Image.fromarray(read_micrograph(answer.file).pixels).save("day/a/1.png")
    unscaled = {"pixel_size_nm": None, "particles": None, "area_um2": None, "probabilities": None}
    publish([replace(answer, file=Path("day/a/1.png"), status="no_particles", **unscaled), unreadable("day/b/1.tif")])
    visit(page, "report/specimens/a.html")
    assert not re.search(r"µm|\d nm|Evidence|Measurements|None", page.locator("main").inner_text())
    page.locator(".picture").click()
    expect(page.locator("#viewer-scale")).to_have_text("Scale unknown")
    visit(page, "report/specimens/b.html")
    expect(page.locator("#M1")).to_contain_text("it is damaged")


def test_filaments_are_shown_and_measured_by_their_width(page):
    def filament(y):
        outline = ((20.0, y - 15), (380.0, y - 15), (380.0, y + 15), (20.0, y + 15))
        return replace(disc(200, y, 15, "Ebola", filament=True, length=360.0), outline=outline)

    publish([answered("day/a/1.tif", [filament(y) for y in (50.0, 150.0, 250.0)])])
    visit(page, "report/specimens/a.html")
    expect(page.locator(".gallery figcaption").first).to_contain_text("30 nm wide")
    assert page.locator(".histogram .title").all_text_contents() == ["Width (nm)", "Length (nm)", "Core contrast"]
    expect(page.locator(".kinds")).to_contain_text("3 Ebola-like filovirus")


def test_a_model_that_draws_no_outlines_gets_rings_and_no_sizes(page):
    rings = [Particle(one.x, one.y, one.label, "model", radius=30, score=1) for one in lattice(3, 2, 100, 30)]
    publish([answered("day/a/1.tif", rings)])
    visit(page, "report/specimens/a.html")
    expect(page.locator(".frame")).to_have_count(6)
    expect(page.locator(".population")).to_contain_text("None was measured")
    page.locator(".frame").first.click()
    expect(page.locator("#viewer-particle")).to_have_text("Particle 1: Rotavirus")


def test_an_activation_map_tints_its_own_corner_and_can_be_hidden(page, monkeypatch):
    monkeypatch.setattr(Scene, "evidence", np.pad(np.ones((2, 2), np.float32), (0, 5)))
    publish([replace(answered("day/a/1.tif", lattice(1, 1, 100, 30)), particles=None, area_um2=None)])
    visit(page, "report/specimens/a.html")
    page.locator(".picture").click()
    tinted = np.ptp(canvas_of(page), axis=2) > 40
    assert (np.argwhere(tinted).max(0) < np.divide(tinted.shape, 2)).all()
    page.get_by_label("Overlay").uncheck()
    assert np.ptp(canvas_of(page), axis=2).max() == 0


def test_a_montage_of_20000_particles_opens_quickly_and_zooms_to_full_resolution(page):
    answer = answered("day/a/1.tif", lattice(160, 125, 32, 12, UNIDENTIFIED), (4000, 5120), noise=20)
    publish([answer])
    assert Path("report/specimens/a.html").stat().st_size < MOST_BYTES
    assert not Path("report/micrographs").exists()
    visit(page, "report/specimens/a.html")
    assert seconds_to_open(page) < MOST_SECONDS
    expect(page.locator(".population h3")).to_contain_text("20,000 particles")
    page.locator(".picture").click()
    page.get_by_label("Particle", exact=True).fill("19999")
    page.keyboard.press("Enter")
    expect(page.locator("#viewer-particle")).to_contain_text("Particle 19999")
    assert_at_full_resolution(page, answer)


def test_500_micrographs_open_quickly_and_print_on_a_few_sheets(page):
    answers = copies(answered("day/a/1.tif", lattice(2, 1, 100, 30), (300, 400), noise=60), 500)
    publish([*answers, unreadable("day/a/broken.tif")])
    assert Path("report/specimens/a.html").stat().st_size < MOST_BYTES
    visit(page, "report/specimens/a.html")
    assert seconds_to_open(page) < MOST_SECONDS
    expect(page.locator(".card")).to_have_count(500)
    sheets, _ = printed(page)
    assert len(sheets) <= 5 and "broken.tif" in "".join(sheets)


def test_a_reduced_micrograph_is_loaded_whole_from_its_own_page_if_that_is_there(page, monkeypatch):
    monkeypatch.setattr(contents, "_PAGE_BYTES", contents.GALLERY_BYTES + 100_000)
    answer = answered("day/a/1 #1.tif", lattice(3, 2, 100, 30), (300, 2500), noise=60)
    publish([answer])
    visit(page, "report/specimens/a.html")
    page.locator(".picture").click()
    expect(page.locator("#viewer-resolution")).to_contain_text("reduced")
    page.get_by_role("button", name="Load full resolution").click()
    assert_at_full_resolution(page, answer)

    shutil.rmtree("report/micrographs")
    page.reload()
    page.locator(".picture").click()
    page.get_by_role("button", name="Load full resolution").click()
    expect(page.locator("#viewer-resolution")).to_contain_text(re.compile("reduced.*not found"))
