"""A run updates its own nodes in the report."""

import json
import shutil
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import clock
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import publishing, store, verdict
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._settings import loader
from tests.unit.nodes import TODAY
from tests.unit.report.runs import HEALTHY, INSTALLED, whole_run

#: Release 0.1.0 wrote it. n1 has failed, and n2 is ok.
RELEASED = Path(__file__).with_name("released") / "report.json"
UNVERIFIED = {"_verify_health_outcome": None, "ansible_run_tags": ["cuda"]}


@pytest.fixture
def publish(tmp_path, monkeypatch):
    shutil.copy(RELEASED, tmp_path)
    monkeypatch.setattr(clock, "now", lambda: "2031-01-01T00:00:00Z")

    def run(hosts, mode=Mode.VERIFY, check_mode=False, inventory=("n1", "n2", "n3"), cluster="test"):
        runs = {host: whole_run(mode, check_mode, variables) for host, variables in hosts.items()}
        to = publishing.Destination(store.Folder(tmp_path), cluster, None, INSTALLED)
        run.fleet = verdict.decide(runs, set(runs), TODAY, stored=publishing.stored(to, mode.value, runs))
        publishing.publish(to, run.fleet, runs, mode.value, {"gpu_nodes": inventory})
        return json.loads((tmp_path / "report.json").read_text())

    return run


def standings(report):
    return {node["name"]: node["standing"] for node in report["nodes"]}


def kernel_run(status, subject="GPU 3"):
    return {"_verify_cuda_outcome": {"gpus": [], "findings": [finding("cuda.kernel", status, subject)]}}


WAIVED = loader.load({"verify_waivers": [{"check": "cuda.kernel", "reason": "RMA", "expires": "2999-01-01"}]})[0]


@pytest.mark.parametrize(
    ("mode", "variables", "in_the_run", "in_the_report"),
    [
        (Mode.AUDIT, {"_verify_cuda_outcome": None}, "untested", "failed"),
        (Mode.VERIFY, kernel_run("skip", "GPUs"), "untested", "failed"),
        (Mode.VERIFY, kernel_run("skip", "GPUs") | {PLAN: {"settings": WAIVED}}, "ok", "ok"),
        (Mode.VERIFY, kernel_run("pass", "GPUs"), "ok", "ok"),
    ],
)
def test_a_gpu_that_computed_wrongly_is_cleared_only_by_that_test(publish, mode, variables, in_the_run, in_the_report):
    publish({"n1": kernel_run("fail")})
    for _again in range(2):
        report = publish({"n1": variables}, mode, check_mode=mode is Mode.AUDIT)
        assert (publish.fleet.nodes[0]["standing"], publish.fleet.failing()) == (in_the_run, [])
        assert standings(report)["n1"] == in_the_report
    assert sum(item["check"] == "cuda.kernel" and "checked" in item for item in report["nodes"][0]["findings"]) <= 1


@pytest.mark.parametrize(("skipped", "standing"), [("GPU 3", "failed"), ("GPU 4", "ok")])
def test_a_gpu_whose_copies_failed_is_not_cleared_by_a_run_that_skips_it(publish, skipped, standing):
    def cuda_run(*findings):
        return {"n1": {"_verify_cuda_outcome": {"gpus": [], "findings": list(findings)}}}

    passes = [finding(check, "pass", "GPUs") for check in ("cuda.kernel", "cuda.bandwidth")]
    publish(cuda_run(passes[0], finding("cuda.bandwidth", "fail", "GPU 3")))
    assert standings(publish(cuda_run(finding("cuda.kernel", "skip", skipped), *passes)))["n1"] == standing


def test_an_earlier_failure_outlasts_a_run_that_cannot_reach_the_node(publish):
    publish({"n1": kernel_run("fail")})
    publish({"n1": {PLAN: {"unreachable": True}, "_verify_cuda_outcome": None}})
    assert standings(publish({"n1": kernel_run("skip", "GPUs")}))["n1"] == "failed"


def test_a_node_that_is_unlike_its_peers_is_not_cleared_by_a_run_without_them(publish):
    older = {"_verify_health_outcome": {**HEALTHY, "facts": {"driver": "570.211.01"}}}
    assert standings(publish({"n1": older, "n2": {}, "n3": {}}))["n1"] == "failed"
    assert standings(publish({"n1": older}))["n1"] == "failed"
    assert standings(publish({"n1": {}, "n2": {}}))["n1"] == "ok"
    publish({"n1": older, "n2": {}, "n3": {}})
    assert standings(publish({"n1": older}, inventory=["n1"])) == {"n1": "ok"}


def test_the_other_nodes_keep_their_whole_result_and_its_date_in_every_form(publish, tmp_path):
    old, new = json.loads(RELEASED.read_text()), publish({"n2": {}})
    assert new["nodes"][0] == {**old["nodes"][0], "checked": old["created"], "playbook": "verify"}
    assert (new["nodes"][1]["checked"], new["left_out"]) == (new["created"], ["n1", "n3"])
    assert (new["counts"]["failed"], new["counts"]["ok"]) == (1, 1)
    assert 'gpufleet_nodes{cluster="test",standing="failed"} 1\n' in (tmp_path / "report.prom").read_text()
    junit = (tmp_path / "report.xml").read_text()
    assert (junit.count('<testsuite name="n1"'), junit.count("<failure"), old["created"][:-1] in junit) == (1, 1, True)
    assert old["created"][:10] in (tmp_path / "report.html").read_text()


def test_a_run_that_does_not_verify_clears_no_fault_and_leaves_no_green(publish):
    assert standings(publish({"n1": UNVERIFIED, "n2": UNVERIFIED}, Mode.SITE)) == {"n1": "failed", "n2": "untested"}
    assert standings(publish({"n1": {}, "n2": {}}, Mode.SITE)) == {"n1": "ok", "n2": "ok"}


@pytest.mark.parametrize(
    ("mode", "is_dry", "folder"),
    [(Mode.FABRIC, False, "fabric"), (Mode.PREFLIGHT, False, "preflight"), (Mode.SITE, True, "check")],
)
def test_a_run_that_asks_another_question_has_a_report_of_its_own(publish, tmp_path, mode, is_dry, folder):
    assert publish({"n1": {}}, mode, is_dry) == json.loads(RELEASED.read_text())
    assert set(standings(json.loads((tmp_path / folder / "report.json").read_text()))) == {"n1"}


@pytest.mark.parametrize("change", [{"inventory": ["n2"]}, {"cluster": "other"}])
def test_a_node_that_is_not_of_this_inventory_leaves_the_report(publish, change):
    assert standings(publish({"n2": {}}, **change)) == {"n2": "ok"}


def test_a_kept_result_keeps_its_waiver(publish):
    waiver = {"check": "gpu.ecc", "reason": "RMA", "expires": "2030-01-01"}
    waived = {PLAN: {"settings": loader.load({"verify_waivers": [waiver]})[0]}}
    publish({"n1": {**waived, "_verify_health_outcome": {**HEALTHY, "findings": [finding("gpu.ecc", "fail", "GPU")]}}})
    assert [(row["state"], row["hosts"]) for row in publish({"n2": waived})["waivers"]] == [("active", ["n1"])]
