#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""List the jobs, the users and the containers on a node."""

from __future__ import annotations

DOCUMENTATION = r"""
module: work_info
short_description: List the jobs, the users and the containers on a node
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes.info
description:
  - Reads C(/proc), and leaves out the login that it came through. It asks no scheduler.
  - Without root it cannot inspect other users' processes, and lists them as V(unreadable).
"""

EXAMPLES = r"""
- name: See who works on the node
  gpufleet.cluster.work_info:
  register: info
"""

RETURN = r"""
work:
  description: Each with its C(kind), such as V(gpu_process), V(login) or V(container), C(who) it is, and its C(pid).
  returned: success
  type: list
  elements: dict
runs_subnet_manager:
  description: Whether OpenSM runs.
  returned: success
  type: bool
nfs_folders:
  description: The folders that the node has mounted over NFS, as their servers name them.
  returned: success
  type: list
  elements: str
has_infiniband:
  description: Whether the node has an InfiniBand port, and the library to use it.
  returned: success
  type: bool
"""

import glob
from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core import isolated
from ..module_utils._core.files import peek
from ..module_utils._core.module import converge
from ..module_utils._guard import local
from ..module_utils._nfs import table
from ..module_utils._platform import conventions
from ..module_utils._probes import pci, services

_TIMEOUT_S = 60
_VERBS = f"{conventions.here().LIBRARY_FOLDER}/libibverbs.so.1"


def _read() -> dict[str, Any]:
    work = [asdict(reason) for reason in local.survey(ask_schedulers=False)]
    layers = glob.glob(f"{pci.INFINIBAND}/*/ports/*/link_layer")
    return {
        "work": work,
        "runs_subnet_manager": services.runs_subnet_manager(),
        "nfs_folders": sorted({item.source.rpartition(":")[2] for item in table.mounted().values() if item.is_nfs}),
        # Without the verbs library, no program there uses the fabric.
        "has_infiniband": any(peek(path) == "InfiniBand" for path in layers) and bool(glob.glob(_VERBS)),
    }


def main() -> None:
    converge(AnsibleModule({}, supports_check_mode=True), lambda _changes: isolated.call(_read, _TIMEOUT_S))


if __name__ == "__main__":
    main()
