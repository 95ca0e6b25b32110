"""The audit and verification of converged nodes that have drifted or are sick."""

import functools
import time
from collections import Counter

import pytest

from tests.scenarios import faults

pytestmark = pytest.mark.part(name="audit")

AUDIT, VERIFY = "playbooks/audit.yml", "playbooks/verify.yml"
NODES = ("dgx01", "dgx02", "dgx03")

#: Unrelated faults, for each node.
DRIFT = {
    "dgx02": (
        *("hold-lifted", "repository-removed", "nccl-replaced", "cuda-off-path", "fabric-manager-stopped", "cdi-stale"),
        *("power-limit-lowered", "memlock-file-removed", "opensm-stopped"),
    ),
    "dgx03": (
        *("pins-removed", "updates-unguarded", "cudnn-removed", "nccl-conf-edited", "nouveau-unblocked"),
        *("docker-runtime-removed", "numa-balancing-on", "gpu-link-removed", "share-unmounted"),
    ),
}
HEALTH = {
    "dgx02": (
        *("ecc-errors", "reset-pending", "gpu-hot", "xid-application", "gpu-narrow-link", "nvlink-down", "port-down"),
        *("port-errors", "firmware-differs", "cudnn-shadowed"),
    ),
    "dgx03": (
        *("row-remap-pending", "power-brake", "xid-fatal", "sxid-fatal", "gpu-slow-link", "adapter-narrow-link"),
        *("vbios-differs", "port-degraded", "port-flapping", "numa-unset", "acs-redirect"),
    ),
}


def raised(node):
    return [item for item in node["findings"] if item["status"] in ("fail", "unknown", "warn")]


def names(node, check, words):
    found = (item for item in raised(node) if item["check"] == check and item["remedy"])
    return any(words in " ".join(item[key] for key in ("subject", "expected", "found", "remedy")) for item in found)


def break_nodes(lab, broken):
    for node, table in broken.items():
        for name in table:
            lab.fault(node, name)


def assert_caught(report, broken):
    assert {node: faults.mismatches(report[node], names) for node, names in broken.items()} == {
        node: [] for node in broken
    }
    assert raised(report["dgx01"]) == []


def state(lab, site):
    """Files, which include dpkg's database, and what no file shows: processes of services, mounts and modules."""
    live = (
        "systemctl show --property=Id,ActiveState,InvocationID '*.service' '*.mount' | grep -vA2 -e '^$' | sort;"
        "cat /proc/1/mountinfo /proc/modules /proc/sys/kernel/numa_balancing; ls /dev /var/run/cdi"
    )
    found = Counter()
    for node in NODES:
        lines = (*site.files(node), *lab.sh(node, live).splitlines(), f"{lab.reloads(node)} reloads")
        found.update(f"{node}: {line}" for line in lines)
    return found


def test_drift_is_caught_with_no_repository_and_no_change_and_repaired_as_check_mode_says(lab, site):
    site.converged(*NODES)
    run = functools.partial(site.run, gpu_settings_power_limit="max")
    run("--tags=gpu_settings")
    break_nodes(lab, DRIFT)
    before, drifted = state(lab, site), f"--limit={','.join(DRIFT)}"
    lab.stop_mirror()
    run(playbook=AUDIT, status=2)
    lab.start_mirror()
    assert_caught(site.report(), DRIFT)
    foreseen = run(drifted, "--check", "--diff")
    after = state(lab, site)
    assert not (differences := sorted((after - before) + (before - after))), "\n".join(differences)
    assert run(drifted).changed_tasks() == foreseen.changed_tasks()

    assert run(drifted, playbook=AUDIT).standings() == {"ok": 2}
    assert {name: raised(node) for name, node in site.report().items()} == {name: [] for name in DRIFT}
    passed = site.checks("dgx03", "pass")
    assert {"drift", "gpu.xid", "rdma.errors", "host.memlock", "nfs.mount", "container.cdi"} <= passed
    assert "cuda.kernel" not in passed


