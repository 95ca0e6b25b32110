"""What users meet, with the real PyTorch and a real kube-apiserver, and stand-ins for DCGM and nccl-tests."""

import json
import re
from types import SimpleNamespace

import pytest
import yaml

from tests.lab import schedulers, wheels

pytestmark = pytest.mark.part(name="workloads")

NODES = ("dgx01", "dgx02")
ROLES = "--tags=dcgm,frameworks,user_containers,spark_gpu,k8s_device_plugin"
TORCH = "2.13.0"
WISHES = {
    "dcgm_exporter": True,
    "dcgm_diag_level": 1,
    "frameworks_environments": {"train": {"pytorch": TORCH, "cuda": "cpu"}},
    **wheels.INDEXES,
    "frameworks_all_reduce_mib": 8,
    "user_containers_launcher": True,
    "spark_gpu_home": "/opt/spark",
    "k8s_device_plugin_state": "present",
    "k8s_device_plugin_image": f"registry.example/nvidia/k8s-device-plugin@sha256:{'0' * 64}",
    "k8s_device_plugin_timeout": 2,
    "nccl_settings": {"NCCL_IB_HCA": "auto", "NCCL_SOCKET_IFNAME": "auto", "NCCL_DEBUG": "WARN"},
    "nccl_test_executable": "/opt/all_reduce_perf",
    "nccl_test_mpirun": "/opt/mpirun --tag 'a b'",
}
#: Its figures are made up. As mpirun, it stands for all 16 ranks.
PERF = """#!/bin/sh
echo "$NCCL_IB_HCA $NCCL_SOCKET_IFNAME $*" > $0.call
echo '#   size count type redop root time algbw busbw #wrong time algbw busbw #wrong'
echo "1073741824 268435456 float sum -1 4000.1 268.4 469.7 $(cat $0.wrong 2>/dev/null || echo 0) 4000.1 268.4 469.7 0"
echo '# Out of bounds values : 0 OK'
"""


def offers(lab, node, count):
    status = {"status": {"capacity": {"nvidia.com/gpu": "8"}, "allocatable": {"nvidia.com/gpu": str(count)}}}
    schedulers.kubectl(lab, "patch", "node", node, "--subresource=status", "--type=merge", "-p", json.dumps(status))


@pytest.fixture(scope="module", autouse=True)
def first(lab, site):
    """Bare nodes are locked, checked and converged. A test leaves them converged."""
    lab.up()
    wheels.publish(lab, sorted(wheels.download(f"torch=={TORCH}+cpu", "pip==25.3", "wheel").iterdir()))
    for node in NODES:
        lab.sh(node, "mkdir -p /opt/spark/conf")
        for name in ("all_reduce_perf", "mpirun"):
            lab.exec(node, "install", "/dev/stdin", f"/opt/{name}", stdin=PERF)
    schedulers.start_kubernetes(lab)
    for node in NODES:
        offers(lab, node, 8)
    before = site.files("dgx02")
    site.run(playbook="playbooks/lock.yml", **WISHES)
    site.run("--check", **WISHES)
    planned = {item["check"] for item in site.report("check")["dgx02"]["findings"]}
    traces = site.files("dgx02") ^ before, schedulers.kubectl(lab, "get", "daemonsets", "-A", "-oname")
    run = site.run(**WISHES)
    yield SimpleNamespace(planned=planned, traces_of_check=traces, run=run, passed=site.checks("dgx02", "pass"))
    site.lock_file.unlink()


@pytest.fixture
def drifted(lab):
    """dgx02 lacks something of each role."""
    [sympy] = lab.sh("dgx02", "ls -d /opt/gpufleet/envs/train/lib/*/site-packages/sympy-*").split()
    paths = f"/usr/local/bin/gpu-run /opt/spark/conf/spark-defaults.conf {sympy}"
    lab.sh("dgx02", f"systemctl stop nvidia-dcgm-exporter; tar -cPf /root/drift.tar --remove-files {paths}")
    yield
    lab.sh("dgx02", "tar -xPf /root/drift.tar; systemctl start nvidia-dcgm-exporter")


def test_bare_nodes_are_locked_and_check_mode_lists_the_work_without_doing_any(site, first):
    [target] = yaml.safe_load(site.lock_file.read_text())["targets"].values()
    assert {"torch", "sympy", "pip"} <= {item["name"] for item in target["environments"][0]["files"]}
    assert target["sets"]["dcgm"][0]["packages"]["datacenter-gpu-manager-4-proprietary"]["version"] == "1:4.5.3-1"
    assert "python3-pip-whl" in target["dependencies"]
    roles = ("dcgm", "frameworks", "user_containers", "spark_gpu", "k8s_device_plugin")
    assert {f"drift.{role}" for role in roles} <= first.planned
    assert first.traces_of_check == (set(), "")


