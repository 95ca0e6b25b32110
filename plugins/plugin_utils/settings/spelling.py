"""Catches a variable that was meant to be one of ours."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable, Iterator

from ...module_utils.findings import Finding, finding

#: A site has no reason to use these for variables of its own. It may well have a cuda_home or a verify_ssl.
_ONLY_OURS = (
    *("gpufleet_", "nvidia_driver_", "container_toolkit_", "package_holds_", "gpu_settings_", "gpu_udev_"),
    *("k8s_device_plugin_", "user_containers_", "spark_gpu_"),
)
#: At most this many letters are wrong in a slip of the hand.
_MOST_SLIPS = 2


def suspects(variables: Iterable[str], known: Collection[str]) -> list[str]:
    stems = {name.partition("_")[0] for name in known}
    return [name for name in variables if name not in known and name.partition("_")[0] in stems]


def _slips(typed: str, meant: str) -> int:
    changes = difflib.SequenceMatcher(None, typed, meant).get_opcodes()
    return sum(max(end - start, other_end - other) for kind, start, end, other, other_end in changes if kind != "equal")


def judge(names: Iterable[str], known: Collection[str]) -> Iterator[Finding]:
    """A slip blocks the run, since the default would be applied in its place. A mere likeness warns."""
    for name in names:
        nearest = difflib.get_close_matches(name, known, 1, 0.6)
        is_slip = bool(nearest) and _slips(name, nearest[0]) <= _MOST_SLIPS
        if is_slip or name.startswith(_ONLY_OURS):
            remedy = f"Did you mean {nearest[0]}? " if nearest else ""
            remedy += "If it is a variable of your own, list it in gpufleet_own_variables."
            yield finding("settings", "fail" if is_slip else "warn", name, "", "there is no such setting", remedy)
