"""The command line. Commands import what they need only when they run, so that it starts at once."""

import atexit
import errno
import io
import json
import os
import sys
import warnings
from contextlib import suppress
from contextvars import copy_context

import typer

from leafcore import errors
from leafflow.cli import collections, demo, export, identify, models, pipeline, reproduce, review, ui, upkeep
from leafflow.cli.common import command_group

_EXIT_CODES: dict[type[BaseException], int] = {
    errors.TrainingError: 3,
    errors.ModelError: 4,
    errors.ServiceError: 5,
    errors.TooManyFailures: 6,
    errors.LeafflowError: 2,
    typer.TyperException: 2,
    FileNotFoundError: 2,
    OSError: 5,
}
# As a shell reports SIGPIPE, which Windows lacks.
_CLOSED_PIPE = 141

app = command_group(
    "Turn leaf and herbarium images into features, a cross-validated model and identifications.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(pipeline.run)
app.command()(pipeline.ingest)
app.command()(pipeline.train)
app.command()(identify.identify)
app.add_typer(export.app, name="export")
app.add_typer(models.app, name="models")
app.add_typer(collections.app, name="collections")
app.command()(collections.forget)
app.command()(reproduce.reproduce)
app.command()(review.review)
app.command()(ui.ui)
app.command()(upkeep.status)
app.command()(upkeep.compact)
app.command()(upkeep.serve)


def main() -> None:
    """`execute`, without the interpreter's teardown, during which Arrow's threads can abort the process."""
    code = 1
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks is spelt out, as on stderr.
        sys.stdout.reconfigure(errors="backslashreplace")
    if not sys.warnoptions:
        # Libraries' warnings are for us, and our tests fail on them. The variable is for child processes.
        warnings.simplefilter("ignore")
        os.environ["PYTHONWARNINGS"] = "ignore"

    # Registered first, so it runs after the libraries' own exit handlers.
    @atexit.register
    def leave() -> None:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(code)

    code = execute()
    sys.exit(code)


def execute() -> int:
    """Run the command in `sys.argv`, and give its exit code."""
    try:
        code = int(copy_context().run(app, prog_name="leafflow", standalone_mode=False) or 0)
        _flush()
    except BrokenPipeError:
        # Its reader has seen enough, as `head` does.
        return _CLOSED_PIPE
    except (errors.LeafflowError, OSError, typer.TyperException) as error:
        message = " ".join(_explained(error).split())
        print(f"error: {message}", file=sys.stderr)
        if "--json" in sys.argv:
            result = getattr(error, "result", None) or {}
            value = result if isinstance(result, list) else {**result, "error": message}
            with suppress(OSError):
                print(json.dumps(value, default=str))
        return next(code for kind, code in _EXIT_CODES.items() if isinstance(error, kind))
    return code


def _flush() -> None:
    """Output that cannot be written is an error like any other."""
    try:
        sys.stdout.flush()
    except OSError as error:
        error.filename = "standard output"
        raise


def _explained(error: Exception) -> str:
    if isinstance(error, typer.TyperException):
        return f"{error.format_message()} Add --help to see the usage."
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    advice = "free some space, then run again to resume" if full else "check the path and its permissions"
    return f"{f'{error.filename}: ' if error.filename else ''}{error.strerror}; {advice}"
