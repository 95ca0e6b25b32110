"""What plan.json says of a dry run's results."""

import json
from dataclasses import asdict
from pathlib import Path
from unittest.mock import Mock

import pytest
import yaml

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import plan_items
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding, pending
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.module import converge
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.plan_items import Item
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._change_plan import forms, upgrades
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._rollout.node_plan import NodePlan
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._steps import verification
from tests.unit.change_plan.dry_runs import listed, of_rollout, of_site, would
from tests.unit.nodes import KERNEL
from tests.unit.report.runs import HEALTHY, whole_run

REBOOT = Item("reboot", reason="nouveau is loaded")
FILE = Item("file", "/etc/nccl.conf")
NCCL = plan_items.of_package("libnccl2", "2.28.9-1+cuda13.0", "2.28.3-1+cuda13.0", 300)
OLD, NEW = "580.178.04", "620.70.06"


def test_like_nodes_share_a_group_and_disruptive_groups_and_items_come_first():
    harmless = {"_nccl_settings_outcome": would(FILE)}
    disruptive = {"_nccl_packages_outcome": would(NCCL), "_reboot_outcome": would(REBOOT)}
    plan = of_site({"n1": harmless, "n2": harmless, "n3": harmless | disruptive, "n4": disruptive, "n5": {}})
    assert ([group["hosts"] for group in plan["groups"]], plan["unchanged"]) == ([["n3", "n4"], ["n1", "n2"]], ["n5"])
    assert listed(plan) == [("reboot", ""), ("replace", "libnccl2"), ("version", "nccl"), ("file", FILE.subject)]
    version, file = plan["groups"][0]["items"][2:]
    assert (version["from"], version["to"], version["only_on"], file["only_on"]) == ("2.28.9", "2.28.3", None, ["n3"])
    assert (plan["status"], plan["download_bytes"]) == ("complete", 600)


def test_a_dependency_of_two_sets_is_installed_and_downloaded_once():
    shared = would(plan_items.of_package("gcc", None, "13", 70))
    plan = of_site({"n1": {"_cuda_packages_outcome": shared, "_nvidia_driver_packages_outcome": shared}})
    assert (listed(plan).count(("install", "gcc")), plan["download_bytes"]) == (1, 70)


def test_service_hosts_reboot_after_the_others_and_one_at_a_time():
    plain, alone = ({"_reboot_outcome": would(REBOOT, is_alone=flag)} for flag in (False, True))
    order = of_site({"n1": alone, "n2": plain, "n3": plain, "n4": {}})["order"]
    assert [(batch["hosts"], batch["one_at_a_time"]) for batch in order] == [(["n2", "n3"], False), (["n1"], True)]


def test_pending_work_says_for_whom_it_waits_on_each_node_and_is_no_reboot():
    hosts = {
        host: {"_reboot_outcome": {"findings": [pending("reboot", "reboot", f"job {job} runs", "")]}}
        for host, job in (("n1", 17), ("n2", 18))
    }
    plan = of_site(hosts)
    waits = [(item["kind"], item["waits_for"], item["only_on"]) for item in plan["groups"][0]["items"]]
    assert (waits, plan["order"]) == ([("pending", "job 17 runs", ["n1"]), ("pending", "job 18 runs", ["n2"])], [])
    assert "job 18" in forms.markdown(plan)


def test_what_a_step_only_shows_of_its_pending_work_is_not_planned_to_happen():
    removal = plan_items.of_package("libnccl2", "2.28.3-1+cuda13.0", None)
    waits = would(removal, changed=False, findings=[pending("uninstall", "remove the packages", "a job runs", "")])
    plan = of_site({"n1": {"_uninstall_removal_outcome": waits}, "n2": {"_uninstall_removal_outcome": would(removal)}})
    assert listed(plan, 1) == [("pending", "remove the packages"), ("pending", "remove libnccl2")]
    assert listed(plan)[:2] == [("remove", "libnccl2"), ("version", "nccl")]


