# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the modules that put work on the GPUs have in common."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
attributes:
  check_mode:
    description: Starts nothing, and returns a finding with the status V(skip).
    support: partial
    details: Nothing is tested in check mode.
  diff_mode:
    description: Changes nothing, so there is no diff.
    support: N/A
options:
  ignored_gpus:
    description: PCI addresses of GPUs to leave out.
    type: list
    elements: str
    default: []
  force:
    description: Test even a node that is in use, or that its scheduler has not drained. That can make a job fail.
    type: bool
    default: false
"""
