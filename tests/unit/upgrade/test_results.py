"""What the report says of each node after an upgrade."""

import json
import shutil
from dataclasses import asdict

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding, pending
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import publishing, store
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._rollout import movement, node_plan, progress, results
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN
from tests.unit.nodes import TODAY, converged, planned
from tests.unit.report.runs import HEALTHY, INSTALLED, whole_run
from tests.unit.report.test_merging import RELEASED
from tests.unit.report.test_page import Page
from tests.unit.upgrade.health import copies

OLD, NEW = "570.211.01", HEALTHY["facts"]["driver"]
ECC = finding("gpu.ecc", "fail", "GPU 1")
PLANNED = asdict(node_plan.NodePlan("upgrade", versions_from={"driver": OLD}, versions_to={"driver": NEW}))
STARTED = {"_upgrade_claimed": True}
UPGRADED = {**STARTED, "_upgrade_gate": {"regressions": []}, "_upgrade_released": {"phase": "done"}}
FAILED = {**STARTED, "_upgrade_failures": [{"stage": "upgrade", "text": "why"}]}
BACK = {
    "_upgrade_rolled_back": True,
    "_upgrade_rollback_gate": {"findings": []},
    "_upgrade_released": {"phase": "rolled_back"},
}


def run_of(variables, check_mode=False):
    """Every step has a clean result, as the verification before the upgrade or an earlier play would leave."""
    return whole_run(Mode.UPGRADE, check_mode, {"_upgrade_plan_outcome": PLANNED, **variables})


def reported(variables, is_in_play=True, is_rollback=False):
    run = run_of(variables)
    [node] = results.fleet({"n": run}, {"n": progress.of(run, is_in_play, is_rollback)}, TODAY).nodes
    return node


@pytest.mark.parametrize(
    ("variables", "result", "standing"),
    [
        (UPGRADED, "upgraded", "ok"),
        (UPGRADED | {"_verify_health_outcome": HEALTHY | {"findings": [ECC]}}, "upgraded", "failed"),
        (UPGRADED | {"_verify_cuda_outcome": {"skipped": True}}, "upgraded", "untested"),
        (UPGRADED | {"_tuning_host_outcome": {"findings": [pending("tuning", "a", "b", "c")]}}, "upgraded", "pending"),
        (UPGRADED | {"_upgrade_plan_outcome": PLANNED | {"faults": [ECC]}}, "upgraded", "ok"),
        (UPGRADED | {"_dcgm_diag_outcome": None, PLAN: {"has_tests": True}}, "upgraded", "ok"),
        (UPGRADED | {"_upgrade_failures": [{"stage": "resume", "text": "why"}]}, "not resumed", "failed"),
        (FAILED | BACK, "went back", "failed"),
        (FAILED | {"_upgrade_released": {"phase": "stuck"}}, "stuck", "failed"),
        (FAILED | {"_upgrade_released": {"phase": ""}}, "unchanged", "failed"),
        (FAILED | {"_upgrade_released": {"unreachable": True}}, "interrupted", "unreachable"),
        ({}, "not started", "untested"),
        ({"_upgrade_plan_outcome": PLANNED | {"faults": [ECC]}}, "not started", "failed"),
        ({"_upgrade_plan_outcome": PLANNED | {"operation": "none"}}, "at the target", "untested"),
    ],
)
def test_a_node_is_ok_only_if_it_was_verified_as_it_now_is(variables, result, standing):
    node = reported(variables)
    assert (node["upgrade"]["result"], node["standing"]) == (result, standing)
    assert (node["upgrade"]["from"], node["upgrade"]["to"]) == ({"driver": OLD}, {"driver": NEW})


def test_a_node_that_was_lost_is_not_vouched_for_by_its_earlier_verification():
    node = reported(STARTED, is_in_play=False)
    assert (node["standing"], node["facts"]) == ("unreachable", {})


def test_a_rollback_is_ok_unless_the_node_is_still_worse_than_before():
    assert reported(STARTED | BACK, is_rollback=True)["standing"] == "ok"
    assert (
        reported(STARTED | BACK | {"_upgrade_rollback_gate": {"findings": [ECC]}}, is_rollback=True)["standing"]
        == "failed"
    )


