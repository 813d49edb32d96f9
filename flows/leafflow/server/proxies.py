"""The user's proxy variables, as they bear on reaching Prefect."""

import os

from leafcore.errors import InputError

_VARIABLES = ("all_proxy", "http_proxy", "https_proxy")
_KINDS = ("http", "https", "socks5", "socks5h")


def bypass_proxies(host: str) -> None:
    """An institution's proxy cannot reach this machine's own ports."""
    from urllib.request import getproxies

    others = getproxies().get("no", "")
    if others != "*" and host not in others.split(","):
        os.environ["no_proxy"] = ",".join(filter(None, [others, host]))


def check_proxies() -> None:
    """httpx does not start beside a kind of proxy that it lacks, even for an address that needs none."""
    for name in [name for name in os.environ if name.lower() in _VARIABLES]:
        kind, given, address = os.environ[name].partition("://")
        if kind.lower() == "socks":
            # How desktops write SOCKS 5.
            os.environ[name] = f"socks5://{address}"
        elif given and kind.lower() not in _KINDS:
            raise InputError(
                f"{name}: a {kind}:// proxy cannot be used; give socks5:// or http://, or unset it"
            )
