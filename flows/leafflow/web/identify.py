"""The page for dropping images on, or taking a photograph."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Annotated, Any

from fastapi import APIRouter, File, Form, Request, UploadFile
from fastapi.concurrency import run_in_threadpool
from starlette.responses import Response

from leafcore.errors import ImageError, InputError, ServiceError
from leafflow.web.api import MOST_IMAGES, each_upload
from leafflow.web.guard import MOST_UPLOAD_BYTES
from leafflow.web.rendering import TheDesk, page
from leafflow_tasks.desk.browsing import at_sources
from leafflow_tasks.desk.desk import Desk
from leafflow_tasks.reports.page import data_uri

routes = APIRouter()
_SIMILAR = 3


@routes.get("/identify")
def form(desk: TheDesk) -> Response:
    return _page(desk, desk.options.model, [], None)


@routes.post("/identify")
async def answers(
    request: Request,
    desk: TheDesk,
    images: Annotated[list[UploadFile], File()],
    model: Annotated[str, Form()],
) -> Response:
    query = replace(await run_in_threadpool(desk.identifier.query, model), similar=_SIMILAR)

    def answer(name: str, image: bytes) -> dict[str, Any]:
        found = asdict(desk.identifier.identify(query, name, image)) | {"picture": None}
        # What has crashed the decoder once is not tried again.
        with suppress(ImageError):
            if found["status"] != "failed":
                found["picture"] = data_uri(desk.identifier.thumbnail(query.version, image), "image/jpeg")
        return found

    # A form has an empty part for each of its file fields that was not used.
    found = await each_upload(request, [image for image in images if image.filename], answer)
    return await run_in_threadpool(_page, desk, model, found, str(query.version))


def _page(desk: Desk, chosen: str | None, found: list[dict[str, Any]], answered_by: str | None) -> Response:
    registry, known = desk.registry, {}
    names = [name for name in registry.names() if registry.production(name)]
    with suppress(InputError):
        chosen = chosen or (registry.model_name(None) if names else None)
    with suppress(ServiceError):
        sources = [like["source"] for answer in found for like in answer["similar"]]
        known = at_sources(desk.watcher.index(), sources) if sources else {}
    return page(
        "identify.html",
        models=list(dict.fromkeys(filter(None, [chosen, *names]))),
        answers=found,
        answered_by=answered_by,
        known=known,
        most_images=MOST_IMAGES,
        most_bytes=MOST_UPLOAD_BYTES,
    )
