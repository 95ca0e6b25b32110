"""A login node beside a DGX, with every setting in group_vars/gpu_nodes. And the audit's view of security updates."""

import json
import re
import shlex
import shutil
from types import SimpleNamespace

import pytest
import yaml

from tests.lab import wheels
from tests.scenarios.bundles import Bundle

pytestmark = pytest.mark.part(name="clients")

GPU, LOGIN = "dgx01", "dgx02"
ONLY_LOGIN = f"--limit={LOGIN}"
AUDIT = "playbooks/audit.yml"
TORCH = "2.13.0"
LIBRARIES = "^(cuda-toolkit-[0-9]|libcudnn|libnccl)"
SECURITY = "host.security_updates"
#: Leaves a shell on a terminal, as a login does, and no other process.
SHELL = "import os; a, b = os.openpty(); os.set_inheritable(a, True); os.login_tty(b); os.execlp('bash', 'bash')"


class Inventory:
    """The example's settings and the lab's, all of them for the GPU nodes alone."""

    def __init__(self, lab, folder):
        self.folder = folder
        of_lab = json.loads((lab.inventory / "hosts.json").read_text())["all"]
        self.hosts = {
            name: {key: value for key, value in of_lab["hosts"][name].items() if key.startswith("ansible_")}
            for name in (GPU, LOGIN)
        }
        self.of_lab = {key: value for key, value in of_lab["vars"].items() if not key.startswith("ansible_")}
        example = yaml.safe_load((lab.clone / "inventories/dgx/group_vars/gpu_nodes.yml").read_text())
        login = {"repositories_username": "mirror-reader", "repositories_password": "Zq81-not-in-any-log"}
        self.settings = example | self.of_lab | login
        self.reset()

    def reset(self, gpu_nodes=(GPU,), **changes):
        shutil.rmtree(self.folder, ignore_errors=True)
        (self.folder / "group_vars").mkdir(parents=True)
        # The clients come first, and so are the host of each task that runs once.
        members = {"gpu_clients": [LOGIN], **dict.fromkeys(("gpu_nodes", "nfs_servers", "subnet_managers"), gpu_nodes)}
        groups = {
            group: {"hosts": {name: self.hosts[name] for name in names}} for group, names in members.items() if names
        }
        (self.folder / "hosts.json").write_text(json.dumps(groups))
        self.write("gpu_nodes", self.settings | changes)

    def write(self, group, settings):
        (self.folder / f"group_vars/{group}.yml").write_text(yaml.safe_dump(settings))


@pytest.fixture(scope="module")
def first(lab, site, tmp_path_factory):
    """Both are locked and converged. The login node's system has asked for a reboot."""
    lab.up()
    lab.reset(LOGIN, hardware="none")
    inventory, program = Inventory(lab, tmp_path_factory.mktemp("clients") / "cluster"), lab.play_command()[0]
    lab.sh(LOGIN, "touch /run/reboot-required")
    boot_id = site.boot_id(LOGIN)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lab, "play_command", lambda *words: [program, *words, "-i", str(inventory.folder)])
        patch.setattr(site, "_options", lambda _playbook, _hosts, variables: _options(site, variables))
        site.run(playbook="playbooks/lock.yml")
        run = site.run("-v")
        yield SimpleNamespace(inventory=inventory, boot_id=boot_id, run=run, report=site.report())


def _options(site, variables):
    return "-e", json.dumps({"gpufleet_report_dir": str(site.folder / "report"), **variables})


@pytest.fixture
def inventory(first):
    yield first.inventory
    first.inventory.reset()


def test_a_login_node_gets_the_gpu_nodes_software_and_nothing_of_the_driver(lab, site, first):
    assert first.run.standings() == {"ok": 2}
    assert site.packages(LOGIN, LIBRARIES) == site.packages(GPU, LIBRARIES) != {}
    assert site.packages(LOGIN, "nvidia|dkms|tuned|docker|rdma|ibverbs") == {}
    assert [name for name in site.held(LOGIN) if name.startswith("linux-")] == []
    assert site.boot_id(LOGIN) == first.boot_id
    assert f"{GPU}:/srv/shared /shared" in lab.sh(LOGIN, "cat /proc/1/mounts")
    password = first.inventory.settings["repositories_password"]
    assert password in lab.sh(LOGIN, "cat /etc/apt/auth.conf.d/*") and password not in first.run.output
    assert (first.report[LOGIN]["is_client"], first.report[LOGIN]["is_gpu_node"]) == (True, False)


def test_a_second_run_changes_nothing_and_the_audit_passes_with_no_gpu(site, first):
    assert site.run(ONLY_LOGIN).changed(LOGIN) == 0
    before = site.files(LOGIN)
    assert site.run(playbook=AUDIT).standings() == {"ok": 2}
    assert site.files(LOGIN) ^ before == set()
    owed = {"cuda.version", "cudnn.version", "nccl.version", "stack.files", "nfs.mount", "drift"}
    assert owed | {"peers", SECURITY} <= site.checks(LOGIN, "pass")
    assert site.checks(LOGIN, "warn", "fail", "unknown") == set()
    assert SECURITY in site.checks(GPU, "pass")
    gpus = json.loads((site.folder / "report/report.json").read_text())["gpus"]
    assert (gpus["expected"], gpus["uncounted"], list(gpus["nodes"])) == (8, [], [GPU])
    shutil.copy(site.folder / "report/report.html", site.folder / "with-a-client.html")


