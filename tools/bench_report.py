"""Times the comparing and reporting of generated fleets, each in a process of its own so that its memory is its own."""

import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from datetime import date
from typing import Any

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import publishing, store, text, verdict
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN, RunState
from tests.unit.report import generated

SIZES = (102, 1024)
ROUNDS = 3
MOST_SECONDS, MOST_MIB = 10, 1024


def _variables(node: Any) -> dict[str, Any]:
    findings = [item for item in node["findings"] if "waiver" not in item]
    health = {"findings": findings, "facts": node["facts"], "pins": {}}
    plan = {"settings": {}, "node": {}, "stack": {"gpus": []}, "is_gpu_node": True, "has_tests": False}
    return {PLAN: plan, "_verify_health_outcome": health} if node["facts"] else {PLAN: {"unreachable": True}}


def _measure(count: int) -> tuple[float, float]:
    """Seconds, and the peak of memory in MiB."""
    runs = {node["name"]: RunState(_variables(node), False, Mode.VERIFY) for node in generated.nodes(count)}
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        # The first round is not counted: it only writes the report that the others read and compare with.
        for _round in range(1 + ROUNDS):
            start = time.monotonic()
            to = publishing.Destination(
                store.Folder(folder), "bench", None, {"clone": None, "options": [], "limit": None}
            )
            fleet = verdict.decide(runs, set(runs), date.today(), stored=publishing.stored(to, "verify", runs))
            publishing.publish(to, fleet, runs, "verify", {"gpu_nodes": list(runs)})
            text.paragraphs(fleet.shown())
            seconds.append(time.monotonic() - start)
    return statistics.median(seconds[1:]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    for count in SIZES:
        with multiprocessing.Pool(1) as pool:
            seconds, mib = pool.apply(_measure, (count,))
        print(f"comparing and reporting {count} nodes: {seconds:.2f} s, {mib:.0f} MiB (median of {ROUNDS})")
        if seconds > MOST_SECONDS or mib > MOST_MIB:
            sys.exit(f"That is over {MOST_SECONDS} s or {MOST_MIB} MiB.")


if __name__ == "__main__":
    main()
