import errno
import hashlib
import os
import sys

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import download, systemd
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.runner import Result, run
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import driver as driver_probe
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import runfile, workloads
from ansible_collections.gpufleet.cluster.plugins.module_utils._runfiles import driver, trees
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.node import build
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._stack.choice import Stack
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._steps import preflight
from tests.lab import vendor_files
from tests.unit.nodes import bare, converged, planned, text, with_status

FILE = {"url": "https://files.example/x.run", "sha256": "a" * 64}


@pytest.fixture
def installer(tmp_path, monkeypatch):
    """A runfile that leaves a mark if it is run."""
    monkeypatch.setattr(download, "RETRY_PAUSES_S", ())
    monkeypatch.setattr(workloads, "probe", workloads.Workloads)
    monkeypatch.setattr(runfile, "is_packaged", lambda: False)
    monkeypatch.setattr(runfile, "version", lambda: None)
    monkeypatch.setattr(driver_probe, "loaded", lambda: None)
    label = f'label="NVIDIA Accelerated Graphics Driver for Linux-{os.uname().machine} 580.178.04"'
    (tmp_path / "x.run").write_bytes(f"#! /bin/sh\n{label}\ntouch {tmp_path}/ran\nexit 1\n".encode() + bytes(999))
    return tmp_path / "x.run"


def install(kind, path, checksum, version="580.178.04"):
    if kind == "driver":
        return driver.converge(
            driver.Runfile(version, checksum, path.as_uri()), False, download.Access(), Changes(False)
        )
    tree = trees.Tree("99.0", path.as_uri(), checksum, str(path.parent / "prefix"))
    return getattr(trees.Keeper(download.Access(), None, Changes(False)), kind)(tree)


@pytest.mark.parametrize("kind", ["driver", "cuda", "cudnn"])
@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[:-1] + b"x", lambda data: b""])
def test_a_truncated_or_tampered_file_is_refused_before_it_runs(installer, kind, damage):
    checksum = hashlib.sha256(installer.read_bytes()).hexdigest()
    installer.write_bytes(damage(installer.read_bytes()))
    with pytest.raises(GpufleetError, match=r"Refused: .* is truncated or altered"):
        install(kind, installer, checksum)
    assert not {"ran", "prefix"} & {path.name for path in installer.parent.iterdir()}


def test_only_the_right_release_is_run(installer):
    checksum = hashlib.sha256(installer.read_bytes()).hexdigest()
    with pytest.raises(GpufleetError, match=r"is driver 580.178.04 for \w+, not 580.196.07"):
        install("driver", installer, checksum, "580.196.07")
    assert not installer.with_name("ran").exists()
    with pytest.raises(GpufleetError, match="Could not install driver"):
        install("driver", installer, checksum)
    assert installer.with_name("ran").exists()


@pytest.mark.parametrize(
    ("version", "has", "lacks"),
    [
        ("535.309.01", "-m=kernel-open", "--no-rebuild-initramfs"),
        ("580.178.04", "--kernel-module-type=open", "-m=kernel-open"),
    ],
)
def test_an_installer_gets_only_the_options_that_it_knows(version, has, lacks):
    words = driver.arguments(driver.Runfile(version))
    assert (has in words, lacks in words) == (True, False)


@pytest.mark.parametrize(("version", "stops_the_display"), [("535.309.01", True), ("580.178.04", False)])
def test_a_login_screen_does_not_abort_the_installer(installer, monkeypatch, version, stops_the_display):
    """An installer before 545 also insists on unloading the module, which the X server holds."""
    installer.write_text(installer.read_text().replace("580.178.04", version).replace("touch", 'echo "$@" >'))
    stopped = []
    monkeypatch.setattr(driver_probe, "loaded", lambda: converged().loaded_driver)
    monkeypatch.setattr(driver.requests, "ask", lambda *_arguments: None)
    monkeypatch.setattr(systemd, "units", lambda names: dict.fromkeys(names, systemd.Unit(active=True)))
    monkeypatch.setattr(systemd, "run", lambda argv, _timeout_s: stopped.append(argv[-1]) or Result(argv, 0, "", ""))
    wanted = driver.Runfile(version, hashlib.sha256(installer.read_bytes()).hexdigest(), installer.as_uri())
    with pytest.raises(GpufleetError):
        driver.converge(wanted, True, download.Access(), Changes(False))
    assert "--no-x-check" in installer.with_name("ran").read_text().split()
    assert ("display-manager.service" in stopped) == stops_the_display


def blockers(node, **typed):
    plan = planned(node, **typed)
    offers = {"installed_bytes": {}, "download_bytes": 0, "findings": []}
    return text(
        with_status(preflight.findings(node, plan["stack"] and build(Stack, plan["stack"]), plan, offers), "fail")
    )


def test_packages_never_go_over_a_runfile_and_a_runfile_never_over_packages():
    by_hand = converged("550.54.15", packages={}, runfile_evidence=["/usr/bin/nvidia-uninstall"])
    assert "driver 550.54.15 was installed outside the package manager" in blockers(by_hand)
    assert "by a runfile" in planned(bare(runfile_evidence=["x"]))["sets"]["nvidia_driver"]["rules"]["defer"]["reason"]
    assert not blockers(by_hand, nvidia_driver_replace_runfile=True)
    wish = {"nvidia_driver_runfile": FILE, "nvidia_driver_version": "580.178.04"}
    assert not blockers(by_hand, **wish)
    assert "a runfile is not installed over them" in blockers(converged(), **wish)


