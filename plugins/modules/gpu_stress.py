#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Load all GPUs of an idle node at once, and check everything that they compute, store and copy."""

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_stress
short_description: Load all GPUs of an idle node at once, and check what they compute, store and copy
version_added: 0.2.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.active
  - gpufleet.cluster.summarised
description:
  - Writes patterns over at least 90% of each GPU's free memory, sustains matrix products in each precision that the GPU
    has, and copies data to and from the host and between each pair of GPUs. It needs root, the driver and cuBLAS, and
    builds and downloads nothing.
  - Every product is compared on the GPU, bit for bit, with the first. A sample of the first is compared with an exact
    reference, and its checksum with those of the node's like GPUs.
  - A GPU is stopped when it reaches its thermal limit, or when its temperature can no longer be read. No setting of a
    GPU is changed.
  - A node is skipped if its GPUs are in use, if its scheduler has not drained it, or if a GPU that is not ignored has
    MIG on.
  - The test runs on the node apart from the SSH connection, under a deadline of its own. Ctrl-C stops it, and the loss
    of the controller does not. The same task then attaches to it, or collects its result.
  - It measures speed and blames no GPU for it, since that takes the GPU's peers.
options:
  state:
    description:
      - V(finished) starts the test or attaches to it, shows its progress, and returns its result. The next call starts
        a new test.
      - V(started) does not wait. With more nodes than forks, use it on all of them before V(finished).
      - V(stopped) ends a test that is running, whatever its options were.
    type: str
    choices: [finished, started, stopped]
    default: finished
  duration:
    description:
      - Seconds of load, from 1 to a week, shared out among the memory and the precisions. Starting, and the copies,
        come on top.
      - A test of more than ten minutes goes through its parts in cycles.
    type: float
    default: 60
  parts:
    description: What to run. A precision that a GPU does not have is left out.
    type: list
    elements: str
    choices: [memory, fp32, tf32, fp16, fp8, bf16, host_copies, peer_copies]
    default: [memory, fp32, tf32, fp16, fp8, bf16, host_copies, peer_copies]
  seed:
    description: Of the matrices. Checksums compare only between tests with the same seed.
    type: int
    default: 1
  max_temperature_c:
    description: Also stop a GPU above this temperature. It cannot lift the GPU's own limit.
    type: int
  library_folder:
    description:
      - The folder with C(libcublasLt.so.N), such as that of a Python environment.
      - By default it is that of C(/usr/local/cuda), or else the linker's. E(LD_LIBRARY_PATH) has no say.
    type: path
  hang_timeout:
    description: Seconds without a sign of life after which a GPU counts as hung.
    type: float
    default: 120
  run_secret:
    description: Internal, and set by the action plugin. It stands for this run of Ansible.
    type: str
  wait:
    description: Internal. Seconds that one call of the action plugin waits on the node.
    type: float
    default: 30
"""

EXAMPLES = r"""
- name: Load the GPUs for a minute
  become: true
  gpufleet.cluster.gpu_stress:

- name: Start an hour of bf16 on every node, and then wait for each
  become: true
  module_defaults:
    gpufleet.cluster.gpu_stress:
      duration: 3600
      parts: [bf16]
  block:
    - name: Start
      gpufleet.cluster.gpu_stress:
        state: started
    - name: Wait
      gpufleet.cluster.gpu_stress:

- name: End a test
  become: true
  gpufleet.cluster.gpu_stress:
    state: stopped
"""

RETURN = r"""
findings:
  description:
    - Of the checks C(stress.run), C(stress.products), C(stress.agreement), C(stress.memory), C(stress.copies),
      C(stress.thermal) and C(stress.errors). None of them passes unless every part ran to its end on every GPU.
  returned: unless an option is invalid
  type: list
  elements: dict
state:
  description:
    - V(finished), V(running), V(skipped), V(cancelled), or V(interrupted) if the test was killed or the node went down.
    - V(absent) if there was no test to stop.
  returned: unless an option is invalid
  type: str
started:
  description: When the test began, in UTC.
  returned: unless an option is invalid
  type: str
