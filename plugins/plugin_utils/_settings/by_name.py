"""Gives a module's option NAME the value of the setting ROLE_NAME, so that a new setting needs no line in a task.

A task takes these as its `module_defaults`, and its own arguments outrank them. Unlike `args`, that draws no warning.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from .._components import registry
from .._components.model import Part
from .._core.values import Settings
from . import loader

_PLUGINS = loader.ROLES.parent / "plugins"


@functools.cache
def pairs() -> dict[str, dict[str, str]]:
    """By module, the setting of each option that has one."""
    return {
        module: {name: f"{prefix}_{name}" for name in _optional(module) if f"{prefix}_{name}" in loader.options()}
        for component in registry.ALL
        for module, prefix in component.modules.items()
    }


def _optional(module: str) -> list[str]:
    """A task names the required options itself, or ansible-lint would miss them."""
    own = _documentation(f"modules/{module}")
    named = [name.split(".")[2:] for name in own["extends_documentation_fragment"]]
    # A name with a further part is one section of a fragment. Those describe packages and their sources.
    documents = [own, *(_documentation(f"doc_fragments/{name[0]}") for name in named if len(name) == 1)]
    return [
        name for item in documents for name, option in item.get("options", {}).items() if not option.get("required")
    ]


@functools.cache
def _documentation(plugin: str) -> Any:
    text = (_PLUGINS / f"{plugin}.py").read_text("utf-8")
    return loader.parse_yaml(text.partition('DOCUMENTATION = r"""')[2].partition('"""')[0])


def options(settings: Settings, parts: Mapping[str, Part]) -> dict[str, dict[str, Any]]:
    """By module. A component's argument NAME takes the setting's place, and None leaves the option to its default."""
    found = {}
    for component in registry.ALL:
        derived = parts[component.name].arguments
        for module in component.modules:
            given = {name: derived.get(name, settings[setting]) for name, setting in pairs()[module].items()}
            found[module] = {name: value for name, value in given.items() if value is not None}
    return found
