"""Reads the entries of dnf's .repo files, and switches them on and off reversibly."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Mapping

from ...urls import location, split
from .. import ini

#: How the comment begins that stands above each line that the collection has written into a site's file.
ENABLED, DISABLED = "# Enabled by gpufleet.cluster", "# Disabled by gpufleet.cluster"
_IN_PLACE_OF = ", in place of: "
_TRUE, _FALSE = ("1", "yes", "true", "on"), ("0", "no", "false", "off")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::([+-])([^{}]*))?\})", re.ASCII)


@dataclass
class Entry:
    """One section of a file, with dnf's variables expanded."""

    path: str
    id: str
    options: dict[str, str] = field(default_factory=dict)
    #: ENABLED or DISABLED, where the collection has switched it and the site has not switched it back.
    mark: str = ""
    #: The index of the heading's line, and of the first line of each option that is in effect.
    heading_line: int = 0
    option_lines: dict[str, int] = field(default_factory=dict)

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.options.get(name, "").lower()
        return value not in _FALSE if default else value in _TRUE

    def words(self, name: str) -> list[str]:
        return re.findall(r"[^\s,]+", self.options.get(name, ""))

    @property
    def is_enabled(self) -> bool:
        return self.flag("enabled", default=True)

    @property
    def mirror_list(self) -> str:
        """The URL that lists its mirrors, if it has one."""
        return self.options.get("metalink") or self.options.get("mirrorlist") or ""

    @property
    def locations(self) -> set[str]:
        return set(map(location, self.words("baseurl")))

    @property
    def key_files(self) -> list[str]:
        return [split(url)[2] for url in self.words("gpgkey") if url.startswith("file:")]


def expand(text: str, variables: Mapping[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        name, operator, word = match[1] or match[2], match[3], expand(match[4] or "", variables)
        if operator == "+":
            return word if variables.get(name) else ""
        if operator == "-":
            return variables.get(name) or word
        return variables.get(name, match[0])

    return _VARIABLE.sub(value, text)


def parse(path: str, text: str, variables: Mapping[str, str]) -> list[Entry]:
    """Every section, [main] included. Raises ValueError for a file that dnf cannot parse, and so skips whole."""
    found, lines = [], ini.lines(text)
    for name, item in ini.parse(text).items():
        options = {option: expand(value, variables) for option, value in item.options.items()}
        entry = Entry(path, expand(name, variables), options, "", item.heading_line, item.option_lines)
        mark = ENABLED if entry.is_enabled else DISABLED
        if "enabled" in item.option_lines and lines[item.option_lines["enabled"] - 1].startswith(mark):
            entry.mark = mark
        found.append(entry)
    return found


def switch(text: str, entry: Entry, is_enabled: bool) -> str:
    """The text that `entry` was parsed from, with that entry switched. The comment keeps the line that it replaces."""
    lines, at = ini.lines(text), entry.option_lines.get("enabled")
    mark, line = (ENABLED, "enabled=1") if is_enabled else (DISABLED, "enabled=0")
    if at is None:
        lines[entry.heading_line] = f"{lines[entry.heading_line].rstrip(chr(10))}\n{mark}\n{line}\n"
    else:
        old, ending, _nothing = lines[at].partition("\n")
        lines[at] = f"{mark}{_IN_PLACE_OF}{old}\n{line}{ending}"
        if lines[at - 1].startswith((ENABLED, DISABLED)):
            lines[at - 1] = ""
    return "".join(lines)


def undo(text: str, *marks: str) -> str:
    """Undoes each `switch` with one of these marks. Where the site has changed the line since, its value stays."""

    def before(match: re.Match[str]) -> str:
        line = match["line"] or ""
        is_ours = bool(line) and (match["value"].strip().lower() in _TRUE) == (match["mark"] == ENABLED)
        if not is_ours:
            return line
        return match["old"] + match["ending"] if match["old"] else ""

    comment = rf"^(?P<mark>{'|'.join(map(re.escape, marks))})(?:{_IN_PLACE_OF}(?P<old>.*))?\n"
    return re.sub(rf"(?m){comment}(?P<line>enabled[ \t]*=(?P<value>.*)(?P<ending>\n?))?", before, text)


def section(name: str, options: Mapping[str, str]) -> str:
    """Below a file's own text, it overrides these options of the section with that heading."""
    return f"[{name}]\n" + "".join(f"{option}={' '.join(value.split())}\n" for option, value in options.items())


def override(text: str, entry: Entry, options: Mapping[str, str]) -> str:
    heading = ini.heading(ini.lines(text.lstrip("\ufeff"))[entry.heading_line])
    return f"{text}\n{section(heading or entry.id, options)}"
