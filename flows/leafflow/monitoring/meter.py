"""Progress, with its rate and the time left, on the terminal and in the Prefect UI."""

import sys
import time
from datetime import timedelta

from prefect.artifacts import create_progress_artifact, update_progress_artifact

from leafflow.monitoring.artifacts import best_effort, key_for
from leafflow.monitoring.bars import bar

_LEAST_UI_SECONDS, _MOST_UI_SECONDS = 2, 20
_LOG_SECONDS = 60


class Meter:
    """A `leafflow_tasks.cluster.progress.Progress`. A terminal gets a bar; a log gets a line a minute."""

    def __init__(self) -> None:
        self._step: _Step | None = None

    def __call__(self, step: str, done: float, total: int) -> None:
        if self._step and self._step.name != step:
            self.close()
        if self._step is None and done < total:
            self._step = _Step(step)
        if self._step:
            self._step.update(done, total)
        if done >= total:
            self.close()

    def close(self) -> None:
        if self._step and not self._step.bar.disable:
            self._step.bar.stop()
        self._step = None


class _Step:
    def __init__(self, name: str) -> None:
        self.name, self.bar = name, bar(name)
        self._started = self._shown = self._logged = time.monotonic()
        self._artifact = best_effort(create_progress_artifact, 0.0, key=key_for(f"progress-{name}"))
        self.bar.start()

    def update(self, done: float, total: int) -> None:
        now, share = time.monotonic(), min(done / max(total, 1), 1)
        detail = _detail(done, total, now - self._started)
        self.bar.update(self.bar.task_ids[0], completed=share, detail=detail)
        # Each update is a request to Prefect, and a long step does not need many.
        pause = min(max((now - self._started) / 10, _LEAST_UI_SECONDS), _MOST_UI_SECONDS)
        if self._artifact and (done >= total or now - self._shown > pause):
            best_effort(update_progress_artifact, self._artifact, 100 * share, description=detail)
            self._shown = time.monotonic()
        if self.bar.disable and now - self._logged > _LOG_SECONDS:
            print(f"{self.name}: {detail}", file=sys.stderr, flush=True)
            self._logged = now


def _detail(done: float, total: int, seconds: float) -> str:
    # A long task reports the share of it that is done.
    count = f"{done:,.{0 if done == int(done) else 2}f} of {total:,}"
    if not done or not seconds:
        return count
    rate = done / seconds
    pace = f"{rate:,.1f}/s" if rate >= 1 else f"{60 * rate:.1f}/min"
    if done >= total:
        return f"{count}, {pace}, took {timedelta(seconds=round(seconds))}"
    return f"{count}, {pace}, {timedelta(seconds=round((total - done) / rate))} left"
