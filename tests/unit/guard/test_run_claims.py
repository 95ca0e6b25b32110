import os
import shutil
import subprocess
import time

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._guard import claim
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import system
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._guard import claims
from tests.unit.guard.machine import CONNECTION

THIS_RUN = claims.this_run()


class Runs:
    """Runs on one controller, and the nodes that they claim."""

    def __init__(self, root, monkeypatch):
        self.root, self.monkeypatch, self.calls = root, monkeypatch, 0

    def start(self, name, **changes):
        (self.root / f"ansible-local-{name}").mkdir()
        return {**THIS_RUN, "id": name, "folder": str(self.root / f"ansible-local-{name}"), **changes}

    def rival(self, run, node="n1", **options):
        def call(owner, live_folders, replaces=None, reboot_timeout=0):
            self.calls += 1
            return {"rival": claim.take(owner, live_folders, replaces, reboot_timeout)}

        self.monkeypatch.setattr(claims, "this_run", lambda: run)
        self.monkeypatch.setattr(claim, "FOLDER", str(self.root / node))
        return claims.take(call, **options)["rival"].get("id")


@pytest.fixture
def runs(machine, tmp_path, monkeypatch):
    return Runs(tmp_path, monkeypatch)


def test_the_second_run_is_refused_and_the_first_goes_on(runs, state_directory):
    first, second = runs.start("first"), runs.start("second")
    assert [runs.rival(run) for run in (first, second, first)] == [None, "first", None]
    assert runs.rival(second, may_take_over=True) == "first"
    assert not state_directory.exists()


def test_a_run_that_has_ended_costs_the_next_no_second_call(runs):
    first = runs.start("first", birth="1")
    runs.rival(first)
    os.rmdir(first["folder"])
    assert (runs.rival(runs.start("second")), runs.calls) == (None, 2)


def test_a_run_that_was_killed_is_taken_over(runs):
    with subprocess.Popen(["true"]) as ended:
        pass
    runs.rival(runs.start("first", pid=str(ended.pid)))
    assert runs.rival(runs.start("second")) is None


def test_of_two_runs_that_each_got_one_node_exactly_one_goes_on(runs):
    first, second = runs.start("first"), runs.start("second")
    runs.rival(first, "n1"), runs.rival(second, "n2")
    assert runs.rival(second, "n1", stops_whole_run=True) == "first"
    assert runs.rival(first, "n2", stops_whole_run=True) is None


def test_a_run_on_another_controller_has_the_node_while_it_is_connected(runs, machine):
    runs.rival(runs.start("first", machine="elsewhere"))
    second = runs.start("second")
    assert runs.rival(second) == "first"
    machine.end(CONNECTION)
    assert runs.rival(second) is None


def test_a_claim_outlasts_the_reboot_that_its_run_has_ordered_and_no_longer(runs, monkeypatch, state_directory):
    runs.rival(runs.start("first", machine="elsewhere"), reboot_timeout=600)
    shutil.rmtree(claim.FOLDER)
    monkeypatch.setattr(system, "boot_id", lambda: "the next boot")
    second, later = runs.start("second"), time.time() + 601
    assert runs.rival(second) == "first"
    monkeypatch.setattr(time, "time", lambda: later)
    assert (runs.rival(second), state_directory.exists()) == (None, False)
