"""Are the NVLinks up that this machine should have, and do they join every pair of GPUs?"""

from __future__ import annotations

import re
from typing import Sequence

from ..._core.findings import Finding
from ..._core.hardware import Hardware
from ..._probes.essentials import Essentials
from ..._probes.nvidia_smi.gpu import Gpu, Info
from ..verdicts import NOT_REPORTED, Figures, Verdict, each_gpu, skip
from .neighbours import same_model
from .superchips import FULLY_WIRED, RACK_SCALE, is_module

_HIDDEN = skip("MIG mode hides the links")
_UNUSED = skip("does not apply: no NVLink is in use, and none is expected")
#: A link that trained at a lower rate is a fifth slower, or more.
_LEAST_OF_FASTEST = 0.9
_GPUS_OF_A_BOARD = 8
#: The links that each V100 has within one half of a cube mesh. The rest lead to GPUs that a guest may not have.
_HALF_OF_A_CUBE_MESH = [4, 4, 5, 5]
_RESEAT = "Reseat its bridges, or state nvlinks in gpufleet_hardware."
_RETRAIN = "See Fabric Manager's log, then drain the node and reboot it. If it stays, call the vendor."


def verify(node: Essentials, smi: Info, hardware: Hardware | None, is_virtual: bool) -> list[Finding]:
    gpus, count = smi["gpus"], hardware.nvlinks if hardware else None
    has_switches = bool(node.nvswitches or node.switch_management_ports or (hardware and hardware.nvswitch))
    if is_virtual and len(gpus) == 1:
        has_switches, count = False, None
    is_meshed = has_switches or (len(gpus) > 1 and all(gpu["pci_id"] in RACK_SCALE for gpu in gpus))

    def links(gpu: Gpu) -> Verdict:
        if gpu["mig_enabled"]:
            return _HIDDEN
        if count or has_switches:
            verdict = _required_links(gpu, smi, count)
        else:
            verdict = _board_links(gpu, smi, is_virtual) if is_module(gpu) else _bridged_links(gpu, gpus)
        slow = _slow_links(gpu, gpus, has_switches or is_module(gpu))
        return slow if slow and verdict.status == "pass" else verdict

    def topology(gpu: Gpu) -> Verdict:
        if not is_meshed:
            return skip("does not apply: without NVSwitches, no layout is expected")
        if not (smi["topology"] or has_switches or hardware):
            return NOT_REPORTED
        return _HIDDEN if gpu["mig_enabled"] else _topology(gpu, smi, count if has_switches else None)

    def paths(gpu: Gpu) -> Figures:
        row = (smi["topology"] or {}).get(f"GPU{gpu['index']}")
        if not row or any(other["mig_enabled"] for other in gpus):
            return {}
        return {"nvlinks_to_peers": sum(map(_bonded, row.values()))}

    return [
        *each_gpu("nvlink.links", smi, links, _link_figures),
        *each_gpu("nvlink.topology", smi, topology, paths),
    ]


def _link_figures(gpu: Gpu) -> Figures:
    return {} if gpu["mig_enabled"] else {"active_nvlinks": _active(gpu)}


def _active(gpu: Gpu) -> int:
    return sum(link["active"] is True for link in gpu["nvlinks"] or ())


def _shortfall(gpu: Gpu) -> str:
    down = [str(link["index"]) for link in gpu["nvlinks"] or () if link["active"] is False]
    if not _active(gpu):
        return "it has no NVLink" if gpu["nvlink_state"] == "unsupported" else "all links are inactive"
    return f"{_active(gpu)} active" + (f"; inactive: link {', '.join(down)}" if down else "")


def _unanswered(smi: Info, call: str, command: str, expected: str) -> Verdict:
    found = smi["errors"].get(call) or f"nvidia-smi {command} gave no answer"
    return Verdict("unknown", expected, found, f"Run `nvidia-smi {command}` on the node.")


def _required_links(gpu: Gpu, smi: Info, count: int | None) -> Verdict:
    count = count or max(len(other["nvlinks"] or ()) for other in same_model(gpu, smi["gpus"]))
    expected = f"{count or 'all'} active links"
    if gpu["nvlink_state"] is None:
        return _unanswered(smi, "nvlink", "nvlink -s", expected)
    if _active(gpu) < max(count, 1):
        return Verdict("fail", expected, _shortfall(gpu), _RETRAIN, "reboot")
    return Verdict("pass", expected, f"{_active(gpu)} active")


