"""Settings: flags, then LEAFFLOW_* variables, then leafflow.toml in the current folder."""

import os
import re
import sys
import tomllib
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from leafcore.errors import InputError, first_problem, suggest
from leafflow_tasks.storage.access import AMAZON, Access, Sources, covers
from leafflow_tasks.storage.uris import printable

FILE = "leafflow.toml"
DESK_PORT = 4300
_PREFIX = "LEAFFLOW_"
# A login before the host, or the query of a signed URL.
_CREDENTIAL = re.compile(r"://([^/]*|[^/]*:.*)@|://.*[?&][\w-]*(signature|credential|token|key)\w*=", re.I)


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Intake(_Strict):
    """What to ingest. What is left out stays as the collection remembers it, and "" forgets it.

    One table of `labels` is laid over those that the collection has. A list is all of them, the lowest first.
    `leaves` also finds the single leaves of its sheets, and is not remembered.
    """

    source: str
    collection: str | None = None
    recipe: str | None = None
    labels: str | list[str] | None = None
    pattern: str | None = None
    masks: str | None = None
    folder_labels: Literal["auto", "off"] | int | None = None
    leaves: bool = False

    @field_validator("folder_labels", mode="before")
    @classmethod
    def _as_typed(cls, value: object) -> object:
        text = str(value).strip().lower() or "auto"
        if value is None or text in ("auto", "off"):
            return None if value is None else text
        if not text.isdecimal() or not int(text):
            raise ValueError('give "auto", "off", or a depth, which is 1 for the folders in the source')
        return int(text)

    @property
    def files(self) -> list[str]:
        """All that it names on a disk or in S3."""
        tables = self.labels if isinstance(self.labels, list) else [self.labels]
        return [path for path in (self.source, *tables, self.masks) if path]


class Scheduled(Intake):
    """A collection that `serve` looks after."""

    cron: str | None = None
    timezone: str | None = None


class SourceAccess(_Strict):
    """How a bucket or prefix is reached. Its keys stay in an AWS profile, on each machine that reads it."""

    profile: str | None = Field(None, min_length=1)
    endpoint: str | None = None
    region: str | None = Field(None, pattern=r"^[A-Za-z0-9_.-]+$")
    anonymous: bool = False
    requester_pays: bool = False

    @field_validator("endpoint")
    @classmethod
    def _is_server(cls, value: str | None) -> str | None:
        if value not in (None, AMAZON) and not re.fullmatch(r"https?://[^/\s]\S*", value or ""):
            raise ValueError(f'give an https:// or http:// URL, or "{AMAZON}" for Amazon itself')
        return value

    @model_validator(mode="after")
    def _has_one_identity(self) -> Self:
        if self.anonymous and (self.profile or self.requester_pays):
            raise ValueError("anonymous access has no profile and cannot pay; remove one of them")
        return self


class Settings(_Strict):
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
    checklist: str | None = None
    min_precision: float = Field(0.95, ge=0, le=1)
    ui_url: str | None = None
    collections: dict[str, Scheduled] = {}
    sources: dict[str, SourceAccess] = {}

    @field_validator("ui_url")
    @classmethod
    def _is_origin(cls, value: str | None) -> str | None:
        if value is None:
            return None
        if not re.fullmatch(
            r"https?://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d+)?", url := value.strip().rstrip("/").lower()
        ):
            raise ValueError('give a scheme and a host with no path, as in "https://desk.example.org"')
        return url

    @field_validator("sources", mode="before")
    @classmethod
    def _named_by_url(cls, value: object, info: ValidationInfo) -> object:
        """Before their contents, whose errors would show a name that holds a key."""
        if not isinstance(value, dict):
            return value
        tables = {}
        for name, table in value.items():
            if not re.fullmatch(r"s3://[\w.-]+(/.*)?", name) or _CREDENTIAL.search(name):
                raise ValueError(
                    'name each table by a URL with no key in it, as in [sources."s3://BUCKET/PREFIX"]'
                )
            if (prefix := name.rstrip("/").removesuffix("/*")) in tables:
                raise ValueError(f"{prefix} has two tables; keep one")
            if covers(prefix, re.sub("^S3:", "s3:", info.data.get("workspace", ""))):
                raise ValueError(
                    f"{prefix} holds the workspace, which takes the usual AWS settings; narrow it"
                )
            tables[prefix] = table
        return tables

    @property
    def desk_url(self) -> str:
        return self.ui_url or f"http://127.0.0.1:{DESK_PORT}"

    @property
    def access(self) -> Sources:
        return {prefix: Access(**table.model_dump()) for prefix, table in self.sources.items()}


