"""The one folder or S3 prefix that holds all that leafflow writes."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from leafcore.errors import InputError, LeafflowError
from leafflow_tasks.storage.location import Location
from leafflow_tasks.storage.retries import patience
from leafflow_tasks.storage.uris import locate

FORMAT = 2
MARKER = "leafflow-workspace.json"
_MARK = json.dumps({"format": FORMAT}).encode()


@dataclass(frozen=True)
class Workspace:
    root: Location

    @classmethod
    def create(cls, uri: str) -> Workspace:
        """Open a workspace, making it first if need be."""
        root = locate(uri)
        if MARKER not in root.children():
            if root.entry() is not None:
                raise InputError(f"{root} is a file; --workspace takes a folder or an s3:// prefix")
            (root / MARKER).create(_MARK)
        workspace = cls.open(uri)
        # Now, and not at the first commit of a long run.
        root.check_writers()
        workspace.upgrade()
        return workspace

    @classmethod
    def open(cls, uri: str) -> Workspace:
        root = locate(uri)
        try:
            stored_format = int(json.loads((root / MARKER).read())["format"])
        except FileNotFoundError, NotADirectoryError:
            root.children()  # Names a mistyped bucket.
            raise InputError(
                f"{root} is not a workspace yet; run `leafflow run SOURCE` first, or give --workspace"
            ) from None
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
            raise InputError(f"{root / MARKER} is damaged; restore it from a backup") from error
        if stored_format > FORMAT:
            raise InputError(f"{root} comes from a newer release (format {stored_format}); upgrade leafflow")
        return cls(root)

    @classmethod
    def open_or_empty(cls, uri: str) -> Workspace:
        """One that has not been made yet reads as empty, and is not made."""
        root = locate(uri)
        return cls.open(uri) if MARKER in root.children() or root.entry() else cls(root)

    def upgrade(self) -> None:
        """Before writing what earlier releases would misread. Format 1 is read as it is."""
        if (self.root / MARKER).read() != _MARK:
            (self.root / MARKER).write(_MARK)

    @property
    def copies(self) -> Location:
        """Saves searching for near-duplicates again. It can be deleted."""
        return self.root / "copies.json"

    def tables_by_content(self) -> list[Location]:
        """Those of features, and of what has been read from sheets. Each has the column `sha256`."""
        folders = self.root / "features", self.root / "sheets"
        return [folder / name for folder in folders for name in folder.children()]

    @property
    def scratch_root(self) -> Location:
        return self.root / "scratch"

    @contextmanager
    def scratch(self) -> Iterator[Location]:
        """A folder that the flow and its workers share for one run."""
        folder = self.scratch_root / uuid.uuid4().hex
        try:
            yield folder
        finally:
            # What cannot be removed now is left to `leafflow compact`, and must not hide the run's own error.
            with suppress(OSError, LeafflowError), patience(0):
                folder.remove()

    def model_report(self, name: str, version: int) -> Location:
        return self.root / f"reports/model-{name}-{version}.html"

    def new_report(self, kind: str, suffix: str = ".html") -> Location:
        return self.root / f"reports/{kind}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}{suffix}"
