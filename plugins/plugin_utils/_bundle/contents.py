"""The files of a bundle, the summary first."""

from __future__ import annotations

import base64
import gzip
import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from ...module_utils._bundle.logs import HISTORY
from ...module_utils._bundle.parts import Part
from ...module_utils._bundle.redaction import Redactor
from . import gpu_table, summary

FORMAT = 1


def unanswered(parts: Sequence[Part]) -> list[str]:
    return [part["name"] for part in parts if part["state"] in ("failed", "no_answer", "not_run")]


def _content(part: Part) -> bytes:
    packed = base64.b64decode(part["data"])
    return packed if part["name"].endswith(".gz") else gzip.decompress(packed)


def files(host: str, created: datetime, read: Mapping[str, Any], redactor: Redactor) -> Iterator[tuple[str, bytes]]:
    """The node has hidden the secrets in what it sent. `redactor` is for what the controller has added."""
    parts: list[Part] = read["parts"]
    history = next((_content(part) for part in parts if part["name"] == HISTORY), b"")
    document = {
        "format": FORMAT,
        "node": host,
        "created": f"{created:%Y-%m-%dT%H:%M:%SZ}",
        "facts": read["facts"],
        "gpus": gpu_table.rows(read["facts"], history),
        "findings": redactor.hide_within(read["findings"]),
        "parts": [
            {
                "name": part["name"],
                "source": part["source"],
                "state": part["state"],
                "note": redactor.hide(part["note"]),
            }
            for part in parts
        ],
    }
    yield "summary.txt", summary.render(document).encode()
    yield "bundle.json", (json.dumps(document, indent=1) + "\n").encode()
    yield from ((part["name"], _content(part)) for part in parts if part["data"])
