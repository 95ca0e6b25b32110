"""The uninstall's consent and guard, what it gives back to the site's files, and features that are turned off."""

import json
from dataclasses import replace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._containers import (
    backups,
    containerd_files,
    docker_files,
    withdrawal,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._core import blocks, state, systemd
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import HEADER, Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._dcgm import services as dcgm
from ansible_collections.gpufleet.cluster.plugins.module_utils._frameworks import environments
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.features import Features
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import services, workloads
from ansible_collections.gpufleet.cluster.plugins.module_utils._services import masks
from ansible_collections.gpufleet.cluster.plugins.module_utils._uninstall import features, records
from ansible_collections.gpufleet.cluster.plugins.module_utils._uninstall.packages import Removal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core import inventory
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._guard import fleet
from tests.unit import nodes


def real():
    return Changes(check_mode=False)


@pytest.mark.parametrize("limit", [None, "all", "*", "!dgx01", "all:!dgx01"])
def test_a_limit_that_names_no_node_is_no_consent(limit):
    assert inventory.unnamed(limit, False) and not inventory.unnamed(limit, True)
    assert not inventory.unnamed("rack7,!dgx01", False)


@pytest.mark.parametrize(
    ("answer", "leaving", "gone", "kinds"),
    [
        ({"nfs_folders": ["/srv/shared/a"], "has_infiniband": True}, [], [], {"nfs_mount", "fabric_member"}),
        ({"nfs_folders": ["/srv/shared"], "has_infiniband": True}, ["dgx02"], [], set()),
        ({"nfs_folders": ["/srv/other"], "has_infiniband": True, "runs_subnet_manager": True}, [], [], set()),
        ({"work": [{"kind": "gpu_process", "who": "a", "pid": 1}]}, ["dgx02"], [], {"gpu_process"}),
        ({"work": None}, [], [], {"unseen"}),
    ],
)
def test_a_server_waits_for_jobs_elsewhere_and_for_idle_nodes_that_stay(answer, leaving, gone, kinds):
    serving = {"shared_services": [services.NFS_SERVER], "runs_subnet_manager": True}
    node = replace(nodes.converged(), features=Features(exported=["/srv/shared"]), **serving)
    variables = {
        "inventory_hostname": "dgx01",
        "groups": {"gpu_nodes": ["dgx01", "dgx02"]},
        fleet.SURVEY: {"results": [{"ansible_loop_var": "item", "item": "dgx02", "work": [], **answer}]},
    }
    assert fleet.by_retirement(node, variables, leaving, gone).kinds == kinds


def test_a_block_becomes_the_sites_lines_and_is_known_again_later(tmp_path, state_directory):
    path = tmp_path / "nccl.conf"
    path.write_text("THEIRS=1\n")
    blocks.keep(str(path), ["# Ours.", "OURS=1"], True, real())
    blocks.hand_over(str(path), real())
    records.set_aside(real())
    assert (path.read_text(), state_directory.exists()) == ("OURS=1\nTHEIRS=1\n", False)
    blocks.keep(str(path), [], True, real())
    assert path.read_text() == "THEIRS=1\n"


@pytest.mark.parametrize(
    ("original", "added", "expected"),
    [
        (None, {}, None),
        ('{ "default-runtime":"crun" }', {}, '{ "default-runtime":"crun" }'),
        (None, {"data-root": "/raid"}, '{\n    "data-root": "/raid"\n}\n'),
    ],
)
def test_docker_loses_our_keys_and_keeps_the_sites(tmp_path, monkeypatch, original, added, expected):
    path = tmp_path / "daemon.json"
    monkeypatch.setattr(docker_files, "CONFIG", str(path))
    if original:
        path.write_text(original)
        backups.keep(str(path))
    ours = {"runtimes": {"nvidia": {"path": "nvidia-container-runtime"}}, "default-runtime": "nvidia"}
    path.write_text(json.dumps({**added, **ours, "features": {"cdi": True}}))
    state.save("containers/docker", {"claims": ["default-runtime", "features.cdi"]})
    records.set_aside(real())
    withdrawal._docker(real())
    assert (path.read_text() if path.exists() else None) == expected


@pytest.mark.parametrize("later", ["", "# edited since\n"])
def test_containerd_loses_our_drop_in_and_its_import_unless_the_site_has_edited_the_file(tmp_path, monkeypatch, later):
    root, drop_in = tmp_path / "config.toml", tmp_path / "conf.d/99-nvidia.toml"
    monkeypatch.setattr(containerd_files, "root_path", lambda: str(root))
    root.write_text("version = 2\n")
    backups.keep(str(root))
    edited = f'version = 2\nimports = ["{drop_in.parent}/*.toml"]\n{later}'
    root.write_text(edited)
    drop_in.parent.mkdir()
    drop_in.write_text(f"# {HEADER}\n")
    withdrawal._containerd(real())
    assert (root.read_text(), drop_in.exists()) == (edited if later else "version = 2\n", False)


def test_an_environment_goes_with_its_link_and_a_folder_that_the_site_has_put_there_stays(tmp_path):
    for name in ("train", "taken"):
        build = tmp_path / f"envs/.builds/{name}/1a"
        build.mkdir(parents=True)
        state.save(f"frameworks/{name}", {"folder": str(build)})
    (tmp_path / "envs/train").symlink_to(tmp_path / "envs/.builds/train/1a")
    (tmp_path / "envs/taken").mkdir()
    environments.remove_all(real())
    assert {path.name for path in (tmp_path / "envs").rglob("*")} == {".builds", "taken"}


@pytest.mark.parametrize(("leaving", "lifted"), [({}, ["ours"]), ({"opensm": "5"}, ["ours", "unrecorded"])])
def test_a_mask_without_a_record_goes_only_with_our_package(tmp_path, monkeypatch, leaving, lifted):
    masks.place(str(tmp_path / "ours"), real())
    (tmp_path / "unrecorded").symlink_to("/dev/null")
    monkeypatch.setattr(features, "_OPENSM_MASKS", [str(tmp_path / "unrecorded")])
    changes = Changes(check_mode=True)
    features.unmask(Removal(leaving, {}, [], []), changes)
    assert [diff["before_header"] for diff in changes.diffs] == lifted


def test_under_a_job_the_exporter_stops_and_the_host_engine_waits(monkeypatch):
    monkeypatch.setattr(workloads, "probe", lambda: workloads.Workloads([workloads.Process(1, "job")]))
    monkeypatch.setattr(systemd, "units", lambda names: dict.fromkeys(names, systemd.Unit(exists=True, active=True)))
    changes = Changes(check_mode=True)
    dcgm.stop_exporter(changes)
    dcgm.stop_engine(changes)
    assert [(item.kind, item.subject) for item in changes.planned] == [("stop", dcgm.EXPORTER)]
    assert [item["check"] for item in changes.findings] == ["pending"]


def test_a_feature_that_is_off_costs_a_role_only_where_the_node_has_it():
    roles, node = {"dcgm", "user_containers", "spark_gpu", "nfs_server"}, nodes.converged()
    assert roles <= set(nodes.planned(node)["roles_off"])
    had = Features(has_dcgm_exporter=True, has_launcher=True, has_exports=True, spark_conf_dir="/opt/spark/conf")
    node = replace(node, features=had, pinned_sets=[*node.pinned_sets, "dcgm"])
    made = nodes.planned(node)
    assert not roles & set(made["roles_off"])
    assert (made["dcgm"]["stopped"], made["options"]["spark_gpu"]["state"]) == (["exporter", "engine"], "absent")
    assert nodes.planned(node, dcgm_enabled=True)["dcgm"]["stopped"] == ["exporter"]
    assert nodes.planned(node, dcgm_exporter=True)["dcgm"]["stopped"] == []
    assert nodes.planned(node, gpufleet_unmanaged=["dcgm"])["dcgm"] == {}
