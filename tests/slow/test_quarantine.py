"""On eight nodes with the real Slurm, and with no playbook running: each fault of the hardware, and the breaker."""

import time

import pytest

from tests.scenarios import faults
from tests.scenarios.watch import DRAIN, QUARANTINE, TAG, ask, drains, lift, raised, seconds_until, start

pytestmark = pytest.mark.part(name="quarantine")

NODES = [f"dgx{number:02}" for number in range(1, 9)]
LIMIT_S = 150
#: It converges in half the time.
DRIVER_ONLY = {"cuda_versions": [], "container_toolkit_version": "none", "nfs_client_mounts": []}
#: One fault for each node. `clear` ends those of the first round, and only a boot some of the others.
ROUNDS = (
    (
        "ecc-errors",
        "row-remap-pending",
        "reset-pending",
        "sxid-fatal",
        "gpu-lost",
        "power-brake",
        "gpu-hot",
        "smi-hang",
    ),
    (
        *("gpu-narrow-link", "gpu-slow-link", "adapter-narrow-link", "nvlink-down", "fabric-stuck"),
        *("port-down", "port-degraded", "port-errors"),
    ),
)


@pytest.fixture(scope="module")
def watched(lab, site):
    start(lab, site, *NODES, stack=DRIVER_ONLY, **DRAIN)


def test_one_fault_on_all_nodes_at_once_stops_at_the_breaker(lab, site, watched):
    line = "[ 9000.000000] NVRM: Xid (PCI:0000:1b:00): 79, GPU has fallen off the bus."
    moment = int(time.time()) + 6
    for node in NODES:
        script = f'until [ $(date +%s) -ge {moment} ]; do sleep 0.05; done; echo "{line}" >>/run/lab/dmesg'
        lab.sh(node, f"systemd-run --quiet sh -c '{script}'")
    seconds_until(lambda: all(ask(lab, node)["cause"] for node in NODES), 60)
    answers = {node: ask(lab, node, "check") for node in NODES}
    stopped = {node for node, answer in answers.items() if "watch.breaker" in raised(answer, "warn")}
    assert (len(drains(lab)), stopped) == (4, set(NODES) - set(drains(lab)))
    lift(lab, *sorted(stopped), *drains(lab))
    assert drains(lab) == {}
    site.run(TAG, **DRIVER_ONLY, **DRAIN, health_watch_breaker_percent=100)


def drained_for(lab, checks, began):
    """Each node must be drained in time, for its own check."""
    took_s = {}
    while set(took_s) != set(checks) and time.monotonic() < max(began.values()) + LIMIT_S:
        took_s = {node: time.monotonic() - began[node] for node in drains(lab) if node in checks} | took_s
        time.sleep(1)
    print({checks[node]: round(seconds) for node, seconds in took_s.items()}, drains(lab))
    reasons = {node: reason.removeprefix(QUARANTINE).partition(":")[0] for node, reason in drains(lab).items()}
    assert {node: reasons.get(node) for node in checks} == checks
    assert max(took_s.values()) <= LIMIT_S


@pytest.mark.parametrize("names", ROUNDS, ids=["GPUs", "links"])
def test_each_fault_of_the_hardware_drains_its_node_in_time(lab, watched, names):
    began = {}
    for node, name in zip(NODES, names, strict=True):
        began[node] = time.monotonic()
        lab.fault(node, name)
    try:
        drained_for(lab, {node: faults.LEADS[name][0] for node, name in zip(NODES, names, strict=True)}, began)
        assert all(int(lab.exec(node, "pgrep", "--count", "--full", "nvidia-smi").stdout) <= 1 for node in NODES)
    finally:
        lift(lab, *NODES)


def test_so_do_a_fabric_manager_that_has_died_and_gpus_that_have_left_the_bus(lab, watched):
    lab.fault("dgx03", "gpu-off-bus")
    began = dict.fromkeys(("dgx03", "dgx04", "dgx05"), time.monotonic())
    lab.sh("dgx04", "systemctl kill --signal=KILL nvidia-fabricmanager")
    lab.fault("dgx05", "no-gpu")
    lab.reboot("dgx03")
    # Slurm itself takes a node that has rebooted unasked for down, unless it has ReturnToService=2.
    lab.exec("dgx03", "sh", "-c", "sleep 5; scontrol update NodeName=dgx03 State=RESUME")
    drained_for(lab, {"dgx03": "gpu.count", "dgx04": "service", "dgx05": "gpu.count"}, began)
