"""IPoIB addresses and MTUs, now and at boot. It uses `ip`, so it works beside netplan, NetworkManager or ifupdown."""

from __future__ import annotations

import ipaddress
import json
import re
import time
from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

from .._core import state
from .._core.errors import GpufleetError
from .._core.files import HEADER, Changes, list_dir, peek
from .._core.findings import finding, pending
from .._core.runner import run
from .._guard.local import who_is_hurt
from .._guard.model import Act
from .._probes import pci
from .._probes.rdma import NET
from . import boot_unit

SCRIPT = "/etc/gpufleet/ipoib.sh"
#: The limits of datagram mode, the only one that current adapters have.
MTUS = range(68, 4093)

_RECORD = "rdma/ipoib"
_ARPHRD_INFINIBAND = "32"
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,14}")
_RENAME_S = 10
_PREAMBLE = """status=0
patience=120

# configure INTERFACE_OR_PCI_ADDRESS MTU ADDRESS...
configure() {
    until
        case $1 in
        *:*) name=$(ls "/sys/bus/pci/devices/$1/net" 2>/dev/null | head -n 1) ;;
        *) name=$1 ;;
        esac
        [ "$(cat "/sys/class/net/$name/type" 2>/dev/null)" = 32 ]
    do
        [ $((patience -= 1)) -gt 0 ] || { echo "no IPoIB interface at $1" >&2; status=1; return; }
        sleep 1
    done
    [ "$2" = - ] || ip link set dev "$name" mtu "$2" || status=1
    ip link set dev "$name" up || status=1
    shift 2
    for address; do
        ip address replace "$address" dev "$name" || status=1
    done
}

modprobe ib_ipoib
# udev renames a new interface, and cannot once it is up.
udevadm settle --timeout=60
"""


@dataclass(frozen=True)
class Interface:
    #: Its name, or its adapter's PCI address.
    place: str
    addresses: tuple[str, ...] = ()
    mtu: int | None = None

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Interface:
        """All of it goes into a script, so nothing but names and numbers gets past this."""
        place, mtu = params["interface"], params.get("mtu")
        if not (pci.ADDRESS.fullmatch(place) or _NAME.fullmatch(place)):
            raise GpufleetError(f"{place!r} is neither an interface nor a PCI address.", "Give ib0 or 0000:18:00.0.")
        if mtu is not None and mtu not in MTUS:
            raise GpufleetError(f"The MTU of {place} cannot be {mtu}.", f"IPoIB takes {MTUS[0]} to {MTUS[-1]}.")
        return cls(place, tuple(dict.fromkeys(map(_address, params.get("addresses") or ()))), mtu)

    def name(self) -> str | None:
        """Of an adapter's interfaces, the parent sorts before its children."""
        names = list_dir(f"{pci.DEVICES}/{self.place}/net") if ":" in self.place else [self.place]
        return next((name for name in names[:1] if peek(f"{NET}/{name}/type")), None)


def _address(text: str) -> str:
    remedy = "Give it with its prefix length, such as 10.10.0.1/16."
    try:
        address = ipaddress.ip_interface(text if re.fullmatch(r"[0-9A-Fa-f:.]+/[0-9.]+", text) else "")
    except ValueError:
        raise GpufleetError(f"{text!r} is not an IPoIB address.", remedy) from None
    network = address.network
    if network.num_addresses > 2 and address.ip in (network.network_address, network.broadcast_address):
        raise GpufleetError(f"{text} names a network, and not a host in it.", remedy)
    return address.with_prefixlen


def persist(interfaces: Sequence[Interface], changes: Changes) -> None:
    calls = "".join(f"configure {item.place} {item.mtu or '-'} {' '.join(item.addresses)}\n" for item in interfaces)
    changes.file(SCRIPT, f"# {HEADER}\n{_PREAMBLE}{calls}exit $status\n" if interfaces else None)
    command = f"/bin/sh {SCRIPT}" if interfaces else None
    boot_unit.converge("gpufleet-ipoib.service", "IPoIB addresses", command, changes, before="network-online.target")


def await_names(interfaces: Sequence[Interface]) -> None:
    """After the module is loaded, until udev has renamed its interfaces."""
    run(["udevadm", "settle", f"--timeout={_RENAME_S}"], _RENAME_S + 5)
    deadline = time.monotonic() + _RENAME_S
    while not all(item.name() for item in interfaces) and time.monotonic() < deadline:
        time.sleep(0.2)


