#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Mount NFS shares, now and at boot."""

from __future__ import annotations

DOCUMENTATION = r"""
module: nfs_mounts
short_description: Mount NFS shares, now and at boot
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
  - gpufleet.cluster.summarised
  - gpufleet.cluster.nfs
  - gpufleet.cluster.ignored_work
description:
  - Mounts the shares, writes units that mount them at boot however late the server is, and unmounts those that an
    earlier call of this O(caller) mounted and this one does not list. It does not edit C(/etc/fstab).
  - It unmounts nothing that is busy or under a job, and mounts over no local file. Every step has a deadline.
options:
  caller:
    description: A name for this call. It removes only what a call with the same name has declared.
    type: str
    default: module
  late_servers:
    description: Servers whose own set-up is pending, so that mounting their shares is pending too.
    type: list
    elements: str
    default: []
  foreseen:
    description: In check mode, whether a real run would by now have installed C(mount.nfs).
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Mount the data sets
  gpufleet.cluster.nfs_mounts:
    mounts:
      - src: storage01:/datasets
        path: /datasets
        options: [ro, nconnect=8]
        required_by: [slurmd]
"""

RETURN = r"""
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: always
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.fields import by_name
from ..module_utils._core.files import Changes
from ..module_utils._core.module import SUMMARISED, finish
from ..module_utils._guard.model import IGNORED_WORK
from ..module_utils._health.nfs.area import examine_mount
from ..module_utils._nfs import callers, share
from ..module_utils._nfs.mount_settings import Settings
from ..module_utils._nfs.mounts import Mounts


def main() -> None:
    options = {
        "late_servers": {"type": "list", "elements": "str", "default": []},
        "foreseen": {"type": "bool", "default": False},
    }
    module = AnsibleModule(
        {**share.ARGUMENTS, **SUMMARISED, **IGNORED_WORK, **callers.OPTION, **options}, supports_check_mode=True
    )
    given = module.params

    def work(changes: Changes) -> None:
        mounts = Mounts(Settings(**by_name(Settings, given)), examine_mount, changes)
        mounts.converge(share.read(given["mounts"]), given["own_exports"], given["foreseen"])

    finish(module, work)


if __name__ == "__main__":
    main()
