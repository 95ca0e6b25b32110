"""Who is held, who returns, and what later runs say of them."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding, of_kind
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from tests.unit.acceptance import loads
from tests.unit.acceptance.runs import Cluster
from tests.unit.report import fleets

ALL_OK = dict.fromkeys(("dgx01", "dgx02", "dgx03"), "ok")
ONE_FAILED = {**ALL_OK, "dgx02": "failed"}
SLOW = ["acceptance.compute", "acceptance.hold"]


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path, spread=0, gpus=2)


@pytest.fixture
def failed(cluster):
    loads.slow_down(cluster.results["dgx02"], 1)
    assert (cluster.accept(duration_s=14400), cluster.held()) == (ONE_FAILED, {"dgx02"})
    return cluster


def repair(cluster):
    cluster.results["dgx02"] = loads.result("dgx02", gpus=2)


def test_nodes_that_pass_return_and_a_busy_one_is_untested(cluster):
    assert (cluster.accept(busy=["dgx02"]), cluster.held()) == ({**ALL_OK, "dgx02": "untested"}, set())
    assert (cluster.fleet.failing(), set(cluster.report["acceptance"])) == ([], {"dgx01", "dgx03"})


def test_a_run_that_could_test_no_node_fails(cluster):
    cluster.accept(busy=ALL_OK)
    assert (cluster.fleet.failing(), cluster.held()) == (list(ALL_OK), set())


@pytest.mark.parametrize(
    "step", ["acceptance_stress", "acceptance_findings", "nccl_test_libnccl", "fabric_findings", "fabric_ports"]
)
@pytest.mark.parametrize("outcome", [None, {"skipped": True}, {"failed": True}, {"unreachable": True}], ids=str)
def test_a_test_that_did_not_answer_is_no_pass_and_returns_no_node(cluster, step, outcome):
    assert cluster.accept(dgx02={step: outcome})["dgx02"] != "ok"
    assert (cluster.held(), cluster.fleet.failing()) == ({"dgx02"}, ["dgx02"])
    assert cluster.verify() == ONE_FAILED


@pytest.mark.parametrize("mode", [Mode.VERIFY, Mode.SITE, Mode.FABRIC])
@pytest.mark.parametrize("lost", ["nothing", "the report"])
def test_no_later_run_washes_a_failure(failed, mode, lost):
    if lost == "the report":
        (failed.folder / "report.json").unlink()
    for _again in range(2):
        assert failed.verify(mode)["dgx02"] == "failed"
        assert [check for check in failed.bad("dgx02") if check != "untested"] == SLOW


def test_the_report_keeps_the_failure_of_a_node_that_has_lost_its_record_and_keeps_the_figures(failed):
    del failed.records["dgx02"]
    assert (failed.verify(), failed.bad("dgx02")) == (ONE_FAILED, ["acceptance.compute"])
    assert set(failed.report["acceptance"]) == set(ALL_OK)


def test_no_gpu_of_a_node_that_is_held_counts_as_usable(failed):
    assert failed.report["gpus"]["unusable"] == {"faulty": 1, "node_fault": 7}


def test_only_a_test_as_long_and_with_peers_returns_a_node_that_has_failed(failed):
    repair(failed)
    for options in ({}, {"duration_s": 14400, "limit": ["dgx02"]}, {"duration_s": 14400, "busy": ["dgx02"]}):
        assert (failed.accept(**options)["dgx02"], failed.bad("dgx02")) == ("failed", SLOW)
        assert failed.records["dgx02"]["hold"]["level"] == "long"
    assert (failed.accept(duration_s=14400), failed.held(), failed.verify()) == (ALL_OK, set(), ALL_OK)


def test_a_failure_across_nodes_is_not_cleared_by_a_test_alone(cluster):
    def reduces(status):
        findings = [finding("nccl.all_reduce", "pass", "within"), finding("nccl.all_reduce", status, "across")]
        return {"nccl_test_libnccl": {"findings": findings}}

    assert cluster.accept(["dgx02"], dgx02=reduces("skip")) == {"dgx02": "untested"}
    assert (cluster.held(), cluster.fleet.failing()) == (set(), [])
    assert cluster.accept(dgx02=reduces("fail")) == ONE_FAILED
    assert (cluster.accept(["dgx02"], dgx02=reduces("skip")), cluster.held()) == ({"dgx02": "failed"}, {"dgx02"})
    assert (cluster.accept(), cluster.verify()) == (ALL_OK, ALL_OK)


def test_a_machine_without_rdma_can_pass(cluster):
    none = of_kind("no_adapter", finding("untested", "warn", "not tested"))
    assert cluster.accept(dgx02={"fabric_findings": {"findings": [none]}}) == ALL_OK


def test_a_node_that_is_cured_of_a_passive_failure_is_not_ok_while_it_is_held(cluster):
    fleets.gpu_fault(cluster.readings["dgx02"], 1)
    cluster.accept()
    cluster.readings = fleets.healthy(3)
    assert (cluster.verify(), cluster.bad("dgx02")) == (ONE_FAILED, ["acceptance.hold"])
    assert (cluster.accept(), cluster.held()) == (ALL_OK, set())


def test_a_killed_run_leaves_no_node_ok_until_it_is_finished_or_released(cluster):
    for finish in (cluster.accept, cluster.release):
        assert set(cluster.accept(is_killed=True).values()) == {"untested"}
        assert (set(cluster.verify().values()), cluster.fleet.failing()) == ({"pending"}, list(ALL_OK))
        finish()
        assert (cluster.fleet.failing(), cluster.held(), cluster.verify()) == ([], set(), ALL_OK)


def test_a_load_that_was_skipped_does_not_return_a_node_that_was_held_before(cluster):
    cluster.accept(["dgx02"], is_killed=True)
    for host in ("dgx02", "dgx03"):
        cluster.results[host] = {"state": "skipped", "findings": [finding("stress.run", "skip", "GPUs")]}
    assert (cluster.accept(), cluster.held()) == ({"dgx01": "ok", "dgx02": "pending", "dgx03": "untested"}, {"dgx02"})


def test_a_release_keeps_a_node_on_which_the_cancelled_load_has_found_a_fault(cluster):
    cluster.accept(is_killed=True)
    cluster.release(dgx02={"acceptance_cancel": {"findings": [finding("stress.products", "fail", "GPU 1")]}})
    assert (cluster.held(), cluster.verify()) == ({"dgx02"}, ONE_FAILED)


def test_a_release_returns_a_failed_node_only_while_a_waiver_holds(failed):
    failed.release()
    assert failed.held() == {"dgx02"}
    waiver = {"check": "acceptance.compute", "subject": None, "found": None, "reason": "RMA", "expires": "2027-01-31"}
    failed.settings["verify_waivers"] = [waiver]
    failed.release()
    assert (failed.held(), failed.verify()) == (set(), ALL_OK)
    waiver["expires"] = "2026-01-31"
    assert (failed.verify(), failed.bad("dgx02")) == (ONE_FAILED, ["acceptance.compute"])


def test_resume_owes_the_load_only_if_it_is_asked_for_and_the_report_keeps_its_failure(cluster):
    assert cluster.resume("dgx02", is_loaded=False) == "ok"
    cluster.settings["acceptance_before_resume"] = True
    assert cluster.resume("dgx02", is_loaded=False) == "untested"
    loads.slow_down(cluster.results["dgx02"], 1)
    assert (cluster.resume("dgx02"), cluster.verify()) == ("failed", ONE_FAILED)
    repair(cluster)
    assert (cluster.resume("dgx02"), cluster.verify()) == ("ok", ALL_OK)


def test_a_release_keeps_a_node_whose_load_could_not_be_stopped(cluster):
    cluster.accept(is_killed=True)
    cluster.release(dgx02={"acceptance_stop": {"failed": True}})
    assert (cluster.held(), cluster.fleet.failing()) == ({"dgx02"}, ["dgx02"])


@pytest.mark.parametrize("how", ["ignored", "gone"])
def test_a_test_that_leaves_the_gpu_out_does_not_clear_its_failure(failed, how):
    [failure] = failed.records["dgx02"]["failures"]
    failed.results["dgx02"] = loads.result("dgx02", gpus=2 if how == "ignored" else 1)
    failed.settings["gpufleet_ignored_gpus"] = failure["devices"] if how == "ignored" else []
    assert (failed.accept(duration_s=14400)["dgx02"], failed.records["dgx02"]["failures"]) == ("failed", [failure])
