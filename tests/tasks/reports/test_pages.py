"""Reports with a thousand species, a great many images and hostile names, in a real browser."""

import shutil

import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import sync_playwright

from leafcore.model.answers import Identification, Ranked, Similar
from leafcore.training.evaluation import evaluate
from leafcore.training.gate import Decision
from leafflow_tasks.reports.answers import identifications_page
from leafflow_tasks.reports.model import model_page
from leafflow_tasks.reports.page import render
from leafflow_tasks.store.answers import as_rows
from leafflow_tasks.store.registry import Registry
from leafflow_tasks.store.workspace import Workspace
from tests.support.leaves import A, B, grow

MARKUP = "<img src=x onerror=alert(1)><b id=injected>"
SPECIES = [f"{MARKUP} {number}" for number in range(1000)]
IMAGES = 1_000_000


@pytest.fixture
def ingest_values(leafflow, tmp_path, monkeypatch):
    """What a real run gave the ingest template. It runs first, as the browser takes over the event loop."""
    rendered = {}

    def remembering(template, **values):
        rendered.update(values)
        return render(template, **values)

    monkeypatch.setattr("leafflow_tasks.reports.ingest.render", remembering)
    leafflow("run", grow(tmp_path / "leaves", (A, B)), "--classifier", "lda").succeeded()
    return rendered


@pytest.fixture
def page(ingest_values):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page()
        browser.close()


def check(page, content, *phrases):
    assert len(content) < 10_000_000
    page.set_content(content.decode())
    assert page.locator("#injected").count() == 0
    text = page.inner_text("body")
    for phrase in phrases:
        assert phrase in text
    assert page.evaluate("document.images.length && [...document.images].every(it => it.naturalWidth)")
    for width in (1400, 380):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_reports_stay_small_readable_and_text(page, ingest_values, tmp_path):
    version = Registry(Workspace.open("leafflow-workspace")).resolve(None)
    sources = sorted(str(path) for path in tmp_path.glob("leaves/*/*"))

    failed = [{"source": f"{MARKUP}{'long' * 40}.jpg", "reason": MARKUP}] * 100_000
    ingest_values["result"] |= {"found": IMAGES, "failed": failed}
    ingest_values["species"] = [{"species": name, "images": 1000} for name in SPECIES]
    check(page, render("ingest.html", **ingest_values), "1,000,000", SPECIES[999], "Masks, worst first")

    random = np.random.default_rng(0)
    labels = np.arange(IMAGES) % 1000
    predicted = np.where(random.random(IMAGES) < 0.8, labels, random.integers(1000, size=IMAGES))
    confidence = random.random(IMAGES)
    metrics = evaluate(labels, np.column_stack([predicted] * 3), confidence, SPECIES)
    names = pa.array(SPECIES)
    columns = {"label": names.take(labels), "predicted": names.take(predicted), "confidence": confidence}
    manifest = pa.table({"source": pa.array(sources).take(labels % len(sources)), **columns})
    card = version.card() | {
        "species": SPECIES,
        "metrics": version.card()["metrics"] | metrics,
        "images": IMAGES,
    }
    check(page, model_page(card, manifest, Decision(False, MARKUP)), SPECIES[999], "Commonest confusions")

    answers = as_rows(
        [
            Identification(
                sources[0], "identified", name, 0.9, 0.5, [Ranked(name, 0.9)], [Similar(sources[1], name, 1)]
            )
            for name in SPECIES
        ]
    )
    check(page, identifications_page(version, answers.take(labels)), SPECIES[999], "100 of 1,000,000")
