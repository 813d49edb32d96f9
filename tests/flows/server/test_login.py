import pytest
from prefect.settings import PREFECT_HOME, temporary_settings

from leafflow.server.login import kept_login, login_file, login_for


@pytest.fixture(autouse=True)
def home(tmp_path):
    with temporary_settings({PREFECT_HOME: tmp_path}):
        yield


def test_a_login_is_kept_until_others_could_have_read_it():
    first = kept_login(4200)
    assert kept_login(4200) == first
    login_file(4200).chmod(0o644)
    assert kept_login(4200) != first
    assert login_file(4200).stat().st_mode & 0o777 == 0o600


def test_a_login_goes_only_to_its_own_port_of_this_machine():
    login = kept_login(4200)
    assert login_for("http://127.0.0.1:4200/api") == login_for("http://localhost:4200/api") == login
    for other in ("http://127.0.0.1:4300/api", "http://example.org:4200/api", "http://127.0.0.1:port/api"):
        assert login_for(other) is None
