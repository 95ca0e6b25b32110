from dataclasses import replace

import pytest
import yaml

from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils.files import Changes
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.adoption import inventory, traits, variables
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.run_state import RunState
from tests.unit.nodes import RTX5090, converged, gpus, planned, text

STACK = {"cuda-toolkit-13-0": "13.0.2-1", "libcublas-13-0": "13.1.0.3-1", "libnccl2": "2.28.3-1+cuda13.0"}


def by_hand(version="580.196.07", **packages):
    node = converged(version, default_cuda="13.0")
    return replace(node, packages={**node.packages, **STACK, **packages})


def adopt(folder, nodes, **typed):
    shared = {"group_names": ["gpu_nodes"], **typed}
    runs = {host: RunState({"_gpufleet_plan": planned(node, **typed), **shared}) for host, node in nodes.items()}
    adoption = inventory.adopt(runs, folder)
    variables.write(adoption.files, Changes(False))
    return adoption


def read(path):
    return yaml.safe_load(path.read_text())


def test_the_majority_is_written_and_only_the_outliers_differ_from_it(tmp_path):
    nodes = {
        "a": by_hand("580.173.02"),
        "b": by_hand(**{"libcublas-13-0": "13.1.1.3-1"}),
        "c": by_hand(),
        "d": by_hand(),
    }
    adoption = adopt(tmp_path, nodes)
    assert {host: [item["subject"] for item in found] for host, found in adoption.outcome.findings.items()} == {
        "a": ["nvidia_driver_version"],
        "b": ["libcublas-13-0"],
    }
    assert list(adoption.models) == ["c"]
    written = read(tmp_path / "group_vars/gpu_nodes.yml")
    assert (written["nvidia_driver_version"], written["cuda_versions"], written["cudnn_version"]) == (
        "580.196.07",
        ["13.0.2"],
        "none",
    )
    assert not (tmp_path / "host_vars").exists()
    found = {host: text(traits.differences(node, planned(node, **written))) for host, node in nodes.items()}
    assert ("580.173.02" in found["a"], found["c"]) == (True, "")


def test_nodes_of_another_kind_get_host_variables_and_are_no_outliers(tmp_path):
    other = replace(by_hand("595.91.07"), gpus=gpus(RTX5090), nvswitches=0)
    assert not adopt(tmp_path, {"w": other, "a": by_hand(), "b": by_hand()}).outcome.findings
    assert read(tmp_path / "host_vars/w.yml") == {
        "gpufleet_hardware": {"gpu_count": 1, "gpu_ids": [RTX5090]},
        "nvidia_driver_version": "595.91.07",
    }


def test_the_sites_variables_stay_and_a_second_adoption_rewrites_only_ours(tmp_path):
    path, theirs = tmp_path / "group_vars/gpu_nodes.yaml", "---\n# Ours.\nnccl_version: none\nkey: !vault x\n"
    path.parent.mkdir()
    path.write_text(theirs)
    adopt(tmp_path, {"a": by_hand()}, nccl_version="none")
    assert (path.read_text().startswith(theirs), path.read_text().count("nccl_version")) == (True, 1)
    adopt(tmp_path, {"a": by_hand("580.173.02")}, nccl_version="none", nvidia_driver_version="580.196.07")
    assert ("580.173.02" in path.read_text(), "580.196.07" in path.read_text()) == (True, False)


@pytest.mark.parametrize("theirs", ["$ANSIBLE_VAULT;1.1;AES256\n3132\n", '{"a": 1}\n'])
def test_a_file_that_nothing_can_be_added_to_is_left_alone(tmp_path, theirs):
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/gpu_nodes.yml").write_text(theirs)
    with pytest.raises(GpufleetError, match="Nothing can be added"):
        adopt(tmp_path, {"a": by_hand()})
    assert (tmp_path / "group_vars/gpu_nodes.yml").read_text() == theirs
