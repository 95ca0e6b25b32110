"""Seeded reports of DGX H100 nodes: mostly healthy, with the faults that a real fleet has."""

import random
from collections import Counter
from typing import get_args

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding, is_bad, pending
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.model import NodeReport, Report, Standing

CREATED = "2026-12-25T12:00:00Z"
WAIVER = {"reason": "The riser is replaced in January's maintenance window.", "expires": "2027-01-31"}
RAILS = (0, 3, 4, 5, 6, 9, 10, 11)
SLOTS = [f"0000:{0x1B + 0x1C * index:02x}:00.0" for index in range(8)]
HEALTHY = {
    "driver.installed": ("installed driver", "580.178.04"),
    "driver.loaded": ("loaded driver", "580.178.04"),
    "driver.next_boot": ("driver after a reboot", "580.178.04"),
    "service": ("nvidia-persistenced", "active"),
    "service.restart": ("services", "none waits for a restart"),
    "cuda.version": ("CUDA", "13.0"),
    "cuda.init": ("CUDA driver API", "8 devices"),
    "cuda.kernel": ("test kernel", "correct on 8 GPUs"),
    "cuda.bandwidth": ("copy bandwidth", "even across 8 GPUs"),
    "cudnn.version": ("cuDNN", "9.14.0"),
    "nccl.version": ("NCCL", "2.28.3"),
    "gpu.smi": ("nvidia-smi", "answers"),
    "gpu.count": ("GPUs", "8"),
    "gpu.model": ("GPU model", "NVIDIA H100 80GB HBM3"),
    "gpu.memory": ("GPU memory", "81559 MiB"),
    "gpu.ecc": ("ECC", "no uncorrected errors"),
    "gpu.remap": ("row remapping", "none pending"),
    "gpu.reset": ("GPU reset", "none needed"),
    "gpu.slowdown": ("slowdown", "none"),
    "gpu.temperature": ("GPU temperature", "under 87 C"),
    "gpu.xid": ("Xid errors", "none since boot"),
    "nvswitch.sxid": ("SXid errors", "none since boot"),
    "nvlink.links": ("NVLink", "18 links a GPU"),
    "nvlink.topology": ("NVLink topology", "NV18 between all GPUs"),
    "fabric.version": ("Fabric Manager", "580.178.04"),
    "fabric.registration": ("fabric registration", "completed"),
    "pcie.width": ("PCIe width", "x16"),
    "pcie.speed": ("PCIe speed", "32 GT/s"),
    "pcie.acs": ("ACS", "off"),
    "numa.affinity": ("NUMA affinity", "each GPU is beside its adapter"),
    "rdma.rails": ("compute ports", "8"),
    "rdma.state": ("port state", "active"),
    "rdma.rate": ("port rate", "400 Gb/s"),
    "rdma.manager": ("subnet manager", "present"),
    "rdma.errors": ("port errors", "none"),
    "rdma.gpudirect": ("GPUDirect RDMA", "dmabuf"),
    "host.cpu": ("CPU cores", "112"),
    "host.memory": ("memory", "2015 GiB"),
    "host.memlock": ("locked memory", "unlimited"),
    "host.holds": ("package holds", "all held"),
    "nfs.mount": ("/data", "mounted"),
    "container.cdi": ("CDI file", "current"),
    "container.runtime": ("containerd", "knows the NVIDIA runtime"),
    "peers": ("peers", "like them"),
    "drift": ("drift", "none"),
}


def _put(node, item):
    replaced = (item["check"], item["check"].partition(".")[0]) if item["check"][:5] in ("peers", "drift") else ()
    kept = [old for old in node["findings"] if old["check"] not in (item["check"], *replaced)]
    node["findings"] = [*kept, item]


def _old_driver(node, rng):
    node["facts"]["driver"] = "580.173.02"
    node["outliers"].append("driver")
    remedy = "Drain the node and run playbooks/upgrade.yml."
    _put(node, finding("driver.loaded", "fail", "loaded driver", "580.178.04", "580.173.02", remedy))
    _put(node, finding("peers.driver", "warn", "driver", "580.178.04, like its peers", "580.173.02", remedy))


def _ecc(node, rng):
    found = f"{rng.randint(2, 40)} uncorrected errors since boot"
    remedy = "Drain the node and reset the GPU. If the errors return, have it replaced."
    _put(node, finding("gpu.ecc", "fail", f"GPU {rng.randrange(8)}", "no uncorrected errors", found, remedy))


