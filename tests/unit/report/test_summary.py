import json
from datetime import date

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding, pending
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import publishing, store, text, verdict
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.model import CopyFigure
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._settings import loader
from tests.unit.report.runs import INSTALLED, whole_run

TODAY = date(2026, 12, 25)
BLOCKER = finding("disk", "fail", "disk /", "9 GiB free", "1 GiB", "Free some space.")
ECC = finding("gpu.ecc", "fail", "GPU 1 (0000:2a:00.0)", "none", "2 uncorrected errors", "Reset it.")
DRY_RUN = {"_package_holds_outcome": {"changed": False, "findings": []}}
MOVED = {"before_header": "packages", "before": "libnccl2 2.28.9-1\n", "after": "libnccl2 2.28.3-1\n"}


def gather(hosts, playbook="verify", active=None, check_mode=False):
    """Each host has answered every step, with nothing to say unless it is given here."""
    runs = {host: whole_run(Mode(playbook), check_mode, variables) for host, variables in hosts.items()}
    return verdict.decide(runs, list(hosts) if active is None else active, TODAY)


def verified(*findings, waivers=()):
    settings, problems = loader.load({"verify_waivers": list(waivers)})
    assert problems == []
    health = {"findings": list(findings), "facts": {"driver": "580.178.04"}, "pins": {}}
    return {PLAN: {"settings": settings}, "_verify_health_outcome": health}


def waiver(**changes):
    return {"check": "gpu.ecc", "reason": "RMA 1234 is open", "expires": date(2026, 12, 25), **changes}


def drifted(diff):
    return {**DRY_RUN, "_nccl_packages_outcome": {"changed": True, "diff": diff}}


def test_a_blocker_or_an_error_blocks_and_an_unreachable_node_does_not():
    hosts = {
        "good": {"_preflight_outcome": {"findings": [pending("cuda", "", "", "")]}},
        "blocked": {"_preflight_outcome": {"findings": [BLOCKER]}},
        "silent": {PLAN: {"unreachable": True}},
        "crashed": {},
    }
    fleet = gather(hosts, "preflight", ["good", "blocked"])
    assert fleet.blocked() == ["blocked", "crashed"]
    assert fleet.tally() == "4 nodes: 1 with pending work, 2 failed, 1 unreachable"


def test_unreachable_nodes_fail_and_are_shown_together_with_the_cause():
    def refused(host):
        return {PLAN: {"unreachable": True, "msg": f"ssh: connect to host {host} port 22: No route to host\r\n"}}

    fleet = gather({host: refused(host) for host in ("n1", "n2")})
    (paragraph,) = text.paragraphs(fleet.shown())
    assert fleet.failing() == ["n1", "n2"]
    assert "n[1,2]: unreachable\n        It did not answer: No route to host." in paragraph.text


def test_an_error_that_the_play_ignored_still_fails_its_node_and_claims_no_lack_of_drift():
    fleet = gather({"n1": {**DRY_RUN, "_nfs_client_mounts_outcome": {"failed": True, "msg": "no findmnt"}}}, "audit")
    assert [
        (item["status"], item["subject"], item["found"]) for item in fleet.shown()["n1"] if item["check"] != "peers"
    ] == [("unknown", "stopped by an error in nfs_client", "no findmnt")]


@pytest.mark.parametrize(("playbook", "failing"), [("site", []), ("verify", ["n1"]), ("audit", ["n1"])])
def test_pending_work_warns_in_site_and_fails_the_others(playbook, failing):
    fleet = gather({"n1": {"_reboot_outcome": {"findings": [pending("reboot", "", "", "")]}}}, playbook)
    assert (fleet.failing(), fleet.tally()) == (failing, "1 node: 1 with pending work")


def test_drift_fails_the_audit_is_left_to_the_plan_in_check_mode_and_is_none_once_repaired():
    hosts = {"n1": drifted([MOVED]), "n2": DRY_RUN}
    audit, check = gather(hosts, "audit", check_mode=True), gather(hosts, "site", check_mode=True)
    assert audit.tally() == check.tally() == "2 nodes: 1 ok, 1 with drift"
    assert (audit.failing(), check.failing(), check.notes()) == (["n1"], [], [])
    assert text.paragraphs(check.shown()) == []
    assert gather(hosts, "site").tally() == "2 nodes: 2 ok"


@pytest.mark.parametrize(
    ("diff", "subject", "expected", "found"),
    [
        ([MOVED], "packages", "libnccl2 2.28.3-1", "libnccl2 2.28.9-1"),
        ([{"before_header": "/a", "before": "", "after": "# Ours\nx=1\n"}], "/a", "x=1", "absent"),
        ([{"before_header": "/a", "before": "x=1\ny=2\n", "after": "x=1\n"}], "/a", "absent", "y=2"),
        ([{"before_header": "/a (content)", "before": "", "after": ""}, {}], "/a", "", None),
        ({"before": "nouveau is loaded\n", "after": "rebooted\n"}, "nccl", "rebooted", "nouveau is loaded"),
        (None, "nccl", "", None),
    ],
)
def test_a_drift_finding_says_what_differs(diff, subject, expected, found):
    item, _peers = gather({"n1": drifted(diff)}, "audit", check_mode=True).nodes[0]["findings"]
    assert (item["check"], item["subject"], item["expected"]) == ("drift.nccl", subject, expected)
    assert item["found"] == found if found else item["found"]


