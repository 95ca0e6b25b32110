"""The plan of a dry run, against what the real run then does."""

import json
from dataclasses import dataclass

import pytest

from tests.scenarios import plans
from tests.scenarios.rollout import LTS, TAG

pytestmark = pytest.mark.part(name="plan")

NODES = SERVER, STANDBY, PLAIN = ("dgx01", "dgx02", "dgx03")
NEXT_BRANCH = {"gpufleet_stack": LTS["gpufleet_stack"]}


@dataclass
class Trial:
    plan: dict
    page: str
    output: str
    #: Empty if the real run has done what the plan said.
    differences: dict


def plan_then_run(site, nodes, *arguments, **variables):
    before = {node: plans.read(site, node) for node in nodes}
    dry_run = site.run("--check", *arguments, all_titles=False, **variables)
    plan = json.loads((site.folder / "report/plan.json").read_text())
    page, seen = (site.folder / "report/plan.md").read_text(), len(site.lab.requests())
    site.run(*arguments, all_titles=False, **variables)
    after = {node: plans.read(site, node) for node in nodes}
    found = {node: plans.differences(site, plan, node, before[node], after[node]) for node in nodes}
    served = plans.served_bytes(site.lab, site.lab.requests()[seen:])
    found["bytes planned and served"] = served != plan["download_bytes"] and (plan["download_bytes"], served)
    found["order"] = not plans.keeps_order(plan, after) and plan["order"]
    print(page, f"served: {served}", found, sep="\n")
    return Trial(plan, page, dry_run.output, {topic: value for topic, value in found.items() if value})


@pytest.fixture(scope="module")
def day_0(lab, site):
    lab.up(nodes=3)
    return plan_then_run(site, NODES)


def test_the_first_run_does_what_its_plan_said(day_0):
    assert day_0.differences == {}
    assert (day_0.plan["status"], day_0.plan["download_bytes"] > 0) == ("complete", True)
    assert [set(batch["hosts"]) for batch in day_0.plan["order"]] == [{PLAIN}, {SERVER, STANDBY}]
    versions = {item["subject"]: item["to"] for item in plans.items_of(day_0.plan, PLAIN, "version")}
    assert (versions["driver"], versions["cuda"]) == ("580.178.04", "13.0.2")


def test_the_first_plan_has_at_most_150_lines_and_no_warning(day_0):
    assert len(day_0.page.splitlines()) <= 150
    assert len(day_0.output[day_0.output.index("Plan for ") :].splitlines()) <= 150
    assert "WARN" not in day_0.output


@pytest.fixture
def limit(site):
    site.converged(SERVER, STANDBY)
    return f"--limit={STANDBY}"


def test_the_repair_of_a_drifted_node_does_what_its_plan_said(lab, site, limit):
    for fault in (
        *("nccl-replaced", "pins-removed", "fabric-manager-stopped", "docker-runtime-removed", "opensm-stopped"),
        *("numa-balancing-on", "share-unmounted", "memlock-file-removed"),
    ):
        lab.fault(STANDBY, fault)
    lab.sh(STANDBY, "rm $(dpkg-query --listfiles libcublas-13-0 | grep 'libcublas.so' | head -1); apt-get clean")
    trial = plan_then_run(site, [STANDBY], limit)
    assert trial.differences == {}
    assert (trial.plan["order"], trial.plan["download_bytes"] > 0) == ([], True)
    assert plans.subjects(trial.plan, STANDBY, "restart") == {"docker.service", "tuned.service"}
    assert {"libnccl2", "libcublas-13-0"} <= plans.subjects(trial.plan, STANDBY, "replace")
    assert "WARN" not in trial.output


def test_an_upgrade_and_its_rollback_do_what_their_plans_said(lab, site, limit):
    # The old packages must then be downloaded too.
    lab.sh(STANDBY, "apt-get clean")
    upgrade = plan_then_run(site, [STANDBY], TAG, limit, **NEXT_BRANCH)
    rollback = plan_then_run(site, [STANDBY], limit, playbook="playbooks/rollback.yml")
    # A rollback's plan has one item for all the files that go with the packages.
    others = {topic: found for topic, found in rollback.differences.pop(STANDBY, {}).items() if "files" not in topic}
    assert (upgrade.differences, rollback.differences, others) == ({}, {}, {})
    assert upgrade.plan["not_covered"] == [{"kind": "limit", "hosts": [SERVER], "details": []}]
    assert plans.subjects(upgrade.plan, STANDBY, "remove")
    for trial, versions in ((upgrade, ("580.178.04", "620.70.06")), (rollback, ("620.70.06", "580.178.04"))):
        moves = {item["subject"]: (item["from"], item["to"]) for item in plans.items_of(trial.plan, STANDBY, "version")}
        assert moves["driver"] == versions
        assert "WARN" not in trial.output
