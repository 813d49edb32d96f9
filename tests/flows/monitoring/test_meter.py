import io
from types import SimpleNamespace

import pytest

from leafflow.monitoring import meter


class Stream(io.StringIO):
    def __init__(self, terminal):
        super().__init__()
        self.isatty = lambda: terminal


@pytest.fixture
def report(monkeypatch):
    """Reports 40, 100 and 200 images at two a second. Returns what stderr and the UI were shown."""
    clock, updates = SimpleNamespace(now=0.0), []
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setattr(meter, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(meter, "create_progress_artifact", lambda *_, **__: "id")
    monkeypatch.setattr(
        meter, "update_progress_artifact", lambda _, share, description: updates.append((share, description))
    )

    def run(terminal):
        monkeypatch.setattr("sys.stderr", stream := Stream(terminal))
        progress = meter.Meter()
        progress("Nothing to do", 0, 0)
        for done in (0, 2, 40, 160, 200):
            clock.now = done / 2
            progress("Describing", done, 200)
        return stream.getvalue(), updates

    return run


def test_a_log_gets_a_plain_line_a_minute_and_the_ui_gets_rate_and_time_left(report, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    written, updates = report(terminal=False)
    assert written == "Describing: 160 of 200, 2.0/s, 0:00:20 left\n"
    assert updates == [
        (20, "40 of 200, 2.0/s, 0:01:20 left"),
        (80, "160 of 200, 2.0/s, 0:00:20 left"),
        (100, "200 of 200, 2.0/s, took 0:01:40"),
    ]


def test_a_terminal_gets_a_bar_and_its_cursor_back(report):
    written, _ = report(terminal=True)
    assert "━" in written
    assert "200 of 200" in written
    assert written.rindex("\x1b[?25h") > written.rindex("\x1b[?25l")
