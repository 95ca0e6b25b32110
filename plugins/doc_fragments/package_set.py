# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options that describe a package set."""

from __future__ import annotations

import textwrap


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  name:
    description: Names the set, and with it its pin file and its record on the node.
    type: str
    required: true
  packages:
    description:
      - The top-level packages of the set, each as C(name), as C(name=version), or as a mapping with C(name),
        C(version), C(prefer) and C(any_origin), which allows another repository if the set's origin lacks it.
      - A version is a branch (V(580)), a release (V(580.178.04)) or a full package version.
      - A node that is on the branch stays where it is. Any other node gets the release in C(prefer) if that is
        offered, and else the newest. Of a release's revisions, it gets the first.
      - A package with no version gets the one that fits the others.
      - Required, unless the set is being released. An empty list removes the members of an exclusive set.
    type: list
    elements: raw
  version:
    description: The version of each package that names none of its own.
    type: raw
  rules:
    description: How the set is resolved, and what its transaction may do.
    type: dict
    suboptions:
      origin:
        description: The C(Origin) of the Release file that every member must come from, or the repository's URL.
        type: str
      governs:
        description:
          - Which dependencies join the set.
          - V(release) takes those that are needed at one exact version, or are offered at the same release.
          - V(origin) takes all that the origin offers, each at the oldest version that the set accepts.
        type: str
        choices: [release, origin]
        default: release
      exclusive:
        description: Whether former members are removed. If false, they stay installed, pinned and held.
        type: bool
        default: true
      offered_only:
        description:
          - For a set that takes the place of another origin's packages of the same names.
          - An installed version stays only if the origin offers it, and optional and related packages join at whichever
            version it has.
        type: bool
        default: false
      optional:
        description: Packages that join the set if they are offered at its release.
        type: list
        elements: str
      related:
        description: Installed packages that join the set if they can, and that may be removed if they are in its way.
        type: list
        elements: str
      requires:
        description: Packages to install in the same transaction, neither pinned nor held.
        type: list
        elements: str
      recommends:
        description: The same, but only where the set changes anyway, and only those that are offered.
        type: list
        elements: str
      provided:
        description:
          - Dependencies that a provider must meet, in place of the package of that name.
          - The provider that depends on one of the set's packages with no version joins the set.
        type: list
        elements: str
      absent:
        description: Packages to remove, with those parts of the set that only they use.
        type: list
        elements: str
      forbidden:
        description: Regular expressions for whole names. A plan that would install or move such a package is refused.
        type: list
        elements: str
      locked:
        description: The version of every member, from a lock file. It takes the place of resolving the set.
        type: dict
      running_programs:
        description: With V(wait), no package is replaced or removed while a program uses it.
        type: str
        choices: [wait, ignore]
      defer:
        description: If given, no package changes, and any work is returned as pending.
        type: dict
        suboptions:
          reason:
            description: Why the work waits.
            type: str
          remedy:
            description: How to get it done.
            type: str
          next_run:
            description: The run that gets it done, such as V(driver_upgrade).
            type: str
          unless_release:
            description: If the set resolves to this release, it is not deferred after all.
            type: str
      refuse:
        description: If given, the set is not installed, and the task fails.
        type: dict
        suboptions:
          reason:
            description: Why the set is refused.
            type: str
          remedy:
            description: What the user can do about it.
            type: str
      protect:
        description: If given, a node that has no record of the set keeps the packages that it has, or the task fails.
        type: dict
        suboptions:
          allow:
            description: With V(newer), only a downgrade is refused.
            type: str
            choices: [none, newer]
            default: none
          remedy:
            description: What the user can do about it.
            type: str
"""

    #: The same, as the items of one option.
    SETS: str


# Outside the class, where ansible-test takes every assignment for a literal.
ModuleDocFragment.SETS = r"""
options:
  sets:
    description: The sets, each as M(gpufleet.cluster.pinned_packages) takes it.
    type: list
    elements: dict
    required: true
    suboptions:
""" + textwrap.indent(ModuleDocFragment.DOCUMENTATION.partition("options:\n")[2], "    ")
