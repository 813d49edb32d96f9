"""The curator's desk on a large workspace: its pages, a review, similar specimens, the API and its memory.

python -m benchmarks.desk WORKSPACE IMAGES [--rows N] [--species K] [--recipe NAME] [--only PART]...

A WORKSPACE that does not exist is filled as by benchmarks.training, and trained. Its images are absent, so
pages are timed without their pictures. The decisions that are made in it are undone. IMAGES are uploaded.
"""

import argparse
import json
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.rigs import BIN
from benchmarks.training import fill_workspace, time_train
from leafcore.likeness import LikenessIndex
from leafflow_tasks.store.features import FeatureStore, key_array
from leafflow_tasks.store.registry import Registry
from leafflow_tasks.store.workspace import Workspace
from tests.support.desk import Client, form_of, pictured

ROUNDS, CLIENTS, LOAD_SECONDS, QUERIES = 30, 8, 60, 200


@contextmanager
def running(workspace: Path) -> Iterator[Client]:
    """`leafflow ui`. Its peaks are printed at the end."""
    command = [BIN / "leafflow", "ui", "--workspace", workspace, "--port", "0", "--json"]
    peaks, stopped = [0, 0], threading.Event()

    def watch() -> None:
        while not stopped.wait(0.2):
            with suppress(psutil.Error):
                own, *helpers = (it.memory_info().rss for it in [process, *process.children(True)])
                peaks[:] = max(peaks[0], own), max(peaks[1], own + sum(helpers))

    with psutil.Popen(command, stdout=subprocess.PIPE) as process:
        threading.Thread(target=watch).start()
        try:
            said = json.loads(process.stdout.readline())
            with Client(said["url"], httpx.URL(said["link"]).params["token"]) as desk:
                yield desk
            print(f"Peaks: the server {peaks[0] / 1e9:.2f} GB; with its helpers {peaks[1] / 1e9:.2f} GB")
        finally:
            stopped.set()
            process.terminate()


def timed(name: str, call: Callable[[], httpx.Response], pause: float = 0) -> None:
    times = []
    for _ in range(ROUNDS):
        time.sleep(pause)
        started = time.perf_counter()
        call().raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    print(f"{name}: median {np.median(times):.0f} ms, slowest {max(times):.0f} ms", flush=True)


def wait_until_ready(desk: Client) -> list[str]:
    """Returns the hashes of some images."""
    started = time.monotonic()
    while desk.get("/").status_code == 503:
        time.sleep(1)
    print(f"The first page after {time.monotonic() - started:.0f} s", flush=True)
    images = pictured(desk.page("/browse", start=1000)) or pictured(desk.page("/browse"))
    while not pictured(desk.page(f"/specimens/{images[0]}/similar")):
        time.sleep(1)
    print(f"Similar specimens after {time.monotonic() - started:.0f} s", flush=True)
    return images


def time_pages(desk: Client, images: list[str]) -> None:
    model, each = desk.get("/api/health").json()["model"], cycle(images)
    species = form_of(desk.page("/review", image=images[0]))["label"]
    for path in (
        *("/", "/models", f"/models/{model}", "/identify", "/browse", "/browse?start=900000"),
        *("/browse?status=doubted", f"/browse?species={species}", "/browse?search=12345", "/names?typed=s12"),
    ):
        timed(path, lambda path=path: desk.get(path))
    timed("A specimen", lambda: desk.get(f"/specimens/{next(each)}"))
    timed("Its similar specimens", lambda: desk.get(f"/specimens/{next(each)}/similar"))
    pages = [desk.page("/review", queue="doubts")]

    def step(going: Callable[[dict[str, str]], httpx.Response]) -> httpx.Response:
        pages.append(going(form_of(pages[-1])))
        return pages[-1]

    def skip(form: dict[str, str]) -> httpx.Response:
        return desk.get("/review", params={name: form[name] for name in ("queue", "rank", "id")})

    # A quick curator takes a second for each.
    timed("Review: the next", lambda: step(skip), pause=1)
    timed("Review: save, and the next", lambda: step(lambda _: desk.decide(pages[-1], "accept")), pause=1)
    timed("Review: undo", lambda: step(lambda _: desk.decide(pages[-1], "undo")))


def time_api(desk: Client, workspace: Path, images: list[bytes]) -> None:
    """The library and the API take turns, so that both meet the same load."""
    model, times = Registry(Workspace.open(str(workspace))).resolve(None).load(), []
    for image in islice(cycle(images), 3 + 2 * ROUNDS):
        started = time.perf_counter()
        model.identify(image, similar=3)
        between = time.perf_counter()
        desk.identify(image).raise_for_status()
        times.append((between - started, time.perf_counter() - between))
    library, api = 1000 * np.array(times[3:]).T
    print(f"model.identify {np.median(library):.1f} ms; the API takes {np.median(api - library):.1f} ms more")

    def client(_: int) -> list[bool]:
        deadline, right = time.monotonic() + LOAD_SECONDS, []
        with Client(desk.url, desk.headers["Authorization"].split()[1]) as own:
            for image in cycle(images):
                answer = own.identify(image)
                right.append(answer.status_code == 200 and answer.json()[0]["status"] != "failed")
                if time.monotonic() > deadline:
                    break
        return right

    with ThreadPoolExecutor(CLIENTS) as pool:
        right = np.concatenate(list(pool.map(client, range(CLIENTS))))
    print(
        f"{CLIENTS} clients for {LOAD_SECONDS} s: {len(right):,} answers, {np.sum(~right)} errors", flush=True
    )


def measure_recall(workspace: Workspace) -> None:
    """Against an exact search among the same points in float32."""
    store, index, pieces = FeatureStore(workspace, Registry(workspace).resolve(None).recipe()), None, []
    for name, rows in store.scan(["key"]):
        features = np.concatenate([piece for _, piece, _ in store.read_file(name, key_array(rows["key"]))])
        index = index or LikenessIndex(features[:4096])
        index.add(features)
        pieces.append(index.likeness.points(features))
    points, shares = np.concatenate(pieces), []
    for number in np.random.default_rng(0).integers(len(points), size=QUERIES):
        among = np.arange(len(points)) != number
        exact = np.argpartition(-np.where(among, points @ points[number], -1), 10)[:10]
        shares.append(np.isin(exact, index.nearest(number, 10, among)).mean())
    print(f"Of the exact ten nearest among {len(points):,}: {np.mean(shares):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("images", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--species", type=int, default=10_000)
    parser.add_argument("--recipe", default="leaf")
    parser.add_argument("--only", action="append", choices=["pages", "api", "recall"])
    options = parser.parse_args()
    parts = options.only or ["pages", "api", "recall"]
    if not options.workspace.exists():
        fill_workspace(options.workspace, options.rows, options.species, options.recipe)
        print(time_train(options.workspace, None), flush=True)
    if "pages" in parts or "api" in parts:
        with running(options.workspace) as desk:
            hashes = wait_until_ready(desk)
            if "pages" in parts:
                time_pages(desk, hashes)
            if "api" in parts:
                images = [path.read_bytes() for path in sorted(options.images.rglob("*.jpg"))[:ROUNDS]]
                time_api(desk, options.workspace, images)
    if "recall" in parts:
        measure_recall(Workspace.open(str(options.workspace)))


if __name__ == "__main__":
    main()