class _Layers(BaseSettings, Settings):
    """Apart from Settings, so that a flow's parameters mean the same wherever it runs."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, enable_decoding=False)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # Its own source for TOML refuses the byte order mark that Windows editors write.
        return init_settings, env_settings, InitSettingsSource(settings_cls, _from_file())


def load_settings(**flags: Any) -> Settings:
    """The settings in force. A flag that is None was not given.

    >>> load_settings(rank="genus", seed=None).rank
    'genus'
    """
    given = {name: value for name, value in flags.items() if value is not None}

    def as_written(place: Sequence[str]) -> str:
        if place[0] in given:
            return f"--{place[0].replace('_', '-')}"
        variable = _PREFIX + place[0].upper()
        return variable if os.environ.get(variable) else f"{'.'.join(place)} in {FILE}"

    _mention_mistyped_variables()
    check_parameters(given, as_written)
    try:
        settings = Settings(**_Layers(**given).model_dump(exclude_unset=True))
    except ValidationError as error:
        place, cause = first_problem(error, _unknown)
        raise InputError(f"{as_written(place)}: {cause}") from None
    check_parameters(settings, as_written)
    return settings


def _unknown(place: list[str]) -> str:
    if place[1:] and place[-1] in Settings.model_fields:
        return "this is for all collections; move it above the first [table]"
    if re.search("key|secret|token|password", place[-1], re.I):
        return "keys are never settings; put them in an AWS profile, or in the AWS_ variables"
    if place[-1] in SourceAccess.model_fields:
        return 'this is for a source in S3; move it to a table [sources."s3://BUCKET/PREFIX"]'
    table = Settings if not place[1:] else SourceAccess if place[0] == "sources" else Scheduled
    return f"unknown setting; {suggest(place[-1], table.model_fields)}"


def check_parameters(
    value: object, spell: Callable[[Sequence[str]], str] = ".".join, place: Sequence[str] = ()
) -> None:
    """Prefect stores a flow's parameters and shows them, so each must be valid text that holds no secret."""
    if isinstance(value, str) and _CREDENTIAL.search(value):
        raise InputError(
            f"{spell(place)}: a URL must not hold a password or key; "
            "S3 keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    if isinstance(value, str) and printable(value) != value:
        raise InputError(f"{spell(place)}: {printable(value)} is not valid UTF-8; change it")
    if isinstance(value, list):
        for item in value:
            check_parameters(item, spell, place)
    if isinstance(value, dict | BaseModel):
        for key, item in dict(value).items():
            check_parameters(item, spell, [*place, key])


def _mention_mistyped_variables() -> None:
    """Kubernetes' variables, for one, may share the prefix, so only near misses are mentioned."""
    given = {name.removeprefix(_PREFIX).lower() for name in os.environ if name.startswith(_PREFIX)}
    for name in given - Settings.model_fields.keys():
        for meant in get_close_matches(name, Settings.model_fields, n=1, cutoff=0.85):
            advice = f"did you mean {_PREFIX}{meant.upper()}?"
            print(f"warning: {_PREFIX}{name.upper()} is no setting; {advice}", file=sys.stderr)


def _from_file() -> dict[str, Any]:
    try:
        return tomllib.loads(Path(FILE).read_text(encoding="utf-8-sig")) if Path(FILE).is_file() else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        escape = "hex value" in str(error) or "Unescaped" in str(error)
        advice = "; put a path with backslashes in single quotes" if escape else ""
        raise InputError(f"{FILE} is not valid TOML in UTF-8: {error}{advice}") from error
