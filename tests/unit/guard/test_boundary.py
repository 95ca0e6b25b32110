"""No code outside the guard probes for jobs."""

import re

from tests.unit.test_layers import PLUGINS, imports

PROBES = {"workloads", "logins", "file_users"}
#: Each of these would be a probe of someone's own.
SIGNS = re.compile(
    r"slurmstepd|squeue\b|\b(pgrep|loginctl|utmp|lsof|fuser)\b|(?<!self)/fd\b|nfsd/clients|containerd-shim"
)


def is_guard(path):
    return path.parent.name == "_guard" or (path.parent.name == "_probes" and path.stem in (*PROBES, "slurm"))


def outside():
    return [path for path in PLUGINS.rglob("*.py") if not is_guard(path)]


def test_only_the_guard_imports_the_probes_for_jobs():
    used = {(path.name, parts[2]) for path in outside() for parts in imports(path) if parts[1] == "_probes"}
    assert {pair for pair in used if pair[1] in PROBES} == set()


def test_the_process_table_is_read_elsewhere_only_to_find_a_daemon():
    readers = {
        "/".join(path.parts[-2:])
        for path in outside()
        if re.search(r"processes\.running\(|list_dir\(PROC", path.read_text())
    }
    assert readers == {
        *("_drain/presence.py", "_gpu/mig_blockers.py", "_gpu/summary.py", "memlock/area.py", "_spark/spark.py"),
        *("_probes/launch.py", "_probes/processes.py", "_probes/services.py", "_tuning/side_effects.py"),
        *("_containers/running.py", "_opensm/instances.py"),
        # These two look for probes that are stuck.
        *("_bundle/stuck.py", "_watch/leftovers.py"),
    }


def test_no_code_or_task_has_a_probe_of_its_own():
    files = [*outside(), *PLUGINS.parent.glob("roles/*/tasks/*.yml"), *PLUGINS.parent.glob("playbooks/**/*.yml")]
    found = {"/".join(path.parts[-2:]) for path in files if SIGNS.search(path.read_text())}
    # The first names the daemons that keep MIG from changing. The guard calls the second through `by_restart`.
    assert found == {"_gpu/mig_blockers.py", "_containers/running.py"}


def test_only_the_guard_counts_the_containers_that_a_restart_would_stop():
    assert [path.name for path in outside() if re.search(r"\.at_risk\(\)", path.read_text())] == []
