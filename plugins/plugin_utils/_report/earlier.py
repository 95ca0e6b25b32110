"""Failures of tests that load the GPUs. A run that does not repeat such a test cannot clear its failure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._core.findings import UNTESTED, Finding, finding, is_bad
from .._acceptance import carried
from .._run.run_state import RunState
from .model import Entry, NodeReport, Report

#: For each such check, the setting that asks for it. A test that is no longer asked for would never clear its failure.
_TESTS = {
    "cuda.kernel": None,
    "cuda.bandwidth": None,
    "container.gpu": "verify_container_image",
    "dcgm.diag": "dcgm_diag_level",
    "frameworks.check": "frameworks_environments",
    "frameworks.all_reduce": "frameworks_all_reduce_environment",
    "nccl.all_reduce": "nccl_test_executable",
}


def failures(report: Report | None) -> dict[str, list[Entry]]:
    """The stored failures by host, each with its date. Waivers are stripped, since they may have expired."""
    return {node["name"]: list(_failures(node)) for node in report["nodes"]} if report else {}


def _failures(node: NodeReport) -> Iterator[Entry]:
    of_tests = (item for item in node["findings"] if item["check"] in _TESTS or _is_of_acceptance(item))
    for stored in (item for item in of_tests if "follows_from" not in item):
        item = stored.copy()
        if "waiver" in item:
            item["status"] = item.pop("waiver")["status"]
        if is_bad(item):
            item.setdefault("checked", node["checked"])
            yield item


def _is_of_acceptance(item: Entry) -> bool:
    """A check of the GPUs under load. What that test could not decide is no failure to keep."""
    return carried.is_of_the_gpus(item) and item.get("waiver", item)["status"] == "fail"


def not_repeated(earlier: Sequence[Entry], run: RunState) -> list[Entry]:
    """Those of the `earlier` failures whose test is still configured, and did not run this time."""

    def is_asked_for(item: Entry) -> bool:
        # The all-reduce through libnccl needs no setting.
        setting = None if item.get("step") == "nccl_test_libnccl" else _TESTS[item["check"]]
        return not setting or "settings" not in run.plan or bool(run.setting(setting))

    def has_an_answer(item: Entry) -> bool:
        """Only the same step counts: an all-reduce within the node does not repeat one across nodes."""
        outcomes = (outcome for step, outcome in run.outcomes().items() if step == item.get("step", step))
        results = [new for outcome in outcomes for new in outcome.get("findings") or ()]
        statuses = [new["status"] for new in results if new["check"] == item["check"]]
        # A GPU that cuda.kernel skips has no copies measured either, and gets no cuda.bandwidth finding that says so.
        checks = (item["check"], "cuda.kernel") if item["check"] == "cuda.bandwidth" else (item["check"],)
        skipped = [new["subject"] for new in results if new["check"] in checks and new["status"] == "skip"]
        return any(status != "skip" for status in statuses) and item["subject"] not in skipped

    def is_open(item: Entry) -> bool:
        if carried.is_on_record(item, item["checked"], run):
            return False
        if carried.is_of_the_gpus(item):
            return not carried.is_repeated(item, run)
        return is_asked_for(item) and not has_an_answer(item)

    return list(filter(is_open, earlier))


def reminder(item: Entry) -> Finding:
    found = (
        f"{item['subject']} failed {item['check']} on {item['checked'][:10]}, and this run did not repeat that test."
    )
    how = "acceptance.yml" if carried.is_of_the_gpus(item) else "verify_active: true"
    remedy = f"Repeat the test on the idle node, with {how}. Until then the report keeps the failure."
    return finding(UNTESTED, "warn", "not tested", "", found, remedy, item.get("next_run", "verify"))
