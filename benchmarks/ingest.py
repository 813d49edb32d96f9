"""What `leafflow ingest` costs on its own local cluster.

python -m benchmarks.ingest rate FOLDER JPEGS [--images N] [--s3 s3://BUCKET/PREFIX] [--only disk|s3|slow]...
python -m benchmarks.ingest fixed FOLDER
python -m benchmarks.ingest memory FOLDER [--recipe NAME] [--s3 s3://BUCKET/PREFIX]

rate: distinct copies of the images below JPEGS, against the rate of one core with the bytes in memory.
`slow` is S3 behind a proxy that holds each request for 50 ms; AWS_ENDPOINT_URL must then be http.
fixed: one image, against an empty Prefect flow. memory: a worker's peak, on 6600×10200 48-bit TIFFs.
The images are made once, in FOLDER and in S3. benchmarks.simulation covers large catalogues.
"""

import argparse
import os
import sys
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path
from statistics import median

from dask.system import CPU_COUNT

from benchmarks.decoding import draw
from benchmarks.rigs import Measured, cluster, cpu_and_megabytes, drawn_jpegs, fill, ingest_command, measured
from leafcore.extraction import extract
from leafcore.recipes import load_recipe
from leafflow_tasks.cluster.worker import keep_freed_memory, use_one_thread
from leafflow_tasks.storage.location import Location
from leafflow_tasks.storage.uris import locate
from tests.support.proxy import proxy_to

EMPTY_FLOW = """
from leafflow.server.launch import run_flow
def empty():
    from prefect import flow
    return flow(lambda: None, name="empty")()
run_flow("__main__:empty")
print("null")
"""
LATENCY = 0.05


def ingest(source: Location, *options: str, **environment: str) -> Measured:
    """Into a new workspace beside the source."""
    workspace = source.parent / f"workspace-{uuid.uuid4().hex}"
    try:
        result = measured(*ingest_command(source, workspace, *options), **environment)
    finally:
        workspace.remove()
    assert result.output["processed"] == result.output["found"], result.output
    return result


def one_core_rate(jpegs: list[bytes]) -> float:
    recipe = load_recipe("leaf")
    list(extract(jpegs[:1], recipe))
    keep_freed_memory()
    use_one_thread()
    count, started = 0, time.process_time()
    while (seconds := time.process_time() - started) < 4:
        count += len(list(extract(jpegs, recipe)))
    return count / seconds


def rate(options: argparse.Namespace) -> None:
    jpegs = [path.read_bytes() for path in sorted(options.jpegs.rglob("*.jpg"))]
    kinds = options.only or (["disk", "s3", "slow"] if options.s3 else ["disk"])
    roots = {kind: locate(options.folder if kind == "disk" else options.s3) for kind in kinds}
    sources = {
        kind: fill(root / f"leaves-{options.images}", jpegs, range(options.images))
        for kind, root in roots.items()
    }
    if options.prepare:
        return
    alone = one_core_rate(jpegs)
    print(
        f"One core: {alone:.1f} images a second. {options.images:,} images on {CPU_COUNT} cores:", flush=True
    )
    for kind, source in sources.items():
        with ExitStack() as stack:
            environment = {}
            if kind == "slow":
                proxy = stack.enter_context(proxy_to(os.environ["AWS_ENDPOINT_URL"]))
                proxy.rule, environment = lambda _: time.sleep(LATENCY), {"AWS_ENDPOINT_URL": proxy.url}
            run = ingest(source, **environment)
        speed = options.images / run.seconds
        print(
            f"{kind}: {run.seconds:.1f} s, {speed:.1f} a second, "
            f"{speed / alone / CPU_COUNT:.0%} of {CPU_COUNT} × one core; "
            f"{run.cpu:.1f} CPU s, {options.images / alone / run.cpu:.0%} of them extraction; "
            f"largest process {run.megabytes} MB",
            flush=True,
        )


def fixed(options: argparse.Namespace) -> None:
    source = fill(locate(options.folder) / "one-leaf", drawn_jpegs(256), range(1))
    rounds = [(measured(sys.executable, "-c", EMPTY_FLOW), ingest(source)) for _ in range(options.rounds)]
    for name, runs in zip(
        ("An empty flow", "An ingest of one image"), zip(*rounds, strict=True), strict=True
    ):
        seconds, cpu = median(run.seconds for run in runs), median(run.cpu for run in runs)
        print(f"{name}: {seconds:.1f} s, {cpu:.1f} CPU s")


def write_tiffs(source: Location) -> None:
    with tempfile.TemporaryDirectory() as folder:
        draw(drawn := Path(folder, "48-bit.tif"))
        for number in range(3):
            with (source / f"{number}.tif").writing() as stream:
                stream.writelines([drawn.read_bytes(), b"%d" % number])


def memory(options: argparse.Namespace) -> None:
    source = locate(options.s3 or options.folder) / "tiffs"
    if not source.children():
        # A command would inherit the peak of this process.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write_tiffs, source).result()
    with cluster(1) as client:
        run = ingest(source, "--recipe", options.recipe, "--scheduler", client.scheduler.address)
        [(_, megabytes)] = client.run(cpu_and_megabytes).values()
    print(
        f"Three TIFFs with {options.recipe}: peaks of {megabytes} MB (worker) and {run.megabytes} MB (flow)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    parsers = {benchmark: commands.add_parser(benchmark.__name__) for benchmark in (rate, fixed, memory)}
    for benchmark, own in parsers.items():
        own.set_defaults(benchmark=benchmark)
        own.add_argument("folder", type=Path)
    parsers[rate].add_argument("jpegs", type=Path)
    parsers[rate].add_argument("--images", type=int, default=20_000)
    parsers[rate].add_argument("--only", action="append", choices=["disk", "s3", "slow"])
    parsers[rate].add_argument("--prepare", action="store_true", help="only make the images")
    parsers[fixed].add_argument("--rounds", type=int, default=3)
    parsers[memory].add_argument("--recipe", default="sheet")
    for benchmark in (rate, memory):
        parsers[benchmark].add_argument("--s3")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    options.benchmark(options)


if __name__ == "__main__":
    main()
