"""The Compose file's own commands, as local processes."""

import html
import json
import random
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import httpx
import pytest

from infra.local_stack import PORTS
from leafflow.server.processes import is_listening
from tests.support.desk import Client, pictured
from tests.support.leaves import A, grow
from tests.support.runs import Api, alive, listening_on, poll, started

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(not all(map(shutil.which, ("weed", "pg_ctl"))), reason="needs SeaweedFS and PostgreSQL")
def test_one_command_starts_the_stack_and_ctrl_c_stops_it(tmp_path):
    # Below the ports that the system hands out, also for SeaweedFS, which takes each one + 10000 as well.
    shifts = random.sample(range(1000, 4000), 50)
    shift = next(
        s for s in shifts if not any(is_listening(p + s + more) for p in PORTS for more in (0, 10000))
    )
    with tempfile.TemporaryDirectory() as name:
        # PostgreSQL may run as another user, who cannot enter pytest's folders.
        (folder := Path(name)).chmod(0o755)
        command = [sys.executable, ROOT / "infra/local_stack.py", grow(tmp_path / "images", [A], range(3))]
        with started([*command, "--folder", folder, "--workers=1", f"--shift={shift}"], tmp_path) as stack:
            assert "Prefect UI" in stack.stdout.readline(), (tmp_path / "stderr").read_text()
            passwords = json.loads((folder / "passwords.json").read_text())
            api = Api(f"http://127.0.0.1:{4200 + shift}/api", f"leafflow:{passwords['PREFECT_PASSWORD']}")
            run = api.start("leafflow-nightly/images")
            assert api.ended(run)["type"] == "COMPLETED", (folder / "serve.log").read_text()
            shown = json.dumps([api.of_run(kind, run) for kind in ("artifacts", "logs")])
            assert "3 processed" in shown
            assert "s3://leafflow/workspace" in html.unescape(shown)

            with Client(f"http://127.0.0.1:{4300 + shift}", passwords["UI_TOKEN"]) as desk:
                poll(lambda: len(pictured(desk.page("/browse"))) == 3)

            processes = stack.children(recursive=True)
            assert listening_on(processes) == {"127.0.0.1"}
            assert httpx.post(f"{api.url}/flow_runs/filter").status_code == 401
            assert httpx.get(f"http://127.0.0.1:{8333 + shift}/leafflow").status_code == 403
            assert not list(folder.glob("prefect/*.db"))
            for secret in ("passwords.json", "client.env"):
                assert (folder / secret).stat().st_mode & 0o077 == 0
            stack.send_signal(signal.SIGINT)
            assert stack.wait() == 0
        poll(lambda: not alive(processes))
        logs = "".join(log.read_text() for log in folder.glob("*.log"))
        assert [name for name, password in passwords.items() if password in logs + shown] == []
