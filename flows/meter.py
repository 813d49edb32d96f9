"""Progress, with its rate and the time left, on the terminal and in the Prefect UI."""

import time
from datetime import timedelta
from typing import Any

from prefect.artifacts import create_progress_artifact, update_progress_artifact
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from flows.artifacts import best_effort

_UI_SECONDS = 2
_LOG_SECONDS = 60


class Meter:
    """A `tasks.progress.Progress`. A terminal gets a bar; a log gets a line a minute."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._bar: Progress | None = None
        self._step: str | None = None
        self._artifact: Any = None
        self._started = self._shown = self._logged = 0.0

    def __call__(self, step: str, done: int, total: int) -> None:
        now = time.monotonic()
        if step != self._step:
            self.close()
            self._step, self._started, self._shown, self._logged = step, now, 0.0, now
            self._artifact = best_effort(create_progress_artifact, 0.0, description=step)
            columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[detail]}")
            self._bar = Progress(*columns, console=self._console, transient=True, redirect_stdout=False)
            self._bar.add_task(step, total=total, detail="")
            if self._console.is_terminal:
                self._bar.start()
        detail = f"{done:,} of {total:,}"
        if done and now > self._started:
            rate = done / (now - self._started)
            detail += f", {rate:,.1f} a second, {timedelta(seconds=round((total - done) / rate))} left"
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, detail=detail)
        if self._artifact and (done == total or now - self._shown > _UI_SECONDS):
            best_effort(
                update_progress_artifact, self._artifact, 100 * done / total, description=f"{step}: {detail}"
            )
            self._shown = now
        if not self._console.is_terminal and now - self._logged > _LOG_SECONDS:
            self._console.print(f"{step}: {detail}", highlight=False)
            self._logged = now
        if done == total:
            self.close()

    def close(self) -> None:
        if self._bar and self._console.is_terminal:
            self._bar.stop()
        self._bar = self._step = None
