"""The plan's files in the report's folder."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import store


def test_a_damaged_plan_is_replaced_and_one_of_a_newer_format_is_not(tmp_path):
    folder, newer = store.Folder(str(tmp_path)), '{"format": 2}'
    (tmp_path / "plan.json").write_text("{")
    assert folder.replace_plan(newer, "second", 1).read_text() == "second"
    with pytest.raises(GpufleetError, match="format 2"):
        folder.replace_plan("{}", "third", 1)
    assert (tmp_path / "plan.md").read_text() == "second"
