"""The desk in Chromium, wide and narrow, and by keyboard."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import cv2
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.desk import TOKEN, desk_here, sha256
from tests.support.herbarium import MISLABELLED, barcode, write_csv
from tests.support.leaves import A, B, C, D, grow, leaf, put
from tests.support.plants import scan
from tests.support.runs import QUICK_SHEET_RECIPE

MARKUP = "<img src=x onerror=alert(1)><b id=injected>\"'"
WRONG = barcode(MISLABELLED)


@contextmanager
def chromium_at(desk, **options):
    """A page that is let in. It must report no error, and ask nothing of any other server."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    desk.page("/")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(base_url=desk.url, **options)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        page.on("request", lambda it: it.url.startswith((desk.url, "data:")) or faults.append(it.url))
        expect.set_options(timeout=30_000)
        page.goto("/browse?status=doubted")
        page.get_by_label("Token").fill(TOKEN)
        press(page, "Enter")
        assert page.url.endswith("/browse?status=doubted")
        yield page
        browser.close()
    assert faults == []


def press(page, key):
    """A key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def test_a_review_by_keyboard_alone(leafflow, desk):
    def label():
        return leafflow.species()[f"box 0/{WRONG}.jpg"]

    with chromium_at(desk) as page:
        page.goto("/review?queue=doubts")
        page.keyboard.type("A. Curator\n")
        second = page.locator("[data-choice]").nth(4).get_attribute("data-choice")
        page.keyboard.type(".+")
        expect(page.locator(".window.zoomed .whole")).to_have_attribute("src", f"/pictures/{second}/large")
        press(page, "a")
        expect(page.get_by_role("status")).to_contain_text(f"A. Curator named it {A}")
        assert label() == A
        press(page, "u")
        assert label() == C

        page.keyboard.type("n" + "a cut margin")
        press(page, "Enter")
        assert label() == C
        page.keyboard.type("e" + " ".join(word[:3] for word in D.split()))
        expect(page.get_by_role("option")).to_have_text([D])
        page.keyboard.press("ArrowDown")
        press(page, "Enter")
        assert label() == D
        press(page, "u")
        expect(page.get_by_label("Note")).to_have_value("a cut margin")
        press(page, "x")
        assert label() == ""
        press(page, "u")
        press(page, "c")
        expect(page.get_by_role("status")).to_contain_text(f"confirmed {C}")

        press(page, "3")
        first = page.title()
        press(page, "j")
        assert page.title() != first
        press(page, "k")
        assert page.title() == first


def test_every_page_fits_wide_and_narrow_and_text_stays_text(leafflow):
    grow("leaves", seeds=range(8))
    hostile = put(f"leaves/{A}/{MARKUP}{'long' * 30}.jpg", leaf(B, 50))
    put(f"leaves/{A}/{MARKUP}.jpg", b"")
    table = write_csv("labels.csv", [{"file": Path(hostile).name, "species": A, MARKUP: MARKUP}])
    leafflow("run", "leaves", "--labels", table).succeeded()
    image = sha256(hostile)
    with desk_here() as desk:
        desk.curator = MARKUP
        desk.decide(desk.page("/review", image=image), "note", notes=MARKUP).raise_for_status()
        paths = ["/", "/models", "/models/quick@1", "/identify", "/reports", "/review?queue=conflicts"]
        showing_it = [f"/browse?search={MARKUP}", "/review?queue=doubts", f"/specimens/{image}"]
        with chromium_at(desk) as page:
            for path in paths + showing_it:
                page.goto(path)
                expect(page.get_by_text("Searching…")).to_have_count(0)
                assert page.locator("#injected").count() == 0
                assert (MARKUP in page.inner_text("main")) == (path in showing_it)
                for width in (1400, 360):
                    page.set_viewport_size({"width": width, "height": 800})
                    assert page.evaluate("document.documentElement.scrollWidth") <= width, path


@pytest.mark.weights
def test_a_sheet_is_zoomed_and_its_overlays_lie_on_what_they_mark(leafflow):
    image = sha256(put("card/1.jpg", scan("ABC00101")))
    leafflow(
        "ingest", "card", "--leaves", "--recipe", put("sheets.toml", QUICK_SHEET_RECIPE.encode())
    ).succeeded()
    [largest, *_] = leaves = leafflow.exported("leaves")
    with desk_here() as desk, chromium_at(desk, viewport={"width": 1400, "height": 900}) as page:

        def middle(selector):
            """In the pixels of the file."""
            box, stage = (page.locator(it).first.bounding_box() for it in (selector, ".stage"))
            scale = cv2.imread("card/1.jpg").shape[1] / stage["width"]
            return [
                scale * (box[at] + box[size] / 2 - stage[at])
                for at, size in (("x", "width"), ("y", "height"))
            ]

        page.goto("/browse?search=abc00101")
        page.locator(".card").press("Enter")
        page.wait_for_url(f"**/specimens/{image}*")
        expect(page.locator("g.leaves text")).to_have_text([leaf["leaf"] for leaf in leaves])
        centre = [float(largest[f"centre_{axis}_px"]) for axis in "xy"]
        assert middle("g.leaves text") == pytest.approx(centre, abs=15)
        for layer in ("mask", "leaves", "ruler", "barcode"):
            expect(page.locator(f"g.{layer}")).to_have_css("display", "inline")
            page.keyboard.press(layer[0])
            expect(page.locator(f"g.{layer}")).to_have_css("display", "none")
            page.keyboard.press(layer[0])

        page.keyboard.type("+++")
        expect(page.locator(".detail")).to_be_in_viewport(ratio=0.9)
        assert middle("g.leaves text") == pytest.approx(centre, abs=15)
        first = page.locator(".detail").get_attribute("src")
        page.keyboard.press("ArrowDown")
        expect(page.locator(".detail")).not_to_have_attribute("src", first)


def test_images_are_dropped_or_photographed(desk):
    with chromium_at(desk, viewport={"width": 380, "height": 760}, has_touch=True, is_mobile=True) as page:
        page.goto("/identify")
        with page.expect_file_chooser() as camera:
            page.get_by_text("Take a photograph").tap()
        assert camera.value.element.get_attribute("capture") == "environment"
        camera.value.set_files({"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": leaf(B, 12)})
        expect(page.locator(".case h2")).to_have_text([B])
        expect(page.locator(".case .card")).to_have_count(3)
        assert page.evaluate("document.documentElement.scrollWidth") <= 380

        dropped = page.evaluate_handle(
            """(files) => {
                const transfer = new DataTransfer();
                for (const bytes of files) transfer.items.add(new File([new Uint8Array(bytes)], "leaf.jpg"));
                return transfer;
            }""",
            [list(leaf(D, 33)), list(b"no image")],
        )
        page.dispatch_event("h1", "drop", {"dataTransfer": dropped})
        expect(page.locator(".case h2")).to_have_text([D, "Failed"])
