import os
import uuid
from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils import files
from ansible_collections.gpufleet.cluster.plugins.module_utils.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils.files import MAX_FILE_BYTES, peek, read_text, write_text
from ansible_collections.gpufleet.cluster.plugins.module_utils.probes import kernels, system
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.action import NodeAction


def test_a_link_to_something_that_is_no_file_is_not_written_through(tmp_path):
    os.mkfifo(tmp_path / "device")
    (tmp_path / "masked.service").symlink_to(tmp_path / "device")
    with pytest.raises(GpufleetError, match="is masked"):
        write_text(str(tmp_path / "masked.service"), "text")
    assert (tmp_path / "device").is_fifo()


@pytest.mark.parametrize("read", [peek, read_text])
def test_a_value_of_the_real_kernel_is_read(read):
    assert read("/proc/sys/kernel/ostype").strip() == "Linux"


def test_the_real_kernel_gives_its_release_and_its_boot_id():
    """The lab's containers have ordinary files in these places."""
    assert kernels.running() == os.uname().release
    assert uuid.UUID(system.boot_id()).version == 4


@pytest.mark.parametrize("read", [kernels.running, system.boot_id])
@pytest.mark.parametrize(("file", "cause"), [("absent", "No such file"), (".", "Is a directory"), ("empty", "empty")])
def test_an_unreadable_kernel_release_or_boot_id_is_an_error(monkeypatch, tmp_path, read, file, cause):
    (tmp_path / "empty").write_text("\n")
    monkeypatch.setattr(files, "open", lambda path, **how: (tmp_path / file).open(**how), raising=False)
    with pytest.raises(GpufleetError, match=f"/proc/sys/kernel/.*{cause}"):
        read()


@pytest.mark.parametrize(
    ("transport", "ours", "theirs", "expected"),
    [("ssh", "a", "a", True), ("ssh", "a", "b", False), ("ssh", None, "b", False), ("local", None, "b", True)],
)
def test_the_controller_is_known_by_its_boot_id_if_any(monkeypatch, tmp_path, transport, ours, theirs, expected):
    """macOS has no /proc."""
    if ours:
        (tmp_path / "boot_id").write_text(ours)
    monkeypatch.setattr(system, "BOOT_ID", str(tmp_path / "boot_id"))
    plugin = SimpleNamespace(_connection=SimpleNamespace(transport=transport))
    assert NodeAction.is_controller(plugin, SimpleNamespace(boot_id=theirs)) is expected


@pytest.mark.parametrize("read", [peek, read_text])
def test_a_file_of_the_greatest_size_is_read_whole(tmp_path, read):
    text = "a" * (MAX_FILE_BYTES - 1) + "z"
    (tmp_path / "file").write_text(text)
    is_whole = read(str(tmp_path / "file")) == text
    assert is_whole
