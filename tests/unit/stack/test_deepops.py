import pytest

from ansible_collections.gpufleet.cluster.plugins.plugin_utils.settings import deepops, loader
from tests.unit.nodes import bare, planned, text, with_status


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"nvidia_driver_branch": "580"}, {"nvidia_driver_version": "580.178.04"}),
        ({"nvidia_driver_branch": 595, "nvidia_driver_package_version": ""}, {"nvidia_driver_version": "595"}),
        ({"nvidia_driver_branch": "580", "nvidia_driver_ubuntu_branch": "595"}, {"nvidia_driver_version": "595"}),
        ({"nvidia_driver_package_version": "580.196.07-1ubuntu1"}, {"nvidia_driver_version": "580.196.07-1ubuntu1"}),
        ({"nvidia_driver_persistence_mode_on": "no"}, {"nvidia_driver_persistenced": False}),
        ({"nvidia_driver_add_repos": False}, {"repositories_manage": False}),
        ({"nvidia_driver_ubuntu_install_from_cuda_repo": False}, {"nvidia_driver_source": "ubuntu"}),
        (
            {"nvidia_driver_ubuntu_packages_suffix": "", "nvidia_driver_source": "ubuntu"},
            {"nvidia_driver_ubuntu_variant": "desktop", "nvidia_driver_source": "ubuntu"},
        ),
        ({"nvidia_driver_branch": 595, "nvidia_driver_version": ""}, {"nvidia_driver_version": "595"}),
        ({"nvidia_driver_ubuntu_use_open_kernel_modules": False}, {"nvidia_driver_kernel_modules": "proprietary"}),
        (
            {"nvidia_driver_module_params": "# Ours.\noptions nvidia NVreg_EnableGpuFirmware=0\n"},
            {"nvidia_driver_module_options": {"NVreg_EnableGpuFirmware": "0"}},
        ),
        ({"cuda_version": "cuda-toolkit-12-8"}, {"cuda_versions": ["12.8"]}),
        ({"install_dcgm": True}, {"dcgm_enabled": True}),
        (
            {
                "nfs_mounts": [
                    {"mountpoint": "/home", "server": "nas", "path": "/export/home", "options": "async,vers=3"}
                ]
            },
            {"nfs_client_mounts": [{"path": "/home", "src": "nas:/export/home", "options": "async,vers=3"}]},
        ),
        (
            {"nfs_exports": [{"path": "/sw", "options": "10.0.0.0/24(rw,sync)"}]},
            {"nfs_server_exports": [{"path": "/sw", "clients": "10.0.0.0/24(rw,sync)"}]},
        ),
    ],
)
def test_a_variable_that_means_the_same_is_honoured(theirs, ours):
    assert loader.load(theirs) == (loader.load(ours)[0], [])


@pytest.mark.parametrize(
    ("typed", "status", "words"),
    [
        ({"cuda_version": "cuda-toolkit"}, "warn", "Set cuda_versions instead"),
        ({"cuda_version": "12.8"}, "warn", "Set cuda_versions instead"),
        ({"nfs_exports": ["/srv *(rw)"]}, "warn", "Set nfs_server_exports instead"),
        ({"nvidia_driver_ubuntu_packages_suffix": "-server"}, "warn", "nvidia_driver_source: ubuntu"),
        ({"nvidia_driver_module_params": "blacklist nouveau"}, "warn", "nvidia_driver_module_options"),
        ({"nvidia_driver_branch": "570", "nvidia_driver_version": "580"}, "warn", "since nvidia_driver_version is set"),
        ({"nvidia_driver_skip_reboot": False}, "warn", "gpufleet_allow_reboot"),
        ({"nvidia_driver_skip_reboot": "yes", "gpufleet_allow_reboot": True}, "fail", "gpufleet_allow_reboot"),
        ({"nvidia_driver_package_state": "absent"}, "fail", "always present"),
        ({"mofed_version": None}, "warn", "rdma_stack"),
        ({"proxy_env": None}, "warn", "repositories_proxy"),
    ],
)
def test_any_other_gets_a_message_that_names_ours(typed, status, words):
    assert words in text(with_status(planned(bare(), **typed)["findings"], status))


def test_skipping_no_reboot_is_no_consent_to_one():
    assert not loader.load({"nvidia_driver_skip_reboot": False})[0]["gpufleet_allow_reboot"]


def test_none_of_their_documented_variables_is_passed_over_and_none_is_ours():
    driver = "branch package_version package_state persistence_mode_on skip_reboot module_file module_params add_repos "
    driver += "ubuntu_branch rhel_branch ubuntu_install_from_cuda_repo ubuntu_packages ubuntu_packages_suffix "
    driver += "ubuntu_cuda_repo_baseurl rhel_cuda_repo_baseurl force_install ubuntu_use_open_kernel_modules"
    others = "cuda_version mofed_version nvidia_container_toolkit_package install_dcgm mig_manager_profile "
    others += "deepops_gpu_operator_enabled proxy_env nfs_exports nfs_mounts"
    assert all(map(deepops.is_theirs, [*(f"nvidia_driver_{name}" for name in driver.split()), *others.split()]))
    assert not any(map(deepops.is_theirs, loader.names()))


def test_a_host_that_is_no_nfs_client_there_mounts_nothing():
    mounts = [{"mountpoint": "/home", "server": "nas", "path": "/home", "options": "ro"}]
    assert loader.load({"nfs_mounts": mounts, "nfs_is_client": False})[0]["nfs_client_mounts"] == []
