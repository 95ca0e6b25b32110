"""What the pages share: their templates' environment, their marks and their content security policy."""

from __future__ import annotations

import hashlib
import re
from base64 import b64encode
from functools import cache
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ..model import Report, Slot
from ..printable import printable
from ..text import SELF_EVIDENT
from ..versions import TITLES
from .hosts import hosts

_FOLDER = Path(__file__).parent

#: Symbols that common fonts have, and that none draws as an emoji.
MARKS = {
    "fail": ("\N{MULTIPLICATION X}", "Fail"),
    "unknown": ("?", "Unknown"),
    "drift": ("\N{GREEK CAPITAL LETTER DELTA}", "Drift"),
    "pending": ("\N{RIGHT-POINTING DOUBLE ANGLE QUOTATION MARK}", "Pending"),
    "warn": ("!", "Warning"),
    "waived": ("W", "Waived"),
    "skip": ("\N{WHITE CIRCLE}", "Not tested"),
    "pass": ("\N{CHECK MARK}", "Pass"),
    "absent": ("\N{MIDDLE DOT}", "No finding"),
}
#: For each standing, the worst first: its mark, its name, and the verdict where it is the worst.
STANDINGS = {
    "failed": ("fail", "Failed", "Failed"),
    "unreachable": ("unknown", "Unreachable", "Failed"),
    "drifted": ("drift", "Drifted", "Drift found"),
    "pending": ("pending", "Pending", "Work is pending"),
    "untested": ("skip", "Not tested", "Not fully tested"),
    "quarantined": ("warn", "Awaits resume", "Still in quarantine"),
    "ok": ("pass", "OK", "Passed"),
}
#: For each reason why a GPU is not usable: its mark, its name, and its words in a sentence.
_UNUSABLE = {
    "missing": ("fail", "Missing", "missing"),
    "faulty": ("fail", "Faulty", "faulty"),
    "unreachable": ("unknown", "Node unreachable", "unreachable"),
    "quarantined": ("warn", "Node in quarantine", "in quarantine"),
    "node_fault": ("fail", "Node fault", "stopped by a node fault"),
    "untested": ("skip", "Not tested", "not tested"),
}
_CHANGES = {
    "standing": "Standing",
    "quarantine_begun": "Quarantine begun",
    "quarantine_ended": "Quarantine ended",
    "gpu_lost": "GPU lost",
    "gpu_replaced": "GPU replaced",
    "gpu_back": "GPU back",
    "gpu_added": "GPU added",
    "cause_new": "New finding",
    "cause_changed": "Finding changed",
    "cause_gone": "Finding gone",
    "version": "Version",
}


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


@cache
def read(name: str) -> Markup:
    """A style sheet or a script of ours, to put in the page as it is."""
    return Markup((_FOLDER / name).read_text(encoding="utf-8"))


def policy(style: str, script: str | None = None) -> str:
    scripts = f"script-src {_csp_hash(script)}; " if script else ""
    return (
        f"default-src 'none'; style-src {_csp_hash(style)}; {scripts}img-src data:; base-uri 'none'; form-action 'none'"
    )


def node_page_path(host: str) -> str:
    """Below the report's folder. A host's name may hold a slash."""
    return f"acceptance/{quote(host, safe='', errors='backslashreplace')}.html"


def slots(report: Report, host: str) -> list[Slot]:
    own = report["gpus"]["nodes"].get(host) if "gpus" in report else None
    return own["slots"] if own else []


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_shown,
        # The page is rendered once, so optimising its code costs more than it saves.
        optimized=False,
    )
    environment.globals.update(
        marks=MARKS, standings=STANDINGS, self_evident=SELF_EVIDENT, version_titles=list(TITLES.values())
    )
    environment.globals.update(unusable=_UNUSABLE, change_titles=_CHANGES, version_names={**TITLES, "bios": "BIOS"})
    environment.filters.update(moment=_moment, counted=counted, number="{:,}".format, hosts=hosts)
    environment.filters.update(node_page=lambda host: quote(node_page_path(host)))
    return environment


def _shown(value: object) -> object:
    """Every value passes through here, so no place in the template can forget it."""
    return value if isinstance(value, Markup) else printable(str(value))


def _csp_hash(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _moment(text: str) -> str:
    return re.sub(r"^([\d-]{10})T(\d\d:\d\d):\d\dZ$", r"\1 \2 UTC", text)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
