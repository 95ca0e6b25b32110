"""The container engine: the user's Docker if one answers, or else a private dockerd for this clone."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from . import host


def is_process(pid: int, argument: str) -> bool:
    """Process ids are reused, so a pid file counts only while its process carries our own argument."""
    try:
        return argument.encode() in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    except OSError:
        return False


class Engine:
    def __init__(self, name: str, private: bool, run_root: Path = Path("/run")) -> None:
        self.name = name
        self.private = private
        # Sockets live here, since their paths must stay under 108 bytes.
        self.runtime = run_root / name
        self.data = host.cache_root() / "engines" / name

    @classmethod
    def choose(cls, name: str) -> "Engine":
        private, users = cls(name, private=True), cls(name, private=False)
        return users if private.pid() is None and users.answers() else private

    @property
    def command(self) -> list[str]:
        return ["docker", "--host", f"unix://{self.runtime}/docker.sock"] if self.private else ["docker"]

    def docker(self, *arguments: str | Path, stdin: bytes = b"") -> str:
        return host.run(*self.command, *arguments, stdin=stdin)

    def succeeds(self, *arguments: str) -> bool:
        try:
            done = subprocess.run([*self.command, *arguments], capture_output=True, timeout=20, check=False)
        except (OSError, subprocess.TimeoutExpired):
            return False
        return done.returncode == 0

    def answers(self) -> bool:
        return self.succeeds("version")

    def pid(self) -> int | None:
        try:
            pid = int((self.runtime / "docker.pid").read_text())
        except (OSError, ValueError):
            return None
        return pid if is_process(pid, f"--pidfile={self.runtime}/docker.pid") else None

    def start(self, daemon_json: str = "{}", dockerd: str | Path = "dockerd") -> None:
        if not self.private or self.pid():
            return
        if os.geteuid():
            raise host.LabError(
                "no Docker engine answers `docker version`. Start one that this user may reach "
                "(the docker group), or run the lab as root, which starts a private one."
            )
        host.require({"dockerd": "docker.io", "unshare": "util-linux", "iptables": "iptables"})
        host.require({"docker": "docker-cli"})
        host.say("starting a private Docker engine")
        shutil.rmtree(self.runtime, ignore_errors=True)
        self.runtime.mkdir(mode=0o700)
        self.data.mkdir(parents=True, exist_ok=True)
        (self.runtime / "daemon.json").write_text(daemon_json)
        log = self.data / "dockerd.log"
        with log.open("wb") as output:
            daemon = subprocess.Popen(
                self._daemon_command(str(dockerd)),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd="/",
                env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin:" + os.environ.get("PATH", "")},
                start_new_session=True,
            )
        deadline = time.monotonic() + 90
        while not self.answers():
            if daemon.poll() is not None or time.monotonic() > deadline:
                daemon.terminate()
                raise host.LabError(f"dockerd did not start. The end of {log}:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)

    def _daemon_command(self, dockerd: str) -> list[str]:
        # In namespaces of its own, the engine leaves the host's firewall, routes and mount table alone.
        return [
            *("unshare", "--net", "--mount", "--propagation", "slave", dockerd),
            f"--config-file={self.runtime}/daemon.json",
            f"--host=unix://{self.runtime}/docker.sock",
            f"--pidfile={self.runtime}/docker.pid",
            f"--exec-root={self.runtime}/exec",
            f"--data-root={self.data}/data",
            f"--containerd-namespace={self.name}",
            f"--containerd-plugins-namespace={self.name}-plugins",
            f"--cgroup-parent=/{self.name}",
            "--exec-opt=native.cgroupdriver=cgroupfs",
            *("--bridge=none", "--iptables=false", "--ip-forward=false"),
        ]

    def stop(self) -> None:
        if not self.private:
            return
        if pid := self.pid():
            os.kill(pid, signal.SIGTERM)
            deadline = time.monotonic() + 60
            while is_process(pid, f"--pidfile={self.runtime}/docker.pid"):
                if time.monotonic() > deadline:
                    raise host.LabError(f"the lab's dockerd (process {pid}) did not stop within a minute")
                time.sleep(0.1)
        shutil.rmtree(self.runtime, ignore_errors=True)
        cgroups = Path("/sys/fs/cgroup")
        for parent in [cgroups / self.name, *cgroups.glob(f"*/{self.name}")]:
            for folder, _children, _files in os.walk(parent, topdown=False):
                with contextlib.suppress(OSError):
                    os.rmdir(folder)
