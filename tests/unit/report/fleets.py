"""Runs on generated nodes, through the verdict and into a report's folder, and what may befall a node between them."""

import copy
import json
from datetime import date

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding, measured, of_kind
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import publishing, store, verdict
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN, RunState
from tests.unit.report import generated

SINCE = "2026-12-31T03:12:00Z"
_PLAN = {"node": {}, "stack": {"gpus": []}, "is_gpu_node": True, "has_tests": False, "findings": []}


def healthy(count):
    """By name, what verification reads from each node."""
    return {node["name"]: {"findings": node["findings"], "facts": node["facts"]} for node in generated.healthy(count)}


def runs(readings, mode=Mode.VERIFY):
    """A reading of None is a node that is down. One may have `settings`, and the `outcomes` of other steps."""

    def variables(reading):
        if reading is None:
            return {PLAN: {"unreachable": True}}
        plan = {PLAN: {**_PLAN, "settings": reading.get("settings", {})}}
        health = {"findings": reading["findings"], "facts": reading["facts"], "pins": {}}
        outcomes = {f"_{step}_outcome": outcome for step, outcome in reading.get("outcomes", {}).items()}
        return plan if mode is Mode.PREFLIGHT else {**plan, "_verify_health_outcome": health, **outcomes}

    return {host: RunState(variables(reading), False, mode) for host, reading in readings.items()}


class Site:
    def __init__(self, folder, inventory):
        self.folder, self.inventory = folder, list(inventory)

    def publish(self, states, **destination):
        how = {"clone": None, "options": [], "limit": None}
        to = publishing.Destination(store.Folder(self.folder), "aurora-h100", None, how, **destination)
        self.fleet = verdict.decide(
            states, set(states), date(2026, 12, 25), stored=publishing.stored(to, "verify", states)
        )
        self.published = publishing.publish(to, self.fleet, states, "verify", {"gpu_nodes": self.inventory})

    def run(self, readings, mode=Mode.VERIFY, **destination):
        """With Mode.PREFLIGHT, it is the report that site.yml writes ahead of its work."""
        self.publish(runs(copy.deepcopy(readings), mode), **destination)
        return json.loads((self.folder / "report.json").read_text())


def put(reading, item):
    others = [old for old in reading["findings"] if (old["check"], old["status"]) != (item["check"], "pass")]
    reading["findings"] = [*others, item]


def gpu_fault(reading, index, check="gpu.ecc", status="fail", found="3 uncorrected errors", **more):
    gpu = reading["facts"]["gpus"][index]
    subject = f"GPU {index} ({gpu['pci_address']}) serial {gpu['serial']}"
    item = finding(check, status, subject, "no errors", found, "Drain the node and reset the GPU.")
    put(reading, {**measured(item, {}, [gpu["pci_address"]]), **more})
    return gpu


def remove_gpu(reading, index):
    """It is absent at boot, and the node's own checks do not know that it should be there."""
    facts = reading["facts"]
    del facts["gpu_ids"][index], facts["gpu_addresses"][index]
    return facts["gpus"].pop(index)


def unload_driver(reading):
    reading["facts"]["driver"] = None
    del reading["facts"]["gpus"]
    put(
        reading,
        of_kind("absent", finding("driver.loaded", "fail", "loaded driver", "580.178.04", "none", "Run site.yml.")),
    )
    for item in reading["findings"]:
        if item["check"].startswith("gpu."):
            item["status"] = "skip"


def watch(reading, reason=None):
    held = reason and {"since": SINCE, "reason": reason, "schedulers": ["slurm"]}
    reading["facts"]["watch"] = {"action": "drain", "checked": SINCE, "quarantine": held, "known_gpus": 8}
    reading["findings"] = [item for item in reading["findings"] if item["check"] != "watch.quarantine"]
    if reason:
        put(reading, finding("watch.quarantine", "warn", "in quarantine", "", reason, "Run playbooks/resume.yml."))


def eventful(folder, count):
    """The report after a week in which one of everything has happened, and every node has got a new kernel."""
    readings = healthy(count)
    names, site = list(readings), Site(folder, [*readings, "spare1"])
    lost, sick, cured, down, resumed, repaired, driverless, left_out = (readings[name] for name in names[:8])
    for reading in (cured, down, resumed, left_out):
        watch(reading, "gpu.xid: GPU 5 (0000:a7:00.0): Xid 79 (GPU has fallen off the bus), once")
    gpu_fault(repaired, 1)
    site.run(readings)

    remove_gpu(lost, 5)
    gpu_fault(sick, 3, reboots_outlived=2)
    watch(sick, "gpu.ecc: GPU 3 (0000:6f:00.0): 3 uncorrected errors")
    watch(resumed)
    repaired["findings"][-1] = finding("gpu.ecc", "pass", "GPUs")
    repaired["facts"]["gpus"][1].update(serial="1659999999999", uuid="GPU-new")
    unload_driver(driverless)
    for reading in readings.values():
        reading["facts"]["kernel"] = "6.8.0-90-generic"
    readings[names[3]] = None
    del readings[names[7]]
    return site.run(readings)
