"""A GPU node in a temporary folder, with the lab's stand-in for nvidia-smi called in this process."""

import os
from pathlib import Path
from types import SimpleNamespace

from ansible_collections.gpufleet.cluster.plugins.module_utils._containers import cdi
from ansible_collections.gpufleet.cluster.plugins.module_utils._core import runner, systemd, unit_files
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._gpu import (
    clock_locks,
    declared,
    device_order,
    mig,
    restore,
    settings,
    summary,
    udev,
    values,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import (
    driver,
    gpu_devices,
    pci,
    processes,
    workloads,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes.nvidia_smi import properties
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._actions import archive
from tests.lab.node import hardware
from tests.lab.node.gpu_controls import FLAGS, Controls

ADDRESSES = ["0000:1b:00.0", "0000:43:00.0", "0000:c3:00.0"]
UUIDS = {address: f"GPU-0000000{number}-aaaa-0000-0000-000000000000" for number, address in enumerate(ADDRESSES)}


class Node:
    def __init__(self, root: Path, monkeypatch):
        self.root, self.calls, self.answers = root, [], {}
        self.load, self.modules, self.on_bus = workloads.Workloads(), set(), list(ADDRESSES)
        for module, name, path in (
            (gpu_devices, "DEV", "dev"),
            (gpu_devices, "PROC", "proc/driver/nvidia"),
            (processes, "PROC", "proc"),
            (cdi, "DRIVER_VERSION", "absent"),
            (clock_locks, "PATH", "run/locks.json"),
            (clock_locks, "MODULE", "sys/module/nvidia"),
            (summary, "UNIT", "etc/systemd/gpufleet-gpu-settings.service"),
            (summary, "WANTS", "etc/systemd/wants"),
            (summary, "SITE_RESTORES", "etc/elsewhere"),
            (udev, "RULE", "etc/udev/links.rules"),
            (udev, "SCRIPT", "lib/udev/links"),
            (device_order, "ENVIRONMENT", "etc/environment"),
            (device_order, "PROFILE", "etc/profile.sh"),
            (device_order, "SYSTEMD", "etc/system.conf"),
        ):
            monkeypatch.setattr(module, name, str(root / path))
        monkeypatch.setattr(unit_files, "DIRECTORIES", [str(root / "etc/systemd")])
        #: For each call of a module, whether it was sent the archive.
        self.sent = []
        monkeypatch.setattr(restore, "PAUSES_S", ())
        monkeypatch.setattr(systemd, "is_running", lambda: False)
        monkeypatch.setattr(systemd, "run", lambda argv, _timeout_s: runner.Result(tuple(argv), 0, "running", ""))
        monkeypatch.setattr(workloads, "probe", lambda: self.load)
        monkeypatch.setattr(driver, "loaded_modules", lambda: self.modules)
        monkeypatch.setattr(
            pci, "probe", lambda: pci.Bus([pci.Gpu(name, "10de:2330", "nvidia") for name in self.on_bus])
        )
        monkeypatch.setattr(properties.Smi, "run", lambda _smi, *arguments: self._answer(list(arguments)))
        (root / "dev").mkdir()
        self.bind(0, 1, 2)
        self.boot()

    def _answer(self, arguments):
        """`answers` has what to say to a call with some word: a status and a text, or in a list only once."""
        self.calls.append(arguments)
        planted = next((answer for word, answer in self.answers.items() if word in " ".join(arguments)), None)
        planted = (planted.pop() if planted else None) if isinstance(planted, list) else planted
        return runner.Result(("nvidia-smi", *arguments), *(planted or self.gpus.run(arguments)), "")

    def boot(self, model=hardware.H100, release="580.178.04"):
        self.gpus = Controls(model, release, {address: UUIDS[address] for address in self.on_bus})
        (self.root / "run/locks.json").unlink(missing_ok=True)

    def bind(self, *minors):
        """None for a GPU that the driver does not hold. The site makes the device files, so no test needs mknod."""
        self.write("proc/driver/nvidia/params", "ModifyDeviceFiles: 0\n")
        for address, minor in zip(ADDRESSES, minors, strict=True):
            text = "" if minor is None else f"GPU UUID: \t {UUIDS[address]}\nDevice Minor: \t {minor}\n"
            self.write(f"proc/driver/nvidia/gpus/{address}/information", text)

    def write(self, path, text=""):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def process(self, pid, name, *files):
        self.write(f"proc/{pid}/comm", name)
        (self.root / f"proc/{pid}/fd").mkdir()
        for number, file in enumerate(files):
            (self.root / f"proc/{pid}/fd/{number}").symlink_to(self.root / file)

    def start_job(self):
        self.load = workloads.Workloads(processes=[workloads.Process(7, "train")])

    def end_job(self):
        self.load = workloads.Workloads()

    def _converge(self, kind, converters, check, given):
        params = {name: option.get("default") for name, option in declared.options(list(converters)).items()}
        changes = Changes(check_mode=check)

        def module(module_args, **_options):
            self.sent.append("archive" in module_args)
            return declared.converge(kind, converters, {**params, **module_args}, changes) or {}

        task = SimpleNamespace(args={"exclusive": True, **given}, check_mode=check, async_val=0, action="")
        connection = SimpleNamespace(_shell=SimpleNamespace(tmpdir="unused"))
        action = archive.ArchiveAction(task, connection, None, None, None, None)
        action._execute_module = module
        action.run(task_vars={})
        return changes

    def set(self, check=False, **given):
        return self._converge(settings.KIND, values.SETTINGS, check, given)

    def mig(self, check=False, **given):
        return self._converge(mig.KIND, values.MIG, check, given)

    def column(self, name):
        return [self.gpus.properties(address)[name] for address in self.gpus.uuids]

    def layout(self, address=ADDRESSES[0]):
        return sorted(self.gpus.profile_name(item["profile"]) for item in self.gpus.instances(address))

    def changing_calls(self):
        return [call for call in self.calls if {*FLAGS, "-cgi", "-dgi", "-dci"}.intersection(call)]

    def files(self):
        paths = (path for path in self.root.rglob("*") if not path.is_dir())
        return {path: os.readlink(path) if path.is_symlink() else path.stat().st_mtime_ns for path in paths}
