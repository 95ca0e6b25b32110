"""Writes a verdict in each of the forms that something reads."""

from __future__ import annotations

import contextlib
import os

from .._core import isolated
from .._core.errors import GpufleetError
from .._core.files import open_umask, read_text, write_text
from .._core.findings import Finding, finding
from . import metrics, problem_detector
from . import verdict as verdicts
from .config import Config
from .verdict import Verdict

EXPORT = "watch.export"
#: A dead mount holds up the quarantine by this long.
_WRITE_TIMEOUT_S = 2


def publish(verdict: Verdict, config: Config) -> None:
    """A form that cannot be written becomes a warning in the verdict, and stops nothing."""
    verdict.findings = [item for item in verdict.findings if item["check"] != EXPORT]
    verdicts.save(verdict)
    if failures := [*_for_problem_detector(verdict), *_for_node_exporter(verdict, config)]:
        verdict.findings += failures
        verdicts.save(verdict)


def textfile(config: Config) -> str:
    """The metrics for node_exporter."""
    return f"{config.textfile_dir or verdicts.path('metrics')}/gpufleet-health.prom"


def _for_problem_detector(verdict: Verdict) -> list[Finding]:
    try:
        write_text(problem_detector.answers_path(), problem_detector.answers(verdict))
    except (GpufleetError, OSError) as error:
        return [_unwritten(problem_detector.answers_path(), "node-problem-detector", error, "Make room in /run.")]
    return []


def _for_node_exporter(verdict: Verdict, config: Config) -> list[Finding]:
    path, text = textfile(config), metrics.render(verdict)
    with contextlib.suppress(OSError):
        _remove_earlier_file(path)
    try:
        # The site's folder is not made: it would hide a typo, or a disk that is not mounted.
        if not config.textfile_dir:
            with open_umask():
                os.makedirs(os.path.dirname(path), exist_ok=True)
        isolated.call(lambda: _replace(path, text), _WRITE_TIMEOUT_S)
    except OSError as error:
        remedy = "See that its folder exists, answers and has room, or change health_watch_textfile_dir."
        return [_unwritten(path, "node_exporter", error, remedy)]
    return []


def _remove_earlier_file(path: str) -> None:
    """A pass that was running when the role changed the folder has written to the old one once more."""
    record = verdicts.path("metrics.path")
    if (earlier := read_text(record)) != path:
        write_text(record, path)
        if earlier:
            isolated.call(lambda: os.unlink(earlier), _WRITE_TIMEOUT_S)


def _replace(path: str, text: str) -> None:
    """Unlike `write_text` it follows no link, since the folder may be node_exporter's user's, and waits for no disk."""
    # node_exporter reads only *.prom. With one name, writers that are killed leave one file between them.
    temporary = f"{path}~"
    # A writer that is stuck for good keeps the lock, so later ones wait here, where they can be killed.
    with verdicts.locked("metrics"):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary)
        try:
            with open(temporary, "x", encoding="utf-8") as stream:
                os.fchmod(stream.fileno(), 0o644)
                stream.write(text)
            os.replace(temporary, path)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(temporary)


def _unwritten(path: str, reader: str, error: Exception, remedy: str) -> Finding:
    found = f"it could not be written: {getattr(error, 'strerror', None) or error}"
    return finding(EXPORT, "warn", path, f"the verdict, for {reader}", found, remedy)
