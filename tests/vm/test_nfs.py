"""The NFS roles with the real kernel and nfs-utils. dgx01 serves dgx02 on eth1."""

import json
import shlex
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.scenarios.nfs import PATH, SLURMD, VERIFY, await_success, is_waiting, mounted

pytestmark = pytest.mark.part(name="vm-nfs")

FOLDER = "/srv/team data"
EXPORT = {"path": FOLDER, "clients": ["10.20.0.0/24", "dgx02", "2001:db8::/32(ro)"], "mode": "1777"}
# The kernel drops intr, and rounds rsize.
SHARE = {"src": f"dgx01-storage:{FOLDER}", "path": PATH, "options": "intr,rsize=100000", "required_by": "slurmd"}
LATE = "/etc/systemd/network/00-late.network"
REALM = "[libdefaults]\ndefault_realm = LAB.TEST\nrdns = false\n[realms]\nLAB.TEST = {\nkdc = dgx01\n}\n"


@pytest.fixture(scope="module")
def converge(vms, vm_site, tmp_path_factory):
    """Runs the two roles as site.yml does, without preflight. The packages go in first, which is quicker."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(vms.install, vms.nodes, ("nfs-kernel-server", "nfs-common")))
    groups = tmp_path_factory.mktemp("nfs") / "groups.json"
    groups.write_text(json.dumps({"nfs_servers": {"hosts": {"dgx01": {}}}}))
    tasks = [{"import_role": {"name": f"gpufleet.cluster.{name}"}} for name in ("nfs_server", "nfs_client")]
    play = {"tasks": tasks}
    playbook = groups.with_name("play.yml")
    playbook.write_text(json.dumps([{"hosts": "gpu_nodes", "gather_facts": False, **play}]))

    def run(export=None, share=None, **variables):
        # In a play of one's own, any host that has exports serves them.
        hosts = {"dgx01": {"nfs_server_exports": [EXPORT | (export or {})]}}
        declared = {"nfs_client_mounts": [SHARE | (share or {})]}
        return vm_site.run("-i", str(groups), playbook=str(playbook), hosts=hosts, **declared | variables)

    return run


@pytest.fixture
def shared(vms, converge):
    """dgx02 has the share with four connections, and a user has written a file."""
    if "nconnect=4" not in mounted(vms, "dgx02") or "2001:db8" not in vms.sh("dgx01", "exportfs"):
        converge(share={"nconnect": 4})
    # A folder, since fs.protected_regular refuses a squashed root its own new file in a sticky folder.
    vms.sh("dgx02", f"mkdir -p '{PATH}/by-root'; echo one | timeout 150 runuser -u daemon -- tee '{PATH}/file'")


def beneath_the_share(vms, script):
    """Runs in dgx02's own folder, which the mount hides."""
    inside = f"mount --bind / /media; cd '/media{PATH}'; {script}"
    vms.sh("dgx02", f"unshare --mount sh -ec {shlex.quote(inside)}")


def test_a_real_share_is_mounted_with_noatime_and_squashes_root(vms, shared):
    assert {"noatime", "hard", "vers=4.1", "nconnect=4"} <= set(mounted(vms, "dgx02").split()[1].split(","))
    owners = vms.sh("dgx01", f"stat -c %U '{FOLDER}/by-root' '{FOLDER}/file'; cat '{PATH}/file'")
    assert owners.split() == ["nobody", "daemon", "one"]
    assert mounted(vms, "dgx01").startswith("ext4")


def test_it_comes_back_after_a_reboot_with_a_late_interface_and_slurmd_waits(vms, converge, shared):
    vms.exec("dgx02", "tee", "/etc/systemd/system/slurmd.service", stdin=SLURMD)
    vms.sh("dgx02", f"printf '[Match]\\nName=eth1\\n[Link]\\nUnmanaged=yes\\n' > {LATE}")
    vms.reboot("dgx02")
    vms.sh("dgx02", "systemctl start --no-block slurmd; sleep 3")
    assert is_waiting(vms, "dgx02", "slurmd.service") and not mounted(vms, "dgx02")
    vms.sh("dgx02", f"touch '{PATH}/stray'; rm {LATE}; networkctl reload; networkctl reconfigure eth1")
    await_success(vms, "dgx02", "systemctl is-active slurmd", 150)
    assert "noatime" in mounted(vms, "dgx02")
    run = converge(share={"nconnect": 4})
    beneath_the_share(vms, "rm stray")
    vms.sh("dgx02", "systemctl stop slurmd; rm /etc/systemd/system/slurmd.service")
    assert [run.changed(node) for node in vms.nodes] == [0, 0]
    assert "hides local files, such as 'stray'" in run.findings("WARN", "dgx02")


