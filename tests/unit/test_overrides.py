"""Files of the site's that outrank our drop-ins. apt and Perl are the real ones."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._boot import initramfs, modprobe
from ansible_collections.gpufleet.cluster.plugins.module_utils._core import unit_files
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes, write_text
from ansible_collections.gpufleet.cluster.plugins.module_utils._gpu import device_order
from ansible_collections.gpufleet.cluster.plugins.module_utils._nfs import nfsd
from ansible_collections.gpufleet.cluster.plugins.module_utils._overrides import linker, plain, units
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages import update_guard
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.debian import auto_updates
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import driver

REBOOTS = 'Unattended-Upgrade::Automatic-Reboot "true";\n'
LOCAL = "apt/apt.conf.d/52unattended-upgrades-local"


def named(findings, folder):
    assert {item["check"] for item in findings} <= {"overridden"}
    return [item["subject"].removeprefix(f"{folder}/") for item in findings]


def lay_out(folder, files):
    for path, text in files.items():
        write_text(str(folder / path), text)


@pytest.mark.parametrize("check_mode", [True, False])
@pytest.mark.parametrize(
    ("files", "culprits"),
    [
        ({LOCAL: REBOOTS, "apt/apt.conf.d/99z": 'Unattended-Upgrade::Mail "root";'}, [LOCAL]),
        ({"apt/apt.conf": "unattended-upgrade { automatic-reboot yes; };"}, ["apt/apt.conf"]),
        ({LOCAL: "#clear Unattended-Upgrade::Package-Blacklist;\n"}, [LOCAL]),
        ({"apt/apt.conf.d/50unattended-upgrades": REBOOTS, f"{LOCAL}.bak": REBOOTS, LOCAL: f"// {REBOOTS}"}, []),
        ({LOCAL: REBOOTS, "apt/apt.conf.d/99z": REBOOTS.replace("true", "0")}, []),
        (
            {"needrestart/conf.d/site.conf": "$nrconf{override_rc} = {qr(^dbus) => 0};"},
            ["needrestart/conf.d/site.conf"],
        ),
        ({"needrestart/conf.d/a.conf": "$nrconf{override_rc}{qr(^slurm)} = 1;"}, ["needrestart/conf.d/a.conf"]),
        ({"needrestart/conf.d/site.conf": "$nrconf{restart} = 'a'; $nrconf{override_rc}{qr(^cron)} = 1;"}, []),
        ({"needrestart/needrestart.conf": "$nrconf{restart} = 'a';"}, ["needrestart/needrestart.conf"]),
    ],
)
def test_the_guard_against_updates_is_judged_by_what_is_in_effect(sandbox, monkeypatch, files, culprits, check_mode):
    etc = sandbox.root / "etc"
    monkeypatch.setattr(auto_updates, "AUTO_UPDATES_FILE", f"{etc}/apt/apt.conf.d/52gpufleet-unattended-upgrades")
    monkeypatch.setattr(update_guard, "NEEDRESTART_FILE", f"{etc}/needrestart/conf.d/gpufleet.conf")
    lay_out(etc, {"needrestart/needrestart.conf": f"do $_ for sort glob '{etc}/needrestart/conf.d/*.conf';", **files})
    changes = Changes(check_mode)
    update_guard.exempt([r"libnccl.*", r"cuda-\d+"], [], changes)
    assert named(changes.findings, etc) == culprits
    assert {item["status"] for item in changes.findings} <= {"fail"}


@pytest.mark.parametrize(
    ("files", "culprits"),
    [
        ({"etc/nvidia.conf": "options nvidia-drm \\\n modeset=0"}, ["etc/nvidia.conf"]),
        ({"lib/nvidia.conf": "options nvidia_drm modeset=0"}, ["lib/nvidia.conf"]),
        ({"cmdline": "ro nvidia-drm.modeset=0 quiet"}, ["cmdline"]),
        ({"lib/nvidia.conf": "options nvidia_drm modeset=0", "etc/nvidia.conf": "# off"}, []),
        ({"etc/a.conf": "options nvidia_drm modeset=0", "etc/z.conf": "options nvidia_drm modeset=Y fbdev=0"}, []),
    ],
)
def test_a_module_option_that_is_given_again_later_is_named(tmp_path, monkeypatch, files, culprits):
    monkeypatch.setattr(driver, "OPTIONS_FILE", f"{tmp_path}/etc/gpufleet-nvidia.conf")
    monkeypatch.setattr(driver, "LOADED_OPTIONS_FILE", f"{tmp_path}/loaded")
    monkeypatch.setattr(initramfs, "keep_file", lambda path, text, changes: changes.file(path, text))
    monkeypatch.setattr(plain, "MODPROBE_FOLDERS", [f"{tmp_path}/lib"])
    monkeypatch.setattr(plain, "COMMAND_LINE", f"{tmp_path}/cmdline")
    lay_out(tmp_path, files)
    changes = Changes(True)
    modprobe.set_options({"nvidia_drm": {"modeset": 1}}, changes)
    assert named(changes.findings, tmp_path) == culprits


def test_the_threads_of_the_nfs_server(tmp_path, monkeypatch):
    monkeypatch.setattr(nfsd, "CONFIG", f"{tmp_path}/gpufleet.conf")
    lay_out(tmp_path, {"local.conf": "[nfsd]\nthreads = 8\n", "mountd.conf": "[mountd]\nthreads=64\n"})
    changes = Changes(True)
    nfsd.configure(nfsd.Settings(threads=64).configuration(), changes)
    assert named(changes.findings, tmp_path) == ["local.conf"]


def test_the_device_order_of_logins_and_services(tmp_path, monkeypatch):
    for name, path in {"ENVIRONMENT": "environment", "PROFILE": "gpufleet.sh", "SYSTEMD": "gpufleet.conf"}.items():
        monkeypatch.setattr(device_order, name, str(tmp_path / path))
    other = "CUDA_DEVICE_ORDER=FASTEST_FIRST"
    lay_out(tmp_path, {"z.sh": f"export {other}\n", "z.conf": f'[Manager]\nDefaultEnvironment=A=1 "{other}"\n'})
    changes = Changes(True)
    device_order.converge(changes, "PCI_BUS_ID")
    assert named(changes.findings, tmp_path) == ["z.sh", "z.conf"]


@pytest.mark.parametrize(("name", "is_later"), [("10-site.conf", False), ("override.conf", True)])
def test_only_a_later_drop_in_outranks_ours_for_a_service(tmp_path, monkeypatch, name, is_later):
    monkeypatch.setattr(unit_files, "DIRECTORIES", [str(tmp_path)])
    text = "[Service]\nEnvironment=PORT=1\nExecStart=\nExecStart=/bin/daemon --off\n"
    lay_out(tmp_path, {"a.service": text, f"a.service.d/{name}": text})
    ours = f"{tmp_path}/a.service.d/gpufleet.conf"
    found = [*units.environment("a.service", ours, {"PORT": "2"}), *units.flag("a.service", ours, "--off")]
    assert named(found, tmp_path) == [f"a.service.d/{name}"] * 2 * is_later


def test_a_folder_that_the_linker_searches_first(tmp_path):
    lay_out(tmp_path, {"cuda/libcudart.so.13": "", "old/libcudart.so.13": "", "000_cuda.conf": f"{tmp_path}/old"})
    arguments = f"{tmp_path}/000-gpufleet-cuda.conf", f"{tmp_path}/cuda", "libcudart.so."
    assert linker.check(*arguments) == []
    lay_out(tmp_path, {"00-site.conf": f"# ours\n{tmp_path}/old\n"})
    assert named(linker.check(*arguments), tmp_path) == ["00-site.conf"]
