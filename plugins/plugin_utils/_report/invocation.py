"""How the operator has started this run, so that the next command can be given in the same way."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ansible.parsing.splitter import parse_kv
from ansible.parsing.utils.yaml import from_yaml
from ansible.utils.collection_loader._collection_finder import _get_collection_playbook_path

from .._settings import loader, secrets
from .model import Invocation

ROOT = Path(__file__).resolve().parents[3]
#: The options that say how to reach the nodes and open the vault, by their names in Ansible's parsed command line.
_SWITCHES = {"ask_pass": "-k", "become_ask_pass": "-K", "ask_vault_pass": "--ask-vault-pass"}
_WITH_A_VALUE = {
    "remote_user": "-u",
    "private_key_file": "--private-key",
    "connection": "-c",
    "ssh_common_args": "--ssh-common-args",
    "ssh_extra_args": "--ssh-extra-args",
    "become_method": "--become-method",
    "become_user": "--become-user",
    "connection_password_file": "--connection-password-file",
    "become_password_file": "--become-password-file",
    "vault_ids": "--vault-id",
    "vault_password_files": "--vault-password-file",
}
_ANSIBLES_DEFAULTS = {"connection": "ssh", "become_method": "sudo"}
#: A proxy command in one of these may have a password, so the command shows a placeholder.
_NOT_REPEATED = ("ssh_common_args", "ssh_extra_args")
#: With these, the next command would not do what its finding says.
_FOR_ONE_RUN = ("acceptance_release", "maintenance_repeat")
#: Beside our own settings, these variables are known to be no secret. Any other may be one.
_ANSIBLES_PLAIN = ("ansible_user", "ansible_port", "ansible_become", "ansible_connection", "ansible_python_interpreter")


def playbook_paths(command_line: Mapping[str, Any]) -> list[Path]:
    """The paths of the playbooks on the command line, which may be given as NAMESPACE.COLLECTION.NAME."""
    named = {name: _get_collection_playbook_path(name) for name in command_line.get("args", ())}
    return [Path(found[1] if found else name).resolve() for name, found in named.items()]


def read(command_line: Mapping[str, Any], inventory_sources: Sequence[str]) -> Invocation:
    """`command_line` is Ansible's `context.CLIARGS`."""
    is_by_path = any(map(_is_ours, command_line.get("args", ())))
    options = [part for source in inventory_sources for part in ("-i", _shortened(source))]
    return Invocation(
        clone=_shortened(str(ROOT)) if is_by_path and (ROOT / "site.yml").exists() else None,
        options=[*options, *_access(command_line), *_variables(command_line.get("extra_vars") or ())],
        limit=command_line.get("subset"),
    )


def _is_ours(playbook: str) -> bool:
    return Path(playbook).is_file() and Path(playbook).resolve().parent in (ROOT, ROOT / "playbooks")


def _shortened(path: str) -> str:
    """Relative to the current folder if it lies below it, since Ansible has made each path absolute."""
    return os.path.relpath(path) if Path(path).is_absolute() and Path(path).is_relative_to(Path.cwd()) else path


def _access(command_line: Mapping[str, Any]) -> Iterator[str]:
    yield from (option for name, option in _SWITCHES.items() if command_line.get(name))
    for name, option in _WITH_A_VALUE.items():
        given = command_line.get(name) or ()
        for value in [given] if isinstance(given, str) else given:
            if value != _ANSIBLES_DEFAULTS.get(name):
                yield from (option, "YOURS" if name in _NOT_REPEATED else _shortened(value))


def _variables(given: Sequence[str]) -> Iterator[str]:
    """The -e options. A possible secret becomes a file that does not exist, so the command fails until it is edited."""
    for text in filter(None, given):
        if text.startswith("@"):
            yield from ("-e", f"@{_shortened(text[1:])}")
            continue
        values = from_yaml(text) if text.startswith("{") else parse_kv(text)
        kept = {name: value for name, value in values.items() if name not in _FOR_ONE_RUN}
        if not kept:
            continue
        repeated = text if kept == values else json.dumps(kept, default=str)
        known = {*loader.names(), *_ANSIBLES_PLAIN}
        withheld = any(name not in known or secrets.may_hold_one(name, value) for name, value in values.items())
        yield from ("-e", f"@FILE_WITH_{'_AND_'.join(map(str, values))}" if withheld else repeated)
