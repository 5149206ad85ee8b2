"""The review page in Chromium, against the real command. The images are simulated."""

import signal
from pathlib import Path

import numpy as np
import pytest
import tifffile
from conftest import as_json, finish, start
from PIL import Image
from playwright.sync_api import expect
from review_lab import SIDE, draw, saved

from jaxvir.formats.corrections import read_corrections

NAME = "<img src=x> sphere é"  # markup, which must stay text
PATIENCE_MS = 300_000


@pytest.fixture
def serve():
    """Starts the command, and gives it with its address."""
    servers = []
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C, and passes that on

    def serve():
        servers.append(server := start("review", "lab", "--no-browser", "--port", 0))
        address = server.stdout.readline().strip()
        assert address.startswith("http://127.0.0.1:"), server.stderr.read()
        return server, address

    yield serve
    for server in servers:
        server.kill()
        server.communicate()


@pytest.fixture
def context(browser):
    """No script may fail, no policy may be broken, and nothing may be asked of another machine."""
    expect.set_options(timeout=PATIENCE_MS)
    with browser.new_context(viewport={"width": 1100, "height": 700}) as context:
        faults = []
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        context.on(
            "request", lambda asked: asked.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(asked)
        )
        yield context
        assert faults == []
    expect.set_options(timeout=None)


def row(page, name):
    return page.locator("#images").get_by_role("button", name=name)


def show(page, name):
    """Open an image, and wait until its particles are there to be clicked."""
    row(page, name).click()
    page.evaluate("""async () => {
        const [{ sync }, { projection }] = [await import("./static/sync.js"), await import("./static/viewer.js")];
        do await sync(); while (!projection());
    }""")


def on_screen(page, centre):
    """The image is fitted to the stage, and centred in it."""
    stage = page.locator("#stage").bounding_box()
    zoom = min(stage["width"], stage["height"]) / SIDE
    middle = np.array([stage["x"] + stage["width"] / 2, stage["y"] + stage["height"] / 2])
    return (middle + (np.add(centre, 0.5) - SIDE / 2) * zoom).tolist()


