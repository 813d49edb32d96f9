"""The peak memory of `leafflow ingest` and of its workers, on millions of objects.

python -m benchmarks.memory FOLDER [--images N] [--labels TABLE] [--s3 s3://BUCKET/PREFIX]

The real command ingests empty files, made in FOLDER once. Its workers make up a few features in place of
reading and describing, and all else is real. A second ingest then finds a few new files.
`--labels` takes an archive of benchmarks.archive. With `--s3` the workspace lies there.
"""

import argparse
import uuid
from pathlib import Path

from benchmarks.rigs import cluster, cpu_and_megabytes, fill_with_empty_files, ingest_command, measured
from leafflow_tasks.storage.uris import locate
from tests.support.runs import QUICK_RECIPE

NEW = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=5_000_000)
    parser.add_argument("--labels")
    parser.add_argument("--s3")
    options = parser.parse_args()
    source = fill_with_empty_files(options.folder.resolve() / f"empty-{options.images}", options.images)
    workspace = locate(options.s3 or options.folder) / f"workspace-{uuid.uuid4().hex}"
    (recipe := options.folder / "narrow.toml").write_text(QUICK_RECIPE)
    late = locate(source) / "incoming"
    with cluster(2, 1, "benchmarks.sleeping", SECONDS_AN_IMAGE="0") as client:
        command = ingest_command(
            source, workspace, "--scheduler", client.scheduler.address, "--recipe", recipe
        )
        command += ["--labels", options.labels] if options.labels else []

        def ingest(new: int) -> None:
            run = measured(*command)
            assert run.output["processed"] == new, run.output
            worker = max(megabytes for _, megabytes in client.run(cpu_and_megabytes).values())
            print(
                f"{new:,} new of {run.output['found']:,}: flow {run.megabytes} MB, a worker {worker} MB; "
                f"{run.seconds:.0f} s, {run.cpu:.0f} CPU s of the flow",
                flush=True,
            )

        try:
            ingest(options.images)
            for number in range(NEW):
                (late / f"{number}.jpg").write(b"")
            ingest(NEW)
        finally:
            late.remove()
            workspace.remove()


if __name__ == "__main__":
    main()
