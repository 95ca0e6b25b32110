"""The real firewalld, and SELinux with Debian's policy. dgx01 serves dgx02 on eth1, which is in the zone work."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.vm.cluster import Machines
from tests.scenarios.nfs import await_success

pytestmark = pytest.mark.part(name="vm-walls")

SERVER, CLIENT, STRANGER = "10.20.0.11", "10.20.0.12", "10.20.0.99"
EXPORTS = [{"path": "/srv/homes", "clients": ["dgx02-storage"], "mode": "0777"}]
MOUNTS = [{"src": "dgx01-storage:/srv/homes", "path": "/home/shared"}]
SITES_RULE = 'rule family="ipv4" source address="10.20.0.77" port port="8080" protocol="tcp" accept'
BOOLEAN = "getsebool use_nfs_home_dirs; grep use_nfs_home_dirs /var/lib/selinux/default/active/booleans.local"
#: What has changed since the machine came up, less the files of firewalld, SELinux and the linker themselves.
WRITTEN = (
    "find /etc /usr/local /usr/libexec /usr/lib/udev /srv/homes /var/lib/gpufleet /run/gpufleet -xdev "
    r"\( -path /etc/firewalld -o -path /etc/selinux -o -name 'ld.so.cache' \) -prune -o -cnewer /run/began -print"
)


@pytest.fixture(scope="module")
def vms():
    machines = Machines()
    machines.up(with_walls=True)
    scripts = (
        "firewall-cmd --zone=work --change-interface=eth1; firewall-cmd --runtime-to-permanent; "
        f"firewall-cmd --zone=work --add-rich-rule='{SITES_RULE}'",
        f"ip address add {STRANGER}/24 dev eth1",
    )
    with ThreadPoolExecutor() as pool:
        list(pool.map(machines.sh, machines.nodes, (f"{script}; touch /run/began" for script in scripts)))
    yield machines
    machines.down()


@pytest.fixture(scope="module")
def converged(vms, vm_site):
    assert not connects(vms, CLIENT, 2049)
    share(vm_site)


def share(vm_site):
    groups = vm_site.folder / "groups.json"
    groups.write_text(json.dumps({"nfs_servers": {"hosts": {"dgx01": {}}}}))
    tasks = [{"import_role": {"name": f"gpufleet.cluster.{name}"}} for name in ("nfs_server", "nfs_client")]
    hosts = {"dgx01": {"nfs_server_exports": EXPORTS}, "dgx02": {"nfs_client_mounts": MOUNTS}}
    vm_site.play({"tasks": tasks}, "-i", str(groups), hosts=hosts, nfs_client_timeout=60)


@pytest.fixture
def enforcing(vms):
    """Not throughout: under Debian's policy firewalld cannot answer firewall-cmd."""
    vms.sh("dgx01", "setenforce 1")
    yield
    vms.sh("dgx01", "setenforce 0")


def connects(vms, source, port):
    result = vms.exec("dgx02", "socat", "-u", "/dev/null", f"TCP:{SERVER}:{port},bind={source},connect-timeout=30")
    # firewalld's refusal, and not that of a port on which nothing listens.
    assert result.returncode == 0 or "No route to host" in result.stderr, result.stderr
    return result.returncode == 0


def rich_rules(vms, node, options=""):
    return vms.sh(node, f"firewall-cmd {options} --zone={'work' if node == 'dgx01' else 'public'} --list-rich-rules")


def module(name, check=False, changes=None, **arguments):
    """A task that also asserts whether it reports a change."""
    verdict = {} if changes is None else {"failed_when": f"result is failed or result.changed != {changes}"}
    return {f"gpufleet.cluster.{name}": arguments, "check_mode": check, "register": "result", **verdict}


def caller(vms, node, record):
    """The name under which the roles have declared the share. A module takes less time than its role."""
    return re.search(r'"(inventory, through .*)"', vms.sh(node, f"cat /var/lib/gpufleet/{record}.json"))[1]


