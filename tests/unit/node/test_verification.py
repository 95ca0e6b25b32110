import json

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding, pending
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.reboot_reasons import RebootReason
from ansible_collections.gpufleet.cluster.plugins.module_utils._health import examination
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.driver import checks
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.model import Settings
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.model import PackageChange
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes.services import Service
from ansible_collections.gpufleet.cluster.plugins.modules import gpu_health
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._catalog.machines import HARDWARE
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN, RunState
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._steps import verification
from tests.unit.nodes import B200, GB200, H100, bare, converged, gpus, kernel, planned, text, with_status

WAITING = {"findings": [pending("nvidia_driver", "", "", "")]}


def gpu_health_params(**given):
    result = ArgumentSpecValidator(gpu_health.OPTIONS).validate(json.loads(json.dumps(given)))
    assert not result.error_messages
    return result.validated_parameters


def smi(node, count=None, fabric=("Completed", "Success")):
    state = {"lost": False, "mig_enabled": False, "fabric_state": fabric[0], "fabric_status": fabric[1]}
    return {
        "status": "ok",
        "unreachable_gpus": [],
        "message": None,
        "gpus": [{"pci_address": gpu.address, **state} for gpu in node.gpus[:count]],
    }


def sick(status):
    return {"status": status, "message": "…", "gpus": [], "unreachable_gpus": []}


def verified(node, answer=None, outcomes=(), is_site=True, check_mode=False, cuda=None, **typed):
    run = RunState(
        {PLAN: planned(node, **typed), **{f"_nvidia_driver_{k}_outcome": v for k, v in dict(outcomes).items()}},
        check_mode,
    )
    given = verification.options(run, "site" if is_site else "verify")
    order = Settings.from_params(gpu_health_params(**given))
    return checks.verify(node, answer or smi(node), cuda, examination.expectation(node, order))


def bad(*arguments, **more):
    return with_status(verified(*arguments, **more), "fail", "unknown")


@pytest.mark.parametrize("fabric", [("Completed", "Success"), (None, None)])
def test_a_converged_node_passes_everything(fabric):
    assert {item["status"] for item in verified(converged(), smi(converged(), fabric=fabric))} == {"pass"}


@pytest.mark.parametrize("hardware", [*HARDWARE, {"gpu_count": 1}])
def test_the_module_takes_every_hardware_profile(hardware):
    run = RunState({PLAN: planned(converged(), gpufleet_hardware=hardware)})
    params = gpu_health_params(**verification.options(run, "verify"))
    assert params["hardware"]["gpu_count"] == run.setting("gpufleet_hardware")["gpu_count"]


def test_our_default_version_is_expected_only_where_we_converged_or_a_stack_is_declared():
    node = converged("580.173.02")
    assert bad(node, is_site=False) == []
    assert "580.178.04 | 580.173.02" in text(bad(node))
    assert bad(node, is_site=False, gpufleet_stack=580) == bad(node)


@pytest.mark.parametrize(
    ("on_disk", "pinned", "next_run"),
    [
        ("580.196.07", "580.196.07", None),
        ("580.196.07", "580.178.04", "site"),
        ("580.178.04", "580.178.04", "site"),
        ("580.178.04", "580.196.07", "driver_upgrade"),
    ],
)
def test_a_mismatch_says_who_changed_the_libraries_and_only_a_reboot_into_the_pin_needs_no_run(
    on_disk, pinned, next_run
):
    change = PackageChange("2026-12-01 06:10:02", "unattended-upgrade")
    node = converged(library_version="580.196.07", kernels=kernel(module=on_disk), driver_changed=change)
    (mismatch,) = [
        item
        for item in bad(node, sick("version_mismatch"), nvidia_driver_version=pinned)
        if item["check"] == "driver.loaded"
    ]
    assert (
        "580.178.04 and the libraries are 580.196.07, changed by unattended-upgrade on 2026-12-01" in mismatch["found"]
    )
    assert mismatch.get("next_run") == next_run


def test_another_driver_than_the_loaded_one_takes_an_upgrade():
    assert [item["next_run"] for item in bad(converged("580.173.02"))] == ["driver_upgrade"]