@pytest.mark.parametrize("tags", [{"ansible_run_tags": ["cuda"]}, {"ansible_skip_tags": ["cudnn"]}])
def test_an_audit_of_some_roles_does_not_call_a_node_ok(tags):
    assert gather({"n1": {"_cudnn_packages_outcome": None, **tags}}, "audit").tally() == "1 node: 1 not fully tested"


@pytest.mark.parametrize(("passes", "says_none"), [([], True), ([finding("cuda.kernel", "pass", "GPUs")], False)])
def test_a_skipped_gpu_is_noted_without_denying_that_the_others_were_tested(passes, says_none):
    findings = [finding("cuda.kernel", "skip", "GPU 3"), *passes]
    (note,) = gather({"n1": {"_verify_cuda_outcome": {"gpus": [], "findings": findings}}}).notes()
    assert ("no CUDA kernel was run" in note) == says_none


def test_a_waiver_holds_through_its_last_day_and_stays_in_sight():
    fleet = gather({"n1": verified(ECC, waivers=[waiver()]), "n2": verified(ECC)})
    assert fleet.failing() == ["n2"]
    assert fleet.nodes[0]["findings"][0]["waiver"] == {
        "status": "fail",
        "reason": "RMA 1234 is open",
        "expires": "2026-12-25",
    }
    assert "Waived until 2026-12-25: RMA 1234 is open" in text.paragraphs(fleet.shown())[1].text
    assert [(row["state"], row["hosts"]) for row in fleet.waivers] == [("active", ["n1"])]


def test_an_expired_waiver_fails_again_and_says_why():
    fleet = gather({"n1": verified(ECC, waivers=[waiver(expires="2026-12-24")])})
    assert fleet.failing() == ["n1"]
    assert fleet.nodes[0]["findings"][0]["remedy"] == "Reset it. Its waiver expired on 2026-12-24."


@pytest.mark.parametrize(
    ("narrowed", "covers"),
    [
        ({"subject": "gpu 1"}, True),
        ({"subject": "0000:2a:00.0", "found": "2 uncorrected"}, True),
        ({"subject": "GPU 10"}, False),
        ({"subject": "GPU ."}, False),
        ({"found": "3 uncorrected"}, False),
        ({"check": "gpu"}, False),
    ],
)
def test_a_waiver_covers_only_what_it_names(narrowed, covers):
    fleet = gather({"n1": verified(ECC, waivers=[waiver(**narrowed)])})
    assert (fleet.failing() == []) == covers
    assert ("matches no finding" in " ".join(fleet.notes())) != covers


def test_a_waiver_of_gpu_1_does_not_cover_gpu_10():
    tenth = {**ECC, "subject": "GPU 10 (0000:db:00.0)"}
    assert gather({"n1": verified(tenth, waivers=[waiver(subject="GPU 1")])}).failing() == ["n1"]


def test_no_waiver_lifts_a_blocker_at_the_gate():
    assert gather({"n1": verified(BLOCKER, waivers=[waiver(check="disk")])}, "preflight").blocked() == ["n1"]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (waiver(reason=""), "a reason"),
        (waiver(expires="next week"), "such as 2027-01-31"),
        (waiver(until="2027-01-01"), "and an expires"),
        (waiver(check="unreachable"), "--limit"),
        ("gpu.ecc", "mappings"),
    ],
)
def test_a_waiver_that_makes_no_sense_is_refused(typed, cause):
    (problem,) = loader.load({"verify_waivers": [typed]})[1]
    assert cause in problem["expected"]


def test_no_waiver_covers_a_group_of_checks_that_gave_no_answer():
    unread = finding("gpu.ecc", "unknown", "the GPUs' health", found="could not be read: no answer in 60 s")
    unread["unread"] = "probe_failed"
    assert gather({"n1": verified(unread, waivers=[waiver()])}).failing() == ["n1"]


def test_copies_below_the_floor_replace_the_earlier_figures(tmp_path):
    def published(rate):
        gpu = {**dict.fromkeys(CopyFigure.__annotations__, rate), "gpu": 0, "ok": rate > 40}
        runs = {"n1": whole_run(Mode.VERIFY, False, {"_verify_cuda_outcome": {"gpus": [gpu]}})}
        to = publishing.Destination(store.Folder(tmp_path), "test", None, INSTALLED)
        publishing.publish(to, verdict.decide(runs, ["n1"], TODAY), runs, "verify", {})
        return json.loads((tmp_path / "report.json").read_text())["bandwidth"]["copies"]["n1"]

    assert published(55.0) != published(3.0)
