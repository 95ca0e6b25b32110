"""DCGM's programs, which measure nothing."""

import json
import os

from . import daemons, machine, modules


def engine(_arguments: list[str]) -> int:
    if not modules.usable_gpus():
        return machine.fail("Err: Failed to start DCGM Server: -7")
    return daemons.detach("/usr/bin/nv-hostengine", ["/dev/nvidiactl"])


def exporter(_arguments: list[str]) -> int:
    settings = {name: value for name, value in os.environ.items() if name.startswith("DCGM_")}
    machine.write(machine.RUN / "dcgm-exporter.json", json.dumps(settings))
    return daemons.detach("/usr/bin/dcgm-exporter")


def dcgmi(release: str, arguments: list[str]) -> int:
    """Its software test wants persistence mode, as the real one's does."""
    if arguments[:1] != ["diag"] or "-j" not in arguments:
        return machine.fail(f"the lab's dcgmi does not know: {' '.join(arguments)}", 254)
    is_persistent = daemons.is_running("nvidia-persistenced")
    status = "Pass" if is_persistent else "Fail"
    results = [
        {"entity_group": "GPU", "entity_group_id": 1, "entity_id": index, "status": status}
        | ({} if is_persistent else {"warnings": [{"warning": f"Persistence mode for GPU {index} is disabled."}]})
        for index in range(len(modules.usable_gpus()))
    ]
    tests = [{"name": "software", "results": results, "test_summary": {"status": status}}]
    root = {"test_categories": [{"category": "Deployment", "tests": tests}]}
    print(json.dumps({"DCGM Diagnostic": root, "metadata": {"version": release}}, indent=1))
    return 0 if is_persistent else 226
