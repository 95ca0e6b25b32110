"""gpu_stress through Ansible and SSH, on nodes with eight simulated GPUs."""

import json
import os
import signal

import pytest

from tests.lab.schedulers import await_success

pytestmark = pytest.mark.part(name="stress")

NODES = ("dgx01", "dgx02")
STRESS = "gpufleet.cluster.gpu_stress"
RUNNING = "pgrep -x gpufleet-stress"
LONG = {"duration": 900, "parts": ["bf16"]}


@pytest.fixture(scope="module", autouse=True)
def converged(site):
    site.converged(*NODES)


def playbook(site, *calls):
    """Each node's last result goes to a file on the controller."""
    tasks = [{STRESS: {"summarised": True, **options}, "register": "stress"} for options in calls]
    copy = {"content": "{{ stress | to_json }}", "dest": f"{site.folder}/{{{{ inventory_hostname }}}}.json"}
    tasks.append({"ansible.builtin.copy": copy, "delegate_to": "localhost", "become": False})
    path = site.folder / "stress.yml"
    path.write_text(json.dumps([{"hosts": "gpu_nodes", "become": True, "gather_facts": False, "tasks": tasks}]))
    return str(path)


def result(site, node):
    return json.loads((site.folder / f"{node}.json").read_text())


def raised(found):
    index = {gpu["pci_address"]: gpu["index"] for gpu in found["gpus"]}
    bad = (item for item in found["findings"] if item["status"] != "pass")
    return [(item["check"], item["status"], [index[device] for device in item.get("devices", ())]) for item in bad]


def test_each_fault_shows_on_its_own_gpu_and_the_other_node_passes(lab, site):
    for fault in ("slow-gpu", "wrong-result", "slow-pair", "overheats", "bad-memory"):
        lab.fault("dgx02", f"stress-{fault}")
    site.run(playbook=playbook(site, {"duration": 3, "state": "started"}, {"duration": 3}))
    lab.fault("dgx02", "clear")
    healthy, faulty = (result(site, node) for node in NODES)
    assert (raised(healthy), len(healthy["pairs"])) == ([], 56)
    assert healthy["gpus"][0]["errors"]["nvlink_errors"] == 0
    assert healthy["gpus"][0]["telemetry"]["max_temperature_c"] == 70
    assert faulty["gpus"][0]["checksums"] == healthy["gpus"][5]["checksums"]
    assert raised(faulty) == [
        ("stress.run", "unknown", [6]),
        ("stress.products", "fail", [3]),
        ("stress.memory", "fail", [7]),
        ("stress.thermal", "fail", [6]),
    ]
    usual = healthy["gpus"][0]["figures"]["bf16_tflops"]
    assert [gpu["index"] for gpu in faulty["gpus"] if 0 < gpu["figures"].get("bf16_tflops", 0) < 0.9 * usual] == [2]
    slow = {pair["source"] for pair in faulty["pairs"] if pair["gbytes_per_s"] < healthy["pairs"][0]["gbytes_per_s"]}
    assert slow == {faulty["gpus"][index]["pci_address"] for index in (4, 5)}
    assert [lab.exec(node, "sh", "-c", RUNNING).returncode for node in NODES] == [1, 1]


def test_ctrl_c_stops_every_node_even_one_that_has_no_fork(lab, site):
    with site.started("--forks=1", playbook=playbook(site, {**LONG, "state": "started"}, LONG)) as run:
        run.until("dgx01: GPU stress test")
        lab.sh("dgx02", RUNNING)
        os.kill(run._process.pid, signal.SIGINT)
        run.finish(status=99)
    for node in NODES:
        await_success(lab, node, f"! {RUNNING}")


def test_a_test_outlives_its_controller_is_work_to_the_guard_and_pauses_the_watch(lab, site):
    site.run("--tags=health_watch", "--limit=dgx01", health_watch_enabled=True)
    with site.started("--limit=dgx01", playbook=playbook(site, LONG)):
        await_success(lab, "dgx01", RUNNING)
    pid = lab.sh("dgx01", f"{RUNNING} --oldest")
    watch = json.loads(lab.exec("dgx01", "gpufleet-health", "check", "--json").stdout)
    assert [item["check"] for item in watch["findings"]] == ["watch.paused"]

    tasks = [
        {"gpufleet.cluster.cuda_check": {}, "register": "other"},
        {STRESS: {**LONG, "state": "started"}, "register": "attached"},
        {STRESS: {"state": "stopped"}, "register": "stopped"},
        {
            "ansible.builtin.assert": {
                "that": [
                    "other.findings | map(attribute='status') | unique == ['skip']",
                    f"'gpufleet-stress (pid {pid})' in other.findings[0].found",
                    "attached.state == 'running' and attached.is_resumed",
                    "stopped.state == 'cancelled' and stopped.started == attached.started",
                ]
            }
        },
    ]
    site.play({"tasks": tasks}, "--limit=dgx01")
    assert lab.exec("dgx01", "sh", "-c", RUNNING).returncode == 1
