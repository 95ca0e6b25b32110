"""Schedulers outside PATH, under another name than the host's. The drain and the reboot must find the same."""

import base64
import json
import socket
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import runner
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._drain import kubernetes, local, presence
from ansible_collections.gpufleet.cluster.plugins.module_utils._guard import local as guard
from ansible_collections.gpufleet.cluster.plugins.module_utils._guard import schedulers
from ansible_collections.gpufleet.cluster.plugins.module_utils._guard.model import Act
from ansible_collections.gpufleet.cluster.plugins.module_utils._kubernetes import kubectl, kubelet
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import slurm
from tests.unit.guard.machine import ALICE, ROOT
from tests.unit.upgrade.test_drain import order

HOST = "n1.site.example"
#: It knows one node, which is drained. As the real one, it matches a given host only with the whole of its name.
SCONTROL = """case "$*" in
"show aliases") echo {alias} ;;
"--all show node {node}") [ "$SLURM_CONF" = "{config}" ] && printf 'NodeName={node}\\n   State=IDLE+DRAIN\\n' ;;
"show aliases "* | "show config") ;;
*) exit 1 ;;
esac"""
KUBECTL = """case "$*" in
"--kubeconfig={config} get node {node} "*) echo '{{"metadata": {{}}, "spec": {{"unschedulable": true}}}}' ;;
"--kubeconfig={config} get pods "*"={node} "*) echo '{{"items": []}}' ;;
*) exit 1 ;;
esac"""


@pytest.fixture(autouse=True)
def node(machine, monkeypatch):
    """No scheduler's command or login of this machine's own can be reached from it."""
    (machine.root / "path").mkdir()
    for name in ("cat", "env"):
        (machine.root / "path" / name).symlink_to(runner.which(name))
    monkeypatch.setattr(runner, "_search_path", lambda: str(machine.root / "path"))
    monkeypatch.setattr(slurm, "run", runner.run)
    monkeypatch.setattr(socket, "gethostname", lambda: HOST)
    monkeypatch.setattr(presence.systemd, "is_running", lambda: False)
    monkeypatch.setattr(kubectl, "KUBECONFIGS", [])
    monkeypatch.setattr(kubectl, "PROGRAMS", [("k3s", "kubectl")], raising=False)
    monkeypatch.setattr(kubelet, "KUBECONFIGS", [str(machine.root / "agent/kubelet.kubeconfig")])
    monkeypatch.delenv("SLURM_CONF", raising=False)


def program(machine, path, script=""):
    machine.write(path, f"#!/bin/sh\n{script}\n")
    (machine.root / path).chmod(0o755)


def daemon(machine, path, *arguments, name=None, uid=ROOT, root="/", environment=""):
    machine.start(70, name or path.rpartition("/")[2], uid)
    machine.write("proc/70/cmdline", "\0".join(["started", *arguments, ""]))
    machine.write("proc/70/environ", environment)
    (machine.root / "proc/70/exe").symlink_to(f"{machine.root / path} (deleted)")
    (machine.root / "proc/70/root").symlink_to(root)


def install_slurm(machine, node, alias="", config=""):
    program(machine, "opt/slurm/bin/scontrol", SCONTROL.format(node=node, alias=alias, config=config))
    program(machine, "opt/slurm/bin/squeue")


def drain(scheduler="auto", **params):
    return local.converge("drained", [scheduler], order(**params), Changes(False))


@pytest.mark.parametrize(
    ("name", "alias", "arguments"),
    [
        ("n1", "n1", ["--systemd"]),
        (HOST, HOST, []),
        (HOST, "", ["-Z", "--conf", "Feature=gpu"]),
        ("gpu-dy-p5-1", "", ["-D", "-s", "-N", "gpu-dy-p5-1"]),
        ("gpu7", "n1", ["-DNgpu7"]),
    ],
)
def test_slurm_is_found_beside_slurmd_under_the_name_that_slurmd_has(machine, name, alias, arguments):
    install_slurm(machine, name, alias)
    daemon(machine, "opt/slurm/sbin/slurmd", *arguments)
    assert not guard.who_is_hurt(Act.REBOOT) and drain()["blockers"] == []


