"""Browsing, one specimen's page, and the pictures of catalogued images."""

from dataclasses import asdict
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query
from starlette.responses import Response

from leafflow.web.rendering import Hash, TheDesk, catalogued, page
from leafflow_tasks.desk.browsing import Filters, browse, complete
from leafflow_tasks.desk.decisions import history_of
from leafflow_tasks.desk.index import STATUSES
from leafflow_tasks.desk.pictures import LARGE, THUMBNAIL
from leafflow_tasks.desk.similar import with_keys

routes = APIRouter()
_PER_PAGE, _SIMILAR = 48, 10
_WAIT_SECONDS = 3
_KEPT = {"Cache-Control": "private, max-age=3600"}

type Share = Annotated[float, Query(ge=0, le=1)]


@routes.get("/browse")
def browse_page(
    desk: TheDesk, filters: Annotated[Filters, Depends()], start: Annotated[int, Query(ge=0, le=2**40)] = 0
) -> Response:
    index = desk.watcher.index(fresh=True)
    total, specimens = browse(index, filters, start, _PER_PAGE)
    return page(
        "browse.html",
        desk=desk,
        contents=index.contents,
        statuses=STATUSES,
        filters=asdict(filters),
        specimens=specimens,
        total=total,
        start=start,
        per_page=_PER_PAGE,
    )


@routes.get("/names")
def names(desk: TheDesk, typed: Annotated[str, Query(max_length=200)] = "") -> list[str]:
    return complete(desk.watcher.index().contents.known.names, typed)


@routes.get("/specimens/{sha256}")
def specimen_page(desk: TheDesk, sha256: Hash, collection: str = "", path: str = "") -> Response:
    """Where several files have this content, `collection` and `path` choose among them."""
    index = desk.watcher.index(fresh=True)
    copies = catalogued(index, sha256)
    specimen = next((it for it in copies if (it["collection"], it["path"]) == (collection, path)), copies[0])
    return page(
        "specimen.html",
        desk=desk,
        specimen=specimen,
        others=[row for row in index.related(copies).to_pylist() if row["position"] != specimen["position"]],
        collection=index.contents.collections[specimen["collection"]],
        model=index.contents.models.get(specimen["collection"]),
        ranking=desk.stored_ranking(index, specimen),
        reading=next(iter(index.about("readings", sha256)), None),
        cases=[case for case in index.about("cases", sha256) if not case["done"]],
        history=history_of(index, sha256),
    )


@routes.get("/specimens/{sha256}/ranking")
def ranking(desk: TheDesk, sha256: Hash) -> Response:
    index = desk.watcher.index()
    return page("ranking.html", ranking=desk.ranking(index, catalogued(index, sha256)[0]))


@routes.get("/specimens/{sha256}/similar")
def similar(desk: TheDesk, sha256: Hash) -> Response:
    index = desk.watcher.index()
    specimen = catalogued(index, sha256)[0]
    if (ids := desk.similar.nearest(index, specimen, 2 * _SIMILAR)) is None:
        desk.similar.reading.wait(_WAIT_SECONDS)
        ids = desk.similar.nearest(index, specimen, 2 * _SIMILAR)
    return page(
        "similar.html",
        similar=None if ids is None else with_keys(index, ids)[:_SIMILAR],
        search=desk.similar,
        is_reading=not desk.similar.reading.wait(0),
    )


@routes.get("/specimens/{sha256}/overlays")
def overlays(desk: TheDesk, sha256: Hash) -> Response:
    index = desk.watcher.index()
    copies = catalogued(index, sha256)
    return page(
        "overlays.html",
        outlines=desk.outlines(index, copies[0]),
        is_sheet=index.contents.collections[copies[0]["collection"]].has_sheets,
        leaves=desk.single_leaves(index, copies[0]),
        reading=next(iter(index.about("readings", sha256)), None),
    )


@routes.get("/pictures/{sha256}/region")
def region(desk: TheDesk, sha256: Hash, left: Share, top: Share, right: Share, bottom: Share) -> Response:
    if min(right - left, bottom - top) < 1e-4:
        raise HTTPException(422, "the region is empty")
    picture = desk.region(catalogued(desk.watcher.index(), sha256)[0], (left, top, right, bottom))
    return Response(picture, media_type="image/jpeg", headers=_KEPT)


@routes.get("/pictures/{sha256}/{size}")
def picture(desk: TheDesk, sha256: Hash, size: Literal["small", "large"]) -> Response:
    specimen = catalogued(desk.watcher.index(), sha256)[0]
    return Response(
        desk.picture(specimen, LARGE if size == "large" else THUMBNAIL),
        media_type="image/jpeg",
        headers=_KEPT,
    )
