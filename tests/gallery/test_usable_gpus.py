"""The report's count of GPUs, from what the real checks say of each machine."""

import json

import pytest

from tests.gallery import faults
from tests.gallery.machines import NAMED
from tests.unit.report import fleets

pytestmark = pytest.mark.parametrize("cluster", NAMED, indirect=True, scope="module")


@pytest.mark.parametrize(
    "kind",
    [faults.gpu_lost, faults.gpu_off_the_bus, faults.gpu_absent, faults.nvlink_down],
    ids=lambda kind: kind.__name__,
)
def test_a_broken_gpu_is_not_usable_and_the_total_and_its_serial_stay(cluster, site, kind, tmp_path):
    """With no profile, and with the broken node read alone, so that only the earlier report can tell."""
    reports = fleets.Site(tmp_path, [node.name for node in cluster.nodes])

    def published(nodes):
        reports.publish(site.verified_runs(nodes, None))
        return json.loads((tmp_path / "report.json").read_text())

    total, before = sum(len(node.gpus) for node in cluster.nodes), published(cluster.nodes)["gpus"]
    assert (before["usable"], before["expected"]) == (total, total)

    fault = next(kind(cluster))
    ((host, (address,)),) = fault.part.items()
    report = published([node for node in fault.nodes if node.name == host])
    gpus, is_gone = report["gpus"], kind is not faults.nvlink_down
    # After an Xid 79 the driver wants a reboot for the node's other GPUs too, or does not list them.
    others = len(cluster.nodes[0].gpus) - 1 if kind in (faults.gpu_lost, faults.gpu_off_the_bus) else 0
    unusable = {"missing" if is_gone else "faulty": 1, **({"node_fault": others} if others else {})}
    assert (gpus["expected"], gpus["unusable"]) == (total, unusable)
    (old,) = (slot for slot in before["nodes"][host]["slots"] if slot["pci_address"] == address)
    lost = [(item["subject"], item["from"]) for item in report["changes"]["items"] if item["kind"] == "gpu_lost"]
    assert lost == ([(address, old["serial"] or old["uuid"])] if is_gone else [])