def mislabelled(vms, node, paths):
    answers = vms.exec(node, "matchpathcon", "-V", *paths).stdout.splitlines()
    assert len(answers) == len(paths)
    return [line for line in answers if not line.endswith((" verified.", "<<none>>"))]


def test_nfs_3_and_4_reach_the_server_from_its_client_alone(vms, converged):
    assert vms.sh("dgx02", "echo one >/home/shared/file; stat -fc %T /home/shared") == "nfs"
    mount = f"mount -t nfs -o vers=3,retry=0 {SERVER}:/srv/homes /mnt"
    assert vms.sh("dgx02", f"timeout 200 {mount}; timeout 200 flock /mnt/file cat /mnt/file; umount /mnt") == "one"
    assert [port for port in (111, 2049) if connects(vms, STRANGER, port)] == []
    assert SITES_RULE in rich_rules(vms, "dgx01")
    permanent = rich_rules(vms, "dgx01", "--permanent")
    assert set(re.findall(r'address="(.*?)"', permanent)) == {f"{CLIENT}/32"}
    assert set(re.findall(r' port="(\d+)"', permanent)) == {"111", "2049", "4045", "4046", "20048"}


def test_the_fabric_test_gets_through_and_leaves_no_rule(vms, vm_site):
    vms.soft_roce()
    assert not connects(vms, CLIENT, 18515)
    quick = {"fabric_duration": 4, "fabric_size": "64K", "fabric_queue_pairs": 1, "fabric_wait": 180}
    assert "2 nodes: 2 ok" in vm_site.run(playbook="playbooks/fabric.yml", fabric_min_gbps=0.0001, **quick).output
    for node in vms.nodes:
        assert 'priority="29172"' not in vms.sh(node, "firewall-cmd --list-all-zones")


def test_a_missing_rule_blocks_the_client_and_is_drift(vms, vm_site, converged):
    (rule,) = (line for line in rich_rules(vms, "dgx01").splitlines() if '"2049"' in line)
    vms.sh("dgx01", f"firewall-cmd --zone=work --remove-rich-rule='{rule}'")
    assert not connects(vms, CLIENT, 2049)
    steps = ((True, True), (False, True), (True, False))
    arguments = {"exports": EXPORTS, "caller": caller(vms, "dgx01", "nfs_exports")}
    vm_site.play({"hosts": "dgx01", "tasks": [module("nfs_exports", *step, **arguments) for step in steps]})
    assert connects(vms, CLIENT, 2049)


def test_what_we_write_has_matchpathcons_label_and_a_wrong_one_is_drift(vms, vm_site, converged, enforcing):
    # The watch's verdict on a machine with no GPU does not matter here.
    vm_site.play({"hosts": "dgx01", "roles": ["gpufleet.cluster.health_watch"]}, status=None, health_watch_enabled=True)
    vms.sh("dgx01", "systemctl stop 'gpufleet-health*'")
    written = {node: vms.exec(node, "sh", "-c", WRITTEN).stdout.splitlines() for node in vms.nodes}
    unit, link = (f"/etc/systemd/system/{folder}gpufleet-health.timer" for folder in ("", "timers.target.wants/"))
    spoilt = [
        unit,
        link,
        "/var/lib/gpufleet/health",
        "/usr/local/bin/gpufleet-health",
        "/etc/exports.d/gpufleet.exports",
    ]
    assert set(spoilt) <= set(written["dgx01"]) and "/etc/systemd/system/home-shared.mount" in written["dgx02"]
    assert [line for node in vms.nodes for line in mislabelled(vms, node, written[node])] == []

    vm_site.play({"hosts": "dgx01", "tasks": [module("file_labels", check=True, changes=False)]})
    vms.sh("dgx01", f"touch /etc/theirs; chcon --no-dereference --type=user_tmp_t /etc/theirs {' '.join(spoilt)}")
    tasks = [module("file_labels", check=True, changes=True), {"import_role": {"name": "gpufleet.cluster.file_labels"}}]
    assert vm_site.play({"hosts": "dgx01", "tasks": tasks}).changed("dgx01") == 2
    assert [line.split()[0] for line in mislabelled(vms, "dgx01", [*spoilt, "/etc/theirs"])] == ["/etc/theirs"]
    assert vms.sh("dgx01", "getenforce") == "Enforcing"