def test_an_error_that_a_rollback_has_undone_is_not_reported_as_the_nodes_state():
    node = reported(FAILED | BACK | {"_nvidia_driver_build_outcome": {"failed": True}})
    assert [item["check"] for item in node["findings"] if item["status"] in ("fail", "unknown")] == ["upgrade"]


@pytest.fixture
def publish(tmp_path):
    """Over a report in which n1 has failed and n2 is ok."""
    shutil.copy(RELEASED, tmp_path)

    def run(hosts, starting=()):
        runs = {host: run_of(variables) for host, variables in hosts.items()}
        standings = {host: progress.of(run, True, False) for host, run in runs.items()}
        standings |= dict.fromkeys(starting, progress.Progress(progress.Result.IN_PROGRESS))
        to, fleet = (
            publishing.Destination(store.Folder(tmp_path), "test", None, INSTALLED),
            results.fleet(runs, standings, TODAY),
        )
        publishing.publish(
            to, fleet, runs, "upgrade", {"gpu_nodes": ["n1", "n2", "n3"]}, results.untouched(runs, standings)
        )
        return json.loads((tmp_path / "report.json").read_text())

    return run


def standings(report):
    return [node["standing"] for node in report["nodes"]]


def test_a_node_that_was_not_touched_neither_loses_nor_gains_a_result(publish):
    old, new = json.loads(RELEASED.read_text()), publish({"n1": {}, "n2": {}, "n3": {}})
    assert standings(new) == ["failed", "ok", "untested"]
    assert [(node["findings"], node["checked"]) for node in new["nodes"][:2]] == [
        (node["findings"], old["created"]) for node in old["nodes"]
    ]
    assert standings(publish({"n2": {"_upgrade_plan_outcome": PLANNED | {"faults": [ECC]}}}))[1] == "failed"


def test_from_the_start_of_its_batch_a_node_is_not_green(publish):
    assert standings(publish({"n1": {}, "n2": {}}, starting=["n1", "n2"])) == ["failed", "untested"]


def test_the_page_says_from_what_to_what_and_a_second_run_keeps_that_and_the_figures(publish):
    measured = UPGRADED | {"_verify_cuda_outcome": {"findings": copies(50, 49), "gpus": []}}
    first = publish({"n1": measured})
    settled = asdict(node_plan.NodePlan("none", versions_from={"driver": NEW}, versions_to={"driver": NEW}))
    second = publish({"n1": {"_upgrade_plan_outcome": settled}})
    assert second["nodes"] == first["nodes"] and standings(second) == ["ok", "ok"]
    assert any("figures" in item for item in second["nodes"][0]["findings"])
    assert f"driver {OLD} \N{RIGHTWARDS ARROW} {NEW}" in Page(second).text["upgrade"]


def test_the_versions_of_an_interrupted_upgrade_start_at_those_in_the_journal():
    node = converged()
    node.upgrade.phase = "installing"
    run = whole_run(Mode.UPGRADE, plan=planned(node))
    info = {"sets": {}, "rollback": {"versions": {"driver": OLD}}}
    for operation, expected in (("upgrade", [OLD, NEW]), ("rollback", [NEW, OLD]), ("none", [NEW, NEW])):
        assert [side["driver"] for side in movement.version_change(run, operation, info, {})] == expected


def test_a_rollout_does_not_clear_the_failure_of_a_test_that_it_has_not_repeated():
    failure = {**finding("nccl.all_reduce", "fail", "libnccl across nodes"), "step": "nccl_test_libnccl"}
    stored = {"nodes": [{"name": "n", "checked": "2026-01-01T00:00:00Z", "findings": [failure]}]}
    run = run_of(UPGRADED)
    found = results.fleet({"n": run}, {"n": progress.of(run, True, False)}, TODAY, stored)
    assert ([item["check"] for item in found.kept["n"]], found.nodes[0]["standing"]) == (
        ["nccl.all_reduce"],
        "untested",
    )
