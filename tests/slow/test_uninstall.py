"""Leaving the collection, and turning its features off. The tests share two nodes, and each goes on from the last."""

import json
import re
from fnmatch import fnmatch
from pathlib import Path

import pytest

from tests.lab.schedulers import await_success

pytestmark = pytest.mark.part(name="uninstall")

#: The first exports the share. Both run a subnet manager.
NODES = SERVER, CLIENT = "dgx01", "dgx02"
BOTH = f"--limit={SERVER},{CLIENT}"
FEATURES = {
    "dcgm_exporter": True,
    "health_watch_enabled": True,
    "user_containers_launcher": True,
    "spark_gpu_home": "/opt/spark",
    "nccl_settings": {"NCCL_DEBUG": "WARN"},
    "gpu_settings_power_limit": 500,
    "tuning_iommu": "passthrough",
    "tuning_sysctl": {"vm.swappiness": 5},
}
FULL = {"uninstall_packages": True}
SPARK = "/opt/spark/conf/spark-defaults.conf"
MANUAL = Path(__file__).parents[2] / "docs/uninstall.md"


def uninstall(site, *arguments, **options):
    return site.run(*arguments, playbook="playbooks/uninstall.yml", **options)


def etc(lab, node):
    """By path, its kind, mode, owner and link, and the checksum of a file."""
    rows = lab.sh(node, "find /etc -printf '%p\\t%y %m %U:%G %l\\n'").splitlines()
    sums = {row[66:]: row[:64] for row in lab.sh(node, "find /etc -type f -exec sha256sum {} +").splitlines()}
    return {path: (kind, sums.get(path)) for path, kind in (row.split("\t") for row in rows)}


def known_packages(lab, node):
    """With those of which only the configuration is left."""
    rows = lab.sh(node, "dpkg-query -Wf '${Package} ${db:Status-Want} ${db:Status-Status}\\n'").splitlines()
    return {row for row in rows if not row.endswith("not-installed")}


def named_for_us(lab, node):
    return set(lab.sh(node, "find /etc /usr /opt /boot /var/lib -xdev -name '*gpufleet*' -prune").split())


def listed_under(heading):
    """The paths in the first column of the manual's table below the heading."""
    section = MANUAL.read_text().partition(f"## {heading}\n")[2].partition("\n#")[0]
    cells = (row.split("|")[1] for row in section.splitlines() if row.startswith("|"))
    return [path for cell in cells for path in re.findall(r"`(/[^`]+)`", cell)]


def unlisted(paths, heading):
    patterns = listed_under(heading)
    assert patterns
    return sorted(path for path in paths if not any(fnmatch(path, pattern) for pattern in patterns))


def is_on(lab, node, unit):
    return not lab.exec(node, "sh", "-c", f"systemctl is-active {unit} || systemctl is-enabled {unit}").returncode


@pytest.fixture(scope="module", autouse=True)
def bare(lab, site):
    lab.up()
    (site.folder / "report/report.json").unlink(missing_ok=True)
    for node in NODES:
        lab.sh(node, f"mkdir -p /opt/spark/conf; echo 'spark.master local' > {SPARK}")
    lab.sh(CLIENT, """mkdir /etc/docker; echo '{ "debug":true }' > /etc/docker/daemon.json""")
    before = {node: (etc(lab, node), known_packages(lab, node)) for node in NODES}
    assert site.run(**FEATURES).standings() == {"ok": 2}
    lab.sh(SERVER, "echo results > /srv/shared/data")
    return before


def test_it_needs_the_nodes_named_and_refuses_an_unfinished_upgrade(lab, site):
    held = site.held(SERVER)
    assert "uninstall_all_nodes" in uninstall(site, "--limit=all", status=2).output
    journal = "/var/lib/gpufleet/upgrade/journal.json"
    lab.exec(CLIENT, "install", "-D", "/dev/stdin", journal, stdin=json.dumps({"format": 1, "phase": "installing"}))
    uninstall(site, status=2, uninstall_all_nodes=True)
    lab.sh(CLIENT, f"rm {journal}")
    assert (site.checks(CLIENT, "fail"), site.held(SERVER), site.held(CLIENT)) == ({"pending"}, held, held)


def test_check_mode_changes_nothing_and_plans_the_removal_and_the_reboot(lab, site):
    before = etc(lab, CLIENT), site.packages(CLIENT), named_for_us(lab, CLIENT)
    uninstall(site, BOTH, "--check", **FULL)
    assert (etc(lab, CLIENT), site.packages(CLIENT), named_for_us(lab, CLIENT)) == before
    plan = (site.folder / "report/plan.json").read_text()
    assert all(f'"{word}"' in plan for word in ("remove", "reboot", "unmount", "withdraw", "libnccl2"))