def _board_links(gpu: Gpu, smi: Info, is_virtual: bool) -> Verdict:
    """The links of a module are part of its board. A guest may have part of a board, and no switch."""
    alike = [other for other in same_model(gpu, smi["gpus"]) if not other["mig_enabled"]]
    active, most = _active(gpu), max(map(_active, alike))
    expected = f"{most} active links, like the node's other GPUs"
    if gpu["nvlink_state"] is None and most:
        return _unanswered(smi, "nvlink", "nvlink -s", expected)
    is_whole = (len(alike) >= _GPUS_OF_A_BOARD and most > 0) if is_virtual else len(smi["gpus"]) > 1
    is_short = gpu["nvlink_state"] and (not active or active < len(gpu["nvlinks"] or ()))
    if gpu["pci_id"] in FULLY_WIRED and is_whole and is_short:
        return Verdict("fail", "every link active", _shortfall(gpu), _RETRAIN, "reboot")
    is_half = is_virtual and gpu["pci_id"] not in FULLY_WIRED and sorted(map(_active, alike)) == _HALF_OF_A_CUBE_MESH
    if active < most and not is_half:
        return Verdict("fail", expected, _shortfall(gpu), _RETRAIN, "reboot")
    return Verdict("pass", "as many on each", f"{active} active") if active else _UNUSED


def _bridged_links(gpu: Gpu, gpus: Sequence[Gpu]) -> Verdict:
    """Bridges between PCIe cards are an option, card by card."""
    active, most = _active(gpu), max(map(_active, same_model(gpu, gpus)))
    if not active:
        return _UNUSED
    if active < most:
        return Verdict("warn", f"{most} active links, like the node's other GPUs", _shortfall(gpu), _RESEAT)
    return Verdict("pass", "as many on each", f"{active} active")


def _speeds(gpu: Gpu) -> dict[int, float]:
    return {link["index"]: link["speed_gbytes_per_s"] or 0 for link in gpu["nvlinks"] or () if link["active"]}


def _slow_links(gpu: Gpu, gpus: Sequence[Gpu], is_on_board: bool) -> Verdict | None:
    fastest = max((speed for other in same_model(gpu, gpus) for speed in _speeds(other).values()), default=0)
    slow = {index: speed for index, speed in _speeds(gpu).items() if speed < fastest * _LEAST_OF_FASTEST}
    if not slow:
        return None
    expected = f"{fastest:g} GB/s, like the node's other links"
    found = f"{min(slow.values()):g} GB/s on link {', '.join(map(str, slow))}"
    if is_on_board:
        return Verdict("fail", expected, found, _RETRAIN, "reboot")
    return Verdict("warn", expected, found, "Reseat its bridges.")


def _topology(gpu: Gpu, smi: Info, count: int | None) -> Verdict:
    names = [f"GPU{other['index']}" for other in smi["gpus"] if not (other["lost"] or other["mig_enabled"])]
    own, matrix = f"GPU{gpu['index']}", smi["topology"] or {}
    if len(names) < 2:
        return skip("there is no other GPU to reach")
    if own not in matrix:
        return _unanswered(smi, "topology", "topo -m", "NVLink between every pair")
    names = [name for name in names if name in matrix]
    widths = {one: {two: _bonded(matrix[one].get(two, "")) for two in names if two != one} for one in names}
    best = {name: max(row.values(), default=0) for name, row in widths.items()}
    wanted = count or max(best.values())
    expected = f"{f'NV{wanted}' if wanted else 'NVLink'} to every other GPU"
    # One bad GPU spoils a cell in every row, so the others are not blamed for their path to it.
    cut_off = {name for name in names if best[name] < max(wanted, 1)}
    poor = [name for name, width in widths[own].items() if own in cut_off or (width < wanted and name not in cut_off)]
    if not poor:
        return Verdict("pass", expected, f"NV{best[own]}")
    peers = "every other GPU" if own in cut_off else ", ".join(poor)
    return Verdict(
        "fail", expected, f"{'/'.join(sorted({matrix[own][name] for name in poor}))} to {peers}", _RETRAIN, "reboot"
    )


def _bonded(cell: str) -> int:
    match = re.fullmatch(r"NV([0-9]{1,4})", cell)
    return int(match[1]) if match else 0
