"""Imports point one way, and checks do no I/O."""

import ast
from pathlib import Path

import pytest

PLUGINS = Path(__file__).parents[2] / "plugins"
MAY_IMPORT = {"module_utils": {"module_utils"}, "modules": {"module_utils"}}


def imports(path):
    """Each as its parts below plugins/."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = [*path.relative_to(PLUGINS).parts[: -node.level], *filter(None, (node.module or "").split("."))]
            yield from ([*base, name.name] for name in node.names)


@pytest.mark.parametrize("folder", sorted(path.name for path in PLUGINS.iterdir()))
def test_imports_point_one_way(folder):
    allowed = MAY_IMPORT.get(folder, {"module_utils", "plugin_utils"})
    assert [
        (path.name, parts)
        for path in (PLUGINS / folder).rglob("*.py")
        for parts in imports(path)
        if parts[0] not in allowed
    ] == []


def test_checks_run_no_command_and_read_no_file():
    used = {(path.name, parts[1]) for path in PLUGINS.glob("module_utils/checks/*.py") for parts in imports(path)}
    assert {pair for pair in used if pair[1] in ("runner", "files", "state", "systemd", "isolated")} == set()