def _narrow_slot(node, rng):
    item = finding("pcie.width", "warn", "GPU 5", "x16", "x8", "Reseat the GPU tray.")
    _put(node, {**item, "waiver": {"status": "fail", **WAIVER}})


def _unreachable(node, rng):
    lost = finding("unreachable", "unknown", "unreachable", found="It did not answer.", remedy="Check power and SSH.")
    node.update(findings=[lost], facts={}, peers=None, outliers=[])


def _drift(node, rng):
    remedy = "Run site.yml --tags tuning."
    _put(node, finding("drift.tuning", "fail", "tuning", "vm.swappiness = 1", "vm.swappiness = 60", remedy))


def _reboot(node, rng):
    _put(node, pending("nvidia_driver", "reboot", "3 GPU processes are running", "Run site.yml when it is idle."))


def _dead_mount(node, rng):
    _put(node, finding("nfs.mount", "unknown", "/data", "mounted", "no answer in 15 s", "Check the NFS server."))


def _old_vbios(node, rng):
    node["facts"]["gpus"][2]["vbios"] = "96.00.74.00.01"
    node["outliers"].append("vbios")
    _put(node, finding("peers.vbios", "warn", "VBIOS", "96.00.99.00.01", "96.00.74.00.01", "Update the firmware."))


def _lost_links(node, rng):
    for other in (f"GPU{index}" for index in range(8) if index != 6):
        node["facts"]["topology"]["GPU6"][other] = node["facts"]["topology"][other]["GPU6"] = "NV16"
    node["outliers"].append("topology")
    _put(node, finding("nvlink.links", "fail", "GPU 6", "18 links", "16 links", "Drain the node and reset the GPUs."))


def _busy(node, rng):
    for check in ("cuda.kernel", "cuda.bandwidth"):
        _put(node, finding(check, "skip", HEALTHY[check][0], found="It is busy.", remedy="Run again when it is idle."))


FAULTS = (_old_driver, _unreachable, _narrow_slot, _ecc, _drift, _reboot, _dead_mount, _old_vbios, _lost_links, _busy)


def _link(one, other):
    if one == other:
        return "X"
    if one[:3] == other[:3] == "GPU":
        return "NV18"
    places = [int(name[3:]) if name[:3] == "GPU" else _place(int(name[3:])) for name in (one, other)]
    return "PIX" if places[0] == places[1] else "NODE" if places[0] // 4 == places[1] // 4 else "SYS"


def _place(adapter):
    return RAILS.index(adapter) if adapter in RAILS else 0.5 if adapter < 6 else 4.5


def _facts(rng):
    devices = [*(f"GPU{index}" for index in range(8)), *(f"NIC{index}" for index in range(12))]
    return {
        "os": "Ubuntu 24.04",
        "architecture": "x86_64",
        "kernel": "6.8.0-87-generic",
        "machine": "NVIDIA DGXH100",
        "serial": f"166{rng.randrange(10**10):010}",
        "bios": "1.6.7",
        "cpu_cores": 112,
        "memory_gib": 2015,
        "driver": "580.178.04",
        "cuda": "13.0",
        "cudnn": "9.14.0",
        "nccl": "2.28.3",
        "container_toolkit": "1.18.0",
        "gpu_ids": ["10de:2330"] * 8,
        "gpu_addresses": list(SLOTS),
        "gpus": [
            {
                "index": index,
                "name": "NVIDIA H100 80GB HBM3",
                "pci_address": SLOTS[index],
                "uuid": "GPU-" + "-".join(rng.randbytes(size).hex() for size in (4, 2, 2, 2, 6)),
                "serial": f"165{rng.randrange(10**10):010}",
                "vbios": "96.00.99.00.01",
                "memory_mib": 81559,
                "temperature_c": rng.randint(28, 64),
            }
            for index in range(8)
        ],
        "topology": {one: {other: _link(one, other) for other in devices} for one in devices},
        "adapters": [
            {
                "name": f"mlx5_{index} port 1",
                "pci_address": f"0000:{0x18 + 0x12 * index:02x}:00.0",
                "pci_id": "15b3:1021",
                "board_id": "MT_0000000838" if index in RAILS else "MT_0000000834",
                "guid": f"a088:c203:{rng.randbytes(2).hex()}:{rng.randbytes(2).hex()}",
                "firmware": "28.43.2026",
                "link_layer": "InfiniBand" if index in RAILS else "Ethernet",
                "state": "ACTIVE",
                "rate_gbps": 400.0 if index in RAILS else 200.0,
                "rail": RAILS.index(index) if index in RAILS else None,
            }
            for index in range(12)
        ],
    }


