"""Logins that have run out, and sources with settings of their own."""

import hashlib
import json
import sys
import traceback
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from leafcore.errors import InputError
from leafflow_tasks.storage import retries, s3_client
from leafflow_tasks.storage.access import Access, using_sources
from leafflow_tasks.storage.uris import check_readable, locate
from tests.faults.rig import fill
from tests.support.aws import DENIED, KEYS, key_of, listed_prefix, recording, signer
from tests.support.proxy import Refusal, proxy_to
from tests.support.quick import without_services
from tests.support.stores import append_numbers, numbers_in, numbers_table

START = "http://127.0.0.1:1/start"
ROLE = "sso_account_id = 111122223333\nsso_role_name = curator\n"
PORTAL = f"sso_start_url = {START}\nsso_region = eu-north-1\n"
SESSION = f"[default]\nsso_session = work\n{ROLE}[sso-session work]\n{PORTAL}"
OLDER_SESSION = f"[default]\n{ROLE}{PORTAL}"
PAST, FUTURE = "2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"
RENEWABLE = {"refreshToken": "r", "clientId": "c", "clientSecret": "s", "registrationExpiresAt": FUTURE}
USES = pytest.mark.parametrize(
    "use", [lambda root: (root / "a.jpg").read(), numbers_in], ids=["s3fs", "Delta"]
)


@pytest.fixture
def profile(server, aws_home, monkeypatch):
    """The file that keys come from. To wait for anything is then a failure."""
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setattr(retries.tenacity, "sleep_using_event", lambda _: lambda _: pytest.fail("it waited"))
    return aws_home / "config"


@USES
@pytest.mark.parametrize(
    ("config", "token", "refusal"),
    [
        pytest.param(SESSION, {"expiresAt": PAST}, None, id="expired"),
        pytest.param(OLDER_SESSION, {"expiresAt": PAST}, None, id="expired, in the older form"),
        pytest.param(
            SESSION, {"expiresAt": PAST} | RENEWABLE, (400, "InvalidGrantException"), id="not renewed"
        ),
        pytest.param(SESSION, {"expiresAt": FUTURE}, (401, "UnauthorizedException"), id="revoked"),
    ],
)
def test_sso_login_that_has_ended(profile, server, s3, monkeypatch, use, config, token, refusal):
    profile.write_text(config)
    (cache := profile.parent / "sso/cache").mkdir(parents=True)
    for provider in ("botocore.tokens.SSOTokenProvider", "botocore.credentials.SSOProvider"):
        monkeypatch.setattr(f"{provider}._SSO_TOKEN_CACHE_DIR", str(cache))
    for name in ("work", START):
        file = cache / f"{hashlib.sha1(name.encode()).hexdigest()}.json"
        file.write_text(json.dumps({"accessToken": "token"} | token))
    answer = refusal and Refusal(*refusal, (("x-amzn-errortype", refusal[1]),))
    server.rule = recording(requests := [], lambda request: answer)
    with pytest.raises(InputError, match="run `aws sso login`"):
        use(locate(s3))
    assert bool(requests) == bool(refusal)


@USES
def test_failing_program_for_credentials_is_not_quoted(profile, s3, use):
    profile.write_text(
        f"""[default]\ncredential_process = {sys.executable} -S -c 'raise SystemExit("hun" "ter")'"""
    )
    with pytest.raises(InputError, match="credential_process") as refusal:
        use(locate(s3))
    assert "hunter" not in "".join(traceback.format_exception(refusal.value))


@USES
def test_refused_role_is_not_blamed_on_an_object(profile, server, s3, use):
    profile.write_text(
        "[default]\nrole_arn = arn:aws:iam::111122223333:role/curator\nsource_profile = base\n"
        "[profile base]\naws_access_key_id = base\naws_secret_access_key = secret\n"
    )
    server.rule = lambda request: Refusal(
        403, "AccessDenied", details="<Error><Code>AccessDenied</Code></Error>"
    )
    with pytest.raises(InputError, match="AssumeRole: AccessDenied"):
        use(locate(s3))


