"""The custom plugin for node-problem-detector, its monitor's settings, and the answers that the plugin passes on.

The detector's image has a shell and no Python. So the watch decides, and the plugin only looks at the verdict's age.
The statuses and the settings' names are from pkg/custompluginmonitor of node-problem-detector 0.8.19.
"""

from __future__ import annotations

import json
import shlex
from typing import Sequence

from .._core import state
from .._core.files import HEADER, Changes
from .._core.findings import Finding, is_bad
from . import confirmation, harm, units
from . import verdict as verdicts
from .verdict import Verdict

#: The plugin's exit status makes the condition False, True or Unknown.
OK, PROBLEM, UNKNOWN = 0, 1, 2
#: The detector cuts a message at this many bytes.
MAX_MESSAGE_LENGTH = 200
#: For this long after a boot, no verdict is no failure: a GPU server may take minutes to reach its timers.
FIRST_VERDICT_S = 900
UPTIME = "/proc/uptime"

_NO_FAULT, _NO_FAILURE = "the watch has found no fault that would hurt a job", "no check of the watch fails"
_NOT_YET = "the watch has given no verdict since the boot"

_PLUGIN = """\
#!/bin/sh
# {header}
# For node-problem-detector. Exits {ok} for no problem, {problem} for a problem, and {unknown} for unknown.
answer() {{
    printf '%s\\n' "$2"
    exit "$1"
}}
question=${{1:-fault}}
case $question in
    fault | checks) ;;
    *) answer {unknown} "usage: $0 [fault | checks]" ;;
esac
read -r uptime rest <{uptime} || answer {unknown} "{uptime} cannot be read"

file={answers} format='' expires='' status='' message=''
if [ -r "$file" ]; then
    while read -r key value rest; do
        case $key in
            format) format=$value ;;
            expires_s) expires=$value ;;
            "$question") status=$value message=$rest ;;
        esac
    done <"$file"
fi
[ "${{format:-{format}}}" = {format} ] || answer {unknown} "$file has format $format, which this plugin cannot read"
case $status:$expires in
    *:*[!0-9]*) ;;
    [{ok}{problem}{unknown}]:?*) [ "${{uptime%.*}}" -le "$expires" ] && answer "$status" "$message" ;;
esac
[ -z "$expires" ] && [ "${{uptime%.*}}" -le {first_verdict_s} ] && answer {unknown} "{not_yet}"
answer {problem} "{stale}: no recent verdict from gpufleet-health"
"""


def plugin_path() -> str:
    return f"{units.HOOKS}/node-problem-detector"


def monitor_path() -> str:
    return f"{plugin_path()}.json"


def answers_path() -> str:
    return verdicts.path("conditions")


def install(changes: Changes) -> None:
    changes.file(plugin_path(), _plugin(), 0o755)
    changes.file(monitor_path(), _monitor())


def remove(changes: Changes) -> None:
    changes.file(monitor_path(), None)
    changes.file(plugin_path(), None)


def _plugin() -> str:
    return _PLUGIN.format(
        header=HEADER,
        ok=OK,
        problem=PROBLEM,
        unknown=UNKNOWN,
        uptime=UPTIME,
        answers=shlex.quote(answers_path()),
        format=state.FORMAT,
        first_verdict_s=FIRST_VERDICT_S,
        not_yet=_NOT_YET,
        stale=verdicts.STALE,
    )


def _monitor() -> str:
    rule = {"type": "permanent", "path": plugin_path()}
    monitor = {
        "comment": HEADER,
        "plugin": "custom",
        "source": "gpufleet-health",
        "pluginConfig": {
            "invoke_interval": "10s",
            "timeout": "5s",
            "max_output_length": MAX_MESSAGE_LENGTH,
            "enable_message_change_based_condition_update": True,
            # A detector that restarts would otherwise clear both conditions before it has asked.
            "skip_initial_status": True,
            # It sends both with its first answer, so that one must be about the fault.
            "concurrency": 1,
        },
        "conditions": [
            {"type": "GPUFault", "reason": "NoConfirmedFault", "message": _NO_FAULT},
            {"type": "GPUCheckFailing", "reason": "NoCheckFails", "message": _NO_FAILURE},
        ],
        "rules": [
            {**rule, "condition": "GPUFault", "reason": "ConfirmedFaultOrNoVerdict", "args": ["fault"]},
            {**rule, "condition": "GPUCheckFailing", "reason": "CheckFailsOrNoVerdict", "args": ["checks"]},
        ],
    }
    return json.dumps(monitor, indent=2) + "\n"


def answers(verdict: Verdict) -> str:
    """A line for each of the plugin's questions, with its exit status and its message."""
    # The follower may speak before the first pass has ended.
    expires_s = verdict.expires_s if verdict.checked else FIRST_VERDICT_S
    lines = [f"format {state.FORMAT}", f"expires_s {int(expires_s)}"]
    for question, (status, message) in (("fault", _fault(verdict)), ("checks", _checks(verdict))):
        # In ASCII, since a cut may not fall inside a character.
        plain = "".join(letter if " " <= letter <= "~" else "?" for letter in message[:MAX_MESSAGE_LENGTH])
        lines.append(f"{question} {status} {plain}")
    return "\n".join(lines) + "\n"


def _fault(verdict: Verdict) -> tuple[int, str]:
    """A problem only for what the watch itself would close the node for, and so never for drift."""
    faults = harm.harmful(verdict.findings)
    if confirmed := [item for item in faults if confirmation.is_confirmed(item, verdict.due_s)]:
        return PROBLEM, _named([harm.root(item, verdict.findings) for item in confirmed])
    if faults:
        return UNKNOWN, f"not yet confirmed: {_named(faults)}"
    if unread := [item for item in verdict.findings if is_bad(item) and "unread" in item]:
        return UNKNOWN, f"could not be read: {_named(unread)}"
    return _why_unchecked(verdict) or (OK, _NO_FAULT)


def _checks(verdict: Verdict) -> tuple[int, str]:
    failing = [item for item in (*verdict.findings, *verdict.scheduler_findings) if is_bad(item)]
    if failing and not verdict.is_paused:
        return PROBLEM, _named([harm.root(item, failing) for item in failing])
    return _why_unchecked(verdict) or (OK, _NO_FAILURE)


def _why_unchecked(verdict: Verdict) -> tuple[int, str] | None:
    if verdict.is_paused:
        return UNKNOWN, "the watch is paused while an upgrade or a stress test has the node"
    return None if verdict.checked else (UNKNOWN, _NOT_YET)


def _named(findings: Sequence[Finding]) -> str:
    """Without what was found: a new message resets the condition's age, which remedy systems wait on."""
    return "; ".join(dict.fromkeys(f"{item['check']}: {item['subject']}" for item in findings))
