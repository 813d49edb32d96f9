"""Renders templates, with every value escaped."""

from base64 import b64encode
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def data_uri(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


@cache
def templates(*packages: str) -> Environment:
    """Those of the reports, and those of other `packages` that build on them."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, "leafflow_tasks.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: dict[str, Any] = {
        "percent": lambda share, digits=1: f"{share:.{digits}%}",
        "number": lambda count: f"{count:,}",
        "file_name": lambda source: source.rpartition("/")[2],
    }
    environment.filters.update(filters)
    return environment


def render(template: str, **values: Any) -> bytes:
    return templates().get_template(template).render(**values).encode()
