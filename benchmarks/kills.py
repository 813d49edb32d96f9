"""Kills the flow or a worker at random moments, and compares the store with an undisturbed run's.

python -m benchmarks.kills [--kills N] [--images N] [--milliseconds N] [--s3 s3://BUCKET/PREFIX]

Two workers ingest drawn leaves with the recipe `leaf`. They load this module, which makes each image take
longer, as a sheet would, and logs it. A killed flow is run again; after a finished one comes a new store.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import tempfile
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from distributed import Client

from benchmarks.rigs import cluster, drawn_jpegs, fill, ingest_command, measured
from leafflow_tasks.extract import outcomes
from leafflow_tasks.storage.uris import locate
from tests.support.stores import contents

WORKERS = 2
# Long enough for batches to reach their full size, and for several commits.
LONGEST_GAP = 15


def dask_setup(worker: object) -> None:
    read_ahead = outcomes.read_ahead

    def logged(rows):
        for row, content in zip(rows, read_ahead(rows), strict=True):
            started = time.time()
            time.sleep(float(os.environ["SECONDS_AN_IMAGE"]))
            yield content
            with open(os.environ["WORK_LOG"], "a") as log:
                log.write(json.dumps([row["path"], started, time.time()]) + "\n")

    outcomes.read_ahead = logged


@dataclass
class Campaign:
    """`kills` has the time and the victim of each kill."""

    client: Client
    log: Path
    wanted: int
    chance: random.Random
    kills: list[tuple[float, str]] = field(default_factory=list)

    def ingest(self, command: list[str]) -> None:
        self.log.write_text("")
        while True:
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as flow:
                while len(self.kills) < self.wanted and self._runs_until_next_kill(flow):
                    self._kill(flow)
            if flow.returncode != -signal.SIGKILL:
                assert flow.returncode == 0, "the ingest failed"
                return

    def seconds_redone(self) -> Counter[float]:
        """By the time of the kill: the workers' seconds that went into images which were then done again."""
        redone: Counter[float] = Counter()
        attempts = sorted(map(json.loads, self.log.read_text().splitlines()))
        for (path, started, ended), (next_path, again, _) in pairwise(attempts):
            if path == next_path:
                # A killed flow's workers finish their batches, so the cause may also precede the attempt.
                later = [(victim != "flow", at) for at, victim in self.kills if started < at < again]
                earlier = [at for at, victim in self.kills if at < started and victim == "flow"]
                redone[min(later)[1] if later else earlier[-1]] += ended - started
        return redone

    def _runs_until_next_kill(self, flow: subprocess.Popen[bytes]) -> bool:
        size, early = self.log.stat().st_size, self.chance.random() < 0.2
        while not early and flow.poll() is None and self.log.stat().st_size == size:
            time.sleep(0.2)
        try:
            flow.wait(self.chance.uniform(0, LONGEST_GAP))
        except subprocess.TimeoutExpired:
            return True
        return False

    def _kill(self, flow: subprocess.Popen[bytes]) -> None:
        if (victim := self.chance.choice(["flow", "worker"])) == "flow":
            flow.kill()
            flow.wait()
        else:
            while not (workers := self.client.run(os.getpid, on_error="ignore")):
                time.sleep(0.5)
            os.kill(self.chance.choice(sorted(workers.values())), signal.SIGKILL)
        self.kills.append((time.time(), victim))
        print(f"kill {len(self.kills)}: {victim}", end="\r", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--images", type=int, default=400)
    parser.add_argument("--milliseconds", type=float, default=250, help="added to each image")
    parser.add_argument("--s3", help="where to put the workspaces, in place of the disk")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    redone: Counter[float] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        source, log = (
            fill(locate(folder) / "leaves", drawn_jpegs(256), range(options.images)),
            Path(folder, "log"),
        )
        measured(*ingest_command(source, f"{folder}/undisturbed"))
        expected = contents(f"{folder}/undisturbed")
        slowed = {"SECONDS_AN_IMAGE": str(options.milliseconds / 1000), "WORK_LOG": str(log)}
        with cluster(WORKERS, preload="benchmarks.kills", **slowed) as client:
            campaign = Campaign(client, log, options.kills, random.Random(options.seed))
            while len(campaign.kills) < options.kills:
                workspace = f"{options.s3 or folder}/{uuid.uuid4().hex}"
                campaign.ingest(ingest_command(source, workspace, "--scheduler", client.scheduler.address))
                redone += campaign.seconds_redone()
                assert contents(workspace) == expected, f"{workspace} differs from the undisturbed store"
                print(
                    f"After {len(campaign.kills)} kills: equal to the undisturbed store, row for row",
                    flush=True,
                )
    for victim in ("flow", "worker"):
        if seconds := [redone[at] for at, killed in campaign.kills if killed == victim]:
            print(
                f"{len(seconds)} kills of a {victim}: {sum(seconds) / len(seconds):.1f} s of work redone "
                f"on average and {max(seconds):.1f} s at most, summed over the workers"
            )


if __name__ == "__main__":
    main()
