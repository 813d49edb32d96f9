"""Whether an ingest gets slower as a workspace ages.

python -m benchmarks.nightly [--nights N] [--images N] [--s3 s3://BUCKET/PREFIX]

Each night adds images to the source and runs the ingest flow. The last nights alternate with the first nights
of a new workspace, so that both meet the same load. All run in this process on one cluster: starting those
would add the same seconds to both, and flatter the ratio.
"""

import argparse
import tempfile
import time
import uuid

import numpy as np

from benchmarks.rigs import cluster, drawn_jpegs, fill
from leafflow.server.launch import run_flow
from leafflow.settings import Intake, Settings
from leafflow_tasks.storage.uris import locate

COMPARED = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nights", type=int, default=200)
    parser.add_argument("--images", type=int, default=50, help="new each night")
    parser.add_argument("--s3", help="where to put the workspaces, in place of the disk")
    options = parser.parse_args()
    jpegs, compared, run = drawn_jpegs(256), min(COMPARED, options.nights // 2), uuid.uuid4().hex
    with tempfile.TemporaryDirectory() as folder, cluster(2) as client:

        def night(name: str, number: int) -> tuple[float, float]:
            source = fill(
                locate(folder) / name, jpegs, range(number * options.images, (number + 1) * options.images)
            )
            settings = Settings(
                workspace=f"{options.s3 or folder}/{run}/{name}", scheduler=client.scheduler.address
            )
            started, started_cpu = time.perf_counter(), time.process_time()
            result = run_flow("leafflow.ingest:ingest", intake=Intake(source=source.uri), settings=settings)
            assert result["processed"] == options.images, result
            return time.perf_counter() - started, time.process_time() - started_cpu

        for number in range(start := options.nights - compared):
            night("old", number)
            print(f"night {number + 1}", end="\r", flush=True)
        times = np.array([(night("new", number), night("old", start + number)) for number in range(compared)])
    for column, unit in enumerate(("s", "CPU s of the flow")):
        first, last = times[..., column].mean(axis=0)
        print(
            f"Mean of {compared} nights: first {first:.2f}, last {last:.2f} {unit}; {last / first:.2f} times"
        )
        print(f"  night 1: {times[0, 0, column]:.2f}; night {options.nights}: {times[-1, 1, column]:.2f}")


if __name__ == "__main__":
    main()