def test_a_step_that_would_change_something_is_listed_even_if_it_does_not_say_what():
    assert listed(of_site({"n1": {"_tuning_host_outcome": {"changed": True}}})) == [("configure", "tuning")]


def test_without_a_reboot_the_plan_admits_that_it_cannot_see_the_packages_scripts():
    packages = {"_nccl_packages_outcome": would(NCCL)}
    for variables, is_admitted in ((packages, True), (packages | {"_reboot_outcome": would(REBOOT)}, False)):
        assert ("unknown" in dict(listed(of_site({"n1": variables})))) is is_admitted


@pytest.mark.parametrize(
    ("variables", "kind", "details", "unchanged"),
    [
        ({PLAN: {"unreachable": True}}, "unreachable", [], ["n1"]),
        ({"_cuda_packages_outcome": {"failed": True, "msg": "apt broke"}}, "error", [], ["n1"]),
        ({"_cuda_packages_outcome": None}, "error", [], ["n1"]),
        ({"_cuda_packages_outcome": None, "ansible_skip_tags": ["cuda"]}, "tags", ["cuda"], ["n1", "n2"]),
    ],
)
def test_a_plan_says_which_nodes_and_roles_it_does_not_cover(variables, kind, details, unchanged):
    plan = of_site({"n1": {}, "n2": variables}, inventory=["n1", "n2", "n3"])
    gaps = [{"kind": kind, "hosts": ["n2"], "details": details}, {"kind": "limit", "hosts": ["n3"], "details": []}]
    assert (plan["status"], plan["not_covered"], plan["unchanged"]) == ("partial", gaps, unchanged)


def test_no_content_of_a_file_and_no_login_reaches_the_plan(tmp_path):
    changes = Changes(check_mode=True)
    changes.file(str(tmp_path / "token"), "s3cret")
    changes.note("proxy", "s3cret", "s3cret too")
    changes.findings.append(pending("cuda", "fetch https://u:s3cret@m/x", "https://m/x?sig=s3cret is down", ""))
    plan = of_site({"n1": {"_cuda_files_outcome": changes.result()}}, note="password=s3cret")
    assert [kind for kind, _subject in listed(plan)] == ["file", "configure", "pending"]
    assert "s3cret" not in json.dumps(plan) + forms.markdown(plan)


def test_an_item_that_ansible_has_blanked_stays_in_the_plan():
    blanked = [{"kind": "re********", "subject": "a"}, {"kind": "install", "subject": "b", "download_bytes": "BLANKED"}]
    plan = of_site({"n1": {"_cuda_packages_outcome": {"changed": True, plan_items.KEY: blanked}}})
    assert {("unknown", "a"), ("install", "b"), ("download", "b")} <= set(listed(plan))


@pytest.mark.parametrize(
    ("outcome", "check_mode", "status"),
    [
        (would(NCCL, steps=[{}]), True, "skip"),
        (would(NCCL, steps=[{}]), False, "fail"),
        # Only its pin is written again.
        (would(FILE, steps=[]), True, "warn"),
        ({"changed": True, "steps": [{}], "findings": [pending("nccl", "install it", "a job", "")]}, True, "warn"),
        ({"changed": False}, True, "fail"),
    ],
)
def test_a_check_is_no_warning_only_if_planned_work_would_fix_it(outcome, check_mode, status):
    run = whole_run(Mode.SITE, check_mode, {"_nccl_packages_outcome": outcome})
    failing = [finding(check, "fail", "it") for check in ("nccl.version", "gpu.ecc")]
    weighed = verification.weigh(failing, run, Mode.SITE)[:2]
    assert [item["status"] for item in weighed] == [status, "fail"]
    plan = of_site({"n1": {"_verify_health_outcome": HEALTHY | {"findings": weighed}}})
    assert (plan["should_fix"], plan["faults"]["gpu.ecc"]) == (
        {"nccl.version": ["n1"]} if status == "skip" else {},
        ["n1"],
    )


