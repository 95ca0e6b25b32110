"""The file for node_exporter."""

import errno
import os
import re
import time
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import isolated
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import HEADER, Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._drain.model import QUARANTINE
from ansible_collections.gpufleet.cluster.plugins.module_utils._watch import (
    exports,
    installation,
    metrics,
    passes,
    verdict,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import prometheus
from tests.unit.watch.exported import ALERTS, labels, samples, value, waiver, written
from tests.unit.watch.node import ADDRESSES, fault, raised

IN_A_CHILD = isolated.call


@pytest.fixture
def folder(node):
    (path := node.root / "collector").mkdir()
    node.configure(textfile_dir=str(path))
    return path


def test_a_healthy_node_says_so_and_until_when(node):
    node.check()
    flags = ("healthy", "paused", "quarantined", "held_in_service", "gpus", "quarantined_since_timestamp_seconds")
    assert [value(node, name) for name in flags] == [1, 0, 0, 0, 3, None]
    for name, from_now_s in (("checked", 0), ("expiry", node.config.lifetime_s), ("boot", -node.now_s)):
        assert value(node, f"{name}_timestamp_seconds") == pytest.approx(time.time() + from_now_s, abs=20)
    assert not [series for series in written(node) if "{" in series]


def test_anyone_can_read_it_whatever_the_umask(node):
    before = os.umask(0o077)
    try:
        node.check()
    finally:
        os.umask(before)
    path = Path(exports.textfile(node.config))
    assert [item.stat().st_mode & 0o777 for item in (path, *path.parents[:2])] == [0o644, 0o755, 0o755]
    assert path.read_text().startswith(f"# {HEADER}\n") and os.listdir(path.parent) == [path.name]


def test_a_fault_is_a_cause_once_it_is_confirmed_and_drift_never_is(node):
    faults = fault("gpu.temperature"), fault("nccl.version", device=None, subject="NCCL")
    node.check(*faults)
    assert labels(node, "finding_info") == {("gpu.temperature", ADDRESSES[0], "fail"), ("nccl.version", "NCCL", "fail")}
    assert (value(node, "healthy"), value(node, "quarantined"), labels(node, "cause_info")) == (0, 0, set())
    node.check(*faults)
    assert (value(node, "quarantined"), labels(node, "cause_info")) == (1, {("gpu.temperature", ADDRESSES[0])})
    assert value(node, "quarantined_since_timestamp_seconds") == pytest.approx(time.time(), abs=20)


def test_a_waived_finding_stands_apart_with_its_own_status(node):
    node.configure(waivers=[waiver("gpu.ecc")])
    node.check(fault("gpu.ecc"))
    assert (value(node, "healthy"), labels(node, "finding_info")) == (1, set())
    assert labels(node, "waived_finding_info") == {("gpu.ecc", ADDRESSES[0], "fail")}


def test_the_breaker_holds_only_a_node_that_has_a_cause(node):
    node.scheduler.reasons.update(n2=QUARANTINE + "x", n3=QUARANTINE + "x")
    node.check(fault("gpu.ecc"))
    assert (value(node, "held_in_service"), value(node, "quarantined")) == (1, 0)
    node.is_upgrading = True
    node.check()
    assert [value(node, name) for name in ("held_in_service", "paused", "healthy", "gpus")] == [0, 1, 0, None]


def test_a_part_is_to_be_replaced_only_while_its_fault_is_confirmed(node):
    hot = fault("gpu.temperature")
    for _boot in range(2):
        node.check(hot)
        node.check(hot)
        assert not labels(node, "reboots_outlived")
        node.reboot()
    assert "reboots_outlived" in raised(node.check(hot))["gpu.temperature"] and not labels(node, "reboots_outlived")
    node.check(hot)
    assert value(node, f'reboots_outlived{{check="gpu.temperature",device="{ADDRESSES[0]}"}}') == 2


def test_of_too_many_findings_the_warnings_are_left_out_and_counted(node):
    warnings = [fault("nfs.mount", "warn", device=None, subject=f"/mnt/{number}") for number in range(500)]
    node.check(*warnings, fault("nccl.version"))
    shown = labels(node, "finding_info")
    assert ("nccl.version", ADDRESSES[0], "fail") in shown
    assert (len(shown), value(node, "series_left_out")) == (metrics.MAX_SERIES, 501 - metrics.MAX_SERIES)


@given(st.lists(st.text(st.sampled_from('a"\\\n\r\x00\udcff{},= é')) | st.text(min_size=130), max_size=5))
def test_any_subject_stays_one_label_of_one_series(subjects):
    findings = [fault("nfs.mount", device=None, subject=subject) for subject in subjects * 2]
    text = metrics.render(verdict.Verdict(expires_s=1e12, findings=findings)).encode().decode()
    shown = [series for series in samples(text) if "{" in series]
    form = r'gpufleet_watch_finding_info\{check="nfs.mount",device="([^"\\]|\\["\\]){0,120}",status="fail"\}'
    assert bool(shown) == bool(subjects) and all(re.fullmatch(form, series) for series in shown)


def full_disk(*_arguments):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("trouble", ["full", "missing", "dead"])
def test_a_file_that_cannot_be_written_is_one_warning_and_stops_no_quarantine(node, folder, monkeypatch, trouble):
    with monkeypatch.context() as patch:
        patch.setattr(isolated, "call", IN_A_CHILD)
        replace = os.replace
        act = {"full": full_disk, "missing": replace, "dead": lambda *_paths: time.sleep(600)}[trouble]
        patch.setattr(os, "replace", lambda old, new: (act if new.endswith(".prom") else replace)(old, new))
        if trouble == "missing":
            folder.rmdir()
        node.check(fault("gpu.ecc"))
    assert node.reason and verdict.load().quarantine
    warnings = [
        (item["status"], item["subject"]) for item in verdict.load().findings if item["check"] == exports.EXPORT
    ]
    assert warnings == [("warn", exports.textfile(node.config))]
    assert folder.exists() == (trouble != "missing")

    folder.mkdir(exist_ok=True)
    assert exports.EXPORT not in raised(node.check(), "warn")
    assert os.listdir(folder) == ["gpufleet-health.prom"]


def test_a_link_in_the_folder_is_replaced_and_not_followed(node, folder):
    (other := node.root / "other").write_text("kept")
    for name in ("gpufleet-health.prom", "gpufleet-health.prom~"):
        (folder / name).symlink_to(other)
    node.check()
    assert (other.read_text(), value(node, "healthy")) == ("kept", 1)


def test_removal_knows_the_file_and_keeps_no_copy(node, folder):
    node.check()
    installation._remove_exports(Changes(check_mode=False))
    assert os.listdir(folder) == []


def test_the_rules_use_only_our_metrics_and_up_and_none_has_the_name_of_one_of_the_reports():
    ours = {metrics.PREFIX + name for name in metrics.HELP}
    (group,) = yaml.safe_load(ALERTS.read_text())["groups"]
    words = {word for rule in group["rules"] for word in re.findall(r"\b[a-z]\w+", rule["expr"])}
    assert words - ours == {"up", "and", "unless", "ignoring", "check", "device", "time", "present_over_time"}
    assert not ours & {f"gpufleet_{name}" for name in prometheus._HELP}


def test_the_file_of_a_pass_that_began_before_the_folder_was_changed_does_not_stay(node, folder):
    earlier = node.config
    node.configure(textfile_dir=None)
    passes.run(earlier)
    node.check()
    assert (os.listdir(folder), value(node, "healthy")) == ([], 1)
