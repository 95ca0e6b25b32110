"""Converged Enterprise Linux nodes that drift, fall sick or get updates. dgx01 has Rocky 9, and dgx02 AlmaLinux 10."""

import pytest

from tests.scenarios import faults
from tests.scenarios.site import LOCK_LIST

pytestmark = pytest.mark.part(name="el-audit")

AUDIT = "playbooks/audit.yml"
NODES = ("dgx01", "dgx02")
STACK = "nvidia|cuda|nccl|^libcu|^libnv|rdma|verbs|^kernel(?!-headers)"
DRIFT = (
    "hold-lifted repository-removed nccl-replaced cuda-off-path fabric-manager-stopped cdi-stale export-async",
    "pins-removed updates-unguarded cudnn-removed nccl-conf-edited nouveau-unblocked numa-balancing-on "
    "gpu-link-removed share-unmounted memlock-file-removed opensm-stopped",
)
#: For each audit, the faults of the two nodes. Those that share a node are unrelated.
LARGER = [
    ("no-headers slurmd-low-memlock ecc-errors port-errors", "new-kernel-without-module xid-fatal cudnn-shadowed"),
    ("driver-upgraded disk-full", "secure-boot runfile-driver"),
]


@pytest.fixture(autouse=True)
def converged(site):
    site.converged(*NODES, lab_options={"os": "rocky9,alma10"})


def break_nodes(lab, names):
    for node, own in zip(NODES, names, strict=True):
        for name in own.split():
            lab.fault(node, name)


def assert_caught(site, names):
    site.run(playbook=AUDIT, status=2)
    report = site.report()
    wrong = [faults.mismatches(report[node], own.split(), faults.ON_EL) for node, own in zip(NODES, names, strict=True)]
    assert wrong == [[], []]


def disk(site, node):
    """dnf's cache counts by content: reading it makes librepo and GnuPG open their files for writing."""
    cache = site.lab.sh(node, "find /var/cache/dnf -type f -exec sha256sum {} +").splitlines()
    return {line for line in site.files(node) if not line.startswith("/var/cache/dnf/")} | set(cache)


def test_drift_is_caught_with_no_repository_and_no_change_and_repaired_as_check_mode_says(lab, site):
    stacks = [site.stack(node) for node in NODES]
    break_nodes(lab, DRIFT)
    files = [disk(site, node) for node in NODES]
    lab.stop_mirror()
    assert_caught(site, DRIFT)
    lab.start_mirror()
    foreseen = site.run("--check", "--diff")
    assert [disk(site, node) ^ before for node, before in zip(NODES, files, strict=True)] == [set(), set()]
    assert site.run().changed_tasks() == foreseen.changed_tasks()
    assert [site.stack(node) for node in NODES] == stacks
    assert site.run(playbook=AUDIT).standings() == {"ok": 2}


def test_neither_dnf_automatic_nor_dnf_upgrade_moves_the_stack_or_reboots(lab, site):
    break_nodes(lab, ["automatic-updates site-locks"] * 2)
    site.run("--tags=package_holds")
    before = [(site.packages(node, f"{STACK}|tzdata"), site.boot_id(node)) for node in NODES]
    others = [site.packages(node) for node in NODES]
    lab.publish()
    for node, unrelated in zip(NODES, others, strict=True):
        lab.sh(node, "dnf clean all; systemctl start dnf-automatic; test ! -e /run/systemd/shutdown/scheduled")
        assert site.packages(node) != unrelated
        lab.sh(node, "dnf upgrade --assumeyes; dnf check")
    assert [(site.packages(node, f"{STACK}|tzdata"), site.boot_id(node)) for node in NODES] == before
    run = site.run()
    assert ([run.changed(node) for node in NODES], run.standings()) == ([0, 0], {"ok": 2})
    assert "# Ours comes from a module.\n!git-0:*" in lab.sh("dgx01", f"cat {LOCK_LIST}")


def test_moved_libraries_and_an_interrupted_transaction_are_put_right_without_a_reboot(lab, site):
    names = ("libraries-upgraded", "dpkg-interrupted")
    before = [(site.stack(node), site.boot_id(node)) for node in NODES]
    break_nodes(lab, names)
    site.run(playbook=AUDIT, status=2)
    report = site.report()
    assert faults.mismatches(report["dgx01"], ["libraries-upgraded"], faults.ON_EL) == []
    # The second version of the package is a cause of its own.
    [other] = faults.mismatches(report["dgx02"], ["dpkg-interrupted"])
    assert other.startswith("drift.nvidia_driver: packages nvidia-modprobe")
    assert site.run().standings() == {"ok": 2}
    assert [(site.stack(node), site.boot_id(node)) for node in NODES] == before


def test_a_next_kernel_without_an_initramfs_is_caught_and_gets_one(lab, site):
    lab.sh("dgx01", "rm /boot/initramfs-$(cat /proc/sys/kernel/osrelease).img")
    lab.publish()
    # It brings no kernel-devel, so DKMS's hook fails before dracut's has run.
    lab.sh("dgx02", "dnf --refresh --disableplugin=versionlock --assumeyes upgrade kernel")
    has_image = "test -s $(grubby --info=DEFAULT | sed -n 's/^initrd=\"\\([^ \"]*\\).*/\\1/p')"
    assert [lab.exec(node, "sh", "-c", has_image).returncode for node in NODES] == [1, 1]
    site.run(playbook=AUDIT, status=2)
    for node, kind in zip(NODES, ("no_initramfs", "no_module"), strict=True):
        causes = [
            item for item in site.report()[node]["findings"] if item["status"] == "fail" and "follows_from" not in item
        ]
        assert [(item["check"], item.get("kind")) for item in causes] == [("driver.next_boot", kind)]
    site.run("--check")
    assert site.run().standings() == {"ok": 2}
    assert [lab.exec(node, "sh", "-c", has_image).returncode for node in NODES] == [0, 0]


@pytest.mark.parametrize("names", LARGER, ids=[names[0].split()[0] for names in LARGER])
def test_each_larger_fault_gives_one_cause(lab, site, names):
    break_nodes(lab, names)
    assert_caught(site, names)
