"""The options and the work of the module rdma_activation, which converged_host_steps runs too."""

from __future__ import annotations

from typing import Any, Mapping

from .._core.fields import by_name
from .._core.files import Changes
from . import activation, ipoib, settings
from .settings import Wanted

_FLAG = {"type": "bool", "default": False}
_PROGRESS = {**dict.fromkeys(("deferred", "foreseen", "rebooted", "changed"), _FLAG), "ofed": {"type": "str"}}
OPTIONS: dict[str, Any] = {**settings.OPTIONS, "progress": {"type": "dict", "default": {}, "options": _PROGRESS}}


def apply(params: Mapping[str, Any], changes: Changes) -> None:
    interfaces = list(map(ipoib.Interface.from_params, params["ipoib"]))
    wanted = Wanted(**{**by_name(Wanted, params), "ipoib": interfaces})
    activation.activate(wanted, activation.Progress(**params["progress"]), changes)
