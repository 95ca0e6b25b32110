"""A scheduler whose daemon is not enabled at boot still counts after the reboot of a drained node."""

from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._acceptance import hold
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.runner import Result
from ansible_collections.gpufleet.cluster.plugins.module_utils._drain import local, presence
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import processes, slurm
from ansible_collections.gpufleet.cluster.plugins.module_utils._watch import breaker, release, schedulers
from ansible_collections.gpufleet.cluster.plugins.module_utils._watch.config import Config
from tests.unit.upgrade.test_drain import order

IDLE = slurm.State(("IDLE",), "")


@pytest.fixture
def node(monkeypatch):
    node = SimpleNamespace(daemons=["slurmd"], state=IDLE)

    def ask(*argv, filters=""):
        if argv[:2] == ("scontrol", "update"):
            is_drain = "State=DRAIN" in argv
            node.state = slurm.State(("IDLE", "DRAIN"), argv[-1].partition("=")[2]) if is_drain else IDLE
        return Result(argv, 0, "", "")

    monkeypatch.setattr(processes, "running", lambda: [SimpleNamespace(name=name) for name in node.daemons])
    monkeypatch.setattr(presence, "_enabled", set)
    monkeypatch.setattr(local, "who_is_hurt", lambda *_arguments: local.Answer())
    monkeypatch.setattr(slurm, "own_name", lambda: "n1")
    monkeypatch.setattr(slurm, "state", lambda _name: node.state)
    monkeypatch.setattr(slurm, "ask", ask)
    return node


def drain(state, check_mode=False):
    return local.converge(state, ["auto"], order(state=state, owner="upgrade"), Changes(check_mode))


def test_the_node_is_not_back_in_service_until_slurmd_has_been_started_again(node):
    drain("drained")
    node.daemons = []
    result = drain("resumed")
    assert (result["schedulers"], len(result["blockers"]), node.state.is_closed) == (["slurm"], 1, True)
    node.daemons = ["slurmd"]
    assert (drain("resumed")["blockers"], node.state) == ([], IDLE)
    node.daemons = []
    assert presence.detect() == []


def test_so_it_is_with_a_kubelet(node, monkeypatch):
    monkeypatch.setattr(local.kubelet, "node_name", lambda: "n1")
    node.daemons = ["kubelet"]
    drain("drained")
    node.daemons = []
    result = drain("resumed")
    assert (result["schedulers"], len(result["blockers"])) == (["kubernetes"], 1)


def test_a_dry_run_records_nothing(node):
    drain("drained", check_mode=True)
    node.daemons = []
    assert presence.detect() == []


def test_a_quarantine_outlasts_the_reboot(node):
    config = Config(expected={})
    assert breaker.close(schedulers.Slurm(config), "Xid 79", 100, takes_turns=False) is None
    node.daemons = []
    assert release.look(config)["is_quarantined"]
    assert (release.release(config, Changes(False))["is_released"], node.state.is_closed) == (False, True)
    node.daemons = ["slurmd"]
    assert (release.release(config, Changes(False))["is_released"], node.state) == (True, IDLE)


def test_the_hold_of_an_acceptance_test_outlasts_the_reboot(node, monkeypatch):
    monkeypatch.setattr(hold, "drain_reason", lambda _hold: "it has not passed")
    access = hold.Access(["auto"], None, ())
    hold.apply(access, {"hold": {"run": "1"}}, Changes(False))
    node.daemons = []
    with pytest.raises(GpufleetError, match="slurmd"):
        hold.apply(access, {}, Changes(False))
    node.daemons = ["slurmd"]
    hold.apply(access, {}, Changes(False))
    assert node.state == IDLE
