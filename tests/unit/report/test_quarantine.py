"""A node in quarantine never passes for one in service."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from tests.unit.report import fleets
from tests.unit.report.test_page import Page
from tests.unit.report.test_prometheus import values

REASON = "gpu.xid: GPU 5: Xid 79"


@pytest.fixture
def held(site, readings):
    fleets.watch(readings["dgx01"], REASON)
    fleets.watch(readings["dgx02"])
    return site.run(readings)


def test_a_cured_node_is_not_counted_as_ok_anywhere(site, held):
    assert held["nodes"][0]["standing"] == "ok"
    assert (held["gpus"]["usable"], held["gpus"]["unusable"]) == (16, {"quarantined": 8})
    assert site.fleet.tally().startswith("3 nodes: 2 ok, 1 ")
    assert "dgx01" in site.published.lines[0]
    assert [values(held, "nodes", standing=word) for word in ("ok", "quarantined")] == [[2], [1]]
    assert (values(held, "node_standing", standing="ok"), values(held, "node_quarantined")) == ([0, 1, 1], [1, 0, 0])
    assert values(held, "node_quarantined_since_timestamp_seconds") == [1798686720]
    page = Page(held)
    assert ("div", {"class": "verdict warn"}) in page.tags
    assert "2 of 3 nodes OK" in page.text["header"]
    assert all(text in page.text["quarantine"] for text in ("dgx01", "2026-12-31 03:12", REASON, "slurm"))


@pytest.mark.parametrize("fate", ["unreachable", "left out", "ahead", "without its watch"])
def test_it_is_still_listed_after_a_run_that_could_not_ask_it(site, readings, held, fate):
    if fate == "unreachable":
        readings["dgx01"] = None
    elif fate == "left out":
        del readings["dgx01"]
    elif fate == "without its watch":
        del readings["dgx01"]["facts"]["watch"]
        del readings["dgx01"]["findings"][-1]
    for _again in range(2):
        report = site.run(readings, Mode.PREFLIGHT if fate == "ahead" else Mode.VERIFY)
        assert report["quarantined"] == held["quarantined"] != {}
        assert report["gpus"]["nodes"]["dgx01"]["usable"] == 0
        assert REASON in Page(report).text["quarantine"]


@pytest.mark.parametrize("is_uninstalled", [False, True])
def test_it_ends_when_the_watch_or_the_scheduler_says_so(site, readings, held, is_uninstalled):
    fleets.watch(readings["dgx01"])
    if is_uninstalled:
        del readings["dgx01"]["facts"]["watch"]
        readings["dgx01"]["outcomes"] = {"health_watch_query": {"is_quarantined": False}}
    report = site.run(readings)
    assert (report["quarantined"], report["gpus"]["usable"]) == ({}, 24)
    assert [(item["kind"], item["from"], item["to"]) for item in report["changes"]["items"]] == [
        ("standing", "quarantined", "ok"),
        ("quarantine_ended", None, None),
    ]
