"""acceptance.yml's steps on the controller, over generated nodes that keep their records from run to run."""

import copy
import json
from datetime import date

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import clock
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._acceptance import holding
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._acceptance import loads as product
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import publishing, store, verdict
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN, RunState
from tests.unit.acceptance import loads
from tests.unit.report import fleets

_ANSWER = {"changed": False}
_REDUCES = [finding("nccl.all_reduce", "pass", subject) for subject in ("within", "across")]
_OTHER_TESTS = {
    **dict.fromkeys(("fabric_ports", "fabric_schedule", "fabric_verdict"), _ANSWER),
    "fabric_findings": {"findings": [finding("fabric.bandwidth", "pass", "rail 0")]},
    "nccl_test_libnccl": {"findings": _REDUCES},
}


class Cluster:
    def __init__(self, folder, count=3, **options):
        self.folder, self.readings = folder, fleets.healthy(count)
        self.results, self.records, self.settings = loads.fleet(count, **options), {}, {}

    def _run(self, host, mode, duration_s=60):
        test = {"level": "quick" if duration_s == 60 else "long", "duration_s": duration_s}
        plan = {
            "node": {"acceptance": self.records.get(host, {}), "gpus": []},
            "stack": {"gpus": []},
            "is_gpu_node": True,
            "has_tests": False,
            "findings": [],
            "settings": self.settings,
            "acceptance": {"fleet": test, "node": test},
        }
        health = {**copy.deepcopy(self.readings[host]), "pins": {}, "can_run_cuda": True}
        groups = {"gpu_nodes": list(self.readings)}
        return RunState({PLAN: plan, "_verify_health_outcome": health, "groups": groups}, False, mode)

    def _decide(self, runs):
        how = {"clone": None, "options": [], "limit": None}
        to, playbook = publishing.Destination(store.Folder(self.folder), "aurora", None, how), "acceptance"
        self.fleet = verdict.decide(runs, set(runs), date(2026, 12, 25), stored=publishing.stored(to, playbook, runs))
        return lambda: publishing.publish(to, self.fleet, runs, playbook, {"gpu_nodes": list(self.readings)})

    def _summarise(self, runs):
        self._decide(runs)()
        self.report = json.loads((self.folder / "report.json").read_text())
        return {node["name"]: node["standing"] for node in self.report["nodes"] if node["name"] in runs}

    def _settle(self, runs, decide):
        self._decide(runs)
        for node in self.fleet.nodes:
            host, run = node["name"], runs[node["name"]]
            register(run, acceptance_verdict=_ANSWER)
            if run.outcome("acceptance_hold").get("is_held") or decide is holding.released:
                if not (settlement := decide(run, [*node["findings"], *self.fleet.kept[host]], clock.now())):
                    continue
                record = settlement["record"]
                self.records[host] = json.loads(json.dumps(record))
                register(run, acceptance_settle={"record": record, "stays_closed": None})
        return self._summarise(runs)

    def _load(self, runs, duration_s=60):
        found, now = loads.compared({host: self.results[host] for host in runs}, duration_s=duration_s), clock.now()
        for host, run in runs.items():
            register(run, acceptance_stress=self.results[host], verify_cuda={"gpus": []})
            own = {"result": found[host].result(now), "has_other_nodes": found[host].has_other_nodes}
            findings = [*found[host].findings, *product.gaps(run)]
            is_complete = product.is_complete(self.results[host])
            register(run, acceptance_findings={**own, "findings": findings, "is_complete": is_complete})

    def held(self):
        return {host for host, record in self.records.items() if record.get("hold")}

    def accept(self, limit=None, duration_s=60, busy=(), is_killed=False, **outcomes):
        """`outcomes` has, by host, the steps that answer otherwise. None is no answer."""
        runs = {host: self._run(host, Mode.ACCEPTANCE, duration_s) for host in limit or self.readings}
        idle = {host: run for host, run in runs.items() if host not in busy}
        for host, run in runs.items():
            obstacles = holding.obstacles({"obstacle": "a job runs" if host in busy else "", "remedy": ""}, {})
            register(run, acceptance_survey={"findings": obstacles}, acceptance_hold={"is_held": host in idle})
        if is_killed:
            self.records |= {host: holding.begun(run, clock.now())["record"] for host, run in idle.items()}
            return self._summarise(runs)
        self._load(idle, duration_s)
        for host, run in idle.items():
            register(run, **{**_OTHER_TESTS, **outcomes.get(host, {})})
        return self._settle(runs, holding.ended)

    def release(self, **outcomes):
        runs = {host: self._run(host, Mode.ACCEPTANCE) for host in self.readings}
        self.settings["acceptance_release"] = True
        for host, run in runs.items():
            survey = {"is_releasing": True, "findings": [finding("untested", "skip", "not tested")]}
            register(run, acceptance_survey=survey, acceptance_hold=_ANSWER, **outcomes.get(host, {}))
        standings = self._settle(runs, holding.released)
        del self.settings["acceptance_release"]
        return standings

    def verify(self, mode=Mode.VERIFY):
        return self._summarise({host: self._run(host, mode) for host in self.readings})

    def resume(self, host, is_loaded=True):
        run = self._run(host, Mode.RESUME)
        register(run, health_watch_query={"is_quarantined": True}, verify_cuda={"gpus": []})
        if is_loaded:
            self._load({host: run})
        return self._summarise({host: run})[host]

    def bad(self, host):
        (node,) = (node for node in self.report["nodes"] if node["name"] == host)
        return sorted(item["check"] for item in node["findings"] if item["status"] in ("fail", "unknown"))


def register(run, **outcomes):
    run.variables.update({f"_{step}_outcome": outcome for step, outcome in outcomes.items()})
