"""Each way of typing a setting gives the plan of its clean form, or a message that names the cause."""

from types import SimpleNamespace

import pytest
from ansible.errors import AnsibleError

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._actions.action import Action
from tests.unit.nodes import bare, planned, text, with_status

MOUNT = {"src": "nas:/srv/my data", "path": "/mnt/my data"}


def plan(**typed):
    made = planned(bare(), **typed)
    assert not with_status(made["findings"], "fail"), text(made["findings"])
    return made


@pytest.mark.parametrize(
    ("name", "clean", "others"),
    [
        ("cuda_versions", ["12.8"], [12.8, "12-8", "v12.8", [12.8], "[12.8]", " 12.8\r", [{"version": 12.8}]]),
        ("cuda_versions", ["13.0", "12.8"], ["13.0,12.8", "13.0 12.8", [13.0, 12.8], "['13.0', '12.8']"]),
        ("cuda_default_version", "13.0", [13.0, "13-0"]),
        ("nvidia_driver_version", "580", [580, 580.0, "R580", "r580", "v580"]),
        ("nvidia_driver_version", "580.178", [580.178]),
        ("gpufleet_stack", "580-lts", [580, "R580", "580_LTS"]),
        ("gpufleet_hardware", "dgx_h100", ["DGX-H100"]),
        ("gpufleet_allow_reboot", True, ["yes", "True", "on", 1]),
        ("gpufleet_allow_reboot", False, ["false", "no", "False\r", 0, ""]),
        ("cudnn_version", "none", [False, "None"]),
        ("container_toolkit_runtimes", ["docker", "crio"], ["docker,crio", "docker, crio", "[docker, crio]"]),
        ("gpufleet_ignored_gpus", ["0000:1a:00.0"], ["1A:00.0", "0000:1A:00.0", ["00000000:1A:00.0"]]),
        (
            "nfs_client_options",
            ["noatime", "nconnect=8"],
            ["noatime,nconnect=8", "noatime nconnect=8", ["noatime,nconnect=8"]],
        ),
        ("nfs_client_mounts", [{**MOUNT, "options": ["ro", "noatime"]}], [{**MOUNT, "options": "ro,noatime"}]),
        ("spark_gpu_home", "/opt/my spark", ["/opt/my spark/"]),
        ("reboot_timeout", 900, ["900"]),
    ],
)
def test_a_form_gives_the_plan_of_the_clean_one(name, clean, others):
    expected = plan(**{name: clean})
    assert [other for other in others if plan(**{name: other}) != expected] == []


def test_a_path_keeps_its_spaces():
    assert plan(nfs_client_mounts=MOUNT)["nfs"]["mounts"][0]["path"] == "/mnt/my data"


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ({"nvidia_driver_version": 580.10}, "YAML reads both 580.1 and 580.10"),
        ({"cuda_versions": 13}, "with its minor"),
        ({"gpufleet_ignored_gpus": 1080.0}, "in quotes"),
        ({"gpufleet_allow_reboot": "maybe"}, "true or false"),
        ({"cuda_verisons": None}, "Did you mean cuda_versions?"),
        ({"gpufleet_alow_reboot": None}, "Did you mean gpufleet_allow_reboot?"),
        ({"nvidia_driver_versions": None}, "Did you mean nvidia_driver_version?"),
        ({"repositories_pasword": None}, "Did you mean repositories_password?"),
    ],
)
def test_what_is_lost_ambiguous_or_misspelt_blocks_the_run_with_its_cause(typed, words):
    assert words in text(with_status(planned(bare(), **typed)["findings"], "fail"))


def test_a_sites_own_variables_do_not_block_it():
    assert not with_status(plan(cuda_home=None, verify_ssl=None, mirror_url=None, nccl_debug=None)["findings"], "warn")
    assert "gpufleet_allow_reboot" in text(with_status(plan(gpufleet_reboot=None)["findings"], "warn"))


def test_only_what_may_be_meant_for_us_is_read_from_a_hosts_variables():
    def template(value):
        if "{{" in str(value):
            raise AnsibleError("undefined")
        return value

    reader = Action.__new__(Action)
    reader._templar = SimpleNamespace(template=template)
    variables = {"mirror_dirs": 1, "cuda_version": "{{ x }}", "gpufleet_own_variables": "mirror_dirs,cuda_version"}
    variables |= {"cuda_out": {"changed": False}, "proxy_env": "hunter2", "cuda_verisons": 1, "nfs_mounts": "{{ x }}"}
    typed = reader.settings(variables)
    assert set(typed) == {"gpufleet_own_variables", "proxy_env", "cuda_verisons", "nfs_mounts"}
    assert "hunter2" not in str(typed)
    assert "needs no facts" in text(planned(bare(), **typed)["findings"])
