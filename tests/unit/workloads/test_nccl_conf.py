"""The site's NCCL settings reach every job that could read them."""

from pathlib import Path

import jinja2
import pytest
import yaml

from ansible_collections.gpufleet.cluster.plugins.module_utils._collectives import nccl_conf
from ansible_collections.gpufleet.cluster.plugins.module_utils._core import blocks
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from tests.unit import nodes

TASKS = Path(__file__).parents[3] / "roles/nccl/tasks/activate.yml"
DEBUG = ["NCCL_DEBUG=WARN"]


@pytest.mark.parametrize(
    ("mode", "lines", "statuses"), [(0o600, DEBUG, ["fail"]), (0o640, DEBUG, []), (0o644, DEBUG, []), (0o600, [], [])]
)
def test_settings_in_a_file_that_only_root_can_read_fail(monkeypatch, tmp_path, mode, lines, statuses):
    path = tmp_path / "nccl.conf"
    path.write_text("NCCL_ALGO=Ring\n")
    path.chmod(mode)
    monkeypatch.setattr(nccl_conf, "PATH", str(path))
    changes = Changes(check_mode=False)
    nccl_conf.converge(lines, {}, changes)
    assert ([item["status"] for item in changes.findings], path.stat().st_mode & 0o777) == (statuses, mode)


@pytest.mark.parametrize(("settings", "is_written"), [({"NCCL_DEBUG": "WARN"}, True), ({}, False)])
def test_they_are_written_without_nccls_packages_too_since_frameworks_bring_their_own(settings, is_written):
    plan = nodes.planned(nodes.bare(), nccl_version="none", nccl_settings=settings)
    (task,) = (task for task in yaml.safe_load(TASKS.read_text()) if "gpufleet.cluster.nccl_conf" in task)
    conditions = map(jinja2.Environment().compile_expression, task["when"])
    assert all(condition(_gpufleet_plan=plan) for condition in conditions) is is_written


@pytest.mark.parametrize("lost", ["# BEGIN gpufleet.cluster\n", "# END gpufleet.cluster\n"])
def test_a_lost_marker_is_a_blocker_where_the_block_would_be_written(tmp_path, lost):
    path = tmp_path / "nccl.conf"
    assert blocks.obstacle(str(path)) is None
    blocks.keep(str(path), DEBUG, at_top=True, changes=Changes(check_mode=False))
    assert blocks.obstacle(str(path)) is None
    path.write_text(path.read_text().replace(lost, ""))
    node = nodes.converged(nccl_conf_obstacle=blocks.obstacle(str(path)))

    def blockers(**typed):
        return [item["subject"] for item in nodes.planned(node, **typed)["findings"] if item["status"] == "fail"]

    assert (blockers(), blockers(nccl_version="none")) == ([nccl_conf.PATH], [])
