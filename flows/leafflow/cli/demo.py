"""demo."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from leafcore.errors import RecipeError
from leafflow.cli import common
from leafflow.cli.summaries import run_summary
from leafflow.server.launch import run_flow

if TYPE_CHECKING:
    from leafflow.settings import Settings
    from leafflow_tasks.ingest.demo import Drawn


def demo(
    workspace: common.Workspace = None, scheduler: common.Scheduler = None, as_json: common.Json = False
) -> None:
    """Draw synthetic leaves and sheets, then ingest, train and identify with them."""
    from leafcore.recipes import load_recipe
    from leafflow_tasks.ingest.demo import draw_leaves, draw_sheets
    from leafflow_tasks.store.collections import DEMO, SHEET_DEMO
    from leafflow_tasks.store.workspace import Workspace

    settings = common.settings_from(workspace=workspace, scheduler=scheduler)
    opened = Workspace.create(settings.workspace)
    result, lines = _show(draw_leaves(opened), DEMO, settings, recipe=None, classifiers=None)
    caveat = "These images and their species are synthetic, so the scores say nothing about real ones."
    try:
        load_recipe("sheet").fingerprint  # noqa: B018 - It fetches the weights.
    except RecipeError as error:
        sheets, more = None, [f"Herbarium sheets are left out, as {error}."]
    else:
        sheets, more = _show(draw_sheets(opened), SHEET_DEMO, settings, recipe="sheet", classifiers=["lda"])
        more.append("The model never saw the last of these species.")
    advice = [
        "One known plant in twenty comes back unknown, so that strangers do; --keep-known moves that.",
        "Next, with a folder per species: leafflow run MY_IMAGES, and for sheets add --recipe sheet",
    ]
    common.say(
        result | {"synthetic": True, "sheets": sheets}, as_json, [caveat, *lines, "", *more, "", *advice]
    )


def _show(
    drawn: Drawn, collection: str, settings: Settings, recipe: str | None, classifiers: list[str] | None
) -> tuple[dict[str, Any], list[str]]:
    """The result of a run on the drawn images, and what to say of it."""
    from leafflow.settings import Intake

    folder, _ = drawn
    intake = Intake(source=folder.uri, collection=collection, recipe=recipe)
    result = run_flow("leafflow.run:run", intake=intake, classifiers=classifiers, settings=settings)
    return result, [*run_summary(result), *_answers(drawn, settings.workspace, result["train"])]


def _answers(drawn: Drawn, workspace: str, trained: dict[str, Any]) -> Iterator[str]:
    from leafflow_tasks.store.registry import Registry

    _, fresh = drawn
    version = Registry(common.open_workspace(workspace)).resolve(f"{trained['model']}@{trained['version']}")
    answers = version.load().identify([image.read() for image in fresh.values()])
    rows = [
        (image.name, species, answer.species or answer.status, answer.species and f"{answer.confidence:.0%}")
        for (species, image), answer in zip(fresh.items(), answers, strict=True)
    ]
    yield "New images:"
    yield from (f"  {line}" for line in common.columns(["image", "drawn as", "answer", "confidence"], rows))