def test_lost_files_do_not_fail_the_dry_run_only_for_a_package_that_is_installed_again():
    run = whole_run(Mode.SITE, True, {"_cuda_packages_outcome": would(plan_items.of_package("libcublas", "1", "1"))})
    damaged = [finding("stack.files", "fail", name) for name in ("libcublas", "libcufft")]
    assert [item["status"] for item in verification.weigh(damaged, run, Mode.SITE)[:2]] == ["skip", "fail"]


@pytest.mark.parametrize(("blockers", "kind"), [(["Slurm job 17 is still there"], "reconfigure"), ([], "pending")])
def test_in_a_rollout_the_drain_waits_for_a_job_and_the_work_behind_it_does_not(blockers, kind):
    variables = {
        "_drain_node": {"schedulers": ["slurm"], "blockers": blockers},
        "_nfs_client_mounts_outcome": {"findings": [pending("nfs_client", "unmount /data", "it is busy", "")]},
    }
    plan = of_rollout({"n1": variables}, [["n1"]])
    assert listed(plan) == [("drain", "Slurm"), (kind, "unmount /data")]
    assert plan["groups"][0]["items"][0]["waits_for"] == next(iter(blockers), None)


def test_in_a_rollouts_dry_run_no_module_warns_of_work_that_waits_for_the_drain(monkeypatch):
    def warnings():
        said = []
        module = Mock(check_mode=True, no_log_values=set(), warn=said.append)
        converge(module, lambda changes: changes.findings.append(pending("cuda", "install it", "a job runs", "")))
        return said

    assert len(warnings()) == 1
    (block,) = yaml.safe_load((Path(__file__).parents[3] / "roles/upgrade/tasks/dry_run.yml").read_text())
    for name, value in block["environment"].items():
        monkeypatch.setenv(name, value)
    assert warnings() == []


@pytest.mark.parametrize("resumes", [False, True])
def test_a_rollbacks_plan_says_if_the_node_stays_drained(resumes):
    run = whole_run(Mode.UPGRADE, True, {PLAN: {"settings": {"upgrade_resume_after_rollback": resumes}}})
    planned = upgrades.planned(run, NodePlan("rollback"), {"rollback": {"steps": [], "files": []}})
    assert any(item["kind"] == "pending" for item in planned[plan_items.KEY]) is not resumes


def test_a_node_that_cannot_be_drained_is_left_out_and_as_the_canary_it_refuses_the_plan():
    refused = {"_upgrade_refusal_outcome": {"findings": [finding("upgrade", "fail", "", found="Slurm is down")]}}
    plan = of_rollout({"n1": {}, "n2": refused}, [["n1"], ["n2"]])
    assert plan["not_covered"] == [{"kind": "left_out", "hosts": ["n2"], "details": ["Slurm is down"]}]
    assert [part["hosts"] for part in (*plan["order"], *plan["groups"])] == [["n1"], ["n1"]]
    for plan in (
        of_rollout({"n1": {}, "n2": refused}, [["n2"], ["n1"]]),
        of_rollout({"n1": {}}, [["n1"]], "n9 is down"),
    ):
        assert (plan["status"], plan["groups"], plan["order"]) == ("refused", [], [])


@pytest.mark.parametrize(
    ("after", "package", "reboots"),
    [
        ({"driver": NEW}, "nvidia-dkms-open", True),
        ({"kernel": "6.8.0-90-generic"}, "linux-image-6.8.0-90-generic", True),
        ({}, "mlnx-ofed-kernel-dkms", True),
        ({"nccl": "2.32.6"}, "libnccl2", False),
    ],
)
def test_an_upgrade_plans_the_reboot_that_its_dry_run_cannot_see(after, package, reboots):
    before = {"driver": OLD, "kernel": KERNEL}
    own = NodePlan("upgrade", versions_from=before, versions_to=before | after)
    planned = upgrades.planned(whole_run(Mode.UPGRADE, True), own, would(plan_items.of_package(package, "1", "2")))
    found = listed(of_rollout({"n1": {"_upgrade_plan_outcome": asdict(own) | planned}}, [["n1"]]))
    assert (("reboot", "") in found, ("replace", package) in found) == (reboots, True)
    assert [subject for kind, subject in found if kind == "version"] == list(after)
