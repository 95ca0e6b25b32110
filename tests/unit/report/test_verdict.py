"""No node is ok without all its checks."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import UNTESTED, finding
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.driver import checks
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._components import registry
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import text, verdict
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN, RunState
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._settings import loader
from tests.unit import nodes
from tests.unit.report.runs import HEALTHY, whole_run

PLANNED = nodes.planned(
    nodes.converged(), nccl_test_executable="/opt/all_reduce_perf", dcgm_enabled=True, dcgm_diag_level=1
)
HEALTH = {"verify_health", "verify_cuda", "dcgm_diag", "nccl_test_node"}
ROLES = {"preflight", "repositories", "nvidia_driver_packages", "cuda_files", "reboot", "tuning_host", "dcgm_services"}
TEAM = {"nccl_test_survey", "nccl_test_teams", "nccl_test_launch", "nccl_test_team"}
#: What the manual says that each run checks, written here without the declarations' help.
NEEDED = {
    (Mode.SITE, False): HEALTH,
    (Mode.SITE, True): HEALTH | ROLES,
    (Mode.AUDIT, True): {"verify_health"} | ROLES,
    (Mode.VERIFY, False): HEALTH,
    (Mode.RESUME, False): HEALTH,
    (Mode.ALL_REDUCE, False): HEALTH | TEAM,
    (Mode.UPGRADE_FORWARD, False): {"verify_health", "verify_cuda"},
    (Mode.UPGRADE_BACK, False): {"verify_health", "verify_cuda"},
    (Mode.FABRIC, False): {"fabric_ports", "fabric_schedule", "fabric_verdict", "fabric_findings"},
}
MISHAPS = {"left out": None, "failed": {"failed": True}, "unreachable": {"unreachable": True}}
BUSY = {"findings": [finding(UNTESTED, "warn", "not tested")]}

mishaps = st.dictionaries(
    st.sampled_from(sorted(set().union(*NEEDED.values()))) | st.sampled_from(sorted(registry.STEPS)),
    st.sampled_from(sorted(MISHAPS)),
    max_size=2,
)
fates = st.tuples(st.sampled_from(["ran", "ran", "ran", "later batch", "never contacted", "dropped"]), mishaps)
selections = st.sampled_from([{}, {"ansible_run_tags": ["cuda"]}, {"ansible_skip_tags": ["verify"]}])


def judged(runs, **options):
    return verdict.decide(runs, options.pop("active", set(runs)), nodes.TODAY, **options)


def standings(fleet):
    return {node["name"]: node["standing"] for node in fleet.nodes}


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.sampled_from(sorted(NEEDED)), selections, st.dictionaries(st.sampled_from("abc"), fates, min_size=1))
def test_a_node_is_ok_only_if_all_that_it_is_owed_has_answered(kind, tags, hosts):
    runs = {
        host: whole_run(*kind, tags | {f"_{step}_outcome": MISHAPS[how] for step, how in steps.items()}, PLANNED)
        if fate in ("ran", "dropped")
        else RunState(tags, kind[1], kind[0])
        for host, (fate, steps) in hosts.items()
    }
    active = {host for host, (fate, _steps) in hosts.items() if fate != "dropped"}
    fleet = judged(runs, active=active, waiting={host for host in hosts if hosts[host][0] == "later batch"})
    assert set(standings(fleet)) == set(hosts)
    for host, (fate, steps) in hosts.items():
        has_broken = fate in ("dropped", "never contacted") or (fate == "ran" and set(steps.values()) - {"left out"})
        lacks_a_check = fate != "ran" or NEEDED[kind].intersection(steps)
        if has_broken or lacks_a_check:
            assert standings(fleet)[host] != "ok"
        if has_broken or (lacks_a_check and fate == "ran" and not tags):
            assert host in fleet.failing()
        if fate == "ran" and not steps:
            assert (standings(fleet)[host], host in fleet.failing()) == ("ok", False)


@pytest.mark.parametrize("step", ["verify_health", "verify_cuda"])
def test_a_check_that_its_condition_has_skipped_is_no_answer(step):
    fleet = judged({"a": whole_run(Mode.VERIFY, False, {f"_{step}_outcome": {"skipped": True}})})
    assert (standings(fleet), fleet.failing()) == ({"a": "untested"}, ["a"])


def test_tags_that_leave_out_verification_fail_nothing_in_site_yml():
    fleet = judged({"a": whole_run(Mode.SITE, False, {"_verify_health_outcome": None, "ansible_run_tags": ["cuda"]})})
    assert (standings(fleet), fleet.failing()) == ({"a": "untested"}, [])
    assert (text.paragraphs(fleet.shown()), len(fleet.notes())) == ([], 1)


@pytest.mark.parametrize("tags", [{"ansible_skip_tags": ["cudnn"]}, {"ansible_run_tags": ["cuda", "verify"]}])
def test_a_verified_node_is_not_ok_if_the_tags_left_out_a_role_and_that_fails_nothing(tags):
    fleet = judged({"a": whole_run(Mode.SITE, False, {"_cudnn_packages_outcome": None, **tags})})
    assert (standings(fleet), fleet.failing()) == ({"a": "untested"}, [])
    assert standings(judged({"a": whole_run(Mode.SITE, False, tags)})) == {"a": "ok"}


@pytest.mark.parametrize("mode", sorted(set(Mode) - {mode for mode, _is_dry in NEEDED}))
def test_a_run_that_does_not_verify_never_says_ok(mode):
    assert standings(judged({"a": whole_run(mode)})) == {"a": "untested"}


@pytest.mark.parametrize(("mode", "step"), [(Mode.FABRIC, "fabric_findings"), (Mode.ALL_REDUCE, "nccl_test_survey")])
def test_a_test_fails_if_it_has_passed_over_every_node_and_not_if_over_some(mode, step):
    busy = whole_run(mode, False, {f"_{step}_outcome": BUSY}, PLANNED)
    assert judged({"a": busy, "b": busy}).failing() == ["a", "b"]
    assert judged({"a": busy, "b": whole_run(mode, plan=PLANNED)}).failing() == []


@pytest.mark.parametrize(("gpus", "standing"), [([], "failed"), ([{"lost": True, "pci_address": None}], "untested")])
def test_no_waiver_of_nvidia_smi_makes_a_node_ok(gpus, standing):
    waived = loader.load({"verify_waivers": [{"check": "gpu.smi", "reason": "RMA", "expires": "2030-01-01"}]})[0]
    lost = checks._smi({"status": "gpu_lost", "message": "", "gpus": gpus, "unreachable_gpus": []}, outstanding=False)
    health = {**HEALTHY, "findings": [lost], "can_run_cuda": False}
    run = whole_run(Mode.VERIFY, False, {PLAN: {"settings": waived}, "_verify_health_outcome": health})
    assert standings(judged({"a": run})) == {"a": standing}


def test_no_waiver_makes_an_untested_node_ok():
    waived = loader.load({"verify_waivers": [{"check": UNTESTED, "reason": "none", "expires": "2030-01-01"}]})[0]
    run = whole_run(Mode.VERIFY, False, {PLAN: {"settings": waived}, "_verify_cuda_outcome": None})
    assert standings(judged({"a": run})) == {"a": "untested"}
