"""What a run on two converged nodes prints, and what it costs."""

import re

import pytest

pytestmark = pytest.mark.part(name="converged")

NODES = ("dgx01", "dgx02")


@pytest.fixture(autouse=True)
def cluster(site):
    site.converged(*NODES)


def test_a_run_with_nothing_to_do_prints_at_most_120_lines(site):
    run = site.run(all_titles=False)
    assert (run.standings(), [run.changed(node) for node in NODES]) == ({"ok": 2}, [0, 0])
    assert len(run.output.splitlines()) <= 120


def test_it_makes_at_most_17_round_trips_and_loads_no_role_that_is_off(site):
    output = site.run("-vvv").output
    assert 0 < output.count("Using module file") <= 17
    roles = set(re.findall(r"(?m)^TASK \[gpufleet\.cluster\.(\w+) :", output))
    assert "tuning" in roles and not roles & {"gpu_settings", "dcgm", "frameworks", "k8s_device_plugin"}


def test_a_warning_of_preflight_is_printed_once_and_one_skipped_role_skips_no_other(site):
    run = site.run("--skip-tags=opensm,verify", "-v", cudnn_version="none")
    assert len(re.findall(r"(?m)^WARN +\S+ cudnn +\[holds\]", run.output)) == 1
    roles = set(re.findall(r"(?m)^TASK \[gpufleet\.cluster\.(\w+) :", run.output))
    assert "tuning" in roles and "opensm" not in roles
