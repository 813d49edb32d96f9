"""S3 as a Location. Endpoint, keys and profile come from the usual AWS settings.

It holds what s3fs lacks: keys that are never patterns, a content's own ETag, listing page by page, creating
once, and telling an outage from a refusal.
"""

import errno
import io
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import aiohttp
import botocore.exceptions
import botocore.parsers
import botocore.session
import fsspec.asyn
import s3fs

from leafcore.errors import InputError, ServiceError
from leafflow_tasks.storage.location import Entry, Location, as_cause
from leafflow_tasks.storage.retries import retried

_CHUNK = 1 << 20
_DELETES_AT_ONCE = 1000
_NO_KEYS = "no S3 credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
_KEY_FAULTS = (
    botocore.exceptions.NoCredentialsError,
    botocore.exceptions.PartialCredentialsError,
    botocore.exceptions.ProfileNotFound,
)
# What a request raises if its answer never came, or came damaged.
_LOST_ANSWERS = (
    ConnectionError,
    TimeoutError,
    aiohttp.ClientError,
    botocore.exceptions.ConnectionError,
    botocore.exceptions.HTTPClientError,
    botocore.exceptions.IncompleteReadError,
    botocore.exceptions.FlexibleChecksumError,
    botocore.exceptions.CredentialRetrievalError,
    botocore.parsers.ResponseParserError,
)


@cache
def filesystem() -> Any:
    # Retrying is left to `S3Path`. Done in each layer, the waits would multiply.
    config = {"max_pool_connections": 64, "retries": {"total_max_attempts": 1}, "read_timeout": 30}
    files = s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True, config_kwargs=config)
    files.retries = 1
    try:
        files.connect()
    except ValueError as error:
        raise InputError(f"the AWS settings cannot be used ({as_cause(error)}); check them") from None
    return files


@cache
def _session() -> Any:
    return botocore.session.get_session()


def delta_options() -> dict[str, str]:
    """The identity that s3fs uses, spelt out for Delta's own S3 client."""
    if (credentials := _session().get_credentials()) is None:
        raise InputError(_NO_KEYS)
    keys, client = credentials.get_frozen_credentials(), filesystem().s3.meta
    options = {
        "AWS_ACCESS_KEY_ID": keys.access_key,
        "AWS_SECRET_ACCESS_KEY": keys.secret_key,
        "AWS_SESSION_TOKEN": keys.token,
        "AWS_REGION": "us-east-1" if client.region_name in (None, "aws-global") else client.region_name,
        "AWS_ENDPOINT_URL": client.endpoint_url,
        "AWS_ALLOW_HTTP": "true",
        "conditional_put": "etag",
        # Ctrl-C cannot interrupt the retries of Delta's client.
        "max_retries": "1",
    }
    return {name: value for name, value in options.items() if value}


