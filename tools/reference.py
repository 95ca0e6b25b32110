"""Writes the reference from the roles' argument specs and the modules' documentation. --check fails if it is stale."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[1]
HEAD = """\
# Roles and variables

<!-- Made by `make docs` from roles/*/meta/argument_specs.yml. -->

Each role works on its own in a play with `become: true`, and its name is its tag wherever `site.yml` has it. See
also [the modules](modules.md).
"""
MODULES_HEAD = """\
# Modules

<!-- Made by `make docs` from plugins/modules/. -->

`ansible-doc gpufleet.cluster.NAME` also has each one's examples, and the keys within its options and results.
"""


def _prose(description: str | list[str]) -> str:
    text = description if isinstance(description, str) else " ".join(description)
    return re.sub(r"\b(?:[CVOEMU]|RV)\(([^)]*)\)", r"`\1`", text)


def _row(name: str, option: dict[str, Any]) -> str:
    default = f"`{json.dumps(option['default'])}`" if "default" in option else "required" * option.get("required", 0)
    choices = f" Choices: {', '.join(f'`{item}`' for item in option['choices'])}." if "choices" in option else ""
    return f"| `{name}` | {default} | {_prose(option['description'])}{choices} |\n"


def roles() -> str:
    page = HEAD
    roles = sorted(
        (path.parents[1] for path in ROOT.glob("roles/*/meta/argument_specs.yml")),
        key=lambda role: (role.name != "gpufleet", role.name),
    )
    for role in roles:
        spec = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]
        page += f"\n## {role.name}\n\n{spec['short_description']}. {_prose(spec['description'])}\n\n"
        page += "| Variable | Default | Meaning |\n|---|---|---|\n"
        page += "".join(_row(name, option) for name, option in spec["options"].items())
    return page


def modules() -> str:
    paths = sorted((ROOT / "plugins/modules").glob("*.py"))
    command = [
        str(Path(sys.executable).with_name("ansible-doc")),
        "--json",
        *(f"gpufleet.cluster.{path.stem}" for path in paths),
    ]
    answer = subprocess.run(command, cwd=ROOT, input="", capture_output=True, text=True, check=True)
    page, documented = MODULES_HEAD, json.loads(answer.stdout)
    for path in paths:
        entry = documented[f"gpufleet.cluster.{path.stem}"]
        doc, options = entry["doc"], entry["doc"].get("options") or {}
        page += f"\n## {path.stem}\n\n{doc['short_description']}. {_prose(doc['description'])}\n"
        page += "\n| Option | Default | Meaning |\n|---|---|---|\n" * bool(options)
        page += "".join(_row(name, options[name]) for name in sorted(options))
        page += f"\nReturns {', '.join(f'`{name}`' for name in sorted(entry['return']))}.\n" if entry["return"] else ""
    return page


if __name__ == "__main__":
    for name, text in (("docs/variables.md", roles()), ("docs/modules.md", modules())):
        if "--check" not in sys.argv:
            (ROOT / name).write_text(text)
        elif (ROOT / name).read_text() != text:
            sys.exit(f"{name} is stale. Run `make docs`.")
