"""Regions, policies, certificates, checksums, bulk deletes and conditional writes."""

import base64
import hashlib
import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from leafcore.errors import InputError, ServiceError
from leafflow_tasks.ingest.listing import list_sources
from leafflow_tasks.storage import s3_client
from leafflow_tasks.storage.access import Access
from leafflow_tasks.storage.retries import patience
from leafflow_tasks.storage.uris import check_readable, locate
from leafflow_tasks.store.workspace import Workspace
from tests.support.aws import DENIED, KEYS, deleted_keys, in_region, key_of, limited_to, recording, signer
from tests.support.proxy import Answer, Refusal, proxy_to
from tests.support.services import s3fs
from tests.support.stores import append_numbers, numbers_in, numbers_table


def works_as_a_workspace(uri):
    root = Workspace.create(uri).root
    append_numbers(table := numbers_table(root / "table"), range(2))
    assert table.merge_small_files(tolerated=1) == 1
    assert table.remove_abandoned(hours=0) == 2
    assert numbers_in(root / "table") == [0, 1]
    (root / "table").remove()
    assert [entry.path for entry in root.walk()] == ["leafflow-workspace.json"]


@pytest.fixture
def holds(s3):
    """Whether the bucket has a key. It asks the test server directly."""
    files = s3fs()
    return lambda key: files.isfile(f"{s3.split('/')[2]}/{key}")


@pytest.mark.parametrize("as_amazon", [True, False])
def test_bucket_in_another_region(server, s3, monkeypatch, as_amazon):
    monkeypatch.setenv("AWS_REGION", "us-west-2")
    server.rule = in_region("eu-north-1", as_amazon)
    works_as_a_workspace(s3)


@pytest.mark.parametrize(("given", "region"), [("eu-north-1", "eu-north-1"), ("", "us-east-1")])
def test_aws_region_outranks_the_default_region(server, s3, monkeypatch, given, region):
    monkeypatch.setenv("AWS_REGION", given)
    server.rule = recording(requests := [])
    append_numbers(numbers_table(locate(s3)), [1])
    assert {signer(request)[1] for request in requests} == {region}


def test_delta_gets_the_endpoint_of_the_buckets_region(server, s3, monkeypatch):
    """The variable goes once the redirect has been served, so only its absence names Amazon's host."""
    redirect = in_region("eu-north-1")
    server.rule = lambda request: monkeypatch.delenv("AWS_ENDPOINT_URL", raising=False) or redirect(request)
    options = locate(s3).delta_options()
    assert options["AWS_ENDPOINT_URL"] == "https://s3.eu-north-1.amazonaws.com"
    assert options["AWS_REGION"] == "eu-north-1"


def test_source_under_a_policy_for_its_prefix(holds, server, s3):
    for name in ("scans/a.jpg", "scans/Acer/b.jpg", "secret.csv"):
        (locate(s3) / name).write(b"content")
    server.rule = limited_to(scans := f"{s3}/scans", holds)
    check_readable(scans, f"{scans}/a.jpg", f"{scans}/Acer")
    assert list_sources([scans], None).images["source"].to_pylist() == [
        f"{scans}/Acer/b.jpg",
        f"{scans}/a.jpg",
    ]
    with locate(scans).as_local() as folder:
        assert (folder / "Acer/b.jpg").read_bytes() == b"content"
    with pytest.raises(FileNotFoundError):
        locate(f"{scans}/a").read()
    with pytest.raises(InputError, match="no such file"):
        check_readable(f"{scans}/mistyped")
    with pytest.raises(InputError, match=r"secret\.csv: S3 refused"):
        check_readable(f"{s3}/secret.csv")
    locate(scans).remove()
    assert list(locate(scans).walk()) == []


def test_workspace_under_a_policy_for_its_prefix(holds, server, s3):
    server.rule = limited_to(s3, holds)
    assert numbers_in(locate(s3) / "table") == []
    assert locate(s3).children() == []
    works_as_a_workspace(s3)


def test_forbidden_object_does_not_pass_for_a_missing_one(server, s3):
    (file := locate(s3) / "a.jpg").write(b"")
    server.rule = lambda request: DENIED if key_of(request) else None
    with pytest.raises(PermissionError):
        file.read()


def certificate(name, key, issuer=None, issuer_key=None):
    subject, now = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.now(UTC)
    signing = issuer_key or key
    builder = x509.CertificateBuilder(
        issuer.subject if issuer else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(days=1),
        now + timedelta(days=1),
    )
    builder = builder.add_extension(x509.BasicConstraints(ca=not issuer, path_length=None), critical=True)
    host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    return builder.add_extension(host, critical=False).sign(signing, hashes.SHA256())