def test_a_gpu_that_the_driver_lacks_is_named():
    assert "8 on the PCI bus, 7 in the driver; missing 0000:1f:00.0" in text(bad(converged(), smi(converged(), 7)))


def test_a_gpu_that_left_the_bus_fails_against_the_hardware_profile():
    assert "8 | 7 on the PCI bus" in text(bad(converged(gpus=gpus(*[H100] * 7)), gpufleet_hardware="dgx_h100"))


def test_a_node_with_no_gpu_never_passes():
    assert "at least 1" in text(bad(converged(gpus=[], nvswitches=0)))


def test_a_fabric_manager_of_another_version_fails():
    node = converged(packages={**converged().packages, "nvidia-fabricmanager": "580.196.07-1"})
    assert [item["check"] for item in bad(node)] == ["fabric.version"]


def test_gpus_that_never_join_the_fabric_fail_naming_the_missing_module():
    node = converged(gpus=gpus(*[B200] * 8), nvswitches=0, switch_management_ports=True)
    assert "8 GPUs never joined the fabric (In Progress); mlx5_ib is not loaded; ib_umad" in text(
        bad(node, smi(node, fabric=("In Progress", None)))
    )


def test_a_gb200_that_never_joins_the_fabric_fails_although_it_runs_no_fabric_manager():
    node = converged(gpus=gpus(*[GB200] * 4), nvswitches=0)
    assert "4 GPUs never joined" in text(bad(node, smi(node, fabric=("In Progress", None))))


def test_pending_work_does_not_excuse_a_dead_fabric_while_fabric_manager_runs():
    assert "never joined" in text(
        bad(converged(), smi(converged(), fabric=("In Progress", None)), {"activation": WAITING})
    )


@pytest.mark.parametrize(("code", "status"), [(0, "pass"), (802, "fail"), (100, "fail"), (None, "unknown")])
def test_where_gpus_report_no_fabric_state_cuda_must_still_start(code, status):
    found = verified(converged(), smi(converged(), fabric=(None, None)), cuda={"code": code, "message": ""})
    assert [item["status"] for item in found if item["check"] == "cuda.init"] == [status]


def test_a_next_kernel_without_the_module_fails():
    node = converged(boot_candidates=["6.9"], kernels=converged().kernels | kernel("6.9"))
    assert "kernel 6.9, which has no nvidia module" in text(bad(node))


def test_a_service_on_replaced_libraries_is_reported_and_not_failed():
    node = converged(services={**converged().services, "slurmd": Service(True, ["/usr/lib/libssl.so.3"])})
    assert "slurmd" in text(with_status(verified(node), "warn"))
    assert bad(node) == []


def test_what_follows_from_pending_work_only_warns():
    assert bad(converged(), outcomes={"packages": WAITING}, gpufleet_stack=620) == []
    unloaded = converged(loaded_driver=None, services={})
    assert bad(unloaded, sick("driver_not_loaded"), {"activation": WAITING}) == []
    assert bad(unloaded, sick("driver_not_loaded")) != []


def test_what_check_mode_would_repair_only_warns_in_check_mode():
    outcomes = {"packages": {"changed": True}, "activation": {"changed": True}}
    assert bad(bare(), sick("not_installed"), outcomes, check_mode=True) == []
    assert bad(bare(), sick("not_installed"), outcomes) != []


@pytest.mark.parametrize("status", ["gpu_lost", "timeout", "error", "no_devices"])
def test_pending_work_excuses_no_sick_gpu(status):
    assert status in text(bad(converged(), sick(status), {"packages": WAITING, "activation": WAITING}))


def test_in_check_mode_a_mismatch_that_the_run_would_repair_only_warns():
    node, outcomes = converged(library_version="580.196.07"), {"packages": {"changed": True}}
    assert bad(node, sick("version_mismatch"), outcomes, check_mode=True) == []


def state(check_mode=False, outcomes=(), node=None, **typed):
    variables = {f"_{name}_outcome": outcome for name, outcome in dict(outcomes).items()}
    return RunState({PLAN: planned(node or converged(), **typed), **variables}, check_mode)


