"""The password of a Prefect server that `serve` starts, in a file that only its owner can read."""

import secrets
import stat
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit


def new_login() -> str:
    return f"leafflow:{secrets.token_hex(16)}"


def login_file(port: int) -> Path:
    """There is one for each port, so that the password is never sent to another server."""
    from prefect.settings import get_current_settings

    return get_current_settings().home / f"leafflow-login-{port}"


def kept_login(port: int) -> str:
    """NAME:PASSWORD. It stays the same from one start to the next, unless others could have read it."""
    file = login_file(port)
    if (
        not file.exists()
        or file.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
        or not file.read_text().strip()
    ):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        file.touch(0o600, exist_ok=False)
        file.write_text(new_login() + "\n")
    return file.read_text().strip()


def login_for(url: str) -> str | None:
    """The kept login, if this user's `serve` has run at that address of this machine."""
    with suppress(ValueError, FileNotFoundError):
        if loopback_host(url) and (port := urlsplit(url).port):
            return login_file(port).read_text().strip()
    return None


def loopback_host(url: str) -> str | None:
    with suppress(ValueError):
        if is_loopback(host := urlsplit(url).hostname or ""):
            return host
    return None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
