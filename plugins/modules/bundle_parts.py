#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read one half of a node's support bundle."""

from __future__ import annotations

DOCUMENTATION = r"""
module: bundle_parts
short_description: Read one half of a node's support bundle
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
description:
  - Hides secrets on the node, so that they never travel. Its action keeps the result on the controller.
  - Internal to the role C(bundle). Use the role.
options:
  half:
    description: V(logs) asks no GPU. V(gpus) runs the passive checks, nvidia-smi and nvidia-bug-report.sh.
    type: str
    choices: [logs, gpus]
    required: true
  hide:
    description: The inventory's secrets. The action sets this.
    type: list
    elements: str
    default: []
  health:
    description: The options of M(gpufleet.cluster.gpu_health). The action sets this.
    type: dict
    default: {}
attributes:
  check_mode:
    description: Logs in to the node, and reads nothing.
    support: full
  diff_mode:
    description: Changes nothing, so there is no diff.
    support: N/A
"""

EXAMPLES = r"""
- name: Read the logs
  gpufleet.cluster.bundle_parts:
    half: logs
  register: _bundle_logs
"""

RETURN = r"""
kept:
  description: The temporary file on the controller that holds what was read.
  returned: success, unless in check mode
  type: str
"""

import signal
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._bundle import gpus, logs, node_secrets
from ..module_utils._bundle.parts import Collector
from ..module_utils._bundle.redaction import Redactor
from ..module_utils._core.files import Changes
from ..module_utils._core.module import converge, narrow_no_log
from ..module_utils._health.model import Settings

OPTIONS = {
    "half": {"type": "str", "choices": ["logs", "gpus"], "required": True},
    "hide": {"type": "list", "elements": "str", "default": [], "no_log": True},
    "health": {"type": "dict", "default": {}},
}


def main() -> None:
    module = AnsibleModule(OPTIONS, supports_check_mode=True)
    params = module.params
    # Ansible would blank a short secret within the parts' base64.
    narrow_no_log(module, ())
    # If the connection breaks, it goes on to its deadline and cleans up.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)

    def work(changes: Changes) -> dict[str, Any]:
        if changes.check_mode:
            return {}
        redactor = Redactor([*params["hide"], *node_secrets.find()])
        if params["half"] == "logs":
            bundle = Collector(redactor, logs.TIMEOUT_S)
            read = {"facts": logs.collect(bundle), "findings": []}
        else:
            bundle = Collector(redactor, gpus.TIMEOUT_S)
            read = gpus.collect(bundle, Settings.from_params(params["health"]))
        return {"read": {**redactor.hide_within(read), "parts": bundle.parts}}

    converge(module, work)


if __name__ == "__main__":
    main()
