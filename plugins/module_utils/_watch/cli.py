"""The program gpufleet-health. Each command imports what it needs, so that a hook does not load the checks."""

from __future__ import annotations

import argparse
import json
import os
import sys
from typing import Callable

from .._core.errors import GpufleetError
from .._core.findings import is_raised
from . import config, verdict
from .verdict import Verdict

HEALTHY, NOT_HEALTHY = 0, 1


def main() -> int:
    parser = argparse.ArgumentParser(prog="gpufleet-health", description="The health of this GPU node.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (function, text) in _COMMANDS.items():
        command = commands.add_parser(name, help=text, description=text)
        command.set_defaults(function=function)
        if function in (_check, _status):
            command.add_argument("--json", action="store_true", help="print every finding, as JSON")
    options = parser.parse_args()
    try:
        status: int = options.function(options)
    except (GpufleetError, OSError) as error:
        sys.stderr.write(f"gpufleet-health: {error}\n")
        # Slurm drains a node whose prolog fails, and would do so past the breaker.
        return HEALTHY if options.function is _prolog else NOT_HEALTHY
    return status


def _prepare() -> None:
    if os.geteuid() != 0:
        raise GpufleetError("This needs root.", "Anyone may run `gpufleet-health status`.")
    # Commands' output is spooled to temporary files, and /tmp may be on a full disk.
    verdict.make_folder()
    os.environ["TMPDIR"] = verdict.FOLDER


def _pass() -> Verdict:
    from . import passes

    _prepare()
    return passes.run(config.load())


def _check(options: argparse.Namespace) -> int:
    return _show(_pass(), options.json)


def _status(options: argparse.Namespace) -> int:
    return _show(verdict.load(), options.json)


def _timer(_options: argparse.Namespace) -> int:
    """The unit does not fail for a sick node, and the journal gets only what has changed."""
    before, after = verdict.load(), _pass()
    if _outline(before) != _outline(after):
        _show(after, as_json=False)
    return HEALTHY


def _follow(_options: argparse.Namespace) -> int:
    from . import follower

    _prepare()
    for alarmed in follower.follow():
        _show(alarmed, as_json=False)
    return NOT_HEALTHY


def _slurm_check(_options: argparse.Namespace) -> int:
    last = verdict.load()
    _close_in_slurm(last)
    return HEALTHY if last.is_healthy else NOT_HEALTHY


def _prolog(_options: argparse.Namespace) -> int:
    return NOT_HEALTHY if _close_in_slurm(verdict.load()) else HEALTHY


def _close_in_slurm(last: Verdict) -> bool:
    if not (last.cause or last.is_stale):
        return False
    from . import slurm_hooks

    _prepare()
    reason = slurm_hooks.close(last)
    if reason:
        _print(f"The node is out of service: {reason}")
    return bool(reason)


def _outline(shown: Verdict) -> set[tuple[str, ...]]:
    return {(item["check"], item["status"], item["subject"]) for item in shown.all_findings() if is_raised(item)}


def _show(shown: Verdict, as_json: bool) -> int:
    findings, is_healthy = shown.all_findings(), shown.is_healthy
    if as_json:
        head = {"format": 1, "healthy": is_healthy, "checked": shown.checked, "cause": shown.cause or None}
        _print(json.dumps({**head, "quarantine": shown.quarantine, "findings": findings}))
    else:
        for item in (item for item in findings if is_raised(item) and "follows_from" not in item):
            _print(f"{'WAIVED' if 'waiver' in item else item['status'].upper():8}{item['subject']}  [{item['check']}]")
            for line in (
                item["expected"] and f"expected: {item['expected']}",
                f"found:    {item['found']}",
                item["remedy"],
            ):
                _print(f"{'':8}{line}" if line else "")
        words = ["healthy" if is_healthy else "not healthy", *(["in quarantine"] if shown.quarantine else ())]
        _print(", ".join([*words, f"checked {shown.checked or 'never in this boot'}"]))
    return HEALTHY if is_healthy else NOT_HEALTHY


def _print(line: str) -> None:
    """A finding may quote a program's name, which a user has chosen."""
    if line:
        sys.stdout.write("".join(letter if letter.isprintable() else " " for letter in line) + "\n")
        sys.stdout.flush()


_COMMANDS: dict[str, tuple[Callable[[argparse.Namespace], int], str]] = {
    "check": (_check, "check the node now, as the timer does; exits 0 only if it is healthy"),
    "status": (_status, "give the last verdict; exits 0 only if it is healthy and recent"),
    "slurm-health-check": (_slurm_check, "for Slurm's HealthCheckProgram"),
    "slurm-prolog": (_prolog, "for Slurm's Prolog"),
    "timer": (_timer, "for gpufleet-health.service"),
    "follow": (_follow, "for gpufleet-health-kernel.service"),
}
