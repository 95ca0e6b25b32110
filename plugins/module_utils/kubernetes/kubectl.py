"""Talks to an API server through kubectl, which every control plane has and which needs no Python library."""

from __future__ import annotations

import json
import os
from typing import Any, Mapping

from ..errors import GpufleetError
from ..runner import Result, run

#: kubeadm's, those of k3s and RKE2, and last the kubelet's own, which may cordon its node and evict that node's pods.
KUBECONFIGS = (
    *("/etc/kubernetes/admin.conf", "/etc/rancher/k3s/k3s.yaml", "/etc/rancher/rke2/rke2.yaml"),
    "/etc/kubernetes/kubelet.conf",
)
MANAGER = "gpufleet"
_TIMEOUT_S = 60
#: These belong to the node, and restart with it.
_RESIDENT = {"DaemonSet", "Node"}


class Kubectl:
    def __init__(self, kubeconfig: str | None, remedy: str) -> None:
        self._kubeconfig = kubeconfig or next(filter(os.path.exists, KUBECONFIGS), None)
        self.remedy = remedy

    def run(self, *arguments: str, document: Any = None) -> Result:
        config = [f"--kubeconfig={self._kubeconfig}"] if self._kubeconfig else []
        return run(
            ["kubectl", *config, *arguments], _TIMEOUT_S, stdin=json.dumps(document).encode() if document else b""
        )

    def get(self, about: str, *arguments: str) -> Any:
        """None for what is not there, with --ignore-not-found."""
        answer = self.run("get", *arguments, "--output=json").check(f"ask Kubernetes about {about}", self.remedy)
        try:
            return json.loads(answer.stdout or ("null" if "--ignore-not-found" in arguments else ""))
        except ValueError as error:
            raise GpufleetError(f"kubectl printed no JSON for {about}.", self.remedy) from error


def owners(pod: Mapping[str, Any]) -> set[str]:
    return {owner["kind"] for owner in pod["metadata"].get("ownerReferences", ())}


def is_workload(pod: Mapping[str, Any]) -> bool:
    """Whether `kubectl drain` would have to get rid of it."""
    is_resident = owners(pod) & _RESIDENT or "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {})
    return not is_resident and pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")
