"""Settings: flags, then LEAFFLOW_* variables, then leafflow.toml in the current folder."""

import os
import re
import sys
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from leafcore.errors import InputError, suggest

FILE = "leafflow.toml"
_PREFIX = "LEAFFLOW_"
# A login before the host, or the query of a signed URL.
_CREDENTIAL = re.compile(r"://([^/]*|[^/]*:.*)@|://.*[?&][\w-]*(signature|credential|token|key)\w*=", re.I)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Intake(_Table):
    """What to ingest. What is left out stays as the collection remembers it, and "" forgets it."""

    source: str
    collection: str | None = None
    recipe: str | None = None
    labels: str | None = None
    pattern: str | None = None
    masks: str | None = None


class Scheduled(Intake):
    """A collection that `serve` looks after."""

    cron: str | None = None
    timezone: str | None = None


class Settings(_Table):
    """docs/operations.md describes each. None of them is a secret, as they become flow parameters."""

    workspace: str = Field("leafflow-workspace", min_length=1)
    scheduler: str | None = None
    workers: int | None = Field(None, ge=1)
    patience: float = Field(600, gt=0)
    image_timeout: float = Field(300, gt=0)
    max_failed_share: float = Field(0.5, ge=0, le=1)
    recipe: str | None = None
    rank: Literal["species", "genus", "family"] = "species"
    synonyms: str | None = None
    hold_out: str | None = None
    min_specimens: int = Field(3, ge=2)
    seed: int = Field(0, ge=0, lt=2**32)
    tolerance: float = Field(0.01, ge=0, le=1)
    model: str | None = None
    keep_known: float = Field(0.95, gt=0, le=1)
    collections: dict[str, Scheduled] = {}


def load_settings(**flags: Any) -> Settings:
    """A flag that is None was not given."""
    given = {name: value for name, value in flags.items() if value is not None}
    layers = {
        "--{flag}": given,
        _PREFIX + "{variable}": _from_environment(),
        "{name} in " + FILE: _from_file(),
    }
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for origin, layer in reversed(layers.items()):
        values |= layer
        origins |= dict.fromkeys(layer, origin)
    for key, value in values.items():
        refuse_credentials(value, key, origins[key])
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        place = [str(part) for part in first["loc"]]
        cause = _unknown(place) if first["type"] == "extra_forbidden" else first["msg"]
        raise InputError(f"{_spelt('.'.join(place), origins[place[0]])}: {cause}") from None


def _spelt(name: str, origin: str) -> str:
    """A setting as the user wrote it."""
    return origin.format(name=name, flag=name.replace("_", "-"), variable=name.upper())


def _unknown(place: list[str]) -> str:
    if place[1:] and place[-1] in Settings.model_fields:
        return "this is for all collections; move it above the first [table]"
    return f"unknown setting; {suggest(place[-1], (Scheduled if place[1:] else Settings).model_fields)}"


def refuse_credentials(value: object, name: str = "", origin: str = "{name}") -> None:
    """Prefect stores a flow's parameters and shows them, so none may be a URL that holds a secret."""
    if isinstance(value, str) and _CREDENTIAL.search(value):
        raise InputError(
            f"{_spelt(name, origin)}: a URL must not hold a password or key; "
            "S3 keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    if isinstance(value, list):
        for item in value:
            refuse_credentials(item, name, origin)
    if isinstance(value, dict | BaseModel):
        for key, item in dict(value).items():
            refuse_credentials(item, key, origin)


def _from_environment() -> dict[str, str]:
    given = {
        name.removeprefix(_PREFIX).lower(): value
        for name, value in os.environ.items()
        if name.startswith(_PREFIX)
    }
    for name in given.keys() - Settings.model_fields.keys():
        # Kubernetes' variables, for one, may share the prefix, so only near misses are mentioned.
        for meant in get_close_matches(name, Settings.model_fields, n=1, cutoff=0.85):
            print(
                f"warning: {_PREFIX}{name.upper()} is no setting; did you mean {_PREFIX}{meant.upper()}?",
                file=sys.stderr,
            )
    return {name: value for name, value in given.items() if value and name in Settings.model_fields}


def _from_file() -> dict[str, Any]:
    try:
        return tomllib.loads(Path(FILE).read_text(encoding="utf-8-sig")) if os.path.isfile(FILE) else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        escape = "hex value" in str(error) or "Unescaped" in str(error)
        advice = "; put a path with backslashes in single quotes" if escape else ""
        raise InputError(f"{FILE} is not valid TOML in UTF-8: {error}{advice}") from error
