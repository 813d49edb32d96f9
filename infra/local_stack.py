"""Runs the services of compose.yaml as local processes on 127.0.0.1, until Ctrl-C.

It needs `weed`, and PostgreSQL's `pg_ctl`, `postgres` and `pg_isready`, on PATH.
"""

import argparse
import json
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from leafcore.errors import InputError, LeafflowError, ServiceError
from leafflow.server.processes import Server, is_listening, serving

HERE = Path(__file__).parent
PORTS = (4200, 4300, 5432, 8080, 8333, 8786, 8787, 8888, 9333)
_PASSWORDS = ("POSTGRES_PASSWORD", "PREFECT_PASSWORD", "S3_PASSWORD", "UI_TOKEN")


def services(variables: Mapping[str, str], folder: Path, shift: int) -> dict[str, dict[str, Any]]:
    """Those of compose.yaml, with their addresses and paths moved from containers to this machine."""

    def moved(value: str, name: str) -> str:
        value = re.sub(r"0\.0\.0\.0|(?<=://)\w+(?=:\d)", "127.0.0.1", value)
        value = re.sub(rf"\b({'|'.join(map(str, PORTS))})\b", lambda port: str(int(port[0]) + shift), value)
        value = value.replace("/data", str(folder / name))
        return re.sub(r"\$\{(\w+)[^}]*\}", lambda variable: variables[variable[1]], value)

    found = {}
    for name, service in yaml.safe_load((HERE / "compose.yaml").read_text())["services"].items():
        found[name] = {
            "command": [moved(word, name) for word in service["command"]],
            "environment": {
                key: "127.0.0.1" if key.endswith("_HOST") else moved(value, name)
                for key, value in service.get("environment", {}).items()
            },
            "check": [moved(word, name) for word in service.get("healthcheck", {}).get("test", [])[1:]],
            "once": service["restart"] == "on-failure",
        }
    # Without it, a worker listens on every interface.
    found["worker"]["command"].append("--host=127.0.0.1")
    return found


@contextmanager
def stack(images: Path, folder: Path, workers: int, shift: int) -> Iterator[list[Server]]:
    """Start every service in turn. `folder` keeps their data, logs and passwords between starts."""
    if not images.is_dir():
        raise InputError(f"{images}: no such folder; check the path")
    if taken := [port + shift for port in PORTS if is_listening(port + shift)]:
        raise InputError(f"port {taken[0]} is taken; move all ports with --shift 100")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    passwords = {name: secrets.token_hex(16) for name in _PASSWORDS}
    if (kept := folder / "passwords.json").exists():
        passwords |= json.loads(kept.read_text())
    _write_private(kept, json.dumps(passwords))
    wanted = services(passwords | {"WORKERS": str(workers)}, folder, shift)
    for program in ("pg_ctl", "pg_isready", *(service["command"][0] for service in wanted.values())):
        if not shutil.which(program):
            raise InputError(f"{program} is not on PATH; install it")
    for name in wanted:
        (folder / name).mkdir(exist_ok=True)
    settings = (HERE / "leafflow.toml").read_text().replace('"/images', json.dumps(str(images))[:-1])
    (folder / "serve/leafflow.toml").write_text(settings)
    exports = (
        f"export {key}={shlex.quote(value)}\n" for key, value in wanted["serve"]["environment"].items()
    )
    _write_private(folder / "client.env", "".join(exports))

    with ExitStack() as running:
        servers = [running.enter_context(_start(name, service, folder)) for name, service in wanted.items()]
        servers[-1].wait_until(lambda: b"Prefect UI" in (folder / "serve.log").read_bytes())
        yield [server for server in servers if not wanted[server.name]["once"]]


@contextmanager
def _start(name: str, service: dict[str, Any], folder: Path) -> Iterator[Server]:
    command, environment, options = service["command"], service["environment"], {"cwd": folder / name}
    if name == "postgres":
        options |= _prepare_postgres(folder / name, environment["POSTGRES_PASSWORD"])
        command = [*command, "-D", "data", "-k", ""]
    if service["once"]:
        # It needs the service before it, whose port is the one in its environment.
        port = int(environment["AWS_ENDPOINT_URL"].rpartition(":")[2])
        deadline = time.monotonic() + 120
        while not is_listening(port) and time.monotonic() < deadline:
            time.sleep(0.2)
    with serving(name, command, environment, folder / f"{name}.log", **options) as server:
        if service["once"]:
            server.wait_until(lambda: server.process.wait() == 0)
        elif service["check"]:
            server.wait_until(lambda: _passes(service["check"]))
        yield server


def _passes(check: list[str]) -> bool:
    time.sleep(1)
    return subprocess.run(check, capture_output=True).returncode == 0


def _prepare_postgres(home: Path, password: str) -> dict[str, Any]:
    """What its container does when it first starts. Returns who is to run it, as PostgreSQL refuses root."""
    owner: dict[str, Any] = {"user": "nobody"} if os.geteuid() == 0 else {}
    if not (home / "data/PG_VERSION").exists():
        _write_private(secret := home / "password", password)
        for path in (home, secret) if owner else ():
            shutil.chown(path, **owner)
        options = "--username=postgres --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --no-locale"
        done = subprocess.run(
            ["pg_ctl", "initdb", "-D", "data", "-o", options],
            cwd=home,
            capture_output=True,
            text=True,
            **owner,
        )
        secret.unlink()
        if done.returncode:
            raise ServiceError(f"PostgreSQL could not be set up in {home}: {' '.join(done.stderr.split())}")
    return owner


def _write_private(path: Path, content: str) -> None:
    path.touch(0o600)
    path.write_text(content)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="the folder of images that the schedule looks after")
    parser.add_argument("--folder", type=Path, default="leafflow-stack", help="for data, logs and passwords")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--shift", type=int, default=0, help="add this to every port")
    options = parser.parse_args()
    folder = options.folder.resolve()
    # The user's settings for other servers must not reach these.
    for name in [name for name in os.environ if name.startswith(("AWS_", "PREFECT_API_"))]:
        del os.environ[name]
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            suppress(KeyboardInterrupt),
            stack(options.images.resolve(), folder, options.workers, options.shift) as servers,
        ):
            print(f"Prefect UI: http://127.0.0.1:{4200 + options.shift}")
            print(f"Curator's desk: http://127.0.0.1:{4300 + options.shift}")
            print(
                f"Their logins, and the settings for your own commands: {folder / 'client.env'}", flush=True
            )
            while not (ended := [server.name for server in servers if server.process.poll() is not None]):
                time.sleep(1)
            raise ServiceError(f"{ended[0]} has stopped; see {folder / ended[0]}.log")
    except LeafflowError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