def test_after_the_default_uninstall_and_a_reboot_the_nodes_pass_verification(lab, site):
    packages, boot = site.packages(CLIENT), site.boot_id(CLIENT)
    lab.stop_mirror()
    assert uninstall(site, BOTH).standings() == {"uninstalled": 2}
    again = uninstall(site, BOTH)
    lab.start_mirror()
    assert [again.changed(node) for node in NODES] == [0, 0]
    assert (site.packages(CLIENT), site.boot_id(CLIENT), site.held(CLIENT)) == (packages, boot, set())
    assert {node["standing"] for node in site.report().values()} == {"untested"}
    assert not is_on(lab, CLIENT, "gpufleet-health.timer")
    assert lab.sh(CLIENT, "cat /etc/nccl.conf") == "NCCL_DEBUG=WARN"
    for node in NODES:
        marked = lab.sh(node, "grep -rl gpufleet.cluster /etc").split()
        assert unlisted({*named_for_us(lab, node), *marked}, "What stays, and why") == []
        lab.reboot(node)
    await_success(lab, CLIENT, "findmnt /shared")
    assert site.run(playbook="playbooks/verify.yml", **FEATURES).standings() == {"ok": 2}
    assert lab.sh(CLIENT, "nvidia-smi -i 0 --query-gpu=power.limit --format=csv,noheader").startswith("500")


def test_site_takes_the_nodes_on_again_without_a_reboot(lab, site):
    boot = site.boot_id(CLIENT)
    assert site.run(**FEATURES).standings() == {"ok": 2}
    assert site.boot_id(CLIENT) == boot and "libnccl2" in site.held(CLIENT)
    assert lab.sh(CLIENT, "grep -c NCCL_DEBUG /etc/nccl.conf") == "1"
    site.assert_clean(f"--limit={CLIENT}", **FEATURES)


def test_one_run_stops_every_feature_that_is_turned_off(lab, site):
    units = ("nvidia-dcgm", "nvidia-dcgm-exporter", "nvidia-persistenced", "gpufleet-health.timer", "tuned")
    files = (
        "/usr/local/bin/gpu-run",
        "/opt/spark/conf/gpufleet-gpus.sh",
        "/usr/share/modules/modulefiles/cuda/.version",
    )
    files += ("/dev/gpu0", "/etc/sysctl.d/90-gpufleet.conf", "/etc/systemd/system/gpufleet-gpu-settings.service")

    def in_force():
        there = [path for path in files if not lab.exec(CLIENT, "test", "-e", path).returncode]
        return (*(unit for unit in units if is_on(lab, CLIENT, unit)), *there)

    assert in_force() == (*units, *files)
    off = {"nvidia_driver_persistenced": False, "tuning_enabled": False, "gpu_udev_links": False}
    site.run(f"--limit={CLIENT}", cuda_module_dir="none", **off)
    assert in_force() == ()
    assert lab.sh(CLIENT, f"cat {SPARK}") == "spark.master local"
    assert "NCCL_DEBUG" not in lab.sh(CLIENT, "cat /etc/nccl.conf")


def test_a_job_blocks_the_full_uninstall_and_so_does_a_client_that_stays(lab, site):
    before = {node: (site.packages(node), site.held(node)) for node in NODES}
    assert uninstall(site, f"--limit={SERVER}", status=2, **FULL).standings() == {"with pending work": 1}
    lab.fault(CLIENT, "gpu-job")
    run = uninstall(site, BOTH, status=2, **FULL)
    lab.fault(CLIENT, "gpu-job-end")
    assert run.standings() == {"with pending work": 2}
    assert {node: (site.packages(node), site.held(node)) for node in NODES} == before
    assert "/srv/shared" in lab.sh(SERVER, "exportfs")


def test_after_the_full_uninstall_the_nodes_are_as_they_were_bare(lab, site, bare):
    # The client is then like a node of the first release, which kept no such record.
    lab.sh(CLIENT, "rm /var/lib/gpufleet*/ownership.json")
    boots = [site.boot_id(node) for node in NODES]
    lab.stop_mirror()
    script = "/var/lib/dpkg/info/libnccl2.postrm"
    lab.exec(CLIENT, "install", "/dev/stdin", script, stdin="#!/bin/sh\n[ -e /run/mended ]\n")
    assert uninstall(site, f"--limit={CLIENT}", status=2, **FULL).standings() == {"failed": 1}
    assert lab.sh(CLIENT, "dpkg --audit; touch /run/mended")
    waiting = uninstall(site, BOTH, gpufleet_allow_reboot=False, **FULL)
    assert waiting.standings() == {"with pending work": 2}
    assert [site.boot_id(node) for node in NODES] == boots
    assert uninstall(site, BOTH, **FULL).standings() == {"uninstalled": 2}
    assert not set(boots) & {site.boot_id(node) for node in NODES}
    again = uninstall(site, BOTH, **FULL)
    lab.start_mirror()
    assert [again.changed(node) for node in NODES] == [0, 0]

    found = {}
    for node in NODES:
        files, packages = bare[node]
        differing = {path for path, _state in set(files.items()) ^ set(etc(lab, node).items())}
        print(node, sorted(differing))
        others = unlisted(differing, "What differs from the bare node")
        found[node] = (others, known_packages(lab, node) ^ packages, named_for_us(lab, node))
    assert found == dict.fromkeys(NODES, ([], set(), set()))
    assert (lab.sh(SERVER, "cat /srv/shared/data"), lab.sh(SERVER, f"cat {SPARK}")) == ("results", "spark.master local")


def test_site_converges_them_again(site):
    assert site.run().standings() == {"ok": 2}
