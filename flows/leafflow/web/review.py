"""Review: one specimen at a time beside examples, and the decisions on it."""

from typing import Annotated, Any, Literal
from urllib.parse import quote, unquote

from fastapi import APIRouter, BackgroundTasks, Form, Query, Request
from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import RedirectResponse, Response

from leafcore.errors import InputError, LeafflowError
from leafflow.web.rendering import HASH, TheDesk, address, catalogued, page
from leafflow_tasks.desk.browsing import QUEUES, count_open, next_case
from leafflow_tasks.desk.comparing import compare, prepare
from leafflow_tasks.desk.decisions import UNDETERMINED, Decision, Overtaken, decided_at
from leafflow_tasks.desk.desk import Desk
from leafflow_tasks.labels.review_table import UNDO

routes = APIRouter()
_CURATOR, _DECIDED = "leafflow-curator", "leafflow-decided"
_YEAR_SECONDS, _UNDOABLE = 365 * 86_400, 50

type Number = Annotated[int, Field(ge=0, lt=2**63)]


class Place(BaseModel):
    """Where the curator is: at an `image`, or beyond the case with that `rank` and `id` in a `queue`."""

    model_config = ConfigDict(str_strip_whitespace=True, allow_inf_nan=False)

    queue: Literal["conflicts", "doubts", "answers", ""] = ""
    image: str = Field("", pattern=f"{HASH}|^$")
    rank: float = -1
    id: Number = 0
    back: bool = False
    saved: Number = 0
    new_name: bool = False


class Entered(Place):
    """The form. The page offered the names `label` and `suggested`, and showed the note `noted`."""

    action: Literal["confirm", "accept", "correct", "undetermined", "reject", "note", "withdraw", "undo"]
    curator: str = Field("", max_length=100)
    seen: Number = 0
    recorded: str = ""
    label: str = ""
    suggested: str = ""
    name: str = Field("", max_length=300)
    notes: str = Field("", max_length=5000)
    noted: str = ""


@routes.get("/review")
def review(
    request: Request, desk: TheDesk, place: Annotated[Place, Query()], later: BackgroundTasks
) -> Response:
    return _show(request, desk, place, later)


@routes.post("/review")
def decide(
    request: Request, desk: TheDesk, form: Annotated[Entered, Form()], later: BackgroundTasks
) -> Response:
    """The answer comes only once the decision is in the workspace."""
    decided = _own_decisions(request)
    try:
        if not form.curator:
            raise InputError("give your name, which is stored with each decision")
        going_to = _undo(desk, form, decided) if form.action == "undo" else _store(desk, form, decided)
    except (LeafflowError, OSError) as error:
        status = 409 if isinstance(error, Overtaken) else 400 if isinstance(error, InputError) else 503
        response = _show(request, desk, form, later, status, problem=str(error), typed=form)
    else:
        response = RedirectResponse(address("/review", **going_to), 303)
    response.set_cookie(_DECIDED, ".".join(map(str, decided[-_UNDOABLE:])), httponly=True)
    response.set_cookie(_CURATOR, quote(form.curator, safe=""), _YEAR_SECONDS, httponly=True)
    return response


def _own_decisions(request: Request) -> list[int]:
    """The `sequence` of those that this browser has made, for undoing them in turn."""
    return [int(it) for it in request.cookies.get(_DECIDED, "").split(".") if it.isdecimal() and len(it) < 19]


def _undo(desk: Desk, form: Entered, decided: list[int]) -> dict[str, Any]:
    if not decided:
        raise InputError("there is nothing to undo")
    try:
        saved = desk.watcher.undo(decided[-1], form.curator)
    except InputError:
        # It never will be, and must not stand in the way of earlier ones.
        decided.pop()
        raise
    undone = decided_at(desk.watcher.index(), decided.pop())
    return {"queue": form.queue, "image": undone and undone["sha256"], "saved": saved}


def _store(desk: Desk, form: Entered, decided: list[int]) -> dict[str, Any]:
    written = {
        "confirm": form.label,
        "accept": form.suggested,
        "correct": form.name,
        "undetermined": UNDETERMINED,
        "withdraw": UNDO,
    }.get(form.action)
    rejected = form.suggested if form.action == "reject" else None
    notes = form.notes if form.notes != form.noted else None
    if not form.image or not (written or rejected or (form.action == "note" and notes is not None)):
        raise InputError("the note has not changed" if form.action == "note" else "type a name first")
    offered = form.action in ("confirm", "accept")
    decision = Decision(
        form.image, form.curator, form.seen, form.recorded or None, written, offered, rejected, notes
    )
    names = desk.watcher.index().contents.known.names
    decided.append(saved := desk.watcher.decide(decision))
    stored = decided_at(desk.watcher.index(), saved) if form.action == "correct" else None
    is_new = stored and stored["name"] and stored["name"] not in names
    stays = not form.queue or form.action in ("note", "withdraw")
    where = {"image": form.image} if stays else {"rank": repr(form.rank), "id": form.id}
    return {"queue": form.queue, **where, "saved": saved, "new_name": is_new and 1}


def _show(
    request: Request,
    desk: Desk,
    place: Place,
    later: BackgroundTasks,
    status: int = 200,
    problem: str | None = None,
    typed: Entered | None = None,
) -> Response:
    is_arriving = place.rank < 0 and not place.saved and not problem
    index = desk.watcher.index(fresh=is_arriving)
    waiting, queue = count_open(index), place.queue
    if not queue and not place.image:
        queue = next((name for name in QUEUES if waiting[name]), "doubts")
    comparison = case = None
    if place.image:
        case = next(
            (it for it in index.about("cases", place.image) if it["queue"] == (queue or it["queue"])), None
        )
        comparison = compare(desk, index, catalogued(index, place.image), case)
    elif queue and (case := next_case(index, queue, (place.rank, place.id), place.back)):
        comparison = compare(desk, index, catalogued(index, case["sha256"]), case)
    following = next_case(index, queue, (case["rank"], case["id"])) if queue and case else None
    if following:
        later.add_task(prepare, desk, index, following)
    return page(
        "review.html",
        status,
        desk=desk,
        contents=index.contents,
        queue=queue,
        waiting=waiting,
        case=case,
        following=following,
        it=comparison,
        saved=decided_at(index, place.saved) if place.saved else None,
        new_name=place.new_name,
        problem=problem,
        typed=typed,
        curator=typed.curator if typed else unquote(request.cookies.get(_CURATOR, "")),
        can_undo=bool(_own_decisions(request)),
    )
