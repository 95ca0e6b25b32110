"""What a site's own dnf does to kernels, and what that does to the driver, the hold and a rollback."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._journal.journal import DONE, Journal
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages import update_guard
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform import (
    auto_updates,
    conventions,
    database,
    removal,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.model import versions_of
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import kernels
from ansible_collections.gpufleet.cluster.plugins.module_utils._upgrade import restore
from tests.el import small_stack as small
from tests.el.small_stack import KERNELS, NEW, key, pinned
from tests.lab.host import MACHINE

FIRST, SECOND = KERNELS[:2]
MOVE_MATCHED = f"dnf -y --disableplugin=versionlock upgrade kernel-devel-matched-{SECOND}"


def on_the_second_kernel(root):
    """Returns the packages that it had on the first."""
    small.offer(root, NEW)
    pinned(root, NEW)
    root.module("update_guard", hold_kernel=False, patterns=["slurm"])
    before = root.call(lambda: versions_of(database.here().installed()))
    root.sh(f"dnf -y install {key('core', SECOND)} {key('devel', SECOND)}; touch /boot/vmlinuz-{SECOND}.{MACHINE}")
    return before


def test_removing_old_kernels_does_not_take_the_driver_along(root):
    on_the_second_kernel(root)
    assert root.run("dnf", "-y", "remove", "--oldinstallonly").returncode != 0
    assert small.stack(root) == small.expected(NEW)
    root.sh(f"{MOVE_MATCHED}; dnf -y remove --oldinstallonly")
    assert (small.stack(root), root.sh("rpm -q kernel-core")) == (small.expected(NEW), key("core", SECOND))


def test_the_protection_stops_neither_the_removal_that_we_advise_nor_the_uninstall(root):
    on_the_second_kernel(root)
    root.sh(f"{conventions.of('rocky').REMOVE_COMMAND} -y kmod-nvidia-open-dkms")
    assert "kmod-nvidia-open-dkms" not in root.installed()
    names = ["dkms", "kernel-devel-matched"]
    assert [step.name for step in root.call(lambda: removal.here().simulate(names))] == names
    root.call(lambda: auto_updates.here().release(Changes(check_mode=False)))
    root.sh(f"dnf -y remove {' '.join(names)}")


def test_a_rollback_leaves_the_new_kernel_installed_once_dkms_needs_it(root):
    before, new = on_the_second_kernel(root), [key("core", SECOND), key("devel", SECOND)]
    journal = Journal(phase=DONE, installed=before, kernel=f"{FIRST}.{MACHINE}", sets=[], moved=new)

    def removed():
        return list(root.call(lambda: restore.differences(journal, database.here().installed())))

    assert removed() == new
    root.sh(MOVE_MATCHED)
    assert removed() == []


@pytest.mark.parametrize(
    "line",
    [
        "kernel*-0:5.14.0-570.*",
        "kernel*-5.14.0-*",
        "kernel*",
        "kernel*-0:5.14.0-*.el9_6.*",
        f"kernel*-0:{SECOND}.*",
        f"kernel-core-{SECOND}",
        f"kernel*-0:{FIRST}.*",
        f"kernel-core-{FIRST}.{MACHINE}",
        "!kernel*-5.14.0-6*",
        "kernel-tools-*",
    ],
)
def test_a_line_of_the_sites_is_reported_exactly_if_it_lets_dnf_bring_a_kernel(root, monkeypatch, line):
    small.offer(root)
    monkeypatch.setattr(kernels, "in_use", lambda: [f"{FIRST}.{MACHINE}"])

    def hold():
        changes = Changes(check_mode=False)
        update_guard.hold(True, (), changes, 5)
        return [(item["check"], item["status"], item["subject"]) for item in changes.findings]

    assert root.call(hold) == []
    root.sh(f"echo '{line}' >>{small.LOCK_LIST}")
    found = root.call(hold)
    root.sh("dnf -y upgrade --nobest")
    has_moved = root.sh("rpm -q kernel-core") != key("core", FIRST)
    assert found == ([("overridden", "fail", small.LOCK_LIST)] if has_moved else [])
