"""S3 as a Location.

It holds what s3fs lacks: keys that are never patterns, a content's own ETag, listing page by page, creating
once, and asking for no more than a policy for one prefix allows.
"""

import errno
import io
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import batched
from pathlib import Path
from typing import Any, BinaryIO, Self

import botocore.exceptions
import fsspec.asyn

from leafcore.errors import InputError
from leafflow_tasks.storage import s3_errors
from leafflow_tasks.storage.access import access_to
from leafflow_tasks.storage.location import Entry, Location
from leafflow_tasks.storage.s3_client import Client, client_for

_CHUNK = 1 << 20
_DELETES_AT_ONCE = 1000
_ADVICE = "check its policy, or set its profile or requester_pays under [sources] in leafflow.toml"


class S3Path(Location):
    """Any fault that is not about the object itself is retried, and then raised as ServiceError."""

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.uri.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return type(self)(self.uri.rpartition("/")[0]) if self._key else self

    def read_stamped(self) -> tuple[bytes, str]:
        stamp = self._copy_into(content := io.BytesIO())
        return content.getvalue(), stamp

    def read_parts[Result](self, read: Callable[[BinaryIO], Result]) -> Result:
        def attempt() -> Result:
            with self._client.files.open(self.uri, "rb", cache_type="none") as stream:
                return read(stream)

        return self._attempt(attempt)

    def _copy_into(self, stream: BinaryIO) -> str:
        """Returns the stamp. s3fs's own read gives none, and holds the content twice."""

        async def drain(body: Any) -> None:
            async with body:
                while chunk := await body.read(_CHUNK):
                    stream.write(chunk)

        def attempt() -> str:
            stream.seek(0)
            stream.truncate()
            answer = self._client.files.call_s3("get_object", Bucket=self._bucket, Key=self._key)
            fsspec.asyn.sync(self._client.files.loop, drain, answer["Body"])
            return _stamp(answer)

        try:
            return self._attempt(attempt)
        except PermissionError:
            if self._is_absent():
                raise s3_errors.missing(self.uri) from None
            raise

    def write(self, content: bytes) -> None:
        self._call("put_object", Key=self._key, Body=content)

    def create(self, content: bytes) -> bool:
        self.parent.check_writers()
        return self._create(content)

    def check_writers(self) -> None:
        """It asks once for each bucket, by creating one small object twice."""
        if self._bucket in (checked := self._attempt(lambda: self._client).checked_buckets):
            return
        probe = self / f".{uuid.uuid4().hex}.part"
        try:
            is_safe = probe._create(b"first") and not probe._create(b"second")
        except NotImplementedError:
            is_safe = False
        except PermissionError:
            raise PermissionError(errno.EACCES, "S3 refused to write (AccessDenied)", self.uri) from None
        with suppress(PermissionError):
            probe._call("delete_object", Key=probe._key)
        if not is_safe:
            raise InputError(
                f"{self.uri}: this S3 server does not honour If-None-Match, so writers would overwrite each "
                "other; upgrade it, or keep the workspace elsewhere"
            )
        checked.add(self._bucket)

    def _create(self, content: bytes) -> bool:
        # Servers refuse in different ways, and a retry may meet our own first attempt. A token settles both.
        token = {"writer": uuid.uuid4().hex}

        def attempt() -> bool:
            where = {"Bucket": self._bucket, "Key": self._key}
            try:
                self._client.files.call_s3(
                    "put_object", **where, Body=content, IfNoneMatch="*", Metadata=token
                )
            except OSError as refusal:
                if s3_errors.answer(refusal).status == 501:
                    raise NotImplementedError from None
                try:
                    metadata = self._client.files.call_s3("head_object", **where)["Metadata"]
                except FileNotFoundError, PermissionError:
                    raise refusal from refusal.__cause__
                return token["writer"] in metadata.values()
            return True

        return self._attempt(attempt)

    @contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, "staged").open("wb") as stream:
                yield stream
            self._attempt(lambda: self._client.files.put_file(str(Path(folder, "staged")), self.uri))

    def exists(self) -> bool:
        return bool(self.entry() or next(self._pages(MaxKeys=1)).get("Contents"))

    def entry(self) -> Entry | None:
        if not self._key:
            return None
        try:
            head = self._call("head_object", Key=self._key)
        except FileNotFoundError:
            return None
        except PermissionError:
            if self._is_absent():
                return None
            raise InputError(f"{self.uri}: S3 refused access; {_ADVICE}") from None
        if head.get("ContentType") in ("httpd/unix-directory", "application/x-directory"):
            return None
        return Entry(self.name, head["ContentLength"], _stamp(head), head["LastModified"].timestamp())

    def children(self) -> list[str]:
        names: list[str] = []
        for page in self._pages(Delimiter="/"):
            names += [item["Key"] for item in page.get("Contents", ())]
            names += [item["Prefix"].rstrip("/") for item in page.get("CommonPrefixes", ())]
        return [name for full in names if (name := full[len(self._prefix) :])]

    def walk(self) -> Iterator[Entry]:
        start = len(self._prefix)
        for page in self._pages():
            for item in page.get("Contents", ()):
                if not item["Key"].endswith("/"):
                    yield Entry(
                        item["Key"][start:], item["Size"], _stamp(item), item["LastModified"].timestamp()
                    )

    def remove(self) -> None:
        for some in batched(self.walk(), _DELETES_AT_ONCE, strict=False):
            self._delete([self._prefix + entry.path for entry in some])
        try:
            self._delete([self._key])
        except PermissionError:
            # A folder's own name may lie outside what the policy allows.
            if self.entry():
                raise

    def _delete(self, keys: list[str]) -> None:
        """S3 answers 200, and lists the keys that it kept. Only those are tried again."""
        kept = {"Key": keys[0]}

        def attempt() -> None:
            nonlocal keys, kept
            wanted = {"Objects": [{"Key": key} for key in keys], "Quiet": True}
            answer = self._client.files.call_s3("delete_objects", Bucket=self._bucket, Delete=wanted)
            if failed := [error for error in answer.get("Errors", ()) if error["Code"] != "NoSuchKey"]:
                keys, kept = [error["Key"] for error in failed], failed[0]
                raise OSError from botocore.exceptions.ClientError({"Error": kept}, "DeleteObjects")

        s3_errors.attempt(attempt, lambda: f"s3://{self._bucket}/{kept['Key']}")

    def delta_options(self) -> dict[str, str]:
        """The same identity and server, spelt out for Delta's own S3 client."""
        return self._attempt(lambda: self._client.delta_options(self._bucket, self._prefix))

    @contextmanager
    def as_local(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            local = Path(folder, self.name)
            if self.entry():
                self.fetch(local)
            for entry in () if local.exists() else self.walk():
                if ".." not in entry.path.split("/"):
                    (self / entry.path).fetch(local / entry.path.lstrip("/"))
            if not local.exists():
                raise s3_errors.missing(self.uri)
            yield local

    def fetch(self, spare: Path) -> Path:
        spare.parent.mkdir(parents=True, exist_ok=True)
        with spare.open("wb") as stream:
            self._copy_into(stream)
        return spare

    @property
    def _client(self) -> Client:
        return client_for(access_to(self.uri))

    @property
    def _bucket(self) -> str:
        return self.uri.split("/")[2]

    @property
    def _key(self) -> str:
        return self.uri[len("s3://") :].partition("/")[2]

    @property
    def _prefix(self) -> str:
        return f"{self._key}/" if self._key else ""

    def _is_absent(self) -> bool:
        """S3 says "forbidden" of a missing key, unless the whole bucket may be listed. A listing tells."""
        with suppress(PermissionError):
            first = self._call("list_objects_v2", Prefix=self._key, MaxKeys=1).get("Contents", ())
            return all(item["Key"] != self._key for item in first)
        # A policy for scans/* says nothing of scans, which is then a folder.
        with suppress(PermissionError):
            self._call("list_objects_v2", Prefix=self._prefix, MaxKeys=1)
            return True
        return False

    def _pages(self, **options: object) -> Iterator[dict[str, Any]]:
        """Page by page, since s3fs's own listing holds a dictionary for every object at once."""
        while True:
            try:
                page = self._call("list_objects_v2", Prefix=self._prefix, **options)
            except FileNotFoundError:
                raise InputError(f"{self.uri}: there is no bucket {self._bucket!r}; check its name") from None
            except PermissionError:
                raise InputError(f"{self.uri}: S3 refused to list it (AccessDenied); {_ADVICE}") from None
            yield page
            if not page.get("IsTruncated"):
                return
            options["ContinuationToken"] = page["NextContinuationToken"]

    def _call(self, method: str, **arguments: Any) -> Any:
        return self._attempt(lambda: self._client.files.call_s3(method, Bucket=self._bucket, **arguments))

    def _attempt[Result](self, request: Callable[[], Result]) -> Result:
        return s3_errors.attempt(request, lambda: self.uri)


def _stamp(described: dict[str, Any]) -> str:
    return str(described["ETag"]).strip('"')
