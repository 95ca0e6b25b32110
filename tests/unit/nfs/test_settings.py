import shutil
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._nfs import exports_file, paths, share, table
from tests.unit import nodes

MOUNT = {"src": "store:/data", "path": "/data"}
EXPORT = {"path": "/srv/data", "clients": "192.0.2.0/24"}


def planned(node=None, groups=("gpu_nodes", "nfs_servers"), **typed):
    return nodes.planned(node or nodes.bare(), groups, **typed)


def said(status, **typed):
    return nodes.text(nodes.with_status(planned(**typed)["findings"], status))


@pytest.mark.parametrize(
    ("entry", "options"),
    [
        ({}, "noatime,hard,vers=4.1"),
        ({"options": "RO, nfsvers=3 relatime"}, "relatime,hard,vers=3,ro"),
        ({"options": ["intr", "ro,nosuid"]}, "noatime,hard,vers=4.1,ro,nosuid"),
        ({"version": 4.2, "nconnect": "8", "sec": "KRB5P"}, "noatime,hard,vers=4.2,nconnect=8,sec=krb5p"),
        ({"rdma": "yes"}, "noatime,hard,vers=4.1,proto=rdma,port=20049"),
        ({"options": "rdma,port=2050,noac,ac"}, "noatime,hard,vers=4.1,proto=rdma,port=2050,ac"),
    ],
)
def test_mount_options_go_over_the_defaults(entry, options):
    (mount,) = share.read(planned(nfs_client_mounts=MOUNT | entry)["nfs"]["mounts"])
    assert ",".join(mount.options.values()) == options


def test_a_mounts_own_options_go_over_those_for_all():
    entry = {"server": "2001:db8::1", "export": "/a b/", "path": "/mnt//a b/", "nconnect": 4}
    (mount,) = share.read(planned(nfs_client_mounts=[entry], nfs_client_options="nconnect=8,ro")["nfs"]["mounts"])
    assert (mount.source, mount.path) == ("[2001:db8::1]:/a b", "/mnt/a b")
    assert {"nconnect=4", "ro"} <= set(mount.options.values())


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({"src": "store/data"}, "is not a share"),
        ({"src": "-o:/data"}, "is not a share"),
        ({"server": "store"}, "needs one share"),
        ({"path": "data"}, "absolute path"),
        ({"path": "/data/../etc"}, "absolute path"),
        ({"path": "/data\nWhat=x"}, "one line"),
        *(({"path": path}, "would hang the node") for path in ("/", "/usr", "/usr/local", "/etc/slurm", "/var")),
        ({"path": "/" + "é" * 40}, "too long"),
        ({"opts": "ro"}, "unknown key opts"),
        ({"nconnect": 17}, "1 to 16"),
        ({"version": 5}, "4.1 or 4.2"),
        ({"options": "udp"}, "does not run over UDP"),
        ({"options": "noauto"}, "Take it out"),
        ({"options": "ro;reboot"}, "not a mount option"),
        ({"required_by": "multi-user.target"}, "not a service"),
    ],
)
def test_a_mount_that_makes_no_sense_is_a_blocker(entry, problem):
    assert problem in said("fail", nfs_client_mounts=[MOUNT | entry])


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({"clients": None}, "has no clients"),
        ({"clients": "dgx02 (rw)"}, "no space before"),
        *(({"clients": client}, "is not a client") for client in ("192.0.2.*", "192.0.2.0/33", "192.0.2.300", "-ro")),
        ({"clients": ["dgx02", "DGX02(ro)"]}, "twice"),
        ({"options": "rw,noatime"}, "not an export option"),
        ({"mode": 0o755}, "in quotes"),
        ({"mode": "u+w"}, "not a mode"),
    ],
)
def test_an_export_that_makes_no_sense_is_a_blocker(entry, problem):
    assert problem in said("fail", nfs_server_exports=[EXPORT | entry])


def test_two_shares_on_one_path_and_entries_that_are_no_mappings_are_blockers():
    assert "two entries" in said("fail", nfs_client_mounts=[MOUNT, MOUNT | {"src": "other:/data"}])
    assert "list of mappings" in said("fail", nfs_client_mounts="store:/data")
    assert "from 1 to" in said("fail", nfs_client_timeout=0)


