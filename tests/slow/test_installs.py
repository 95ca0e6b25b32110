"""The collection as a stranger installs it: in an empty folder, with a new ansible-core and no ansible.cfg."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile

import pytest

from tests.lab import host

pytestmark = [
    pytest.mark.part(name="installs"),
    pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba, for other Pythons"),
]

#: As Notepad saves it, without the mark.
HOSTS = "[gpu_nodes]\r\n{node} cuda_versions=13.0 gpufleet_allow_reboot=yes nvidia_driver_version=R580\r\n"
ALONE = {
    **{
        name: {}
        for name in ("gpufleet", "preflight", "repositories", "package_holds", "nouveau", "rdma", "nvidia_driver")
    },
    **{name: {} for name in ("reboot", "cuda", "cudnn", "nccl", "container_toolkit", "opensm", "tuning", "gpu_udev")},
    **{name: {} for name in ("frameworks", "k8s_device_plugin", "nccl_test", "nfs_client", "file_labels")},
    "gpu_settings": {"gpu_settings_power_limit": 500},
    "nfs_server": {"nfs_server_exports": [{"path": "/srv/my data", "clients": "192.0.2.0/24"}]},
    "dcgm": {"dcgm_enabled": "yes"},
    "spark_gpu": {"spark_gpu_conf_dir": "/opt"},
    "user_containers": {"user_containers_launcher": "true"},
    "health_watch": {"health_watch_enabled": "yes"},
    "bundle": {},
    "drain": {},
    "verify": {},
}
#: These are no steps on the way to a converged node. Their own parts run them.
NOT_ALONE = {"acceptance", "fabric", "maintenance", "mirror", "uninstall", "upgrade"}


def python(version):
    def fetch(folder):
        host.run(
            "micromamba", "create", "--yes", "--prefix", folder / "env", "--channel=conda-forge", f"python={version}"
        )

    return host.cached(f"python-{version}", fetch) / "env"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the files as they are now, and the litter of a clone that has been used."""
    folder = tmp_path_factory.mktemp("source")
    for name in host.run("git", "ls-files", "-co", "--exclude-standard", cwd=host.CLONE).splitlines():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(host.CLONE / name, folder / name)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@lab.invalid", "commit", "-m."],
    ):
        host.run("git", *command, cwd=folder)
    for name in (
        ".venv/x",
        ".lab/x",
        "reports/x",
        "mirror.gnupg/x",
        "plugins/modules/__pycache__/x.pyc",
        "inventories/dgx.lock.yml",
    ):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    return folder


