"""Why an inventory selects no node, or cannot be trusted."""

from __future__ import annotations

import codecs
import difflib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ansible.inventory.manager import split_host_pattern

GPU_NODES, CLIENTS = "gpu_nodes", "gpu_clients"
#: The hosts that people work on. An inventory needs one.
WITH_THE_STACK = (GPU_NODES, CLIENTS)
SERVERS = ("subnet_managers", "nfs_servers")
GROUPS = (*WITH_THE_STACK, *SERVERS)
#: The playbooks that do not run on all of those groups.
_GROUPS_OF = {
    **dict.fromkeys(("verify", "bundle"), WITH_THE_STACK),
    "maintain": tuple(name for name in GROUPS if name != CLIENTS),
    **dict.fromkeys(("fabric", "all_reduce", "resume", "acceptance"), (GPU_NODES,)),
}
#: An inventory file with one of these names takes its folder's name in reports and for the lock file.
PLAIN_NAMES = ("hosts", "inventory")
#: DeepOps has no group of GPU nodes. Its sites keep them in these.
_DEEPOPS_GROUPS = ("slurm-node", "slurm_node", "kube_node", "kube-node")


def is_client(groups: Collection[str]) -> bool:
    """Of a host that is in these groups. One that is in both is a GPU node."""
    return CLIENTS in groups and GPU_NODES not in groups


def clients(groups: Mapping[str, Sequence[str]]) -> list[str]:
    gpu_nodes = set(groups.get(GPU_NODES, ()))
    return [str(host) for host in groups.get(CLIENTS, ()) if host not in gpu_nodes]


def first_source(sources: Sequence[str]) -> Path | None:
    """The first that is a file or a folder, and not a list of hosts."""
    return next((Path(source).resolve() for source in sources if Path(source).exists()), None)


def files(sources: Sequence[str]) -> list[Path]:
    paths = (Path(source) for source in sources)
    return [item for path in paths for item in (sorted(path.iterdir()) if path.is_dir() else [path]) if item.is_file()]


def problem(
    playbook: str,
    groups: Mapping[str, Sequence[str]],
    selected: Sequence[str],
    sources: Sequence[str],
    unparsed: Sequence[str],
) -> str | None:
    """`unparsed` are the sources that Ansible has given up on, after it had taken hosts from them."""
    wanted = _GROUPS_OF.get(playbook, GROUPS)
    if unparsed:
        return f"Ansible could read only a part of {unparsed[0]}, so settings may be missing. See its warning above."
    if not any(groups.get(name) for name in WITH_THE_STACK if name in wanted):
        state = "empty" if GPU_NODES in groups else "missing"
        return f"No selected host is in gpu_nodes: the group is {state}. {_cause(groups, sources)}"
    if not {host for name in wanted for host in groups.get(name, ())}.intersection(selected):
        return f"No selected host is in {' or '.join(wanted)}. Correct --limit."
    return None


def unnamed(limit: str | None, means_all: bool) -> str | None:
    """Why an uninstall does not go ahead. A --limit that only excludes nodes, or takes any, names none."""
    patterns = split_host_pattern(limit or "")
    naming = [item for item in patterns if not item.startswith("!")]
    if means_all or (naming and not {"all", "*"}.intersection(naming)):
        return None
    return "Name the nodes to uninstall with --limit. For every node, add -e uninstall_all_nodes=true."


def _cause(groups: Mapping[str, Sequence[str]], sources: Sequence[str]) -> str:
    for path in files(sources):
        with path.open("rb") as stream:
            start = stream.read(3)
        if start.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return f"{path} starts with a byte-order mark, which Ansible cannot read there. Save it as plain UTF-8."
    if not groups["all"]:
        return "The inventory has no host at all. Name it with -i, and see any warning above."
    filled = [name for name, hosts in groups.items() if hosts and name not in ("all", "ungrouped", CLIENTS)]
    likely = [name for name in filled if name in _DEEPOPS_GROUPS] or difflib.get_close_matches(
        "gpu_nodes", filled, 1, 0.5
    )
    return f"Add {' and '.join(likely) or 'your own group'} to the children of gpu_nodes."
