"""The watch under a real kernel, with the real dmesg and journald."""

import tarfile

import pytest

from tests.scenarios.watch import REPORT, ask, raised, seconds_until

pytestmark = pytest.mark.part(name="vm-host")

NODE = "dgx01"


def test_a_fatal_line_reaches_the_verdict_without_a_pass_and_is_then_in_each_pass_and_bundle(vms, vm_site, tmp_path):
    def log(code):
        """journald takes the first word of a line that a program has written for that program's name."""
        vms.sh(NODE, f"echo 'kernel: NVRM: Xid (PCI:0000:1b:00): {code}, pid=42, name=train, Ch 00000008' >/dev/kmsg")

    vm_site.play({"hosts": NODE, "roles": ["gpufleet.cluster.health_watch"]}, **REPORT)
    vms.sh(NODE, "systemctl stop gpufleet-health.timer gpufleet-health.service")
    seconds_until(lambda: not vms.exec(NODE, "pgrep", "--exact", "dmesg").returncode, 120)
    before = ask(vms, NODE)
    assert "gpu.xid" in raised(before, "pass")
    log(119)
    seconds_until(lambda: "gpu.xid" in raised(ask(vms, NODE)), 120)
    # Without the verdict, only the journal knows of the line.
    vms.sh(NODE, "systemctl stop gpufleet-health.service; dmesg --clear; rm /run/gpufleet/health/verdict.json")
    assert raised(ask(vms, NODE, "check"))["gpu.xid"]["kind"] == "119"
    vm_site.run(f"--limit={NODE}", playbook="playbooks/bundle.yml", bundle_dir=str(tmp_path))
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as bundle:
        (journal,) = (bundle.extractfile(item).read() for item in bundle if item.name.endswith("/this-boot.log"))
    assert b"Xid (PCI:0000:1b:00): 119" in journal
