"""The page that opens a bundle."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._report import text
from .._report.printable import one_line, printable
from .gpu_table import Row

_WIDTH = 120
_MOST_CAUSES = 8
_MOST_LINES_OF_A_CAUSE = 6
_LONGEST_LINE = 300
_VERSIONS = {
    "driver": "driver",
    "cuda": "CUDA",
    "cudnn": "cuDNN",
    "nccl": "NCCL",
    "container_toolkit": "Container Toolkit",
}
_STATES = {
    "whole": "Whole",
    "cut": "Cut",
    "no_answer": "No answer",
    "failed": "Failed",
    "not_run": "Not run",
    "absent": "Not on node",
}


def render(document: Mapping[str, Any]) -> str:
    """From the content of bundle.json."""
    sections = (
        _node(document),
        ["GPUs", *_gpus(document["gpus"])],
        ["Findings", *_findings(document)],
        ["Contents", *_contents(document["parts"])],
    )
    return printable("\n\n".join("\n".join(lines) for lines in sections)) + "\n"


def _field(label: str, value: str) -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, f"{label:<13}", " " * 13, break_on_hyphens=False, break_long_words=False)
    return wrapper.wrap(one_line(value))


def _node(document: Mapping[str, Any]) -> Iterator[str]:
    facts = document["facts"]

    def fact(name: str) -> str:
        return str(facts.get(name) or "unknown")

    versions = [f"{label} {facts[name]}" for name, label in _VERSIONS.items() if facts.get(name)]
    if "driver" in facts and not facts["driver"]:
        versions.insert(0, "no driver is loaded")
    firmware = [
        *(f"VBIOS {gpu['vbios']}" for gpu in facts.get("gpus", ()) if gpu["vbios"]),
        *(f"adapter {port['firmware']}" for port in facts.get("adapters", ()) if port["firmware"]),
    ]
    yield one_line(f"Support bundle of {document['node']}, made {document['created']}")
    yield ""
    yield from _field("Node", f"{fact('hostname')}, whose clock read {fact('clock')}")
    yield from _field("Machine", f"{fact('machine')}, serial number {fact('serial')}")
    yield from _field("System", f"{fact('os')} on {fact('architecture')}, kernel {fact('kernel')}")
    yield from _field("Versions", ", ".join(versions) or "unknown")
    yield from _field("Firmware", ", ".join(dict.fromkeys([f"BIOS {fact('bios')}", *firmware])))


def _gpus(rows: Sequence[Row]) -> list[str]:
    if not rows:
        return ["None was found."]
    table = [["Index", "PCI address", "Slot", "Serial", "Model", "UUID", "Read from"]]
    for row in rows:
        cells = (row["index"], row["address"], row["slot"], row["serial"], row["name"], row["uuid"], row["source"])
        table.append(["-" if cell is None else one_line(str(cell))[:60] for cell in cells])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in table]


def _findings(document: Mapping[str, Any]) -> Iterator[str]:
    causes = text.paragraphs({document["node"]: document["findings"]})
    for cause in causes[:_MOST_CAUSES]:
        lines = cause.text.split("\n")
        yield from (line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..." for line in _first(lines))
    if len(causes) > _MOST_CAUSES:
        yield f"bundle.json has {len(causes) - _MOST_CAUSES} more."
    passed = sum(item["status"] == "pass" for item in document["findings"])
    yield f"Checks passed: {passed}. bundle.json has every finding in full."


def _first(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _MOST_LINES_OF_A_CAUSE else [*lines[: _MOST_LINES_OF_A_CAUSE - 1], "        ..."]


def _contents(parts: Sequence[Mapping[str, str]]) -> Iterator[str]:
    for state, label in _STATES.items():
        by_note: dict[str, list[str]] = {}
        for part in (part for part in parts if part["state"] == state):
            name = f"{part['name']} (in safe mode)" if part["source"].endswith("--safe-mode") else part["name"]
            by_note.setdefault("" if state == "absent" else part["note"][:_LONGEST_LINE], []).append(name)
        for note, names in by_note.items():
            yield from _field(label, ": ".join(filter(None, (", ".join(names), note))))
    yield 'Logins, passwords and tokens have been replaced by "(hidden)".'
