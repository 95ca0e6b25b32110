"""The report's folder on the controller: the four forms of the report, the plan, and figures that outlast a run."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from ...module_utils._core import clock
from ...module_utils._core.errors import GpufleetError
from ...module_utils._core.files import write_text
from .._acceptance.model import Baselines, no_baselines
from .._core.inventory import PLAIN_NAMES, first_source
from .._core.node import conforms
from . import junit, prometheus
from .model import FORMAT, Bandwidth, Report
from .page import document, node_page, templates

PAGE, DOCUMENT, _BANDWIDTH = "report.html", "report.json", "bandwidth.json"
_PLAN, _PLAN_PAGE = "plan.json", "plan.md"
_BASELINES = "acceptance.json"
#: A report takes about 25 KiB for each node.
_MOST_BYTES = 512 * 2**20


def cluster_name(inventory_sources: Sequence[str]) -> str:
    """dgx, for inventories/dgx and for inventories/dgx/hosts.yml. A list of hosts has no name."""
    first = first_source(inventory_sources)
    if not first:
        return "cluster"
    name = first.name if first.is_dir() else first.stem
    return first.parent.name or "cluster" if name in PLAIN_NAMES else name


class Folder:
    def __init__(self, path: str) -> None:
        self.path = Path(path).expanduser().absolute()

    def add_figures(self, kind: str, figures: Mapping[str, Sequence[Any]]) -> Bandwidth:
        """`kind` is rails, copies or all_reduces. What was not measured keeps its earlier figures."""
        with self._locked():
            path = self.path / _BANDWIDTH
            stored = _parsed(path, _content(path)) or {"rails": {}, "copies": {}}
            bandwidth: Any = {name: stored[name] for name in Bandwidth.__annotations__ if name in stored}
            if not conforms(Bandwidth, bandwidth):
                raise _damaged(path)
            for host, items in ((host, items) for host, items in figures.items() if items):
                if kind == "all_reduces":
                    tests = bandwidth.setdefault(kind, {}).setdefault(host, {})
                    tests.update({item["test"]: {**item, "measured": clock.now()} for item in items})
                else:
                    bandwidth[kind][host] = {"measured": clock.now(), "figures": list(items)}
            if any(figures.values()):
                self._write(_BANDWIDTH, json.dumps({"format": FORMAT, **bandwidth}) + "\n")
        return cast("Bandwidth", bandwidth)

    def baselines(self) -> Baselines:
        """Of the acceptance tests."""
        with self._locked():
            return self._baselines()

    def _baselines(self) -> Baselines:
        path = self.path / _BASELINES
        stored = _parsed(path, _content(path)) or no_baselines()
        if not conforms(Baselines, stored):
            raise _damaged(path)
        return cast("Baselines", stored)

    def update_baselines(self, update: Callable[[Baselines], None]) -> None:
        with self._locked():
            baselines = self._baselines()
            update(baselines)
            self._write(_BASELINES, json.dumps({"format": FORMAT, **baselines}) + "\n")

    def publish(self, update: Callable[[Report | None], Report], node_pages: Collection[str] = ()) -> Report:
        """`update` makes the new report from the stored one, if any. `node_pages` are the hosts that get a new page."""
        with self._locked():
            report = update(self.stored_report())
            forms = {
                DOCUMENT: json.dumps(report) + "\n",
                "report.xml": junit.render(report),
                "report.prom": prometheus.render(report),
                PAGE: document.render(report),
            }
            for node in (node for node in report["nodes"] if node["name"] in node_pages):
                path = templates.node_page_path(node["name"])
                (self.path / path).parent.mkdir(exist_ok=True)
                self._write(path, node_page.render(report, node))
            for name, text in forms.items():
                self._write(name, text)
        return report

    def replace_plan(self, document: str, page: str, its_format: int) -> Path:
        """Writes plan.json and plan.md, and returns the latter. A plan of a newer format is an error."""
        with self._locked():
            with contextlib.suppress(_DamagedError):
                _parsed(self.path / _PLAN, _content(self.path / _PLAN), its_format)
            self._write(_PLAN, document)
            self._write(_PLAN_PAGE, page)
        return self.path / _PLAN_PAGE

    def stored_report(self) -> Report | None:
        """None if it is missing or damaged, and may be overwritten. A report of a newer format is an error."""
        try:
            return _report(self.path / DOCUMENT, _content(self.path / DOCUMENT))
        except _DamagedError:
            return None

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """A run from cron and one by hand may end together."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                # On NFS this lock fails, since a folder opens read-only. Each file is still replaced atomically.
                with contextlib.suppress(OSError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
                yield
            finally:
                os.close(descriptor)
        except OSError as error:
            remedy = "Set gpufleet_report_dir to a folder that you can write, or to none."
            raise GpufleetError(f"Could not use the report's folder {self.path}: {error.strerror}.", remedy) from error

    def _write(self, name: str, text: str) -> None:
        umask = os.umask(0o077)
        os.umask(umask)
        write_text(str(self.path / name), text, 0o666 & ~umask)


def _content(path: Path) -> bytes | None:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise _damaged(path)
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _parsed(path: Path, content: bytes | None, newest: int = FORMAT) -> dict[str, Any]:
    if content is None:
        return {}
    try:
        stored = dict(json.loads(content))
        version = int(stored["format"])
    except (ValueError, TypeError, KeyError) as error:
        raise _damaged(path) from error
    if version > newest:
        problem = f"{path} has format {version}, and this release reads format {newest}."
        raise GpufleetError(problem, "Use the release that wrote it, or another gpufleet_report_dir.")
    return stored


@functools.lru_cache(maxsize=1)
def _report(path: Path, content: bytes | None) -> Report | None:
    """A summary reads the report for its verdict, and again under the lock. Neither may change what it gets."""
    stored = _parsed(path, content)
    if not conforms(Report, stored):
        return None
    for node in stored["nodes"]:
        node.setdefault("checked", stored["created"])
        node.setdefault("playbook", stored["playbook"])
    return cast("Report", stored)


def _damaged(path: Path) -> _DamagedError:
    return _DamagedError(f"{path} is damaged.", "Restore it, or move it away and run again.")


class _DamagedError(GpufleetError):
    pass
