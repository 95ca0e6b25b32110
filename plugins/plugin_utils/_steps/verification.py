"""What one node is verified against, and which of its findings only follow from work that is still to do."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

from ...module_utils._core.findings import Finding, finding, pending
from ...module_utils._core.reboot_reasons import RebootReason, describe
from ...module_utils._platform import conventions
from ...module_utils._probes.libraries import CUDA_LINK
from .._catalog.components import OF_CLIENTS
from .._core.modes import Mode
from .._core.values import NONE
from .._guard import owners
from .._run.run_state import RunState
from .._stack import installed, unmanaged
from . import planned_fixes

#: An adapter trains its link, and a subnet manager sweeps, well within this.
_PORT_TIMEOUT_S = 60
_DRIVER = ("nvidia_driver_packages", "nvidia_driver_runfile", "nvidia_driver_build")
_FABRIC = ("rdma_stack", "rdma_activation", "opensm_packages", "opensm_manager", "reboot")


def expectations(run: RunState) -> Mode:
    """The kind of run whose expectations apply.

    SITE has just converged the node, and AUDIT holds it to what SITE would make of it. VERIFY asks what is declared.
    UPGRADE_FORWARD accepts no pending work. UPGRADE, before an upgrade or after a rollback, expects no version.
    """
    if run.mode == Mode.AUDIT:
        # An adopted node that site.yml has not reached is audited as it would be verified.
        return Mode.VERIFY if run.plan["is_as_found"] else run.mode
    if run.mode in (Mode.UPGRADE, Mode.UPGRADE_BACK):
        return Mode.UPGRADE
    return run.mode if run.mode in (Mode.SITE, Mode.UPGRADE_FORWARD) else Mode.VERIFY


def pins(run: RunState, mode: Mode) -> dict[str, str | None]:
    """A node that is only verified is not held to our default versions."""
    stack, settings = run.stack, run.plan["settings"]
    versions = {
        "driver": ("nvidia_driver_version", stack.driver if stack.manages_driver else None),
        "cuda": ("cuda_versions", next(iter(stack.cuda), None) if stack.manages("cuda") else None),
        "cudnn": ("cudnn_version", stack.installs("cudnn")),
        "nccl": ("nccl_version", stack.installs("nccl")),
        "container_toolkit": ("container_toolkit_version", stack.installs("container_toolkit")),
    }
    everything = mode != Mode.VERIFY or settings["gpufleet_stack"]
    if mode == Mode.UPGRADE:
        return dict.fromkeys(versions)
    if mode == Mode.UPGRADE_FORWARD:
        # An upgrade installs no toolkit or library from a file.
        versions |= {name: (versions[name][0], None) for name in ("cuda", "cudnn") if run.plan["files"][name]}
    return {name: version if everything or settings[key] else None for name, (key, version) in versions.items()}


def pins_for_peers(run: RunState, mode: Mode) -> dict[str, str | None]:
    """Only nodes with equal pins are compared. A client that is to do without a library is unlike the GPU nodes."""
    without = [
        name for name in OF_CLIENTS if run.is_client and run.stack.manages(name) and not getattr(run.stack, name)
    ]
    return pins(run, mode) | dict.fromkeys(without, NONE)


def _as_installed(run: RunState) -> dict[str, str]:
    """Someone else's toolkit and libraries have no pin, but programs must get the ones that are installed."""
    stack = run.stack
    found = {"cudnn": stack.cudnn, "nccl": stack.nccl}
    default = installed.default_toolkit(run.node)
    if stack.cuda and default and installed.has_compiler(default, run.node):
        found["cuda"] = stack.cuda[0]
    return {name: version for name, version in found.items() if version and not stack.manages(name)}


