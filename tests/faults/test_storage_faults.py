import shutil
import threading
from collections import Counter

import pytest

from leafflow.server.processes import free_port
from leafflow_tasks.storage.uris import locate
from tests.faults.rig import IMAGES, fill, on_workers, once
from tests.faults.treachery import harmless, set_disk_full
from tests.support.aws import DENIED
from tests.support.leaves import put
from tests.support.proxy import Loss, Refusal
from tests.support.services import run_here, run_process
from tests.support.stores import contents, images


def first_attempts(fault, condition=lambda request: True):
    """Every other request for the same thing meets the fault, starting with the first."""
    attempts = Counter()

    def rule(request):
        attempts[request] += 1
        return fault if attempts[request] % 2 and condition(request) else None

    return rule


@pytest.mark.parametrize(
    "rule",
    [
        pytest.param(first_attempts(Refusal(500, "InternalError")), id="errors", marks=pytest.mark.thorough),
        pytest.param(first_attempts(Refusal(503, "SlowDown")), id="throttling"),
        pytest.param(first_attempts(Loss.HALF_THE_ANSWER, lambda r: r.reads_image), id="cut-off downloads"),
        pytest.param(first_attempts(Loss.ANSWER, lambda r: r.writes), id="writes whose answer is lost"),
    ],
)
def test_s3_faults_are_retried_and_never_blamed_on_an_image(leafflow, proxy, source, s3, undisturbed, rule):
    proxy.rule = rule
    result = leafflow("ingest", source, "--workspace", s3, "--json").json
    proxy.reset()
    assert (result["processed"], result["failed"]) == (IMAGES, [])
    assert contents(s3) == undisturbed()


@pytest.mark.parametrize(
    "begins",
    [
        pytest.param(lambda request: request.reads_image, id="reading"),
        pytest.param(
            lambda request: request.writes and "/catalogue/_delta_log/" in request.path, id="commit"
        ),
    ],
)
def test_s3_outage_is_waited_out(leafflow, proxy, source, s3, undisturbed, begins):
    lost = []

    def outage(request):
        # It lasts until some request has failed more often than any client would try by itself.
        if (lost or begins(request)) and max(Counter(lost).values(), default=0) < 6:
            lost.append(request)
            return Loss.REQUEST
        return None

    proxy.rule = outage
    assert leafflow("ingest", source, "--workspace", s3, "--json").json["failed"] == []
    assert len(lost) >= 6
    assert contents(s3) == undisturbed()


def test_s3_outage_beyond_patience_ends_the_run_and_the_next_resumes(
    leafflow, proxy, source, s3, undisturbed, monkeypatch
):
    monkeypatch.setenv("LEAFFLOW_PATIENCE", "1")
    others_stored = threading.Event()

    def rule(request):
        if request.writes and "/features/" in request.path:
            others_stored.set()
        if request.reads_image and "Carpinus/3" in request.path:
            others_stored.wait(60)
            return Refusal(503, "ServiceUnavailable")
        return None

    proxy.rule = rule
    leafflow("ingest", source, "--workspace", s3).refused(5, "Carpinus/3.png", "S3 is not answering")
    proxy.reset()
    kept = images(s3)
    assert kept
    assert not any(row["reason"] for row in kept)
    result = leafflow("ingest", source, "--workspace", s3, "--json").json
    assert (result["unchanged"], result["processed"]) == (len(kept), IMAGES - len(kept))
    assert contents(s3) == undisturbed()


@pytest.mark.parametrize(
    ("fault", "code"),
    [(Loss.REQUEST, 5), (Refusal(500, "InternalError"), 5), (Refusal(403, "AccessDenied"), 2)],
)
def test_unreachable_log_does_not_look_like_an_empty_table(leafflow, proxy, source, s3, fault, code):
    assert leafflow("ingest", source, "--workspace", s3).code == 0
    proxy.rule = lambda request: fault if "_delta_log" in request.path else None
    leafflow("status", "--workspace", s3).refused(code, "catalogue")


def test_keys_that_expire_mid_run_are_not_blamed_on_an_image(leafflow, proxy, source, s3):
    proxy.rule = lambda request: Refusal(400, "ExpiredToken") if request.reads_image else None
    leafflow("ingest", source, "--workspace", s3).refused(2, "ExpiredToken", "credentials")
    assert images(s3) == []


