"""Opens a table's Delta log, on a disk or in S3, and tries again what fails."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from urllib.parse import quote

from deltalake import DeltaTable, Schema
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.transaction import create_table_with_add_actions

from leafcore.errors import InputError, ServiceError
from leafflow_tasks.storage import disk_log
from leafflow_tasks.storage.disk_log import HINT, LOG
from leafflow_tasks.storage.local import LocalPath
from leafflow_tasks.storage.location import Location, as_cause
from leafflow_tasks.storage.retries import patience, retried

_LOCAL_PATIENCE = 5
# Delta gives S3's answer only as text.
_REFUSAL = re.compile(r"\b(400 Bad Request|401 Unauthorized|403 Forbidden)\b(?:.*<Code>(\w+)</Code>)?", re.S)
_PASSING = "RequestTimeout", "IncompleteBody"
_SYSTEM_ERROR = re.compile(r"\(os error (\d+)\)|Os \{ code: (\d+)")

type Action[Result] = Callable[[DeltaTable | None], Result]


class DeltaLog:
    """An action is given the latest log, or None if there is none. It is called again if it fails."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._uri = location.uri if isinstance(location, LocalPath) else quote(location.uri, safe=":/")
        self._hint = location / LOG / HINT
        self._options: dict[str, str] = {}
        self._opened: DeltaTable | None = None

    def read[Result](self, action: Action[Result]) -> Result:
        return self._use(action, writes=False)

    def change[Result](self, action: Action[Result]) -> Result:
        self._location.check_writers()
        return self._use(action, writes=True)

    def torn_commits(self) -> Sequence[Location]:
        return disk_log.torn_commits(self._location.path) if isinstance(self._location, LocalPath) else []

    def begin(self, schema: Schema, additions: list[Any], **terms: Any) -> None:
        """The first commit, for an action of `change` that was given no log."""
        create_table_with_add_actions(
            self._uri, schema, additions, "error", storage_options=self._options, **terms
        )

    def _use[Result](self, action: Action[Result], writes: bool) -> Result:
        def attempt() -> Result:
            is_fresh = self._opened is None
            try:
                with self._access(writes) as options:
                    return action(self._latest(options))
            except BaseException as error:
                # It may hold a commit that will be undone, or keys that have expired.
                self._opened = None
                if isinstance(error, Exception) and _from_delta(error):
                    self._diagnose(error, is_fresh)
                raise

        try:
            # A disk has no outages, only other writers.
            with patience(_LOCAL_PATIENCE) if isinstance(self._location, LocalPath) else nullcontext():
                return retried(attempt, _from_delta)
        except (DeltaError, OSError) as error:
            if not _from_delta(error):
                raise
            raise ServiceError(
                f"{self._location}: its log cannot be used ({as_cause(error)}); check the storage"
            ) from None

    def _access(self, writes: bool) -> AbstractContextManager[dict[str, str]]:
        if isinstance(self._location, LocalPath):
            return (disk_log.writing if writes else disk_log.reading)(self._location.path)
        from leafflow_tasks.storage.s3 import S3Path

        return nullcontext(S3Path(self._location.uri).delta_options())

    def _latest(self, options: dict[str, str]) -> DeltaTable | None:
        if self._opened is not None and options == self._options:
            self._opened.update_incremental()
            return self._opened
        self._opened, self._options = None, options
        if isinstance(self._location, LocalPath) and not self._location.children():
            return None
        try:
            self._opened = DeltaTable(self._uri, storage_options=options)
        except TableNotFoundError:
            return None
        except (DeltaError, OSError) as error:
            if not self._lacks_hint(error) or self._hint.parent.children():
                raise
        return self._opened

    def _lacks_hint(self, error: Exception) -> bool:
        """Under a policy for one prefix S3 says "forbidden" of a missing key, and Delta asks for this one."""
        return HINT in str(error) and "403 Forbidden" in str(error) and self._hint.entry() is None

    def _diagnose(self, error: Exception, is_fresh: bool) -> None:
        """Raise what will not pass, and mend what can be mended before the next attempt."""
        if isinstance(self._location, LocalPath):
            if number := _SYSTEM_ERROR.search(str(error)):
                code = int(number[1] or number[2])
                raise OSError(code, os.strerror(code), self._location.uri) from error
            if not isinstance(error, CommitFailedError):
                disk_log.repair(self._location.path)
        elif self._lacks_hint(error):
            # Delta then lists the log, as it does when there is none.
            self._hint.create(b"")
        elif is_fresh and (refusal := _REFUSAL.search(str(error))) and refusal[2] not in _PASSING:
            # The rest of S3's answer may quote a key.
            raise InputError(
                f"{self._location}: S3 refused the request ({refusal[2] or refusal[1]}); "
                "check the credentials, and that they may list, read, write and delete there"
            ) from None


def _from_delta(error: Exception) -> bool:
    """Delta's storage errors are OSErrors with no number."""
    return isinstance(error, DeltaError) or (isinstance(error, OSError) and error.errno is None)
