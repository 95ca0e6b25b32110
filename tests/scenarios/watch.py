"""What the tests of the node's watch share."""

import json
import time

import pytest

from tests.lab import schedulers

CONTROLLER = "dgx01"
TAG = "--tags=health_watch"
REPORT = {"health_watch_enabled": True}
DRAIN = {**REPORT, "health_watch_action": "drain"}
QUARANTINE = "gpufleet health: "


def start(lab, site, *nodes, stack=None, **settings):
    site.converged(*nodes, **stack or {})
    schedulers.start_slurm(lab)
    site.run(TAG, **stack or {}, **settings)


def ask(lab, node, command="status"):
    """The JSON, whose `healthy` must agree with the exit status."""
    done = lab.exec(node, "gpufleet-health", command, "--json")
    assert done.stdout, done.stderr
    answer = json.loads(done.stdout)
    assert done.returncode == (0 if answer["healthy"] else 1)
    return answer


def raised(answer, *statuses):
    statuses = statuses or ("fail", "unknown")
    return {item["check"]: item for item in answer["findings"] if item["status"] in statuses}


def drains(lab):
    """By node, the reason of each drain in Slurm."""
    rows = lab.sh(CONTROLLER, "sinfo --noheader --Node --states=drain --format='%N %E'").splitlines()
    return dict(row.split(" ", 1) for row in rows)


def lift(lab, *nodes):
    """By hand, as after a repair."""
    for node in nodes:
        lab.fault(node, "clear")
        ask(lab, node, "check")
        lab.exec(CONTROLLER, "scontrol", "update", f"NodeName={node}", "State=RESUME")
        ask(lab, node, "check")


def seconds_until(condition, limit_s, since=None):
    since = since or time.monotonic()
    while not condition():
        if time.monotonic() - since > limit_s:
            pytest.fail(f"not within {limit_s} s")
        time.sleep(0.5)
    return time.monotonic() - since


def reboot(lab, node):
    """It waits for the end of the boot, and for the first pass."""
    lab.reboot(node)
    schedulers.await_success(lab, node, "systemctl is-system-running | grep -v starting")
    return ask(lab, node, "check")
