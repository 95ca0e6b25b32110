"""What can follow from what on one node. Of two links that would explain a finding, the earlier counts."""

from __future__ import annotations

from typing import Callable, Iterator, NamedTuple, Sequence

from .._core.findings import DRIFT, FOLLOW_UP, OVERRIDDEN, PENDING, WHOLE_NODE, Finding


class Match(NamedTuple):
    """The findings that have all that is stated here."""

    #: One that ends in a dot stands for all that begin so.
    check: str
    kinds: Sequence[str] = ()
    step: str | None = None
    subject: str | None = None

    def matches(self, item: Finding) -> bool:
        return (
            (item["check"].startswith(self.check) if self.check.endswith(".") else item["check"] == self.check)
            and (not self.kinds or item.get("kind") in self.kinds)
            and self.step in (None, item.get("step"))
            and self.subject in (None, item["subject"])
        )


def _always(_cause: Finding, _effect: Finding) -> bool:
    return True


class Link(NamedTuple):
    cause: Match
    effects: Sequence[Match]
    condition: Callable[[Finding, Finding], bool] = _always

    def joins(self, cause: Finding, effect: Finding) -> bool:
        return any(match.matches(effect) for match in self.effects) and self.condition(cause, effect)


def _checks(*names: str) -> list[Match]:
    return [Match(name) for name in names]


def _work_of(*steps: str) -> list[Match]:
    """What those steps would change, or have put off."""
    return [Match(check, step=step) for step in steps for check in (DRIFT, PENDING)]


def _errors_of(*steps: str) -> list[Match]:
    return [Match("error", step=step) for step in steps]


def _xids(*codes: int) -> Match:
    return Match("gpu.xid", [str(code) for code in codes])


def _same_device(cause: Finding, effect: Finding) -> bool:
    """Every device of the effect, or the others' fault would be hidden."""
    return bool(effect.get("devices")) and set(effect["devices"]) <= set(cause.get("devices", ()))


def _same_step(cause: Finding, effect: Finding) -> bool:
    return cause.get("step") == effect.get("step") and cause.get("kind") != FOLLOW_UP


def _has(item: Finding, figure: str) -> bool:
    return any(item.get("figures", {}).get(device, {}).get(figure) for device in item.get("devices", ()))


def _beyond_repair(cause: Finding, effect: Finding) -> bool:
    return _same_device(cause, effect) and _has(cause, "beyond_repair")


def _by_fatal_xid(cause: Finding, effect: Finding) -> bool:
    return cause["status"] == "fail" and _same_device(cause, effect)


def _is_of_initramfs(_cause: Finding, effect: Finding) -> bool:
    return effect["subject"].startswith("/boot/init")


def _has_no_rail(item: Finding) -> bool:
    return item.get("figures", {}).get(WHOLE_NODE, {}).get("compute_ports") == 0


def _by_heat(cause: Finding, effect: Finding) -> bool:
    return _same_device(cause, effect) and not _has(effect, "power_brake")


