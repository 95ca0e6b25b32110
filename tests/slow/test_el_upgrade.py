"""Upgrades and their rollback on Enterprise Linux."""

import pytest

from tests.lab.schedulers import await_success
from tests.scenarios import faults

pytestmark = pytest.mark.part(name="el-upgrade")

TAG, KERNEL, ROLLBACK = "--tags=driver_upgrade", "--tags=kernel_upgrade", "playbooks/rollback.yml"
#: The example's two nodes serve the others, and stay bare.
NODE = "dgx03"
ONE = f"--limit={NODE}"
SITE = {"nfs_client_mounts": []}
NEXT = {**SITE, "nvidia_driver_version": "580.196.07"}
LTS = {**SITE, "gpufleet_stack": "620-lts"}


@pytest.fixture(autouse=True)
def converged(lab, site):
    site.converged(NODE, lab_options={"os": "rocky9", "switch_manager": True}, **SITE)
    lab.publish()


def kernel(lab):
    return lab.sh(NODE, "cat /proc/sys/kernel/osrelease")


def test_a_failed_build_that_dnf_reports_as_success_leaves_the_canary_on_its_old_driver(lab, site):
    before, boot = site.stack(NODE), site.boot_id(NODE)
    lab.fault(NODE, "next-driver-build-fails")
    assert site.run(TAG, ONE, status=2, **NEXT).standings() == {"went back": 1}
    assert faults.mismatches(site.report()[NODE], ["next-driver-build-fails"]) == []
    lab.fault(NODE, "clear")
    assert (site.stack(NODE), site.boot_id(NODE)) == (before, boot)
    assert lab.sh(NODE, f"modinfo -k {kernel(lab)} -F version nvidia") == "580.178.04"


def test_through_power_cuts_and_across_the_renames_and_back_without_a_repository(lab, site):
    first = site.stack(NODE)
    for fault in ("power-cut-configuring", "power-cut-unpacking"):
        lab.fault(NODE, fault)
        boot = site.boot_id(NODE)
        with site.started(TAG, ONE, **NEXT) as running:
            running.until("UNREACHABLE")
        await_success(
            lab,
            NODE,
            f"! grep {boot} /proc/sys/kernel/random/boot_id && systemctl is-system-running --wait; pgrep sshd",
        )
        print(running.output, lab.sh(NODE, "rpm -qa '*nvidia*' | sort"))
        assert lab.sh(NODE, "cat /var/lib/gpufleet/rpm-transaction.json")
    assert site.run(TAG, ONE, **NEXT).standings() == {"upgraded": 1}
    assert site.driver(NODE) == "580.196.07"
    lab.sh(NODE, "dnf check")
    second = site.stack(NODE)

    assert site.run(TAG, ONE, **LTS).standings() == {"upgraded": 1}
    assert site.driver(NODE).startswith("620.")
    assert set(site.packages(NODE, "fabricmanager|libnvidia-ml|driver-common")) == {
        "nvidia-fabricmanager-direct",
        "nvidia-driver-common",
    }
    site.assert_clean(ONE, **LTS)

    lab.stop_mirror()
    assert site.run(ONE, playbook=ROLLBACK, **LTS).standings() == {"rolled back": 1}
    lab.start_mirror()
    assert site.stack(NODE) == second
    assert site.run(TAG, ONE, **SITE).standings() == {"upgraded": 1}
    assert site.stack(NODE) == first


def test_a_new_kernel_leaves_the_old_one_whatever_dnfs_limit_and_can_be_rolled_back(lab, site):
    lab.sh(NODE, "sed -i 's/^installonly_limit=.*/installonly_limit=2/' /etc/dnf/dnf.conf")
    old, before, boot = kernel(lab), site.stack(NODE), site.boot_id(NODE)
    lab.fault(NODE, "next-kernel-build-fails")
    assert site.run(KERNEL, ONE, status=2, **SITE).standings() == {"went back": 1}
    assert (site.stack(NODE), site.boot_id(NODE)) == (before, boot)
    lab.fault(NODE, "clear")

    assert site.run(KERNEL, ONE, **SITE).standings() == {"upgraded": 1}
    assert kernel(lab) != old
    kernels = site.packages(NODE, "^kernel-(core|modules|devel)")
    assert "kernel-core" not in lab.sh(NODE, "dnf --assumeno upgrade 2>&1 | tee /tmp/plan; ! grep Problem /tmp/plan")
    site.assert_clean(ONE, **SITE)
    assert site.packages(NODE, "^kernel-(core|modules|devel)") == kernels
    assert lab.exec(NODE, "dnf", "--assumeyes", "remove", "--oldinstallonly").returncode == 1
    assert site.packages(NODE, "^kernel-(core|modules|devel)") == kernels
    lab.sh(NODE, f"rm /boot/initramfs-{old}.img")
    assert site.run(ONE, playbook=ROLLBACK, **SITE).standings() == {"rolled back": 1}
    assert site.stack(NODE) == before


def test_a_rollback_boots_the_old_kernel_although_dkms_has_come_to_need_the_new_one(lab, site):
    old = kernel(lab)
    site.run(KERNEL, ONE, **SITE)
    new = kernel(lab)
    lab.sh(NODE, f"dnf --assumeyes --refresh --disableplugin=versionlock upgrade kernel-devel-matched-{new}")
    assert site.run(ONE, playbook=ROLLBACK, **SITE).standings() == {"rolled back": 1}
    assert (kernel(lab), lab.sh(NODE, "dnf check; grubby --default-kernel")) == (old, f"/boot/vmlinuz-{old}")
    site.assert_clean(ONE, **SITE)


def test_an_ofed_comes_and_is_rolled_back(lab, site):
    before, doca = site.stack(NODE), {**SITE, "rdma_stack": "doca"}
    assert site.run("--tags=ofed_upgrade", ONE, **doca).standings() == {"upgraded": 1}
    assert "doca-ofed" in site.packages(NODE)
    assert "nvidia_peermem" in lab.sh(NODE, "cat /proc/modules")
    assert site.run(ONE, playbook=ROLLBACK, **doca).standings() == {"rolled back": 1}
    assert site.stack(NODE) == before
    assert site.run(ONE, **SITE).standings() == {"ok": 1}
