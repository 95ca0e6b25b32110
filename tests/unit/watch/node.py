"""A node whose readings, clock and scheduler a test sets. All from the reading to the verdict is the real code."""

from dataclasses import asdict, replace

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import state, systemd
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding, measured, of_kind
from ansible_collections.gpufleet.cluster.plugins.module_utils._drain.model import QUARANTINE
from ansible_collections.gpufleet.cluster.plugins.module_utils._health import examination
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.model import HealthResult
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import boot, kernel_log, system
from ansible_collections.gpufleet.cluster.plugins.module_utils._watch import (
    breaker,
    config,
    leftovers,
    passes,
    schedulers,
    stillness,
    verdict,
)

EXPECTED = {"timeout": 60, "mount_timeout": 10, "fabric_timeout": 0, "port_timeout": 0}
ADDRESSES = ["0000:1b:00.0", "0000:43:00.0", "0000:52:00.0"]


def gpu(index, card=None, address=None):
    card = index if card is None else card
    place = {"index": index, "pci_address": address or ADDRESSES[index]}
    return {**place, "name": "H100", "uuid": f"GPU-{card}", "serial": f"165012400000{card}"}


def fault(check, status="fail", kind=None, device=ADDRESSES[0], subject="GPU 0"):
    item = measured(finding(check, status, subject, "well", "sick", "Reboot."), {}, [device] if device else [])
    return of_kind(kind, item) if kind else item


class Cluster:
    """A scheduler, as one node sees it. `reasons` is shared by all of them."""

    kind = "slurm"

    def __init__(self, name, reasons):
        self.name, self.reasons, self.gres = name, reasons, None

    def standing(self):
        return schedulers.Standing(self.reasons[self.name], self.gres)

    def members(self):
        return [schedulers.Member(name, True, (why or "").startswith(QUARANTINE)) for name, why in self.reasons.items()]

    def close(self, cause, changes):
        changes.note(self.name, "", cause)
        self.reasons[self.name] = QUARANTINE + cause

    def reopen(self, _changes):
        self.reasons[self.name] = None


class Watched:
    def __init__(self, root, monkeypatch):
        self.root, self.now_s, self.boots, self.booted_s, self.is_upgrading = root, 5000.0, 1, 0.0, False
        self.faults, self.gpus, self.stuck, self.probes = [], [gpu(0), gpu(1), gpu(2)], [], 0
        self.on_bus, self.errors, self.log_begins_s = None, [], 0
        self.scheduler = Cluster("n1", dict.fromkeys(("n1", "n2", "n3", "n4")))
        self.configure(action="drain")
        for module, name, value in (
            (verdict, "FOLDER", str(root / "run")),
            (verdict, "uptime_s", lambda: self.now_s),
            (system, "boot_id", lambda: f"boot-{self.boots}"),
            (boot, "since_finished_s", lambda: None if self.booted_s is None else self.now_s - self.booted_s),
            (stillness, "is_being_upgraded", lambda: self.is_upgrading),
            (kernel_log, "reaches_back_to", lambda time_s: self.log_begins_s <= time_s),
            (examination, "examine", self._examine),
            (passes.isolated, "call", lambda function, _timeout_s: function()),
            (schedulers, "of_this_node", lambda _config: [self.scheduler]),
            (breaker, "_TURNS_S", 0),
            (leftovers, "adopt_orphans", lambda: None),
            (leftovers, "end", lambda: None),
            (leftovers, "stuck", lambda: self.stuck),
            (systemd, "is_running", lambda: False),
            (systemd, "systemctl", lambda *_words, **_options: None),
        ):
            monkeypatch.setattr(module, name, value)

    def configure(self, **settings):
        self.config = replace(getattr(self, "config", config.Config(EXPECTED)), **settings)
        state.save(config.NAME, asdict(self.config))

    def _examine(self, _settings):
        self.probes += 1
        for error in self.errors:
            raise error
        raised = {item["check"] for item in self.faults}
        passing = [finding(check, "pass", "GPUs") for check in ("gpu.count", "gpu.xid") if check not in raised]
        facts = {"gpu_addresses": self.on_bus or [item["pci_address"] for item in self.gpus]}
        return HealthResult([*passing, *self.faults], facts | ({"gpus": self.gpus} if self.gpus else {}))

    def check(self, *faults, after_s=60):
        self.now_s, self.faults = self.now_s + after_s, list(faults)
        return passes.run(self.config)

    def reboot(self):
        self.boots, self.booted_s = self.boots + 1, self.now_s
        (self.root / "run/verdict.json").unlink()

    @property
    def reason(self):
        return self.scheduler.reasons["n1"]


def raised(last, *statuses):
    return {item["check"]: item for item in last.all_findings() if item["status"] in (statuses or ("fail", "unknown"))}
