"""Is the driver that was asked for installed, loaded and driving every GPU?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Iterator, Mapping, Sequence

from ..._core.findings import WHOLE_NODE, Finding, Run, Status, finding, is_bad, measured, of_kind
from ..._platform import versions
from ..._probes.cuda_init import NO_DEVICE, SYSTEM_NOT_READY
from ..._probes.essentials import Essentials
from .next_boot import next_boot

_NO_DRIVER_YET = ("not_installed", "driver_not_loaded", "version_mismatch")
_RUN_SITE = "Run site.yml."
_UPGRADE: tuple[str, Run] = ("Upgrade the driver, which drains the node first.", "driver_upgrade")
_SMI_REMEDIES = {
    "gpu_lost": "Drain the node and power-cycle it. See `dmesg | grep Xid`.",
    "no_devices": "See `dmesg | grep NVRM` for why the driver took no GPU.",
    "timeout": "A GPU or the driver hangs. Drain the node and reboot it.",
    "error": "Run `nvidia-smi -q` on the node.",
}


@dataclass(frozen=True)
class Expectation:
    #: None: any driver will do, as long as the node is consistent.
    driver: str | None
    kernel_modules: str | None
    gpu_count: int
    #: Names without .service.
    services: Sequence[str] = ()
    modules: Sequence[str] = ()
    #: The releases of the installed packages, where there are any.
    packaged: str | None = None
    fabric_manager: str | None = None
    #: Set when this run has put the work off, or in check mode found it still to do. What follows from it only warns.
    packages_outstanding: bool = False
    activation_outstanding: bool = False

    @property
    def outstanding(self) -> bool:
        return self.packages_outstanding or self.activation_outstanding


def verify(
    node: Essentials, smi: Mapping[str, Any], cuda: Mapping[str, Any] | None, expected: Expectation
) -> list[Finding]:
    """`smi` is what `nvidia_smi_info` returned, and `cuda` what `cuda_init_info` did, if it was asked."""
    found = [*_versions(node, expected), _smi(smi, expected.outstanding), _count(node, smi, expected)]
    if expected.packaged or node.runfile_driver:
        upcoming = next_boot(node, node.boot_candidates[:1])
        found.append({**upcoming, "status": _status(upcoming["status"] == "pass", expected.packages_outstanding)})
    # It is why the driver lacks a GPU, which would otherwise pass for a fault of the hardware.
    found += filter(is_bad, [not_passed_through(node)])
    return [*found, *_services(node, expected), *_fabric(node, smi, cuda, expected)]


def not_passed_through(node: Essentials) -> Finding:
    bound = [f"{gpu.address} is bound to {gpu.driver}" for gpu in node.gpus if _keeps_for_guests(gpu.driver or "")]
    remedy = "Remove the binding (vfio-pci.ids on the kernel command line, /etc/modprobe.d or driverctl) and reboot."
    expected = "GPUs that are free for the NVIDIA driver"
    return finding("gpu.vfio", "fail" if bound else "pass", "GPUs", expected, "; ".join(bound), remedy)


def _keeps_for_guests(driver: str) -> bool:
    return "vfio" in driver or driver == "pci-stub"


def fabric_is_forming(smi: Mapping[str, Any], cuda: Mapping[str, Any] | None) -> bool:
    is_not_ready = cuda is not None and cuda["code"] == SYSTEM_NOT_READY
    return is_not_ready or any(gpu["fabric_state"] not in (None, "Completed") for gpu in smi["gpus"])


def _status(good: bool, only_warns: bool) -> Status:
    return "pass" if good else "warn" if only_warns else "fail"


def _versions(node: Essentials, expected: Expectation) -> Iterator[Finding]:
    installed, loaded = node.library_version or expected.packaged, node.loaded_driver
    if expected.driver:
        wanted = versions.upstream(expected.driver)
        present = [version for version in (installed, expected.packaged) if version] or [
            loaded.version if loaded else ""
        ]
        off = [version for version in present if not versions.matches(version, wanted)]
        status = _status(not off, expected.packages_outstanding)
        found = [*off, *present][0] or "none"
        advice: tuple[str, Run] = _UPGRADE if _needs_upgrade(node, expected) else (_RUN_SITE, "site")
        yield finding("driver.installed", status, "installed driver", wanted, found, *advice)
    if loaded is None:
        yield _not_loaded(node, installed, _status(False, expected.activation_outstanding))
    elif installed not in (None, loaded.version):
        yield _mismatch(node, loaded.version, str(installed), expected)
    else:
        flavour = expected.kernel_modules or loaded.kernel_modules
        yield finding(
            "driver.loaded",
            _status(flavour == loaded.kernel_modules, expected.outstanding),
            "loaded driver",
            f"{installed or loaded.version} ({flavour})",
            f"{loaded.version} ({loaded.kernel_modules})",
            *_UPGRADE,
        )


def _needs_upgrade(node: Essentials, expected: Expectation) -> bool:
    """site.yml puts back the packages of the driver that is loaded, and only an upgrade loads another."""
    loaded, wanted = node.loaded_driver, expected.driver
    return bool(loaded and wanted and not versions.matches(loaded.version, versions.upstream(wanted)))


def _not_loaded(node: Essentials, installed: str | None, status: Status) -> Finding:
    holder = "".join(f"; {name} is loaded" for name in node.loaded_modules if name.startswith(("nouveau", "nova")))
    wanted = installed or "the NVIDIA driver"
    return of_kind(
        "absent", finding("driver.loaded", status, "loaded driver", wanted, f"none{holder}", _RUN_SITE, "site")
    )


def _mismatch(node: Essentials, loaded: str, libraries: str, expected: Expectation) -> Finding:
    change = f", changed by {node.driver_changed.by} on {node.driver_changed.date}" if node.driver_changed else ""
    found = f"the loaded module is {loaded} and the libraries are {libraries}{change}"
    status, upcoming = _status(False, expected.outstanding), next_boot(node, node.boot_candidates[:1])
    is_wanted = not expected.driver or versions.matches(libraries, versions.upstream(expected.driver))
    advice: tuple[str, Run | None]
    if upcoming["status"] == "pass" and is_wanted:
        advice = f"A reboot will fix this, by loading {libraries}.", None
    elif _needs_upgrade(node, expected):
        advice = _UPGRADE
    elif upcoming["status"] == "pass":
        advice = f"Run site.yml, which restores the pinned driver. A reboot would load {libraries}.", "site"
    else:
        advice = f"Run site.yml. A reboot will not fix this: {upcoming['found']}.", "site"
    return of_kind("mismatch", finding("driver.loaded", status, "loaded driver", "one version", found, *advice))


def _smi(smi: Mapping[str, Any], outstanding: bool) -> Finding:
    state = smi["status"]
    status = (
        "unknown" if state in ("timeout", "error") else _status(state == "ok", outstanding and state in _NO_DRIVER_YET)
    )
    found = f"{state}: {smi['message']}" if state != "ok" else state
    if state in _SMI_REMEDIES:
        next_run: Run | None = "reboot" if state == "timeout" else None
        item = finding("gpu.smi", status, "nvidia-smi", "ok", found, _SMI_REMEDIES[state], next_run)
    else:
        item = finding("gpu.smi", status, "nvidia-smi", "ok", found, _RUN_SITE, "site")
    if state != "ok" and not smi["gpus"]:
        # Every check of the GPUs is then without an answer.
        item["unread"] = "probe_failed"
    lost = [
        *smi["unreachable_gpus"],
        *(gpu["pci_address"] for gpu in smi["gpus"] if gpu["lost"] and gpu["pci_address"]),
    ]
    return of_kind(state, measured(item, {}, lost))


def _count(node: Essentials, smi: Mapping[str, Any], expected: Expectation) -> Finding:
    working = {gpu["pci_address"] for gpu in smi["gpus"] if not gpu["lost"]}
    found = f"{len(node.gpus)} on the PCI bus"
    status: Status = "fail" if len(node.gpus) != expected.gpu_count or not node.gpus else "skip"
    missing = []
    # Where nvidia-smi listed nothing, its own finding says why.
    if smi["gpus"] or smi["status"] == "ok":
        missing = [gpu.address for gpu in node.gpus if gpu.address not in working]
        found += f", {len(working)} in the driver" + (f"; missing {', '.join(missing)}" if missing else "")
        status = _status(status != "fail" and len(working) == expected.gpu_count, only_warns=False)
    remedy = "Check gpufleet_hardware, and `dmesg` on the node. A GPU that has left the bus needs a power cycle."
    item = finding("gpu.count", status, "GPU count", str(expected.gpu_count or "at least 1"), found, remedy)
    if missing or not node.gpus:
        item = of_kind("lost" if missing else "none", item)
    figures = {"gpus_expected": expected.gpu_count, "gpus_on_bus": len(node.gpus), "gpus_in_driver": len(working)}
    return measured(item, {WHOLE_NODE: figures})


def _services(node: Essentials, expected: Expectation) -> Iterator[Finding]:
    for name in expected.services:
        service = node.services.get(name)
        state = "not installed" if service is None else "running" if service.active else "stopped"
        status = _status(state == "running", expected.outstanding)
        remedy = f"Run site.yml. If it does not start then, see `journalctl -u {name}`."
        item = finding("service", status, name, "running", state, remedy, "site")
        yield of_kind("died", item) if service and service.has_died else item
    for name, service in node.services.items():
        if service.replaced_files:
            found = f"it needs a restart, since {service.replaced_files[0]} was replaced"
            yield finding("service.restart", "warn", name, "current libraries", found, "Restart it after a drain.")


def _fabric(
    node: Essentials, smi: Mapping[str, Any], cuda: Mapping[str, Any] | None, expected: Expectation
) -> Iterator[Finding]:
    needs_manager, manager = "nvidia-fabricmanager" in expected.services, node.services.get("nvidia-fabricmanager")
    if needs_manager and expected.fabric_manager and node.loaded_driver:
        loaded = node.loaded_driver.version
        yield finding(
            "fabric.version",
            _status(expected.fabric_manager == loaded, expected.outstanding),
            "Fabric Manager",
            f"{loaded}, the loaded driver's version: with any other, CUDA cannot start on this NVSwitch node",
            expected.fabric_manager,
            _RUN_SITE,
            "site",
        )
    only_warns = needs_manager and not (manager and manager.active) and expected.outstanding
    # An A100 reports no fabric state, so there this is the only evidence.
    if cuda:
        yield _cuda_starts(cuda, smi, only_warns)
    reporting = [gpu for gpu in smi["gpus"] if gpu["fabric_state"] and not gpu["lost"]]
    absent = [gpu for gpu in reporting if (gpu["fabric_state"], gpu["fabric_status"]) != ("Completed", "Success")]
    if reporting:
        causes = "".join(f"; {name} is not loaded" for name in expected.modules if name not in node.loaded_modules)
        yield finding(
            "fabric.registration",
            _status(not absent, only_warns),
            "NVLink fabric",
            "every GPU registered",
            f"{len(absent)} GPUs never joined the fabric ({absent[0]['fabric_state']}){causes}"
            if absent
            else "all are",
            "CUDA fails with error 802 until they do. See the log of Fabric Manager, on the node or in the rack.",
        )


def _cuda_starts(cuda: Mapping[str, Any], smi: Mapping[str, Any], only_warns: bool) -> Finding:
    code = cuda["code"]
    status = "unknown" if code is None else _status(code == 0, only_warns and code == SYSTEM_NOT_READY)
    # With MIG on and no instances yet, CUDA rightly sees no device.
    if code == NO_DEVICE and any(gpu["mig_enabled"] for gpu in smi["gpus"]):
        status = "skip"
    remedy = "The NVLink fabric is not up. See Fabric Manager's log." if code == SYSTEM_NOT_READY else "See `dmesg`."
    return finding("cuda.init", status, "CUDA", "that it starts", cuda["message"], remedy)