def test_verify_expects_only_the_components_that_are_declared():
    assert set(verification.pins(state(), "verify").values()) == {None}
    only_cuda = verification.pins(state(cuda_versions="12.8"), "verify")
    assert {name: version for name, version in only_cuda.items() if version} == {"cuda": "12.8"}
    assert verification.pins(state(gpufleet_stack=580), "verify") == verification.pins(state(), "audit")
    assert verification.pins(state(), "audit")["nccl"] == "2.28.3-1+cuda13.0"


@pytest.mark.parametrize(
    ("playbook", "task", "status"),
    [("site", "nccl_packages", "warn"), ("site", "cudnn_packages", "fail"), ("audit", "nccl_packages", "fail")],
)
def test_only_site_excuses_a_library_and_only_for_its_own_pending_work(playbook, task, status):
    found = verification.weigh([finding("nccl.version", "fail", "NCCL")], state(outcomes={task: WAITING}), playbook)
    assert [item["status"] for item in found] == [status]


def test_no_work_that_is_left_excuses_a_sick_gpu_or_an_unknown():
    everything = state(outcomes=dict.fromkeys(("nvidia_driver_packages", "reboot", "nccl_packages"), WAITING))
    sick_ones = [finding("gpu.ecc", "fail", "GPU 1"), finding("nccl.version", "unknown", "NCCL")]
    assert verification.weigh(sick_ones, everything, "site") == sick_ones


def test_verify_sees_a_reboot_and_a_dpkg_run_that_are_still_to_do():
    node = converged(reboot_requests=[RebootReason("ofed", ("25.10-1.7.1",))], unfinished_packages=["cmake"])
    found = text(verification.weigh([], state(node=node), "verify"))
    assert "the installed OFED is not loaded" in found
    assert "interrupted at cmake" in found


def test_a_site_that_ignores_acs_hears_nothing_of_it():
    found = verification.weigh([finding("pcie.acs", "warn", "ACS")], state(tuning_acs="ignore"), "audit")
    assert [item["status"] for item in found] == ["skip"]


@pytest.mark.parametrize(("is_virtual", "ignored", "count"), [(False, 0, 8), (False, 1, 7), (True, 0, 7)])
def test_a_board_with_nvswitches_has_eight_gpus_without_a_profile(is_virtual, ignored, count):
    order = Settings(ignored_gpus=["0000:ff:00.0"] * ignored)
    assert examination.expectation(converged(gpus=gpus(*[H100] * 7)), order, is_virtual).gpu_count == count


def test_nvidia_smi_is_not_run_without_a_driver_since_it_would_load_one(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n: >{tmp_path}/ran\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert examination.driver.ask(bare(), (), False, 5, 0)[0]["status"] == "driver_not_loaded"
    assert not (tmp_path / "ran").exists()


REBOOT = {"_reboot_outcome": {"findings": [pending("reboot", "", "", "")]}}
OPENSM = {"_opensm_manager_outcome": {"findings": [pending("opensm", "", "", "")]}}
MEMLOCK = {"_rdma_activation_outcome": {"findings": [pending("rdma", "", "", "")]}}
OFED = {"_rdma_activation_outcome": {**MEMLOCK["_rdma_activation_outcome"], "reboot_reasons": ["it is not loaded"]}}


@pytest.mark.parametrize(
    ("own", "managers", "excused"),
    [
        (REBOOT, REBOOT, set()),
        (MEMLOCK, {}, {"host.memlock"}),
        ({}, OFED, set()),
        (OFED | REBOOT, {}, {"host.memlock", "rdma.rails"}),
        (OPENSM, {}, {"rdma.manager"}),
        ({}, OPENSM, {"rdma.manager"}),
    ],
)
def test_pending_work_excuses_only_what_it_would_cure(own, managers, excused):
    faults = [finding(check, "fail", "") for check in ("rdma.state", "rdma.rails", "rdma.manager", "host.memlock")]
    run = RunState({PLAN: planned(converged()), **own})
    weighed = verification.weigh(faults, run, "site", [RunState(managers)])
    assert {item["check"] for item in with_status(weighed, "warn")} == excused