def test_token_that_s3_quotes_to_delta_is_not_shown(server, s3):
    append_numbers(numbers_table(locate(s3)), [1])
    expired = Refusal(400, "ExpiredToken", details="<Token-0>hunter</Token-0>")
    server.rule = lambda request: expired if "_delta_log" in request.path else None
    with pytest.raises(InputError, match="ExpiredToken") as refusal:
        numbers_in(locate(s3))
    assert "hunter" not in "".join(traceback.format_exception(refusal.value))


def test_open_table_takes_up_renewed_keys(profile, server, s3):
    """These run out so soon that they are asked for again each time."""
    keys = profile.parent / "keys.json"
    profile.write_text(f"[default]\ncredential_process = cat {keys}\n")
    table = numbers_table(locate(s3))
    soon = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
    for number, key in enumerate(["first", "second"]):
        keys.write_text(
            json.dumps({"Version": 1, "AccessKeyId": key, "SecretAccessKey": "s", "Expiration": soon})
        )
        server.rule = lambda request, key=key: None if signer(request)[0] == key else DENIED
        append_numbers(table, [number])
    assert numbers_in(locate(s3)) == [0, 1]


def test_public_bucket_needs_no_keys(profile, server, s3):
    with using_sources({s3: Access(anonymous=True)}):
        (locate(s3) / "a.jpg").write(b"content")
        server.rule = lambda request: DENIED if "Authorization" in request.headers else None
        assert [(locate(s3) / entry.path).read() for entry in locate(s3).walk()] == [b"content"]
    with pytest.raises(InputError, match="anonymous"):
        check_readable(s3)


def test_requester_pays_only_when_told_to(server, s3):
    (locate(s3) / "a.jpg").write(b"content")
    server.rule = lambda request: None if request.headers["x-amz-request-payer"] == "requester" else DENIED
    with pytest.raises(InputError, match="requester_pays"):
        check_readable(s3)
    with using_sources({s3: Access(requester_pays=True)}), locate(s3).as_local() as folder:
        assert (folder / "a.jpg").read_bytes() == b"content"


def test_profile_of_a_source_outranks_the_workspaces_variables(server, aws_home, s3):
    (aws_home / "config").write_text(
        "[profile partner]\nendpoint_url = http://127.0.0.1:2\nregion = eu-north-1\n"
        "aws_access_key_id = partner\naws_secret_access_key = secret\n"
    )
    client = s3_client.client_for(Access("partner")).files.s3.meta
    assert (client.endpoint_url, client.region_name) == ("http://127.0.0.1:2", "eu-north-1")
    client = s3_client.client_for(Access("partner", "aws", "ap-south-1")).files.s3.meta
    assert client.endpoint_url == "https://s3.ap-south-1.amazonaws.com"


def test_source_and_workspace_on_two_servers(server, aws_home, s3, s3_endpoint, tmp_path):
    source = fill(f"{s3}/scans")
    (aws_home / "credentials").write_text(
        "[partner]\naws_access_key_id = theirs\naws_secret_access_key = hunter\n"
    )
    server.rule = lambda request: (
        DENIED if "scans" in (listed_prefix(request) or key_of(request)).split("/") else None
    )
    with proxy_to(s3_endpoint, keys=KEYS) as partner, without_services(tmp_path) as leafflow:
        partner.rule = recording(requests := [])
        Path("leafflow.toml").write_text(
            f'workspace = "{s3}/workspace"\n'
            f'[sources."{source}/"]\nprofile = "partner"\nendpoint = "{partner.url}"\n'
        )
        result = leafflow.json("ingest", source)
        assert (result["processed"], result["failed"]) == (12, [])
        assert not leafflow.json("collections", "list")[0]["missing"]
    assert {signer(request)[0] for request in requests} == {"theirs"}
    assert all("/scans" in request.path for request in requests)
    workspace = locate(f"{s3}/workspace")
    assert not any(b"hunter" in (workspace / entry.path).read() for entry in workspace.walk())
