"""report.html in real Chromium."""

import http.server
import re
import threading
import time

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.page.document import render
from tests.lab import host
from tests.real.browser import chromium
from tests.unit.acceptance import loads
from tests.unit.acceptance.runs import Cluster
from tests.unit.report import fleets, generated, hostile

PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
SHOWN_ROWS = "[...document.querySelectorAll('.grid tr[data-nodes]:not([hidden], .members)')].map(r => r.dataset.nodes)"
OVERFLOW_PX = "document.documentElement.scrollWidth - innerWidth"
#: WCAG's ratio, for every element that holds text, against the nearest background.
LEAST_CONTRAST = """{
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((part) => part / 255)
    .map((part) => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
    .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0.05);
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
  };
  Math.min(...[...document.body.querySelectorAll("*")]
    .filter((element) => [...element.childNodes].some((child) => child.data?.trim()))
    .map((element) => light(getComputedStyle(element).color) / light(behind(element)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    try:
        host.require({"chromium": "chromium", "pdftotext": "poppler-utils"})
    except host.LabError as error:
        pytest.skip(f"needs Chromium and pdftotext: {error}")
    with chromium(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture
def written(tmp_path):
    def write(html):
        (tmp_path / "report.html").write_text(html, encoding="utf-8")
        return tmp_path / "report.html"

    return write


@pytest.fixture
def listener():
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", asked
        server.shutdown()


def markup(url):
    return f"\"'></title></style></script><img src={url} onerror=window.ran=1><script>window.ran=1</script>"


def requests(tab):
    urls = (event["request"]["url"] for event in tab.seen("Network.requestWillBeSent"))
    return [url for url in urls if not url.startswith("data:")]


def typed(tab, text):
    tab.value("document.getElementById('name').select()")
    tab.call("Input.insertText", text=text)
    tab.value(PAINTED)


def test_the_page_asks_for_nothing_and_keeps_to_its_own_policy(tab, written):
    page = written(render(generated.report(40)))
    tab.open(page)
    assert requests(tab) == [page.as_uri()]
    assert tab.seen("Log.entryAdded") + tab.seen("Runtime.exceptionThrown") == []


def test_text_from_a_node_is_shown_and_not_run(tab, written, listener):
    url, asked = listener
    page = written(render(hostile.report(markup(url))))
    tab.open(page)
    assert tab.value("[window.ran ?? 0, document.images.length, document.scripts.length]") == [0, 0, 1]
    assert markup(url) in tab.value("document.querySelector('.card').innerText")
    assert (requests(tab), asked) == ([page.as_uri()], [])


def test_the_policy_would_stop_markup_that_got_in(tab, written, listener):
    url, asked = listener
    tab.open(written(render(generated.report(4)).replace("<main>", f"<main>{markup(url)}")))
    assert tab.value("[window.ran ?? 0, document.images.length]") == [0, 1]
    assert asked == []


def test_it_reads_the_same_without_scripts(tab, written):
    page = written(render(generated.report(40)))
    texts = []
    for scripts in (True, False):
        tab.open(page, scripts=scripts)
        assert tab.value("document.getElementById('filter').hidden") is not scripts
        texts.append(tab.value("document.querySelector('main').innerText"))
    assert texts[0] == texts[1]


def test_all_text_has_enough_contrast(tab, written):
    tab.open(written(render({**generated.report(20), "note": "Simulated."})))
    assert tab.value(LEAST_CONTRAST) >= 4.5


@pytest.mark.parametrize("text", ["", "W" * 600], ids=["plain", "unbroken"])
def test_a_phone_need_not_scroll_the_page_sideways(tab, written, text):
    tab.open(written(render(hostile.report(text))), width=360)
    assert tab.value(OVERFLOW_PX) <= 0


def test_a_click_on_a_node_leaves_its_findings_alone_on_the_page(tab, written):
    tab.open(written(render(generated.report(20))))
    name = tab.value("{ const link = document.querySelectorAll('[data-pick]')[1]; link.click(); link.innerText }")
    assert tab.value(SHOWN_ROWS) == [name]
    assert set(tab.value("[...document.querySelectorAll('.card:not([hidden])')].map(c => c.dataset.nodes)")) == {name}
    assert name in tab.value("document.getElementById('filtered').innerText")


@pytest.mark.parametrize("all_differ", [False, True], ids=["usual", "no two alike"])
def test_a_thousand_nodes_load_and_filter_promptly(tab, written, all_differ):
    report = generated.report(1024)
    for node in report["nodes"][1:] * all_differ:
        node["findings"].append(finding("gpu.xid", "warn", f"GPU of {node['name']}", "none", "Xid 13", "See the job."))
    page = written(render(report))
    assert page.stat().st_size < 5e6

    start = time.monotonic()
    tab.open(page)
    tab.value(PAINTED)
    loaded = time.monotonic()
    typed(tab, "dgx0777")
    filtered = time.monotonic()
    assert ["dgx0777" in names for names in tab.value(SHOWN_ROWS)] == [True]

    typed(tab, "dgx")
    widened = time.monotonic()
    everyone = len(tab.value(SHOWN_ROWS))
    tab.value("document.getElementById('problems').click()")
    assert 0 < len(tab.value(SHOWN_ROWS)) < everyone
    print(f"load {loaded - start:.2f} s, filter {filtered - loaded:.2f} s, widen {widened - filtered:.2f} s")
    assert loaded - start < 8
    assert max(filtered - loaded, widened - filtered) < 3


def test_a_print_has_every_node_and_check_and_nothing_cut_off(tab, written, tmp_path):
    report = generated.report(80)
    # The printable width of a Letter page on its side, which is less than that of A4.
    tab.open(written(render(report)), width=972)
    tab.call("Emulation.setEmulatedMedia", media="print")
    assert tab.value(OVERFLOW_PX) <= 0
    assert tab.value("[...document.querySelectorAll('.sheet')].every(s => s.scrollWidth <= s.clientWidth + 1)")

    (tmp_path / "report.pdf").write_bytes(tab.pdf())
    text = host.run("pdftotext", "-raw", tmp_path / "report.pdf", "-")
    pages = text.split("\f")[:-1]
    assert 5 < len(pages) < 40
    assert all(len(page) > 100 for page in pages)
    assert "Failed" in pages[0]
    serials = {gpu["serial"] for node in report["nodes"] for gpu in node["facts"].get("gpus", ())}
    assert {*serials, *generated.HEALTHY, *(node["name"] for node in report["nodes"])} <= set(re.split(r"\s+", text))


def cells(tab, section):
    rows = f"[...document.querySelectorAll('#{section} tbody tr:not([hidden])')]"
    return tab.value(f"{rows}.map(row => [row.dataset.nodes.split('\\n'), row.textContent])")


@pytest.mark.parametrize("count", [12, 1024])
def test_usable_gpus_quarantines_and_changes_are_a_few_lines_at_any_size(tab, tmp_path, count):
    report = fleets.eventful(tmp_path, count)
    names = [node["name"] for node in report["nodes"]]
    tab.open(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 5e6
    assert f"{8 * count - 41:,} of {8 * count:,}" in tab.value("document.querySelector('.overview').innerText")
    assert tab.value("document.querySelector('.overview').getBoundingClientRect().bottom < innerHeight")
    assert [hosts for hosts, _text in cells(tab, "quarantine")] == [[names[index]] for index in (1, 2, 3, 7)]
    assert len(cells(tab, "changes")) == 14
    assert [len(hosts) for hosts, text in cells(tab, "changes") if "6.8.0-90" in text] == [count - 2]

    typed(tab, names[0])
    (slot,) = (slot for slot in report["gpus"]["nodes"][names[0]]["slots"] if slot["is_missing"])
    ((_hosts, text),) = cells(tab, "gpus")
    assert slot["serial"] in text and slot["pci_address"] in text
    assert cells(tab, "quarantine") == []


@pytest.mark.parametrize("width", [1400, 1000])
def test_the_bar_of_links_does_not_cover_the_heading_that_it_leads_to(tab, tmp_path, width):
    fleets.eventful(tmp_path, 12)
    tab.open(tmp_path / "report.html", width=width)
    assert tab.value(LEAST_CONTRAST) >= 4.5
    tab.value("document.querySelector('.overview a[href=\"#gpus\"]').click()")
    tab.value(PAINTED)
    top, links = (f"document.querySelector('{name}').getBoundingClientRect()" for name in ("#gpus h2", "nav"))
    assert 0 <= tab.value(f"{top}.top - {links}.bottom") < 100


def test_the_plots_of_a_thousand_nodes_load_promptly_and_lead_to_a_page_that_prints(tab, tmp_path):
    cluster, slow = Cluster(tmp_path, 1024), {"dgx0001": 0, "dgx0200": 3, "dgx0512": 7, "dgx0777": 1, "dgx1024": 4}
    for name, index in slow.items():
        loads.slow_down(cluster.results[name], index)
    assert {name for name, standing in cluster.accept().items() if standing != "ok"} == set(slow)
    assert (tmp_path / "report.html").stat().st_size < 5e6

    start = time.monotonic()
    tab.open(tmp_path / "report.html")
    tab.value(f"document.getElementById('acceptance').scrollIntoView(); {PAINTED}")
    loaded = time.monotonic()
    named = "[...document.querySelector('.slow').querySelectorAll('li:not([hidden]) a')]"
    assert set(tab.value(f"{named}.map(link => link.innerText)")) == set(slow)
    typed(tab, "dgx0777")
    filtered = time.monotonic()
    print(f"load {loaded - start:.2f} s, filter {filtered - loaded:.2f} s")
    assert (loaded - start < 8, filtered - loaded < 3) == (True, True)
    assert tab.seen("Log.entryAdded") == []

    (link,) = tab.value(f"{named}.map(link => link.getAttribute('href'))")
    # The printable width of an A4 page, which is less than that of Letter.
    tab.open(tmp_path / link, width=703)
    tab.call("Emulation.setEmulatedMedia", media="print")
    assert (tab.value(OVERFLOW_PX) <= 0, tab.seen("Log.entryAdded")) == (True, [])
    (tmp_path / "node.pdf").write_bytes(tab.pdf())
    pages = host.run("pdftotext", "-raw", tmp_path / "node.pdf", "-").split("\f")[:-1]
    serials = {gpu[key] for gpu in cluster.results["dgx0777"]["gpus"] for key in ("serial", "uuid")}
    assert len(pages) <= 2
    assert {*serials, cluster.readings["dgx0777"]["facts"]["serial"], "Failed"} <= set(pages[0].split())