@pytest.mark.parametrize("by_flag", [True, False])
def test_slurms_commands_read_the_file_that_slurmd_reads(machine, by_flag):
    config = str(machine.root / "slurm.conf")
    machine.write(config)
    install_slurm(machine, "n1", "n1", config)
    arguments, environment = (["-f", config], "") if by_flag else ([], f"A=b\0SLURM_CONF={config}\0")
    daemon(machine, "opt/slurm/sbin/slurmd", *arguments, environment=environment)
    assert not guard.who_is_hurt(Act.REBOOT) and drain()["blockers"] == []


def test_a_slurmd_that_is_down_is_found_by_its_unit(machine):
    install_slurm(machine, "gpu7")
    machine.write("options", "SLURMD_OPTIONS='-N gpu7'\n")
    start = f"ExecStart={machine.root}/opt/slurm/sbin/slurmd -D $SLURMD_OPTIONS"
    machine.write("units/slurmd.service", f"EnvironmentFile=-{machine.root}/options\n{start}\n")
    assert drain("slurm")["blockers"] == []


@pytest.mark.parametrize("whose", ["a user's", "a container's"])
def test_nothing_is_run_from_beside_a_slurmd_that_is_not_the_nodes_own(machine, whose):
    install_slurm(machine, "n1", "n1")
    daemon(machine, "opt/slurm/sbin/slurmd", **({"uid": ALICE + 7} if whose == "a user's" else {"root": machine.root}))
    assert "silent_scheduler" in guard.who_is_hurt(Act.REBOOT).kinds
    with pytest.raises(GpufleetError) as error:
        drain()
    assert "drain_schedulers" not in error.value.remedy


def test_a_reboot_asks_under_the_names_of_the_inventory(machine):
    install_slurm(machine, "gpu7", "n1")
    daemon(machine, "opt/slurm/sbin/slurmd")
    assert [reason.kind for reason in guard.survey(True)] == ["silent_scheduler"]
    assert guard.survey(True, schedulers.Names(slurm="gpu7")) == []
    with pytest.raises(GpufleetError):
        guard.survey(True, schedulers.Names(slurm="gpu[1-9]"))


def assert_drained_in_kubernetes():
    assert not guard.who_is_hurt(Act.REBOOT)
    assert kubernetes.converge("drained", None, order(name=drain()["hostname"]), Changes(False))["blockers"] == []


def test_rke2s_kubectl_login_and_node_name_are_found_by_its_kubelet(machine):
    config = machine.root / "rke2/agent/kubelet.kubeconfig"
    machine.write(config)
    program(machine, "rke2/bin/kubectl", KUBECTL.format(config=config, node="gpu7"))
    daemon(machine, "rke2/bin/kubelet", "--hostname-override=GPU7", f"--kubeconfig={config}")
    assert_drained_in_kubernetes()


@pytest.mark.parametrize("is_embedded", [True, False])
def test_k3s_has_its_own_kubectl_and_the_nodes_name_only_in_a_certificate(machine, is_embedded):
    config, certificate = machine.root / "agent/kubelet.kubeconfig", machine.root / "kubelet.crt"
    subject = ("-subj", "/O=system:nodes/CN=system:node:gpu7.example/OU=more", "-keyout", machine.root / "key")
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *subject, "-out", certificate], check=True
    )
    data = base64.b64encode(certificate.read_bytes()).decode()
    machine.write(
        config,
        f"    client-certificate-data: {data}" if is_embedded else json.dumps({"client-certificate": "../kubelet.crt"}),
    )
    program(machine, "path/k3s", "shift\n" + KUBECTL.format(config=config, node="gpu7.example"))
    daemon(machine, "path/k3s", name="k3s-agent")
    assert_drained_in_kubernetes()


def test_any_kubeconfig_without_a_nodes_certificate_leaves_the_host_name(machine):
    @given(st.sampled_from(["client-certificate-data: ", "client-certificate: ", ""]), st.text())
    def check(key, value):
        machine.write("agent/kubelet.kubeconfig", key + value)
        assert kubelet.node_name() == HOST

    check()