def test_site_brings_it_all_and_a_second_run_changes_and_fetches_nothing(lab, site, first):
    assert first.run.standings() == {"ok": 2}
    assert {"dcgm.diag", "frameworks.check", "nccl.all_reduce", "kubernetes.gpus"} <= first.passed
    assert set(site.packages("dgx02", "datacenter")) <= site.held("dgx02")
    assert '"DCGM_REMOTE_HOSTENGINE_INFO": "localhost:5555"' in lab.sh("dgx02", "cat /run/lab/dcgm-exporter.json")
    assert {"NCCL_SOCKET_IFNAME==eth0", "NCCL_DEBUG=WARN"} <= set(lab.sh("dgx02", "cat /etc/nccl.conf").splitlines())
    assert json.loads(lab.sh("dgx02", "/opt/spark/conf/gpufleet-gpus.sh"))["addresses"] == list("01234567")
    as_a_user = "setpriv --reuid=4321 /opt/gpufleet/envs/train/bin/python -c 'import torch; print(torch.__version__)'"
    assert lab.sh("dgx02", as_a_user) == f"{TORCH}+cpu"
    assert "Kerberos ticket" in " ".join(lab.sh("dgx02", "gpu-run --help").split())
    before = lab.requests(), lab.reloads("dgx02")
    again = site.run(ROLES, **WISHES)
    assert ([again.changed(node) for node in NODES], lab.requests(), lab.reloads("dgx02")) == ([0, 0], *before)


def test_pytorch_sums_across_both_nodes_even_with_one_fork_and_wrong_values_fail_the_team(lab, site):
    lab.sh("dgx01", "echo 5 > /opt/mpirun.wrong")
    run = site.run("--forks=1", playbook="playbooks/all_reduce.yml", status=2, **WISHES)
    lab.sh("dgx01", "rm /opt/mpirun.wrong")
    assert all("wrong values" in run.findings("FAIL", node) for node in NODES)
    assert re.search(
        r"--tag a b .* : -H \S+:8 -np 8 env .*NCCL_IB_HCA==mlx5_0:1,", lab.sh("dgx01", "cat /opt/mpirun.call")
    )
    figures = json.loads((site.folder / "report/report.json").read_text())["bandwidth"]["all_reduces"]["dgx02"]
    # The report keeps a failed test until it is repeated, which the next tests would see.
    (site.folder / "report/report.json").unlink()
    assert {name: (item["ranks"], item["status"]) for name, item in figures.items()} == {
        "libnccl, one node": (8, "pass"),
        "libnccl, two nodes": (16, "pass"),
        "nccl-tests, one node": (8, "pass"),
        "nccl-tests, several nodes": (16, "fail"),
        "torchrun (gloo)": (2, "pass"),
    }
    assert figures["torchrun (gloo)"]["bus_gbytes_per_s"] > 0


def test_the_audit_names_drift_in_each_role_and_a_node_with_seven_gpus(lab, site, drifted):
    offers(lab, "dgx02", 7)
    run = site.run(playbook="playbooks/audit.yml", status=2, **WISHES)
    offers(lab, "dgx02", 8)
    assert "offers 7 of 8 GPUs; the plugin has marked a GPU unhealthy" in run.findings("FAIL", "dgx02")
    failed = {node: site.checks(node, "fail") for node in NODES}
    roles = ("dcgm", "frameworks", "user_containers", "spark_gpu")
    assert failed == {"dgx01": set(), "dgx02": {"kubernetes.gpus", *(f"drift.{role}" for role in roles)}}


def test_under_a_job_no_environment_is_replaced_and_no_test_takes_a_gpu(lab, site, drifted):
    lab.fault("dgx02", "gpu-job")
    run = site.run(f"{ROLES},verify", "--limit=dgx02", **WISHES)
    lab.fault("dgx02", "gpu-job-end")
    assert "build the environment train" in run.findings("PENDING", "dgx02")
    statuses = {item["check"]: item["status"] for item in site.report()["dgx02"]["findings"]}
    assert (statuses["dcgm.diag"], statuses["nccl.all_reduce"]) == ("skip", "skip")
