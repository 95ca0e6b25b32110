"""One cause for one fault."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding, is_bad, pending
from ansible_collections.gpufleet.cluster.plugins.module_utils._health import cause_table
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.causes import trace
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._components import registry
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import junit, problems, text, verdict
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.page.cards import cards
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._settings import loader
from tests.unit import nodes
from tests.unit.report import generated
from tests.unit.report.runs import HEALTHY, whole_run

GPU, OTHER_GPU = "0000:1b:00.0", "0000:43:00.0"
MATCHES = [match for link in cause_table.LINKS for match in (link.cause, *link.effects)]


def raised(check, status="fail", subject=None, **more):
    return {**finding(check, status, subject or check, "", "seen", f"Mend {check}."), **more}


MOVED_LIBRARIES = [
    raised("driver.installed", next_run="site"),
    raised("driver.loaded", kind="mismatch", next_run="site"),
    raised("gpu.smi", kind="version_mismatch"),
    raised("driver.next_boot", kind="no_module"),
    raised("service", subject="nvidia-persistenced"),
    raised("host.holds", kind="nvidia_driver"),
    raised("container.cdi"),
]
DRIVER_DRIFT = {"changed": True, "diff": [{"before_header": "packages", "before": "a 2", "after": "a 1"}]}


def judged(mode, health, **steps):
    variables = {f"_{step}_outcome": outcome for step, outcome in steps.items() if step != PLAN}
    variables |= {"_verify_health_outcome": {**HEALTHY, "findings": health}, PLAN: steps.get(PLAN, {})}
    (node,) = verdict.decide({"n1": whole_run(mode, mode is Mode.AUDIT, variables)}, ["n1"], nodes.TODAY).nodes
    return [item for item in node["findings"] if item["status"] not in ("pass", "skip")]


def leads(findings):
    return [problem.lead["check"] for problem in problems.of(findings)]


def test_moved_libraries_are_one_cause_with_one_remedy_and_one_next_run():
    found = judged(Mode.AUDIT, MOVED_LIBRARIES, nvidia_driver_packages=DRIVER_DRIFT)
    assert (len(found), leads(found)) == (len(MOVED_LIBRARIES) + 1, ["driver.loaded"])
    assert len({item["remedy"] for item in found}) == 1
    assert [item["next_run"] for item in found if "next_run" in item] == ["site"]
    assert {item["follows_from"]["check"] for item in found if item["check"] != "driver.loaded"} == {"driver.loaded"}


@pytest.mark.parametrize(
    "other", [raised("host.holds", kind="nccl"), raised("gpu.ecc", devices=[GPU]), raised("rdma.state")]
)
def test_an_unrelated_fault_leads_too(other):
    assert leads(trace([*MOVED_LIBRARIES, other])) == ["driver.loaded", other["check"]]


@pytest.mark.parametrize(
    ("slowdown", "count"),
    [
        (raised("gpu.slowdown", devices=[GPU]), 1),
        (raised("gpu.slowdown", devices=[OTHER_GPU]), 2),
        (raised("gpu.slowdown", devices=[GPU, OTHER_GPU]), 2),
        (raised("gpu.slowdown", devices=[GPU], figures={GPU: {"power_brake": 1}}), 2),
    ],
)
def test_heat_explains_only_a_thermal_slowdown_of_the_same_gpu(slowdown, count):
    assert len(leads(trace([raised("gpu.temperature", devices=[GPU]), slowdown]))) == count


def test_memory_that_is_beyond_repair_leads_over_the_errors_that_a_reset_would_clear():
    errors, repair = raised("gpu.ecc", devices=[GPU]), raised("gpu.remap", devices=[GPU])
    assert leads(trace([errors, repair])) == ["gpu.ecc"]
    assert leads(trace([errors, {**repair, "figures": {GPU: {"beyond_repair": 1}}}])) == ["gpu.remap"]


def test_a_driver_that_only_an_upgrade_can_swap_has_that_as_its_one_next_run():
    put_off = {"findings": [pending("nvidia_driver", "swap", "it is loaded", "Upgrade.", "driver_upgrade")]}
    for mode, status, lead in ((Mode.AUDIT, "fail", "driver.installed"), (Mode.SITE, "warn", "pending")):
        found = judged(mode, [raised("driver.installed", status, next_run="site")], nvidia_driver_packages=put_off)
        assert leads(found) == [lead]
        assert {item["remedy"] for item in found} == {"Upgrade."}
        assert [item["next_run"] for item in found if "next_run" in item] == ["driver_upgrade"]


def test_a_sites_rule_against_the_driver_leads_over_the_driver_that_it_keeps_out():
    absent = [raised("driver.loaded", kind="absent"), raised("gpu.smi", kind="driver_not_loaded")]
    assert leads(trace([*absent, raised("driver.next_boot", kind="blocked")])) == ["driver.next_boot"]


def test_a_dnf_that_loads_no_locks_leads_over_every_hold_that_is_lost():
    holds = [raised("host.holds", kind=name) for name in ("cuda", "nccl")]
    assert leads(trace([*holds, raised("overridden", kind="locks_not_in_force")])) == ["overridden"]


def test_a_waived_cause_hides_nothing():
    waiver = {"check": "nvlink.links", "reason": "RMA", "expires": "2999-01-01"}
    waived = {PLAN: {"settings": loader.load({"verify_waivers": [waiver]})[0]}}
    found = judged(Mode.VERIFY, [raised("nvlink.links"), raised("nvlink.topology")], **waived)
    assert [(item["status"], "follows_from" in item) for item in found] == [("warn", False), ("fail", False)]


def test_what_several_roles_meet_is_one_cause():
    unfinished = {"changed": True, "diff": [{"before_header": "dpkg", "before": "unfinished", "after": "finished"}]}
    found = judged(Mode.AUDIT, [], cuda_packages=unfinished, nccl_packages=unfinished)
    assert (len(found), leads(found)) == (2, ["drift.cuda"])


def test_a_restart_follows_from_its_tasks_other_change_and_leads_where_there_is_none():
    changes = Changes(check_mode=True)
    changes.note_follow_up("tuned", "running", "restarted")
    assert leads(judged(Mode.AUDIT, [], tuning_host=changes.result())) == ["drift.tuning"]
    changes.note("kernel.numa_balancing", "1", "0")
    (problem,) = problems.of(judged(Mode.AUDIT, [], tuning_host=changes.result()))
    assert (problem.lead["subject"], len(problem.consequences)) == ("kernel.numa_balancing", 1)


def test_the_ports_of_all_nodes_without_a_manager_are_one_paragraph_and_one_card():
    ports = [raised("rdma.manager", subject=f"mlx5_{n}", devices=[f"port {n}"]) for n in range(8)]
    stopped = raised("drift.opensm", step="opensm_manager")
    fleet = {"n1": trace([*ports, stopped]), "n2": trace(ports)}
    (paragraph,) = text.paragraphs(fleet)
    assert re.findall(r"mlx5_\d", paragraph.text.split("\n")[0]) == [f"mlx5_{n}" for n in range(8)]
    assert "drift.opensm" in paragraph.text
    (card,) = cards([{"name": name, "findings": items} for name, items in fleet.items()], None).values()
    assert (card.hosts.count, [item.check for item, _hosts in card.consequences]) == (2, ["drift.opensm"])


def test_like_findings_keep_each_gpus_own_reading():
    hot = [{**raised("gpu.temperature", subject=f"GPU {n}", devices=[str(n)]), "found": f"9{n} C"} for n in (1, 2)]
    (problem,) = problems.of(hot)
    assert problem.lead["found"].split("\n") == ["GPU 1: 91 C", "GPU 2: 92 C"]


def test_junit_leads_with_the_cause_and_its_command_and_keeps_every_finding():
    report = generated.report_of(*judged(Mode.VERIFY, MOVED_LIBRARIES))
    report["invocation"] = {"clone": None, "options": [], "limit": None}
    cases = list(ElementTree.fromstring(junit.render(report).encode()).iter("testcase"))
    assert (len(cases), cases[0].get("name").partition(":")[0]) == (len(MOVED_LIBRARIES), "driver.loaded")
    assert ["gpufleet.cluster.site --limit dgx01" in case[0].text for case in cases] == [True] + [False] * 6


@st.composite
def linked_findings(draw):
    match = draw(st.sampled_from(MATCHES))
    item = raised(
        match.check + "any" * match.check.endswith("."),
        draw(st.sampled_from(["fail", "warn", "unknown", "pass"])),
        match.subject or str(draw(st.integers(0, 10**9))),
        devices=[GPU],
    )
    return item | ({"step": match.step} if match.step else {}) | ({"kind": match.kinds[0]} if match.kinds else {})


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(linked_findings(), max_size=25, unique_by=lambda item: (item["check"], item["subject"])))
def test_folding_loses_no_finding_changes_no_status_and_puts_no_failure_under_a_warning(findings):
    traced = trace(findings, {name: step.cures for name, step in registry.STEPS.items()})
    assert [(item["check"], item["status"]) for item in traced] == [(one["check"], one["status"]) for one in findings]
    found = problems.of(traced)
    assert sum(len(one.leads) + len(one.consequences) for one in found) == sum(
        item["status"] != "pass" for item in findings
    )
    for problem in found:
        assert all("follows_from" not in item for item in problem.leads)
        assert is_bad(problem.lead) or not any(map(is_bad, problem.consequences))


def test_the_table_names_only_steps_that_are_declared_and_checks_that_are_made():
    assert {match.step for match in MATCHES} - {None, *registry.STEPS} == set()
    table = Path(cause_table.__file__).resolve()
    source = "".join(path.read_text() for path in table.parents[2].rglob("*.py") if path != table)
    checks = {match.check for match in MATCHES if not match.check.endswith(".") and "peers." not in match.check}
    assert {check for check in checks if f'"{check}"' not in source} == set()
