"""Cordons a node and evicts its pods, through kubectl. It never deletes a pod past a disruption budget."""

from __future__ import annotations

import json
from typing import Any, Mapping

from .._core.errors import GpufleetError
from .._core.files import Changes
from .._kubernetes.kubectl import MANAGER, Kubectl, is_workload, owners
from .model import Request, wait

_REASON = "gpufleet.cluster/drain-reason"
#: These controllers replace an evicted pod on another node. Any other pod, such as a Job's, would lose its work.
_REPLACING = {"ReplicaSet", "ReplicationController", "StatefulSet"}
_REMEDY = "Check drain_kubernetes_host, drain_kubeconfig and drain_kubernetes_node."


class Node:
    def __init__(self, request: Request, kubeconfig: str | None) -> None:
        self._request = request
        self._name = request.name or ""
        self._kubectl = Kubectl(kubeconfig, _REMEDY)

    def _get(self, *arguments: str) -> Any:
        return self._kubectl.get(self._name, *arguments)

    def cordon_reason(self) -> str | None:
        """None if the node is schedulable, the reason if we cordoned it, and an empty string if someone else did."""
        node = self._get("node", self._name, "--show-managed-fields")
        metadata = node["metadata"]
        # The annotation outlives an uncordon by hand. The server's record of who set the field does not,
        # wherever it keeps one.
        is_ours = not metadata.get("managedFields") or any(
            entry["manager"] == MANAGER and "f:unschedulable" in entry.get("fieldsV1", {}).get("f:spec", {})
            for entry in metadata["managedFields"]
        )
        reason = metadata.get("annotations", {}).get(_REASON, "") if is_ours else ""
        return reason if node["spec"].get("unschedulable") else None

    def _patch(self, before: str | None, reason: str | None, changes: Changes) -> None:
        changes.note(f"Kubernetes node {self._name}", before or "schedulable", reason or "schedulable")
        if not changes.check_mode:
            patch = {"metadata": {"annotations": {_REASON: reason}}, "spec": {"unschedulable": bool(reason) or None}}
            options = ("--type=merge", f"--field-manager={MANAGER}", f"--patch={json.dumps(patch)}")
            self._kubectl.run("patch", "node", self._name, *options).check(f"update the node {self._name}", _REMEDY)

    def drain(self, changes: Changes) -> None:
        current = self.cordon_reason()
        if current is None or self._request.may_relabel(current):
            self._patch(current, self._request.reason, changes)

    def resume(self, changes: Changes) -> str | None:
        """Why the node stays cordoned, if it does."""
        current = self.cordon_reason()
        if current is not None and not self._request.may_lift(current):
            return f"Kubernetes: {current or 'cordoned by someone else'}"
        if current is not None:
            self._patch(current, None, changes)
        return None

    def not_ready(self) -> list[str]:
        conditions = self._get("node", self._name).get("status", {}).get("conditions", ())
        unmet = (item for item in conditions if item["type"] == "Ready" and item["status"] != "True")
        return [f"Kubernetes reports the node as not ready ({item.get('message') or item['status']})" for item in unmet]

    def evict(self, changes: Changes) -> list[str]:
        """Evicts what it may, and returns the pods that are still there, whether or not they use a GPU just now."""
        pods = self._get("pods", "--all-namespaces", f"--field-selector=spec.nodeName={self._name}")["items"]
        left = []
        for pod in filter(is_workload, pods):
            metadata, kinds = pod["metadata"], owners(pod)
            if metadata.get("deletionTimestamp"):
                why = "it is terminating"
            elif not self._request.evicts:
                why = "it is left to run"
            elif kinds & _REPLACING or self._request.kill:
                why = self._evict(metadata, changes)
            else:
                why = f"it belongs to {f'a {min(kinds)}' if kinds else 'no controller'}, so it is left to finish"
            left.append(f"pod {metadata['namespace']}/{metadata['name']} ({why})")
        return left

    def _evict(self, metadata: Mapping[str, Any], changes: Changes) -> str:
        namespace, name = metadata["namespace"], metadata["name"]
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name, "namespace": namespace},
            # A StatefulSet's next pod has the same name, and runs on another node.
            "deleteOptions": {"preconditions": {"uid": metadata["uid"]}},
        }
        if not changes.check_mode:
            path = f"/api/v1/namespaces/{namespace}/pods/{name}/eviction"
            result = self._kubectl.run("create", f"--raw={path}", "--filename=-", document=eviction)
            if not result.ok:
                return result.describe(1).splitlines()[-1].rpartition("): ")[2].rstrip(".")
        changes.note(f"pod {namespace}/{name}", f"on {self._name}", "evicted")
        return "it has been evicted"


def converge(state: str, kubeconfig: str | None, request: Request, changes: Changes) -> dict[str, Any]:
    node = Node(request, kubeconfig)
    result: dict[str, Any] = {"stays_closed": None}
    if state == "drained" and not request.timeout_s:
        node.drain(changes)

    def attempt() -> list[str]:
        """An error is only a blocker: the API server may be restarting, perhaps on this very node."""
        try:
            if state == "drained":
                if request.timeout_s:
                    node.drain(changes)
                return node.evict(changes)
            result["stays_closed"] = node.resume(changes)
            return [] if result["stays_closed"] or changes.check_mode else node.not_ready()
        except GpufleetError as error:
            return [error.problem]

    blockers = wait(attempt, 0 if changes.check_mode else request.timeout_s)
    return {**result, "blockers": blockers}
