import os
import shutil
import subprocess
from pathlib import Path

from tests.support.leaves import A, grow
from tests.support.runs import Api
from tests.support.services import BIN


def test_a_worker_runs_what_prefect_yaml_deploys(leafflow, prefect_api, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "prefect.yaml", tmp_path)
    given = {"SOURCE": str(grow(tmp_path / "images", [A], range(3))), "WORKSPACE": str(tmp_path / "kept")}

    def prefect(words):
        done = subprocess.run(
            [BIN / "prefect", *words.split()], env=os.environ | given, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    api = Api(prefect_api)
    prefect("work-pool create leafflow --type process --overwrite")
    prefect("--no-prompt deploy --all")
    deployed = [api.deployment(f"leafflow-{name}/pool") for name in ("nightly", "train", "identify")]
    try:
        assert deployed[0]["schedules"][0]["schedule"]["cron"] == "0 2 * * *"
        assert deployed[0]["global_concurrency_limit"]["limit"] == 1
        assert {one["parameters"]["settings"]["workspace"] for one in deployed} == {given["WORKSPACE"]}
        run = api.start("leafflow-nightly/pool")
        prefect("worker start --pool leafflow --run-once --install-policy never")
        assert (state := api.ended(run))["type"] == "COMPLETED", state["message"]
    finally:
        for one in deployed:
            api.request("DELETE", f"deployments/{one['id']}")
    [collection] = leafflow("status", "--workspace", "kept", "--json").json["collections"]
    assert collection["images"] == 3
