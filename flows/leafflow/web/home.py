"""The home page, and the workspace's reports."""

import re
from typing import NamedTuple

from fastapi import APIRouter, HTTPException
from starlette.responses import Response

from leafflow.web.models import listed
from leafflow.web.rendering import REPORT_POLICY, TheDesk, page
from leafflow_tasks.desk.browsing import count_collections, count_open
from leafflow_tasks.storage.location import Entry
from leafflow_tasks.store.workspace import Workspace

routes = APIRouter()
_LATEST_REPORTS = 8
_KINDS = {".html": "text/html", ".csv": "text/csv", ".json": "application/json", ".md": "text/plain"}


class Report(NamedTuple):
    path: str
    title: str
    written: float


def _report(entry: Entry) -> Report:
    stem, _, suffix = entry.path.rpartition(".")
    kind, _, subject = re.sub(r"-\d{8}-\d{6}-[0-9a-f]{4}", "", stem).partition("-")
    subject = re.sub(r"-(\d+)$", r"@\1", subject) if kind == "model" else subject
    title = f"{kind.capitalize()} {subject}".strip() + ("" if suffix == "html" else f" ({suffix})")
    return Report(entry.path, title, entry.modified * 1e6)


def _reports(workspace: Workspace) -> list[Report]:
    """The latest first."""
    folder = workspace.root / "reports"
    entries = folder.walk() if folder.children() else ()
    reports = [_report(entry) for entry in entries if not re.search(r"(^|/)\.", entry.path)]
    return sorted(reports, key=lambda report: -report.written)


@routes.get("/")
def home(desk: TheDesk) -> Response:
    index, registry, reports = desk.watcher.index(fresh=True), desk.registry, _reports(desk.workspace)
    collections, names = count_collections(index), registry.names()
    return page(
        "home.html",
        desk=desk,
        contents=index.contents,
        collections=collections,
        last=max(collections, key=lambda row: row["changed_at"], default=None),
        waiting=count_open(index),
        production=[listed(registry, version) for version in map(registry.production, names) if version],
        held=[
            it
            for version in map(registry.latest, names)
            if version and (it := listed(registry, version)).is_held
        ],
        reports=reports,
        shown_reports=_LATEST_REPORTS,
    )


@routes.get("/reports")
def reports(desk: TheDesk) -> Response:
    return page("reports.html", reports=_reports(desk.workspace))


@routes.get("/reports/{path:path}")
def report(desk: TheDesk, path: str) -> Response:
    """The name only picks from the folder's own listing."""
    if not (known := next((it.path for it in _reports(desk.workspace) if it.path == path), None)):
        raise HTTPException(404, "the workspace has no such report; it may have been deleted")
    kind = _KINDS.get(known[known.rfind(".") :], "application/octet-stream")
    return Response((desk.workspace.root / f"reports/{known}").read(), media_type=kind, headers=REPORT_POLICY)
