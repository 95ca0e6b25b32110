"""What the stand-in libnccl asks when it starts: the node's address, its network, its fault and its made-up rates."""

import json
import os

from . import adapters, machine

#: They strike only where other nodes take part, so that the node must be found by regrouping.
FAULTS = {"nccl-hang": "hang", "nccl-wrong-sum": "wrong", "nccl-slow": "slow"}
#: Bus bandwidths in GB/s: within the node, in a pair, and among more.
RATES = {"IB": (480.0, 470.0, 380.0), "Socket": (480.0, 3.0, 3.0)}


def describe(_arguments: list[str]) -> int:
    interfaces = json.loads(machine.output("ip", "-json", "-4", "address", "show", "up"))
    named = [item for item in interfaces if item.get("addr_info") and _matches("NCCL_SOCKET_IFNAME", item["ifname"])]
    if not named:
        return 1
    address = min(named, key=lambda item: item["ifname"] == "lo")["addr_info"][0]["local"]
    network = "IB" if _has_an_active_port() else "Socket"
    state = next((word for name, word in FAULTS.items() if machine.has_fault(name)), "healthy")
    within, *across = RATES[network]
    print(address, network, state, within, *(rate * 0.7 if state == "slow" else rate for rate in across))
    return 0


def _setting(name: str) -> str:
    """The environment comes first, and then the first value in the file."""
    lines = (line.partition("=") for line in machine.read("/etc/nccl.conf").splitlines())
    return os.environ.get(name, next((value for key, _equals, value in lines if key == name), ""))


def _matches(variable: str, name: str) -> bool:
    """A list of prefixes, of whole names after a =, and of those to leave out after a ^."""
    value = _setting(variable)
    words = [word.partition(":")[0] for word in value.lstrip("^=").split(",")]
    is_listed = name in words if value.lstrip("^").startswith("=") else name.startswith(tuple(words))
    return is_listed != value.startswith("^")


def _has_an_active_port() -> bool:
    if machine.has_fault("nccl-no-verbs") or _setting("NCCL_IB_DISABLE") == "1":
        return False
    states = adapters.CLASS.glob("*/ports/1/state")
    return any(machine.read(path) == "4: ACTIVE" and _matches("NCCL_IB_HCA", path.parents[2].name) for path in states)
