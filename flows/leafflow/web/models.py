"""The models: their cards, the gate's reasons, and moving `production`."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Form
from starlette.responses import HTMLResponse, RedirectResponse, Response

from leafcore.errors import InputError, ModelError
from leafflow.web.rendering import REPORT_POLICY, TheDesk, address, page
from leafflow_tasks.desk.browsing import at_sources
from leafflow_tasks.desk.desk import Desk
from leafflow_tasks.reports.model import card_page
from leafflow_tasks.store.registry import BY_HAND, Registry, Version

routes = APIRouter()


@dataclass(frozen=True)
class Listed:
    """A version with its `facts`, or else the `fault` of its card."""

    version: Version
    facts: dict[str, Any] | None
    fault: str | None = None
    is_held: bool = False


def listed(registry: Registry, version: Version) -> Listed:
    """One damaged version must not hide the others."""
    try:
        facts = version.facts()
    except ModelError as error:
        return Listed(version, None, str(error))
    return Listed(version, facts, is_held=registry.is_held(version))


@routes.get("/models")
def models(desk: TheDesk) -> Response:
    registry = desk.registry
    names = registry.names()
    return page(
        "models.html",
        versions={name: [listed(registry, version) for version in registry.versions(name)] for name in names},
        production=list(map(registry.production, names)),
    )


@routes.get("/models/{reference}")
def model(desk: TheDesk, reference: str, moved: bool = False) -> Response:
    registry = desk.registry
    version = registry.resolve(reference)
    facts = version.facts()
    sources = [row["source"] for row in facts["gate"]["disputed"]]
    return page(
        "version.html",
        version=version,
        facts=facts,
        known=at_sources(desk.watcher.index(), sources) if sources else {},
        moves=registry.moves(version.name),
        production=registry.production(version.name),
        earlier=registry.earlier_production(version.name),
        moved=moved,
    )


@routes.get("/models/{reference}/card")
def card(desk: TheDesk, reference: str) -> Response:
    version = desk.registry.resolve(reference)
    try:
        content = desk.workspace.model_report(version.name, version.number).read()
    except FileNotFoundError:
        content = card_page(version.card(), version.manifest())
    return HTMLResponse(content, headers=REPORT_POLICY)


@routes.post("/models/{reference}/promote")
def promote(desk: TheDesk, reference: str, moves: Annotated[int, Form()]) -> Response:
    """`moves` is how often `production` had moved when the curator looked."""
    version = desk.registry.resolve(reference)
    desk.identifier.check(version)
    return _moved(desk, version if desk.registry.promote_after(moves, version, BY_HAND) else None)


@routes.post("/models/{name}/rollback")
def rollback(desk: TheDesk, name: str, moves: Annotated[int, Form()]) -> Response:
    return _moved(desk, desk.registry.rollback_after(moves, desk.registry.model_name(name)))


def _moved(desk: Desk, version: Version | None) -> Response:
    if version is None:
        raise InputError("production has been moved since this page was shown; look at the models again")
    desk.identifier.forget()
    return RedirectResponse(address(f"/models/{version}", moved=1), 303)
