"""What moves on a terminal while a command works. It goes to stderr, and never to a pipe or a log."""

import sys

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, SpinnerColumn, TextColumn


def waiting(step: str) -> Progress:
    """A spinner, for as long as the block lasts."""
    spinner = _display(SpinnerColumn("line"), TextColumn("{task.description}"))
    spinner.add_task(step)
    return spinner


def bar(step: str) -> Progress:
    """A bar from 0 to 1 with one task, which has the field `detail`."""
    display = _display(TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[detail]}"))
    display.add_task(step, total=1, detail="")
    return display


def _display(*columns: ProgressColumn) -> Progress:
    console = Console(stderr=True, force_terminal=sys.stderr.isatty())
    return Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_interactive
    )
