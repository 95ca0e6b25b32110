"""nvidia-smi. Its document is a real H100's, with the simulated board's values put in."""

import os
import re
import time
from pathlib import Path

from . import daemons, gpu_controls, gpu_readings, gpu_state, hardware, machine, modules

NATIVE_CUDA = {570: "12.8", 580: "13.0", 595: "13.2", 615: "13.4", 620: "13.5"}
LEGEND = """
Legend:

  X    = Self
  SYS  = Connection traversing PCIe as well as the SMP interconnect between NUMA nodes (e.g., QPI/UPI)
  NODE = Connection traversing PCIe as well as the interconnect between PCIe Host Bridges within a NUMA node
  PHB  = Connection traversing PCIe as well as a PCIe Host Bridge (typically the CPU)
  PXB  = Connection traversing multiple PCIe bridges (without traversing the PCIe Host Bridge)
  PIX  = Connection traversing at most a single PCIe bridge
  NV#  = Connection traversing a bonded set of # NVLinks"""


def trouble() -> tuple[str, int]:
    """Why NVML cannot be used, with nvidia-smi's exit status."""
    library, driver = machine.library_version("libnvidia-ml"), machine.loaded_driver()
    if not library:
        return (
            "NVIDIA-SMI couldn't find libnvidia-ml.so library in your system. Please make sure that the NVIDIA Display "
            "Driver is properly installed and present in your system.\nPlease also try adding directory that contains "
            "libnvidia-ml.so to your system PATH."
        ), 12
    if not driver:
        return (
            "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. "
            "Make sure that the latest NVIDIA driver is installed and running.\n"
        ), 9
    if library != driver:
        return (
            "Failed to initialize NVML: Driver/library version mismatch\n"
            f"NVML library version: {library.rpartition('.')[0]}",
            18,
        )
    while machine.has_fault("smi-hang"):
        time.sleep(1)
    if not modules.usable_gpus():
        return "No devices were found", 6
    if machine.has_fault("gpu-lost"):
        address = modules.usable_gpus()[-1].upper()
        return (
            f"Unable to determine the device handle for GPU{address}: GPU is lost.  "
            "Reboot the system to recover this GPU\n",
            15,
        )
    return "", 0


def main(arguments: list[str]) -> int:
    message, status = trouble()
    # The others can still be asked for one by one.
    if status == 15 and modules.usable_gpus()[-1] not in gpu_state.load().chosen(arguments):
        status = 0
    if status:
        print(message)
        return status
    board, gpus = machine.board(), modules.usable_gpus()
    controls = gpu_state.load()
    controls.serial = lambda address: str(gpu_readings.values(address)["serial"]).replace("N/A", "[N/A]")
    titles = [f"GPU {index}: {board.gpu.name} (UUID: {uuid})" for index, uuid in enumerate(controls.uuids.values())]
    if set(arguments) == {"-q", "-x"}:
        print(_document(board, controls), end="")
    elif arguments in (["-q"], ["--query"]):
        print(_log(controls))
    elif arguments == ["topo", "-m"]:
        print(_topology(board, gpus))
    elif arguments in (["nvlink", "-s"], ["nvlink", "--status"]):
        for title, address in zip(titles, gpus, strict=True):
            print(title, *_links(board.gpu, controls, address), sep="\n")
    elif arguments in (["nvlink", "-e"], ["nvlink", "--errorcounters"]):
        counters = [(link, name) for link in range(board.gpu.links) for name in ("Replay", "Recovery", "CRC")]
        for title in titles:
            print(title, *(f"\t Link {link}: {name} Errors: 0" for link, name in counters), sep="\n")
    elif answer := controls.run(arguments):
        if any(word in gpu_controls.FLAGS or word in ("-cgi", "-dci", "-dgi") for word in arguments):
            if os.geteuid():
                print("Insufficient Permissions")
                return 4
            gpu_state.save(controls)
        print(answer[1], end="")
        return answer[0]
    elif arguments == ["-L"]:
        for title, address in zip(titles, gpus, strict=True):
            print(title)
            for index, (name, uuid, _minors) in enumerate(gpu_state.mig_devices(controls, address)):
                print(f"  MIG {name:<11} Device {index:2}: (UUID: {uuid})")
    elif not arguments:
        print(f"NVIDIA-SMI {machine.loaded_driver()} (the lab's stand-in; these GPUs are simulated)", *titles, sep="\n")
    else:
        print(f"ERROR: Option {arguments[0]} is not recognized. Please run 'nvidia-smi -h'.\n")
        return 2
    return 0


