"""Whether the entry that boots next has its kernel and its initramfs, and what follows if it does not."""

from dataclasses import replace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._health.driver.next_boot import next_boot
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform import boot_files, grub_menu
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.el import kernels as el_kernels
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.node import build
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._stack.choice import Stack
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._steps import preflight
from tests.unit.el_host.disk import NEW, OLD, Disk
from tests.unit.node.test_reboot import decide
from tests.unit.nodes import KERNEL, converged, planned, with_status

BOTH = "vmlinuz-2 initrd.img-2"


def entry(release, initrd):
    return f"menuentry 'Linux {release}' {{\n\tlinux\t/vmlinuz-{release} ro\n\t{initrd}\n}}\n"


@pytest.mark.parametrize(
    ("initrd", "others_initrd", "files", "fault"),
    [
        ("initrd /initrd.img-2", "", BOTH, None),
        ('initrd\t"/BOOT/ubuntu_2cwpns@/initrd.img-2"', "", BOTH, None),
        ("initrdefi ($root)/initrd.img-2 $early", "", BOTH, None),
        ("initrd /boot/intel-ucode.img /boot/initrd.img-2", "", f"{BOTH} intel-ucode.img", None),
        ("initrd /boot/intel-ucode.img /boot/initrd.img-2", "", BOTH, "missing_file"),
        ("initrd /initrd.img-2", "", "vmlinuz-2", "no_initramfs"),
        ("initrd /initrd.img-2", "", "initrd.img-2", "missing_file"),
        ("", "initrd /initrd.img-1", BOTH, "initramfs_not_named"),
        ("", "", "vmlinuz-2", None),
    ],
)
def test_the_files_that_the_default_entry_names_must_be_there(tmp_path, initrd, others_initrd, files, fault):
    for name in files.split():
        (tmp_path / name).write_text("content")
    menu = f"{entry(2, initrd)}submenu 'Advanced' {{\n{entry(1, others_initrd)}}}\n"
    assert grub_menu.fault(menu, "", lambda path: boot_files.exists(str(tmp_path), path)) == fault


def test_on_enterprise_linux_the_chosen_entry_counts_and_an_empty_image_does_not(tmp_path, monkeypatch):
    disk = Disk(tmp_path, monkeypatch)
    for release in (OLD, NEW):
        initrd = f"initrd /initramfs-{release}.img $tuned_initrd\n"
        disk.write(disk.entry(release), disk.read(disk.entry(release)) + initrd)
        disk.write(f"boot/vmlinuz-{release}", "content")
    disk.write(f"boot/initramfs-{OLD}.img", "content")
    disk.write(f"boot/initramfs-{NEW}.img", "")
    assert el_kernels.boot_fault() == "no_initramfs"
    disk.write("boot/grub2/grubenv", "saved_entry=1\n")
    assert el_kernels.boot_fault() is None


def broken(fault, **changes):
    node = converged(**changes)
    return replace(node, kernels={KERNEL: replace(node.kernels[KERNEL], boot_fault=fault)})


@pytest.mark.parametrize("fault", ["no_initramfs", "initramfs_not_named", "missing_file"])
def test_such_a_node_fails_and_is_not_rebooted(fault):
    node = broken(fault, driver_options_changed=True)
    assert (next_boot(node, [KERNEL])["status"], next_boot(node, [KERNEL])["kind"]) == ("fail", fault)
    decision = decide(node)
    assert (decision.reboot, [item["check"] for item in decision.findings]) == (False, ["driver.next_boot"])


def test_a_dry_run_foresees_the_reboot_only_if_the_real_run_would_build_the_image():
    how = {"variables": {"_nvidia_driver_packages_outcome": {"changed": True}}, "check_mode": True}
    node = broken("no_initramfs", driver_options_changed=True)
    assert not decide(node, **how).reboot
    how["variables"]["_nouveau_outcome"] = {"changed": True}
    assert decide(node, **how).reboot


@pytest.mark.parametrize(("fault", "refusals"), [("no_initramfs", []), ("missing_file", ["driver.next_boot"])])
def test_preflight_refuses_only_what_no_run_repairs(fault, refusals):
    node = broken(fault)
    plan, offers = planned(node), {"installed_bytes": {}, "download_bytes": 0, "findings": []}
    found = preflight.findings(node, build(Stack, plan["stack"]), plan, offers)
    assert [item["check"] for item in with_status(found, "fail")] == refusals
