import json

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._drain import local, presence
from ansible_collections.gpufleet.cluster.plugins.module_utils._guard import schedulers
from ansible_collections.gpufleet.cluster.plugins.module_utils._guard.local import who_is_hurt
from ansible_collections.gpufleet.cluster.plugins.module_utils._guard.model import Act
from tests.unit.guard.machine import ALICE
from tests.unit.upgrade.test_drain import order

SAVING = {"SuspendProgram": "/usr/sbin/off", "SuspendTime": "600 sec"}


def slurm_says(machine, state="IDLE+DRAIN", reason="fans", resume="None", partition="GLOBAL", jobs="", **config):
    unset = dict.fromkeys(("SuspendExcNodes", "SuspendExcParts", "SuspendExcStates", "SuspendProgram"), "(null)")
    machine.start(70, "slurmd")
    machine.slurm = {
        "aliases": "n1",
        "node": f"NodeName=n1\n   State={state} ThreadsPerCore=1\n   Partitions=gpu \n"
        f"   LastBusyTime=Unknown ResumeAfterTime={resume}\n   Reason={reason} [root@2026-12-25T15:30:00]\n",
        "config": "".join(f"{key:<23} = {value}\n" for key, value in (unset | config).items()),
        "partition": f"PartitionName=gpu\n   SuspendTimeout=GLOBAL SuspendTime={partition}\n",
        "n[1-2]": "n1\nn2\n",
        "squeue": jobs,
        "update": "",
    }


def drain(ignored=(), **params):
    return local.converge("drained", ["auto"], order(**params), Changes(False), ignored)


@pytest.fixture(autouse=True)
def no_systemd(monkeypatch):
    monkeypatch.setattr(presence.systemd, "is_running", lambda: False)


@pytest.mark.parametrize(
    "said",
    [
        {},
        {"state": "DOWN*+DRAIN"},
        {"SuspendTime": "600 sec"},
        {**SAVING, "SuspendTime": "INFINITE"},
        {**SAVING, "SuspendExcStates": "down,drain"},
        {**SAVING, "SuspendExcParts": "cpu,gpu"},
        {**SAVING, "SuspendExcNodes": "m[1,3]:1,n[1-2]"},
        {**SAVING, "partition": "INFINITE"},
    ],
)
def test_a_drain_that_will_last_allows_a_reboot_and_is_left_as_it_is(machine, said):
    slurm_says(machine, **said)
    assert not who_is_hurt(Act.REBOOT) and drain()["blockers"] == []
    assert not any("update" in command for command in machine.commands)


@pytest.mark.parametrize(
    ("said", "kind"),
    [
        ({"state": "IDLE+DRAIN+REBOOT_REQUESTED"}, "slurm_reboots"),
        ({"state": "DOWN+DRAIN+REBOOT_ISSUED"}, "slurm_reboots"),
        ({"state": "IDLE+DRAIN+POWER_DOWN"}, "slurm_powers_off"),
        ({"state": "IDLE+DRAIN+POWERING_DOWN"}, "slurm_powers_off"),
        ({"reason": "NHC: check_fs_mount"}, "health_check_resumes"),
        ({"resume": "2026-12-25T16:00:00"}, "slurm_resumes"),
        ({**SAVING, "SuspendExcStates": "DOWN"}, "slurm_suspends"),
        ({**SAVING, "SuspendExcNodes": "n[1-2]:1"}, "slurm_suspends"),
        ({**SAVING, "SuspendTime": "INFINITE", "partition": "60"}, "slurm_suspends"),
    ],
)
@pytest.mark.parametrize("timeout", [0, 3600])
def test_a_drain_that_slurm_would_end_stops_a_reboot_and_fails_a_drain_at_once(machine, said, kind, timeout):
    slurm_says(machine, **said)
    assert who_is_hurt(Act.REBOOT).kinds == {kind}
    with pytest.raises(GpufleetError):
        drain(timeout=timeout)


def test_a_reboot_that_someone_has_asked_of_slurm_is_not_cancelled_by_a_drain_or_its_end(machine):
    slurm_says(machine, "MIXED+REBOOT_REQUESTED")
    with pytest.raises(GpufleetError):
        drain()
    slurm_says(machine, "IDLE+DRAIN+REBOOT_REQUESTED", "gpufleet: fans")
    assert local.converge("resumed", ["slurm"], order(state="resumed"), Changes(False))["stays_closed"]
    assert not any("update" in command for command in machine.commands)


@pytest.mark.parametrize(
    ("said", "kind"),
    [
        ({"state": "IDLE"}, "not_drained"),
        ({"state": "MIXED+DRAIN"}, "not_drained"),
        ({"state": "IDLE+COMPLETING+DRAIN"}, "not_drained"),
        ({"jobs": "4711 alice SUSPENDED NONE\n"}, "slurm_job"),
        ({"state": "?"}, "silent_scheduler"),
    ],
)
def test_a_slurm_node_that_is_open_or_not_empty_is_not_rebooted(machine, said, kind):
    slurm_says(machine, **said)
    assert who_is_hurt(Act.REBOOT).kinds == {kind}


def test_a_drain_waits_for_a_login_and_never_ends_it(machine, monkeypatch):
    monkeypatch.setattr(local.os, "kill", lambda *_arguments: pytest.fail("a signal was sent"))
    machine.start(70, "bash", ALICE, has_terminal=True)
    assert len(drain(kill=True)["blockers"]) == 1
    assert drain(["logins"])["blockers"] == []


def test_a_node_of_another_scheduler_cannot_be_drained(machine):
    machine.start(70, "pbs_mom")
    with pytest.raises(GpufleetError):
        drain()
    assert drain(["other_schedulers"])["blockers"] == []


@pytest.mark.parametrize(
    ("cordoned", "owner", "drained"), [(True, "DaemonSet", True), (True, "Job", False), (False, "DaemonSet", False)]
)
def test_a_kubernetes_node_is_drained_when_it_is_cordoned_and_empty(cordoned, owner, drained):
    pod = {"metadata": {"name": "p", "ownerReferences": [{"kind": owner}]}, "status": {"phase": "Running"}}
    found = schedulers.of_kubernetes(json.dumps({"spec": {"unschedulable": cordoned}}), json.dumps({"items": [pod]}))
    assert [reason.kind for reason in found] == ([] if drained else ["not_drained"])