class Stranger:
    def __init__(self, lab, folder, core, node):
        self.folder, self.node = folder, node
        host.run(python("3.12") / "bin/python", "-m", "venv", folder / "venv")
        host.run(folder / "venv/bin/python", "-m", "pip", "install", "--quiet", core)
        reach = json.loads((lab.inventory / "hosts.json").read_text())["all"]["hosts"][node] | {"ansible_user": "ops"}
        (folder / "host_vars").mkdir()
        (folder / f"host_vars/{node}.json").write_text(json.dumps(reach))
        (folder / "hosts").write_bytes(HOSTS.format(node=node).encode())

    def run(self, program, *arguments):
        environment = {"HOME": str(self.folder), "PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}
        environment["ANSIBLE_SSH_CONTROL_PATH_DIR"] = tempfile.gettempdir()
        command = [self.folder / "venv/bin" / program, *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=environment, input="", capture_output=True, text=True, check=False
        )
        print(done.stdout, done.stderr)
        assert done.returncode == 0
        assert "DEPRECATION" not in done.stderr
        return done.stdout


@pytest.fixture
def nodes(lab):
    lab.up(switch_manager=True)


def test_from_a_tarball_with_the_oldest_ansible_and_the_oldest_python_on_the_node(lab, site, nodes, source, tmp_path):
    user = Stranger(lab, tmp_path, "ansible-core~=2.18.0", "dgx01")
    user.run("ansible-galaxy", "collection", "build", source)
    [tarball] = tmp_path.glob("*.tar.gz")
    with tarfile.open(tarball) as archive:
        names = archive.getnames()
    assert [
        name
        for name in names
        if name.startswith((".", "tests", "molecule", "reports", "mirror")) or "cache__" in name or ".lock." in name
    ] == []
    user.run("ansible-galaxy", "collection", "install", tarball)
    old = subprocess.check_output(["tar", "-cC", python("3.8"), "bin", "lib"])
    host.run(*lab.exec_command("dgx01", "sh", "-c", "mkdir /opt/old && tar -xC /opt/old"), stdin=old)
    options = (
        "-i",
        "hosts",
        "-e",
        "ansible_python_interpreter=/opt/old/bin/python3.8 cuda_build_tools=false dcgm_enabled=yes",
    )
    assert "1 node: 1 ok" in user.run("ansible-playbook", "gpufleet.cluster.site", *options)
    assert site.driver("dgx01").startswith("580.")
    assert "1 node: 1 ok" in user.run("ansible-playbook", "gpufleet.cluster.audit", *options)


def test_all_node_code_loads_on_the_oldest_python():
    """Ansible's own module_utils are left out, since newer ones do not."""
    code = (
        "import importlib, pathlib, sys\n"
        "for path in pathlib.Path('plugins/modules').glob('*.py'): compile(path.read_text(), str(path), 'exec')\n"
        "for path in pathlib.Path('plugins/module_utils').rglob('*.py'):\n"
        "    if path.name != 'module.py': importlib.import_module('.'.join(path.with_suffix('').parts))\n"
        "print(sys.version_info[1], len(sys.modules) > 300)"
    )
    assert host.run(python("3.8") / "bin/python", "-B", "-c", code, cwd=host.CLONE).split() == ["8", "True"]


def test_from_git_with_the_newest_ansible_role_by_role_in_a_play_of_the_users(lab, site, nodes, source, tmp_path):
    user = Stranger(lab, tmp_path, "ansible-core", "dgx02")
    user.run("ansible-galaxy", "collection", "install", f"git+file://{source}")
    assert set(ALONE) == {path.parts[-3] for path in source.glob("roles/*/meta/argument_specs.yml")} - NOT_ALONE
    order = [*ALONE]
    order.insert(order.index("reboot") + 1, "nvidia_driver")
    order.insert(order.index("reboot") + 2, "rdma")
    plays = [
        {
            "hosts": "gpu_nodes",
            "become": True,
            "gather_facts": False,
            "vars": ALONE[name],
            "roles": [f"gpufleet.cluster.{name}"],
        }
        for name in order
    ]
    (tmp_path / "own.yml").write_text(json.dumps(plays))
    assert "1 node: 1 ok" in user.run("ansible-playbook", "own.yml", "-i", "hosts")
    assert {"cuda-toolkit-13-0", "datacenter-gpu-manager-4-core"} <= site.held("dgx02")
    assert "1 node: 1 ok" in user.run("ansible-playbook", "gpufleet.cluster.site", "-i", "hosts")


def test_ansible_builder_accepts_the_execution_environment(source, tmp_path):
    host.run(sys.executable, "-m", "venv", tmp_path / "venv")
    host.run(tmp_path / "venv/bin/python", "-m", "pip", "install", "--quiet", "ansible-builder==3.1.1")
    host.run(host.CLONE / ".venv/bin/ansible-galaxy", "collection", "build", "--force", cwd=source)
    host.run(tmp_path / "venv/bin/ansible-builder", "create", "--context", tmp_path / "context", cwd=source)
    [tarball] = (tmp_path / "context/_build/collection").iterdir()
    [recipe] = (tmp_path / "context").glob("*file")
    assert f"COPY _build/collection/{tarball.name} " in recipe.read_text()
