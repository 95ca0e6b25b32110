"""How many GPUs are usable, of how many."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding, measured, of_kind
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._settings import loader
from tests.unit.report import fleets, generated
from tests.unit.report.test_merging import RELEASED
from tests.unit.report.test_page import Page
from tests.unit.report.test_prometheus import values

ROOT = Path(__file__).parents[3]


def counts(report):
    gpus = report["gpus"]
    assert gpus["expected"] == gpus["usable"] + sum(gpus["unusable"].values())
    return gpus["usable"], gpus["expected"], gpus["unusable"]


def missing(report, host="dgx01"):
    return {
        slot["pci_address"]: slot["serial"] for slot in report["gpus"]["nodes"][host]["slots"] if slot["is_missing"]
    }


def settings(**given):
    return loader.load(given)[0]


@pytest.mark.parametrize(
    ("item", "unusable"),
    [
        (finding("nfs.mount", "fail", "/data"), {}),
        (finding("cuda.kernel", "skip", "GPUs"), {}),
        (finding("service", "fail", "nvidia-persistenced"), {}),
        (measured(finding("pcie.width", "fail", "adapter"), {}, ["0000:18:00.0"]), {}),
        (measured(finding("gpu.xid", "warn", "GPU 1"), {}, generated.SLOTS[1:2]), {}),
        (measured(finding("gpu.xid", "fail", "GPU 1"), {}, generated.SLOTS[1:2]), {"faulty": 1}),
        (measured(finding("cuda.kernel", "unknown", "GPUs"), {}, generated.SLOTS[:3]), {"faulty": 3}),
        (finding("service", "fail", "nvidia-fabricmanager"), {"node_fault": 8}),
        (finding("cuda.init", "warn", "CUDA"), {"node_fault": 8}),
        (finding("fabric.registration", "fail", "NVLink fabric"), {"node_fault": 8}),
        (of_kind("mismatch", finding("driver.loaded", "fail", "loaded driver")), {"node_fault": 8}),
        (measured(finding("nvswitch.sxid", "fail", "NVSwitch"), {}, ["0000:07:00.0"]), {"node_fault": 8}),
        (finding("dcgm.diag", "fail", "DCGM's test memory"), {"node_fault": 8}),
        (finding("gpu.xid", "unknown", "the kernel's log"), {"untested": 8}),
        (finding("untested", "warn", "not tested"), {"untested": 8}),
    ],
    ids=lambda value: f"{value['check']}-{value['status']}" if "check" in value else "",
)
def test_a_finding_costs_the_gpus_that_it_blames_or_stops(site, readings, item, unusable):
    fleets.put(readings["dgx01"], item)
    assert counts(site.run(readings)) == (24 - sum(unusable.values()), 24, unusable)


def test_a_gpu_with_two_faults_counts_once_and_a_waived_one_is_usable(site, readings):
    for host, check in (("dgx01", "gpu.ecc"), ("dgx01", "gpu.remap"), ("dgx02", "gpu.ecc")):
        fleets.gpu_fault(readings[host], 2, check)
    readings["dgx02"]["settings"] = settings(
        verify_waivers=[{"check": "gpu.ecc", "reason": "RMA", "expires": "2999-01-01"}]
    )
    report = site.run(readings)
    assert counts(report) == (23, 24, {"faulty": 1})
    assert (values(report, "gpus_usable"), values(report, "gpus_expected")) == ([23], [24])
    assert values(report, "node_gpus_usable") == [7, 8, 8]


def test_without_a_driver_the_gpus_are_stopped_and_not_missing(site, readings):
    site.run(readings)
    serial = readings["dgx01"]["facts"]["gpus"][0]["serial"]
    fleets.unload_driver(readings["dgx01"])
    report = site.run(readings)
    assert counts(report) == (16, 24, {"node_fault": 8})
    assert serial in Page(report).text["serials"]


def test_a_lost_gpu_keeps_its_place_and_its_serial_whatever_runs_follow(tmp_path):
    site, alone = fleets.Site(tmp_path, ["dgx01"]), fleets.healthy(1)
    site.run(alone)
    gpu = fleets.remove_gpu(alone["dgx01"], 5)
    for run, mode in (
        (alone, Mode.VERIFY),
        (alone, Mode.PREFLIGHT),
        ({"dgx01": None}, Mode.VERIFY),
        (alone, Mode.VERIFY),
    ):
        report = site.run(run, mode)
        assert (report["gpus"]["expected"], missing(report)) == (8, {gpu["pci_address"]: gpu["serial"]})
    assert counts(report) == (7, 8, {"missing": 1})
    page = Page(report)
    assert gpu["serial"] in page.text["gpus"] and gpu["serial"] in page.text["serials"]
    assert ("div", {"class": "verdict pass"}) not in page.tags
    assert values(report, "gpu_missing_info", slot=gpu["pci_address"], serial=gpu["serial"]) == [1]


def test_a_gpu_that_the_driver_lists_as_lost_is_missing(site, readings):
    site.run(readings)
    gpu = readings["dgx01"]["facts"]["gpus"][4]
    serial = gpu["serial"]
    gpu.update(serial=None, uuid=None, memory_mib=None, temperature_c=None)
    count = measured(finding("gpu.count", "fail", "GPU count"), {"node": {"gpus_on_bus": 8, "gpus_in_driver": 7}})
    fleets.put(readings["dgx01"], count)
    smi = measured(finding("gpu.smi", "fail", "nvidia-smi"), {}, [gpu["pci_address"]])
    fleets.put(readings["dgx01"], of_kind("gpu_lost", smi))
    report = site.run(readings)
    assert (counts(report), missing(report)) == ((23, 24, {"missing": 1}), {gpu["pci_address"]: serial})


def test_the_missing_gpu_is_known_by_its_serial_where_the_others_have_moved_up(site, readings):
    site.run(readings)
    facts, gpu = readings["dgx01"]["facts"], fleets.remove_gpu(readings["dgx01"], 2)
    for index, other in enumerate(facts["gpus"]):
        other["pci_address"] = facts["gpu_addresses"][index] = generated.SLOTS[index]
    lost = [("gpu_lost", gpu["serial"])]
    for run, expected in ((readings, lost), (readings, []), (fleets.healthy(3), [("gpu_back", gpu["serial"])])):
        report = site.run(run)
        items = report["changes"]["items"]
        assert [(item["kind"], item["from"]) for item in items if item["kind"].startswith("gpu_")] == expected
        if run is readings:
            assert (counts(report), missing(report)) == ((23, 24, {"missing": 1}), {gpu["pci_address"]: gpu["serial"]})
            assert all(each["serial"] in Page(report).text["serials"] for each in (gpu, *facts["gpus"]))


@pytest.mark.parametrize("witness", ["profile", "watch", "board", "log"])
def test_a_first_report_knows_of_a_gpu_that_is_absent(tmp_path, witness):
    alone = fleets.healthy(1)
    reading = alone["dgx01"]
    if witness == "log":
        fleets.gpu_fault(reading, 5, "gpu.xid")
    elif witness == "watch":
        fleets.watch(reading)
    elif witness == "board":
        fleets.put(reading, measured(finding("gpu.count", "fail", "GPU count"), {"node": {"gpus_expected": 8}}))
    else:
        reading["settings"] = settings(gpufleet_hardware="dgx_h100")
    fleets.remove_gpu(reading, 5)
    assert counts(fleets.Site(tmp_path, alone).run(alone)) == (7, 8, {"missing": 1})


def test_peers_tell_of_an_absent_gpu_also_where_its_address_is_not_known(site, readings):
    for number, reading in enumerate(readings.values()):
        for index, gpu in enumerate(reading["facts"]["gpus"]):
            gpu["pci_address"] = reading["facts"]["gpu_addresses"][index] = f"000{number}:0{index}:00.0"
    fleets.remove_gpu(readings["dgx01"], 5)
    assert counts(site.run(readings)) == (23, 24, {"missing": 1})


@pytest.mark.parametrize(
    "given", [{"gpufleet_hardware": {"gpu_count": 7}}, {"gpufleet_ignored_gpus": generated.SLOTS[5:6]}]
)
def test_the_inventory_can_say_that_a_gpu_is_gone_for_good(tmp_path, given):
    site, alone = fleets.Site(tmp_path, ["dgx01"]), fleets.healthy(1)
    site.run(alone)
    fleets.remove_gpu(alone["dgx01"], 5)
    alone["dgx01"]["settings"] = settings(**given)
    report = site.run(alone)
    assert (counts(report), missing(report)) == ((7, 7, {}), {})


def test_a_node_that_is_down_or_left_out_still_counts_until_it_leaves_the_inventory(site, readings):
    site.run(readings)
    for _again in range(2):
        assert counts(site.run({"dgx01": None, "dgx02": readings["dgx02"]})) == (16, 24, {"unreachable": 8})
    site.inventory.remove("dgx01")
    assert counts(site.run({"dgx02": readings["dgx02"]})) == (16, 16, {})


def test_a_node_that_was_never_read_counts_by_its_profile_or_is_named(site):
    report = site.run({"dgx01": None}, typed_hardware={"dgx01": "dgx_h100", "dgx02": {"gpu_count": 4}}.get)
    assert (counts(report), report["gpus"]["uncounted"]) == ((0, 12, {"unreachable": 8, "untested": 4}), ["dgx03"])


def test_the_report_ahead_of_a_run_has_no_usable_gpu_and_the_whole_total(site, readings):
    site.run(readings)
    assert counts(site.run(readings, Mode.PREFLIGHT)) == (0, 24, {"untested": 24})


def test_a_released_report_gives_its_serials_and_its_total(tmp_path):
    old = {**json.loads(RELEASED.read_text()), "cluster": "aurora-h100"}
    (tmp_path / "report.json").write_text(json.dumps(old))
    reading = {"findings": [], "facts": old["nodes"][1]["facts"]}
    gpu = reading["facts"]["gpus"].pop(5)
    report = fleets.Site(tmp_path, ["n1", "n2"]).run({"n1": None, "n2": reading})
    assert counts(report) == (7, 16, {"unreachable": 8, "missing": 1})
    assert missing(report, "n2") == {gpu["pci_address"]: gpu["serial"]}
    assert ["n2"] in [item["hosts"] for item in report["changes"]["items"] if item["kind"] == "gpu_lost"]


def test_verify_counts_nodes_that_never_answered_by_the_inventory_s_profile(tmp_path):
    hosts = {
        "n1": {"gpufleet_hardware": "{{ model }}", "model": "dgx_h100"},
        "n2": {"gpufleet_hardware": {"gpu_count": 4}},
    }
    hosts |= {"n3": {"gpufleet_hardware": "{{ undefined_name }}"}, "n4": {"gpufleet_hardware": "no such profile"}}
    (tmp_path / "ssh").write_text("#!/bin/sh\nexit 255\n")
    (tmp_path / "ssh").chmod(0o755)
    shared = {"ansible_ssh_executable": str(tmp_path / "ssh"), "gpufleet_report_dir": str(tmp_path)}
    (tmp_path / "hosts.json").write_text(json.dumps({"gpu_nodes": {"hosts": hosts, "vars": shared}}))
    command = [
        Path(sys.executable).with_name("ansible-playbook"),
        "playbooks/verify.yml",
        "-i",
        tmp_path / "hosts.json",
    ]
    runs = []
    for _again in range(2):
        done = subprocess.run([*command, "-l", "n1"], cwd=ROOT, input="", capture_output=True, text=True, check=False)
        report = json.loads((tmp_path / "report.json").read_text())
        runs.append(report["history"]["n1"]["run"])
    assert (counts(report), report["gpus"]["uncounted"]) == ((0, 12, {"unreachable": 8, "untested": 4}), ["n3", "n4"])
    assert "0 of 12" in done.stdout
    assert (report["changes"]["compared"], len(set(runs))) == (["n1"], 2)


@pytest.mark.parametrize(("told", "failing"), [({}, ["dgx01"]), ({"gpufleet_ignored_gpus": generated.SLOTS[5:6]}, [])])
def test_a_node_with_no_profile_and_no_peer_fails_for_a_gpu_that_the_report_remembers(tmp_path, told, failing):
    site, alone = fleets.Site(tmp_path, ["dgx01"]), fleets.healthy(1)
    fleets.put(alone["dgx01"], finding("gpu.count", "pass", "GPU count"))
    site.run(alone)
    gpu = fleets.remove_gpu(alone["dgx01"], 5)
    alone["dgx01"]["settings"] = settings(**told)
    for _run in range(2):
        findings = site.run(alone)["nodes"][0]["findings"]
        assert site.fleet.failing() == failing
    assert [item["devices"] for item in findings if item["status"] == "fail"] == [[gpu["pci_address"]]] * len(failing)
