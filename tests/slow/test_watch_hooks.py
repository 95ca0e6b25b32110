"""The hooks for node_exporter and node-problem-detector, as the role leaves them on a node."""

import pytest

from tests.scenarios.watch import CONTROLLER, REPORT, TAG, ask, raised
from tests.unit.watch.exported import samples

pytestmark = pytest.mark.part(name="watch")

PLUGIN = "/usr/libexec/gpufleet/node-problem-detector"
METRICS = "/run/gpufleet/health/metrics/gpufleet-health.prom"


def test_any_user_gets_the_verdict_from_both_and_they_go_with_the_watch(lab, site):
    def seen():
        user = ("runuser", "-u", "ops", "--")
        healthy = samples(lab.exec(CONTROLLER, *user, "cat", METRICS).stdout).get("gpufleet_watch_healthy")
        return lab.exec(CONTROLLER, *user, PLUGIN).returncode, healthy

    site.converged(CONTROLLER)
    site.run(TAG, **REPORT)
    assert seen() == (0, 1)
    lab.fault(CONTROLLER, "xid-fatal")
    ask(lab, CONTROLLER, "check")
    assert seen() == (1, 0)

    lab.sh(CONTROLLER, "mkdir /mnt/full && mount -t tmpfs -o size=64k none /mnt/full && fallocate -l 64k /mnt/full/x")
    site.run(TAG, **REPORT, health_watch_textfile_dir="/mnt/full")
    assert "watch.export" in raised(ask(lab, CONTROLLER), "warn")
    assert seen() == (1, None)
    lab.sh(CONTROLLER, "rm /mnt/full/x")
    assert "watch.export" not in raised(ask(lab, CONTROLLER, "check"), "warn")
    assert lab.sh(CONTROLLER, "ls -A /mnt/full") == "gpufleet-health.prom"

    site.run(TAG)
    assert lab.sh(CONTROLLER, "find /mnt/full /usr/libexec -name 'gpufleet*'") == ""
