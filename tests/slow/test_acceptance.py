"""acceptance.yml on simulated GPUs, under a real Slurm and a real API server."""

import json

import pytest

from tests.lab import schedulers
from tests.scenarios import watch
from tests.scenarios.rollout import NEXT, NODES, TAG, add_pod, cordoned, slurm, start

pytestmark = pytest.mark.part(name="acceptance")

FIRST, SECOND, THIRD, FOURTH = NODES
PLAYBOOK, VERIFY, RESUME = (f"playbooks/{name}.yml" for name in ("acceptance", "verify", "resume"))
SHORT = {"acceptance_duration": 4, "fabric_duration": 1, "nccl_test_round_timeout": 15}
HELD, IDLE = "drain gpufleet acceptance: ", "idle none"
LOADS = "pgrep -x gpufleet-stress || true"


def accept(site, *arguments, status=0, **settings):
    return site.run(*arguments, playbook=PLAYBOOK, status=status, **SHORT | settings)


def standings(site):
    return {host: node["standing"] for host, node in site.report().items()}


def blamed(site, host):
    """The check and the GPUs' indices of each cause, apart from the hold itself."""
    node = site.report()[host]
    indices = {gpu["pci_address"]: gpu["index"] for gpu in node["facts"]["gpus"]}
    return {
        (item["check"], *(indices[device] for device in item.get("devices", ())))
        for item in node["findings"]
        if item["status"] in ("fail", "unknown") and item["check"] != "acceptance.hold" and "follows_from" not in item
    }


def stored(lab, host, name):
    return json.loads(lab.sh(host, f"cat /var/lib/gpufleet/{name}.json"))


@pytest.fixture(scope="module")
def _cluster(lab, site):
    start(lab, site, *NODES, kubernetes=True)


@pytest.fixture(autouse=True)
def _never_tested(lab, site, _cluster):
    for name in ("acceptance", "report"):
        (site.folder / f"report/{name}.json").unlink(missing_ok=True)
    for host in NODES:
        lab.fault(host, "clear")
        lab.sh(host, "rm -f /var/lib/gpufleet/acceptance.json")
        lab.exec(FIRST, "scontrol", "update", f"NodeName={host}", "State=RESUME")


def test_each_fault_is_named_and_only_its_node_stays_out_until_it_passes(lab, site):
    faults = {
        SECOND: ("stress-slow-gpu", "stress-slow-pair"),
        THIRD: ("stress-wrong-result", "stress-overheats"),
        FOURTH: ("nccl-hang",),
    }
    for host, name in ((host, name) for host, names in faults.items() for name in names):
        lab.fault(host, name)
    accept(site, status=2)
    expected = {
        FIRST: set(),
        SECOND: {("acceptance.compute", 2), ("acceptance.gpu_copy", 4, 5)},
        THIRD: {("stress.products", 3), ("stress.thermal", 6)},
        FOURTH: {("nccl.all_reduce",)},
    }
    assert {host: blamed(site, host) for host in NODES} == expected
    assert {"stress.run", "nccl.all_reduce", "fabric.bandwidth", "cuda.kernel"} <= site.checks(FIRST, "pass")
    assert [slurm(lab, host).startswith(HELD) for host in NODES] == [False, True, True, True]
    assert (slurm(lab, FIRST), "acceptance.compute" in slurm(lab, SECOND)) == (IDLE, True)
    serial = site.report()[SECOND]["facts"]["gpus"][2]["serial"]
    assert serial in (site.folder / f"report/acceptance/{SECOND}.html").read_text()

    for host in faults:
        lab.fault(host, "clear")
    site.run(f"--limit={SECOND},{FOURTH}", playbook=VERIFY, status=2)
    assert [blamed(site, host) for host in (SECOND, FOURTH)] == [expected[SECOND], expected[FOURTH]]
    accept(site, f"--limit={SECOND},{FOURTH}")
    assert standings(site) == {SECOND: "ok", FOURTH: "ok"}
    assert [slurm(lab, host) == IDLE for host in NODES] == [True, True, False, True]


