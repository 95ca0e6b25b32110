"""Catches misspelt names of settings."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Collection, Iterable, Iterator

from ...module_utils._core.findings import Finding, finding

#: A site has no reason to use these for variables of its own. It may well have a cuda_home or a verify_ssl.
_ONLY_OURS = (
    *("gpufleet_", "nvidia_driver_", "container_toolkit_", "package_holds_", "gpu_settings_", "gpu_udev_"),
    *("k8s_device_plugin_", "user_containers_", "spark_gpu_"),
)
#: Other roles use these words too, so that a near miss, such as reboot_timeout_s, is likely one of theirs.
_COMMON = ("reboot_", "drain_", "upgrade_", "verify_", "mirror_", "maintenance_")
#: At most this many letters are wrong in a typo.
_MOST_EDITS = 2
#: In a shorter first word, two wrong letters make another program's name: nhc, nvcc, rocm.
_LONG_WORD = 7


def suspects(variables: Iterable[str], known: Collection[str]) -> list[str]:
    """The variables that are no settings, but whose names look like one."""
    stems = frozenset(name.partition("_")[0] for name in known)
    joined = set(map(_joined, known))
    return [
        name
        for name in variables
        if name not in known and (_is_like_a_stem(name.lower().partition("_")[0], stems) or _joined(name) in joined)
    ]


def _joined(name: str) -> str:
    """In lower case and without separators. Empty for a private variable."""
    return "" if name.startswith("_") else name.lower().replace("_", "").replace("-", "")


@functools.cache
def _is_like_a_stem(word: str, stems: frozenset[str]) -> bool:
    for stem in stems:
        most = _MOST_EDITS if len(stem) >= _LONG_WORD else 1
        # rccl is no typo for nccl, nor zfs for nfs.
        may_be = abs(len(word) - len(stem)) <= most and (len(stem) > 4 or word[:1] == stem[0])
        if may_be and _edit_distance(word, stem) <= most:
            return True
    return False


def _edit_distance(typed: str, meant: str) -> int:
    """How many letters are missing, extra, wrong, or swapped with the next."""
    rows = [list(range(len(meant) + 1))]
    for i, letter in enumerate(typed, 1):
        row = [i]
        for j, other in enumerate(meant, 1):
            substitution = 0 if letter == other else 1
            row.append(min(rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + substitution))
            if i > 1 and j > 1 and (letter, typed[i - 2]) == (meant[j - 2], other):
                row[j] = min(row[j], rows[-2][j - 2] + 1)
        rows.append(row)
    return rows[-1][-1]


def check(names: Iterable[str], known: Collection[str]) -> Iterator[Finding]:
    """A typo blocks the run, since the default would be applied in its place. A name that is only similar warns."""
    for name in names:
        nearest = difflib.get_close_matches(name.lower(), known, 1, 0.6)
        is_typo = bool(nearest) and _edit_distance(_joined(name), _joined(nearest[0])) <= _MOST_EDITS
        if is_typo or name.lower().startswith(_ONLY_OURS):
            remedy = f"Did you mean {nearest[0]}? " if nearest else ""
            remedy += "If it is a variable of your own, list it in gpufleet_own_variables."
            blocks = is_typo and not name.lower().startswith(_COMMON)
            yield finding("settings", "fail" if blocks else "warn", name, "", "there is no such setting", remedy)
