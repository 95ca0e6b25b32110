"""The plugin for node-problem-detector, run by the real shell on what the real watch has written."""

import json
import os
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._watch import exports, follower, problem_detector, units
from tests.unit.watch.exported import HOSTILE, Plugin, waiver
from tests.unit.watch.node import fault, raised
from tests.unit.watch.test_quarantine import XID

OK, PROBLEM, UNKNOWN = 0, 1, 2


@pytest.fixture
def plugin(node, monkeypatch):
    return Plugin(node, monkeypatch)


@pytest.mark.parametrize(
    ("faults", "statuses"),
    [
        ([], (OK, OK)),
        ([fault("gpu.ecc", "warn")], (OK, OK)),
        ([fault("nccl.version")], (OK, PROBLEM)),
        ([fault("gpu.temperature")], (UNKNOWN, PROBLEM)),
        ([{**fault("rdma.state", "unknown"), "unread": "probe_failed"}], (UNKNOWN, PROBLEM)),
        ([fault("gpu.ecc")], (PROBLEM, PROBLEM)),
    ],
    ids=["healthy", "a warning", "drift", "not confirmed", "a broken probe", "a fault"],
)
def test_only_a_confirmed_fault_is_a_fault(node, plugin, faults, statuses):
    node.check(*faults)
    assert plugin.statuses() == statuses
    assert plugin.ask() == plugin.ask("fault")


def test_a_waived_fault_is_no_problem(node, plugin):
    node.configure(waivers=[waiver("gpu.ecc")])
    node.check(fault("gpu.ecc"))
    assert plugin.statuses() == (OK, OK)


@pytest.mark.parametrize(("is_paused", "status"), [(False, OK), (True, UNKNOWN)])
def test_a_verdict_holds_for_its_lifetime_and_so_does_a_pause(node, plugin, is_paused, status):
    node.is_upgrading, node.now_s = is_paused, 0
    node.check()
    node.now_s += node.config.lifetime_s
    assert plugin.statuses() == (status, status)
    node.now_s += 1
    assert plugin.statuses() == (PROBLEM, PROBLEM)


@pytest.mark.parametrize(("uptime_s", "status"), [(30, UNKNOWN), (900, UNKNOWN), (901, PROBLEM)])
def test_no_verdict_is_unknown_only_just_after_a_boot(node, plugin, uptime_s, status):
    node.now_s = uptime_s
    assert plugin.statuses() == (status, status)


@pytest.mark.parametrize(("waivers", "status"), [([], PROBLEM), ([waiver("gpu.xid")], UNKNOWN)])
def test_a_line_of_the_kernel_before_the_first_pass_is_no_pass(node, plugin, waivers, status):
    node.now_s = 30
    node.configure(waivers=waivers)
    follower.react(XID.format(79))
    assert plugin.statuses() == (status, status)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("format 1\nexpires_s 9000\nfault 0 well\n", OK),
        ("", PROBLEM),
        ("format 1\nexpires_s 9000\n", PROBLEM),
        ("format 1\nfault 0 well\n", PROBLEM),
        ("format 1\nexpires_s soon\nfault 0 well\n", PROBLEM),
        ("format 1\nexpires_s 9000\nfault 256 well\n", PROBLEM),
        ("format 2\nexpires_s 9000\nfault 0 well\n", UNKNOWN),
    ],
)
def test_answers_that_are_damaged_or_newer_are_no_pass(node, plugin, text, status):
    node.check()
    Path(problem_detector.answers_path()).write_text(text)
    assert plugin.ask()[0] == status


def test_a_question_that_it_does_not_know_is_unknown(node, plugin):
    node.check()
    assert [plugin.ask(word)[0] for word in ("format", "*", "faults")] == [UNKNOWN] * 3


def test_the_message_names_the_cause_as_text_and_stays_as_its_figures_move(node, plugin):
    item = fault("gpu.ecc", subject=HOSTILE * 9)
    node.check(item)
    status, message = plugin.ask()
    assert status == PROBLEM and message.startswith("gpu.ecc: a") and "\\ $(touch x) `id` %s" in message
    assert len(message) <= problem_detector.MAX_MESSAGE_LENGTH and not (node.root / "x").exists()
    node.check(fault("gpu.ecc"))
    before = plugin.ask()
    node.check({**fault("gpu.ecc"), "found": "one more"})
    assert plugin.ask() == before


def test_answers_that_cannot_be_written_are_a_warning_and_stop_no_quarantine(node):
    os.makedirs(problem_detector.answers_path())
    assert exports.EXPORT in raised(node.check(fault("gpu.ecc")), "warn") and node.reason


def test_the_monitor_asks_each_question_for_a_condition_of_its_own(node, plugin):
    node.check(fault("nccl.version"))
    monitor = json.loads(Path(problem_detector.monitor_path()).read_text())
    statuses = {rule["condition"]: plugin.ask(*rule["args"])[0] for rule in monitor["rules"]}
    assert statuses == {"GPUFault": OK, "GPUCheckFailing": PROBLEM}
    assert [item["type"] for item in monitor["conditions"]] == list(statuses)
    assert {rule["path"] for rule in monitor["rules"]} == {problem_detector.plugin_path()}


@pytest.mark.usefixtures("plugin")
def test_it_is_installed_once_and_removed_whole():
    problem_detector.install(changes := Changes(check_mode=False))
    assert not changes.changed
    problem_detector.remove(changes)
    assert os.listdir(units.HOOKS) == []
