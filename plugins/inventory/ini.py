# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Ansible's INI inventory, also where an editor has put a byte-order mark before it."""

from __future__ import annotations

DOCUMENTATION = r"""
name: ini
short_description: An INI inventory that may start with a byte-order mark
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
description:
  - Reads what P(ansible.builtin.ini#inventory) reads. That one takes the mark for a part of the first line.
  - To use it, put it in the place of C(ini) in C(enable_plugins), as the collection's own C(ansible.cfg) does.
"""

from typing import Any

from ansible.plugins.inventory.ini import InventoryModule as Ini


class InventoryModule(Ini):
    NAME = "gpufleet.cluster.ini"

    def _parse(self, *arguments: Any) -> None:
        """Before ansible-core 2.19, the path comes before the lines."""
        *path, lines = arguments
        super()._parse(*path, [*(line.removeprefix("\N{BYTE ORDER MARK}") for line in lines[:1]), *lines[1:]])
