"""The parts of the watch that meet real processes: stuck probes, dmesg, and the runs that claim the node."""

import os
import subprocess
import sys
import textwrap
import time

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import state, systemd
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.runner import Result
from ansible_collections.gpufleet.cluster.plugins.module_utils._guard import claim
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import boot, kernel_log, workloads
from ansible_collections.gpufleet.cluster.plugins.module_utils._watch import follower, leftovers, stillness, verdict
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._guard import claims
from tests.unit.guard.machine import Machine

#: A probe times out while a program that it has started, in a session of its own, hangs.
PASS = """
import os, sys
from ansible_collections.gpufleet.cluster.plugins.module_utils._core import isolated, runner
from ansible_collections.gpufleet.cluster.plugins.module_utils._watch import leftovers, verdict
verdict.FOLDER, leftovers._GRACE_S = sys.argv[1], 0.3
leftovers.adopt_orphans()
try:
    isolated.call(lambda: runner.run(["sh", "-c", f"echo $$ >{sys.argv[1]}/pid; exec sleep 30"], 30), 1)
except TimeoutError:
    if sys.argv[2] == "unkillable":
        os.kill = lambda *_arguments: None
    leftovers.end()
"""


@pytest.mark.parametrize("kind", ["killable", "unkillable"])
def test_what_a_pass_leaves_is_killed_or_else_known_until_it_has_ended(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(verdict, "FOLDER", str(tmp_path))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", PASS, tmp_path, kind], env=environment, check=True)
    pid = int((tmp_path / "pid").read_text())
    assert [item.pid for item in leftovers.stuck()] == ([pid] if kind == "unkillable" else [])
    assert os.path.exists(f"/proc/{pid}") == (kind == "unkillable")
    if kind == "unkillable":
        os.kill(pid, 9)
        (tmp_path / "stuck").write_text(f"{os.getpid()} 1")
        assert leftovers.stuck() == []


def test_the_follower_passes_on_only_new_lines_whole_however_they_arrive(tmp_path, monkeypatch):
    script = """\
        #!/bin/sh
        echo '[ 1.0] NVRM: old'
        [ "$1" = --follow ] || exit 0
        printf '[ 2.0] usb 1-1\\n[ 3.0] NVRM: ha'; sleep 0.3; printf 'lf\\n'; sleep 0.3; printf x
    """
    (tmp_path / "dmesg").write_text(textwrap.dedent(script))
    (tmp_path / "dmesg").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(follower, "_GATHER_S", 0.05)
    monkeypatch.setattr(follower, "react", lambda text: text)
    lines = follower.follow()
    assert next(lines) == "[ 3.0] NVRM: half"
    with pytest.raises(follower.GpufleetError):
        next(lines)


@pytest.mark.parametrize(
    ("system_state", "began_ago_s", "finished_ago_s", "expected_s"),
    [("running", 90, 30, 30), ("starting", 9, None, None), ("stopping", 90, 30, None), ("starting", 1000, None, 100)],
)
def test_the_boot_ends_when_systemd_says_so_or_after_a_quarter_of_an_hour(
    monkeypatch, system_state, began_ago_s, finished_ago_s, expected_s
):
    began, finished = ((5000 - ago) * 10**6 if ago else 0 for ago in (began_ago_s, finished_ago_s))
    shown = f"UserspaceTimestampMonotonic={began}\nFinishTimestampMonotonic={finished}\nSystemState={system_state}\n"
    monkeypatch.setattr(systemd, "is_running", lambda: True)
    monkeypatch.setattr(systemd, "systemctl", lambda *words, **_options: Result(words, 0, shown, ""))
    monkeypatch.setattr(time, "monotonic", lambda: 5000)
    assert boot.since_finished_s() == expected_s


def test_only_an_upgrade_that_is_still_running_keeps_the_watch_still(tmp_path, monkeypatch):
    monkeypatch.setattr(claim, "FOLDER", str(tmp_path / "run"))
    monkeypatch.setattr(claim.logins, "connection", lambda: None)
    run = claims.this_run()
    claim.take(run, [], None)
    assert not stillness.is_being_upgraded()
    state.save("upgrade/claim", run)
    assert stillness.is_being_upgraded()
    claim.take({**run, "birth": "1"}, [], None)
    assert not stillness.is_being_upgraded()
    claim.take({**run, "birth": "1"}, [], None, reboot_timeout_s=60)
    assert stillness.is_being_upgraded()


def test_the_watchs_own_look_at_the_gpus_is_no_job(tmp_path, monkeypatch):
    machine = Machine(tmp_path, monkeypatch)
    for pid, unit in ((900, "gpufleet-health"), (901, "gpufleet-healthy")):
        machine.start(pid, "python3", cgroup=f"/system.slice/{unit}.service")
    monkeypatch.setattr(workloads, "_has_gpu_open", lambda base: base.endswith(("/900", "/901")))
    assert [item.pid for item in workloads.probe().processes] == [901]


@pytest.mark.parametrize(
    ("journal", "ring", "reaches"),
    [
        ("[    0.000000] n1 kernel: Linux", "[ 99.0] usb", True),
        ("", "[ 99.0] usb", False),
        ("", "[ 9.0] usb", True),
        ("", "", False),
    ],
)
def test_the_log_reaches_back_as_far_as_the_first_line_of_the_journal_or_else_the_ring(
    tmp_path, monkeypatch, journal, ring, reaches
):
    for name, text in (("journalctl", journal), ("dmesg", ring)):
        (tmp_path / name).write_text(f"#!/bin/sh\necho '{text}'\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert kernel_log.reaches_back_to(50) == reaches
