"""The part of nvidia-smi that changes GPUs, on a state that the caller keeps. The words are nvidia-smi 535's.

Like the real one it exits with 0 after most refusals, and after a change of MIG mode that stays pending.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from . import hardware, machine

DEPRECATED = "[Requested functionality has been deprecated]"
WARNING = "Treating as warning and moving on.\n"
MODES = {"DEFAULT": "Default", "PROHIBITED": "Prohibited", "EXCLUSIVE_PROCESS": "Exclusive_Process"}
FLAGS = ("-pm", "-pl", "-c", "-lgc", "-rgc", "-lmc", "-rmc", "-ac", "-rac", "-mig")
#: Lowest power limit, memory clocks, lowest and highest graphics clock, compute capability.
LIMITS = {
    hardware.H100.device: (200, (2619, 1593), 345, 1980, "9.0"),
    hardware.A100.device: (100, (1593,), 210, 1410, "8.0"),
    hardware.B200.device: (200, (3996, 3402), 120, 1965, "10.0"),
    hardware.GB200.device: (200, (3996,), 120, 2062, "10.0"),
    hardware.GB10.device: (0, (), 208, 3003, "12.1"),
    hardware.RTX5090.device: (400, (14001, 405), 180, 3090, "12.0"),
    hardware.V100.device: (100, (877,), 135, 1380, "7.0"),
    hardware.T4.device: (60, (5001, 405), 300, 1590, "7.5"),
}
#: By profile ID: compute slices, memory slices, the most instances, and where one may start.
PROFILES = {
    19: (1, 1, 7, (0, 1, 2, 3, 4, 5, 6)),
    20: (1, 1, 1, (0, 1, 2, 3, 4, 5, 6)),
    15: (1, 2, 4, (0, 2, 4, 6)),
    14: (2, 2, 3, (0, 2, 4)),
    9: (3, 4, 2, (0, 4)),
    5: (4, 4, 1, (0,)),
    0: (7, 8, 1, (0,)),
}
SIZES_GB = {hardware.B200.device: (23, 45, 90, 180), hardware.GB200.device: (23, 47, 93, 186)}

Answer = tuple[int, str]


def has_mig(model: hardware.Gpu) -> bool:
    return bool(model.links)


def bus_id(address: str) -> str:
    return f"0000{address.upper()}"


def _enabled(flag: object) -> str:
    return "Enabled" if flag else "Disabled"


@dataclass
class Controls:
    model: hardware.Gpu
    release: str
    uuids: dict[str, str]
    #: By PCI address. It lasts until the driver is unloaded.
    state: dict[str, dict[str, Any]] = field(default_factory=dict)
    persistence: bool = True
    #: Whether some program has the GPU open, and whether a job runs on it.
    has_client: Callable[[str], bool] = lambda _address: False
    has_job: Callable[[str], bool] = lambda _address: False
    serial: Callable[[str], str] = lambda _address: "[N/A]"

    def __post_init__(self) -> None:
        self.lowest_w, self.memory, self.slowest, self.fastest, self.capability = LIMITS[self.model.device]
        self.has_application_clocks = int(self.release[:3]) < 590 and "GeForce" not in self.model.name and self.memory

    def of(self, address: str) -> dict[str, Any]:
        return self.state.setdefault(address, {})

    def instances(self, address: str) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = self.of(address).setdefault("instances", [])
        return found

    def profile_name(self, number: int) -> str:
        compute, memory = PROFILES[number][:2]
        sizes = SIZES_GB.get(self.model.device, (10, 20, 40, 80))
        return f"{compute}g.{sizes[(1, 2, 4, 8).index(memory)]}gb{'+me' * (number == 20)}"

    def properties(self, address: str) -> dict[str, str]:
        gpu, watts = self.of(address), self.model.power_w
        found = {"index": str(list(self.uuids).index(address)), "name": self.model.name, "uuid": self.uuids[address]}
        found |= {"count": str(len(self.uuids)), "driver_version": self.release, "pci.bus_id": bus_id(address)}
        found |= {"serial": self.serial(address)}
        found |= {"persistence_mode": _enabled(gpu.get("persistence", self.persistence))}
        found |= {"compute_mode": gpu.get("compute_mode", "Default"), "compute_cap": self.capability}
        limits = {"limit": gpu.get("watts", watts), "default_limit": watts, "max_limit": watts}
        for name, value in {**limits, "min_limit": self.lowest_w}.items():
            found[f"power.{name}"] = f"{value:.2f} W" if watts else "[N/A]"
        usual = [max(self.memory, default=0), self.fastest]
        absent = DEPRECATED if int(self.release[:3]) >= 590 else "[N/A]"
        for place, clock in enumerate(("memory", "graphics")):
            found[f"clocks.max.{clock}"] = f"{usual[place]} MHz" if usual[place] else "[N/A]"
            for kind, pair in (("applications", gpu.get("applications", usual)), ("default_applications", usual)):
                found[f"clocks.{kind}.{clock}"] = f"{pair[place]} MHz" if self.has_application_clocks else absent
        low, high = gpu.get("-lgc", (self.slowest, self.fastest))
        found["clocks.current.graphics"] = f"{high if self.has_job(address) else max(low, self.slowest)} MHz"
        for name, key in (("current", "mig"), ("pending", "mig_pending")):
            found[f"mig.mode.{name}"] = _enabled(gpu.get(key)) if has_mig(self.model) else "[N/A]"
        return found

    def chosen(self, arguments: list[str]) -> list[str]:
        names = machine.option(arguments, "-i", "--id").lower().split(",")
        return [
            address
            for index, (address, uuid) in enumerate(self.uuids.items())
            if names == [""] or {str(index), address, bus_id(address).lower(), uuid.lower()}.intersection(names)
        ]

    def run(self, arguments: list[str]) -> Answer | None:
        """None for a call that is not of this part."""
        gpus, flags = self.chosen(arguments), [word for word in arguments if word in FLAGS]
        fields = machine.option(arguments, "--query-gpu", "--query-supported-clocks")
        if not (fields or flags or arguments[:1] == ["mig"]):
            return None
        if not gpus:
            return 6, "No devices were found\n"
        if fields:
            return self._query(arguments, fields.split(","), gpus)
        if arguments[0] == "mig":
            return self._mig(arguments, gpus)
        if len(flags) > 1:
            return 2, "Only one device modification may be done at a time.\n"
        text = ""
        for address in gpus:
            status, said = self._set(address, flags[0], machine.option(arguments, flags[0]))
            text += said
            if status:
                return status, text + "Terminating early due to previous errors.\n"
        return 0, text + "All done.\n"

    def _query(self, arguments: list[str], fields: list[str], gpus: list[str]) -> Answer:
        rows = [self.properties(address) for address in gpus]
        if machine.option(arguments, "--query-supported-clocks"):
            graphics = range(self.fastest, self.slowest - 1, -15)
            rows = [{"memory": f"{one} MHz", "graphics": f"{other} MHz"} for one in self.memory for other in graphics]
            rows = rows or [{"memory": "[N/A]", "graphics": "[N/A]"}]
        if unknown := [name for name in fields if name not in rows[0]]:
            return 2, f'Field "{unknown[0]}" is not a valid field to query.\n\n'
        style = machine.option(arguments, "--format")
        lines = [", ".join(row[name] for name in fields) + "\n" for row in rows]
        text = "".join(lines if "noheader" in style else [", ".join(fields) + "\n", *lines])
        return 0, text.replace(" MHz", "").replace(" W", "") if "nounits" in style else text

    def _set(self, address: str, flag: str, value: str) -> Answer:
        gpu, name = self.of(address), bus_id(address)
        if flag == "-pm":
            gpu["persistence"] = value in ("1", "ENABLED")
            return 0, f"{_enabled(gpu['persistence'])} persistence mode for GPU {name}.\n"
        if flag == "-pl":
            return self._power_limit(gpu, name, float(value))
        if flag == "-c":
            mode = {"0": "DEFAULT", "2": "PROHIBITED", "3": "EXCLUSIVE_PROCESS"}.get(value, value)
            if gpu.get("mig"):
                return 0, f"Setting compute mode to {mode} is not supported on a MIG-enabled device.\n{WARNING}"
            gpu["compute_mode"] = MODES[mode]
            return 0, f"Set compute mode to {mode} for GPU {name}.\n"
        if flag == "-mig":
            return self._mig_mode(address, value in ("1", "ENABLED"))
        return self._clocks(gpu, name, flag, [int(word) for word in value.split(",") if word.isdigit()])

    def _power_limit(self, gpu: dict[str, Any], name: str, watts: float) -> Answer:
        if not self.model.power_w:
            return 0, f"Changing power management limit is not supported for GPU: {name}.\n{WARNING}"
        if not self.lowest_w <= watts <= self.model.power_w:
            bounds = f"between {self.lowest_w:.2f} W and {self.model.power_w:.2f} W"
            return 2, f"Provided power limit {watts:.2f} W is not a valid power limit which should be {bounds}\n"
        before, gpu["watts"] = gpu.get("watts", self.model.power_w), watts
        return 0, f"Power limit for GPU {name} was set to {watts:.2f} W from {before:.2f} W.\n"

    def _clocks(self, gpu: dict[str, Any], name: str, flag: str, pair: list[int]) -> Answer:
        if flag in ("-ac", "-rac") and not self.has_application_clocks:
            return 0, f"Setting applications clocks is not supported for GPU {name}.\n{WARNING}"
        if flag in ("-lmc", "-rmc") and self.capability in ("9.0", "10.0"):
            return 0, "This option is not supported. Please use --lock-memory-clocks-deferred instead.\n"
        if flag.startswith("-r"):
            gpu.pop("applications" if flag == "-rac" else flag.replace("r", "l"), None)
            return 0, ""
        if flag == "-ac":
            words = f'"(MEM {pair[0]}, SM {pair[1]})"'
            if pair[0] not in self.memory or pair[1] not in range(self.fastest, self.slowest - 1, -15):
                return 0, f"Specified clock combination {words} is not supported for GPU {name}.\n{WARNING}"
            gpu["applications"] = pair
            return 0, f"Applications clocks set to {words} for GPU {name}\n"
        gpu[flag] = [pair[0], pair[-1]]
        title, short = ("GPU", "gpu") if flag == "-lgc" else ("Memory", "mem")
        return 0, f'{title} clocks set to "({short}ClkMin {pair[0]}, {short}ClkMax {pair[-1]})" for GPU {name}\n'

    def _mig_mode(self, address: str, on: bool) -> Answer:
        gpu, name, verb = self.of(address), bus_id(address), "enable" if on else "disable"
        if not has_mig(self.model):
            return 0, f"Unable to {verb} MIG Mode for GPU {name}: Not Supported\n{WARNING}"
        if self.instances(address) and not on:
            return 19, f"Unable to {verb} MIG Mode for GPU {name}: In use by another client\n"
        gpu["mig_pending"] = on
        if self.model.architecture == "Ampere" and bool(gpu.get("mig")) != on:
            if self.has_client(address):
                return 0, (
                    f"Warning: MIG mode is in pending {verb} state for GPU {name}:In use by another client\n"
                    f"{name} is currently being used by one or more other processes.\n"
                )
            # The reset takes the settings with it.
            for key in set(gpu) - {"mig_pending", "persistence"}:
                del gpu[key]
        gpu["mig"] = on
        return 0, f"{_enabled(on)} MIG Mode for GPU {name}\n"

    def _mig(self, arguments: list[str], gpus: list[str]) -> Answer:
        gpus = [address for address in gpus if self.of(address).get("mig")]
        if not gpus:
            return 6, f"No MIG-{'enabled' if has_mig(self.model) else 'supported'} devices found.\n"
        indices = {address: list(self.uuids).index(address) for address in gpus}
        if "-lgipp" in arguments:
            return 0, "".join(
                f"GPU {index:2} Profile ID {number:2} Placement{'s' if len(starts) > 1 else ' '}: "
                f"{{{','.join(map(str, starts))}}}:{size}\n"
                for index in indices.values()
                for number, (_compute, size, _most, starts) in PROFILES.items()
            )
        if "-cgi" in arguments:
            return self._create(gpus, machine.option(arguments, "-cgi").split(","), "-C" in arguments)
        if "-dci" in arguments or "-dgi" in arguments:
            return self._destroy(gpus, "-dci" in arguments)
        return self._table(arguments, indices)

    def _table(self, arguments: list[str], indices: dict[str, int]) -> Answer:
        present = [(index, item) for address, index in indices.items() for item in self.instances(address)]
        if "-lgip" in arguments:
            title = "GPU instance profiles"
            rows = [
                f"{index:3}  MIG {self.profile_name(number):<14}{number:3}     {most}/{most}        9.75       No"
                for index in indices.values()
                for number, (_compute, _size, most, _starts) in PROFILES.items()
            ]
        elif "-lgi" in arguments:
            title = "GPU instances"
            rows = [
                f"{index:3}  MIG {self.profile_name(item['profile']):<14}{item['profile']:5}{item['id']:9}"
                f"{item['start']:11}:{PROFILES[item['profile']][1]}"
                for index, item in present
            ]
        elif "-lci" in arguments:
            title = "Compute instances"
            rows = [
                f"{index:3}{item['id']:7}       MIG {name:<17}0{number:10}          0:1"
                for index, item in present
                for number, name in enumerate(item["compute"])
            ]
        else:
            return 2, "Invalid combination of input arguments. Please run 'nvidia-smi mig -h' for help.\n"
        if not rows:
            return 6, f"No {title.replace('Compute', 'compute')} found: Not Found\n"
        rule = f"+{'-' * 79}+\n"
        return 0, f"{rule}| {title + ':':<78}|\n|{'=' * 79}|\n" + "".join(f"| {row:<78}|\n{rule}" for row in rows)

    def _create(self, gpus: list[str], specifiers: list[str], with_compute: bool) -> Answer:
        """Without a place it takes the first that is free, whatever is still to come."""
        text = ""
        for address, specifier in ((address, specifier) for address in gpus for specifier in specifiers):
            wanted, _colon, place = specifier.partition(":")
            number = next((key for key in PROFILES if wanted in (str(key), self.profile_name(key))), None)
            start = None if number is None else self._free_start(address, number, place)
            if number is None or start is None:
                why = "Invalid Argument" if number is None else "Insufficient Resources"
                text += f"Unable to create a GPU instance on GPU  0 using profile {specifier}: {why}\n"
                return 255, f"{text}Failed to create GPU instances: {why}\n"
            size, name = PROFILES[number][1], self.profile_name(number)
            item = {"profile": number, "start": start, "id": 8 // size - 1 + start // size}
            self.instances(address).append({**item, "compute": [name.removesuffix("+me")] * with_compute})
            text += f"Successfully created GPU instance ID {item['id']:2} using profile MIG {name} (ID {number:2})\n"
        return 0, text

    def _free_start(self, address: str, number: int, place: str) -> int | None:
        present, (compute, size, most, starts) = self.instances(address), PROFILES[number]
        taken = {item["start"] + part for item in present for part in range(PROFILES[item["profile"]][1])}
        if compute + sum(PROFILES[item["profile"]][0] for item in present) > 7:
            return None
        if sum(item["profile"] == number for item in present) >= most:
            return None
        free = (start for start in starts if taken.isdisjoint(range(start, start + size)))
        return next((start for start in free if place in ("", str(start))), None)

    def _destroy(self, gpus: list[str], compute: bool) -> Answer:
        kind = "compute" if compute else "GPU"
        present = [(address, item) for address in gpus for item in self.instances(address)]
        present = [(address, item) for address, item in present if item["compute"] or not compute]
        if not present:
            return 6, f"No {kind} instances found: Not Found\n"
        for address, item in present:
            if self.has_job(address) or (item["compute"] and not compute):
                return 19, f"Failed to destroy {kind} instances: In use by another client\n"
            if compute:
                item["compute"] = []
            else:
                self.instances(address).remove(item)
        return 0, f"Successfully destroyed {kind} instance\n" * len(present)
