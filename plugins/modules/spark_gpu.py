#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Give each executor of an existing Apache Spark a GPU of its own."""

from __future__ import annotations

DOCUMENTATION = r"""
module: spark_gpu
short_description: Give each executor of an existing Apache Spark a GPU of its own
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
description:
  - Writes a discovery script, and a block at the end of C(spark-defaults.conf). Every other line stays as it is.
  - It restarts nothing. A worker that is older than its settings is returned as pending.
options:
  conf_dir: {description: The folder of C(spark-defaults.conf)., type: path, required: true}
  gpus: {description: How many GPUs the worker must find., type: int, required: true}
  tasks_per_gpu: {description: How many tasks of an executor share its GPU., type: int, default: 1}
  executor_cores: {description: By default the node's cores divided by its GPUs., type: int}
  ignored_gpus: {description: PCI addresses of GPUs that are not offered., type: list, elements: str, default: []}
  settings: {description: Further settings. They override the defaults. Null drops one., type: dict, default: {}}
  exclusive:
    description: Whether to remember the folder, and to remove the settings from that of an earlier such call.
    type: bool
    default: false
    version_added: 0.2.0
  state:
    description: V(absent) removes the block and the script.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Give each executor of an existing Apache Spark a GPU of its own
  gpufleet.cluster.spark_gpu:
    conf_dir: /opt/spark/conf
    gpus: 8
"""

RETURN = r"""
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: success
  type: list
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.module import converge
from ..module_utils._spark import spark


def main() -> None:
    options = {
        "conf_dir": {"type": "path", "required": True},
        "gpus": {"type": "int", "required": True},
        "tasks_per_gpu": {"type": "int", "default": 1},
        "executor_cores": {"type": "int"},
        "ignored_gpus": {"type": "list", "elements": "str", "default": []},
        "settings": {"type": "dict", "default": {}},
        "exclusive": {"type": "bool", "default": False},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    converge(module, lambda changes: spark.converge(spark.Settings(**module.params), changes))


if __name__ == "__main__":
    main()
