#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Install CUDA toolkits from runfiles, or cuDNN from its archive."""

from __future__ import annotations

DOCUMENTATION = r"""
module: vendor_files
short_description: Install CUDA toolkits from runfiles, or cuDNN from its archive
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
  - gpufleet.cluster.access
description:
  - A file is run or unpacked only if its checksum is right, and only while no GPU job runs.
  - A tree that has lost a file is installed again. A prefix that holds someone else's files is refused.
options:
  component:
    description: What the files are.
    type: str
    choices: [cuda, cudnn]
    required: true
  trees:
    description: Each toolkit, or the one cuDNN.
    type: list
    elements: dict
    required: true
    suboptions:
      version: {description: The version that it must turn out to hold., type: str, required: true}
      url: {description: An http or https or file URL., type: str, required: true}
      sha256: {description: Its checksum., type: str, required: true}
      prefix: {description: Its folder on the node's own disk., type: path, required: true}
      state:
        description: V(absent) removes the folder that was installed.
        type: str
        choices: [present, absent]
        default: present
  defer:
    description: Why nothing is to be installed yet.
    type: str
  running_programs:
    description: With V(wait), a tree is also left as it is while a program runs from it.
    type: str
    choices: [wait, ignore]
"""

EXAMPLES = r"""
- name: Install CUDA toolkits from runfiles, or cuDNN from its archive
  gpufleet.cluster.vendor_files:
    component: cuda
    trees:
      - version: 13.0.2
        url: https://files.example.org/cuda_13.0.2_580.95.05_linux.run
        sha256: "{{ checksum }}"
        prefix: /opt/cuda/13.0
"""

RETURN = r"""
pending:
  description: Whether the work was put off.
  returned: success
  type: bool
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: success
  type: list
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.download import ACCESS_OPTION, Access
from ..module_utils._core.files import Changes
from ..module_utils._core.module import converge
from ..module_utils._guard.model import RUNNING_PROGRAMS
from ..module_utils._runfiles import trees


def main() -> None:
    options = {
        "component": {"type": "str", "choices": ["cuda", "cudnn"], "required": True},
        "trees": {"type": "list", "elements": "dict", "required": True, "options": trees.OPTIONS},
        "defer": {"type": "str"},
        "access": ACCESS_OPTION,
    }
    module = AnsibleModule({**options, **RUNNING_PROGRAMS}, supports_check_mode=True)
    component, wanted, defer, access = (module.params[name] for name in options)

    def work(changes: Changes) -> dict[str, Any]:
        keeper = trees.Keeper(Access(**access), defer, changes, module.params["running_programs"])
        waiting = [(keeper.cuda if component == "cuda" else keeper.cudnn)(trees.Tree(**item)) for item in wanted]
        return {"pending": any(waiting)}

    converge(module, work)


if __name__ == "__main__":
    main()