def test_the_rules_and_the_boolean_go_with_the_share(vms, vm_site, converged):
    assert vms.sh("dgx02", BOOLEAN).splitlines() == ["use_nfs_home_dirs --> on", "use_nfs_home_dirs=1"]
    tasks = [
        module(name, caller=caller(vms, node, name), **arguments) | {"when": f"inventory_hostname == '{node}'"}
        for node, name, arguments in (
            ("dgx02", "nfs_mounts", {"mounts": []}),
            ("dgx01", "nfs_exports", {"exports": []}),
        )
    ]
    vm_site.play({"tasks": tasks})
    assert vms.sh("dgx02", BOOLEAN).splitlines() == ["use_nfs_home_dirs --> off", "use_nfs_home_dirs=0"]
    assert (rich_rules(vms, "dgx01"), rich_rules(vms, "dgx01", "--permanent")) == (SITES_RULE, "")


def test_a_tests_rule_admits_no_stranger_and_expires_if_nobody_removes_it(vms, vm_site):
    vms.sh("dgx01", "systemd-run --unit=listener socat -u TCP-LISTEN:40000,fork,reuseaddr /dev/null")
    task = module("mpi_ports", state="open", peer_addresses=[CLIENT], timeout=1)
    vm_site.play({"hosts": "dgx01", "tasks": [task]})
    assert connects(vms, CLIENT, 40000) and not connects(vms, STRANGER, 40000)
    time.sleep(45)
    await_success(vms, "dgx02", f"! socat -u /dev/null TCP:{SERVER}:40000", 60)
    assert not connects(vms, CLIENT, 40000)


def test_an_all_reduce_has_its_rule_from_its_start_until_it_is_collected(vm_site):
    def has_rule(status):
        command = f"firewall-cmd --zone=work --list-rich-rules | grep '29173.*{CLIENT}/32.*32768-60999'"
        return {"shell": command, "register": "result", "failed_when": f"result.rc != {status}"}

    ranks = {"token": "walls", "peer_addresses": [CLIENT], "patience": 120}
    started, collected = (module("all_reduce_ranks", state=state, **ranks) for state in ("started", "collected"))
    vm_site.play({"hosts": "dgx01", "tasks": [started, has_rule(0), collected, has_rule(1)]})


def test_the_default_uninstall_keeps_the_rules_and_the_boolean_and_the_full_one_takes_them_away(vms, vm_site):
    share(vm_site)
    rules = rich_rules(vms, "dgx01", "--permanent")
    assert f"{CLIENT}/32" in rules
    both = ("--limit=dgx01,dgx02", "-i", str(vm_site.folder / "groups.json"))
    vm_site.run(*both, playbook="playbooks/uninstall.yml")
    assert (rich_rules(vms, "dgx01", "--permanent"), connects(vms, CLIENT, 2049)) == (rules, True)
    assert vms.sh("dgx02", BOOLEAN).splitlines() == ["use_nfs_home_dirs --> on", "use_nfs_home_dirs=1"]

    vm_site.run(*both, playbook="playbooks/uninstall.yml", uninstall_packages=True)
    assert (rich_rules(vms, "dgx01"), rich_rules(vms, "dgx01", "--permanent")) == (SITES_RULE, "")
    assert vms.sh("dgx02", BOOLEAN).splitlines() == ["use_nfs_home_dirs --> off", "use_nfs_home_dirs=0"]
    assert [vms.sh(node, "firewall-cmd --state") for node in vms.nodes] == ["running", "running"]
