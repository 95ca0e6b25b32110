"""What the site or the GPU Operator has put where we would write."""

import json
import tomllib
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._containers import dev_char
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from tests.unit.containers.test_cri_runtimes import CRI, RUNTIME, site_file
from tests.unit.containers.test_health import statuses

OPERATORS = "/usr/local/nvidia/toolkit/nvidia-container-runtime"
IMPORTS = 'version = 2\nimports = ["conf.d/*.toml"]'


def handler(program):
    table = f"[plugins.'{CRI}'.containerd.runtimes.nvidia]\nruntime_type = 'io.containerd.runc.v2'\n"
    return f"{table}options = {{BinaryName = '{program}', SystemdCgroup = true}}\n"


def said(result):
    return [(item["check"], item["status"], item["subject"]) for item in result["findings"]]


@pytest.mark.parametrize(
    ("rule", "status"), [("RUN+='nvidia-ctk system create-dev-char-symlinks'", "pass"), ("", "warn")]
)
def test_the_sites_udev_rule_stays(node, rule, status):
    node.write(dev_char.RULE, rule)
    changes = Changes(False)
    dev_char.ensure(changes, "nvidia-ctk")
    assert (Path(dev_char.RULE).read_text(), changes.changed) == (rule, False)
    assert said(changes.result()) == [("sites_own", status, dev_char.RULE)]


def test_dockers_wrapper_stays_and_counts_as_the_runtime_until_the_inventory_names_another(node):
    node.program("dockerd")
    node.program("wrapper", "print('NVIDIA Container Runtime version 1.20.1')")
    settings = {"runtimes": {"nvidia": {"path": str(node.root / "bin/wrapper"), "args": ["-d"]}}}
    node.write(node.daemon_json, json.dumps(settings))
    assert said(node.configure()) == [("sites_own", "warn", str(node.daemon_json))]
    assert node.docker_settings() == settings
    assert statuses("container.runtime", []) == ["pass"]
    assert said(node.configure(docker_settings=settings)) == []
    node.configure(docker_settings={"runtimes": {"nvidia": {"path": RUNTIME}}})
    assert node.docker_settings()["runtimes"]["nvidia"]["path"] == RUNTIME


def test_cdi_that_the_site_has_turned_off_stays_off_unless_it_is_asked_for(node):
    node.program("dockerd")
    node.write(node.daemon_json, '{"features": {"cdi": false}}')
    assert said(node.configure(cdi=True)) == [("sites_own", "warn", str(node.daemon_json))]
    assert node.docker_settings()["features"] == {"cdi": False}
    node.configure(cdi=True, docker_settings={"features": {"cdi": True}})
    assert node.docker_settings()["features"] == {"cdi": True}


def test_containerds_wrapper_stays_in_force(node):
    node.containerd_without_dump("1.7.24")
    node.write(node.config_toml, site_file("version = 2", CRI) + handler("/opt/wrapper"))
    assert said(node.configure("containerd", cdi=True)) == [("sites_own", "warn", str(node.config_toml))]
    written = tomllib.loads(node.drop_in.read_text())["plugins"][CRI]
    assert written["containerd"]["runtimes"]["nvidia"]["options"]["BinaryName"] == "/opt/wrapper"


@pytest.mark.parametrize(
    ("runtime", "path", "text"),
    [
        ("containerd", "etc/containerd/conf.d/99-nvidia.toml", site_file("version = 2", CRI)),
        ("crio", "etc/crio/crio.conf.d/99-nvidia.toml", "[crio.runtime]\npids_limit = 9\n"),
    ],
)
def test_someone_elses_drop_in_of_our_name_stays_and_ours_goes_beside_it(node, runtime, path, text):
    node.containerd_without_dump("1.7.24")
    node.program("crio")
    node.write(node.config_toml, IMPORTS)
    theirs = node.write(path, text)
    node.configure(runtime)
    assert theirs.read_text() == text
    assert RUNTIME in theirs.with_name("99-nvidia_gpufleet.toml").read_text()
    assert not node.configure(runtime)["changed"]


@pytest.mark.parametrize(
    ("runtime", "path", "text"),
    [
        ("containerd", "etc/containerd/config.toml", f"version = 2\n{handler(OPERATORS)}"),
        ("containerd", "etc/containerd/conf.d/99-nvidia.toml", f"version = 2\n{handler(OPERATORS)}"),
        ("containerd", "etc/containerd/conf.d/zz.toml", f"version = 2\n{handler(OPERATORS)}"),
        ("crio", "etc/crio/crio.conf.d/99-nvidia.toml", f"[crio.runtime.runtimes.nvidia]\nruntime_path='{OPERATORS}'"),
        ("docker", "etc/docker/daemon.json", json.dumps({"runtimes": {"nvidia": {"path": OPERATORS}}})),
    ],
)
def test_a_runtime_that_the_gpu_operator_manages_is_left_to_it(node, runtime, path, text):
    node.containerd_without_dump("1.7.24")
    node.program("crio")
    node.program("dockerd")
    node.write(node.config_toml, site_file(IMPORTS, CRI))
    node.write(path, text)
    before = node.files("etc")
    result = node.configure(runtime, cdi=True, set_as_default=True)
    assert said(result) == [("container.operator", "warn", runtime)]
    assert (result["changed"], node.files("etc")) == (False, before)


def test_our_drop_in_stops_hiding_the_handlers_of_an_operator_that_came_later(node):
    node.containerd_without_dump("1.7.24")
    node.write(node.config_toml, site_file(IMPORTS, CRI))
    node.configure("containerd")
    node.write(node.config_toml, site_file(IMPORTS, CRI) + handler(OPERATORS))
    node.configure("containerd")
    assert tomllib.loads(node.drop_in.read_text()) == {"version": 2}
    assert not node.configure("containerd")["changed"]
