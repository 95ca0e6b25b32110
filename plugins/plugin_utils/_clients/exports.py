"""Whether the inventory's NFS servers export a client's shares to it. No export is ever widened for a client."""

from __future__ import annotations

import contextlib
import ipaddress
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from ...module_utils._core.findings import Finding, finding
from ...module_utils._nfs import export, paths, share


@dataclass(frozen=True)
class Host:
    #: Its name in the inventory first, and then any other names and addresses that it is known by.
    names: Sequence[str]
    #: The setting nfs_server_exports, for a server.
    exports: Sequence[Mapping[str, Any]] = field(default_factory=list)

    def is_named_by(self, client: str) -> bool:
        """`client` is a network, an address, a name or a pattern, as in an export."""
        network = export.network(client)
        for name in self.names:
            with contextlib.suppress(ValueError):
                address = ipaddress.ip_address(name)
                if network and address in network:
                    return True
                continue
            # The inventory and the export may each have the name with or without its domain.
            if not network and fnmatchcase(name.lower().partition(".")[0], client.lower().partition(".")[0]):
                return True
        return False


def check(
    client: Host, mounts: Sequence[Mapping[str, Any]], servers: Sequence[Host], gpu_nodes: Sequence[Host]
) -> Iterator[Finding]:
    """A refusal needs proof: each of the export's clients is known to stand for other hosts.

    A netgroup, an alias or a translated address may admit the client, which only mounting the share will show.
    """
    for item in share.read(mounts):
        server = next((host for host in servers if host.is_named_by(item.server)), None)
        if not server or server.names[0] == client.names[0]:
            continue
        covering = [found for found in export.read(server.exports) if paths.is_within(item.folder, found.path)]
        listed = [entry.client for found in covering for entry in found.entries]
        is_for_others = all(any(host.is_named_by(name) for host in (server, *gpu_nodes)) for name in listed)
        # A node reports only its IPv4 addresses.
        has_ipv6 = any(":" in name for name in listed)
        if listed and is_for_others and not has_ipv6 and not any(map(client.is_named_by, listed)):
            found = f"{server.names[0]} exports it only to {', '.join(listed)}"
            remedy = (
                f"Add the client to the clients of {covering[0].path} in nfs_server_exports, and run site.yml on both "
                "hosts. Or give it nfs_client_mounts of its own."
            )
            yield finding(export.CHECK, "fail", item.source, "an export that admits this client", found, remedy)
