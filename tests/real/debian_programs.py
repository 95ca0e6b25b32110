"""Debian's builds of programs, from the host's own mirror, unpacked under .cache and never installed."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest

_CACHES = Path(__file__).resolve().parents[2] / ".cache"
CACHE = _CACHES / "container-runtimes"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
#: By their folder in .cache.
PACKAGES = {CACHE.name: ("containerd", "docker.io"), "monitoring": ("prometheus", "prometheus-node-exporter")}


def program(suite: str, name: str, group: str = CACHE.name) -> Path:
    """Skips the test, saying why, where the program cannot be had or cannot run."""
    obstacle = _fetch(suite, _CACHES / group)
    if obstacle:
        pytest.skip(f"needs {name} from Debian {suite}: {obstacle}")
    path = next((_CACHES / group / suite).glob(f"usr/*bin/{name}"))
    answer = subprocess.run([path, "--version"], capture_output=True, text=True, timeout=60, check=False)
    if answer.returncode:
        pytest.skip(f"{name} from Debian {suite} does not run on this host: {answer.stderr.strip()}")
    return path


@cache
def _fetch(suite: str, store: Path) -> str:
    if (store / suite).is_dir():
        return ""
    if not shutil.which("apt-get") or not KEYRING.exists():
        return "this host has no apt with Debian's keyring"
    store.mkdir(parents=True, exist_ok=True)
    try:
        mirrors = _run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian").split()
        if not mirrors:
            return "this host's apt has no index from a Debian mirror"
        with tempfile.TemporaryDirectory(dir=store) as folder:
            _unpack(mirrors[0], suite, PACKAGES[store.name], Path(folder)).rename(store / suite)
    except subprocess.CalledProcessError as error:
        return str(error.stderr).strip()
    return ""


def _unpack(mirror: str, suite: str, packages: tuple[str, ...], work: Path) -> Path:
    (work / "lists" / "partial").mkdir(parents=True)
    (work / "parts").mkdir()
    (work / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror} {suite} main\n")
    private = {
        "Dir::Etc::SourceList": work / "sources.list",
        "Dir::Etc::SourceParts": work / "parts",
        "Dir::State::Lists": work / "lists",
        "Dir::State::status": "/dev/null",
        "Dir::Cache": work,
        "Acquire::Languages": "none",
    }
    apt = ["apt-get", *(f"-o{name}={value}" for name, value in private.items())]
    _run(*apt, "update", "--error-on=any")
    _run(*apt, "download", *packages, cwd=work)
    for package in work.glob("*.deb"):
        _run("dpkg-deb", "--extract", str(package), str(work / "root"))
    return work / "root"


def _run(*argv: str, cwd: Path | None = None) -> str:
    return subprocess.run(argv, cwd=cwd, check=True, capture_output=True, text=True, timeout=900).stdout
