"""What the device plugin's rollout reads and writes in a cluster."""

from __future__ import annotations

import json
import re
from typing import Any, Mapping, Sequence

from .._core.errors import GpufleetError
from .._core.files import Changes
from . import marks
from .kubectl import MANAGER, Kubectl
from .manifests import HANDLER, LABEL

_PATCH_ATTEMPTS = 4


def _contains(live: Any, wanted: Any) -> bool:
    """The server adds defaults, which are no drift."""
    if isinstance(wanted, dict):
        return isinstance(live, dict) and all(_contains(live.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return isinstance(live, list) and len(live) == len(wanted) and all(map(_contains, live, wanted))
    return bool(live == wanted)


def _shown(live: Any, wanted: Any) -> Any:
    """Only the fields that we set."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return {key: _shown(live[key], value) for key, value in wanted.items() if key in live}
    if isinstance(wanted, list) and isinstance(live, list):
        return [*map(_shown, live, wanted), *["(another entry)"] * (len(live) - len(wanted))]
    return live


class Cluster:
    def __init__(self, kubeconfig: str | None, namespace: str, check_mode: bool) -> None:
        remedy = "Check k8s_device_plugin_host and k8s_device_plugin_kubeconfig."
        self._kubectl, self.namespace = Kubectl(kubeconfig, remedy), namespace
        self._own = (f"--namespace={namespace}", f"--selector={LABEL}")
        # In a dry run on the server, it still validates the object, and its admission rules still apply.
        self._writing = [f"--field-manager={MANAGER}", *(["--dry-run=server"] if check_mode else [])]
        self._check_mode = check_mode

    def _items(self, kinds: str, *options: str) -> list[Any]:
        return list(self._kubectl.get(kinds, kinds, *options)["items"])

    def nodes(self) -> dict[str, Any]:
        return {node["metadata"]["name"]: node for node in self._items("nodes")}

    def pods(self) -> dict[str, Any]:
        """The plugin's, by node."""
        return {pod["spec"].get("nodeName"): pod for pod in self._items("pods", *self._own)}

    def objects(self) -> dict[tuple[str, str], Any]:
        return {
            (item["kind"], item["metadata"]["name"]): item for item in self._items("configmaps,daemonsets", *self._own)
        }

    def operator(self) -> str | None:
        """The GPU Operator's object, if it looks after the GPUs. To it, a plugin that is not disabled is enabled."""
        for kind in ("clusterpolicies.nvidia.com", "gpuclusters.nvidia.com"):
            if self._kubectl.get(kind, "customresourcedefinition", kind, "--ignore-not-found"):
                for item in self._items(kind):
                    if item.get("spec", {}).get("devicePlugin", {}).get("enabled") is not False:
                        return f"{item['kind']} {item['metadata']['name']}"
        return None

    def other_plugins(self) -> list[Any]:
        """Other DaemonSets of NVIDIA's plugin."""
        found = (
            item
            for item in self._items("daemonsets", "--all-namespaces")
            if LABEL not in item["metadata"].get("labels", {})
        )
        return [
            item
            for item in found
            for container in item["spec"]["template"]["spec"]["containers"][-1:]
            if re.search("k8s-device-plugin[:@]", container["image"])
            and not re.search("gpu-feature-discovery|mps-control-daemon", " ".join(container.get("command", ())))
            and re.search("nvidia", f"{container['image']} {container['name']}")
        ]

    def keep(self, wanted: Mapping[str, Any], live: Any, changes: Changes) -> None:
        if not _contains(live, wanted):
            title = f"{wanted['kind']} {wanted['metadata']['name']}"
            before = json.dumps(_shown(live, wanted), indent=2) if live else ""
            self._kubectl.run("replace" if live else "create", "--filename=-", *self._writing, document=wanted).check(
                f"write the {title}"
            )
            changes.note(title, before, json.dumps(wanted, indent=2), "reconfigure" if live else "configure")

    def keep_runtime_class(self, wanted: Mapping[str, Any], changes: Changes) -> None:
        """Creates the RuntimeClass. One that exists, as in k3s, is left as it is."""
        name = wanted["metadata"]["name"]
        live = self._kubectl.get(name, "runtimeclass", name, "--ignore-not-found")
        if not live:
            self.keep(wanted, None, changes)
        elif not live["handler"].startswith(HANDLER):
            remedy = "Name another in k8s_device_plugin_runtime_class."
            raise GpufleetError(f"The RuntimeClass {name} has the handler {live['handler']}, not {HANDLER}.", remedy)

    def delete(self, kind: str, name: str, changes: Changes) -> None:
        changes.note(f"{kind} {name}", "present", "deleted", "remove")
        if not self._check_mode:
            options = (f"--namespace={self.namespace}", "--ignore-not-found", "--wait=false")
            self._kubectl.run("delete", kind, name, *options).check(f"delete the {kind} {name}")

    def mark(self, node: Any, labels: Mapping[str, str], taints: Sequence[str], changes: Changes) -> Any:
        """The node as it is afterwards. A kubelet's update may come between the reading and the patch."""
        name = node["metadata"]["name"]
        for attempt in range(1, _PATCH_ATTEMPTS + 1):
            patch, before, after = marks.patch(node, labels, taints)
            if not patch:
                break
            result = self._kubectl.run(
                "patch", "node", name, "--type=merge", f"--patch={patch}", "--output=json", *self._writing
            )
            if "Conflict" not in result.stderr or attempt == _PATCH_ATTEMPTS:
                patched = json.loads(result.check(f"label the node {name}").stdout)
                changes.note(f"Kubernetes node {name}", before, after)
                return patched
            node = self._kubectl.get(name, "node", name)
        return node

    def events_and_log(self, pod: Mapping[str, Any] | None) -> str:
        """The pod's warning events and the end of its log, as far as they can be read."""
        if not pod:
            return ""
        name, namespace = pod["metadata"]["name"], f"--namespace={self.namespace}"
        selector = f"--field-selector=involvedObject.name={name},type=Warning"
        events = self._kubectl.run("get", "events", namespace, selector, "--output=jsonpath={.items[*].message}")
        log = self._kubectl.run("logs", name, namespace, "--tail=50", "--request-timeout=10s")
        return f"{events.stdout}\n{log.stdout}"
