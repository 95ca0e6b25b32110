"""The syntax of dnf's configuration and .repo files, as libdnf's iniparser.cpp reads it. No I/O."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

_BLANK = " \t\r\n"
_HEADING = re.compile(r"\[([^\]]+)\][ \t\r]*(?:[#;].*)?")


@dataclass
class Section:
    #: An index into `lines`, as are those of `option_lines`.
    heading_line: int
    options: dict[str, str] = field(default_factory=dict)
    #: The first line of each option that is in effect.
    option_lines: dict[str, int] = field(default_factory=dict)


def lines(text: str) -> list[str]:
    """Only a line feed ends a line."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def heading(line: str) -> str | None:
    found = _HEADING.fullmatch(line.strip(_BLANK))
    return found[1] if found else None


def parse(text: str) -> dict[str, Section]:
    """By heading. A section may come twice, and the last value of an option counts.

    Raises ValueError where dnf would. The message does not quote the line, which may hold a password.
    """
    sections: dict[str, Section] = {}
    section, option = None, ""
    for number, line in enumerate(lines(text.lstrip("\ufeff"))):
        content = line.strip(_BLANK)
        if line[0] in "#;\n":
            option = ""
        elif name := heading(line):
            section, option = sections.setdefault(name, Section(number)), ""
        elif not content:
            continue
        elif section and line[0] in _BLANK and option and content[0] != "[":
            section.options[option] += f"\n{content}"
        elif section and line[0] not in f"{_BLANK}[=" and "=" in line:
            option, value = (part.strip(_BLANK) for part in line.split("=", 1))
            section.options[option], section.option_lines[option] = value, number
        else:
            raise ValueError(f"line {number + 1} is neither a [heading], an option nor a comment")
    for item in sections.values():
        item.options = {name: _unquoted(value) for name, value in item.options.items()}
    return sections


def _unquoted(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" else value
