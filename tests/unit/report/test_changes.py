"""What has changed since the last report."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from tests.unit.report import fleets
from tests.unit.report.generated import SLOTS
from tests.unit.report.test_page import Page

OLD, NEW = "6.8.0-87-generic", "6.8.0-90-generic"


def changes(report, *kinds):
    items = (item for item in report["changes"]["items"] if not kinds or item["kind"] in kinds)
    return [
        (item["kind"], item["check"] or item["subject"], item["from"], item["to"], *item["hosts"]) for item in items
    ]


def causes(report):
    return changes(report, "cause_new", "cause_changed", "cause_gone")


def boot_new_kernel(readings):
    for reading in readings.values():
        reading["facts"]["kernel"] = NEW


def test_a_first_report_has_nothing_to_compare_with(site, readings):
    fleets.gpu_fault(readings["dgx01"], 1)
    site.run(readings, Mode.PREFLIGHT)
    report = site.run(readings)
    assert report["changes"] == {"compared": [], "first_checked": list(readings), "since": [], "items": []}
    assert "nothing to compare with" in Page(report).text["changes"]


def test_a_figure_that_moved_is_no_change(site, readings):
    fleets.gpu_fault(readings["dgx01"], 1)
    first = site.run(readings)
    readings["dgx01"]["findings"][-1].update(found="9 errors", figures={SLOTS[1]: {"errors": 9}}, reboots_outlived=1)
    readings["dgx02"]["facts"]["gpus"][0]["temperature_c"] += 9
    readings["dgx02"]["facts"]["memory_gib"] += 1
    assert site.run(readings)["changes"] == {
        "compared": list(readings),
        "first_checked": [],
        "since": [first["created"]],
        "items": [],
    }


def test_a_week_of_everything(tmp_path):
    old = {host: [gpu["serial"] for gpu in own["facts"]["gpus"]] for host, own in fleets.healthy(9).items()}
    assert changes(fleets.eventful(tmp_path, 9)) == [
        ("standing", "", "ok", "failed", "dgx01", "dgx02", "dgx07"),
        ("standing", "", "quarantined", "unreachable", "dgx04"),
        ("standing", "", "quarantined", "ok", "dgx05"),
        ("standing", "", "failed", "ok", "dgx06"),
        ("quarantine_begun", "", None, None, "dgx02"),
        ("quarantine_ended", "", None, None, "dgx05"),
        ("gpu_lost", SLOTS[5], old["dgx01"][5], None, "dgx01"),
        ("gpu_replaced", SLOTS[1], old["dgx06"][1], "1659999999999", "dgx06"),
        ("cause_new", "gpu.count", None, "fail", "dgx01"),
        ("cause_new", "gpu.ecc", None, "fail", "dgx02"),
        ("cause_new", "driver.loaded", None, "fail", "dgx07"),
        ("cause_gone", "gpu.ecc", "fail", None, "dgx06"),
        ("version", "kernel", OLD, NEW, *(f"dgx0{number}" for number in (1, 2, 3, 5, 6, 7, 9))),
        ("version", "driver", "580.178.04", "none", "dgx07"),
    ]


def test_the_same_fault_of_many_nodes_is_one_line_although_their_serials_differ(site, readings):
    site.run(readings)
    for reading in readings.values():
        fleets.gpu_fault(reading, 1)
    assert causes(site.run(readings)) == [("cause_new", "gpu.ecc", None, "fail", *readings)]


@pytest.mark.parametrize("killed_runs", [0, 2])
def test_the_report_ahead_of_a_run_is_not_the_baseline_and_does_not_erase_it(site, readings, killed_runs):
    site.run(readings)
    for _run in range(1 + killed_runs):
        assert changes(site.run(readings, Mode.PREFLIGHT)) == []
    boot_new_kernel(readings)
    assert changes(site.run(readings)) == [("version", "kernel", OLD, NEW, *readings)]


def test_a_run_that_writes_after_each_batch_compares_with_the_run_before_it(site, readings):
    site.run(readings)
    boot_new_kernel(readings)
    site.run({"dgx01": readings["dgx01"]}, run="rolling")
    assert changes(site.run(readings, run="rolling")) == [("version", "kernel", OLD, NEW, *readings)]
    assert changes(site.run(readings, run="next")) == []


def test_a_limited_run_tells_of_its_own_nodes_and_keeps_the_others_baseline(site, readings):
    site.run(readings)
    boot_new_kernel(readings)
    assert changes(site.run({"dgx01": readings["dgx01"]})) == [("version", "kernel", OLD, NEW, "dgx01")]
    del readings["dgx01"]
    assert changes(site.run(readings)) == [("version", "kernel", OLD, NEW, "dgx02", "dgx03")]


def test_a_node_that_was_down_is_compared_with_its_last_reading(site, readings):
    fleets.gpu_fault(readings["dgx01"], 1)
    site.run(readings)
    assert changes(site.run({"dgx01": None})) == [("standing", "", "failed", "unreachable", "dgx01")]
    boot_new_kernel(readings)
    assert changes(site.run({"dgx01": readings["dgx01"]})) == [
        ("standing", "", "unreachable", "failed", "dgx01"),
        ("version", "kernel", OLD, NEW, "dgx01"),
    ]


def test_a_cause_is_not_gone_because_nothing_looked_for_it(site, readings):
    node, drift = readings["dgx01"], finding("drift.tuning", "fail", "sysctl")
    fleets.gpu_fault(node, 1)
    node["outcomes"] = {"tuning_host": {"findings": [drift]}}
    site.run(readings)
    del node["outcomes"]
    fleets.unload_driver(node)
    assert causes(site.run(readings)) == [("cause_new", "driver.loaded", None, "fail", "dgx01")]
    cured = {**fleets.healthy(3)["dgx01"], "outcomes": {"tuning_host": {"findings": []}}}
    assert {cause[:2] for cause in causes(site.run({"dgx01": cured}))} == {
        ("cause_gone", check) for check in ("driver.loaded", "gpu.ecc", "drift.tuning")
    }


def test_a_cause_that_worsens_or_spreads_is_a_change(site, readings):
    fleets.gpu_fault(readings["dgx01"], 1, status="warn")
    site.run(readings)
    readings["dgx01"]["findings"][-1]["status"] = "fail"
    fleets.gpu_fault(readings["dgx01"], 2)
    assert causes(site.run(readings)) == [
        ("cause_new", "gpu.ecc", None, "fail", "dgx01"),
        ("cause_changed", "gpu.ecc", "warn", "fail", "dgx01"),
    ]


@pytest.mark.parametrize("is_new", [False, True])
def test_a_slot_that_was_empty_gets_its_gpu_back_or_another(site, readings, is_new):
    site.run(readings)
    old = fleets.remove_gpu(readings["dgx01"], 5)["serial"]
    site.run(readings)
    whole, new = fleets.healthy(3), "1659" if is_new else old
    whole["dgx01"]["facts"]["gpus"][5]["serial"] = new
    assert changes(site.run(whole), "gpu_back", "gpu_replaced") == [
        ("gpu_replaced" if is_new else "gpu_back", SLOTS[5], old, new, "dgx01")
    ]


def test_gpus_at_new_addresses_are_not_lost(site, readings):
    site.run(readings)
    facts = readings["dgx01"]["facts"]
    for index, gpu in enumerate(facts["gpus"]):
        gpu["pci_address"] = facts["gpu_addresses"][index] = f"0001:0{index}:00.0"
    report = site.run(readings)
    assert (changes(report), report["gpus"]["usable"], report["gpus"]["expected"]) == ([], 24, 24)
