import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.leaves import A, grow
from tests.support.runs import QUICK_RECIPE, alive, poll

# Stand-ins that run a job on this machine. Its number is that of its process group.
SBATCH = """#!/bin/sh
cp "$1" job.sh
setsid bash job.sh > job.log 2>&1 &
echo $! > job.id
echo "Submitted batch job $!"
"""
SCANCEL = '#!/bin/bash\nkill -- "-$1"\n'


@pytest.mark.skipif(sys.platform != "linux", reason="SLURM runs on Linux")
def test_an_ingest_runs_on_the_workers_of_a_job_script(prefect_api, tmp_path):
    for name, script in {"sbatch": SBATCH, "scancel": SCANCEL}.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    (tmp_path / "quick.toml").write_text(QUICK_RECIPE)
    command = [
        sys.executable,
        Path(__file__).parents[2] / "infra/slurm.py",
        "--interface=lo",
        "--queue=short",
    ]
    command += [
        "--jobs=1",
        "--cores=1",
        "ingest",
        grow(tmp_path / "images", [A], range(3)),
        "--recipe=quick.toml",
        "--json",
    ]
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "LEAFFLOW_PATIENCE": "200"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr + (tmp_path / "job.log").read_text()
    assert json.loads(done.stdout)["processed"] == 3
    for phrase in ("#SBATCH -p short", "#SBATCH --cpus-per-task=1", "tls://127.0.0.1"):
        assert phrase in (tmp_path / "job.sh").read_text()
    job = int((tmp_path / "job.id").read_text())
    poll(lambda: not alive(process for process in psutil.process_iter() if process.pid == job))
