"""How a component is declared: its settings, its part of a node's plan, and the steps of its roles."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from typing import Any, Protocol

from ...module_utils._core.findings import Finding
from ...module_utils._node.node import Node
from .._core import inventory
from .._core.modes import Mode
from .._core.values import Converters, Settings
from .._stack.choice import Stack
from .._stack.set_parts import PackageSet

#: The components from which the NVIDIA stack and its repositories are chosen.
STACK = ("nvidia_driver", "cuda", "container_toolkit", "files", "rdma", "dcgm", "repositories")


@dataclass(frozen=True)
class Context:
    settings: Settings
    node: Node
    stack: Stack
    #: The inventory groups that the host is in.
    groups: frozenset[str] = frozenset()
    #: The host's position in `subnet_managers`, from 0.
    manager_rank: int | None = None
    #: False for a client, and for a host that is only a subnet manager or an NFS server.
    is_gpu_node: bool = True
    #: The lock file also lists the packages that the node has already.
    is_for_lock: bool = False
    #: An upgrade drains the node first, so it may replace a loaded driver.
    is_for_upgrade: bool = False
    #: The role that the plan is made for, in a user's own play.
    role: str | None = None
    #: A login, build or CPU node.
    is_client: bool = False

    @property
    def is_only_a_client(self) -> bool:
        return self.is_client and self.groups.isdisjoint(inventory.SERVERS)

    @property
    def running_programs(self) -> str | None:
        """The modules' option of that name. A client has no GPU job that would show that its software is in use."""
        if not self.is_client:
            return None
        return "ignore" if "user_processes" in self.settings["gpufleet_ignored_work"] else "wait"

    def tools(self, name: str, packages: Iterable[str]) -> dict[str, PackageSet]:
        """A set of the distribution's packages that are installed if missing, and not held, so they get its fixes."""
        missing = [package for package in packages if self.is_for_lock or package not in self.node.packages]
        return {name: {"name": name, "packages": [], "rules": {"requires": missing}}} if missing else {}


@dataclass(frozen=True)
class Part:
    """One component's part of a node's plan."""

    #: For the role's tasks, which find it in the plan under the component's name.
    arguments: dict[str, Any] = field(default_factory=dict)
    #: They go in the plan's `sets`, of which preflight makes a dry run.
    sets: dict[str, PackageSet] = field(default_factory=dict)
    #: A `fail` is a preflight blocker.
    findings: list[Finding] = field(default_factory=list)
    #: Entries for `apt_repositories`.
    repositories: list[dict[str, Any]] = field(default_factory=list)
    #: Mappings within `arguments` that have a `url` and a `sha256`, or an `image`. The lock rewrites them.
    downloads: list[dict[str, Any]] = field(default_factory=list)
    images: list[dict[str, Any]] = field(default_factory=list)


class Run(Protocol):
    """What a step may ask of the run so far. `RunState` answers."""

    @property
    def mode(self) -> Mode: ...

    @property
    def plan(self) -> Mapping[str, Any]: ...

    def setting(self, name: str) -> Any: ...

    def outcome(self, step: str) -> Mapping[str, Any]: ...


class Stage(Enum):
    PREFLIGHT = auto()
    CONVERGE = auto()
    VERIFY = auto()
    ALL_REDUCE = auto()
    FABRIC = auto()
    UNINSTALL = auto()
    ACCEPTANCE = auto()
    #: A node can pass without these having run. If they do run, their findings and errors count.
    OTHER = auto()


class Gate(Flag):
    """Whether the step must have succeeded, with nothing pending, for an upgrade (FORWARD) or a rollback to pass."""

    NONE = 0
    FORWARD = auto()
    BACK = auto()
    BOTH = FORWARD | BACK


def _always(_run: Run) -> bool:
    return True


@dataclass(frozen=True)
class Step:
    """A task whose result counts. It is registered as `_NAME_outcome`, and its name starts with that of its role."""

    name: str
    stage: Stage = Stage.CONVERGE
    #: Whether the run must have reached the task. Only a task behind a conditional include needs a condition.
    is_due: Callable[[Run], bool] = _always
    #: Whether skipping it, when it is due, counts as a missing answer.
    must_answer: bool = False
    #: The checks that this step's work would fix. While that work is pending, site.yml lets them only warn.
    cures: tuple[str, ...] = ()
    #: More such checks, which apply only if the task's result has a true value under the key.
    cures_if: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: Whether its work on one host fixes those checks on the others too.
    cures_other_nodes: bool = False
    gates: Gate = Gate.NONE


def _nothing(_context: Context) -> Part:
    return Part()


@dataclass(frozen=True)
class Component:
    name: str
    #: Their argument specs hold its settings.
    roles: tuple[str, ...] = ()
    #: Only for the settings whose type in the argument spec does not say enough.
    converters: Converters = field(default_factory=dict)
    #: The modules that get settings by name, each with its settings' prefix. See `_settings/by_name.py`.
    modules: Mapping[str, str] = field(default_factory=dict)
    plan: Callable[[Context], Part] = _nothing
    steps: tuple[Step, ...] = ()
    #: The other components whose settings it reads, apart from `general`. A bad setting of any other does not stop it.
    needs: tuple[str, ...] = ()
    #: site.yml applies it only to GPU nodes. In a user's own play, any host that gets its role counts as one.
    is_for_gpu_nodes: bool = False
    #: It is for clients too. Any other role for GPU nodes refuses a client.
    is_for_clients: bool = False
    #: An upgrade leaves it alone: it takes long, and is no reason to roll a driver back.
    is_workload: bool = False
    #: A workload that is applied to all nodes at once, which maintenance therefore leaves alone too.
    spans_nodes: bool = False
    #: Its roles change nothing that another run could be working on, so they can run without claiming the node.
    is_harmless: bool = False
    #: In a user's own play, its roles run even if the lock file is damaged or out of date.
    ignores_lock: bool = False
    #: A playbook that runs only its role, and so needs no other component's settings.
    own_mode: Mode | None = None
    #: For each role that removes the items that have left a list, the setting that holds the list.
    lists: Mapping[str, str] = field(default_factory=dict)
    #: The roles that a playbook loads only if a node needs them. For each, whether a node with this plan may run one
    #: of its tasks, be it only to clean up after a setting that has been removed.
    optional_roles: Mapping[str, Callable[[Mapping[str, Any]], Any]] = field(default_factory=dict)


def has_tests(run: Run) -> bool:
    """Whether verification goes on to the tests with the site's own software. An upgrade runs none."""
    can_compute = run.plan.get("is_client") or "gpus" in run.outcome("verify_cuda")
    return bool(not run.mode.is_drained and run.plan["has_tests"] and can_compute)
