#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plan, download or roll back the packages of an upgrade."""

from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade_packages
short_description: Plan, download or roll back the packages of an upgrade
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.package_set.sets
  - gpufleet.cluster.repositories.sources
  - gpufleet.cluster.access
description:
  - Internal to the role C(upgrade). Use the role.
attributes:
  check_mode:
    description: Can run in check mode.
    details: V(plan) only reads, and runs. The other steps fail.
    support: partial
  diff_mode:
    description: Shows what changed.
    support: full
options:
  step:
    description:
      - V(plan) works out what an upgrade would change, and what a rollback of the last one would.
      - V(stage) downloads the new packages to the node, and the installed ones that a rollback would need.
      - V(boot_kernel) makes an installed kernel the default, and asks for a reboot into it.
      - V(restore) reinstalls the packages from before the last upgrade, using only the copies on the node.
      - V(remove_old_kernels) removes the kernels of earlier upgrades, but for the running one and the one before it.
    type: str
    choices: [plan, stage, boot_kernel, restore, remove_old_kernels]
    required: true
  sets:
    description: For V(plan) and V(stage), the package sets that the node is to have.
    type: list
    elements: dict
    required: false
  planned:
    description: For V(stage), the RV(sets) that V(plan) returned. Any other version is refused.
    type: dict
  runfiles:
    description: For V(stage), the driver's runfiles, as the node's plan has them.
    type: dict
    default: {}
  require_rollback:
    description: For V(stage), whether to fail if a package that a rollback would need cannot be downloaded.
    type: bool
    default: true
  release:
    description: For V(boot_kernel), and for the V(plan) of a kernel upgrade, the new kernel's release.
    type: str
  follow_ofed:
    description: For V(restore), whether to rebuild the driver against the restored OFED.
    type: bool
    default: false
  module_dir:
    description: For V(restore), the folder of the environment modules.
    type: path
  lock_timeout:
    description: For V(restore) and V(remove_old_kernels), seconds to wait for the package manager's lock.
    type: int
    default: 600
"""

EXAMPLES = r"""
- name: Reinstall the packages from before the last upgrade
  gpufleet.cluster.upgrade_packages:
    step: restore
"""

RETURN = r"""
sets:
  description: The C(members) and the C(steps) of each set that would change.
  returned: for V(plan)
  type: dict
download_bytes:
  description: The size of the new packages.
  returned: for V(plan)
  type: int
unavailable:
  description: The installed packages that a rollback would need, and that are neither on the node nor on offer.
  returned: for V(plan)
  type: list
lost_dependencies:
  description: What the packages that would be replaced depend on, and the node no longer has.
  returned: for V(plan)
  type: list
old_kernels:
  description: The steps that would remove the kernels of earlier upgrades.
  returned: for V(plan)
  type: list
system_reboot_reasons:
  description: Why the system itself needs a reboot, which only maintenance gives it.
  returned: for V(plan)
  type: list
rollback:
  description: A rollback's C(steps), the packages that it C(lacks), the C(files) that it restores, and its C(versions).
  returned: for V(plan)
  type: dict
runfile:
  description: The runfile that the driver came from, if the upgrade replaces it, or null.
  returned: for V(stage)
  type: dict
moved:
  description: The packages that a rollback would reinstall or remove.
  returned: for V(stage)
  type: list
added:
  description: The new dependencies that come with them.
  returned: for V(stage)
  type: list
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: for V(boot_kernel) and V(restore)
  type: list
"""

from typing import Any, Mapping

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._boot import default_kernel
from ..module_utils._core.download import ACCESS_OPTION, Access
from ..module_utils._core.files import Changes
from ..module_utils._core.module import converge
from ..module_utils._packages.options import (
    LOCK_TIMEOUT_OPTION,
    SETS_OPTION,
    SOURCES_OPTION,
    read_requests,
    read_sources,
)
from ..module_utils._platform import stage
from ..module_utils._runfiles import driver
from ..module_utils._upgrade import maintenance_steps, old_kernels, restore, staging


def _plan(params: Mapping[str, Any], _changes: Changes) -> dict[str, Any]:
    return {
        **staging.dry_run(read_requests(params), read_sources(params)),
        "old_kernels": list(map(vars, old_kernels.dry_run(params["release"]))) if params["release"] else [],
        "system_reboot_reasons": list(map(str, maintenance_steps.reasons_of_the_system())),
        "rollback": restore.dry_run(),
    }


def _stage(params: Mapping[str, Any], changes: Changes) -> dict[str, Any]:
    changes.note(stage.archives(), "", "filled")
    runfile = driver.stage(params["runfiles"], Access(**params["access"]), params["require_rollback"])
    staged = staging.fill(read_requests(params), read_sources(params), params["planned"], params["require_rollback"])
    return {**staged, "runfile": runfile}


def _boot_kernel(params: Mapping[str, Any], changes: Changes) -> None:
    default_kernel.choose(params["release"], changes)


def _restore(params: Mapping[str, Any], changes: Changes) -> None:
    restore.restore(params["follow_ofed"], params["module_dir"], changes, params["lock_timeout"])


def _remove_old_kernels(params: Mapping[str, Any], changes: Changes) -> None:
    old_kernels.remove(changes, params["lock_timeout"])


_STEPS = {
    "plan": _plan,
    "stage": _stage,
    "boot_kernel": _boot_kernel,
    "restore": _restore,
    "remove_old_kernels": _remove_old_kernels,
}


def main() -> None:
    options = {
        "step": {"type": "str", "choices": list(_STEPS), "required": True},
        "sets": {**SETS_OPTION, "required": False},
        "sources": SOURCES_OPTION,
        "access": ACCESS_OPTION,
        "planned": {"type": "dict"},
        "runfiles": {"type": "dict", "default": {}},
        "require_rollback": {"type": "bool", "default": True},
        "release": {"type": "str"},
        "follow_ofed": {"type": "bool", "default": False},
        "module_dir": {"type": "path"},
        "lock_timeout": LOCK_TIMEOUT_OPTION,
    }
    required = {"plan": ["sets"], "stage": ["sets", "planned"], "boot_kernel": ["release"]}
    module = AnsibleModule(
        options, required_if=[("step", step, names) for step, names in required.items()], supports_check_mode=True
    )
    step = module.params["step"]
    if module.check_mode and step != "plan":
        module.fail_json(msg=f"The step {step} changes the node, and cannot run in check mode.")
    converge(module, lambda changes: _STEPS[step](module.params, changes))


if __name__ == "__main__":
    main()
