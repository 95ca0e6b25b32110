#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Print the findings of every host in the play, and write the report."""

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_summary
short_description: Print the findings of every host in the play, and write the report
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes.info
description:
  - Compares peers, applies waivers, groups like findings, and names the hosts that dropped out. Run it once.
  - Internal to the roles C(preflight) and C(verify). Use the roles.
options:
  gate:
    description: For the end of preflight. It fails if any host that answered has a blocker, or if none answered.
    type: bool
    default: false
  quiet:
    description: Only returns the verdict. Nothing is printed or written.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Summarise
  gpufleet.cluster.fleet_summary:
  run_once: true
"""

RETURN = r"""
failing:
  description: The hosts that have a failed or an unknown finding.
  returned: success
  type: list
  elements: str
standings:
  description: Each host's standing, as in report.json.
  returned: with O(quiet)
  type: dict
quarantined:
  description: The hosts that the stored report lists as being in quarantine.
  returned: with O(quiet)
  type: list
  elements: str
plan:
  description: The path of plan.md on the controller, if one was written.
  returned: in check mode, at the end of a playbook that changes nodes
  type: str
report:
  description: The path of report.html on the controller, if one was written.
  returned: at the end of a run
  type: str
"""