def test_the_audit_names_the_command_that_takes_a_new_kernel(lab, site, inventory):
    inventory.reset(gpufleet_lock_file="none")
    lab.publish()
    lab.sh(GPU, "apt-get update")
    asked = len(lab.requests())
    run = site.run(f"--limit={GPU}", playbook=AUDIT)
    [item] = (
        item for item in site.report()[GPU]["findings"] if (item["check"], item.get("kind")) == (SECURITY, "kernel")
    )
    assert (item["status"], run.standings(), len(lab.requests())) == ("warn", {"ok": 1}, asked)
    assert re.search(rf"next: +ansible-playbook site.yml .*--tags kernel_upgrade --limit {GPU}", run.output)


def test_drift_on_a_client_is_caught_and_repaired_under_an_idle_login(lab, site, first):
    lab.sh(LOGIN, "apt-mark unhold libnccl2; rm /etc/profile.d/gpufleet-cuda.sh")
    site.run(ONLY_LOGIN, playbook=AUDIT, status=2)
    assert {"host.holds", "drift.cuda"} <= site.checks(LOGIN, "fail")
    lab.sh(LOGIN, "systemd-run --unit=login --uid=ops --working-directory=/tmp " + shlex.join(["python3", "-c", SHELL]))
    # A new option takes an unmount, which on a GPU node would wait for that login.
    assert site.run(ONLY_LOGIN, nfs_client_options=["ro"]).standings() == {"ok": 1}
    assert lab.sh(LOGIN, "systemctl is-active login; findmnt -no OPTIONS /shared").startswith("active\nro")
    site.run(ONLY_LOGIN, "--tags=nfs_client")


def test_a_client_moves_to_a_new_cuda_once_its_programs_have_ended_or_with_consent(lab, site, inventory):
    library = lab.sh(LOGIN, "readlink -f /usr/lib/*/libnccl.so.2")
    holder = f"import mmap, time; f = open({library!r}); kept = mmap.mmap(f.fileno(), 0, prot=1); time.sleep(900)"
    command = shlex.join(["python3", "-c", holder, "/usr/local/cuda/bin/nvcc"])
    lab.sh(LOGIN, f"systemd-run --unit=build --uid=ops {command}")
    inventory.write("gpu_clients", {"cuda_versions": ["12.9", "13.0"], "gpufleet_lock_file": "none"})
    only_cuda = (ONLY_LOGIN, "--skip-tags=frameworks,nfs_client")
    run = site.run(*only_cuda)
    waiting = {item["subject"] for item in site.report()[LOGIN]["findings"] if item["check"] == "pending"}
    assert (waiting, lab.sh(LOGIN, "readlink -f /usr/local/cuda")) == ({"cuda", "nccl"}, "/usr/local/cuda-13.0")
    assert run.output.count("CUDA 13.0 has no cuDNN or NCCL") == 1
    site.run(*only_cuda, *re.search(r"add (-e) (gpufleet_ignored_work=\w+)", run.output).groups())
    assert lab.sh(LOGIN, "readlink -f /usr/local/cuda") == "/usr/local/cuda-12.9"
    assert site.packages(LOGIN)["libnccl2"].endswith("+cuda12.9")
    lab.sh(LOGIN, "systemctl stop build")


def test_a_clients_environment_is_the_gpu_nodes_and_the_audit_imports_it(lab, site, inventory):
    wheels.publish(lab, sorted(wheels.download(f"torch=={TORCH}+cpu", "pip==25.3", "wheel").iterdir()))
    environments = {"train": {"pytorch": TORCH, "cuda": "cpu"}}
    inventory.reset(frameworks_environments=environments, gpufleet_lock_file="none", **wheels.INDEXES)
    site.run(ONLY_LOGIN)
    assert "frameworks.check" in site.checks(LOGIN, "pass")
    lab.sh(LOGIN, "rm /opt/gpufleet/envs/train/lib/*/site-packages/torch/__init__.py; umount /shared")
    site.run(ONLY_LOGIN, playbook=AUDIT, status=2)
    assert {"frameworks.check", "nfs.mount"} <= site.checks(LOGIN, "fail")


def test_an_inventory_of_clients_alone_is_adopted_audited_and_bundled(site, inventory, tmp_path):
    inventory.reset(gpu_nodes=())
    inventory.write("gpu_clients", inventory.of_lab | {"gpufleet_lock_file": str(tmp_path / "lock.yml")})
    site.run(playbook="playbooks/adopt.yml")
    adopted = yaml.safe_load((inventory.folder / f"host_vars/{LOGIN}.yml").read_text())
    assert adopted["nccl_version"] == site.packages(LOGIN)["libnccl2"]
    assert not any(name.startswith("nvidia_driver") for name in adopted)
    assert site.run(playbook="playbooks/verify.yml").standings() == {"ok": 1}
    site.run(playbook="playbooks/bundle.yml", bundle_dir=str(tmp_path / "bundles"))
    [path] = (tmp_path / "bundles").glob("*.tar.gz")
    assert Bundle(path).checks("fail", "unknown") == set() and "nccl.version" in Bundle(path).checks("pass")


def test_an_export_that_leaves_the_client_out_is_refused_before_any_change(site, inventory):
    inventory.reset(nfs_server_exports=[{"path": "/srv/shared", "clients": [GPU]}])
    site.run(ONLY_LOGIN, status=2)
    assert site.checks(LOGIN, "fail") == {"nfs.export"}


def test_that_command_takes_the_kernel_and_leaves_the_client_alone(site, inventory, first):
    inventory.reset(gpufleet_lock_file="none")
    site.run("--tags=kernel_upgrade")
    assert site.boot_id(LOGIN) == first.boot_id
    site.run(f"--limit={GPU}", playbook=AUDIT)
    assert "kernel" not in {item.get("kind") for item in site.report()[GPU]["findings"] if item["check"] == SECURITY}