@dataclass
class Live:
    """Brings the interfaces to their settings, and removes the addresses of earlier runs that are no longer wanted."""

    changes: Changes
    #: By place: the addresses that are ours, and an MTU that was asked for with the lower one that the fabric allowed.
    _record: dict[str, Any] = field(default_factory=dict)

    def converge(self, interfaces: Sequence[Interface]) -> None:
        stored = state.load(_RECORD)
        places = {item.place for item in interfaces}
        # One interface may go by its name in the record and by its PCI address in the inventory.
        kept = {(item.name(), address) for item in interfaces for address in item.addresses}
        self._record = {
            place: {**stored.get(place, {}), "addresses": list(stored.get(place, {}).get("addresses", ()))}
            for place in sorted({*stored, *places})
        }
        for item in interfaces:
            ours = self._record[item.place]["addresses"]
            ours += [address for address in item.addresses if address not in ours]
        # Claimed first, so that an interrupted run forgets no address.
        self._save()
        wanted = {item.place: item.addresses for item in interfaces}
        for place, entry in self._record.items():
            name = Interface(place).name()
            entry["addresses"] = [
                address
                for address in entry["addresses"]
                if address in wanted.get(place, ())
                or not (name is None or (name, address) in kept or self._remove(name, address))
            ]
        for item in interfaces:
            self._configure(item)
        self._record = {place: entry for place, entry in self._record.items() if place in places or entry["addresses"]}
        self._save()

    def _save(self) -> None:
        if self.changes.check_mode:
            return
        if self._record:
            state.save(_RECORD, self._record)
        else:
            state.forget(_RECORD)

    def _remove(self, name: str, address: str) -> bool:
        """False if it has to wait."""
        if address not in _show(name)[2]:
            return True
        if self._waits(f"remove {address} from {name}"):
            return False
        self._ip(name, f"with {address}", "without it", "address", "del", address, "dev", name)
        return True

    def _configure(self, item: Interface) -> None:
        name = item.name()
        if not name or peek(f"{NET}/{name}/type") != _ARPHRD_INFINIBAND:
            others = [other for other in list_dir(NET) if peek(f"{NET}/{other}/type") == _ARPHRD_INFINIBAND]
            found = f"{name} is not InfiniBand" if name else "there is none"
            remedy = f"Correct rdma_ipoib. This node's IPoIB interfaces: {', '.join(others) or 'none'}."
            self.changes.findings.append(finding("rdma.ipoib", "fail", item.place, "an IPoIB interface", found, remedy))
            return
        is_up, mtu, addresses = _show(name)
        if not is_up:
            self._ip(name, "down", "up", "link", "set", "dev", name, "up")
        for address in (address for address in item.addresses if address not in addresses):
            self._ip(name, f"without {address}", "with it", "address", "replace", address, "dev", name)
        if item.mtu not in (None, mtu):
            self._set_mtu(item, name, mtu, is_up)

    def _set_mtu(self, item: Interface, name: str, mtu: int, was_up: bool) -> None:
        """The kernel accepts an MTU above that of the partition's broadcast group, and keeps to the lower."""
        entry = self._record[item.place]
        if entry.get("capped") != [item.mtu, mtu]:
            if was_up and self._waits(f"set the MTU of {name} to {item.mtu}"):
                return
            self._ip(name, f"MTU {mtu}", f"MTU {item.mtu}", "link", "set", "dev", name, "mtu", str(item.mtu))
            if self.changes.check_mode:
                return
            mtu = _show(name)[1]
            entry["capped"] = [item.mtu, mtu] if mtu != item.mtu else None
        if mtu != item.mtu:
            remedy = "Raise the partition's MTU in the subnet manager, or lower the one in rdma_ipoib."
            found = f"{mtu}, the most that the fabric allows"
            self.changes.findings.append(finding("rdma.ipoib", "warn", f"MTU of {name}", str(item.mtu), found, remedy))

    def _waits(self, work: str) -> bool:
        jobs = who_is_hurt(Act.RECONFIGURE)
        if jobs:
            remedy = "Run site.yml again when the node is idle."
            self.changes.findings.append(pending("rdma", work, str(jobs), remedy))
        return bool(jobs)

    def _ip(self, name: str, before: str, after: str, *arguments: str) -> None:
        self.changes.note(name, before, after, "reconfigure")
        if not self.changes.check_mode:
            run(["ip", *arguments], 30).check(f"configure {name}")


def _show(name: str) -> tuple[bool, int, set[str]]:
    """Whether it is up, its MTU, and its addresses."""
    shown = json.loads(run(["ip", "-json", "address", "show", "dev", name], 30).check(f"read {name}").stdout)[0]
    addresses = {f"{item['local']}/{item['prefixlen']}" for item in shown["addr_info"] if "local" in item}
    return "UP" in shown["flags"], shown["mtu"], addresses