def _standing(findings):
    checks = {item["check"] for item in findings}
    bad = {item["check"].partition(".")[0] for item in findings if is_bad(item)}
    if "unreachable" in checks:
        return "unreachable"
    return "failed" if bad - {"drift"} else "drifted" if bad else "pending" if "pending" in checks else "ok"


def healthy(count, rng=None):
    rng = rng or random.Random(0)
    return [
        {
            "name": f"dgx{number:0{max(2, len(str(count)))}}",
            "findings": [finding(check, "pass", subject, text, text) for check, (subject, text) in HEALTHY.items()],
            "facts": _facts(rng),
            "peers": "8 x 10de:2330",
            "outliers": [],
        }
        for number in range(1, count + 1)
    ]


def nodes(count: int, seed: int = 0) -> list[NodeReport]:
    """Each fault appears once as far as there is room, and then on one node in twelve."""
    rng = random.Random(seed)
    fleet = healthy(count, rng)
    for position, node in enumerate(rng.sample(fleet, max(count // 12, min(len(FAULTS), count * 3 // 4)))):
        FAULTS[position % len(FAULTS)](node, rng)
    return [{**node, "standing": _standing(node["findings"])} for node in fleet]


def _rails(rng, is_slow):
    figures = [
        {
            "rail": rail,
            "port": f"mlx5_{adapter} port 1",
            "send_gbps": round(rng.uniform(384, 396), 2),
            "receive_gbps": round(rng.uniform(384, 396), 2),
            "floor_gbps": 360.0,
        }
        for rail, adapter in enumerate(RAILS)
    ]
    if is_slow:
        rng.choice(figures).update(send_gbps=196.4, receive_gbps=None)
    return {"measured": "2026-12-23T02:10:00Z", "figures": figures}


def _copies(rng, is_slow):
    figures = [
        {
            "gpu": gpu,
            "host_to_device_gbytes_per_s": round(rng.uniform(53, 55.6) / (1 + (is_slow and gpu == 5)), 2),
            "device_to_host_gbytes_per_s": round(rng.uniform(52, 55.2) / (1 + (is_slow and gpu == 5)), 2),
            "device_to_device_gbytes_per_s": round(rng.uniform(2560, 2640), 2),
        }
        for gpu in range(8)
    ]
    return {"measured": CREATED, "figures": figures}


def report(count: int, seed: int = 0) -> Report:
    rng = random.Random(seed)
    fleet = nodes(count, seed)
    answered = [node["name"] for node in fleet if node["facts"]]
    waived = [node["name"] for node in fleet if any("waiver" in item for item in node["findings"])]
    standings = Counter(node["standing"] for node in fleet)
    spare = {"subject": None, "hosts": []}
    return {
        "format": 1,
        "created": CREATED,
        "playbook": "audit",
        "cluster": "aurora-h100",
        "note": None,
        "left_out": [],
        "counts": {standing: standings[standing] for standing in get_args(Standing)},
        "nodes": fleet,
        "waivers": [
            {"check": "pcie.width", "subject": "GPU 5", "state": "active", "hosts": waived, **WAIVER},
            {"check": "gpu.ecc", "reason": "A return is open.", "expires": "2026-11-30", "state": "expired", **spare},
            {"check": "pcie.acs", "reason": "Needed for VMs.", "expires": "2027-06-30", "state": "unused", **spare},
        ],
        "bandwidth": {
            "rails": {name: _rails(rng, position % 50 == 1) for position, name in enumerate(answered)},
            "copies": {name: _copies(rng, name in waived) for name in answered},
        },
    }


def report_of(*findings) -> Report:
    """One node, dgx01, with these findings alone."""
    whole = report(1)
    whole["nodes"][0].update(findings=list(findings), standing=_standing(findings))
    return {**whole, "counts": {_standing(findings): 1}, "waivers": []}
