"""What the settings ask of a model."""

from leafflow.settings import Settings
from leafflow_tasks.identify.answering import Query
from leafflow_tasks.identify.checklist import load_checklist
from leafflow_tasks.store.registry import Version


def query_for(version: Version, settings: Settings, top: int = 5, similar: int = 0) -> Query:
    return Query(version, top, similar, settings.keep_known, load_checklist(settings.checklist, version))
