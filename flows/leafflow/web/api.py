"""The HTTP API: identify, the models, and a health check."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, File, HTTPException, Query, Request, Response, UploadFile
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer

from leafcore.errors import InputError, ModelError
from leafcore.model.answers import Identification
from leafflow.web.guard import MOST_UPLOAD_BYTES
from leafflow.web.rendering import TheDesk
from leafflow_tasks.desk.desk import DECODING_SECONDS

MOST_IMAGES = 64
DESCRIPTION = f"""Names the species in images of leaves and herbarium sheets.

A request may have {MOST_IMAGES} images and {MOST_UPLOAD_BYTES // 10**6} MB. An image that cannot be read,
or takes over {DECODING_SECONDS} s, has the status `failed`, and costs the others nothing.
Uploads are not kept."""


@dataclass(frozen=True)
class Refusal:
    error: str


@dataclass(frozen=True)
class Health:
    """`model` is the version that answers a request which names none. It is null if there is none."""

    status: str
    model: str | None


@dataclass(frozen=True)
class ModelSummary:
    model: str
    version: int
    aliases: list[str]
    classifier: str
    accuracy: float
    species: int
    images: int
    created: str
    uri: str


routes = APIRouter(
    prefix="/api",
    # The guard checks the token. This puts it in the description.
    dependencies=[Depends(HTTPBearer(auto_error=False))],
    responses={"4XX": {"model": Refusal}, "503": {"model": Refusal}},
    generate_unique_id_function=lambda route: route.name,
)


async def each_upload[Result](
    request: Request, images: list[UploadFile], work: Callable[[str, bytes], Result]
) -> list[Result]:
    """One at a time, so that a large request takes turns with the others, and only one is in memory."""
    if len(images) > MOST_IMAGES:
        raise HTTPException(413, f"a request may have {MOST_IMAGES} images at most; send them in parts")

    def read_and_work(number: int, image: UploadFile) -> Result:
        return work(image.filename or f"image {number}", image.file.read())

    return [
        await asyncio.wrap_future(request.app.state.uploads.submit(read_and_work, number, image))
        for number, image in enumerate(images)
    ]


@routes.post("/identify")
async def identify(
    request: Request,
    response: Response,
    desk: TheDesk,
    images: Annotated[list[UploadFile], File(description="One or more image files.")],
    model: Annotated[
        str | None, Query(description="NAME@ALIAS or NAME@VERSION. By default, production.")
    ] = None,
    top: Annotated[int, Query(ge=1, le=1000, description="How many species to rank.")] = 5,
    similar: Annotated[int, Query(ge=0, le=100, description="How many similar training images to list.")] = 3,
    keep_known: Annotated[
        float | None, Query(gt=0, le=1, description="The share of known leaves not called unknown.")
    ] = None,
) -> list[Identification]:
    """An answer for each image, in order, as `leafflow identify --json` prints them.

    The header `Leafflow-Model` names the version that gave them.
    """
    query = await run_in_threadpool(desk.identifier.query, model or desk.options.model)
    query = replace(query, top=top, similar=similar, keep_known=keep_known or query.keep_known)
    response.headers["Leafflow-Model"] = str(query.version)
    return await each_upload(request, images, partial(desk.identifier.identify, query))


@routes.get("/models")
def list_models(desk: TheDesk) -> list[ModelSummary]:
    """Every version of every model, as `leafflow models list --json` prints them."""
    return [ModelSummary(**summary) for summary in desk.registry.summaries()]


@routes.get("/models/{reference}")
def show_model(desk: TheDesk, reference: str) -> dict[str, Any]:
    """The card of NAME, NAME@ALIAS or NAME@VERSION, as `leafflow models show --json` prints it."""
    return desk.registry.show(desk.registry.resolve(reference))


@routes.get("/health")
def health(desk: TheDesk) -> Health:
    """200 if the workspace's storage answers, and otherwise 503."""
    try:
        return Health("ok", str(desk.identifier.query(desk.options.model).version))
    except InputError, ModelError:
        desk.registry.names()
        return Health("ok", None)
