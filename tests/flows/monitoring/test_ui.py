"""What a person sees of a run in the Prefect UI, and what an automation hears."""

import json
import os
import re
import shutil
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from leafflow_tasks.storage.uris import locate
from tests.support.leaves import A, B, grow, leaf, put
from tests.support.runs import QUICK_RECIPE, Api, poll
from tests.support.services import run_here

MARKUP = "<img src=x onerror=alert(1)> [link](x) **bold** | `code` &amp; www.example.invalid a@b.invalid"


@pytest.fixture(scope="module")
def story(tmp_path_factory, prefect_api, scheduler, _bucket):
    """A first model, then a night with a broken file and wrong labels. The names are full of markup."""
    api, name, folder = Api(prefect_api), f"ui{uuid.uuid4().hex[:8]}", tmp_path_factory.mktemp("ui")
    (recipe := folder / f"{name}.toml").write_text(QUICK_RECIPE.replace('["lda"]', '["lda", "knn"]'))
    images, workspace = grow(folder / name, [A, B], range(10)), f"{_bucket}/{name}"
    (images / A).rename(images / MARKUP)
    trigger = {"type": "event", "posture": "Reactive", "expect": ["leafflow.model.held"]}
    trigger["match"] = {"prefect.resource.id": f"leafflow.model.{name}"}
    alert = api.request(
        "POST", "automations/", {"name": name, "trigger": trigger, "actions": [{"type": "do-nothing"}]}
    )
    words = "run", images, "--recipe", recipe, "--workspace", workspace, "--scheduler", scheduler, "--json"
    first = run_here(*words)
    put(images / f"{MARKUP}.jpg", b"not a picture")
    for seed in range(50, 56):
        put(images / MARKUP / f"{seed}.jpg", leaf(B, seed))
    outcomes = first, run_here(*words)
    assert [outcome.json["train"]["promoted"] for outcome in outcomes] == [True, False]
    run = api.find("flow_runs", flow_runs={"name": {"any_": [f"run {name}"]}}, sort="START_TIME_DESC")[0]
    return SimpleNamespace(api=api, name=name, run=run, alert=alert, outcomes=outcomes, workspace=workspace)


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[offline, "--no-proxy-server"])
        opened = browser.new_page(viewport={"width": 1400, "height": 1000}, reduced_motion="reduce")
        opened.set_default_timeout(180_000)
        yield opened
        browser.close()


def test_the_ui_tells_the_story_and_markup_stays_text(story, page):
    from playwright.sync_api import expect

    expect.set_options(timeout=180_000)
    dialogs, main = [], page.locator("main")
    page.on("dialog", dialogs.append)
    page.goto(f"{story.api.url.removesuffix('/api')}/runs/flow-run/{story.run['id']}?tab=Task Runs")
    for words in (f"run {story.name}", "Describe images", "Compare classifiers", "Gate and publish"):
        expect(main).to_contain_text(words)
    page.get_by_role("tab", name="Artifacts").click()
    expect(main).to_contain_text(re.compile(r"progress-describing-images.*?7 of 7, [\d.]+/(s|min), took"))

    for key, (words, pictures) in {
        "ingest": (["found", "27"], 0),
        "failed": ([f"{MARKUP}.jpg", "not an image"], 0),
        "masks": ([f"{MARKUP}/50.jpg"], 1),
        "classifiers": (["lda", "knn", "was chosen"], 0),
        "confusion": (["Rows are labels"], 1),
        "gate": (["is held", "confidently disputes", f"{MARKUP}/50.jpg"], 0),
        "dask": (["Dashboard", "http://127.0.0.1:"], 0),
    }.items():
        [artifact] = [one for one in story.api.of_run("artifacts", story.run) if one["key"].startswith(key)]
        # Through the UI's own router, as loading it afresh takes seconds.
        page.evaluate("path => history.pushState(null, '', path)", f"/v2/artifacts/artifact/{artifact['id']}")
        expect(main).to_contain_text(artifact["id"])
        markdown = main.locator(".prose").last
        for phrase in words:
            expect(markdown).to_contain_text(phrase)
        expect(markdown.locator("table :is(a, strong, img, script)")).to_have_count(0)
        expect(markdown.locator("img")).to_have_count(pictures)
        page.wait_for_function("[...document.querySelectorAll('.prose img')].every(one => one.naturalWidth)")
    assert not dialogs


def test_an_automation_hears_of_a_held_model(story):
    heard = poll(lambda: story.api.events(f"prefect.automation.{story.alert['id']}"))
    assert any("triggered" in event["event"] for event in heard)
    [held] = [e for e in story.api.events(f"leafflow.model.{story.name}") if e["event"].endswith("held")]
    assert held["payload"]["reason"] == story.outcomes[1].json["train"]["reason"]
    events = poll(
        lambda: [e for e in story.api.events(f"leafflow.collection.{story.name}") if "failed" in e["event"]]
    )
    assert [event["payload"] for event in events] == [{"failed": 1, "found": 27}]


def test_no_key_reaches_prefect_the_terminal_or_the_workspace(story):
    records = [story.run, *(story.api.of_run(kind, story.run) for kind in ("logs", "artifacts", "task_runs"))]
    assert all(records)
    root = locate(story.workspace)
    stored = [(root / entry.path).read() for entry in root.walk()]
    assert [outcome.err.count("\x1b") for outcome in story.outcomes] == [0, 0]
    for content in (json.dumps(records).encode(), repr(story.outcomes).encode(), *stored):
        assert os.environ["AWS_SECRET_ACCESS_KEY"].encode() not in content


@pytest.mark.prefect
def test_forget_takes_an_image_out_of_the_ui(leafflow, prefect_api):
    name = f"gone{uuid.uuid4().hex[:8]}"
    Path("quick.toml").write_text(QUICK_RECIPE)
    leafflow("ingest", grow(name, [A], range(2)), "--recipe", "quick.toml").succeeded()

    def shown():
        found = Api(prefect_api).find("artifacts", artifacts={"key": {"like_": name}})
        return sorted(artifact["key"].removesuffix(f"-{name}") for artifact in found)

    assert shown() == ["ingest", "masks"]
    leafflow("forget", f"{name}/{A}/0.jpg").succeeded()
    assert shown() == ["ingest"]


@pytest.mark.prefect
def test_a_run_fails_when_too_many_images_do(leafflow, prefect_api, monkeypatch):
    name = f"bad{uuid.uuid4().hex[:8]}"
    Path("quick.toml").write_text(QUICK_RECIPE)
    grow(name, [A], range(3))
    put(f"{name}/broken.jpg", b"not a picture")
    monkeypatch.setenv("LEAFFLOW_MAX_FAILED_SHARE", "0.2")
    leafflow("ingest", name, "--recipe", "quick.toml").refused(6, "max_failed_share", "broken.jpg")
    [run] = Api(prefect_api).find("flow_runs", flow_runs={"name": {"any_": [f"ingest {name}"]}})
    assert run["state_type"] == "FAILED"
    assert "broken.jpg" in run["state"]["message"]