def options(run: RunState, mode: Mode) -> dict[str, Any]:
    """For `gpu_health`."""
    stack, plan, settings, wanted = run.stack, run.plan, run.plan["settings"], pins(run, mode)
    wanted |= _as_installed(run)
    owns_driver, is_site = stack.manages_driver and mode not in (Mode.VERIFY, Mode.UPGRADE), mode == Mode.SITE
    services = [name.removesuffix(".service") for name in plan["nvidia_driver"]["services"]]
    outstanding = {"packages": run.outstanding(*_DRIVER), "activation": run.outstanding("nvidia_driver_activation")}
    outstanding["activation"] |= run.would_change("reboot")
    has_just_started = is_site and not run.check_mode and run.has_changed(*_FABRIC)
    has_just_started |= mode in (Mode.UPGRADE_FORWARD, Mode.UPGRADE)
    given = {
        **plan["options"]["gpu_health"],
        **{name: wanted[name] for name in ("driver", "cuda", "cudnn", "nccl")},
        "hardware": settings["gpufleet_hardware"] and _without_none(settings["gpufleet_hardware"]),
        "ignored_gpus": settings["gpufleet_ignored_gpus"],
        "kernel_modules": stack.kernel_modules if owns_driver else None,
        # CUDA cannot start without Fabric Manager. The other services are optional on a node that is only verified.
        "services": [name for name in services if owns_driver or name == "nvidia-fabricmanager"],
        "modules": plan["nvidia_driver"]["modules"],
        "imex": stack.imex,
        "outstanding": [name for name, is_left in outstanding.items() if is_left and is_site],
        "runtimes": plan["container_toolkit"]["runtimes"]
        if wanted["container_toolkit"] and (is_site or not plan["is_as_found"])
        else None,
        "rails": settings["fabric_rails"],
        "gpudirect": plan["rdma"]["gpudirect"],
        "gpu_settings": plan["gpu"]["settings"],
        "mounts": plan["nfs"]["mounts"],
        "own_exports": plan["nfs"]["own_exports"],
        "timeout": settings["verify_smi_timeout"],
        "mount_timeout": settings["nfs_client_timeout"],
        "port_timeout": min(_PORT_TIMEOUT_S, settings["verify_fabric_timeout"]) if has_just_started else 0,
        "without_gpus": run.is_client or None,
        "summarised": True,
    }
    return _without_none(given)


def options_of_the_watch(run: RunState) -> dict[str, Any]:
    """As for verify.yml, less what holds only at this moment. A pass waits for nothing, since it comes again."""
    given, pinned = options(run, Mode.VERIFY), pins(run, Mode.VERIFY)
    # Someone else's toolkit and libraries may move without a run of ours.
    left_out = {"summarised", *(name for name in _as_installed(run) if not pinned[name])}
    return {name: value for name, value in given.items() if name not in left_out} | {"fabric_timeout": 0}


def _without_none(options: Mapping[str, Any]) -> dict[str, Any]:
    """Ansible refuses None for an option that has choices."""
    return {name: value for name, value in options.items() if value is not None}


def weigh(findings: Iterable[Finding], run: RunState, mode: Mode, managers: Sequence[RunState] = ()) -> list[Finding]:
    """`managers` are the runs of the subnet managers, whose outstanding work shows on other nodes."""
    findings = unmanaged.with_true_remedies(findings, run.stack)
    if run.plan["is_gpu_node"] or run.is_client:
        findings = unmanaged.with_a_way_to_the_gpus(findings, run.stack)
        findings += unmanaged.verify(run.stack, run.plan["settings"], run.node)
        findings += unmanaged.mismatches(run.stack, run.node, date.today()) if mode == Mode.VERIFY else ()
        findings += _lost_default_toolkit(run, mode)
    if run.setting("tuning_acs") == "ignore":
        ignored = finding("pcie.acs", "skip", "ACS", found="tuning_acs is ignore")
        findings = [ignored if item["check"] == ignored["check"] else item for item in findings]
    if mode == Mode.SITE:
        # The role has checked the shares, and knows which of them are pending.
        kept = (item for item in findings if item["check"] != "nfs.mount" or not run.has_run("nfs_client_mounts"))
        cured = run.cured_checks().union(*(other.cured_checks(for_other_nodes=True) for other in managers))
        weighed: list[Finding] = [
            {**item, "status": "warn"} if item["status"] == "fail" and item["check"] in cured else item for item in kept
        ]
        return planned_fixes.skipped(weighed, run, managers) if run.check_mode else weighed
    return [*findings, *(_left_to_do(run) if mode == Mode.VERIFY else ())]


def _lost_default_toolkit(run: RunState, mode: Mode) -> Iterable[Finding]:
    """Where a toolkit is pinned, its own check says so, and from a later reading of the node."""
    target = run.node.unpackaged.lost_cuda
    if target and not pins(run, mode)["cuda"]:
        found, remedy = f"it leads to {target}, which does not exist", "Point it at an installed toolkit, or remove it."
        yield finding("cuda.version", "fail", CUDA_LINK, "a toolkit", found, remedy)


def _left_to_do(run: RunState) -> Iterable[Finding]:
    """What the node itself shows of pending work that no other check would."""
    node = run.node
    yield from (item for item in run.plan["findings"] if (item["check"], item["status"]) == ("settings", "warn"))
    yield from owners.unfinished(node.upgrade)
    why = [*node.reboot_requests, *([RebootReason("module_options")] if node.driver_options_changed else ())]
    if why:
        yield pending(
            "reboot", f"reboot (needed as {describe(why)})", "this playbook changes nothing", "Run site.yml.", "site"
        )
    if node.unfinished_packages:
        installer = conventions.of(node.os.id).INSTALLER
        found = f"{installer} is running, or was interrupted at {node.unfinished_packages[0]}"
        yield pending("packages", f"finish {installer}'s work", found, "Run site.yml.", "site")
