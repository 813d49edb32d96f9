"""run, ingest and train."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from leafcore.errors import InputError, LeafflowError, first_problem, suggest
from leafflow.cli import common
from leafflow.cli.common import say, settings_from
from leafflow.cli.summaries import ingest_summary, model_summary, run_summary
from leafflow.server.launch import run_flow

if TYPE_CHECKING:
    from leafflow.settings import Intake, Settings

Source = Annotated[str, Argument(metavar="SOURCE", help="A folder or s3:// prefix of images.")]
Collection = Annotated[
    str | None, Option("--collection", metavar="NAME", help="The collection's name. [default: the folder's]")
]
Labels = Annotated[
    list[str] | None,
    Option(
        "--labels",
        metavar="FILE",
        help="A table or Darwin Core Archive, laid over the collection's own. Several replace those.",
    ),
]
FolderLabels = Annotated[
    str | None,
    Option(
        "--folder-labels",
        metavar="auto|off|DEPTH",
        help="Which folders are classes. Depth 1 is those directly in SOURCE. [default: auto]",
    ),
]
Classifiers = Annotated[
    list[str] | None,
    Option("--classifier", metavar="NAME", help="lda, svm, ann, knn, rf or pnn. May be repeated."),
]
Rank = Annotated[
    str | None, Option("--rank", metavar="RANK", help="species, genus or family. [default: species]")
]
Synonyms = Annotated[
    str | None, Option("--synonyms", metavar="FILE", help="A table of synonyms and accepted names.")
]
HoldOut = Annotated[
    str | None,
    Option("--hold-out", metavar="COLUMN", help="Make the folds by this column, such as institution."),
]


def run(
    source: Source,
    collection: Collection = None,
    labels: Labels = None,
    folder_labels: FolderLabels = None,
    pattern: common.Pattern = None,
    masks: common.Masks = None,
    recipe: common.Recipe = None,
    classifier: Classifiers = None,
    rank: Rank = None,
    synonyms: Synonyms = None,
    hold_out: HoldOut = None,
    workspace: common.Workspace = None,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Ingest SOURCE, train, and publish a model."""
    settings = settings_from(
        workspace=workspace,
        scheduler=scheduler,
        recipe=recipe,
        rank=rank,
        synonyms=synonyms,
        hold_out=hold_out,
    )
    _check_names(settings, classifier)
    intake = _intake(source, collection, labels, folder_labels=folder_labels, pattern=pattern, masks=masks)
    with _summary_on_failure(run_summary, as_json):
        result = run_flow("leafflow.run:run", intake=intake, classifiers=classifier, settings=settings)
    say(result, as_json, run_summary(result))


def ingest(
    source: Source,
    collection: Collection = None,
    labels: Labels = None,
    folder_labels: FolderLabels = None,
    pattern: common.Pattern = None,
    masks: common.Masks = None,
    recipe: common.Recipe = None,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Read images again that failed before.")
    ] = False,
    leaves: Annotated[bool, Option("--leaves", help="Also find the single leaves of sheets.")] = False,
    workspace: common.Workspace = None,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Describe the new and changed images of SOURCE, and update their labels."""
    settings = settings_from(workspace=workspace, scheduler=scheduler, recipe=recipe)
    _check_names(settings)
    intake = _intake(
        source, collection, labels, folder_labels=folder_labels, pattern=pattern, masks=masks, leaves=leaves
    )
    with _summary_on_failure(ingest_summary, as_json):
        result = run_flow(
            "leafflow.ingest:ingest", intake=intake, retry_failed=retry_failed, settings=settings
        )
    say(result, as_json, ingest_summary(result))


def train(
    recipe: common.Recipe = None,
    classifier: Classifiers = None,
    collection: common.Collections = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The model's name. [default: the recipe's]")
    ] = None,
    rank: Rank = None,
    synonyms: Synonyms = None,
    hold_out: HoldOut = None,
    workspace: common.Workspace = None,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Cross-validate classifiers on the ingested images, and publish the best."""
    settings = settings_from(
        workspace=workspace,
        scheduler=scheduler,
        recipe=recipe,
        rank=rank,
        synonyms=synonyms,
        hold_out=hold_out,
    )
    _check_names(settings, classifier)
    common.open_workspace(settings.workspace)
    result = run_flow(
        "leafflow.train:train", classifiers=classifier, collections=collection, name=name, settings=settings
    )
    say(result, as_json, model_summary(result))


def _intake(source: str, collection: str | None, tables: list[str] | None = None, **options: Any) -> Intake:
    """Catch a mistyped path now, before a server is started or a workspace made."""
    from pydantic import ValidationError

    from leafflow.settings import Intake
    from leafflow_tasks.storage.uris import check_readable

    labels = tables[0] if tables and len(tables) == 1 else tables or None
    try:
        intake = Intake(source=source, collection=collection, labels=labels, **options)
    except ValidationError as error:
        raise InputError(f"--folder-labels: {first_problem(error)[1]}") from None
    check_readable(*intake.files)
    return intake


def _check_names(settings: Settings, classifiers: list[str] | None = None) -> None:
    from leafcore.classifiers import CLASSIFIERS
    from leafflow_tasks.storage.uris import locate
    from leafflow_tasks.store.collections import all_collections, find_recipe
    from leafflow_tasks.store.workspace import Workspace

    if settings.recipe:
        find_recipe(settings.recipe, all_collections(Workspace(locate(settings.workspace))))
    for name in classifiers or ():
        if name not in CLASSIFIERS:
            raise InputError(f"there is no classifier {name!r}; {suggest(name, CLASSIFIERS)}")


@contextmanager
def _summary_on_failure(summary: Callable[[dict[str, Any]], Iterator[str]], as_json: bool) -> Iterator[None]:
    """Say what was done before an error. In JSON it is printed together with the error."""
    try:
        yield
    except LeafflowError as error:
        if error.result and not as_json:
            say(error.result, as_json, summary(error.result))
        raise
