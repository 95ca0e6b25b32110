"""Python packages for the tests: real ones from this machine's own index, and tiny ones made on the spot."""

import hashlib
import sys
import zipfile
from pathlib import Path

from . import host, mirror
from .cluster import Lab

INDEXES = {"frameworks_index_url": f"{mirror.URL}/simple", "frameworks_torch_index_url": f"{mirror.URL}/whl"}
#: The nodes' Python is Debian 12's.
_FOR_THE_NODES = ("--python-version=3.11", "--only-binary=:all:")


def download(*requirements: str) -> Path:
    def fetch(folder: Path) -> None:
        host.run(sys.executable, "-m", "pip", "download", "--quiet", *_FOR_THE_NODES, "--dest", folder, *requirements)

    return host.cached(f"wheels-{host.digest(*requirements)}", fetch)


def make(folder: Path, name: str, version: str, *needs: str, code: str = "") -> Path:
    info = f"{name}-{version}.dist-info"
    requires = "".join(f"Requires-Dist: {need}\n" for need in needs)
    files = {
        f"{name}.py": f"__version__ = {version!r}\n{code}",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in files.items():
            archive.writestr(zipfile.ZipInfo(member), text)
    return path


def pages(files: list[Path], base: str) -> dict[str, str]:
    """The page of each project in a simple index whose files lie below `base`."""
    found: dict[str, str] = {}
    for path in files:
        project = path.name.partition("-")[0].lower().replace("_", "-")
        with path.open("rb") as stream:
            link = f"{base}/{path.name}#sha256={hashlib.file_digest(stream, 'sha256').hexdigest()}"
        found[project] = found.get(project, "<!DOCTYPE html>\n") + f'<a href="{link}">{path.name}</a>\n'
    return found


def publish(lab: Lab, files: list[Path]) -> None:
    """On the lab's mirror, with PyTorch in an index of its own."""
    for path in files:
        lab.override(f"wheels/{path.name}", path.read_bytes())
    for project, page in pages(files, f"{mirror.URL}/wheels").items():
        lab.override(f"{'whl/cpu' if project == 'torch' else 'simple'}/{project}/index.html", page.encode())
    for node in lab.nodes:
        lab.sh(node, f"printf '[global]\\ntrusted-host={mirror.HOSTNAME}' >/etc/pip.conf")
