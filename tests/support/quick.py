"""The commands and flows without Prefect, or without Dask too, for tests that are about neither."""

from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

import pytest
from prefect.logging import disable_run_logger

from leafflow.nightly import nightly
from leafflow.settings import Intake, check_parameters, load_settings
from leafflow_tasks.cluster.connection import Cluster
from tests.support.herbarium import read_csv, write_csv
from tests.support.runs import QUICK_RECIPE
from tests.support.services import run_here


class _Done(Future):
    key = property(id)

    def release(self):
        pass


class _OwnProcess(Cluster):
    def start(self):
        pass

    def threads(self):
        return 1

    def submit(self, function, *arguments):
        task = _Done()
        task.set_result(function(*(it.result() if isinstance(it, _Done) else it for it in arguments)))
        return task

    def result(self, task, stage=""):
        return task.result()


class Quick:
    """`events` are those that the runs would have sent to Prefect."""

    def __init__(self, events):
        self.events = events

    def __call__(self, *words):
        return run_here(*words)

    def json(self, *words):
        return self(*words, "--json").json

    def night(self, source, **intake):
        return nightly.fn(Intake(source=str(source), **intake), load_settings())

    def exported(self, table, *options):
        Path("exported.csv").unlink(missing_ok=True)
        self("export", table, "exported.csv", *options).succeeded()
        return read_csv("exported.csv")

    def species(self):
        """The catalogue's, by the last two parts of each path."""
        return {"/".join(row["source"].split("/")[-2:]): row["species"] for row in self.exported("catalogue")}

    def correct(self, names):
        rows = [{"source": Path(path).resolve(), "corrected_species": name} for path, name in names.items()]
        return self("review", "--apply", write_csv("corrected.csv", rows))


@contextmanager
def without_prefect():
    """Flows in this process run as plain functions, in half the time. Gives the events that they emit."""

    def run_flow(name, /, **parameters):
        check_parameters(parameters)
        return resolve_name(name).fn(**parameters) if "erasing" not in name else None

    def emit_event(event, resource, payload):
        events.append(SimpleNamespace(name=event, **payload))

    events = []
    with pytest.MonkeyPatch.context() as patch, disable_run_logger():
        for command in ("demo", "pipeline", "identify", "export", "collections", "reproduce"):
            patch.setattr(f"leafflow.cli.{command}.run_flow", run_flow)
        patch.setattr("leafflow.context.task", lambda **_: lambda function: function)
        patch.setattr("leafflow.monitoring.meter.Meter.__call__", lambda *_: None)
        patch.setattr("leafflow.monitoring.artifacts.create_markdown_artifact", lambda *_, **__: None)
        patch.setattr("leafflow.monitoring.artifacts.emit_event", emit_event)
        yield events


@contextmanager
def without_services(folder, recipe=QUICK_RECIPE):
    """In `folder`, and without Dask too. The check for sheets is left out, as it starts a process."""
    with without_prefect() as events, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        if recipe:
            (file := Path(folder, "quick.toml")).write_text(recipe)
            patch.setenv("LEAFFLOW_RECIPE", str(file))
        patch.setattr("leafflow.context.Cluster", _OwnProcess)
        patch.setattr("leafflow_tasks.extract.batches.this_worker", lambda: "this process")
        patch.setattr("leafflow.ingest.refuse_sheets", lambda *_: None)
        yield Quick(events)