def test_the_popular_recipes_are_warned_of():
    warned = said(
        "warn",
        nfs_server_exports=[{"path": "/srv/data", "options": "*(rw,async,no_root_squash)"}],
        nfs_client_mounts=[MOUNT | {"options": "soft,intr,rsize=65536,wsize=65536"}],
    )
    for remark in ("* with no_root_squash", "async: a crash", "intr: the", "wsize=65536: it caps", "soft: a slow"):
        assert remark in warned


@pytest.mark.parametrize(
    ("clients", "is_warned"), [("0.0.0.0/0", True), ("192.0.2.0/24", False), ("*.example.org", False)]
)
def test_no_root_squash_is_warned_of_only_for_everyone(clients, is_warned):
    entry = EXPORT | {"clients": clients, "options": ["no_root_squash"]}
    assert ("no_root_squash" in said("warn", nfs_server_exports=[entry])) == is_warned


def test_module_files_on_a_share_are_warned_of():
    assert "cuda_module_dir" in said("warn", nfs_client_mounts=[MOUNT], cuda_module_dir="/data/modules")


def test_preflight_makes_a_dry_run_of_the_server_only_in_its_group():
    assert planned(nfs_server_exports=[EXPORT])["sets"]["nfs_server"]["rules"] == {"requires": ["nfs-kernel-server"]}
    other = planned(groups=["gpu_nodes"], nfs_server_exports=[EXPORT])
    assert "nfs_server" not in other["sets"] and other["nfs"]["server_rules"]


def test_a_node_is_asked_only_if_something_is_declared_or_could_have_been():
    bare = planned()
    assert not (
        bare["nfs"]["has_exports"] or bare["nfs"]["has_mounts"] or {"nfs_server", "nfs_client"} & set(bare["sets"])
    )
    assert planned(nodes.bare(packages={"nfs-common": "1:2.6.4-3"}))["nfs"]["has_mounts"]


def test_server_settings_that_ubuntu_20_04_would_lose_at_boot_are_a_blocker():
    old = nodes.bare(os=replace(nodes.UBUNTU, version="20.04"))
    assert "nfs.conf.d" in said("fail", node=old, nfs_server_exports=[EXPORT], nfs_server_rdma=True)


NAMES = st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="/"), min_size=1)


@given(NAMES)
def test_any_folders_name_survives_the_exports_file(name):
    entries = [exports_file.Entry(f"/srv/{name}", client, ("rw", "sync")) for client in ("dgx02", "@gpu")]
    assert exports_file.parse(exports_file.render(entries)) == entries


@given(st.text())
def test_no_text_breaks_the_parsers(text):
    assert all(entry.path.startswith("/") for entry in exports_file.parse(text))
    assert all(path == mount.path for path, mount in table.parse_findmnt(text).items())


@pytest.mark.skipif(not shutil.which("systemd-escape"), reason="needs systemd-escape")
def test_units_are_named_as_systemd_names_them():
    folders = ["/data", "/mnt/team data", "/.hidden/a-b.c", "/données/100%", "/a:b_c/$x'@"]
    names = subprocess.run(["systemd-escape", "--path", *folders], capture_output=True, text=True, check=True).stdout
    assert list(map(paths.unit_stem, folders)) == names.split()


@pytest.mark.parametrize("name", ["nfs_server_threads", "nfs_server_rdma_port", "nfs_client_timeout"])
def test_the_range_of_a_settings_field_is_checked_before_any_change(name):
    assert name in said("fail", **{name: 70000})


def test_ubuntu_20_04_refuses_only_the_server_settings_that_are_set():
    given = {"node": nodes.bare(os=replace(nodes.UBUNTU, version="20.04")), "nfs_server_exports": [EXPORT]}
    assert "nfs_server" not in said("fail", **given)
    refused = said("fail", **given, nfs_server_threads=64)
    assert "nfs_server_threads" in refused and "nfs_server_rdma" not in refused