_MISMATCH, _NOT_LOADED = Match("driver.loaded", ["mismatch"]), Match("driver.loaded", ["absent"])
_FABRIC_MANAGER = Match("service", subject="nvidia-fabricmanager")
_GPU_STEPS = ("gpu_settings_mig_stored", "gpu_settings_mig", "gpu_settings_values", "gpu_udev_links")
_DRIVER_STEPS = tuple(f"nvidia_driver_{name}" for name in ("removal", "packages", "runfile", "build", "activation"))
_CUDA_TESTS = _checks("cuda.kernel", "container.gpu", "dcgm.diag", "frameworks.check", "nccl.all_reduce")
_CUDA_DOES_NOT_START = [Match("cuda.init"), *_CUDA_TESTS]
_GPUS_DO_NOT_ANSWER = [*_errors_of(*_GPU_STEPS, "container_toolkit_cdi"), *_CUDA_DOES_NOT_START]
_DRIVER_DOES_NOT_WORK = [
    Match("gpu.smi", ["not_installed", "driver_not_loaded", "version_mismatch"]),
    *_checks("service", "fabric.version", "fabric.registration", "rdma.gpudirect", "container.cdi", "peers.driver"),
    *_work_of(*_DRIVER_STEPS, *_GPU_STEPS, "container_toolkit_cdi"),
    Match(PENDING, step="reboot"),
    *_GPUS_DO_NOT_ANSWER,
]
_NO_MODULE = Match("driver.next_boot", ["no_module"])
_DRIVER_HAS_MOVED = [_NO_MODULE, Match("host.holds", ["nvidia_driver"]), *_work_of(*_DRIVER_STEPS)]
_A_GPU_IS_MISSING = [
    Match("hardware", subject="GPU count"),
    *_checks("gpu.link", "nvlink.topology", "peers.gpu_count", "peers.topology", "kubernetes.gpus"),
    *_work_of("gpu_udev_links", "container_toolkit_cdi"),
    *_errors_of(*_GPU_STEPS),
]
#: Where the inventory says `auto`, these roles would now treat the node as one that never had any.
_WITHOUT_ADAPTERS = [
    Match("holds", subject="rdma"),
    *_work_of("rdma_stack", "rdma_activation", "tuning_host", "opensm_manager", "opensm_retirement"),
]
_MEMORY_XIDS = _xids(48, 63, 64, 92, 94, 95, 140, 160, 161, 171, 172)
_NVLINK_XIDS = _xids(74, 136, *range(144, 151), 155)
_IS_UNUSABLE = _checks("gpu.reset", "gpu.readings", "cuda.kernel")


def _package_set(name: str, version_check: str | None) -> Iterator[Link]:
    holds, work = Match("host.holds", [name]), _work_of(f"{name}_packages")
    yield Link(Match("stack.files", [name]), [*work, *([Match(version_check, ["pin"])] if version_check else [])])
    if version_check:
        yield Link(Match(version_check, ["pin"]), [holds, *work, Match(f"peers.{name}")])
    yield Link(holds, work)


