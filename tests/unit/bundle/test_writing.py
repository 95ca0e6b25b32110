import base64
import gzip
import json
import stat
import subprocess
import sys
import tarfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._bundle.redaction import Redactor
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._bundle import contents, folder, gpu_table
from tests.scenarios.bundles import Bundle

ROOT = Path(__file__).parents[3]
NOW = datetime(2027, 1, 2, 3, 4, 5, tzinfo=UTC)


def test_bundles_of_one_second_are_all_kept_and_only_their_owner_reads_them(tmp_path):
    paths = [folder.write(tmp_path / "new", "n1", NOW, [("a", text)]) for text in (b"1", b"2")]
    assert set((tmp_path / "new").iterdir()) == set(paths)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (*paths, tmp_path / "new")] == [0o600, 0o600, 0o700]
    with tarfile.open(paths[0]) as archive:
        assert archive.extractfile("n1-20270102T030405Z/a").read() == b"1"


def test_a_bundle_that_cannot_be_finished_leaves_no_file(tmp_path):
    def files():
        yield "a", b"1"
        assert list(tmp_path.glob("*.tar.gz")) == []
        raise OSError(28, "No space left on device")

    with pytest.raises(GpufleetError, match="No space left"):
        folder.write(tmp_path, "n1", NOW, files())
    assert list(tmp_path.iterdir()) == []


@given(st.text(min_size=1, max_size=300) | st.sampled_from(["../../x", "-rf", ".", "$(id)", "é" * 300]))
def test_any_hosts_name_gives_a_plain_file_name(host):
    name = folder.stem(host, NOW)
    assert (name[0] not in ".-~", set(name) & set("/ \n$'\"\\*;"), len(name.encode()) < 230) == (True, set(), True)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ({}, "reports/dgx/bundles"),
        ({"gpufleet_report_dir": "none"}, "reports/dgx/bundles"),
        ({"gpufleet_report_dir": "/srv/r"}, "/srv/r/bundles"),
        ({"bundle_dir": "case 1"}, "case 1"),
    ],
)
def test_the_folder_is_beside_the_report_unless_it_is_set(typed, expected):
    assert folder.locate(typed, [str(ROOT / "inventories/dgx")]) == Path(expected).absolute()


def test_a_folder_that_is_a_list_or_a_file_is_refused(tmp_path):
    with pytest.raises(GpufleetError, match="bundle_dir"):
        folder.locate({"bundle_dir": ["a", "b"]}, [])
    (tmp_path / "file").touch()
    with pytest.raises(GpufleetError, match="not a folder"):
        folder.check(tmp_path / "file/below")


FACTS = {
    "slots": dict.fromkeys("abcd"),
    "gpus": [{"pci_address": "a", "uuid": "GPU-a", "serial": "now", "index": 0, "name": "H100", "vbios": None}],
    "logged_serials": {"c": "logged"},
}


def test_a_gpu_that_does_not_answer_has_its_serial_from_the_log_or_the_history():
    earlier = {"a": "GPU-old", "b": "GPU-b", "c": "GPU-c", "d": "GPU-a", "e": "GPU-e"}
    history = {"format": 1, "gpus": [{"address": at, "uuid": uuid, "serial": uuid} for at, uuid in earlier.items()]}
    rows = gpu_table.rows(FACTS, json.dumps(history).encode())
    assert [row["serial"] for row in rows] == ["now", "GPU-b", "logged", None, "GPU-e"]


@pytest.mark.parametrize(
    "history",
    [
        *(b"", b"\xff{", b"[]", b"[" * 10_000, b'{"format": 1, "gpus": 3}'),
        b'{"format": 1, "gpus": [1, {"address": []}, {"address": "b", "uuid": [], "serial": {}}]}',
        b'{"format": 2, "gpus": [{"address": "b", "serial": "x"}]}',
    ],
    ids=range(7),
)
def test_a_damaged_or_newer_history_adds_nothing(history):
    assert [row["serial"] for row in gpu_table.rows(FACTS, history)] == ["now", None, "logged", None]


def test_the_summary_stays_one_page_of_plain_text_and_the_document_has_the_rest():
    findings = [finding(f"check.{number}", "fail", "GPU \x1b[2J", found="line\n" * 50) for number in range(100)]
    files = dict(contents.files("n1", NOW, {"facts": FACTS, "findings": findings, "parts": []}, Redactor(())))
    assert (files["summary.txt"].count(b"\n") < 75, b"\x1b" in files["summary.txt"]) == (True, False)
    assert len(json.loads(files["bundle.json"])["findings"]) == 100


@pytest.fixture
def play(tmp_path):
    """`dies` gives its logs and then only errors, as its interpreter is a script. `down` cannot be reached."""
    data = base64.b64encode(gzip.compress(b"Xid 79\n")).decode()
    log = {"name": "kernel/dmesg.log", "source": "dmesg", "state": "whole", "note": "", "data": data}
    answer = json.dumps({"read": {"facts": {}, "findings": [], "parts": [log]}})
    (tmp_path / "python").write_text(
        f"#!/bin/sh\ncat >/dev/null\nif mkdir {tmp_path}/asked; then echo '{answer}'; "
        """else echo '{"failed": true, "msg": "died at hunter-22"}'; fi\n"""
    )
    (tmp_path / "python").chmod(0o755)
    dies = {"ansible_connection": "local", "ansible_python_interpreter": str(tmp_path / "python")}
    hosts = {"../dies": dies, "down": {"ansible_ssh_executable": "/bin/false"}}
    variables = {"ansible_become": False, "bundle_dir": str(tmp_path / "out"), "repositories_password": "hunter-22"}
    (tmp_path / "hosts.json").write_text(json.dumps({"gpu_nodes": {"hosts": hosts, "vars": variables}}))

    def run(*arguments):
        command = [Path(sys.executable).with_name("ansible-playbook"), "playbooks/bundle.yml", *arguments]
        options = {"cwd": ROOT, "input": "", "capture_output": True, "text": True}
        return subprocess.run([*command, "-i", tmp_path / "hosts.json"], check=False, **options)

    return run


def test_a_node_that_dies_after_its_logs_has_a_bundle_and_one_that_is_down_fails_the_run(play, tmp_path):
    done = play()
    print(done.stdout, done.stderr)
    (path,) = (tmp_path / "out").iterdir()
    assert (done.returncode, str(path) in done.stdout) == (2, True)
    bundle = Bundle(path)
    assert (bundle.text("kernel/dmesg.log"), bundle.states("")) == ("Xid 79\n", {"whole", "no_answer"})
    assert (bundle.checks("unknown"), bundle.holding("hunter-22")) == ({"untested"}, [])


def test_check_mode_writes_nothing(play, tmp_path):
    done = play("--check", "--limit=!down")
    assert (done.returncode, str(tmp_path / "out") in done.stdout, (tmp_path / "out").exists()) == (0, True, False)


@pytest.mark.parametrize("argument", ["--tags=bundel", "-ebundle_dir=/dev/null/x"])
def test_a_run_that_could_give_no_bundle_is_refused_before_a_node_is_asked(play, tmp_path, argument):
    assert (play(argument).returncode, (tmp_path / "asked").exists()) == (2, False)
