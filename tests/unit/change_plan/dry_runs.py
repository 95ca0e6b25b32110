"""The results of dry runs, and the plans that are made of them."""

from dataclasses import asdict

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import plan_items
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._change_plan import making
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import verdict
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._rollout import node_plan, order, progress, results
from tests.unit.nodes import TODAY
from tests.unit.report.runs import whole_run


def would(*items, **more):
    return {"changed": True, "findings": [], **plan_items.result(items), **more}


def of_site(hosts, plan=None, **scope):
    """`hosts` has each one's variables, beside a clean result of every step."""
    runs = {host: whole_run(Mode.SITE, True, variables, plan) for host, variables in hosts.items()}
    asked = making.Scope("site", "test", **{"inventory": list(hosts), **scope})
    return making.of_play(asked, verdict.decide(runs, runs, TODAY), runs)


def of_rollout(hosts, batches, stop=None):
    planned = {"_upgrade_plan_outcome": asdict(node_plan.NodePlan("upgrade"))}
    runs = {host: whole_run(Mode.UPGRADE, True, planned | variables) for host, variables in hosts.items()}
    fleet = results.fleet(runs, {host: progress.of(run, True, False) for host, run in runs.items()}, TODAY)
    first = order.Order(batches, batches[0][0], batches[0][:1])
    return making.of_rollout(making.Scope("upgrade", "test", list(hosts)), fleet, runs, first, stop)


def listed(plan, group=0):
    return [(item["kind"], item["subject"]) for item in plan["groups"][group]["items"]]
