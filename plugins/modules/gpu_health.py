#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Check a GPU node's health without disturbing its jobs."""

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_health
short_description: Check a GPU node's health without disturbing its jobs
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes.info
  - gpufleet.cluster.summarised
description:
  - Checks the driver, the libraries, the GPUs, the kernel's log, the links and the host, in one round trip.
  - It only reads, runs nothing on a GPU, and gives every probe a deadline.
  - A version that is not given is not expected, so with no options it checks health and consistency.
options:
  hardware:
    description: The expected machine, as the mapping that C(gpufleet_hardware) takes.
    type: dict
    suboptions:
      gpu_count: {description: The number of GPUs., type: int, required: true}
      gpu_ids: {description: The PCI ids that a GPU may have., type: list, elements: str, default: []}
      nvswitch: {description: How the NVSwitches are attached., type: str, choices: [pci, infiniband]}
      rails: {description: The number of compute cards., type: int}
      rail_gbps: {description: The rate of each., type: float}
      gpu_memory_gib: {description: The least memory of a GPU., type: int}
      nvlinks: {description: The NVLinks of a GPU., type: int}
      pcie_width: {description: The PCIe lanes of a GPU., type: int}
      cpu_cores: {description: The physical cores., type: int}
      memory_gib: {description: The memory that is fitted., type: int}
      all_reduce_gbytes_per_s: {description: Not used by this module., type: int}
      pair_all_reduce_gbytes_per_s: {description: Not used by this module., type: int}
  ignored_gpus:
    description: The PCI addresses, as sysfs spells them, of GPUs that are neither checked nor counted.
    type: list
    elements: str
    default: []
  driver:
    description: The driver's branch or release.
    type: str
  kernel_modules:
    description: The flavour of the driver's modules.
    type: str
    choices: [open, proprietary]
  services:
    description: The driver's services that must run. Unset, that is Fabric Manager on a node with NVSwitches.
    type: list
    elements: str
  modules:
    description: Kernel modules that the NVLink fabric needs, which are named if it does not form.
    type: list
    elements: str
    default: []
  imex:
    description: Whether the GPUs join their rack's NVLink fabric.
    type: bool
    default: false
  outstanding:
    description: The driver's work that is known to be still to do. What follows from it only warns.
    type: list
    elements: str
    choices: [packages, activation]
    default: []
  cuda:
    description: The version of the default toolkit.
    type: str
  cudnn:
    description: The version of cuDNN.
    type: str
  nccl:
    description: The version of NCCL.
    type: str
  runtimes:
    description: The container runtimes that must know NVIDIA's. Empty is those in use. Unset, one that does not warns.
    type: list
    elements: str
    choices: [containerd, crio, docker]
  rails:
    description: The compute ports, by device or PCI address. Empty, they are detected.
    type: list
    elements: str
    default: []
  gpudirect:
    description: How adapters are to reach the GPUs' memory.
    type: str
    choices: [auto, dmabuf, peermem, none]
    default: auto
  max_temperature:
    description: The site's limit for a GPU, in degrees Celsius. The GPU's own always holds.
    type: int
  gpu_settings:
    description:
      - Settings that GPUs are meant to have, like the C(overrides) of M(gpufleet.cluster.gpu_settings), with each GPU
        named by PCI address or UUID. A GPU that differs from its neighbours by one of these is no finding.
      - What that module has stored on the node counts too.
    type: list
    elements: dict
    default: []
  mounts:
    description: The shares that must be mounted, as M(gpufleet.cluster.nfs_mounts) takes them.
    type: list
    elements: dict
    default: []
  own_exports:
    description: Folders that this node exports, beside those in its files.
    type: list
    elements: str
    default: []
  without_gpus:
    description: For a login, build or CPU node. Only the libraries, their files, the host and the mounts are checked.
    type: bool
    default: false
  timeout:
    description: Seconds that nvidia-smi may take, and that CUDA may take to start.
    type: int
    default: 60
  mount_timeout:
    description: Seconds that a network file system may take to answer.
    type: int
    default: 10
  fabric_timeout:
    description: Seconds to wait, while Fabric Manager is running, for the GPUs to join the fabric.
    type: int
    default: 0
  port_timeout:
    description: Seconds to wait for the compute ports to become active.
    type: int
    default: 0
"""

EXAMPLES = r"""
- name: Fail a node that is not healthy
  gpufleet.cluster.gpu_health:

- name: Hold it to a driver and a number of GPUs too
  gpufleet.cluster.gpu_health:
    driver: "580.178.04"
    hardware:
      gpu_count: 8
"""

RETURN = r"""
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: always
  type: list
  elements: dict
facts:
  description: Versions, serial numbers, firmware and topology, as a node's C(facts) in report.json.
  returned: when the node could be read
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.files import Changes
from ..module_utils._core.module import SUMMARISED, finish
from ..module_utils._health import examination
from ..module_utils._health.model import Settings
from ..module_utils._watch import view

_TEXT = {"type": "str"}
_NUMBER = {"type": "int"}
_NAMES: dict[str, Any] = {"type": "list", "elements": "str", "default": []}
_HARDWARE = {
    "gpu_count": {"type": "int", "required": True},
    "gpu_ids": _NAMES,
    "nvswitch": {"type": "str", "choices": ["pci", "infiniband"]},
    "rail_gbps": {"type": "float"},
    **dict.fromkeys(("rails", "gpu_memory_gib", "nvlinks", "pcie_width", "cpu_cores", "memory_gib"), _NUMBER),
    **dict.fromkeys(("all_reduce_gbytes_per_s", "pair_all_reduce_gbytes_per_s"), _NUMBER),
}
OPTIONS = {
    **SUMMARISED,
    **dict.fromkeys(("driver", "cuda", "cudnn", "nccl"), _TEXT),
    **dict.fromkeys(("ignored_gpus", "modules", "rails", "own_exports"), _NAMES),
    "hardware": {"type": "dict", "options": _HARDWARE},
    "kernel_modules": {"type": "str", "choices": ["open", "proprietary"]},
    "services": {"type": "list", "elements": "str"},
    "imex": {"type": "bool", "default": False},
    "without_gpus": {"type": "bool", "default": False},
    "outstanding": {**_NAMES, "choices": ["packages", "activation"]},
    "runtimes": {"type": "list", "elements": "str", "choices": ["containerd", "crio", "docker"]},
    "gpudirect": {"type": "str", "choices": ["auto", "dmabuf", "peermem", "none"], "default": "auto"},
    "max_temperature": _NUMBER,
    "gpu_settings": {"type": "list", "elements": "dict", "default": []},
    "mounts": {"type": "list", "elements": "dict", "default": []},
    "timeout": {"type": "int", "default": 60},
    "mount_timeout": {"type": "int", "default": 10},
    "fabric_timeout": {"type": "int", "default": 0},
    "port_timeout": {"type": "int", "default": 0},
}


def main() -> None:
    module = AnsibleModule(OPTIONS, supports_check_mode=True)

    def work(changes: Changes) -> dict[str, Any]:
        settings = Settings.from_params(module.params)
        result = examination.examine(settings)
        view.add_to(result, settings)
        changes.findings += result.findings
        return {"facts": result.facts}

    finish(module, work)


if __name__ == "__main__":
    main()