class S3Path(Location):
    """Any fault that is not about the object itself is retried, and then raised as ServiceError."""

    def read_stamped(self) -> tuple[bytes, str]:
        stamp = self._copy_into(content := io.BytesIO())
        return content.getvalue(), stamp

    def read_parts[Result](self, read: Callable[[BinaryIO], Result]) -> Result:
        def attempt() -> Result:
            with filesystem().open(self.uri, "rb", cache_type="none") as stream:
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
            answer = filesystem().call_s3("get_object", Bucket=self._bucket, Key=self._key)
            fsspec.asyn.sync(filesystem().loop, drain, answer["Body"])
            return _stamp(answer)

        return self._attempt(attempt)

    def write(self, content: bytes) -> None:
        self._call("put_object", Key=self._key, Body=content)

    def create(self, content: bytes) -> bool:
        # Servers refuse in different ways, and a retry may meet our own first attempt. A token settles both.
        token = {"writer": uuid.uuid4().hex}

        def attempt() -> bool:
            where = {"Bucket": self._bucket, "Key": self._key}
            try:
                filesystem().call_s3("put_object", **where, Body=content, IfNoneMatch="*", Metadata=token)
            except OSError as refusal:
                try:
                    metadata = filesystem().call_s3("head_object", **where)["Metadata"]
                except FileNotFoundError:
                    raise refusal from refusal.__cause__
                return token["writer"] in metadata.values()
            return True

        return self._attempt(attempt)

    @contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, "staged").open("wb") as stream:
                yield stream
            self._attempt(lambda: filesystem().put_file(f"{folder}/staged", self.uri))

    def exists(self) -> bool:
        return bool(self.entry() or next(self._pages(MaxKeys=1)).get("Contents"))

    def entry(self) -> Entry | None:
        if not self._key:
            return None
        try:
            head = self._call("head_object", Key=self._key)
        except FileNotFoundError:
            return None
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
        keys = iter([*(self._prefix + entry.path for entry in self.walk()), self._key])
        while objects := [{"Key": key} for key in islice(keys, _DELETES_AT_ONCE)]:
            self._call("delete_objects", Delete={"Objects": objects, "Quiet": True})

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
                raise FileNotFoundError(errno.ENOENT, "No such object", self.uri)
            yield local

    def fetch(self, spare: Path) -> Path:
        spare.parent.mkdir(parents=True, exist_ok=True)
        with spare.open("wb") as stream:
            self._copy_into(stream)
        return spare

    @property
    def _bucket(self) -> str:
        return self.uri.split("/")[2]

    @property
    def _key(self) -> str:
        return self.uri[len("s3://") :].partition("/")[2]

    @property
    def _prefix(self) -> str:
        return f"{self._key}/" if self._key else ""

    def _pages(self, **options: object) -> Iterator[dict[str, Any]]:
        """Page by page, since s3fs's own listing holds a dictionary for every object at once."""
        while True:
            try:
                page = self._call("list_objects_v2", Prefix=self._prefix, **options)
            except FileNotFoundError:
                raise InputError(f"{self.uri}: there is no bucket {self._bucket!r}; check its name") from None
            yield page
            if not page.get("IsTruncated"):
                return
            options["ContinuationToken"] = page["NextContinuationToken"]

    def _call(self, method: str, **arguments: Any) -> Any:
        return self._attempt(lambda: filesystem().call_s3(method, Bucket=self._bucket, **arguments))

    def _attempt[Result](self, request: Callable[[], Result]) -> Result:
        try:
            return retried(request, _is_passing)
        except _KEY_FAULTS as error:
            raise InputError(f"{self.uri}: {_NO_KEYS} ({error})") from None
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, "No such object or bucket", self.uri) from None
        except Exception as error:
            code = _answer(error)[1]
            if _is_passing(error):
                raise ServiceError(
                    f"{self.uri}: S3 is not answering ({code or as_cause(error)}); check AWS_ENDPOINT_URL"
                ) from error
            if code in ("AccessDenied", "InvalidObjectState"):
                raise PermissionError(errno.EACCES, f"S3 refused access ({code})", self.uri) from None
            if code:
                # Wrong or expired keys say nothing about the object.
                raise InputError(
                    f"{self.uri}: S3 refused the request ({code}); check the bucket and the credentials"
                ) from None
            if isinstance(error, botocore.exceptions.BotoCoreError):
                raise InputError(
                    f"{self.uri}: {as_cause(error)}; check the URL and the AWS settings"
                ) from None
            raise


def _stamp(described: dict[str, Any]) -> str:
    return str(described["ETag"]).strip('"')


def _answer(error: Exception) -> tuple[int | None, str | None]:
    """The server's status and error code, if it answered. s3fs keeps them in the error's cause."""
    response = getattr(error.__cause__, "response", None) or {}
    return response.get("ResponseMetadata", {}).get("HTTPStatusCode"), response.get("Error", {}).get("Code")


def _is_passing(error: Exception) -> bool:
    status, code = _answer(error)
    if status is None:
        return isinstance(error, _LOST_ANSWERS)
    return status >= 500 or status in (408, 409, 429) or code in ("RequestTimeout", "IncompleteBody")
