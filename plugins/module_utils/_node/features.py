"""The optional features that have left something on the node. Where it has none, turning one off costs no task."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._core import blocks, state
from .._core.files import HEADER, peek
from .._nfs.callers import INVENTORY
from .._probes import libraries

EXPORTER_DROP_IN = "/etc/systemd/system/nvidia-dcgm-exporter.service.d/gpufleet.conf"
#: The launcher itself is not looked for: it lies below /usr/local, which may be a share that hangs.
LAUNCHER_RECORD = "launcher"


@dataclass(frozen=True)
class Features:
    has_dcgm_exporter: bool = False
    has_nccl_settings: bool = False
    has_launcher: bool = False
    #: The inventory has declared exports here, and not only a user's own play.
    has_exports: bool = False
    #: The folders that the collection exports, whoever has declared them.
    exported: list[str] = field(default_factory=list)
    #: The folder to which the role spark_gpu has written.
    spark_conf_dir: str | None = None


def probe() -> Features:
    exports = state.load("nfs_exports")
    declared = exports.get("callers", {}).values()
    return Features(
        has_dcgm_exporter=HEADER in peek(EXPORTER_DROP_IN),
        has_nccl_settings=bool(blocks.content(peek(libraries.NCCL_CONF))),
        has_launcher=bool(state.load(LAUNCHER_RECORD)),
        has_exports=bool(exports.get("exported")) and (not declared or any(INVENTORY in names for names in declared)),
        exported=sorted({path for path, _client in exports.get("exported", ())}),
        spark_conf_dir=state.load("spark").get("conf_dir"),
    )
