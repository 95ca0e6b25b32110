"""Which readings close a node, and when."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.model import HealthResult, Settings
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes.processes import Process
from ansible_collections.gpufleet.cluster.plugins.module_utils._watch import (
    follower,
    passes,
    slurm_hooks,
    verdict,
    view,
)
from tests.unit.watch.node import ADDRESSES, fault, raised

XID = "[ 912.100000] NVRM: Xid (PCI:0000:43:00): {}, pid=42, name=train, Ch 00000008"
DIED = fault("service", kind="died", device=None, subject="nvidia-fabricmanager")
HANG = {**fault("gpu.smi", "unknown", "timeout", None, "nvidia-smi"), "unread": "probe_failed"}


@pytest.mark.parametrize("check", ["gpu.xid", "nvswitch.sxid", "gpu.ecc", "gpu.remap", "gpu.reset", "gpu.inforom"])
def test_a_lasting_fault_closes_the_node_at_once_with_its_check_and_gpu(node, check):
    last = node.check(fault(check))
    assert node.reason == f"gpufleet health: {check}: GPU 0: sick"
    assert last.quarantine["schedulers"] == ["slurm"] and not last.is_healthy


@pytest.mark.parametrize("item", [fault("gpu.temperature"), fault("pcie.width"), fault("rdma.state"), DIED])
def test_a_reading_that_may_pass_must_be_seen_again_a_pass_later(node, item):
    node.check()
    for faults, after_s in (([item], 60), ([], 60), ([item], 60), ([item], 5)):
        assert node.check(*faults, after_s=after_s).is_healthy == (not faults)
        assert node.reason is None
    node.check(item)
    assert node.reason.startswith(f"gpufleet health: {item['check']}")


def test_an_error_of_nvidia_smi_closes_it_if_it_names_a_gpu(node):
    assert [
        bool(node.check(fault("gpu.smi", "unknown", "error"), fault("gpu.count", "skip")).cause) for _pass in range(2)
    ] == [False, True]


def test_two_gpus_that_are_each_hot_once_confirm_nothing(node):
    for address in ADDRESSES:
        node.check(fault("gpu.temperature", device=address))
    assert node.reason is None


@pytest.mark.parametrize(
    "faults",
    [
        [fault("gpu.xid", "warn")],
        [fault("nccl.version"), fault("host.holds"), fault("nfs.mount"), fault("rdma.manager")],
        [{**fault("gpu.xid", "unknown"), "unread": "probe_failed"}],
        [fault("gpu.smi", "unknown", "error", device=None)],
        [fault("driver.loaded", kind="mismatch"), DIED, fault("cuda.init"), fault("fabric.registration")],
        [fault("service", subject="nvidia-fabricmanager"), fault("cuda.init"), fault("fabric.registration")],
        [fault("service", kind="died", subject="nvidia-persistenced")],
        [fault("gpu.vfio"), fault("gpu.count", kind="lost")],
    ],
)
def test_drift_its_effects_a_warning_and_a_broken_probe_never_close_it(node, faults):
    assert [node.check(*faults).cause for _pass in range(3)] == [""] * 3
    assert node.reason is None


def test_a_fault_beside_drift_still_closes_it(node):
    assert node.check(fault("driver.loaded", kind="mismatch"), fault("gpu.xid")).cause.startswith("gpu.xid")


def test_a_fatal_xid_that_follows_from_a_link_closes_it_at_once_for_the_link(node):
    assert node.check(fault("gpu.xid", kind="74"), fault("nvlink.links")).cause.startswith("nvlink.links")


def test_the_default_only_reports(node):
    node.configure(action=type(node.config).action)
    assert node.check(fault("gpu.ecc")).cause and node.reason is None


@pytest.mark.parametrize(("expires", "is_closed"), [("2999-01-01", False), ("2001-01-01", True)])
def test_a_waiver_holds_until_it_expires(node, expires, is_closed):
    waiver = {"check": "gpu.ecc", "subject": "GPU 0", "found": None, "reason": "on order", "expires": expires}
    node.configure(waivers=[waiver])
    assert (node.check(fault("gpu.ecc")).is_healthy, bool(node.reason)) == (not is_closed, is_closed)


def test_someone_elses_drain_is_left_and_the_node_is_closed_when_they_lift_it(node):
    node.scheduler.reasons["n1"] = "fans"
    assert (node.check(fault("gpu.ecc")).quarantine, node.reason) == (None, "fans")
    node.scheduler.reasons["n1"] = None
    assert node.check(fault("gpu.ecc")).quarantine


def test_a_cured_node_stays_in_quarantine_across_a_boot_until_someone_lifts_it(node):
    held = node.check(fault("gpu.ecc")).quarantine
    held["since"] = "2026-01-01T00:00:00Z"
    verdict.save(verdict.Verdict(**{**vars(verdict.load()), "quarantine": held}))
    node.check()
    node.reboot()
    last = node.check()
    assert (last.quarantine, last.is_healthy, "watch.quarantine" in raised(last, "warn")) == (held, True, True)
    node.scheduler.reasons["n1"] = None
    assert node.check().quarantine is None


def test_a_scheduler_that_is_down_stops_no_verdict_and_ends_no_quarantine(node, monkeypatch):
    held = node.check(fault("gpu.ecc")).quarantine

    def refuse():
        raise GpufleetError("down")

    monkeypatch.setattr(node.scheduler, "standing", refuse)
    last = node.check(fault("gpu.ecc"))
    assert (last.quarantine, set(raised(last, "warn"))) == (held, {"watch.scheduler", "watch.quarantine"})


def test_nothing_is_closed_until_the_boot_has_ended(node):
    node.booted_s = None
    assert node.check(fault("gpu.ecc")).cause and node.reason is None
    node.booted_s = node.now_s
    assert node.check(fault("gpu.ecc")).quarantine


def test_a_link_that_has_not_been_up_since_the_boot_has_ten_minutes(node):
    node.booted_s = node.now_s
    assert [bool(node.check(fault("rdma.state")).quarantine) for _minute in range(11)] == [False] * 10 + [True]


def test_an_upgrade_pauses_the_checks_and_the_follower_and_that_is_not_healthy(node):
    node.is_upgrading = True
    last = node.check(fault("gpu.ecc"))
    assert (set(raised(last)), node.probes, follower.react(XID.format(79)), node.reason) == (
        {"watch.paused"},
        0,
        None,
        None,
    )


@pytest.mark.parametrize(("second", "is_closed"), [("timeout", True), ("ok", False)])
def test_a_hang_is_confirmed_by_a_second_call_in_the_same_pass(node, monkeypatch, second, is_closed):
    monkeypatch.setattr(passes, "query", lambda **_options: {"status": second})
    assert bool(node.check(HANG).quarantine) == is_closed


def test_no_probe_starts_while_one_is_stuck_and_only_what_cannot_have_passed_stands(node, monkeypatch):
    monkeypatch.setattr(passes, "query", lambda **_options: {"status": "ok"})
    node.check(HANG, fault("gpu.temperature"), fault("gpu.ecc"))
    node.stuck = [Process(42, "nvidia-smi")]
    assert [set(raised(node.check())) for _pass in range(3)] == [{"gpu.smi", "gpu.ecc", "watch.stuck"}] * 3
    assert node.probes == 1
    node.stuck = []
    assert node.check().is_healthy


@pytest.mark.parametrize(("error", "is_closed"), [(TimeoutError("no answer"), True), (KeyError("bug"), False)])
def test_a_pass_that_hangs_or_crashes_is_not_healthy_and_only_a_hang_closes_the_node(node, error, is_closed):
    node.errors = [error]
    for _pass in range(2):
        node.now_s += 60
        assert set(raised(passes.run(node.config))) == {"watch.pass"}
    assert bool(node.reason) == is_closed


def test_a_fatal_line_closes_the_node_without_a_probe_and_names_the_gpu(node):
    node.check()
    assert follower.react(XID.format(43)) is None
    assert set(raised(follower.react(XID.format(119)))) == {"gpu.xid"}
    assert node.reason.startswith("gpufleet health: gpu.xid: GPU 1 (0000:43:00.0) serial 1650124000001: Xid 119")
    assert (node.probes, follower.react(XID.format(119))) == (1, None)


def test_a_pass_that_was_too_early_for_the_line_does_not_clear_it_and_a_later_one_does(node):
    node.check()
    follower.react(XID.format(119))
    assert [node.check(after_s=after_s).is_healthy for after_s in (1, 60)] == [False, True]


def test_a_fatal_line_that_the_log_has_dropped_stands_until_a_boot_for_verification_too(node):
    node.check()
    follower.react(XID.format(119))
    node.log_begins_s = 1000
    assert [set(raised(node.check())) for _pass in range(3)] == [{"gpu.xid"}] * 3
    reading = HealthResult([finding("gpu.xid", "pass", "GPUs")])
    view.add_to(reading, Settings())
    assert [item["status"] for item in reading.findings if item["check"] == "gpu.xid"] == ["fail"]
    node.reboot()
    assert node.check().is_healthy


def test_a_line_alone_neither_renews_a_verdict_nor_confirms_another_reading(node):
    node.configure(
        waivers=[{"check": "gpu.xid", "subject": None, "found": None, "reason": "", "expires": "2999-01-01"}]
    )
    assert set(raised(follower.react(XID.format(119)))) == {"watch.stale"}
    node.check(fault("gpu.temperature"))
    node.now_s += 50
    assert follower.react(XID.format(79)).cause == ""


def test_a_verdict_goes_stale_and_a_damaged_one_counts_as_stale(node):
    node.check()
    node.now_s += node.config.lifetime_s - 1
    assert verdict.load().is_healthy
    node.now_s += 2
    assert set(raised(verdict.load())) == {"watch.stale"}
    node.check()
    (node.root / "run/verdict.json").write_text('{"format": 1, "other"')
    assert set(raised(verdict.load())) == {"watch.stale"}


def test_slurms_hooks_close_the_node_for_a_stale_verdict_but_not_just_after_a_boot_or_past_the_breaker(
    node, monkeypatch
):
    monkeypatch.setattr(slurm_hooks, "Slurm", lambda _config: node.scheduler)
    node.booted_s = node.now_s
    assert slurm_hooks.close(verdict.load()) is None
    node.now_s += 600
    node.scheduler.reasons.update(dict.fromkeys(("n2", "n3"), "gpufleet health: gpu.ecc"))
    assert slurm_hooks.close(verdict.load()) is None
    node.scheduler.reasons["n3"] = "fans"
    assert slurm_hooks.close(verdict.load()).startswith("gpufleet health: watch.stale")
    assert verdict.load().quarantine["reason"].startswith("watch.stale") and verdict.load().is_stale


@pytest.mark.parametrize(("gres", "status"), [("gpu:h100:3(S:0-1)", "pass"), ("gpu:4", "fail"), ("(null)", "warn")])
def test_slurms_gres_is_compared_with_the_gpus_and_closes_nothing(node, gres, status):
    node.scheduler.gres = gres
    assert ["slurm.gres" in raised(node.check(), status) for _pass in range(2)] == [True, True]
    assert node.reason is None
