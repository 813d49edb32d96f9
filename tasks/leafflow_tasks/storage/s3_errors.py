"""Tells an outage from a refusal, and a refusal of one object from a fault in the settings or the login."""

import errno
from collections.abc import Callable
from typing import NamedTuple

import aiohttp
import botocore.exceptions as boto
import botocore.parsers

from leafcore.errors import InputError, ServiceError
from leafflow_tasks.storage.location import as_cause
from leafflow_tasks.storage.retries import retried

_NO_KEYS = (
    "no S3 credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, "
    "or for a public bucket `anonymous` under [sources] in leafflow.toml"
)
_KEY_FAULTS = boto.NoCredentialsError, boto.PartialCredentialsError
_LOGIN_FAULTS = boto.SSOError, boto.TokenRetrievalError, boto.LoginError
# What a request raises if its answer never came, or came damaged.
_LOST_ANSWERS = (
    ConnectionError,
    TimeoutError,
    aiohttp.ClientError,
    boto.ConnectionError,
    boto.HTTPClientError,
    boto.IncompleteReadError,
    boto.FlexibleChecksumError,
    botocore.parsers.ResponseParserError,
)
# These come with the status 400, or for one key of a bulk delete with none.
_PASSING_CODES = {
    *("RequestTimeout", "IncompleteBody", "InternalError", "ServiceUnavailable", "SlowDown"),
    *("OperationAborted", "Throttling", "ThrottlingException"),
}
# What botocore calls, on the way to S3, to get keys.
_LOGINS = "AssumeRole", "GetRoleCredentials", "CreateToken", "CreateOAuth2Token"


class Answer(NamedTuple):
    status: int
    code: str
    operation: str


def answer(error: Exception) -> Answer:
    """What the server said, if anything. s3fs keeps it in its error's cause."""
    for source in (error, error.__cause__):
        if isinstance(source, boto.ClientError):
            status = source.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            return Answer(status, source.response["Error"].get("Code") or str(status), source.operation_name)
    return Answer(0, "", "")


def missing(uri: str) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, "No such object or bucket", uri)


def attempt[Result](request: Callable[[], Result], uri: Callable[[], str]) -> Result:
    """Wait out outages. An OSError is about the object; InputError and ServiceError end a run."""
    try:
        return retried(request, _is_passing)
    except Exception as error:
        if explained := _explained(error, uri()):
            # What a server or a program for credentials has said may quote a key.
            raise explained from None
        raise


def _explained(error: Exception, uri: str) -> Exception | None:
    _, code, operation = answer(error)
    if _is_passing(error):
        return ServiceError(f"{uri}: S3 is not answering ({code or as_cause(error)}); check AWS_ENDPOINT_URL")
    if isinstance(error, boto.ProfileNotFound):
        name = error.kwargs["profile"]
        return InputError(
            f"{uri}: there is no AWS profile {name!r}; add it on every machine that works on it"
        )
    if isinstance(error, _KEY_FAULTS):
        return InputError(f"{uri}: {_NO_KEYS} ({error})")
    if isinstance(error, _LOGIN_FAULTS) or operation == "CreateToken":
        command = "aws login" if isinstance(error, boto.LoginError) else "aws sso login"
        return InputError(f"{uri}: the AWS login has expired or is missing; run `{command}`, then run again")
    if operation.startswith(_LOGINS):
        return InputError(f"{uri}: AWS refused the login ({operation}: {code}); check the profile's role")
    if isinstance(error, boto.CredentialRetrievalError):
        source = error.kwargs["provider"].replace("custom-process", "its credential_process")
        return InputError(f"{uri}: the AWS profile got no keys from {source}; log in, then run again")
    if _is_distrust(error):
        return InputError(f"{uri}: the server's certificate is not trusted; check AWS_CA_BUNDLE")
    if isinstance(error, FileNotFoundError) or code == "NoSuchBucket":
        return missing(uri)
    # An answer to HEAD has no code but its status.
    if code in ("AccessDenied", "InvalidObjectState", "403"):
        return PermissionError(errno.EACCES, f"S3 refused access ({code})", uri)
    if code:
        # Wrong or expired keys say nothing about the object.
        return InputError(f"{uri}: S3 refused the request ({code}); check the bucket and the credentials")
    if isinstance(error, boto.BotoCoreError):
        return InputError(f"{uri}: {as_cause(error)}; check the URL and the AWS settings")
    return None


def _is_passing(error: Exception) -> bool:
    status, code, _ = answer(error)
    if code:
        return (status >= 500 and status != 501) or status in (408, 409, 429) or code in _PASSING_CODES
    if isinstance(error, boto.CredentialRetrievalError):
        # A container's or an instance's service for keys has outages too.
        return error.kwargs["provider"] in ("container-role", "iam-role")
    return isinstance(error, _LOST_ANSWERS) and not _is_distrust(error)


def _is_distrust(error: Exception) -> bool:
    return isinstance(error, boto.SSLError) and isinstance(
        error.kwargs["error"], aiohttp.ClientConnectorCertificateError
    )
