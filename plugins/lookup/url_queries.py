# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The url_queries lookup."""

from __future__ import annotations

DOCUMENTATION = r"""
name: url_queries
short_description: Collect the queries of the URLs in the settings that name files
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
description:
  - The plan and the lock file have each URL without its query, which may be a token.
  - It serves the collection's roles. Its result holds secrets, so pass it straight to a module.
options:
  _terms:
    description: Further hosts whose settings are read, beside the task's own.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Install cuDNN from an archive whose URL has a token
  gpufleet.cluster.vendor_files:
    component: cudnn
    trees: "{{ planned_archives }}"
    access:
      queries: "{{ query('gpufleet.cluster.url_queries') }}"
"""

RETURN = r"""
_list:
  description: Mappings with C(url), C(sha256) and C(query).
  type: list
  elements: dict
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._settings import secrets


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[dict[str, str]]:
        own = [self._templar.template(variables[name]) for name in secrets.DOWNLOADS if name in variables]
        inherited = variables.get("_gpufleet_plan", {}).get("inherited", {})
        own += [variables["hostvars"][inherited[name]][name] for name in secrets.DOWNLOADS if name in inherited]
        hosts = (variables["hostvars"][host] for host in terms)
        return secrets.url_queries(
            [*own, *(host[name] for host in hosts for name in secrets.DOWNLOADS if name in host)]
        )
