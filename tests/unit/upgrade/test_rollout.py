from dataclasses import asdict, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.reboot_reasons import RebootReason
from ansible_collections.gpufleet.cluster.plugins.module_utils._guard.model import Reason
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.driver.reboot import Consent
from ansible_collections.gpufleet.cluster.plugins.module_utils._journal.journal import Summary
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._guard import owners
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._rollout import node_plan, order, progress
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._rollout.progress import Progress, Result
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN, RunState
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._settings import loader
from tests.unit.nodes import DGX_OS, bare, converged, planned, text

ALLOWED = Consent(allow_reboot=True)
NEW = "620.70.06-1ubuntu1"
NOTHING = {
    "sets": {},
    "download_bytes": 0,
    "unavailable": [],
    "lost_dependencies": [],
    "old_kernels": [],
    "system_reboot_reasons": [],
    "rollback": {"steps": [], "lacks": [], "versions": {}, "files": []},
}


def host(operation="upgrade", is_service_host=False, was_interrupted=False, priority=None, **variables):
    plan = asdict(node_plan.NodePlan(operation, [], is_service_host or bool(priority), was_interrupted))
    return RunState(
        {PLAN: {"opensm": {"priority": priority}, "is_gpu_node": True}, "_upgrade_plan_outcome": plan, **variables}
    )


def decide(node, kinds=("driver",), consent=ALLOWED, changes_driver=True, **info):
    plan = planned(node, nvidia_driver_version="620.70.06")
    if changes_driver:
        first = plan["sets"]["nvidia_driver"]["packages"][0]["name"]
        steps = [
            {"name": first, "before": None, "after": NEW},
            {"name": "libnvidia-compute-580", "before": "1", "after": None},
        ]
        info["sets"] = {"nvidia_driver": {"members": {first: NEW}, "steps": steps}}
    return node_plan.make(RunState({PLAN: plan, "group_names": []}), kinds, NOTHING | info, consent)


def test_the_plan_says_from_and_to_and_what_is_removed():
    assert decide(converged()).lines == [
        "driver 580.178.04 (open) -> 620.70.06 (open)",
        "packages: 1 new, 0 replaced, 1 removed",
        "removed: libnvidia-compute-580",
    ]


@pytest.mark.parametrize(
    ("node", "consent", "words"),
    [
        (converged(), replace(ALLOWED, is_controller=True), "running the playbook"),
        (converged(), Consent(), "gpufleet_allow_reboot"),
        (converged(shared_services=["a Slurm controller"]), ALLOWED, "Slurm controller"),
        (converged(work=[Reason("other_scheduler", "pbs_mom")]), ALLOWED, "pbs_mom"),
        (bare(), ALLOWED, "no driver yet"),
    ],
)
def test_a_node_that_may_not_be_rebooted_is_not_even_drained(node, consent, words):
    plan = decide(node, consent=consent)
    assert (plan.operation, words in plan.lines[0]) == ("left_out", True)


def test_a_node_is_left_alone_only_if_the_driver_that_runs_is_the_target():
    assert decide(converged(), changes_driver=False).operation == "none"
    assert decide(converged(library_version="620.70.06"), changes_driver=False).operation == "upgrade"
    assert decide(converged(os=DGX_OS), changes_driver=False).operation == "left_out"


def test_another_tag_does_not_swap_the_driver_along_the_way():
    assert decide(converged(), ["ofed"]).operation == "none"
    assert decide(converged(reboot_requests=[RebootReason("kernel", ("6.8.0-OFED",))]), ["ofed"]).operation == "none"
    node = converged(reboot_requests=[RebootReason("ofed")])
    assert "Add the tag driver_upgrade" in text(decide(node, ["ofed"]).findings)


def test_an_upgrade_that_could_not_be_rolled_back_is_blocked():
    assert "upgrade_needs_way_back" in text(decide(converged(), unavailable=["nvidia-dkms 1"]).findings)
    assert [item["subject"] for item in decide(converged(), lost_dependencies=["dkms"]).findings] == ["rollback"]


def test_an_interrupted_run_is_continued_in_its_own_direction():
    back = {"steps": [], "lacks": [], "versions": {"driver": "580.178.04"}, "files": []}
    for phase, operation in (("installing", "upgrade"), ("going_back", "rollback"), ("stuck", "upgrade")):
        plan = decide(converged(upgrade=Summary(phase=phase, kinds=["driver"])), changes_driver=False, rollback=back)
        assert (plan.operation, plan.was_interrupted, plan.findings) == (operation, True, [])