LINKS = (
    # GPUs that are gone.
    Link(Match("gpu.present"), [_NOT_LOADED, Match("gpu.count"), *_A_GPU_IS_MISSING]),
    Link(Match("gpu.present"), _checks("rdma.rails"), lambda _cause, effect: _has_no_rail(effect)),
    Link(Match("rdma.rails"), _WITHOUT_ADAPTERS, lambda cause, _effect: _has_no_rail(cause)),
    Link(Match("gpu.vfio"), [Match("gpu.count", ["lost"])]),
    Link(_xids(79), [Match("gpu.smi", ["gpu_lost"]), Match("gpu.count", ["lost"])]),
    Link(Match("gpu.count", ["none"]), [Match("gpu.smi", ["no_devices"])]),
    Link(Match("gpu.smi", ["gpu_lost"]), [Match("gpu.reset", ["node"])]),
    Link(Match("gpu.smi", ["gpu_lost", "no_devices"]), [Match("gpu.count"), *_A_GPU_IS_MISSING]),
    Link(Match("gpu.count"), _A_GPU_IS_MISSING),
    # The driver.
    Link(Match("stack.files", ["nvidia_driver"]), _DRIVER_DOES_NOT_WORK),
    Link(Match("driver.next_boot", ["blocked", "rescue_entry"]), [_NOT_LOADED]),
    Link(Match("driver.next_boot", ["rescue_entry"]), _work_of("nouveau", "nvidia_driver_options", *_DRIVER_STEPS)),
    Link(Match("driver.next_boot", ["no_module", "no_initramfs"]), _work_of("nouveau"), _is_of_initramfs),
    Link(_MISMATCH, [Match("driver.installed"), *_DRIVER_HAS_MOVED, *_DRIVER_DOES_NOT_WORK]),
    Link(Match("driver.installed"), [Match("driver.loaded"), Match("peers.driver"), *_DRIVER_HAS_MOVED]),
    Link(_NOT_LOADED, [_NO_MODULE, *_work_of("nouveau"), *_DRIVER_DOES_NOT_WORK]),
    Link(Match("driver.loaded"), _work_of(*_DRIVER_STEPS, "reboot")),
    Link(Match("gpu.smi"), _GPUS_DO_NOT_ANSWER),
    Link(
        _NO_MODULE,
        [
            *_work_of(*_DRIVER_STEPS, "container_toolkit_cdi"),
            Match(DRIFT, step="package_holds", subject="holds of policy.kernel"),
            Match("peers.kernel"),
        ],
    ),
    Link(Match("fabric.version"), [_FABRIC_MANAGER, Match("host.holds", ["nvidia_driver"]), *_work_of(*_DRIVER_STEPS)]),
    Link(_FABRIC_MANAGER, [*_checks("fabric.registration", "fabric.health"), *_CUDA_DOES_NOT_START]),
    Link(Match("service"), _work_of("nvidia_driver_activation")),
    Link(Match("fabric.registration"), [Match("fabric.health"), *_CUDA_DOES_NOT_START]),
    Link(Match("cuda.init"), _CUDA_TESTS),
    # One GPU.
    Link(Match("gpu.remap"), _checks("gpu.ecc"), _beyond_repair),
    Link(Match("gpu.ecc"), [Match("gpu.remap"), _MEMORY_XIDS, *_IS_UNUSABLE], _same_device),
    Link(Match("gpu.remap"), [_MEMORY_XIDS, *_IS_UNUSABLE], _same_device),
    Link(Match("nvlink.links"), [_NVLINK_XIDS, Match("fabric.health")], _same_device),
    Link(Match("nvlink.links"), _checks("nvlink.topology", "peers.topology", "nccl.all_reduce")),
    Link(Match("gpu.xid"), _IS_UNUSABLE, _by_fatal_xid),
    Link(Match("gpu.reset"), _IS_UNUSABLE, _same_device),
    Link(Match("gpu.temperature"), _checks("gpu.slowdown"), _by_heat),
    Link(Match("pcie.width"), _checks("pcie.errors", "cuda.bandwidth"), _same_device),
    Link(Match("pcie.speed"), _checks("pcie.errors", "cuda.bandwidth"), _same_device),
    Link(Match("pcie.errors"), _checks("cuda.bandwidth"), _same_device),
    Link(Match(DRIFT, step="gpu_settings_values"), _checks("gpu.power", "gpu.clocks", "gpu.mode")),
    # The libraries and the containers.
    Link(Match(OVERRIDDEN, ["locks_not_in_force"]), _checks("host.holds")),
    *_package_set("nvidia_driver", None),
    *_package_set("cuda", "cuda.version"),
    *_package_set("cudnn", "cudnn.version"),
    *_package_set("nccl", "nccl.version"),
    *_package_set("container_toolkit", None),
    *_package_set("dcgm", None),
    Link(
        Match("stack.files", ["container_toolkit"]),
        [Match("container.runtime"), *_work_of("container_toolkit_runtime", "container_toolkit_cdi")],
    ),
    Link(Match("container.service"), [Match("container.gpu"), *_errors_of("container_toolkit_runtime")]),
    Link(Match("container.runtime"), [Match("container.gpu"), *_work_of("container_toolkit_runtime")]),
    Link(Match("container.runtime"), [Match("sites_own", step="container_toolkit_runtime")]),
    Link(Match("container.cdi"), [Match("container.gpu"), *_work_of("container_toolkit_cdi")]),
    # The network and the host.
    Link(Match("rdma.rails"), _checks("numa.affinity", "peers.topology", "rdma.gpudirect")),
    Link(Match("peers.adapters"), _checks("numa.affinity")),
    Link(Match("fabric.ports", ["absent"]), _checks("fabric.names")),
    Link(Match("rdma.rate"), _checks("peers.port_rate")),
    Link(Match("pcie.acs"), _checks("tuning.peer_traffic")),
    Link(Match("rdma.state"), _checks("rdma.errors"), _same_device),
    Link(Match("rdma.manager"), [Match("opensm."), *_work_of("opensm_manager")]),
    Link(Match("nfs.service"), _work_of("nfs_server_exports")),
    Link(Match("nfs.mount"), [*_work_of("nfs_client_mounts"), *_errors_of("nfs_client_mounts")]),
    Link(Match(DRIFT, step="rdma_stack"), [Match("host.memlock", subject="memlock of logins")]),
    Link(Match("host.memlock"), [Match("rdma.memlock"), *_work_of("rdma_stack", "rdma_activation")]),
    # Any role.
    Link(Match(DRIFT), [Match(DRIFT, [FOLLOW_UP])], _same_step),
)
