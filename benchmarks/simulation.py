"""A simulation of what the flow, the scheduler and the commits can carry.

python -m benchmarks.simulation FOLDER [--images N] [--threads N] [--milliseconds N] [--recipe NAME]

The real command ingests empty files, made in FOLDER once. Its workers sleep in place of reading and
describing, and write real feature files. A second ingest then finds nothing new.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable

from benchmarks.rigs import cluster, cpu_and_megabytes, fill_with_empty_files, ingest_command, measured
from leafflow_tasks.ingest.listing import list_images
from leafflow_tasks.storage.uris import locate


def steady_rate(table: Path) -> float:
    """Rows committed a second after the first quarter of the commits, once batches had their size."""
    log = DeltaTable(table)
    commits = sorted(
        (commit["version"], commit["timestamp"])
        for commit in log.history()
        if commit["operation"] != "OPTIMIZE"
    )

    def rows_at(version: int) -> int:
        return pc.sum(pa.table(DeltaTable(table, version).get_add_actions())["num_records"]).as_py()

    (first, began), (last, ended) = commits[len(commits) // 4], commits[-1]
    return 1000 * (rows_at(last) - rows_at(first)) / max(1, ended - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=200_000)
    parser.add_argument("--threads", type=int, default=200, help="simulated workers, in two processes")
    parser.add_argument("--milliseconds", type=float, default=15, help="what an image costs a worker")
    parser.add_argument("--recipe", default="leaf", help="decides the width of a row")
    options = parser.parse_args()
    images, cost = options.images, options.milliseconds / 1000
    source = fill_with_empty_files(options.folder.resolve() / f"empty-{images}", images)
    with (
        tempfile.TemporaryDirectory(dir=options.folder) as workspace,
        cluster(2, options.threads // 2, "benchmarks.sleeping", SECONDS_AN_IMAGE=str(cost)) as client,
    ):
        command = ingest_command(
            source, workspace, "--scheduler", client.scheduler.address, "--recipe", options.recipe
        )
        idle, _ = client.run_on_scheduler(cpu_and_megabytes)
        first = measured(*command)
        scheduler = client.run_on_scheduler(cpu_and_megabytes)[0] - idle
        cpu, megabytes = zip(*client.run(cpu_and_megabytes).values(), strict=True)
        assert first.output["processed"] == images, first.output
        print(f"Simulation: {options.threads} workers that sleep {options.milliseconds:g} ms an image")
        print(
            f"{images:,} new images: {first.seconds:.1f} s, {images / first.seconds:,.0f} a second in all, "
            f"{steady_rate(next(Path(workspace, 'features').iterdir())):,.0f} while committing"
        )
        print(f"  CPU s: flow {first.cpu:.1f}, scheduler {scheduler:.1f}, workers {sum(cpu):.1f}")
        print(f"  peak memory: flow {first.megabytes} MB, a worker {max(megabytes)} MB", flush=True)
        started, started_cpu = time.perf_counter(), time.process_time()
        list_images(locate(source))
        listing, listing_cpu = time.perf_counter() - started, time.process_time() - started_cpu
        second = measured(*command)
        assert second.output["unchanged"] == images, second.output
        print(f"Nothing new: {second.seconds:.1f} s, {second.cpu:.1f} CPU s, peak {second.megabytes} MB")
        print(f"  the listing alone: {listing:.1f} s, {listing_cpu:.1f} CPU s")


if __name__ == "__main__":
    main()
