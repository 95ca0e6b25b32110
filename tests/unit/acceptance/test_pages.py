import json
import re

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import store
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.page import plots, templates
from tests.unit.acceptance import loads
from tests.unit.acceptance.runs import Cluster
from tests.unit.report.test_page import Page

MARKUP = "\"'></text></title><img src=x onerror=alert(1)>{{ 7*7 }}\x1b\u202e"


def test_each_figure_has_a_plot_that_names_its_outliers(tmp_path):
    cluster = Cluster(tmp_path, 4, spread=0.01)
    loads.slow_down(cluster.results["dgx02"], 3, 0.85, ["bf16_tflops"])
    loads.slow_pair(cluster.results["dgx04"], 1, 6)
    cluster.accept()
    drawn = plots.plots(cluster.report)
    assert [plot.readings for plot in drawn] == [32] * 8 + [4 * 56]
    assert [[item.host for item in plot.outliers] for plot in drawn] == [["dgx02"], *[[]] * 7, ["dgx04"]]
    (height,) = map(int, re.findall(r" (\d+)h0", drawn[0].dots["fail"]))
    assert drawn[0].lines["median"] < drawn[0].lines["warn"] < drawn[0].lines["fail"] < height <= plots.BOTTOM
    assert [label.text for label in drawn[0].labels] == ["dgx02"]

    links = {attributes["href"] for _tag, attributes in Page(cluster.report).tags if "href" in attributes}
    assert all((tmp_path / link).exists() for link in links if link.startswith("acceptance/"))
    page = (tmp_path / "acceptance/dgx02.html").read_text()
    wanted = [gpu[key] for gpu in cluster.results["dgx02"]["gpus"] for key in ("serial", "uuid")]
    assert all(text in page for text in (*wanted, cluster.readings["dgx02"]["facts"]["serial"], "acceptance.compute"))
    assert not any(gpu["uuid"] in page for gpu in cluster.results["dgx01"]["gpus"])
    assert cluster.report["format"] == 1 and store.Folder(tmp_path).stored_report()["acceptance"]


def test_all_reduces_and_rails_are_plotted_too(tmp_path):
    cluster = Cluster(tmp_path, 3, gpus=2)
    cluster.accept()
    bandwidth = cluster.report["bandwidth"]
    for host, status, rate in (("dgx01", "pass", 390), ("dgx02", "fail", 200), ("dgx03", "pass", 392)):
        rail = {"rail": 0, "send_gbps": 390, "receive_gbps": rate, "floor_gbps": 360}
        bandwidth["rails"][host] = {"figures": [rail]}
        figures = ({"test": str(ranks), "ranks": ranks, "bus_gbytes_per_s": rate, "status": status} for ranks in (2, 6))
        bandwidth["all_reduces"][host] = {item["test"]: item for item in figures}
    drawn = plots.plots(cluster.report)[9:]
    assert [(plot.median, [item.host for item in plot.outliers]) for plot in drawn] == [("390.0", ["dgx02"])] * 2


def test_text_from_a_node_stays_text_and_a_name_stays_in_the_folder(tmp_path):
    cluster, host = Cluster(tmp_path / "report", 2, gpus=2), f"../../{MARKUP}"
    for table in (cluster.results, cluster.readings):
        table[host] = table.pop("dgx02")
    cluster.readings[host]["facts"].update(machine=MARKUP, serial=MARKUP)
    for gpu in (gpu for own in cluster.results.values() for gpu in own["gpus"]):
        gpu.update(name=MARKUP, serial=MARKUP, vbios_version=MARKUP, libraries={"cublas": MARKUP})
    loads.slow_down(cluster.results[host], 0, 0.5)
    cluster.accept()
    pages = sorted(tmp_path.rglob("*.html"))
    assert tmp_path / "report" / templates.node_page_path(host) in pages
    assert [page.parent.name for page in pages] == ["acceptance", "acceptance", "report"]
    for page in pages:
        assert "&lt;img" in page.read_text() and not re.search("<img|\x1b|\u202e", page.read_text())


@pytest.mark.parametrize(("stored", "problem"), [({"format": 2}, "has format 2"), ({"format": 1, "x": 1}, "damaged")])
def test_baselines_that_cannot_be_read_are_refused_and_left_as_they_are(tmp_path, stored, problem):
    folder, path = store.Folder(tmp_path), tmp_path / "acceptance.json"
    folder.update_baselines(lambda baselines: loads.compared(loads.fleet(1, gpus=1), baselines=baselines))
    assert (json.loads(path.read_text())["format"], len(folder.baselines()["figures"])) == (1, len(loads.USUAL))
    path.write_text(json.dumps(stored))
    with pytest.raises(GpufleetError, match=problem):
        folder.update_baselines(lambda _baselines: None)
    assert json.loads(path.read_text()) == stored