def test_forbidden_object_fails_alone_and_is_tried_again(leafflow, proxy, source, s3, undisturbed):
    proxy.rule = lambda request: Refusal(403, "AccessDenied") if "Acer/1.png" in request.path else None
    [failed] = leafflow("ingest", source, "--workspace", s3, "--json").json["failed"]
    assert failed["source"].endswith("Acer/1.png")
    assert "AccessDenied" in failed["reason"]
    proxy.reset()
    assert leafflow("ingest", source, "--workspace", s3, "--json").json["processed"] == 1
    assert contents(s3) == undisturbed()


def test_object_changed_between_listing_and_reading(leafflow, proxy, s3, undisturbed):
    changing = f"{fill(s3)}/Acer/1.png"
    proxy.rule = once(
        lambda request: request.path.endswith("Acer/1.png"), lambda: put(changing, harmless(0, 99)) and None
    )
    assert leafflow("ingest", s3, "--json").json["processed"] == IMAGES
    assert proxy.rule.fired
    assert contents("leafflow-workspace") == undisturbed(s3)
    # Back as it was listed, it must not pass for what was read.
    put(changing, harmless(0, 1))
    assert leafflow("ingest", s3, "--json").json["processed"] == 1


def test_object_removed_between_listing_and_reading(leafflow, proxy, s3, undisturbed):
    proxy.rule = once(
        lambda request: request.reads_image and "Acer/1" in request.path, locate(f"{s3}/Acer/1.png").remove
    )
    result = leafflow("ingest", fill(s3), "--json").json
    assert (result["found"], result["processed"], result["failed"]) == (IMAGES - 1, IMAGES - 1, [])
    assert contents("leafflow-workspace") == undisturbed(s3)


def test_source_unmounted_between_listing_and_reading(leafflow, proxy, s3, tmp_path):
    folder = fill(tmp_path / "disk")
    proxy.rule = once(lambda request: request.path.endswith("known-keys"), lambda: shutil.rmtree(folder))
    leafflow("ingest", folder, "--workspace", s3).refused(5, str(folder), "has gone")
    assert images(s3) == []


def test_workers_take_a_sources_settings_from_each_run(leafflow, proxy, source, tmp_path):
    def rule(request):
        return DENIED if request.reads_image and not request.headers["x-amz-request-payer"] else None

    proxy.rule = rule
    (settings := tmp_path / "leafflow.toml").write_text(f'[sources."{source}"]\nrequester_pays = true')
    assert leafflow("ingest", source, "--json").json["failed"] == []
    settings.unlink()
    assert leafflow("ingest", source, "--workspace", "other").code == 6


def test_full_disk(leafflow, staged_scheduler, source, undisturbed):
    on_workers(staged_scheduler, set_disk_full, True)
    try:
        leafflow("ingest", source).refused(5, "No space left", "free some space")
    finally:
        on_workers(staged_scheduler, set_disk_full, False)
    assert images("leafflow-workspace") == []
    assert leafflow("ingest", source).code == 0
    assert contents("leafflow-workspace") == undisturbed()


@pytest.mark.parametrize("mistyped", ["source", "workspace"])
def test_mistyped_bucket(proxy, source, s3, mistyped):
    places = {"source": source, "workspace": s3, mistyped: "s3://no-such-bucket/leaves"}
    run_here("ingest", places["source"], "--workspace", places["workspace"]).refused(
        2, "no-such-bucket", "check"
    )


def test_mistyped_prefix(proxy, source):
    run_here("ingest", f"{source}x").refused(2, f"{source}x", "check the path")


@pytest.mark.usefixtures("proxy")
@pytest.mark.parametrize(
    ("variables", "code", "advice"),
    [
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, 2, "set AWS_ACCESS_KEY_ID"),
        ({"AWS_PROFILE": "mistyped"}, 2, "mistyped"),
        ({"AWS_ENDPOINT_URL": "http://me:hidden@127.0.0.1:{closed}"}, 5, "AWS_ENDPOINT_URL"),
    ],
    ids=["no credentials", "mistyped profile", "nothing at the endpoint"],
)
def test_wrong_s3_settings(source, monkeypatch, tmp_path, variables, code, advice):
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(closed=free_port()))
    outcome = run_process("status", "--workspace", source)
    outcome.refused(code, advice)
    assert "hidden" not in outcome.err
