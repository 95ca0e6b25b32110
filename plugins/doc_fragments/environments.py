# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options that describe Python environments."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  environments:
    description: The environments.
    type: list
    elements: dict
    required: true
    suboptions:
      name: {description: Its name., type: str, required: true}
      state: {description: Whether it is to exist., type: str, choices: [present, absent], default: present}
      manager: {description: What provides its Python., type: str, choices: [venv, conda], default: venv}
      python: {description: For venv an interpreter. For conda a version., type: str, default: /usr/bin/python3}
      requirements:
        description: Each as C(name==version), or as C(name @ URL#sha256=CHECKSUM).
        type: list
        elements: str
        default: []
      extra_index_url: {description: A further index for this environment., type: str}
      build_environment: {description: Variables for the build of a package that has no wheel., type: dict, default: {}}
      locked:
        description: Every file, as M(gpufleet.cluster.python_environments_info) returns them. No index is then asked.
        type: list
        elements: dict
        default: []
      defer: {description: Why it is not to be built yet., type: str}
  index_url:
    description: The package index. Unset, that of the node's pip.conf, or pip's own.
    type: str
  conda:
    description: The program that makes conda environments. Unset, micromamba, mamba or conda.
    type: path
  conda_channel:
    description: The only channel that it uses.
    type: str
    default: conda-forge
"""
