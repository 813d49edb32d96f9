"""Renders templates, with every value escaped."""

from base64 import b64encode
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def data_uri(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("leafflow_tasks.reports"),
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
    return _templates().get_template(template).render(**values).encode()
