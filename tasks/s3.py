"""S3 as a Location. Endpoint, keys and profile come from the usual AWS settings."""

import errno
import tempfile
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import botocore.exceptions
import botocore.session
import s3fs
import tenacity

from leafcore.errors import InputError, ServiceError
from tasks.storage import Entry, Location

_Result = TypeVar("_Result")
_ATTEMPTS = 3
_FINAL = (FileNotFoundError, PermissionError, FileExistsError, botocore.exceptions.NoCredentialsError)
_NO_KEYS = "no S3 credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"


@cache
def filesystem() -> Any:
    return s3fs.S3FileSystem(
        use_listings_cache=False,
        default_cache_type="none",
        # With more, every read starts with a HEAD request.
        max_concurrency=1,
        config_kwargs={"max_pool_connections": 32, "retries": {"mode": "standard", "max_attempts": 2}},
    )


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
    }
    return {name: value for name, value in options.items() if value}


class S3Path(Location):
    """Any fault that is not about the object itself is retried, and then raised as ServiceError."""

    def read(self) -> bytes:
        content: bytes = self._attempt(lambda: filesystem().cat_file(self.uri))
        return content

    def open(self) -> BinaryIO:
        stream: BinaryIO = self._attempt(lambda: filesystem().open(self.uri, "rb"))
        return stream

    def write(self, content: bytes) -> None:
        self._call("put_object", Key=self._key, Body=content)

    def create(self, content: bytes) -> bool:
        # Servers differ in how they refuse, and a retry may meet our own first attempt. The token settles both.
        token = {"writer": uuid.uuid4().hex}

        def attempt() -> bool:
            where = {"Bucket": self._bucket, "Key": self._key}
            try:
                filesystem().call_s3("put_object", **where, Body=content, IfNoneMatch="*", Metadata=token)
            except OSError as refusal:
                try:
                    metadata = filesystem().call_s3("head_object", **where)["Metadata"]
                except FileNotFoundError:
                    raise refusal from None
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
        return Entry(
            self.name, head["ContentLength"], head["ETag"].strip('"'), head["LastModified"].timestamp()
        )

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
                    modified = item["LastModified"].timestamp()
                    yield Entry(item["Key"][start:], item["Size"], item["ETag"].strip('"'), modified)

    def remove(self) -> None:
        keys = [*(self._prefix + entry.path for entry in self.walk()), self._key]
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda key: self._call("delete_object", Key=key), keys))

    @contextmanager
    def as_local(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            local = Path(folder, self.name)
            if self.entry():
                self._download(local)
            for entry in () if local.exists() else self.walk():
                if ".." not in entry.path.split("/"):
                    (self / entry.path)._download(local / entry.path.lstrip("/"))
            if not local.exists():
                raise FileNotFoundError(errno.ENOENT, "No such object", self.uri)
            yield local

    def _download(self, local: Path) -> None:
        local.parent.mkdir(parents=True, exist_ok=True)
        self._attempt(lambda: filesystem().get_file(self.uri, str(local)))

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

    def _attempt(self, request: Callable[[], _Result]) -> _Result:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(
                lambda error: isinstance(error, Exception) and not isinstance(error, _FINAL)
            ),
            stop=tenacity.stop_after_attempt(_ATTEMPTS),
            wait=tenacity.wait_random_exponential(0.3),
        )
        try:
            return retrying(request)
        except tenacity.RetryError as error:
            cause = error.last_attempt.exception()
            raise ServiceError(
                f"{self.uri}: S3 is not answering ({cause}); check AWS_ENDPOINT_URL"
            ) from cause
        except botocore.exceptions.NoCredentialsError:
            raise InputError(f"{self.uri}: {_NO_KEYS}") from None
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, "No such object or bucket", self.uri) from None
        except PermissionError as error:
            code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
            if code in ("AccessDenied", "InvalidObjectState"):
                raise PermissionError(errno.EACCES, f"S3 refused access ({code})", self.uri) from None
            # Wrong or expired keys say nothing about the object.
            raise InputError(f"{self.uri}: S3 refused the credentials ({code}); check the AWS keys") from None
