"""The real node-problem-detector, with our monitor and plugin, sets a node's conditions in a real kube-apiserver."""

import json
import shutil
import time
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._watch import problem_detector
from tests.lab import host, schedulers
from tests.real.test_device_plugin import server
from tests.unit.watch.conftest import node
from tests.unit.watch.exported import HOSTILE, Plugin
from tests.unit.watch.node import fault

__all__ = ["node", "server"]

DETECTOR = shutil.which("node-problem-detector")


@pytest.mark.skipif(not DETECTOR, reason="needs node-problem-detector on the PATH; Debian and conda-forge have none")
def test_the_conditions_follow_the_verdict(node, monkeypatch, server, daemon):
    kubectl, plugin = (
        (schedulers.kubernetes_programs() / "kubectl", f"--kubeconfig={server}"),
        Plugin(node, monkeypatch),
    )

    def become(*statuses):
        """Returns the message of GPUFault."""
        plugin.set_clock()
        deadline = time.monotonic() + 60
        while True:
            status = json.loads(host.run(*kubectl, "get", "node", "n1", "-ojson"))["status"]
            shown = {item["type"]: item for item in status.get("conditions", ())}
            if tuple(shown.get(name, {}).get("status") for name in ("GPUFault", "GPUCheckFailing")) == statuses:
                return shown["GPUFault"]["message"]
            assert time.monotonic() < deadline, shown
            time.sleep(2)

    document = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}}
    host.run(*kubectl, "create", "-f-", stdin=json.dumps(document).encode())
    address = json.loads(Path(server).read_text())["clusters"][0]["cluster"]["server"]
    node.now_s = 30
    plugin.set_clock()
    daemon(
        *(DETECTOR, f"--config.custom-plugin-monitor={problem_detector.monitor_path()}", "--hostname-override=n1"),
        *(f"--apiserver-override={address}?inClusterConfig=false&auth={server}", "--port=0", "--prometheus-port=0"),
        is_up=lambda: True,
    )
    become("Unknown", "Unknown")
    node.check()
    become("False", "False")
    node.check(fault("gpu.ecc", subject=HOSTILE * 9))
    assert become("True", "True") == plugin.ask()[1]
    node.check(fault("nccl.version"))
    become("False", "True")
    node.now_s += 1000
    assert become("True", "True").startswith("watch.stale")
