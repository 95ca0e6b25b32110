"""Configures an existing Apache Spark in standalone mode, so that each executor gets a GPU of its own."""

from __future__ import annotations

import os
import re
import time
from dataclasses import dataclass, field
from typing import Any, Collection, Mapping, Sequence

from .._core import blocks, state
from .._core.errors import GpufleetError
from .._core.files import HEADER, Changes, peek
from .._core.findings import pending
from .._core.runner import run
from .._probes import processes
from .._probes.nvidia_smi.values import pci_addresses

_SCRIPT = "gpufleet-gpus.sh"
_WORKER = "org.apache.spark.deploy.worker.Worker"
#: The GPUs do not depend on these, so the site's own value is kept.
_PREFERENCES = {
    "spark.dynamicAllocation.enabled": False,
    "spark.shuffle.service.enabled": True,
    "spark.io.compression.codec": "lz4",
}
#: Spark's own example prints an empty list, and succeeds, when nvidia-smi fails.
_DISCOVERY = r"""#!/bin/sh
# {header}
set -eu
listing=$(timeout 60 nvidia-smi --query-gpu=index,pci.bus_id --format=csv,noheader)
printf '%s\n' "$listing" | awk -F', *' -v ignored='{ignored}' '
    $1 ~ /^[0-9]+$/ && !index(ignored, " " tolower(substr($2, length($2) - 11)) " ") {{
        list = list comma "\"" $1 "\""
        comma = ","
    }}
    END {{ if (list == "") exit 1; print "{{\"name\":\"gpu\",\"addresses\":[" list "]}}" }}'
"""


@dataclass(frozen=True)
class Settings:
    conf_dir: str
    gpus: int
    tasks_per_gpu: int = 1
    executor_cores: int | None = None
    ignored_gpus: Sequence[str] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    state: str = "present"
    #: Whether this is the node's only Spark, so that the settings leave the folder of an earlier such call.
    exclusive: bool = False


