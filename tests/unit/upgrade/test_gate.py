import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding, pending
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._rollout import gate
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN, RunState
from tests.unit.nodes import TODAY, converged, planned

RAN = finding("cuda.kernel", "pass", "GPUs")
HOT = finding("gpu.temperature", "fail", "GPU 1", found="88 C")
SEVEN = finding("gpu.count", "fail", "GPU count", "8", "7 on the PCI bus")
MISMATCH = finding("driver.loaded", "fail", "loaded driver", found="two versions")


def regressions(before, after, kernels=(RAN,), waivers=(), **outcomes):
    variables = {
        f"_{name}_outcome": {"findings": list(found)}
        for name, found in {"verify_health": after, "verify_cuda": kernels, **outcomes}.items()
    }
    run = RunState({PLAN: planned(converged(), verify_waivers=list(waivers)), **variables})
    return [item["check"] for item in gate.regressions(run, before, TODAY, is_rollback=False)]


@pytest.mark.parametrize(
    ("before", "after", "fails"),
    [
        ([], [HOT], True),
        ([HOT], [HOT | {"found": "89 C"}], False),
        ([HOT], [HOT | {"subject": "GPU 2"}], True),
        ([SEVEN], [SEVEN], False),
        ([SEVEN], [SEVEN | {"found": "in other words"}], False),
        ([SEVEN], [SEVEN | {"status": "unknown"}], True),
        ([MISMATCH], [MISMATCH], True),
        ([], [HOT | {"status": "warn"}], False),
        ([], [HOT | {"status": "unknown"}], True),
    ],
)
def test_a_node_may_be_no_worse_than_it_was(before, after, fails):
    assert bool(regressions(before, after)) == fails


def test_a_waiver_holds_at_the_gate():
    assert regressions([], [HOT], waivers=[{"check": HOT["check"], "reason": "known", "expires": "2999-01-01"}]) == []


@pytest.mark.parametrize("kernels", [[], [finding("cuda.kernel", "skip", "GPUs", found="the GPUs are in use")]])
def test_a_kernel_that_was_not_run_has_not_passed(kernels):
    assert regressions([], [], kernels) == ["cuda.kernel"]


def test_a_reboot_that_was_put_off_fails_and_another_roles_pending_work_does_not():
    assert regressions([], [], reboot=[pending("reboot", "", "", "")]) == ["pending"]
    assert regressions([], [], nfs_client_mounts=[pending("nfs_client", "", "", "")]) == []


def test_what_was_wrong_before_does_not_excuse_every_gpu():
    hung = finding("cuda.kernel", "unknown", "GPU 0", found="no answer")
    assert regressions([hung], [], [hung]) == ["cuda.kernel"]


@pytest.mark.parametrize(("booted", "fails"), [("6.8.0-94-generic", False), ("6.8.0-90-generic", True)])
def test_the_new_kernel_must_be_the_one_that_runs(booted, fails):
    variables = {PLAN: planned(converged()), "_upgrade_kernel_choice_outcome": {"release": "6.8.0-94-generic"}}
    variables |= {"_verify_health_outcome": {"facts": {"kernel": booted}}, "_verify_cuda_outcome": {"findings": [RAN]}}
    assert bool(gate.regressions(RunState(variables), [], TODAY, is_rollback=False)) == fails


SLOW = finding("acceptance.compute", "fail", "GPU 2")
WAIVER = {"check": SLOW["check"], "reason": "known", "expires": "2999-01-01"}


@pytest.mark.parametrize(
    ("settings", "outcomes", "failed"),
    [
        ({"acceptance_in_gate": False}, {}, []),
        ({}, {}, ["untested"]),
        ({}, {"findings": [SLOW | {"status": "warn"}]}, []),
        ({}, {"findings": [SLOW]}, [SLOW["check"]]),
        ({"verify_waivers": [WAIVER]}, {"findings": [SLOW]}, []),
        ({}, {"findings": [], "stress": [finding("stress.products", "fail", "GPU 3")]}, ["stress.products"]),
        ({}, {"findings": [], "retest": [finding("stress.run", "unknown", "GPUs")]}, ["stress.run"]),
    ],
)
def test_a_load_that_is_asked_for_must_have_run_and_passed(settings, outcomes, failed):
    variables = {f"_acceptance_{name}_outcome": {"findings": found} for name, found in outcomes.items()}
    plan = planned(converged(), **{"acceptance_in_gate": True, **settings})
    run = RunState({PLAN: plan, "_verify_cuda_outcome": {"findings": [RAN], "gpus": [{"ok": True}]}, **variables})
    assert [item["check"] for item in gate.regressions(run, [SLOW], TODAY, is_rollback=False)] == failed
