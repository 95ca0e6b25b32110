"""The node's side of the hold, against a model of Slurm."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._acceptance import hold
from ansible_collections.gpufleet.cluster.plugins.module_utils._core import state
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._drain import slurm
from ansible_collections.gpufleet.cluster.plugins.module_utils._guard.model import Answer, Reason
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import slurm as probe

ACCESS = hold.Access(["slurm"], "n1", [])
HELD = {"written": "", "hold": {"since": "then", "level": "quick", "failure": None}, "failures": []}
FREE = {"written": "now", "hold": None, "failures": []}
OURS = "gpufleet acceptance: quick test in progress"


@pytest.fixture
def node(tmp_path, monkeypatch):
    node = {"state": probe.State(("IDLE",), ""), "jobs": [], "processes": [], "gpus": []}

    def update(_node, _changes, _before, wanted, reason=""):
        is_drained = wanted == "State=DRAIN"
        node["state"] = probe.State(("IDLE", "DRAIN") if is_drained else ("IDLE",), reason.partition("=")[2])

    monkeypatch.setattr(state, "DIRECTORY", str(tmp_path))
    monkeypatch.setattr(slurm.Node, "_update", update)
    monkeypatch.setattr(probe, "state", lambda _name: node["state"])
    monkeypatch.setattr(probe, "jobs", lambda _name: node["jobs"])
    monkeypatch.setattr(probe, "suspends_after_s", lambda *_arguments: None)
    monkeypatch.setattr(hold.schedulers, "others", list)
    monkeypatch.setattr(hold, "who_is_hurt", lambda _act: Answer(tuple(node["processes"])))
    monkeypatch.setattr(hold, "query", lambda **_options: {"gpus": node["gpus"]})
    return node


@pytest.mark.parametrize(
    ("words", "jobs", "obstacles"),
    [
        ("IDLE", [], [False, True]),
        ("IDLE+DRAIN", [], [False, False]),
        ("IDLE+DRAIN", ["Slurm job 7"], [True, True]),
        ("ALLOCATED", [], [True, True]),
        ("IDLE+COMPLETING", [], [True, True]),
        ("IDLE+DRAIN+REBOOT_REQUESTED", [], [True, True]),
    ],
)
def test_a_node_must_be_empty_before_the_drain_and_closed_too_after_it(node, words, jobs, obstacles):
    node.update(state=probe.State(tuple(words.split("+")), ""), jobs=jobs)
    assert [bool(hold.survey(ACCESS, is_closed)["obstacle"]) for is_closed in (False, True)] == obstacles


@pytest.mark.parametrize("is_ours", [False, True])
def test_a_process_on_the_gpus_is_a_job_unless_our_own_load_runs(node, monkeypatch, is_ours):
    node["processes"] = [Reason("gpu_process", "python", 7)]
    monkeypatch.setattr(hold.stress, "is_running", lambda: is_ours)
    assert bool(hold.survey(ACCESS, False)["obstacle"]) is not is_ours


@pytest.mark.parametrize(("used_mib", "is_busy"), [([0], False), ([0, 9000], True), ([], True)])
def test_where_a_process_cannot_be_inspected_the_gpus_say_whether_they_are_in_use(node, used_mib, is_busy):
    idle = {"index": 0, "pci_address": "a", "lost": False, "processes": [], "compute_mode": "Default"}
    node["gpus"] = [{**idle, "memory_used_mib": used, "utilization_percent": 0} for used in used_mib]
    node["processes"] = [Reason("unreadable", "init", 1)]
    assert bool(hold.survey(ACCESS, False)["obstacle"]) is is_busy


@pytest.mark.parametrize("reason", ["", "bad fan", "gpufleet: maintenance", "gpufleet health: gpu.xid"])
def test_it_lifts_only_its_own_drain(node, reason):
    before = node["state"] = probe.State(("IDLE", "DRAIN") if reason else ("IDLE",), reason)
    hold.apply(ACCESS, HELD, Changes(False))
    assert (node["state"].reason, state.load("acceptance")) == (reason or OURS, HELD)
    assert bool(hold.apply(ACCESS, FREE, Changes(False))["stays_closed"]) is bool(reason)
    assert (node["state"], state.load("acceptance")) == (before, FREE)


def test_the_record_says_held_for_as_long_as_its_drain_cannot_be_lifted(node):
    hold.apply(ACCESS, HELD, Changes(False))
    node["state"] = probe.State(("IDLE", "DRAIN", "INVALID_REG"), OURS)
    with pytest.raises(GpufleetError):
        hold.apply(ACCESS, FREE, Changes(False))
    assert state.load("acceptance") == HELD


def test_a_node_is_not_returned_while_its_load_runs(node, monkeypatch):
    hold.apply(ACCESS, HELD, Changes(False))
    monkeypatch.setattr(hold.stress, "is_running", lambda: True)
    with pytest.raises(GpufleetError):
        hold.apply(ACCESS, FREE, Changes(False))
    assert (node["state"].reason, state.load("acceptance")) == (OURS, HELD)
