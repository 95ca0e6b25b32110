import base64
import gzip
import os
import tempfile
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._bundle import (
    bug_report,
    fabric_manager,
    gpus,
    logs,
    parts,
    stuck,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._bundle.redaction import Redactor
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding, of_kind
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.model import HealthResult, Settings
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import pci, processes


@pytest.fixture
def bundle(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.setattr(bug_report, "LEFTOVERS", (f"{tmp_path}/leftover.*",))
    yield parts.Collector(Redactor(["known-secret"]), 100)
    assert list((tmp_path / "scratch").iterdir()) == []


def last(bundle):
    part = bundle.parts[-1]
    return part["state"], gzip.decompress(base64.b64decode(part["data"]))


@given(st.lists(st.binary(max_size=20).map(lambda line: line.replace(b"\n", b"") + b"\n")), st.integers(1, 100))
def test_a_long_text_keeps_as_many_of_its_newest_lines_as_fit(lines, limit):
    fitting = next(text for start in range(len(lines) + 1) if len(text := b"".join(lines[start:])) <= limit)
    reading = parts.newest(b"".join(lines), limit)
    assert reading.text.encode(errors="surrogateescape") == fitting
    assert (reading.state == "whole") == (fitting == b"".join(lines))


def test_a_damaged_file_is_copied_byte_for_byte_and_a_huge_one_from_its_end(bundle, tmp_path):
    (tmp_path / "file").write_bytes(b'{"a\xff\x00\r\n: [')
    bundle.file("file", str(tmp_path / "file"))
    assert last(bundle) == ("whole", b'{"a\xff\x00\r\n: [')
    with (tmp_path / "file").open("wb") as stream:
        stream.seek(2**36)
        stream.write(b"\nthe known-secret line\n")
    bundle.file("file", str(tmp_path / "file"))
    assert last(bundle) == ("cut", b"the (hidden) line\n")


def test_a_pipe_a_missing_file_and_a_missing_program_are_absent(bundle, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    states = [bundle.file("a", str(tmp_path / name)) for name in ("pipe", "none")]
    assert [*states, bundle.command("a", "no-such-program")] == ["absent"] * 3


def test_a_command_that_hangs_keeps_its_whole_lines(bundle):
    bundle.command("a", "sh", "-c", "printf 'so far\\nknown-sec'; sleep 60", timeout_s=0.5)
    assert last(bundle) == ("no_answer", b"so far\n")


def test_a_read_that_blocks_ends_at_the_common_deadline_and_nothing_starts_after_it(monkeypatch):
    monkeypatch.setattr(parts, "_PACKING_S", 0.1)
    bundle, start = parts.Collector(Redactor(()), 0.5), time.monotonic()
    assert [bundle.add(name, "", lambda _s: time.sleep(60)) for name in "ab"] == ["no_answer", "not_run"]
    assert (bundle.ask("c", lambda: 1), time.monotonic() - start < 5) == (None, True)


def test_the_journal_keeps_its_newest_entries_in_order(bundle, program, monkeypatch):
    monkeypatch.setattr(parts, "JOURNAL_ENTRIES", 2)
    program("journalctl", r"case $* in *--reverse*--lines=3) printf 'c\nb\n  of b\na\n' ;; esac")
    bundle.journal("log", "--dmesg")
    assert last(bundle) == ("cut", b"b\n  of b\nc\n")
    program("journalctl", "echo No journal boot entry found >&2; exit 1")
    assert bundle.journal("log", "--boot=-1") == "absent"


@pytest.mark.parametrize(
    "unit",
    [
        "ExecStart={{ path=/usr/bin/nv-fabricmanager ; argv[]=/usr/bin/nv-fabricmanager -c {} ; ignore_errors=no }}",
        "ExecStart={{ argv[]=/usr/bin/nvidia-fabricmanager-start.sh --mode start --fm-config-file {} ; }}",
        "ExecStart={{ argv[]=start.sh --fm-config-file $FM_CONFIG_FILE ; }}\nEnvironment=FM_CONFIG_FILE={} A=1",
    ],
)
def test_fabric_managers_log_is_where_the_file_that_its_unit_names_puts_it(program, tmp_path, unit):
    config = tmp_path / "site.cfg"
    program("systemctl", f"echo '{unit.format(config)}'")
    config.write_text("#LOG_FILE_NAME=/no\nLOG_FILE_NAME=/data/f m.log \r\nLOG_LEVEL=4\n")
    assert fabric_manager.locate() == (str(config), "/data/f m.log")
    config.write_text("LOG_FILE_NAME=\nLOG_LEVEL=4\n")
    assert fabric_manager.locate() == (str(config), "/var/log/fabricmanager.log")


def test_a_gpus_slot_is_the_nearest_above_it(tmp_path, monkeypatch):
    device = tmp_path / "pci0000:00/0000:00:01.0/0000:01:00.0/0000:02:00.0"
    files = {device / "vendor": "0x10de", device / "class": "0x030200"}
    for path, text in {**files, tmp_path / "slots/7/address": "0000:01:00", tmp_path / "bus/x": ""}.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (tmp_path / "bus" / device.name).symlink_to(device)
    monkeypatch.setattr(pci, "DEVICES", str(tmp_path / "bus"))
    monkeypatch.setattr(logs, "_SLOTS", str(tmp_path / "slots"))
    assert logs._slots() == {"0000:02:00.0": "7"}


SAY = 'say() { echo "$@" | gzip -c >>$out.gz; }; out=$2; '


def test_the_bug_report_is_searched_inside_gets_none_of_our_environment_and_starts_no_mst(bundle, program, monkeypatch):
    monkeypatch.setenv("OURS", "ours")
    program("mst", "echo started")
    program(bug_report.PROGRAM, SAY + 'say "$@" known-secret; say "[$OURS$(mst start)]"; touch temp $TMPDIR/other')
    bug_report.add(bundle, "", has_driver=True)
    assert last(bundle) == ("whole", b"--output-file nvidia-bug-report.log (hidden)\n[]\n")


def test_a_bug_report_that_hangs_keeps_what_it_wrote_and_leaves_no_file(bundle, program, tmp_path, monkeypatch):
    monkeypatch.setattr(bug_report, "TIMEOUT_S", 1)
    (tmp_path / "leftover.earlier").touch()
    broken = "seq 9 | gzip -c | head -c 12 >>$out.gz"
    program(bug_report.PROGRAM, f"{SAY} touch {tmp_path}/leftover.new; say first; {broken}; sleep 60")
    bug_report.add(bundle, "", has_driver=True)
    assert last(bundle) == ("no_answer", b"first\n")
    assert [path.name for path in tmp_path.glob("leftover.*")] == ["leftover.earlier"]


def test_a_long_bug_report_keeps_both_ends_and_an_endless_one_is_ended(bundle, program, monkeypatch):
    monkeypatch.setattr(bug_report, "LIMIT_BYTES", 2**18)
    program(bug_report.PROGRAM, SAY + "seq 200000 | gzip -c >$out.gz")
    bug_report.add(bundle, "", has_driver=True)
    state, text = last(bundle)
    assert (state, text[:4], text[-7:], len(text) < 2**19) == ("cut", b"1\n2\n", b"200000\n", True)
    monkeypatch.setattr(bug_report, "MOST_WRITTEN_BYTES", 1000)
    program(bug_report.PROGRAM, SAY + "while :; do say more; done")
    bug_report.add(bundle, "", has_driver=True)
    assert last(bundle)[0] == "cut"


def test_a_bug_report_that_refuses_says_why(bundle, program):
    program(bug_report.PROGRAM, "echo ERROR: run as root; exit 1")
    bug_report.add(bundle, "", has_driver=True)
    assert (bundle.parts[-1]["state"], "run as root" in bundle.parts[-1]["note"]) == ("failed", True)


@pytest.mark.parametrize(
    ("trouble", "calls", "is_safe"),
    [("none", 6, False), ("checks", 0, True), ("later", 1, True), ("earlier", 0, True), ("no driver", 0, True)],
)
def test_no_nvidia_smi_starts_after_one_has_hung(bundle, program, tmp_path, monkeypatch, trouble, calls, is_safe):
    def examine(settings):
        assert bool(settings.smi_timeout_s) == (trouble != "earlier")
        return HealthResult([of_kind("timeout", finding("gpu.smi", "unknown" if trouble == "checks" else "pass", ""))])

    (tmp_path / "calls").touch()
    program("nvidia-smi", f"echo >>{tmp_path}/calls; {'sleep 60' if trouble == 'later' else 'echo H100, GPU-1, 16'}")
    program(bug_report.PROGRAM, SAY + 'nvidia-smi; say "$@"')
    monkeypatch.setattr(gpus.examination, "examine", examine)
    monkeypatch.setattr(gpus.view, "add_to", lambda _health, _settings: None)
    monkeypatch.setattr(gpus.driver, "loaded", lambda: trouble != "no driver")
    monkeypatch.setattr(pci, "probe", lambda: pci.Bus([pci.Gpu("0000:18:00.0", "10de:2330", None)]))
    monkeypatch.setattr(stuck, "nvidia_smi", lambda: "nvidia-smi (pid 7)" if trouble == "earlier" else None)
    result = gpus.collect(bundle, Settings(smi_timeout_s=1))
    assert len(result["findings"]) == 1
    assert ((tmp_path / "calls").read_text().count("\n"), b"--safe-mode" in last(bundle)[1]) == (calls, is_safe)


@pytest.mark.parametrize(
    ("state", "pending", "age_s", "is_stuck"),
    [
        *(("D 1", 0, 70, True), ("R 1", 0x100, 1, True), ("Z 2", 0, 1, True)),
        *(("D 1", 0, 1, False), ("S 2", 0, 70, False), ("Z 1", 0x100, 70, False)),
    ],
)
def test_an_nvidia_smi_is_stuck_if_long_blocked_or_killed_in_vain(
    tmp_path, monkeypatch, state, pending, age_s, is_stuck
):
    state, threads = state.split()
    started = int((time.clock_gettime(time.CLOCK_BOOTTIME) - age_s) * os.sysconf("SC_CLK_TCK"))
    (tmp_path / "7").mkdir()
    (tmp_path / "7/comm").write_text("nvidia-smi\n")
    (tmp_path / "7/stat").write_text(f"7 (nvidia-smi) {state} {'0 ' * 18}{started} 0")
    (tmp_path / "7/status").write_text(f"Name:\tx\nState:\t{state}\nThreads:\t{threads}\nShdPnd:\t{pending:016x}\n")
    monkeypatch.setattr(processes, "PROC", str(tmp_path))
    monkeypatch.setattr(stuck, "_PAUSE_S", 0)
    assert bool(stuck.nvidia_smi()) == is_stuck