def test_the_whole_loop(serve, context):
    spheres = {name: draw(f"lab/grid/{name}", seed) for seed, name in enumerate(("a.tif", "b.tif", "c.tif"))}
    before = {file: file.read_bytes() for file in Path("lab").rglob("*.tif")}
    server, address = serve()
    page = context.new_page()
    page.goto(address)
    expect(page.locator("#progress")).to_have_text("3 images")

    # A new class, by clicks: on found particles, and on a place where nothing was found.
    show(page, "b.tif")
    page.get_by_role("button", name="New or other class").click()
    page.get_by_label("Class", exact=True).locator("visible=true").fill(NAME)
    page.get_by_label("Family").fill("spheres")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text(f"mark it as {NAME}")
    for centre in spheres["b.tif"]:
        page.mouse.click(*on_screen(page, centre))
    expect(row(page, "b.tif")).to_contain_text("4 yours")
    page.keyboard.press("Escape")
    film = max(np.indices((6, 6)).reshape(2, -1).T * 30 + 50, key=lambda at: np.hypot(*(spheres["b.tif"] - at).T).min())
    page.mouse.click(*on_screen(page, film))
    expect(page.locator("#selection-title")).to_have_text("New particle")
    page.get_by_role("button", name="Reject").click()
    expect(row(page, "b.tif")).to_contain_text("5 yours")
    assert saved("lab/grid/b.tif") == [NAME] * 4 + ["debris"]
    marked = read_corrections(Path("lab/grid/b.tif")).particles
    np.testing.assert_allclose(marked.centres[:4], spheres["b.tif"], atol=3)
    assert min(map(len, marked.outlines)) > 2

    # By keys alone. One sphere is rejected, which no teaching may overrule.
    show(page, "a.tif")
    for key in ("ArrowRight", "x", "n"):
        page.keyboard.press(key)
    page.locator("#name-choices").get_by_role("button", name=NAME).click()
    expect(row(page, "a.tif")).to_contain_text("2 yours")
    page.keyboard.press("Control+z")
    expect(row(page, "a.tif")).to_contain_text("1 yours")
    page.keyboard.press("Control+y")
    expect(row(page, "a.tif")).to_contain_text("2 yours")

    page.keyboard.press("t")
    expect(page.locator("#teaching")).to_contain_text("6 particles changed:")
    expect(page.locator("#teaching li")).to_contain_text([f"→ {NAME}"])
    assert saved("lab/grid/a.tif") == [NAME, "debris"]

    # The gallery, in a second tab, which the first follows.
    other = context.new_page()
    other.goto(address)
    other.get_by_role("button", name="Check the changes").click()
    tiles = other.get_by_role("listbox", name="Particles").get_by_role("option")
    expect(tiles).to_have_count(6)
    other.wait_for_function("() => document.querySelector('.tile img').naturalWidth > 0")
    tiles.first.click()
    other.keyboard.press("l")
    expect(other.locator("#gallery-order")).to_have_text("6 particles, most alike first")
    tiles.nth(1).click()
    tiles.nth(3).click(modifiers=["Shift"])
    other.keyboard.press("a")
    expect(page.locator("#classes").get_by_role("button", name=NAME)).to_contain_text("8 / 3")
    other.close()

    server.kill()
    expect(page.get_by_role("alert")).to_contain_text("lost touch")
    server, address = serve()
    page.goto(address)
    expect(page.locator("#model")).to_have_text("Model: lab-review")
    expect(page.locator("#classes").get_by_role("button", name=NAME)).to_contain_text("8 / 3")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#classes").get_by_role("button", name=NAME)).to_contain_text("5 / 6")

    page.get_by_role("button", name="Report").click()
    with context.expect_page() as opened:
        page.get_by_role("link", name="Open the report").click()
    expect(opened.value.locator(".conclusion")).to_contain_text(f"Positive for {NAME}: 11 round particles")
    expect(opened.value.locator(".conclusion")).to_contain_text("who named 5 particles and rejected 2")

    server.send_signal(signal.SIGINT)
    assert "All corrections are saved" in finish(server)[1]
    assert {file: file.read_bytes() for file in before} == before
    [answer] = as_json("predict", "lab/grid/c.tif")
    assert (answer["label"], answer["morphology"], answer["particles"]) == (NAME, "spheres", 4)


def test_a_line_over_a_scale_bar_calibrates_and_complete_asks_about_the_rest(serve, context):
    Path("lab").mkdir()
    for seed, name in enumerate("ab"):
        draw("scaled.tif", seed)
        Image.fromarray(tifffile.imread("scaled.tif")).save(f"lab/{name}.png")
    page = context.new_page()
    page.goto(serve()[1])
    expect(page.locator("#progress")).to_have_text("2 images")
    show(page, "b.png")
    page.locator("#notice").get_by_role("button", name="Calibrate").click()
    page.mouse.move(*on_screen(page, (50, 200)))
    page.mouse.down()
    page.mouse.move(*on_screen(page, (150, 203)), steps=3)
    page.mouse.up()
    page.get_by_label("Line's length").fill("0,2")
    page.get_by_label("Unit").select_option("µm")
    page.get_by_label("Also for 1 more image").check()
    page.get_by_role("button", name="OK").click()
    for name in ("a.png", "b.png"):
        expect(row(page, name)).to_contain_text("4 undecided")
    assert [one["pixel_size_nm"] for one in as_json("inspect", "lab")] == pytest.approx([2, 2], rel=0.01)

    page.keyboard.press("c")
    page.get_by_role("button", name="All are debris").click()
    expect(page.get_by_role("checkbox", name="Complete")).to_be_checked()
    expect(row(page, "b.png")).to_have_text("b.png✓ complete")
    assert read_corrections(Path("lab/b.png")).complete
