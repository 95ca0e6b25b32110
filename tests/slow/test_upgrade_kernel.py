"""Upgrades of the kernel and of the OFED, and their rollback."""

import pytest

from tests.scenarios import faults

pytestmark = pytest.mark.part(name="kernel")

TAG, ROLLBACK = "--tags=driver_upgrade", "playbooks/rollback.yml"
#: The example's two nodes serve the others, and only the first is needed.
SERVER, NODE = "dgx01", "dgx03"
ONE = f"--limit={NODE}"


def kernel(lab):
    return lab.sh(NODE, "cat /proc/sys/kernel/osrelease")


def test_a_new_ofed_is_built_before_the_driver_and_can_be_rolled_back(lab, site):
    site.converged(SERVER, NODE)
    before, doca = site.stack(NODE), {"rdma_stack": "doca"}
    site.run("--tags=ofed_upgrade", ONE, rdma_version="3.2.1", **doca)
    first = site.stack(NODE)
    assert first != before
    assert "--tags ofed_upgrade" in site.run(ONE, "--check", "--tags=rdma", **doca).findings("PENDING", NODE)
    site.run("--tags=ofed_upgrade", ONE, **doca)
    assert "nvidia_peermem" in lab.sh(NODE, "cat /proc/modules") and site.stack(NODE) != first
    site.assert_clean(ONE, **doca)
    site.run(ONE, playbook=ROLLBACK, **doca)
    assert site.stack(NODE) == first and "nvidia_peermem" in lab.sh(NODE, "cat /proc/modules")
    assert site.run(ONE, rdma_version="3.2.1", **doca).standings() == {"ok": 1}


def test_a_kernel_without_its_modules_is_not_booted_and_a_good_one_leaves_the_old_one_bootable(lab, site):
    doca = {"nfs_client_mounts": [], "rdma_stack": "doca", "rdma_version": "3.2.1"}
    site.converged(NODE, lab_options={"switch_manager": True}, **doca)
    lab.publish()
    old, before, boot = kernel(lab), site.stack(NODE), site.boot_id(NODE)
    lab.fault(NODE, "next-kernel-build-fails")
    assert "1 went back" in site.run("--tags=kernel_upgrade", ONE, status=2, **doca).output
    assert faults.mismatches(site.report()[NODE], ["next-kernel-build-fails"]) == []
    assert (site.stack(NODE), site.boot_id(NODE)) == (before, boot)
    lab.fault(NODE, "clear")
    both = {**doca, "nvidia_driver_version": "580.196.07"}
    assert "Add the tag driver_upgrade" in site.run("--tags=kernel_upgrade", ONE, status=2, **both).output
    assert f"kernel {old} -> 6.8.0-94-generic" in site.run(f"{TAG},kernel_upgrade", ONE, **both).output
    assert kernel(lab) == "6.8.0-94-generic" and "nvidia_peermem" in lab.sh(NODE, "cat /proc/modules")
    assert lab.sh(NODE, f"ls /boot/vmlinuz-{old} >/dev/null; modinfo -k {old} -F version nvidia") == "580.196.07"
    site.assert_clean(ONE, **both)
    # The rollback has to build it again.
    lab.sh(NODE, f"rm /boot/initrd.img-{old}")
    site.run(ONE, playbook=ROLLBACK, **doca)
    assert site.stack(NODE) == before
    site.assert_clean(ONE, **doca)


def test_a_kernel_that_an_upgrade_installed_goes_once_it_is_neither_running_nor_the_one_to_go_back_to(lab, site):
    alone = {"nfs_client_mounts": []}
    site.converged(NODE, lab_options={"switch_manager": True}, **alone)
    lab.publish()
    first, second, third = kernel(lab), "6.8.0-1046-nvidia", "6.8.0-94-generic"

    def images_after_moving_to(release):
        site.run("--tags=kernel_upgrade", ONE, upgrade_kernel=release, **alone)
        assert kernel(lab) == release
        return set(lab.sh(NODE, "ls /boot | sed -n 's/^vmlinuz-//p'").split())

    assert images_after_moving_to(second) == {first, second}
    # The first came with the node.
    assert images_after_moving_to(third) == {first, second, third}
    assert images_after_moving_to(first) == {first, third}
    assert site.packages(NODE, "6.8.0-1046") == {}
    site.assert_clean(ONE, **alone)
    site.run(ONE, playbook=ROLLBACK, **alone)
    assert kernel(lab) == third