def test_a_plain_node_is_the_canary_and_the_master_manager_goes_last():
    runs = {"master": host(priority=15), "standby": host(priority=14), "done": host("none")} | {
        name: host() for name in "abcde"
    }
    assert order.batches(runs, "3", None) == [["a"], ["b", "c", "d"], ["e"], ["standby"], ["master"]]
    assert order.batches(runs, "30%", "d")[:2] == [["d"], ["a", "b"]]
    assert order.batches(runs | {"e": host(was_interrupted=True)}, "1%", "d")[:3] == [["e"], ["d"], ["a"]]


@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=12), st.integers(1, 5))
def test_every_node_goes_once_and_one_that_serves_goes_alone(kinds, size):
    runs = {
        str(number): host(is_service_host=is_service_host, was_interrupted=resumed)
        for number, (is_service_host, resumed) in enumerate(kinds)
    }
    batches = order.batches(runs, str(size), None)
    assert sorted(name for batch in batches for name in batch) == sorted(runs)
    for number, batch in enumerate(batches):
        assert len(batch) <= (1 if not number or any(kinds[int(name)][0] for name in batch) else size)


def test_the_budget_counts_across_batches_with_unreachable_nodes_and_spares_no_canary():
    states = {
        "a": Progress(Result.UPGRADED),
        "b": Progress(Result.WENT_BACK),
        "c": Progress(Result.LEFT_OUT),
    }
    assert progress.reason_to_stop(states, ["a"], 1) is None
    assert "b, d failed" in progress.reason_to_stop(states | {"d": Progress(Result.UNREACHABLE)}, ["a"], 1)
    assert progress.reason_to_stop(states, ["b"], 9) and not progress.reason_to_stop(states, ["a"], 9)


def test_a_manager_waits_for_one_that_is_lost():
    states = {"standby": Progress(Result.INTERRUPTED), "master": Progress(Result.NOT_STARTED)}
    assert "standby" in progress.reason_to_skip(["master"], states, ["master", "standby"])
    assert progress.reason_to_skip(["plain"], states, ["master", "standby"]) is None


FAILED = {"_upgrade_claimed": True, "_upgrade_failures": [{"stage": "upgrade", "text": "why"}]}


@pytest.mark.parametrize(
    ("variables", "is_in_play", "result"),
    [
        ({}, True, "not started"),
        ({}, False, "unreachable"),
        ({"_upgrade_claimed": True}, False, "interrupted"),
        ({"_upgrade_claimed": True, "_upgrade_released": {"phase": "done"}}, True, "upgraded"),
        (FAILED | {"_upgrade_released": {"phase": "done"}}, True, "unchanged"),
        (FAILED | {"_upgrade_released": {"unreachable": True}}, True, "interrupted"),
        (FAILED | {"_upgrade_released": {"phase": "stuck"}}, True, "stuck"),
        (FAILED | {"_upgrade_released": {"phase": "rolled_back"}, "_upgrade_rolled_back": True}, True, "went back"),
    ],
)
def test_a_nodes_result_follows_from_its_variables_and_its_journal(variables, is_in_play, result):
    assert progress.of(host(**variables), is_in_play, is_rollback=False).result == result


@pytest.mark.parametrize(
    "typed", [{"upgrade_batch_size": 0}, {"upgrade_max_failures": "101%"}, {"upgrade_kernel": "6.8.0-9; reboot"}]
)
def test_a_setting_that_makes_no_sense_is_refused(typed):
    assert [item["subject"] for item in loader.load(typed)[1]] == list(typed)


@pytest.mark.parametrize(("is_rollback", "operation"), [(False, "release"), (True, "rollback")])
def test_a_rollback_after_an_upgrade_that_moved_nothing_spares_the_one_before(is_rollback, operation):
    dead = owners.this_run("rollback" if is_rollback else "upgrade") | {"birth": "1"}
    assert decide(converged(upgrade=Summary("earlier", "done", claim=dead)), kinds=()).operation == operation


def test_a_rollback_does_not_reach_past_the_latest_rollout():
    def upgraded(operation, run, origin):
        last = {"id": run, "began": run, "from": {"driver": origin}}
        return RunState({"_upgrade_plan_outcome": {"operation": operation, "last_upgrade": last}})

    runs = {"canary": upgraded("none", "3", "580"), "limited": upgraded("rollback", "2", "580")}
    node_plan.refuse_older_upgrades(runs)
    with pytest.raises(GpufleetError, match="did not reach rest"):
        node_plan.refuse_older_upgrades(runs | {"rest": upgraded("rollback", "1", "570")})
