#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Make one installed CUDA toolkit the default."""

from __future__ import annotations

DOCUMENTATION = r"""
module: cuda_environment
short_description: Make one installed CUDA toolkit the default
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
description:
  - Points C(/usr/local/cuda) at the default toolkit, puts it into C(PATH), C(CUDA_HOME) and the linker's path, and
    writes an environment-module file for each toolkit.
  - While the GPUs are in use the link stays, and the change is returned as pending.
options:
  toolkits:
    description: The installed toolkits, as major.minor. The first is the default.
    type: list
    elements: str
    required: true
  module_dir:
    description: The folder under which to write C(cuda/X.Y). A file there that the site wrote is left alone.
    type: path
  running_programs:
    description: With V(wait), the link also stays while a program runs from the default toolkit.
    type: str
    choices: [wait, ignore]
"""

EXAMPLES = r"""
- name: Make CUDA 13.0 the default
  gpufleet.cluster.cuda_environment:
    toolkits: ["13.0", "12.8"]
    module_dir: /usr/share/modules/modulefiles
"""

RETURN = r"""
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: always
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.module import converge
from ..module_utils._cuda import cuda_environment
from ..module_utils._guard.model import RUNNING_PROGRAMS


def main() -> None:
    options = {"toolkits": {"type": "list", "elements": "str", "required": True}, "module_dir": {"type": "path"}}
    module = AnsibleModule({**options, **RUNNING_PROGRAMS}, supports_check_mode=True)
    converge(module, lambda changes: cuda_environment.apply(module.params, changes))


if __name__ == "__main__":
    main()
