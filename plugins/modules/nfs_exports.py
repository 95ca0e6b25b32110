#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Export folders over NFS."""

from __future__ import annotations

DOCUMENTATION = r"""
module: nfs_exports
short_description: Export folders over NFS
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
  - gpufleet.cluster.summarised
  - gpufleet.cluster.ignored_work
description:
  - Keeps the exports in C(/etc/exports.d/gpufleet.exports), starts the server, and applies changes with no restart.
  - It removes what an earlier call of this O(caller) exported and this one does not list. That, and a change that
    takes rights from a client, waits while a client holds files there or a node is busy.
options:
  exports:
    description: Every folder that the collection is to export.
    type: list
    elements: dict
    required: true
    suboptions:
      path:
        description: The folder, which is made if it is missing.
        type: str
        required: true
      clients:
        description: Networks, hosts, patterns or netgroups, each with any options of its own in parentheses.
        type: list
        elements: str
        required: true
      options:
        description: Export options, which override V(rw), V(sync), V(root_squash) and V(no_subtree_check).
        type: list
        elements: str
        default: []
      owner:
        description: The folder's owner.
        type: str
      group:
        description: The folder's group.
        type: str
      mode:
        description: The folder's mode, in octal.
        type: str
  threads:
    description: The number of server threads. Unset, it is left as it is.
    type: int
  rdma_port:
    description: The port on which to listen for NFS over RDMA. Unset, none is opened.
    type: int
  caller:
    description: A name for this call. It removes only what a call with the same name has declared.
    type: str
    default: module
  work_elsewhere:
    description: The work on the clients, as M(gpufleet.cluster.work_info) lists it, each with its C(host).
    type: list
    elements: dict
    default: []
  before_survey:
    description: Where a client would lose by the change, change no export and return RV(needs_survey). The caller then
      asks the clients, and calls again with O(work_elsewhere).
    type: bool
    default: false
  busy_hosts:
    description: Hosts that run a job. While there is one, no client loses an export.
    type: list
    elements: str
    default: []
  foreseen:
    description: In check mode, whether a real run would by now have installed the server.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Export the data sets
  gpufleet.cluster.nfs_exports:
    exports:
      - path: /srv/datasets
        clients: [192.0.2.0/24]
        options: [ro]
"""

RETURN = r"""
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: always
  type: list
  elements: dict
needs_survey:
  description: Whether the work waits for O(work_elsewhere).
  returned: success
  type: bool
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.fields import by_name
from ..module_utils._core.files import Changes
from ..module_utils._core.module import SUMMARISED, finish
from ..module_utils._guard.model import IGNORED_WORK, WORK_ELSEWHERE, Act, Reason, reasons_against
from ..module_utils._nfs import callers, export, nfsd
from ..module_utils._nfs.exports import Exports
from ..module_utils._nfs.losses import NeedsSurvey


def main() -> None:
    options = {
        "exports": export.ARGUMENT,
        "threads": {"type": "int"},
        "rdma_port": {"type": "int"},
        "foreseen": {"type": "bool", "default": False},
        "before_survey": {"type": "bool", "default": False},
        "busy_hosts": {"type": "list", "elements": "str", "default": []},
    }
    module = AnsibleModule(
        {**options, **SUMMARISED, **IGNORED_WORK, **WORK_ELSEWHERE, **callers.OPTION}, supports_check_mode=True
    )
    given = module.params

    def work(changes: Changes) -> dict[str, Any]:
        found = [Reason(item["kind"], item["who"], host=item.get("host", "")) for item in given["work_elsewhere"]]
        found += [Reason("busy_host", host) for host in given["busy_hosts"]]
        elsewhere = None if given["before_survey"] else reasons_against(Act.WITHDRAW, found)
        settings = nfsd.Settings(**by_name(nfsd.Settings, given))
        server = Exports(changes, elsewhere, given["ignored_work"], given["caller"])
        try:
            server.converge(export.read(given["exports"]), settings, given["foreseen"])
        except NeedsSurvey:
            if changes.check_mode:
                # The second call finds them again.
                changes.diffs.clear()
            return {"needs_survey": True}
        return {"needs_survey": False}

    finish(module, work)


if __name__ == "__main__":
    main()
