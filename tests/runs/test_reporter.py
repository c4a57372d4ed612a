import sys

import pytest

from heterotree.runs import display, reporter
from heterotree.runs.folder import Folder
from heterotree.runs.reporter import Reporter


@pytest.mark.parametrize(
    ("quiet", "shown"), [(False, "early\nWarning: odd\nlate\n"), (True, "Warning: odd\n")]
)
def test_the_log_has_everything_whatever_is_shown(tmp_path, capsys, quiet, shown):
    monitor = Reporter(quiet=quiet)
    monitor.note("early")
    monitor.attach(Folder(tmp_path))
    monitor.warn("odd")
    monitor.warn("odd")
    monitor.note("late")
    assert capsys.readouterr() == ("", shown)
    logged = [line.split("] ")[1] for line in (tmp_path / "log.txt").read_text().splitlines()]
    assert logged == ["early", "Warning: odd", "late"]
    assert monitor.warnings == ["odd"]


def test_progress_off_a_terminal_is_a_few_plain_lines(capsys, monkeypatch):
    now = 0.0
    monkeypatch.setattr(reporter.time, "monotonic", lambda: now)
    monitor = Reporter(quiet=False)
    for step in range(36_000):
        now = step / 10
        monitor.progress("Search", step, 36_000, "lnL -1")
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "Search: 50/36000 lnL -1"
    assert 10 < len(lines) < 100


def test_a_terminal_gets_a_bar_and_text_is_not_markup(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(display, "BAR_DELAY_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    monitor = Reporter(quiet=False)
    monitor.progress("[red]stage", 3, 10, "[/bold] detail")
    monitor.note("taxon [/x] :smile:")
    monitor.close(keep_state=False)
    text = capsys.readouterr().err
    for piece in ("[red]stage", "3/10", "[/bold] detail", "taxon [/x] :smile:"):
        assert piece in text
