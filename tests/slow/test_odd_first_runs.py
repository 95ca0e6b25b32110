"""First runs that were interrupted, that meet a site's own set-up, or that use roles on their own."""

import json

import pytest

from tests.scenarios import faults

pytestmark = pytest.mark.part(name="first-run")

NODE = "dgx01"
DRIVER_ONLY = {"cuda_versions": [], "container_toolkit_version": "none"}


@pytest.fixture(autouse=True)
def bare(lab):
    lab.up(nodes=1)


def test_a_run_that_ended_before_the_initramfs_was_rebuilt_is_finished(lab, site):
    lab.sh(NODE, "cp -a /boot/initrd.img-$(uname -r) /root/initrd")
    site.run("--tags=nouveau")
    lab.sh(NODE, "cp -a /root/initrd /boot/initrd.img-$(uname -r); rm -r /var/lib/gpufleet")
    assert site.run("--tags=nouveau").changed(NODE) == 1
    lab.reboot(NODE)
    assert "nouveau" not in lab.sh(NODE, "cat /proc/modules")


def test_a_reboot_that_does_not_help_fails_and_is_not_repeated(lab, site):
    habit = "[Service]\nExecStartPre=/sbin/modprobe --ignore-install nouveau\n"
    lab.sh(NODE, "mkdir -p /etc/systemd/system/ssh.service.d")
    lab.exec(NODE, "tee", "/etc/systemd/system/ssh.service.d/old-habit.conf", stdin=habit)
    run = site.run("--tags=nouveau,nvidia_driver,reboot", status=2, **DRIVER_ONLY)
    assert "nouveau" in run.findings("FAIL", NODE) and site.checks(NODE, "fail") == {"reboot"}
    boot = site.boot_id(NODE)
    site.run("--tags=reboot", status=2, **DRIVER_ONLY)
    assert site.boot_id(NODE) == boot


def test_the_reboot_role_on_its_own_says_what_it_puts_off_and_fails_on_what_it_refuses(lab, site):
    alone = {"roles": ["gpufleet.cluster.reboot"]}
    boot = site.boot_id(NODE)
    refused = site.play(alone, status=2, **DRIVER_ONLY)
    assert "has no nvidia module" in " ".join(refused.findings("FAIL", NODE).split())

    site.play({"roles": ["gpufleet.cluster.nvidia_driver"]}, **DRIVER_ONLY)
    waiting = site.play(alone, gpufleet_allow_reboot=False, **DRIVER_ONLY)
    assert "gpufleet_allow_reboot is false" in " ".join(waiting.output.split())
    assert site.boot_id(NODE) == boot


def test_a_site_that_was_set_up_by_hand_keeps_its_files(lab, site):
    """With an interrupted dpkg, a login that is not root, and roles that each bring their own variables."""
    repository = "http://mirror.lab.test/cuda/repos/ubuntu2404/$(uname -m | sed s/aarch64/sbsa/)"
    lab.sh(NODE, f"curl -fsSo /tmp/k.deb {repository}/cuda-keyring_1.1-1_all.deb; dpkg -i /tmp/k.deb; apt-get update")
    lab.sh(NODE, "apt-get install -y docker.io; mkdir -p /etc/docker; echo NCCL_DEBUG=INFO > /etc/nccl.conf")
    lab.sh(NODE, """echo '{"data-root": "/raid/docker"}' > /etc/docker/daemon.json""")
    lab.fault(NODE, "dpkg-interrupted")
    roles = [
        {"role": "gpufleet.cluster.nccl", "vars": {"nccl_version": "2.27.3-1+cuda12.9", "cuda_versions": 12.9}},
        {"role": "gpufleet.cluster.container_toolkit", "vars": {"container_toolkit_version": "1.18.0"}},
    ]
    site.play({"roles": roles}, ansible_user="ops")
    assert site.packages(NODE, "^libnccl2|^nvidia-container-toolkit$|^cmake").keys() >= {"cmake"}
    assert site.packages(NODE, "^libnccl2|^nvidia-container-toolkit$") == {
        "libnccl2": "2.27.3-1+cuda12.9",
        "nvidia-container-toolkit": "1.18.0-1",
    }
    assert lab.sh(NODE, "apt-get update --error-on=any >/dev/null; tail -1 /etc/nccl.conf") == "NCCL_DEBUG=INFO"
    docker = json.loads(lab.sh(NODE, "cat /etc/docker/daemon.json"))
    assert (docker["data-root"], list(docker["runtimes"])) == ("/raid/docker", ["nvidia"])


def test_a_role_on_its_own_refuses_a_stack_that_cannot_work(site):
    run = site.play({"roles": [{"role": "gpufleet.cluster.cuda", "vars": {"nvidia_driver_version": 535}}]}, status=2)
    assert "driver 580.65.06 or newer" in run.findings("FAIL", NODE)
    assert site.packages(NODE, "cuda") == {}


def test_a_docker_that_does_not_come_back_gets_its_old_configuration(lab, site):
    lab.sh(
        NODE, "apt-get update; apt-get install -y docker.io; mkdir -p /etc/docker; echo '{}' > /etc/docker/daemon.json"
    )
    lab.fault(NODE, "docker-rejects-nvidia")
    site.run("--tags=container_toolkit", status=2)
    assert faults.mismatches(site.report()[NODE], ["docker-rejects-nvidia"]) == []
    assert lab.sh(NODE, "cat /etc/docker/daemon.json; systemctl is-active docker") == "{}\nactive"
