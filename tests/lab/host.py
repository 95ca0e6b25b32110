"""The machine that the lab runs on: its commands, its tools and the per-user cache."""

import fcntl
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
CLONE = SOURCE.parents[1]
MACHINE = "aarch64" if platform.machine() in ("aarch64", "arm64") else "x86_64"
ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[MACHINE]


class LabError(Exception):
    """The lab cannot do what was asked; the message says why."""


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def run(*command: str | Path, stdin: bytes = b"", cwd: Path | None = None) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, capture_output=True, cwd=cwd, check=False)
    if done.returncode:
        output = (done.stdout + done.stderr).decode(errors="replace")[-3000:]
        raise LabError(f"{shlex.join(words)[:300]} ended with status {done.returncode}:\n{output}")
    return done.stdout.decode(errors="replace")


def transcript(command: list[str], cwd: Path, env: dict[str, str]) -> subprocess.CompletedProcess[str]:
    """Both streams in `stdout`, and the exit status for the caller to judge."""
    return subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


def find(program: str) -> str | None:
    return shutil.which(program) or shutil.which(program, path="/usr/sbin:/sbin")


def require(needs: dict[str, str]) -> None:
    """Make sure of programs or absolute paths, each given with the Debian package that has it."""
    # Even the look waits its turn: a program is on disk before apt has configured its package.
    with _one_clone_at_a_time("apt"):
        missing = {package for need, package in needs.items() if not (Path("/", need).is_file() or find(need))}
        if missing:
            _install(sorted(missing))


def _install(missing: list[str]) -> None:
    if os.geteuid() or not find("apt-get"):
        raise LabError(f"the lab needs more tools. On Debian or Ubuntu: sudo apt-get install {' '.join(missing)}")
    say(f"installing {', '.join(missing)}")
    with _services_stay_down():
        run("apt-get", "update")
        run(
            *("env", "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1"),
            *("apt-get", "install", "--yes", "--option", "DPkg::Lock::Timeout=600"),
            *("--no-install-recommends", "--no-remove", *missing),
        )
    if "docker.io" in missing and Path("/run/systemd/system").is_dir():
        run("systemctl", "disable", "docker.service", "docker.socket")


@contextmanager
def _services_stay_down() -> Iterator[None]:
    """A system-wide Docker would rewrite the firewall. A site's own policy is left to decide."""
    policy = Path("/usr/sbin/policy-rc.d")
    if os.path.lexists(policy):
        yield
        return
    policy.write_text("#!/bin/sh\nexit 101\n")
    try:
        policy.chmod(0o755)
        yield
    finally:
        policy.unlink()


def digest(*inputs: str | Path) -> str:
    """A short hash of words, files and folders of source files."""
    state = hashlib.sha256(ARCH.encode())
    for item in inputs:
        if isinstance(item, str):
            state.update(item.encode() + b"\0")
            continue
        for path in sorted(item.iterdir()) if item.is_dir() else [item]:
            if path.is_file():
                state.update(path.name.encode() + b"\0" + path.read_bytes())
    return state.hexdigest()[:12]


def cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpufleet-lab"


@contextmanager
def _one_clone_at_a_time(name: str) -> Iterator[None]:
    cache_root().mkdir(parents=True, exist_ok=True)
    with open(cache_root() / f".{name}.lock", "w", encoding="utf-8") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """The folder `name`, built once. It appears whole or not at all, also when two clones ask at once."""
    target = cache_root() / name
    if target.is_dir():
        return target
    with _one_clone_at_a_time(name):
        if not target.is_dir():
            with tempfile.TemporaryDirectory(dir=target.parent, prefix=".building-") as scratch:
                folder = Path(scratch, name)
                folder.mkdir()
                build(folder)
                folder.rename(target)
    return target