def _log(controls: gpu_controls.Controls) -> str:
    """A few of the real lines."""
    lines = ["", "==============NVSMI LOG==============", "", f"{'Driver Version':<42}: {controls.release}"]
    for address, uuid in controls.uuids.items():
        serial = controls.serial(address).strip("[]")
        fields = {"Product Name": controls.model.name, "Serial Number": serial, "GPU UUID": uuid}
        lines += [f"GPU {gpu_controls.bus_id(address)}", *(f"    {key:<38}: {text}" for key, text in fields.items())]
    return "\n".join(lines)


def _links(gpu: hardware.Gpu, controls: gpu_controls.Controls, address: str) -> list[str]:
    if not gpu.links:
        return ["Device does not have or support Nvlink"]
    if controls.properties(address)["mig.mode.current"] == "Enabled":
        return ["Nvlink queries are not supported for Devices in MIG mode"]
    dead = gpu_readings.DEAD_LINK if gpu_readings.suffers(address, "nvlink-down") else None
    return [
        f"\t Link {link}: {'<inactive>' if link == dead else f'{gpu.link_speed} GB/s'}" for link in range(gpu.links)
    ]


def _put(text: str, values: dict[str, object]) -> str:
    for tag, value in values.items():
        text = re.sub(f"(?s)<{tag}>.*?</{tag}>", f"<{tag}>{value}</{tag}>", text, count=1)
    return text


def _fabric(board: hardware.Board) -> dict[str, object]:
    # Before Hopper a GPU does not register with the fabric, so an A100 shows nothing even without Fabric Manager.
    if not board.fabric or board.gpu is hardware.A100:
        return {}
    if machine.has_fault("fabric-stuck") or not (board.fabric == "rack" or daemons.is_running("nv-fabricmanager")):
        return {"state": "In Progress"}
    return {
        "state": "Completed",
        "status": "Success",
        "cliqueId": 0,
        "summary": "Healthy" if board.gpu.architecture == "Blackwell" else "N/A",
        "clusterUuid": "00000000-0000-0000-0000-000000000000",
    }


def _processes(minor: int) -> str:
    pid = machine.read(machine.RUN / "pids/train")
    if minor or not daemons.is_running("train"):
        return "\n\t\t"
    values = {"gpu_instance_id": "N/A", "compute_instance_id": "N/A", "pid": pid, "type": "C"}
    values |= {"process_name": "/usr/local/bin/train", "used_memory": "1024 MiB"}
    rows = "".join(f"\t\t\t\t<{tag}>{value}</{tag}>\n" for tag, value in values.items())
    return f"\n\t\t\t<process_info>\n{rows}\t\t\t</process_info>\n\t\t"


def _mig_devices(controls: gpu_controls.Controls, address: str) -> str:
    pairs = [(item["id"], number) for item in controls.instances(address) for number in range(len(item["compute"]))]
    rows = "".join(
        f"\n\t\t\t<mig_device>\n\t\t\t\t<index>{index}</index>\n\t\t\t\t<gpu_instance_id>{outer}</gpu_instance_id>"
        f"\n\t\t\t\t<compute_instance_id>{inner}</compute_instance_id>\n\t\t\t</mig_device>"
        for index, (outer, inner) in enumerate(pairs)
    )
    return (rows or "\n\t\t\tNone") + "\n\t\t"


