"""For each of the lab's faults, the one finding that must lead: its check, and words that name what was broken."""

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import problems

#: On a converged node, in the audit.
DRIFT = {
    "hold-lifted": ("host.holds", "nvidia-container-toolkit"),
    "repository-removed": ("drift.repositories", "sources.list.d"),
    "nccl-replaced": ("nccl.version", "2.28.3"),
    "cuda-off-path": ("drift.cuda", "/etc/profile.d"),
    "fabric-manager-stopped": ("service", "nvidia-fabricmanager"),
    "cdi-stale": ("container.cdi", "570.86.15"),
    "power-limit-lowered": ("drift.gpu_settings", "400"),
    "memlock-file-removed": ("drift.rdma", "limits.d"),
    "opensm-stopped": ("drift.opensm", "opensm@"),
    "pins-removed": ("drift.cuda", "preferences.d"),
    "updates-unguarded": ("drift.package_holds", "unattended-upgrades"),
    "cudnn-removed": ("cudnn.version", "cuDNN"),
    "nccl-conf-edited": ("drift.nccl", "/etc/nccl.conf"),
    "nouveau-unblocked": ("drift.nouveau", "blacklist nouveau"),
    "docker-runtime-removed": ("container.runtime", "docker"),
    "numa-balancing-on": ("drift.tuning", "numa_balancing"),
    "gpu-link-removed": ("drift.gpu_udev", "gpu3"),
    "share-unmounted": ("nfs.mount", "/shared"),
    "export-async": ("drift.nfs_server", "async"),
    "libraries-upgraded": ("driver.loaded", "unattended-upgrade"),
    "driver-upgraded": ("driver.loaded", "unattended-upgrade"),
    "new-kernel-without-module": ("driver.next_boot", "6.8.0-94"),
    "no-headers": ("driver.next_boot", "6.8.0-45"),
    "dpkg-interrupted": ("drift.nvidia_driver", "unfinished"),
    "secure-boot": ("secure_boot", "MOK.der"),
    "runfile-driver": ("driver.runfile", "nvidia-uninstall"),
    "mixed-origins": ("driver.origin", "libnvidia-extra-580"),
    "unsupported-os": ("platform", "18.04"),
    "disk-full": ("host.disk", "/boot"),
    "vfio": ("gpu.vfio", "0000:df:00.0"),
}
#: On a converged node, in verify.yml too.
HEALTH = {
    "ecc-errors": ("gpu.ecc", "GPU 0"),
    "row-remap-pending": ("gpu.remap", "GPU 1"),
    "reset-pending": ("gpu.reset", "GPU 2"),
    "power-brake": ("gpu.slowdown", "GPU 3"),
    "gpu-hot": ("gpu.temperature", "GPU 4"),
    "xid-fatal": ("gpu.xid", "Xid 119"),
    "xid-application": ("gpu.xid", "Xid 43"),
    "sxid-fatal": ("nvswitch.sxid", "SXid 20034"),
    "gpu-narrow-link": ("pcie.width", "GPU 7"),
    "gpu-slow-link": ("pcie.speed", "GPU 0"),
    "adapter-narrow-link": ("pcie.width", "adapter"),
    "nvlink-down": ("nvlink.links", "link 3"),
    "vbios-differs": ("peers.vbios", "96.00.74.00.01"),
    "port-down": ("rdma.state", "mlx5_3"),
    "port-degraded": ("rdma.rate", "mlx5_4"),
    "port-errors": ("rdma.errors", "mlx5_5"),
    "port-flapping": ("rdma.errors", "mlx5_6"),
    "firmware-differs": ("peers.adapter_firmware", "28.39.1002"),
    "numa-unset": ("numa.affinity", "NUMA"),
    "acs-redirect": ("pcie.acs", "redirect"),
    "cudnn-shadowed": ("cudnn.version", "/opt/old-cudnn"),
    "gpu-lost": ("gpu.smi", "DF:00.0"),
    "smi-hang": ("gpu.smi", "timeout"),
    "fabric-stuck": ("fabric.registration", "In Progress"),
    "gpu-off-bus": ("gpu.count", "7"),
    "no-gpu": ("gpu.present", "GPU"),
    "cuda-wrong-result": ("cuda.kernel", "GPU 3"),
    "cuda-hang": ("cuda.kernel", "GPU 1"),
    "cuda-slow-copy": ("cuda.bandwidth", "GPU 5"),
    "slurmd-low-memlock": ("host.memlock", "slurmd"),
    "memlock-low": ("host.memlock", "slurmd"),
    "nfs-server-hangs": ("nfs.mount", "dgx01"),
    "storage-link-down": ("nfs.mount", "dgx01"),
    "no-switch-manager": ("rdma.manager", "mlx5_0"),
    "unreachable": ("unreachable", "unreachable"),
}
#: In fabric.yml, or in site.yml on a bare node.
OF_ANOTHER_RUN = {
    "slow-port": ("fabric.bandwidth", "mlx5_3"),
    "nccl-hang": ("nccl.all_reduce", "did not finish"),
    "nccl-slow": ("nccl.all_reduce", "329.0 GB/s"),
    "nccl-wrong-sum": ("nccl.all_reduce", "wrong sums"),
    "nccl-no-verbs": ("nccl.all_reduce", "sockets"),
    "cuda-folder": ("existing", "/usr/local/cuda"),
    "runfile-toolkit": ("existing", "/usr/local/cuda"),
    "dkms-build-fails": ("error", "failed to build"),
    "docker-rejects-nvidia": ("error", "docker"),
    "next-driver-build-fails": ("upgrade", "pci_resize_resource"),
    "next-driver-computes-wrong": ("upgrade", "elements wrong"),
    "next-kernel-build-fails": ("upgrade", "build"),
}
#: Only in acceptance.yml.
UNDER_LOAD = {
    "stress-slow-gpu": ("acceptance.compute", "GPU 2"),
    "stress-wrong-result": ("stress.products", "GPU 3"),
    "stress-slow-pair": ("acceptance.gpu_copy", "GPU 4"),
    "stress-overheats": ("stress.thermal", "GPU 6"),
    "stress-bad-memory": ("stress.memory", "GPU 7"),
}
LEADS = DRIFT | HEALTH | OF_ANOTHER_RUN | UNDER_LOAD
#: On Enterprise Linux, where one line both pins and holds, and files and kernels have other names.
ON_EL = LEADS | {
    "repository-removed": ("drift.repositories", "yum.repos.d"),
    "pins-removed": ("host.holds", "cuda-"),
    "updates-unguarded": ("drift.package_holds", "automatic.conf"),
    "libraries-upgraded": ("driver.loaded", "580.196.07"),
    "driver-upgraded": ("driver.loaded", "dnf"),
    "new-kernel-without-module": ("driver.next_boot", "6.12.0-124.13.1"),
    "no-headers": ("driver.next_boot", "el9_5"),
    "secure-boot": ("secure_boot", "mok.pub"),
}
#: These break nothing. They set a scene, end one, or interrupt a run that is then finished.
SCENERY = (
    *("gpu-job", "gpu-job-end", "clear", "secure-boot-enrolled", "rdma-renamed", "gpu-minors-move", "gpu-replaced"),
    *("gpu-monitor", "cloud-kernel", "lustre-mounted", "ipoib-2k", "switch-manager", "acs-elsewhere"),
    *("virtual-machine", "forwarding-off-in-a-file", "power-cut-unpacking", "power-cut-configuring"),
    *("automatic-updates", "site-locks", "site-excludes-kernel"),
)


def mismatches(node, faults, leads=LEADS):
    """Empty if the node's report has one cause for each of the faults, with one remedy each, and no other."""
    found = [one for one in problems.of(node["findings"]) if one.lead["status"] != "skip"]
    if "no-headers" in faults:
        # That kernel is also old enough to lack security updates, which is a problem of its own.
        found = [one for one in found if one.lead["check"] != "host.security_updates"]
    wrong = []
    for fault in faults:
        check, words = leads[fault]
        fitting = [one for one in found if one.lead["check"] == check and words in _text(one.lead)]
        if fitting:
            found.remove(fitting[0])
        if not fitting or len({item["remedy"] for item in (*fitting[0].leads, *fitting[0].consequences)}) != 1:
            wrong.append(fault)
    return [*wrong, *(f"{one.lead['check']}: {_text(one.lead)}" for one in found)]


def _text(item):
    return " ".join(item[key] for key in ("subject", "expected", "found"))
