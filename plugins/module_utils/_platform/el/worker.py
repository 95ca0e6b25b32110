"""Requests to `dnf_child`, and the record that tells an interrupted transaction from a finished one."""

from __future__ import annotations

import inspect
import json
import os
import tempfile
from dataclasses import dataclass, replace
from typing import Any, Callable, Mapping

from ..._core import state
from ..._core.errors import GpufleetError
from ..._core.runner import Result, run, system_python
from ..model import Step
from ..urls import redact
from . import dnf_child, history, kernels, rpm
from .keys import Rpm

#: A CUDA toolkit is several gigabytes, and a DKMS build takes minutes for each kernel.
LONG_TIMEOUT_S = 4 * 3600
_TIMEOUT_S = 600
_SETTINGS = {
    "install_weak_deps": False,
    "clean_requirements_on_remove": False,
    # No limit, or dnf would make room for a new kernel by removing the oldest, which a rollback may need.
    "installonly_limit": 0,
    "best": False,
    "obsoletes": True,
    "multilib_policy": "best",
    "deltarpm": False,
    "keepcache": True,
    "exit_on_lock": False,
    "metadata_expire": -1,
}

Request = Mapping[str, Any]


@dataclass(frozen=True)
class Solution:
    """A request, and what dnf would install and take away for it. A package that is installed again is in both."""

    request: Request
    coming: list[Rpm]
    going: list[Rpm]

    def steps(self) -> list[Step]:
        present = [entry.rpm for entry in rpm.entries()]
        before = {item.key: item.version for item in present}
        after = {item.key: item.version for item in (*(old for old in present if old not in self.going), *self.coming)}
        return [Step(key, before.get(key), after.get(key)) for key in sorted(self.keys())]

    def keys(self) -> set[str]:
        return {item.key for item in (*self.coming, *self.going)}


def _call(request: Request, timeout_s: float) -> tuple[Result, dict[str, Any] | None]:
    with tempfile.TemporaryDirectory() as folder:
        settings = {"cachedir": folder, **request.get("settings", {}), **_SETTINGS}
        for name in ("persistdir", "logdir"):
            # Only a real transaction goes into the node's history and logs.
            settings.pop(name, None)
            if "commit" not in request:
                settings[name] = folder
        path = os.path.join(folder, "answer")
        argv = [system_python(), "-IB", "-c", inspect.getsource(dnf_child)]
        whole = {**request, "settings": settings, "unprotected": kernels.PROTECTED, "answer": path}
        result = run(argv, timeout_s, stdin=json.dumps(whole).encode())
        result = Result(("dnf",), result.rc, redact(result.stdout), redact(result.stderr))
        if not result.ok:
            return result, None
        with open(path, encoding="utf-8") as stream:
            return result, json.load(stream)


def ask(request: Request, doing: str, remedy: str = "") -> dict[str, Any]:
    result, answer = _call(request, LONG_TIMEOUT_S if "fetch" in request else _TIMEOUT_S)
    if answer is None or "error" in answer:
        cause = redact(answer["error"]).strip() if answer else result.describe()
        raise GpufleetError(f"dnf cannot {doing}: {cause}", remedy)
    return answer


def solve(request: Request, offered: Callable[[str], Rpm], doing: str) -> Solution:
    """`offered` gives the package that dnf names."""
    answer = ask(request, doing)
    present = {entry.rpm.nevra: entry.rpm for entry in rpm.entries()}
    return Solution(request, list(map(offered, answer["coming"])), [present[name] for name in answer["going"]])


def commit(solution: Solution, lock_timeout_s: float, **more: Any) -> Result:
    """Unlike dnf, this counts a package's failed script as a failure, and the package as half installed.

    The solution must cover what earlier transactions have left unfinished, as far as that can be installed again.
    """
    rpm.wait_for_lock(lock_timeout_s)
    earlier = set(state.load(rpm.UNDER_WAY).get("packages", ()))
    _remember(earlier | solution.keys())
    plan = {"coming": sorted(item.nevra for item in solution.coming), "going": sorted(i.nevra for i in solution.going)}
    request = {**solution.request, **more, "plugins": True, "commit": {"plan": plan, "command": history.OUR_COMMAND}}
    result, answer = _call(request, LONG_TIMEOUT_S)
    if answer is None:
        return result
    if "error" in answer:
        if not answer.get("has_begun"):
            _remember(earlier)
        return replace(result, rc=1, stderr=result.stderr + redact(answer["error"]))
    failed = {item.key for item in solution.coming if {item.name, item.nevra}.intersection(answer["failed"])}
    _remember(failed)
    return replace(result, rc=1) if answer["failed"] else result


def _remember(unfinished: set[str]) -> None:
    if unfinished:
        state.save(rpm.UNDER_WAY, {"packages": sorted(unfinished)})
    else:
        state.forget(rpm.UNDER_WAY)