def _settings(controls: gpu_controls.Controls, address: str) -> dict[str, object]:
    known = {name: value.strip("[]") for name, value in controls.properties(address).items()}
    found: dict[str, object] = {name: known[name] for name in ("uuid", "persistence_mode", "compute_mode")}
    found |= {f"{kind}_power_limit": known["power.limit"] for kind in ("current", "requested")}
    found |= {f"{kind}_power_limit": known[f"power.{kind}_limit"] for kind in ("default", "min", "max")}
    found |= {f"{kind}_mig": known[f"mig.mode.{kind}"] for kind in ("current", "pending")}
    for kind in ("applications", "default_applications"):
        found[f"{kind}_clocks"] = (
            f"\n\t\t\t<graphics_clock>{known[f'clocks.{kind}.graphics']}</graphics_clock>"
            f"\n\t\t\t<mem_clock>{known[f'clocks.{kind}.memory']}</mem_clock>\n\t\t"
        )
    return {**found, "mig_devices": _mig_devices(controls, address)}


def _document(board: hardware.Board, controls: gpu_controls.Controls) -> str:
    gpus = list(controls.uuids)
    head, template, tail = re.split(r"(?s)(\t<gpu id.*</gpu>\n)", Path(__file__).with_name("h100-q-x.xml").read_text())
    driver, gpu = machine.loaded_driver(), board.gpu
    cuda = NATIVE_CUDA[machine.version_key(driver)[0]]
    text = _put(
        head, {"timestamp": time.ctime(), "driver_version": driver, "cuda_version": cuda, "attached_gpus": len(gpus)}
    )
    shared: dict[str, object] = {"product_name": gpu.name, "product_architecture": gpu.architecture, **_fabric(board)}
    shared |= {"gsp_firmware_version": driver, "virtualization_mode": "None"}
    shared |= {"pci_device": "00", "pci_device_id": f"{gpu.device.upper()}10DE"}
    for tag, mib in (("total", gpu.memory_mib), ("reserved", 480), ("used", 0), ("free", gpu.memory_mib - 480)):
        shared[tag] = f"{mib} MiB" if gpu.memory_mib else "N/A"
    template = _put(template, shared)
    for address in gpus:
        own = {
            **_settings(controls, address),
            **gpu_readings.values(address),
            "minor_number": gpu_state.minor(address),
            "pci_bus": address[5:7].upper(),
            "processes": _processes(gpu_state.minor(address)),
        }
        text += _put(template.replace("00000000:00:06.0", f"0000{address.upper()}"), own) + "\n"
    return text + tail


def _topology(board: hardware.Board, gpus: list[str]) -> str:
    nics = sorted((path.name for path in Path("/sys/class/infiniband").glob("*")), key=machine.version_key)
    names = [*(f"GPU{index}" for index in range(len(gpus))), *(f"NIC{index}" for index in range(len(nics)))]
    lines = ["\t\x1b[4m" + "\t".join([*names, "CPU Affinity", "NUMA Affinity", "GPU NUMA ID"]) + "\x1b[0m"]
    up = {
        f"GPU{index}": board.gpu.links - gpu_readings.suffers(address, "nvlink-down")
        for index, address in enumerate(gpus)
    }
    for row in names:
        bonded = {column: min(up.get(row, 0), up.get(column, 0)) for column in names}
        cells = [" X " if column == row else f"NV{links}" if links > 0 else "SYS" for column, links in bonded.items()]
        lines.append("\t".join([row, *cells, *(["0-55", "0", "", "N/A"] if row[0] == "G" else ["", "", "", ""])]))
    lines.append(LEGEND)
    if nics:
        lines += ["\nNIC Legend:\n", *(f"  NIC{index}: {name}" for index, name in enumerate(nics)), ""]
    return "\n".join(lines)
