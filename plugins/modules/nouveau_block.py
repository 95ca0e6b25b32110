#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Block nouveau and nova from the next boot on."""

from __future__ import annotations

DOCUMENTATION = r"""
module: nouveau_block
short_description: Block nouveau and nova from the next boot on
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
description:
  - Blocks the in-kernel drivers that would claim the GPUs, and rebuilds the initramfs of the kernel that boots next
    whenever that is missing or does not hold the block. It unloads nothing.
options:
  blocked:
    description: If false, the block is lifted.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Block nouveau
  gpufleet.cluster.nouveau_block:
"""

RETURN = r"""
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: always
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._boot import modprobe
from ..module_utils._core.module import converge


def main() -> None:
    module = AnsibleModule({"blocked": {"type": "bool", "default": True}}, supports_check_mode=True)
    converge(module, lambda changes: modprobe.apply_block(module.params, changes))


if __name__ == "__main__":
    main()
