"""What a run shows in the Prefect UI, and the events that it emits."""

import re
from collections.abc import Callable, Iterable, Sequence
from html import unescape
from typing import Any
from urllib.parse import quote, urlencode

import httpx
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event
from prefect.exceptions import PrefectException

_ROWS = 200
# The UI makes a link of what looks like an address even after decoding, unless a part of it is code.
_MARKUP = re.compile(r"(?P<address>(www\.|https?://|@(?=[\w-]+\.\w))+)|[^\w ,;%()/=+-]|_", re.I)


def best_effort(action: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """A server that cannot take an artifact just now must not cost hours of work."""
    try:
        return action(*arguments, **options)
    except httpx.HTTPError, PrefectException:
        return None


def text(value: object) -> str:
    """Markdown that shows `value` as it is. Character references cannot start a tag, link or table cell."""
    return _MARKUP.sub(
        lambda found: f"`{found[0]}`" if found["address"] else f"&#{ord(found[0])};",
        " ".join(str(value).split()),
    )


def link(words: str, desk: str, path: str, **parameters: str) -> str:
    """To a page of the curator's desk, whose address is `desk`. It never holds the token.

    >>> link("Failed", "http://desk", "/browse", collection="a b")
    '[Failed](http://desk/browse?collection=a+b)'
    """
    return f"[{words}]({desk}{quote(path)}{'?' * bool(parameters)}{urlencode(parameters)})"


def report_link(desk: str, report: str) -> str:
    return f"{link('Report', desk, '/reports/' + report.rpartition('/')[2])}: {text(report)}"


def key_for(words: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", words.lower()).strip("-")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(text, row)) + " |" for row in rows]
    more = f"\n\nAnd {len(lines) - _ROWS:,} more." if len(lines) > _ROWS else ""
    return (
        "\n".join(["| " + " | ".join(headings) + " |", "|" + "---|" * len(headings), *lines[:_ROWS]]) + more
    )


def show(kind: str, subject: str, title: str, *paragraphs: str) -> None:
    """The key holds `subject`, so that the UI keeps a history for each collection and model."""
    key = key_for(f"{kind}-{subject}")
    best_effort(
        create_markdown_artifact,
        "\n\n".join([f"## {title}", *paragraphs]),
        key=key,
        description=unescape(title),
    )


def announce(event: str, kind: str, name: str, **payload: object) -> None:
    """Emit `leafflow.<event>` about the resource `leafflow.<kind>.<name>`."""
    resource = {"prefect.resource.id": f"leafflow.{kind}.{name}", "prefect.resource.name": name}
    emit_event(f"leafflow.{event}", resource, payload=payload)