def test_libraries_that_moved_under_the_driver_are_explained_and_put_back_without_a_reboot(lab, site):
    """On the node that has the exports, which drift too."""
    site.converged("dgx01")
    before = site.packages("dgx01"), site.boot_id("dgx01")
    break_nodes(lab, {"dgx01": ("libraries-upgraded", "export-async")})
    found = site.run(playbook=AUDIT, status=2).findings("FAIL", "dgx01")
    assert "the loaded module is 580.178.04 and the libraries are 580.196.07, changed by unattended-upgrade" in found
    assert "A reboot will not fix this" in found
    node = site.report()["dgx01"]
    assert names(node, "driver.loaded", "changed by unattended-upgrade")
    assert names(node, "drift.nvidia_driver", "580.196.07")
    assert names(node, "drift.nfs_server", "async")

    foreseen = site.run("--check", "--diff")
    assert "-libnvidia-compute-580 580.196.07" in foreseen.output
    assert (foreseen.findings("PENDING", "dgx01"), foreseen.standings()) == ("", {"with drift": 1})
    repair = site.run()
    assert (repair.standings(), repair.changed_tasks()) == ({"ok": 1}, foreseen.changed_tasks())
    assert (site.packages("dgx01"), site.boot_id("dgx01")) == before
    assert site.run(playbook=AUDIT).standings() == {"ok": 1}


def test_sick_hardware_is_caught_on_a_busy_cluster(lab, site):
    site.converged(*NODES)
    for node in NODES:
        lab.fault(node, "gpu-job")
    break_nodes(lab, HEALTH)
    site.run(playbook=AUDIT, status=2)
    assert_caught(site.report(), HEALTH)
    assert "peers" in site.checks("dgx01", "pass")
    assert "no CUDA kernel was run" in site.run("--limit=dgx01", playbook=VERIFY).output


def test_verify_runs_a_kernel_on_idle_nodes_and_a_waiver_lets_one_pass(lab, site):
    site.converged(*NODES)
    waiver = {"check": "cuda.kernel", "subject": "GPU 3", "reason": "RMA is open", "expires": "2999-01-01"}
    for node in NODES[1:]:
        lab.fault(node, "cuda-wrong-result")
    run = site.run(playbook=VERIFY, status=2, hosts={"dgx02": {"verify_waivers": [waiver]}})
    assert site.checks("dgx03", "fail") == {"cuda.kernel"}
    assert "elements wrong" in run.findings("FAIL", "dgx03")
    assert "RMA is open" in run.findings("WAIVED", "dgx02")
    assert run.standings() == {"ok": 2, "failed": 1}
    assert site.run("--limit=dgx03", playbook=VERIFY, verify_active=False).standings() == {"not fully tested": 1}
    assert site.checks("dgx03", "fail") == {"cuda.kernel"}


def test_sick_nodes_fail_the_verification_of_site_yml_even_in_check_mode(lab, site):
    sick = {
        "dgx01": ("gpu-lost", "FAIL", "gpu_lost"),
        "dgx02": ("smi-hang", "UNKNOWN", "timeout"),
        "dgx03": ("fabric-stuck", "FAIL", "never joined"),
    }
    site.converged(*NODES)
    for node, (fault, _label, _words) in sick.items():
        lab.fault(node, fault)
    hosts = {"dgx02": {"verify_smi_timeout": 3}}
    run = site.run("--check", "--tags=verify", status=2, hosts=hosts, verify_fabric_timeout=1)
    assert [node for node, (_fault, label, words) in sick.items() if words not in run.findings(label, node)] == []
    assert "ok" not in run.standings()


def test_a_hung_nvidia_smi_a_dead_server_and_a_silent_node_together_are_all_reported(lab, site):
    site.converged(*NODES)
    for node, fault in zip(NODES, ("nfs-server-hangs", "smi-hang", "unreachable"), strict=True):
        lab.fault(node, fault)
    started = time.monotonic()
    site.run(playbook=AUDIT, status=2, verify_smi_timeout=5, nfs_client_timeout=3)
    assert time.monotonic() - started < 300
    report = site.report()
    assert names(report["dgx02"], "gpu.smi", "timeout")
    assert names(report["dgx02"], "nfs.mount", "did not answer")
    assert report["dgx03"]["standing"] == "unreachable"
    site.run("--limit=dgx03", playbook=AUDIT, status=2)
    assert [node["standing"] for node in site.report().values()] == ["unreachable"]


def test_a_bare_node_is_audited_without_an_error_and_left_as_it_was(lab, site):
    lab.up(nodes=1)
    before = site.files("dgx01")
    site.run(playbook=AUDIT, status=2)
    checks = site.checks("dgx01", "fail", "unknown", "warn")
    assert {"drift.nvidia_driver", "drift.repositories", "driver.installed"} <= checks and "error" not in checks
    assert site.files("dgx01") == before
