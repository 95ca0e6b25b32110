"""The node's IP addresses, and its TCP ports that are taken."""

from __future__ import annotations

import json
import re
from typing import Any

from .._core.files import peek
from .._core.runner import run

_LISTEN = "0A"


def listening_ports() -> set[int]:
    """From procfs, since connecting to find out would use up a server that takes one client."""
    table = "\n".join(peek(f"/proc/net/{name}") for name in ("tcp", "tcp6"))
    return {int(port, 16) for port in re.findall(rf"^ *\d+: \w+:([0-9A-F]{{4}}) \S+ {_LISTEN} ", table, re.MULTILINE)}


def own_addresses() -> list[str]:
    """The node's IPv4 addresses but for the loopback's. From procfs, so that no program need be started."""
    found = re.findall(r"-- ([0-9.]+)\n +/32 host LOCAL", peek("/proc/net/fib_trie"))
    return [address for address in dict.fromkeys(found) if not address.startswith("127.")]


def addresses() -> dict[str, list[str]]:
    """Each interface's IPv4 addresses with their prefix lengths, those of the default route's interface first."""
    routes = sorted(_ip("route", "show", "default"), key=lambda route: route.get("metric", 0))
    first = [route.get("dev") for route in routes][:1]
    found = {
        link["ifname"]: [
            f"{item['local']}/{item['prefixlen']}" for item in link.get("addr_info", ()) if "local" in item
        ]
        for link in _ip("address", "show", "up", "scope", "global")
        if "ifname" in link
    }
    return {name: found[name] for name in sorted(found, key=lambda name: name not in first) if found[name]}


def _ip(*words: str) -> list[dict[str, Any]]:
    try:
        return list(json.loads(run(["ip", "-json", "-4", *words], 10).stdout))
    except ValueError:
        return []
