import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import runner


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Puts a shell script first on the PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setattr(runner, "_search_path", lambda: f"{folder}:/usr/bin:/bin")

    def install(name, script):
        (folder / name).write_text(script if script.startswith("#!") else f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return install