def test_a_stopped_server_gives_one_finding_in_bounded_time_and_hangs_no_reload(vms, vm_site, shared):
    vms.sh("dgx01", "systemctl stop nfs-server")
    facts = {"setup": {"gather_subset": ["!hardware"]}}
    try:
        started = time.monotonic()
        play = {**VERIFY, "hosts": "dgx02", "tasks": [facts, *VERIFY["tasks"]]}
        run = vm_site.play(play, status=2, nfs_client_mounts=[SHARE])
        assert time.monotonic() - started < 120
        vms.sh("dgx02", "timeout 45 systemctl daemon-reload")
    finally:
        vms.sh("dgx01", "systemctl start nfs-server")
    assert f"dgx01-storage:{FOLDER} did not answer in 10 s" in run.findings("FAIL", "dgx02")
    assert run.output.count("FAIL  ") == 1


def test_neither_a_busy_mount_nor_its_export_is_taken_from_a_reader(vms, converge, shared):
    vms.sh("dgx02", f"systemd-run --unit=reader tail -f '{PATH}/file'")
    run = converge(nfs_server_exports=[], nfs_client_mounts=[])
    assert "tail (pid " in run.findings("PENDING", "dgx02")
    assert "10.20.0.12 holds files" in run.findings("PENDING", "dgx01")
    assert "2001:db8" not in vms.sh("dgx01", "exportfs")
    assert vms.sh("dgx02", f"echo two > '{PATH}/by-root/two'; systemctl stop reader; cat '{PATH}/by-root/two'") == "two"


def test_a_share_moves_to_rdma_live_then_to_kerberos_and_is_removed_from_a_dead_server(vms, converge, shared):
    vms.soft_roce()
    started = "systemctl show --property=InvocationID nfs-server"
    before = vms.sh("dgx01", started)
    converge(share={"rdma": True}, nfs_server_rdma=True, nfs_server_threads=12)
    assert "proto=rdma" in mounted(vms, "dgx02")
    assert vms.sh("dgx02", f"cat '{PATH}/file'") == "one"
    assert vms.sh("dgx01", f"cat /proc/fs/nfsd/threads; {started}") == f"12\n{before}"

    vms.install("dgx01", "krb5-kdc", "krb5-admin-server")
    for node in vms.nodes:
        vms.exec(node, "tee", "/etc/krb5.conf", stdin=REALM)
    vms.sh("dgx01", "rm -f /var/lib/krb5kdc/principal*; kdb5_util create -s -P lab-only; systemctl restart krb5-kdc")
    for node in vms.nodes:
        name = f"nfs/{vms.sh(node, 'hostname --fqdn')}"
        vms.sh("dgx01", f"printf 'addprinc -randkey {name}\\nktadd -k /tmp/{node}.keytab {name}\\n' | kadmin.local")
        keytab = vms.sh("dgx01", f"base64 /tmp/{node}.keytab; rm /tmp/{node}.keytab")
        vms.exec(node, "sh", "-c", "umask 077; base64 -d > /etc/krb5.keytab", stdin=keytab)
    converge({"options": "sec=krb5p"}, {"src": f"dgx01:{FOLDER}", "sec": "krb5p"}, nfs_server_rdma=True)
    assert "sec=krb5p" in mounted(vms, "dgx02")
    assert vms.sh("dgx02", f"cat '{PATH}/file'") == "one"

    beneath_the_share(vms, "touch stray")
    vms.sh("dgx01", "systemctl stop nfs-server")
    run = converge(nfs_server_exports=[], nfs_client_mounts=[])
    assert "PENDING" not in run.output
    assert not mounted(vms, "dgx01") and not mounted(vms, "dgx02")
    assert vms.sh("dgx02", f"ls '{PATH}'; rm '{PATH}/stray'") == "stray"
    for node in vms.nodes:
        vms.sh(node, "rm /etc/krb5.keytab")
