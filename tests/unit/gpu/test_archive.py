"""The archive that the boot unit runs: how it is built, and when it is sent."""

import base64
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.archive import Archive
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._gpu import summary
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._actions import archive


def test_the_same_code_gives_the_same_bytes_wherever_it_lies_and_other_code_gives_others(tmp_path, monkeypatch):
    original = archive.build()
    copy = shutil.copytree(archive._SOURCES, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    os.utime(copy / "_gpu/restore.py", (10**9, 10**9))
    (copy / "_gpu/restore.py").chmod(0o600)
    monkeypatch.setattr(archive, "_SOURCES", copy)
    assert archive.build() == original
    (copy / "_gpu/restore.py").write_text("")
    assert archive.build() != original


@pytest.mark.parametrize("module", archive.PROGRAMS.values())
def test_each_program_needs_nothing_but_the_standard_library(tmp_path, module):
    (path := tmp_path / "archive.pyz").write_bytes(archive.build())
    script = f"import sys; sys.path.append(sys.argv[1]); import gpufleet.{module} as it; print(it.main.__module__)"
    loaded = subprocess.run([sys.executable, "-ISc", script, path], check=True, capture_output=True, text=True)
    assert loaded.stdout.strip() == f"gpufleet.{module}"


def test_the_name_of_the_file_chooses_the_program(tmp_path, monkeypatch):
    shutil.copytree(archive._SOURCES / "_core", tmp_path / "_core")
    (tmp_path / "_gpu").mkdir()
    (tmp_path / "_gpu/__init__.py").touch()
    (tmp_path / "_gpu/restore.py").write_text("def main(): return 7")
    monkeypatch.setattr(archive, "_SOURCES", tmp_path)
    for name, status in ((os.path.basename(summary.program()), 7), ("other.pyz", 1)):
        (tmp_path / name).write_bytes(archive.build())
        assert subprocess.run([sys.executable, "-I", tmp_path / name], check=False).returncode == status


def test_it_is_sent_only_to_a_node_that_lacks_it(node):
    node.set()
    node.set(check=True, power_limit=500)
    assert node.sent == [False, False]
    node.set(power_limit=500)
    assert node.sent[2:] == [False, True]
    assert not node.set(power_limit=500).changed
    assert node.mig(layout=False).changed
    assert node.sent[4:] == [False, False]


def test_another_releases_archive_is_replaced_as_check_mode_says(node):
    node.set(power_limit=500)
    program = Path(summary.program())
    program.write_bytes(b"PK older")
    predicted = node.set(check=True, power_limit=500).diffs
    assert ([item["before_header"] for item in predicted], program.read_bytes()) == ([str(program)], b"PK older")
    assert node.set(power_limit=500).diffs == predicted
    assert program.read_bytes() == archive.build()


@pytest.mark.parametrize("checksum", [None, "0" * 64])
def test_an_archive_without_its_checksum_is_refused(checksum):
    with pytest.raises(GpufleetError, match="checksum"):
        Archive.from_params({"archive_sha256": checksum, "archive": base64.b64encode(b"PK").decode()})
