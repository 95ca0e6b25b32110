"""What the watch has exported, read as node_exporter and node-problem-detector would read it."""

import re
import subprocess
from pathlib import Path

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes, write_text
from ansible_collections.gpufleet.cluster.plugins.module_utils._watch import exports, metrics, problem_detector, units

ALERTS = Path(__file__).parents[3] / "roles/health_watch/files/alerts.yml"
HOSTILE = 'a"} 1\nup{b="\\ $(touch x) `id` %s\t\x00\u202e\udcff é'


def samples(text):
    """By series, which may not repeat."""
    pairs = [line.rsplit(" ", 1) for line in text.split("\n") if line and not line.startswith("#")]
    assert len(pairs) == len(dict(pairs))
    return {series: float(value) for series, value in pairs}


def written(node):
    return samples(Path(exports.textfile(node.config)).read_text())


def value(node, name):
    return written(node).get(metrics.PREFIX + name)


def labels(node, name):
    """The values of the labels of each of the metric's series."""
    ours = (series for series in written(node) if series.startswith(f"{metrics.PREFIX}{name}{{"))
    return {tuple(re.findall(r'="((?:[^"\\]|\\.)*)"', series)) for series in ours}


def waiver(check):
    return {"check": check, "subject": None, "found": None, "reason": "known", "expires": "2999-01-01"}


class Plugin:
    """Installed below the node's folder, and on the node's clock."""

    def __init__(self, node, monkeypatch):
        self.node, self.uptime = node, node.root / "uptime"
        monkeypatch.setattr(units, "HOOKS", str(node.root / "libexec"))
        monkeypatch.setattr(problem_detector, "UPTIME", str(self.uptime))
        problem_detector.install(Changes(check_mode=False))

    def set_clock(self):
        write_text(str(self.uptime), f"{self.node.now_s:.2f} 99999.00\n")

    def ask(self, *words):
        self.set_clock()
        # With no PATH, it can use nothing but the shell.
        command, environment = [problem_detector.plugin_path(), *words], {"PATH": "/nonexistent"}
        answer = subprocess.run(command, env=environment, cwd=self.node.root, capture_output=True, check=False)
        assert answer.stderr == b"" and answer.stdout.count(b"\n") == 1
        return answer.returncode, answer.stdout.decode("ascii").strip()

    def statuses(self):
        return self.ask("fault")[0], self.ask("checks")[0]
