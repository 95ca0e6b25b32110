"""The values in dnf's configuration files."""

from __future__ import annotations

import re

from ..._core.errors import GpufleetError
from ..._core.files import read_text
from . import ini

MAIN = "/etc/dnf/dnf.conf"


def parse(text: str, path: str) -> dict[str, dict[str, str]]:
    """By section and key."""
    try:
        return {name: section.options for name, section in ini.parse(text).items()}
    except ValueError as error:
        raise GpufleetError(f"dnf cannot read {path}: {error}.", "Correct it.") from error


def read(path: str) -> dict[str, dict[str, str]]:
    return parse(read_text(path) or "", path)


def main() -> dict[str, str]:
    return read(MAIN).get("main", {})


def words(value: str) -> list[str]:
    return re.findall(r"[^\s,]+", value)


def is_off(value: str | None) -> bool:
    return (value or "").lower() in ("0", "no", "false", "off")