def properties(wanted: Settings, cores: int, site_keys: Collection[str] = ()) -> dict[str, str]:
    """`site_keys` are the keys that the site's own lines set."""
    # Unless it has a number of cores, a worker starts one executor with all of them, and with one GPU.
    executor_cores = wanted.executor_cores or max(cores // max(wanted.gpus, 1), 1)
    if min(wanted.gpus, wanted.tasks_per_gpu) < 1 or wanted.tasks_per_gpu > executor_cores:
        raise GpufleetError(
            f"{wanted.gpus} GPUs with {executor_cores} cores each cannot run {wanted.tasks_per_gpu} tasks each.",
            "Set the tasks per GPU to at least 1, and at most the cores of an executor.",
        )
    script = os.path.join(wanted.conf_dir, _SCRIPT)
    ours = {
        "spark.worker.resource.gpu.amount": wanted.gpus,
        "spark.worker.resource.gpu.discoveryScript": script,
        "spark.executor.resource.gpu.amount": 1,
        "spark.executor.cores": executor_cores,
        # Rounded down, since Spark runs floor(1 / amount) tasks on a GPU.
        "spark.task.resource.gpu.amount": f"{10**6 // wanted.tasks_per_gpu / 10**6:g}",
        "spark.task.cpus": executor_cores // wanted.tasks_per_gpu,
        # An address is nvidia-smi's index, and only in this order is it CUDA's too.
        "spark.executorEnv.CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        **{key: value for key, value in _PREFERENCES.items() if key not in site_keys},
        **wanted.settings,
    }
    return {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in ours.items()
        if value is not None
    }


def line(key: str, value: str) -> str:
    """As java.util.Properties reads it."""
    if not re.fullmatch(r"spark\.[\w.-]+", key, re.ASCII):
        raise GpufleetError(f"{key!r} is not a Spark setting.", "Their names start with spark.")
    return f"{key} " + re.sub(r"\\|^[=: ]|[\x00-\x1f]", lambda found: f"\\u{ord(found[0]):04x}", value)


def converge(wanted: Settings, changes: Changes) -> None:
    earlier = state.load("spark").get("conf_dir")
    if os.path.isdir(wanted.conf_dir):
        _write(wanted, changes)
    elif wanted.state == "present":
        raise GpufleetError(f"{wanted.conf_dir} is not a folder.", "Install Spark first, or set spark_gpu_conf_dir.")
    if not wanted.exclusive:
        return
    if earlier and os.path.isdir(earlier) and os.path.realpath(earlier) != os.path.realpath(wanted.conf_dir):
        _write(Settings(earlier, 0, state="absent"), changes)
    folder = wanted.conf_dir if wanted.state == "present" else None
    if folder != earlier and not changes.check_mode:
        state.save("spark", {**state.load("spark"), "conf_dir": folder})


def refuse_links(folder: str) -> None:
    for path in (f"{folder}/{name}" for name in (_SCRIPT, "spark-defaults.conf")):
        # The folder is often the Spark user's, who could have root write to any file.
        if os.path.islink(path) and (path.endswith(_SCRIPT) or os.lstat(path).st_uid not in (0, os.geteuid())):
            raise GpufleetError(
                f"{path} is a link.", "Put a file in its place, or set spark_gpu_conf_dir to where it leads."
            )


def _write(wanted: Settings, changes: Changes) -> None:
    folder = wanted.conf_dir
    refuse_links(folder)
    lines, script, was = [], None, peek(f"{folder}/spark-defaults.conf")
    if wanted.state == "present":
        _refuse_several_workers(f"{folder}/spark-env.sh")
        site_keys = re.findall(
            r"(?m)^[ \t]*(spark\.[\w.-]+)", blocks.sites_part(f"{folder}/spark-defaults.conf", f"{was}\n")
        )
        lines = [line(*pair) for pair in properties(wanted, os.cpu_count() or 1, site_keys).items()]
        ignored = " ".join(address[-12:] for address in pci_addresses(wanted.ignored_gpus))
        script = _DISCOVERY.format(header=HEADER, ignored=f" {ignored} ")
    needs_restart = changes.file(f"{folder}/{_SCRIPT}", script, 0o755)
    # At the end, because Spark keeps the last value that it reads.
    blocks.keep(f"{folder}/spark-defaults.conf", lines, at_top=False, changes=changes)
    needs_restart |= any(
        item not in was.splitlines() for item in lines if item.startswith(("spark.worker.", "spark.shuffle."))
    )
    if needs_restart and not changes.check_mode:
        state.save("spark", {**state.load("spark"), "changed": time.time()})
    stale = _worker_started_before(state.load("spark").get("changed", 0))
    if stale:
        remedy = "Restart it when it runs no application. The collection never restarts it."
        changes.findings.append(pending("spark_gpu", "restart Spark's worker", f"{stale} has the old settings", remedy))


def _refuse_several_workers(path: str) -> None:
    counts = re.findall(r"""(?m)^[ \t]*(?:export[ \t]+)?SPARK_WORKER_INSTANCES=["']?([0-9]{1,9})""", peek(path))
    if counts and int(counts[-1]) > 1:
        problem = f"{path} starts {counts[-1]} workers, and each would hand out the same GPUs."
        raise GpufleetError(problem, "Remove SPARK_WORKER_INSTANCES: one worker starts an executor for each GPU.")


def _worker_started_before(moment: float) -> processes.Process | None:
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    for process in (item for item in processes.running() if item.name == "java"):
        base = f"{processes.PROC}/{process.pid}"
        ticks = peek(f"{base}/stat").rpartition(")")[2].split()[19:20]
        is_older = ticks and booted + int(ticks[0]) / os.sysconf("SC_CLK_TCK") < moment
        if is_older and _WORKER in run(["cat", f"{base}/cmdline"], 5).stdout.split("\0"):
            return process
    return None
