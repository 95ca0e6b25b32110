"""One node's life after it was converged."""

import pytest

pytestmark = pytest.mark.part(name="converged")

NODE = "dgx01"
STACK = "nvidia|cuda|cudnn|nccl|cublas|^linux-(image|modules)"


@pytest.fixture(autouse=True)
def pinned(site):
    site.converged(NODE)
    return site.packages(NODE, STACK)


@pytest.fixture
def job(lab, site):
    lab.fault(NODE, "gpu-job")
    return site.main_pid(NODE, "lab-gpu-job")


def test_a_second_run_changes_no_file_reloads_nothing_and_asks_no_repository(lab, site):
    files, before = site.files(NODE), (lab.reloads(NODE), lab.requests())
    assert site.run().changed(NODE) == 0
    assert site.files(NODE) ^ files == set()
    assert (lab.reloads(NODE), lab.requests()) == before


def test_steps_that_share_a_round_trip_still_do_their_upkeep_and_repairs(lab, site):
    lab.sh(NODE, "touch --date=yesterday /etc/ld.so.cache")
    assert site.run().changed(NODE) == 0
    assert lab.sh(NODE, "find /etc/ld.so.cache -mmin -60") == "/etc/ld.so.cache"
    lab.sh(NODE, "rm /etc/nccl.conf")
    assert site.run().changed(NODE) == 1


def test_a_change_of_stack_under_a_job_moves_nothing_and_is_pending(lab, site, pinned, job):
    before = site.boot_id(NODE), lab.reloads(NODE)
    pending = site.run(gpufleet_stack="620-lts", container_toolkit_version="1.18.0").findings("PENDING", NODE)
    for words in ("620.70.06", "cuda-toolkit-13-5", "9.28.1.4", "2.32.6", "nvidia-container-toolkit 1.18.0"):
        assert words in pending
    assert site.packages(NODE, STACK) == pinned
    assert (site.boot_id(NODE), lab.reloads(NODE), site.main_pid(NODE, "lab-gpu-job")) == (*before, job)
    assert "(deleted)" not in lab.sh(NODE, f"cat /proc/{job}/maps")


def test_a_package_whose_script_reloads_systemd_waits_for_the_job(lab, site, job):
    reloads = lab.reloads(NODE)
    task = {"gpufleet.cluster.pinned_packages": {"name": "slurm", "packages": ["slurmd"]}}
    assert "installing slurmd would reload systemd" in site.play({"tasks": [task]}).output
    assert (site.packages(NODE, "slurmd"), lab.reloads(NODE)) == ({}, reloads)


def test_even_when_idle_a_loaded_driver_is_not_swapped(site, pinned):
    run = site.run("--tags=nvidia_driver,reboot,verify", nvidia_driver_version="580.196.07")
    assert "--tags driver_upgrade" in run.findings("PENDING", NODE)
    assert site.packages(NODE, STACK) == pinned


def test_gpus_that_join_the_fabric_late_are_waited_for(lab, site):
    lab.fault(NODE, "fabric-stuck")
    lab.sh(NODE, "systemd-run --quiet sh -c 'sleep 8; /usr/lib/lab/run faults main clear'")
    assert "1 node: 1 ok" in site.run(playbook="playbooks/verify.yml").output


def test_a_second_toolkit_comes_and_goes_and_the_default_stays(lab, site, pinned):
    site.run("--tags=cuda", cuda_versions=["13.0", "13.5"])
    assert lab.sh(NODE, "readlink -f /usr/local/cuda; ls /usr/local/cuda-13.5/bin/nvcc").startswith(
        "/usr/local/cuda-13.0"
    )
    site.run("--tags=cuda", cuda_versions=["13.0", {"version": "13.5", "state": "absent"}])
    assert site.packages(NODE, STACK) == pinned
    assert lab.sh(NODE, "ls /usr/share/modules/modulefiles/cuda") == "13.0"


def test_updates_move_nothing_in_the_stack_and_do_not_restart_slurmd(lab, site, pinned):
    lab.sh(NODE, "apt-get update; apt-get install -y slurmd tzdata-legacy")
    unrelated, slurmd = site.packages(NODE, "tzdata-legacy"), site.main_pid(NODE, "slurmd")
    lab.publish()
    lab.sh(NODE, "apt-get update; unattended-upgrade")
    assert site.packages(NODE, "tzdata-legacy") != unrelated
    lab.sh(NODE, "DEBIAN_FRONTEND=noninteractive apt-get full-upgrade -y")
    assert (site.packages(NODE, STACK), site.main_pid(NODE, "slurmd")) == (pinned, slurmd)

    run = site.run()
    assert run.changed(NODE) == 0
    assert "slurmd" in run.findings("WARN", NODE)


def test_a_fresh_node_gets_the_same_packages_after_upstream_has_moved_on(lab, site, pinned):
    lab.publish()
    lab.reset(NODE)
    site.run("--tags=package_holds,nvidia_driver,cuda,cudnn,nccl,container_toolkit")
    assert site.packages(NODE, STACK) == pinned


def test_there_is_no_reboot_into_a_kernel_without_the_module(lab, site):
    boot = site.boot_id(NODE)
    site.run("--tags=nvidia_driver", nvidia_driver_module_options={"NVreg_EnableGpuFirmware": 1})
    # The archive has the new kernel's headers, which nobody has installed.
    lab.publish()
    lab.fault(NODE, "new-kernel-without-module")
    assert "has no nvidia module" in site.run("--tags=reboot", status=2).findings("FAIL", NODE)
    assert site.boot_id(NODE) == boot

    # The example's second node, which this lab lacks, would count as busy.
    site.run(nvidia_driver_module_options={"NVreg_EnableGpuFirmware": 1}, gpufleet_ignored_work="other_nodes")
    assert site.boot_id(NODE) != boot
    assert "580.178.04" in lab.sh(NODE, "modinfo nvidia; nvidia-smi -L")


def test_what_was_turned_off_or_damaged_by_hand_is_never_ok(lab, site):
    watcher = "nvidia-cdi-refresh.path"
    lab.sh(NODE, f"systemctl disable --now {watcher}")
    site.run(playbook="playbooks/audit.yml", status=2)
    assert site.checks(NODE, "fail") == {"drift.container_toolkit"}
    assert site.run("--skip-tags=cudnn").standings() == {"not fully tested": 1}
    assert lab.sh(NODE, f"systemctl is-enabled {watcher}; systemctl is-active {watcher}").split() == [
        "enabled",
        "active",
    ]
    assert site.run("--skip-tags=dcgm").standings() == {"ok": 1}
    lab.sh(NODE, "sed -i /END/d /etc/nccl.conf; rm /etc/modprobe.d/*nouveau*")
    assert site.run(status=2).changed(NODE) == 0
    assert site.checks(NODE, "fail") == {"sites_own"}
