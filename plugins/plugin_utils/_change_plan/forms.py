"""The plan as Markdown, and as lines for a terminal."""

from __future__ import annotations

import re
import textwrap

from .._report.printable import one_line
from . import outline
from .model import Plan

_WIDTH = 120
#: What CommonMark, GitHub or GitLab would act on within a line. Brackets are left alone unless a link's target follows,
#: and underscores within a word, so that the file can be read as it is too.
_MARKUP = re.compile(r"[\\`*~$#|{]|(?<![^\W_])[_@]|_(?![^\W_])|(?<=\])[(\[]|(?<=\[)[\[^]|:(?=//)|(?<=www)\.")


def markdown(plan: Plan) -> str:
    heading, *sections = outline.sections(plan)
    blocks = [f"# {_escaped(heading.title)}", *map(_escaped, heading.lines)]
    for section in sections:
        blocks += [f"## {_escaped(section.title)}", "\n".join(f"- {_escaped(line)}" for line in section.lines)]
    return "\n\n".join(blocks) + "\n"


def terminal(plan: Plan) -> list[str]:
    lines = []
    for section in outline.sections(plan):
        lines += ["", one_line(section.title)]
        for line in map(one_line, section.lines):
            lines += textwrap.wrap(
                line,
                _WIDTH,
                initial_indent="  ",
                subsequent_indent="      ",
                break_long_words=False,
                break_on_hyphens=False,
            )
    return lines


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text)).replace("&", "&amp;").replace("<", "&lt;")
