"""The real node_exporter and promtool on the files that the watch writes, and the alert rules on a run of them."""

import shutil
import socket
import subprocess
import time
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from ansible_collections.gpufleet.cluster.plugins.module_utils._drain.model import QUARANTINE
from ansible_collections.gpufleet.cluster.plugins.module_utils._watch import exports, metrics, verdict
from tests.real import debian_programs
from tests.unit.watch.conftest import node
from tests.unit.watch.exported import ALERTS, HOSTILE, samples, waiver, written
from tests.unit.watch.node import fault

__all__ = ["node"]

TARGET = 'instance="n1:9100",job="node",rack="a"'
LINK, DRIFT, ECC = fault("rdma.state", device="mlx5_0"), fault("nccl.version"), fault("gpu.ecc")


def promtool(*words, text=""):
    command = [debian_programs.program("bookworm", "promtool", "monitoring"), *words]
    answer = subprocess.run(command, input=text, capture_output=True, text=True, timeout=300, check=False)
    assert answer.returncode == 0, answer.stdout + answer.stderr


def test_node_exporter_serves_every_metric_whatever_the_labels_hold(node, daemon, free_port):
    node.configure(waivers=[waiver("pcie.width")])
    odd = [fault("nfs.mount", device=None, subject=subject) for subject in (HOSTILE, HOSTILE, "", "\\" * 500)]
    for _boot in range(2):
        node.check(ECC)
        node.reboot()
    node.check(ECC, fault("pcie.width"), *odd)
    path, port = Path(exports.textfile(node.config)), free_port()
    promtool("check", "metrics", text=path.read_text())

    def is_up():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    exporter = debian_programs.program("bookworm", "prometheus-node-exporter", "monitoring")
    only_ours = (
        "--collector.disable-defaults",
        "--collector.textfile",
        f"--collector.textfile.directory={path.parent}",
    )
    daemon(exporter, *only_ours, f"--web.listen-address=127.0.0.1:{port}", is_up=is_up)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/metrics", timeout=60) as answer:
        served = samples(answer.read().decode())
    assert served["node_textfile_scrape_error"] == 0
    ours = {series: value for series, value in served.items() if series.startswith(metrics.PREFIX)}
    assert ours == written(node)
    assert {series.split("{")[0] for series in ours} == {metrics.PREFIX + name for name in metrics.HELP}


def test_promtool_accepts_the_rules():
    promtool("check", "rules", "--lint-fatal", ALERTS)


class Scraped:
    """A node that Prometheus scrapes each minute, from the time 0 at which promtool's tests begin."""

    def __init__(self, node, monkeypatch):
        self.node, self.scrapes, self.expected = node, [], []
        clock = SimpleNamespace(time=lambda: 60 * len(self.scrapes), strptime=time.strptime)
        monkeypatch.setattr(metrics, "time", clock)

    def runs(self, minutes, *faults):
        for _minute in range(minutes):
            self.node.check(*faults, after_s=0)
            self.idles(1)

    def idles(self, minutes):
        """node_exporter answers, and the watch makes no pass."""
        has_file = Path(exports.textfile(self.node.config)).exists()
        self.scrapes += [{"up": 1, **(written(self.node) if has_file else {})}] * minutes
        self.node.now_s += 60 * minutes

    def reboots(self):
        """It is down for 20 minutes, and its first pass takes as long as one may."""
        self.scrapes += [{"up": 0}] * 20
        self.node.now_s = 120
        self.node.reboot()
        shutil.rmtree(verdict.FOLDER)
        self.idles(3)

    def has_firing(self, *names):
        self.expected.append(
            (f'count by (alertname) (ALERTS{{alertstate="firing",{TARGET}}})', len(self.scrapes), names)
        )

    def has_never_fired(self):
        self.expected.append(('count_over_time(ALERTS{alertstate="firing"}[1d])', len(self.scrapes), ()))

    def _series(self, name):
        values = [scrape.get(name) for scrape in self.scrapes]
        words = [
            str(int(value)) if value is not None else "_" if before is None else "stale"
            for before, value in zip([None, *values], values, strict=False)
        ]
        with_target = name.replace("{", f"{{{TARGET},", 1) if "{" in name else f"{name}{{{TARGET}}}"
        return {"series": with_target, "values": " ".join(words)}

    def check_with_promtool(self):
        questions = [
            {
                "expr": expression,
                "eval_time": f"{minutes - 1}m",
                "exp_samples": [{"labels": f'{{alertname="Gpufleet{name}"}}', "value": 1} for name in names],
            }
            for expression, minutes, names in self.expected
        ]
        series = [self._series(name) for name in sorted({name for scrape in self.scrapes for name in scrape})]
        case = {"interval": "1m", "input_series": series, "promql_expr_test": questions}
        assert questions
        (path := self.node.root / "rules_test.yml").write_text(
            yaml.safe_dump({"rule_files": [str(ALERTS)], "tests": [case]})
        )
        promtool("test", "rules", path)


@pytest.fixture
def life(node, monkeypatch):
    return Scraped(node, monkeypatch)


@pytest.mark.parametrize("file_outlives_a_boot", [False, True])
def test_nothing_fires_for_an_upgrade_a_reboot_or_a_link_that_comes_up_late(node, life, file_outlives_a_boot):
    node.configure(textfile_dir=str(node.root) if file_outlives_a_boot else None)
    life.runs(2)
    node.is_upgrading = True
    life.runs(25)
    life.reboots()
    life.runs(25)
    node.is_upgrading = False
    life.runs(2)
    life.reboots()
    life.runs(9, LINK)
    life.runs(15)
    life.has_never_fired()
    life.check_with_promtool()


def test_nothing_fires_for_a_node_that_never_had_a_watch(life):
    life.idles(60)
    life.has_never_fired()
    life.check_with_promtool()


def test_drift_is_unhealthy_and_no_fault(life):
    life.runs(6, DRIFT)
    life.has_firing("NodeUnhealthy")
    life.runs(1)
    life.has_firing()
    life.check_with_promtool()


def test_a_healthy_file_that_is_no_longer_rewritten_or_is_gone_fires(node, life):
    life.runs(1)
    life.idles(11)
    life.has_firing("WatchStale")
    Path(exports.textfile(node.config)).unlink()
    life.idles(11)
    life.has_firing("WatchMissing")
    life.runs(1)
    life.has_firing()
    life.check_with_promtool()


def test_a_fault_is_held_in_service_then_quarantined_then_calls_for_a_new_part(node, life):
    node.scheduler.reasons.update(n2=QUARANTINE + "x", n3=QUARANTINE + "x")
    life.runs(3, ECC)
    life.has_firing("NodeFault", "BreakerHolds")
    node.scheduler.reasons.update(n2=None)
    life.runs(3, ECC)
    life.has_firing("NodeFault", "NodeUnhealthy", "NodeQuarantined")
    life.reboots()
    life.runs(3, ECC)
    life.has_firing("NodeFault", "NodeQuarantined")
    life.reboots()
    life.runs(3, ECC)
    life.has_firing("NodeFault", "NodeQuarantined", "ReplacePart")
    life.check_with_promtool()
