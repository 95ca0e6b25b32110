#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Install or remove the launcher gpu-run."""

from __future__ import annotations

DOCUMENTATION = r"""
module: user_launcher
short_description: Install or remove the launcher gpu-run
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
description:
  - Internal to the role C(user_containers). A file that the collection did not write is left alone.
options:
  content:
    description: The program's Python source. Without it, the launcher is removed.
    type: str
"""

EXAMPLES = r"""
- name: Install or remove the launcher gpu-run
  gpufleet.cluster.user_launcher:
"""

RETURN = r"""
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: success
  type: list
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core import state
from ..module_utils._core.errors import GpufleetError
from ..module_utils._core.files import HEADER, Changes, read_text
from ..module_utils._core.module import converge
from ..module_utils._node.features import LAUNCHER_RECORD

_PATH = "/usr/local/bin/gpu-run"


def main() -> None:
    module = AnsibleModule({"content": {"type": "str"}}, supports_check_mode=True)

    def work(changes: Changes) -> None:
        found = read_text(_PATH)
        if found is None or HEADER in found:
            # The system's Python, and not that of an environment that the user has activated.
            changes.file(_PATH, module.params["content"] and f"#!/usr/bin/python3\n{module.params['content']}", 0o755)
        elif module.params["content"]:
            raise GpufleetError(
                f"{_PATH} was not written by this collection.", "Move it away, or unset user_containers_launcher."
            )
        if module.params["content"] and not changes.check_mode:
            state.save(LAUNCHER_RECORD, {"path": _PATH})
        elif not changes.check_mode:
            state.forget(LAUNCHER_RECORD)

    converge(module, work)


if __name__ == "__main__":
    main()