@pytest.fixture
def private_tls(aws_home, s3_endpoint, monkeypatch):
    """A server under a private authority, which is the second in its `bundle`."""
    keys = [ec.generate_private_key(ec.SECP256R1()) for _ in range(3)]
    other, authority = certificate("other", keys[0]), certificate("authority", keys[1])
    pem = serialization.Encoding.PEM
    (aws_home / "bundle.pem").write_bytes(other.public_bytes(pem) + authority.public_bytes(pem))
    (aws_home / "server.pem").write_bytes(
        certificate("server", keys[2], authority, keys[1]).public_bytes(pem)
        + keys[2].private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(aws_home / "server.pem")
    with proxy_to(s3_endpoint, tls, KEYS) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        monkeypatch.delenv("AWS_CA_BUNDLE", raising=False)
        proxy.bundle = aws_home / "bundle.pem"
        yield proxy


def as_an_older_server(request):
    """It knows no checksum but Content-MD5, and wants that for a bulk delete."""
    if "x-amz-trailer" in request.headers or "x-amz-checksum-mode" in request.headers:
        return Refusal(400, "InvalidArgument")
    if deleted_keys(request):
        digest = base64.b64encode(hashlib.md5(request.body).digest()).decode()
        return None if request.headers["Content-MD5"] == digest else Refusal(400, "MissingContentMD5")
    return None


@pytest.mark.parametrize("named_in", ["variable", "profile"])
def test_older_server_under_a_private_authority(private_tls, aws_home, s3, monkeypatch, named_in):
    """Checksums trail an upload only over TLS."""
    if named_in == "variable":
        monkeypatch.setenv("AWS_CA_BUNDLE", str(private_tls.bundle))
    else:
        (aws_home / "config").write_text(f"[default]\nca_bundle = {private_tls.bundle}\n")
    private_tls.rule = as_an_older_server
    works_as_a_workspace(s3)
    with (file := locate(s3) / "export.csv").writing() as stream:
        stream.write(b"content")
    assert file.read() == b"content"


def test_user_can_ask_for_checksums(server, s3, monkeypatch):
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_supported")
    server.rule = recording(requests := [])
    (locate(s3) / "file").write(b"content")
    assert "x-amz-checksum-crc32" in requests[0].headers


def test_unknown_authority_is_no_outage(private_tls, s3):
    with patience(600), pytest.raises(InputError, match=r"not trusted.*AWS_CA_BUNDLE"):
        locate(s3).children()


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), ("text", "no PEM certificate")])
def test_unusable_bundle(private_tls, aws_home, monkeypatch, content, cause):
    monkeypatch.setenv("AWS_CA_BUNDLE", str(bundle := aws_home / "wrong.pem"))
    if content:
        bundle.write_text(content)
    with pytest.raises(InputError, match=rf"wrong\.pem: .*{cause}"):
        s3_client.client_for(Access())


def keeping(key, code):
    error = f"<Error><Key>{key}</Key><Code>{code}</Code><Message>Staged</Message></Error>"
    return Answer(f"<DeleteResult>{error}</DeleteResult>")


def test_key_that_a_bulk_delete_keeps_is_named(server, s3):
    for name in "ab":
        (locate(s3) / name).write(b"")
    server.rule = lambda request: (
        keeping(keys[1], "AccessDenied") if (keys := deleted_keys(request)) else None
    )
    with pytest.raises(PermissionError) as refusal:
        locate(s3).remove()
    assert refusal.value.filename == f"{s3}/b"


def test_only_the_key_that_met_a_passing_fault_is_deleted_again(server, s3):
    deletes = []

    def rule(request):
        deletes.extend(filter(None, [keys := deleted_keys(request)]))
        return keeping(keys[1], "InternalError") if len(keys) == 2 else None

    for name in "ab":
        (locate(s3) / name).write(b"")
    server.rule = rule
    locate(s3).remove()
    assert deletes[1] == deletes[0][1:]
    assert "b" not in locate(s3).children()


def test_file_that_delta_cannot_delete_is_not_counted_as_gone(server, s3):
    append_numbers(table := numbers_table(locate(s3)), range(2))
    table.merge_small_files(tolerated=1)
    server.rule = lambda request: (
        keeping(keys[0], "AccessDenied") if (keys := deleted_keys(request)) else None
    )
    with pytest.raises(ServiceError, match="AccessDenied"):
        table.remove_abandoned(hours=0)


def ignoring_conditions(request):
    del request.headers["If-None-Match"]


def rejecting_conditions(request):
    return Refusal(501, "NotImplemented") if "If-None-Match" in request.headers else None


@pytest.mark.parametrize("rule", [ignoring_conditions, rejecting_conditions])
def test_server_without_conditional_writes_is_only_read(server, s3, rule):
    (claim := locate(s3) / "claim").write(b"first")
    server.rule = rule
    for write in (
        lambda: Workspace.create(s3),
        lambda: claim.create(b"second"),
        lambda: append_numbers(numbers_table(locate(s3) / "table"), [1]),
    ):
        with patience(600), pytest.raises(InputError, match="If-None-Match"):
            write()
    assert claim.read() == b"first"
    assert numbers_in(locate(s3) / "table") == []
    assert sorted(locate(s3).children()) == ["claim", "table"]


def test_conditional_writes_are_checked_once(server, s3):
    server.rule = recording(requests := [])
    Workspace.create(s3)
    assert (locate(s3) / "models/claim").create(b"")
    assert [request.method for request in requests if request.path.endswith(".part")] == [
        *("PUT", "PUT", "HEAD", "DELETE")
    ]
