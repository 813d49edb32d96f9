"""One S3 client for each identity, set up from the usual AWS settings, and the same for Delta's client."""

import base64
import hashlib
import os
import re
import ssl
import threading
from functools import cache
from typing import Any

import botocore.exceptions
import fsspec.asyn
import s3fs
from aiobotocore.config import AioConfig
from aiobotocore.session import AioSession

from leafcore.errors import InputError
from leafflow_tasks.storage.access import AMAZON, Access
from leafflow_tasks.storage.location import as_cause

# Retrying is left to `s3_errors`. Done in each layer, the waits would multiply.
_CONFIG = {"max_pool_connections": 64, "retries": {"total_max_attempts": 1}, "read_timeout": 30}
_SIGNED_REGION = re.compile(r"/([^/]+)/[^/]+/aws4_request")
_making = threading.Lock()


class Client:
    """`files` is s3fs. `checked_buckets` are known to honour If-None-Match."""

    def __init__(self, access: Access) -> None:
        self.checked_buckets: set[str] = set()
        self._places: dict[str, tuple[str, str]] = {}
        self._session = AioSession(_variables(), profile=access.profile)
        self._session.register("before-sign.s3.DeleteObjects", _add_md5)
        # The variables describe the workspace's server, so a source's own profile outranks them.
        profile = self._session.get_scoped_config() if access.profile else {}
        endpoint = access.endpoint or profile.get("endpoint_url")
        self._bundle = (
            profile.get("ca_bundle")
            or self._session.get_config_variable("ca_bundle")
            or os.environ.get("REQUESTS_CA_BUNDLE")
        )
        self.files = s3fs.S3FileSystem(
            session=self._session,
            anon=access.anonymous,
            requester_pays=access.requester_pays,
            endpoint_url=None if endpoint == AMAZON else endpoint,
            client_kwargs={"region_name": access.region or profile.get("region"), "verify": self._bundle},
            config_kwargs=_CONFIG | ({"ignore_configured_endpoint_urls": True} if endpoint == AMAZON else {}),
            use_listings_cache=False,
            skip_instance_cache=True,
        )
        self.files.retries = 1
        try:
            self.files.connect()
        except ValueError as error:
            raise InputError(f"the AWS settings cannot be used ({as_cause(error)}); check them") from None
        if self._bundle:
            _check_bundle(self._bundle)

    def delta_options(self, bucket: str, prefix: str) -> dict[str, str]:
        """Its keys are today's, so they change when temporary ones are renewed."""
        keys = fsspec.asyn.sync(self.files.loop, self._keys)
        if bucket not in self._places:
            self._places[bucket] = fsspec.asyn.sync(self.files.loop, self._find_place, bucket, prefix)
        region, endpoint = self._places[bucket]
        options = {
            "AWS_ACCESS_KEY_ID": keys.access_key,
            "AWS_SECRET_ACCESS_KEY": keys.secret_key,
            "AWS_SESSION_TOKEN": keys.token,
            "AWS_REGION": region,
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ALLOW_HTTP": "true",
            "certificate_path": endpoint.startswith("https:") and self._bundle,
            "conditional_put": "etag",
            # Ctrl-C cannot interrupt the retries of Delta's client.
            "max_retries": "1",
        }
        return {name: value for name, value in options.items() if value}

    async def _keys(self) -> Any:
        if (credentials := await self._session.get_credentials()) is None:
            raise botocore.exceptions.NoCredentialsError
        return await credentials.get_frozen_credentials()

    async def _find_place(self, bucket: str, prefix: str) -> tuple[str, str]:
        """The bucket's region and endpoint. Delta follows no redirect, so we see where botocore ends up."""
        signatures: list[Any] = []

        def note(request: Any, **_: object) -> None:
            signatures.append(request.headers["Authorization"])

        async with self._session.create_client("s3", config=AioConfig(**_CONFIG)) as client:
            client.meta.events.register("before-send.s3", note)
            await client.list_objects_v2(Bucket=bucket, Prefix=prefix, MaxKeys=1)
        region = _SIGNED_REGION.findall(str(signatures[-1]))[-1]
        async with self._session.create_client("s3", region_name=region) as client:
            return region, client.meta.endpoint_url


def client_for(access: Access) -> Client:
    # Threads that read ahead all ask at once, and each client would log in anew.
    with _making:
        return _clients(access)


_clients = cache(Client)


def _variables() -> dict[str, tuple[str, Any, str | None, None]]:
    """Where we differ from botocore: each setting's key in a profile, its variables, default and type."""
    # botocore alone among AWS's libraries ignores AWS_REGION.
    regions = [name for name in ("AWS_REGION", "AWS_DEFAULT_REGION") if os.environ.get(name)]
    # By default a checksum trails every upload, which many servers reject or store as content.
    checksums = {
        name: (name, f"AWS_{name.upper()}", "when_required", None)
        for name in ("request_checksum_calculation", "response_checksum_validation")
    }
    return {"region": ("region", regions, None, None), **checksums}


def _add_md5(request: Any, **_: object) -> None:
    """A bulk delete requires a checksum. botocore now sends a CRC32, which older servers do not know."""
    if "Content-MD5" not in request.headers:
        digest = hashlib.md5(request.body, usedforsecurity=False).digest()
        request.headers["Content-MD5"] = base64.b64encode(digest).decode()


def _check_bundle(bundle: str) -> None:
    """The clients would report it as a server that is not answering."""
    try:
        ssl.create_default_context(cafile=bundle)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(f"{bundle}: {cause}; check AWS_CA_BUNDLE") from None
