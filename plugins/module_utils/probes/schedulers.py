"""Whether Slurm or Kubernetes knows this node, and whether it has been drained."""

from __future__ import annotations

import json
import socket
from dataclasses import dataclass

from ..drain import slurm
from ..files import peek
from ..kubernetes.kubectl import is_workload
from ..runner import run
from .workloads import processes

_TIMEOUT_S = 20
KUBELETS = ("kubelet", "k3s-agent", "k3s-server", "kubelite")
_KUBECONFIG = "/etc/kubernetes/kubelet.conf"
_CONTROL_PLANE = {"slurmctld": "a Slurm controller", "kube-apiserver": "a Kubernetes control plane"}


@dataclass(frozen=True)
class Scheduler:
    name: str
    #: None where the scheduler could not be asked.
    drained: bool | None
    state: str


def probe() -> list[Scheduler]:
    running = {process.name for process in processes()}
    # The full name may need a slow lookup, and both schedulers use the kernel's by default.
    host = socket.gethostname()
    found = []
    if "slurmd" in running:
        found.append(parse_slurm(run(["scontrol", "show", "node", slurm.own_name()], _TIMEOUT_S).stdout))
    if running.intersection(KUBELETS):
        found.append(parse_kubernetes(_kubectl("node", host.lower()), _kubectl_pods(host.lower())))
    return found


def shared_services() -> list[str]:
    """What the node serves to others, whether or not the inventory says so."""
    running = {process.name for process in processes()}
    found = [role for name, role in _CONTROL_PLANE.items() if name in running]
    return [*found, "an NFS server"] if peek("/var/lib/nfs/etab") else found


def _kubectl(*arguments: str) -> str:
    return run(["kubectl", "--kubeconfig", _KUBECONFIG, "get", *arguments, "--output=json"], _TIMEOUT_S).stdout


def _kubectl_pods(host: str) -> str:
    return _kubectl("pods", "--all-namespaces", f"--field-selector=spec.nodeName={host}")


def parse_slurm(text: str) -> Scheduler:
    """Drained means both closed to new jobs and empty: a node that is ALLOCATED+DRAIN is still draining."""
    state = slurm.parse_state(text)
    if not state:
        return Scheduler("Slurm", None, "scontrol did not answer for this node")
    return Scheduler(
        "Slurm", state.is_closed and state.is_empty and state.words[0] in ("IDLE", "DOWN"), "+".join(state.words)
    )


def parse_kubernetes(node: str, pods: str) -> Scheduler:
    """Drained means cordoned, with no pod left that `kubectl drain` would evict."""
    try:
        if not json.loads(node)["spec"].get("unschedulable"):
            return Scheduler("Kubernetes", False, "schedulable")
        left = [pod["metadata"]["name"] for pod in filter(is_workload, json.loads(pods)["items"])]
    except (ValueError, KeyError, TypeError, AttributeError):
        return Scheduler("Kubernetes", None, "kubectl did not answer for this node")
    return Scheduler("Kubernetes", not left, f"cordoned, with pod {left[0]} still on it" if left else "cordoned")
