import re
from pathlib import Path

import pytest

from leafcore.errors import InputError
from leafflow.settings import Scheduled, Settings, SourceAccess, load_settings
from tests.support.services import run_here

MANUAL = Path(__file__).parents[2] / "docs/operations.md"


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "leafflow.toml"


def test_flags_outrank_variables_which_outrank_the_file(file, monkeypatch):
    file.write_bytes(b"\xef\xbb\xbfworkers = 1\r\nseed = 1\r\npatience = 1\r\n")
    monkeypatch.setenv("LEAFFLOW_WORKERS", "2")
    monkeypatch.setenv("LEAFFLOW_SEED", "2")
    monkeypatch.setenv("LEAFFLOW_PATIENCE", "")
    settings = load_settings(workers=3, seed=None)
    assert (settings.workers, settings.seed, settings.patience, settings.rank) == (3, 2, 1, "species")


@pytest.mark.parametrize(
    ("content", "phrases"),
    [
        ("worksapce = 'x'", ["worksapce in leafflow.toml", "did you mean 'workspace'"]),
        ("workers = 0", ["workers in leafflow.toml", "greater than or equal to 1"]),
        ("workers = ", ["not valid TOML", "line 1"]),
        ('workspace = "C:\\Users\\me"', ["not valid TOML", "single quotes"]),
        ("[collections.a]\nsource = 'x'\ncorn = ''", ["collections.a.corn", "did you mean 'cron'"]),
        ("[collections.a]\nsource = 'x'\nworkers = 2", ["collections.a.workers", "above the first"]),
        ("[collections.a]\ncron = '0 2 * * *'", ["collections.a.source", "is missing"]),
        ("[collections.a]\nsource = 's3://key:hunter/2@bucket'", ["source in leafflow.toml", "password"]),
        ("[collections.a]\nsource = 'x'\nanonymous = true", ["collections.a.anonymous", "[sources."]),
        ("[sources.'s3://key:hunter2@bucket']\nanonymous = 2", ["sources in leafflow.toml", "no key"]),
        ("[sources.scans]\nanonymous = true", ["sources in leafflow.toml", "s3://BUCKET/PREFIX"]),
        ("[sources.'s3://a']\n[sources.'s3://a/']", ["s3://a has two tables"]),
        ("workspace = 's3://a/work'\n[sources.'s3://a']", ["s3://a holds the workspace"]),
        ("[sources.'s3://a']\naws_secret_access_key = 'hunter2'", ["s3://a", "AWS profile"]),
        ("[sources.'s3://a']\nendpoint = 'http://me:hunter2@127.0.0.1'", ["endpoint", "password"]),
        ("[sources.'s3://a']\nendpoint = '127.0.0.1:9000'", ["endpoint", "https://"]),
        ("[sources.'s3://a']\nanonymous = true\nrequester_pays = true", ["s3://a", "cannot pay"]),
        ("[sources.'s3://a']\nprofil = 'x'", ["did you mean 'profile'"]),
    ],
)
def test_a_mistake_in_the_file_is_named_in_one_line(content, phrases, file):
    file.write_text(content + "\n")
    outcome = run_here("status")
    outcome.refused(2, *phrases)
    assert "hunter" not in outcome.err


@pytest.mark.parametrize(
    ("table", "phrase"),
    [
        ("", "nothing to serve"),
        ("[collections.a]\nsource = 'nowhere'", "nowhere"),
        ("[collections.a]\nsource = '.'\ncron = 'nightly'", "collections.a.cron"),
        (
            "[collections.a]\nsource = '.'\ncron = '0 2 * * *'\ntimezone = 'Stockholm'",
            "collections.a.timezone",
        ),
        ("[collections.a]\nsource = '.'\nrecipe = 'leef'", "did you mean 'leaf'"),
        ("[collections.a]\nsource = '.'\n[collections.A]\nsource = '.'", "only in case"),
        ("[collections.'a b']\nsource = '.'", "cannot name a collection"),
    ],
)
def test_serve_finds_mistakes_before_the_night(table, phrase, file):
    file.write_text(table)
    run_here("serve").refused(2, phrase)


def test_variables_are_checked_and_near_misses_mentioned(monkeypatch, capsys):
    monkeypatch.setenv("LEAFFLOW_WORKERZ", "2")
    monkeypatch.setenv("LEAFFLOW_DASK_SCHEDULER_SERVICE_HOST", "set by Kubernetes")
    monkeypatch.setenv("LEAFFLOW_TOLERANCE", "much")
    with pytest.raises(InputError, match=r"^LEAFFLOW_TOLERANCE: .*number"):
        load_settings()
    assert (
        capsys.readouterr().err == "warning: LEAFFLOW_WORKERZ is no setting; did you mean LEAFFLOW_WORKERS?\n"
    )


@pytest.mark.parametrize("path", ["s3://bucket/me@work/a:b", "/mnt/me@work", "tcp://127.0.0.1:8786"])
def test_an_at_sign_in_a_path_is_no_credential(path):
    assert load_settings(workspace=path).workspace == path


def test_the_manual_lists_every_setting_and_its_example_loads(file):
    manual = MANUAL.read_text()
    listed = set(re.findall(r"^\| `(\w+)` \|", manual, re.M))
    settings = {*Settings.model_fields, *Scheduled.model_fields, *SourceAccess.model_fields}
    assert listed >= settings - {"collection", "collections", "sources"}
    file.write_text(re.search(r"```toml\n(.*?)```", manual, re.S)[1])
    assert load_settings().collections["leaves"].cron == "0 2 * * *"