def test_beside_a_runfile_only_fabric_manager_is_a_package_and_is_held_at_its_release():
    made = planned(bare(), nvidia_driver_runfile=FILE, nvidia_driver_version="580.178.04")
    packages = {item["name"]: item["version"] for item in made["sets"]["nvidia_driver"]["packages"]}
    assert packages == {"nvidia-fabricmanager": "580.178.04", "libnvidia-nscq": "580.178.04"}


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ({"nvidia_driver_runfile": {"url": FILE["url"]}}, "a url and a sha256"),
        ({"nvidia_driver_runfile": {**FILE, "sha256": "abc"}}, "64 digits"),
        ({"nvidia_driver_runfile": FILE}, "Set nvidia_driver_version"),
        ({"cudnn_archive": FILE}, "Set cudnn_version"),
        ({"cuda_versions": [{"version": "13.0", **FILE, "prefix": "/usr"}]}, "two folders or more"),
        ({"cuda_versions": [{"version": "13.0", **FILE, "prefix": "/opt/a;b"}]}, "two folders or more"),
        ({"cuda_versions": [{"version": "13.0", **FILE}], "nvidia_driver_version": "570"}, "580.65.06"),
    ],
)
def test_a_file_that_is_not_fully_named_is_a_blocker(typed, words):
    assert words in blockers(bare(), **typed)


def test_a_toolkit_from_a_runfile_is_no_package():
    made = planned(bare(), cuda_versions=["12.9", {"version": "13.0", **FILE, "url": "/srv/my files/cuda.run"}])
    assert [item["name"] for item in made["sets"]["cuda"]["packages"]] == ["cuda-toolkit-12-9"]
    [tree] = made["files"]["cuda"]
    assert (tree["url"], tree["prefix"]) == ("file:///srv/my%20files/cuda.run", "/usr/local/cuda-13.0")


@pytest.fixture
def cudnn(installer, monkeypatch):
    """Installs an archive, and returns what changed."""
    monkeypatch.setattr(trees, "_CUDNN_LINKER", str(installer.with_name("ld.conf")))
    monkeypatch.setattr(trees, "run", lambda argv, *rest: run(["true"] if argv[0] == "ldconfig" else argv, *rest))

    def keep(version, prefix="cudnn", holds=None, state="present"):
        installer.write_bytes(vendor_files.cudnn(holds or version))
        checksum = hashlib.sha256(installer.read_bytes()).hexdigest()
        tree = trees.Tree(version, installer.as_uri(), checksum, str(installer.parent / prefix), state)
        trees.Keeper(download.Access(), None, Changes(False)).cudnn(tree)

    return keep


def test_a_tree_is_never_replaced_at_the_cost_of_the_sites_files_or_by_one_that_fails(cudnn, tmp_path):
    cudnn("9.14.0.64")
    with pytest.raises(GpufleetError, match=r"holds cuDNN 9.8.0, not 9.28.1.4"):
        cudnn("9.28.1.4", holds="9.8.0.87")
    with pytest.raises(GpufleetError, match="one inside the other"):
        cudnn("9.28.1.4", "cudnn/9.28")
    (tmp_path / "cudnn/lib/theirs.so").touch()
    for state in ("present", "absent"):
        with pytest.raises(GpufleetError, match=r"someone has added lib/theirs.so"):
            cudnn("9.28.1.4", state=state)
    assert sorted(path.name for path in (tmp_path / "cudnn/lib").iterdir()) == ["libcudnn.so.9.14.0", "theirs.so"]
    (tmp_path / "cudnn/lib/theirs.so").unlink()
    (tmp_path / "cudnn/lib/libcudnn.so.9").symlink_to("libcudnn.so.9.14.0")
    cudnn("9.14.0.64", state="absent")
    assert not (tmp_path / "cudnn").exists()


def test_a_tree_is_replaced_on_an_overlay_and_kept_on_a_mount_point(cudnn, tmp_path, monkeypatch):
    def rename(*_paths):
        raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))

    cudnn("9.14.0.64")
    monkeypatch.setattr(os, "rename", rename)
    with monkeypatch.context() as patch, pytest.raises(GpufleetError, match="is a mount point"):
        patch.setattr(os.path, "ismount", lambda path: path == str(tmp_path / "cudnn"))
        cudnn("9.28.1.4")
    assert os.listdir(tmp_path / "cudnn/lib") == ["libcudnn.so.9.14.0"]
    cudnn("9.28.1.4")
    assert os.listdir(tmp_path / "cudnn/lib") == ["libcudnn.so.9.28.1"]


def test_the_old_tree_outlasts_an_interrupted_run_and_a_failed_one(cudnn, tmp_path, monkeypatch):
    cudnn("9.14.0.64")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(trees, "_unpack_cudnn", lambda *_given: sys.exit((tmp_path / "cudnn/half").touch()))
        cudnn("9.28.1.4")
    with pytest.raises(GpufleetError):
        cudnn("9.28.1.4", holds="9.8.0.87")
    assert sorted(path.name for path in (tmp_path / "cudnn").rglob("*.*")) == ["cudnn_version.h", "libcudnn.so.9.14.0"]