def test_busy_nodes_are_left_alone_and_a_killed_run_is_finished_or_released(lab, site):
    both = {"drain_schedulers": ["slurm", "kubernetes"], "acceptance_duration": 20}
    job = "while [ ! -e /tmp/go ]; do sleep 1; done; echo finished"
    lab.sh(FIRST, f"sbatch --nodelist={FIRST} --output=/var/tmp/job.out --wrap='{job}'")
    schedulers.await_success(lab, FIRST, "test -e /var/tmp/job.out")
    add_pod(lab, "serving", SECOND, "ReplicaSet")
    lab.sh(FIRST, f"scontrol update NodeName={FOURTH} State=DRAIN Reason='bad fan'")
    before = [slurm(lab, host) for host in NODES]

    accept(site, "--check", **both)
    assert {node["standing"] for node in site.report("check").values()} == {"untested"}
    assert ([slurm(lab, host) for host in NODES], cordoned(lab)) == (before, [])

    def kill_under_load(**settings):
        with site.started("--forks=2", playbook=PLAYBOOK, **SHORT | both | settings) as running:
            running.until("Wait for the load")
        assert slurm(lab, THIRD) == f"{HELD}quick test in progress"

    kill_under_load()
    assert [bool(lab.sh(host, LOADS)) for host in NODES] == [False, False, True, True]
    assert (cordoned(lab), set(standings(site).values())) == ([f"node/{THIRD}", f"node/{FOURTH}"], {"untested"})
    began = stored(lab, THIRD, "stress")["started_s"]
    accept(site, **both)
    assert standings(site) == {FIRST: "untested", SECOND: "untested", THIRD: "ok", FOURTH: "ok"}
    assert stored(lab, THIRD, "stress")["started_s"] == began
    assert ([slurm(lab, host) for host in NODES], cordoned(lab)) == (before, [])
    assert schedulers.kubectl(lab, "get", "pods", "--output=name") == "pod/serving"
    lab.sh(FIRST, "touch /tmp/go")
    schedulers.await_success(lab, FIRST, "grep -qx finished /var/tmp/job.out")

    schedulers.await_success(lab, FIRST, f"sinfo --noheader --nodes={FIRST} --format=%t | grep -qx idle")
    kill_under_load(acceptance_duration=600)
    # More nodes than forks.
    assert [bool(lab.sh(host, LOADS)) for host in NODES] == [True, False, True, True]
    site.run(f"--limit={THIRD}", playbook=VERIFY, status=2)
    assert standings(site) == {THIRD: "pending"}
    accept(site, acceptance_release=True, **both)
    # Slurm marks a resumed node with a star until it has heard from it.
    schedulers.await_success(lab, FIRST, "! sinfo --noheader --format=%t | grep -F '*'")
    assert ([slurm(lab, host) for host in NODES], cordoned(lab)) == ([IDLE] * 3 + ["drain bad fan"], [])
    assert [lab.sh(host, LOADS) for host in NODES] == [""] * 4
    assert stored(lab, THIRD, "acceptance")["hold"] is None


def test_a_slow_gpu_keeps_a_node_in_quarantine_and_fails_an_upgrades_gate(lab, site):
    only = f"--limit={THIRD}"
    lab.sh(FIRST, f"scontrol update NodeName={THIRD} State=DRAIN Reason='{watch.QUARANTINE}gpu.xid'")
    lab.fault(THIRD, "stress-slow-gpu")
    site.run(only, playbook=RESUME, status=2, acceptance_before_resume=True, **SHORT)
    assert (blamed(site, THIRD), watch.QUARANTINE in slurm(lab, THIRD)) == ({("acceptance.compute", 2)}, True)

    run = site.run(TAG, only, status=2, acceptance_in_gate=True, **SHORT, **NEXT)
    regressions = site.report()[THIRD]["upgrade"]["regressions"]
    assert (run.standings(), [item["check"] for item in regressions]) == ({"went back": 1}, ["acceptance.compute"])
