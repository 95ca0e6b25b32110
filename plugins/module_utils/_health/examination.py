"""The whole passive health check of one node. An area that hangs or breaks gives one `unknown` finding.

Each folder here is an area. Its `area.py` reads the node, and its other files are pure checks of what was read.
"""

from __future__ import annotations

import functools
import time
from typing import Callable, Iterable

from .._core import isolated
from .._core.findings import UNTESTED, Finding, finding
from .._platform import package_groups
from .._probes import essentials, machine
from .._probes.essentials import Essentials
from .._probes.nvidia_smi import query
from .acs import area as acs
from .containers import area as containers
from .driver import area as driver
from .driver.checks import Expectation, verify
from .gpus import area as gpus
from .host import area as host
from .libraries import area as libraries
from .memlock import area as memlock
from .model import Context, Facts, HealthResult, Settings
from .mounts import area as mounts
from .pcie import area as pcie
from .rdma import area as rdma
from .stack_files import area as stack_files
from .xid import area as xid

Area = Callable[[Context], HealthResult]

_AREA_TIMEOUT_S = 60
_POLL_S = 3
_GPUS_OF_A_SWITCHED_BOARD = 8
#: For each area, the check and the title of the `unknown` finding that it gets if it hangs or breaks.
_AREAS: dict[Area, tuple[str, str]] = {
    libraries.examine: ("cuda.version", "CUDA, cuDNN and NCCL"),
    stack_files.examine: (stack_files.CHECK, "the stack's files"),
    gpus.examine: ("gpu.model", "the GPUs' health"),
    xid.examine: ("gpu.xid", "the kernel's log"),
    pcie.examine: ("pcie.width", "the PCIe links"),
    rdma.examine: ("rdma.state", "the RDMA ports"),
    acs.examine: ("pcie.acs", "the PCIe bridges"),
    memlock.examine: ("host.memlock", "locked memory"),
    host.examine: ("host.cpu", "the host"),
    mounts.examine: ("host.mounts", "the mounts"),
    containers.examine: ("container.runtime", "CDI and the container runtimes"),
}
_WITHOUT_GPUS = (libraries.examine, stack_files.examine, host.examine, mounts.examine)


def examine(settings: Settings) -> HealthResult:
    found_node, installed = essentials.probe()
    node = found_node.without_gpus(settings.ignored_gpus)
    is_virtual = machine.is_virtual()
    if settings.without_gpus:
        context = Context(node, query.empty(), settings, is_virtual, installed)
        return _with_areas(HealthResult(facts=Facts(driver=None, gpus=[])), _WITHOUT_GPUS, context)
    expected = expectation(node, settings, is_virtual)
    has_fabric = driver.MANAGER in expected.services or settings.imex
    smi, cuda = driver.ask(node, settings.ignored_gpus, has_fabric, settings.smi_timeout_s, settings.fabric_timeout_s)
    loaded = node.loaded_driver.version if node.loaded_driver else None
    whole = HealthResult(verify(node, smi, cuda, expected), Facts(driver=loaded))
    return _with_areas(whole, _AREAS, Context(node, smi, settings, is_virtual, installed))


def _with_areas(whole: HealthResult, areas: Iterable[Area], context: Context) -> HealthResult:
    for area in areas:
        part = _examine_until_up(area, context, context.settings.port_timeout_s if area is rdma.examine else 0)
        whole.findings += part.findings
        whole.facts.update(part.facts)
    needing_root = [item["check"] for item in whole.findings if item.get("unread") == "needs_root"]
    if needing_root:
        found = f"could not be checked without root: {', '.join(dict.fromkeys(needing_root))}"
        whole.findings.append(finding(UNTESTED, "unknown", "not tested", "", found, "Run it as root, or with become."))
    return whole


def expectation(node: Essentials, settings: Settings, is_virtual: bool = False) -> Expectation:
    hardware = settings.hardware
    # A GPU that was missing at boot is on no bus. A guest may be given part of a board.
    fitted = _GPUS_OF_A_SWITCHED_BOARD - len(settings.ignored_gpus) if node.nvswitches and not is_virtual else 0
    needed_services = [driver.MANAGER] if node.has_nvswitch else []
    return Expectation(
        driver=settings.driver,
        kernel_modules=settings.kernel_modules,
        gpu_count=hardware.gpu_count if hardware else max(len(node.gpus), fitted),
        services=needed_services if settings.services is None else settings.services,
        modules=settings.modules,
        packaged=package_groups.release(node.packages, package_groups.DRIVER_LIBRARY),
        fabric_manager=package_groups.release(node.packages, package_groups.FABRIC_MANAGER),
        packages_outstanding="packages" in settings.outstanding,
        activation_outstanding="activation" in settings.outstanding,
    )


def _examine_until_up(area: Area, context: Context, wait_s: float) -> HealthResult:
    deadline = time.monotonic() + wait_s
    while True:
        part = _examine_isolated(area, context)
        is_coming_up = any(map(_may_come_up, part.findings))
        if not is_coming_up or time.monotonic() >= deadline:
            return part
        time.sleep(_POLL_S)


def _may_come_up(item: Finding) -> bool:
    """A port that only warns is waited for too, or an upgrade's gate would take it for lost."""
    return item["check"] in ("rdma.state", "rdma.manager") and item["status"] not in ("pass", "skip")


def _examine_isolated(area: Area, context: Context) -> HealthResult:
    check, title = _AREAS[area]
    # The mounts have deadlines of their own, of which one share can use up three.
    extra_s = 3 * context.settings.mount_timeout_s if area is mounts.examine else 0
    try:
        return isolated.call(functools.partial(area, context), _AREA_TIMEOUT_S + extra_s)
    except TimeoutError as error:
        problem, remedy = str(error), "A device or a mount hangs. Look for processes in state D, and at `dmesg`."
    except Exception as error:
        remedy = getattr(error, "remedy", "") or "Run it again. If it stays, report it as a bug."
        problem = getattr(error, "problem", None) or repr(error)
    item = finding(check, "unknown", title, "", f"could not be read: {problem}", remedy)
    return HealthResult([{**item, "unread": "probe_failed"}])