ended:
  description: When it ended, or was last heard of.
  returned: unless an option is invalid
  type: str
is_resumed:
  description:
    - Whether an earlier run of Ansible began the test.
    - Such a result is given out only if it is whole, nobody has collected it, the options, the boot and the driver are
      the same, and it is no older than twelve times O(duration), though at least ten minutes and at most a day.
  returned: unless an option is invalid
  type: bool
progress:
  description: The C(part) that runs, C(elapsed_s), C(percent), and the hottest GPU's C(max_temperature_c).
  returned: unless an option is invalid
  type: dict
gpus:
  description: The GPUs that are not ignored, once the test has ended.
  returned: unless an option is invalid
  type: list
  elements: dict
  contains:
    index:
      description: In C(nvidia-smi).
      type: int
    uuid:
      description: Its UUID.
      type: str
    serial:
      description: Its serial number, if it reports one.
      type: str
    pci_address:
      description: As sysfs spells it.
      type: str
    name:
      description: Its model.
      type: str
    vbios_version:
      description: Its VBIOS.
      type: str
    power_limit_w:
      description: The limit in force.
      type: float
    libraries:
      description: The versions of the C(driver) and of C(cublas).
      type: dict
    figures:
      description:
        - C(PRECISION_tflops), with the comparison on and without the first third of the time.
        - C(memory_gbytes_per_s) of a copy within the GPU, counting reads and writes.
        - C(host_to_device_gbytes_per_s) and C(device_to_host_gbytes_per_s), with pinned memory and one GPU at a time.
      type: dict
    checksums:
      description: Of the product, by precision.
      type: dict
    checksum_group:
      description: GPUs with the same group, on any node, must have the same checksums.
      type: str
    products:
      description: By precision, how many were compared with the first.
      type: dict
    wrong:
      description: By part, how many 64-bit words or sampled elements were wrong.
      type: dict
    memory_free_mib:
      description: Where the GPU shares the host's memory, 8 GiB of what is available do not count as free.
      type: int
    memory_tested_mib:
      description: How much of that was tested.
      type: int
    errors:
      description:
        - What the test has added to C(xids), C(ecc_correctable), C(ecc_uncorrectable), C(remapped_rows),
          C(pcie_replays), C(pcie_correctable), C(pcie_uncorrectable), C(nvlink_retries) and C(nvlink_errors).
        - Null for a counter that is not reported.
      type: dict
    telemetry:
      description: The extremes and means of temperature, power and clock, and C(slowdown_s) for each reason.
      type: dict
    series:
      description: At most 120 readings, each the hottest of its span of time.
      type: list
      elements: dict
    stopped:
      description:
        - Null, or why its test ended early. V(untested), V(thermal), V(temperature_unreadable), V(hung), V(error),
          V(cancelled) or V(interrupted).
      type: str
    stopped_in:
      description: The part in which it did.
      type: str
    stopped_because:
      description: The reason in words.
      type: str
pairs:
  description: Each direction between two GPUs.
  returned: unless an option is invalid
  type: list
  elements: dict
  contains:
    source:
      description: A PCI address.
      type: str
    target:
      description: A PCI address.
      type: str
    link:
      description: As C(nvidia-smi topo -m) has it, such as V(NV18).
      type: str
    is_direct:
      description: False if the copy goes through the host's memory.
      type: bool
    gbytes_per_s:
      description: In 10^9 bytes a second.
      type: float
    wrong_words:
      description: How many 64-bit words arrived changed.
      type: int
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.files import Changes
from ..module_utils._core.module import SUMMARISED, finish
from ..module_utils._cuda_check import idle
from ..module_utils._stress import control, model


def main() -> None:
    options = {**model.OPTIONS, **control.INTERNAL_OPTIONS, **idle.OPTIONS, **SUMMARISED}
    module = AnsibleModule(options, supports_check_mode=True)

    def work(changes: Changes) -> dict[str, Any]:
        findings, result = control.handle(module.params, module.check_mode)
        changes.findings += findings
        return {**result}

    finish(module, work)


if __name__ == "__main__":
    main()
