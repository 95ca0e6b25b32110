"""One node's items: those that its steps have returned, and those that follow from them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...module_utils._core import plan_items
from ...module_utils._core.findings import PENDING, Finding
from ...module_utils._core.plan_items import Item
from ...module_utils._dcgm.services import ENGINE, EXPORTER
from ...module_utils._platform import versions
from .._components import registry
from .._run.run_state import RunState
from .model import DISRUPTIVE, KINDS

_OF_PACKAGES = ("install", "replace", "remove")
#: The sets whose version the plan gives, each with its name in the report's facts.
_VERSIONED = {
    "nvidia_driver": "driver",
    **{name: name for name in ("cuda", "cudnn", "nccl", "container_toolkit", "dcgm", "nvlsm", "rdma")},
}


def of(run: RunState) -> list[Item]:
    """For a run that drains no node, and so leaves pending work pending."""
    items: list[Item] = []
    for step, outcome in run.outcomes().items():
        own, waiting = returned_by(step, outcome), pending(outcome)
        items += map(put_off, waiting)
        # Such a step changes nothing now. Its items say what its pending work consists of.
        items += _waiting(own, waiting[0]) if waiting and not outcome.get("changed") else own
    return completed(items, run)


def _waiting(items: Sequence[Item], finding: Finding) -> Iterator[Item]:
    for kind in DISRUPTIVE:
        if subjects := [item.subject for item in items if item.kind == kind]:
            yield Item("pending", f"{kind} {', '.join(subjects)}".strip(), waits_for=finding["found"])


def returned_by(step: str, outcome: Mapping[str, Any]) -> list[Item]:
    """A step that would change something is in the plan even if it does not say what."""
    items = [item for entry in outcome.get(plan_items.KEY) or () for item in _loaded(entry)]
    if outcome.get("changed") and not items:
        return [Item("configure", registry.role_of(step))]
    return items


def _loaded(entry: Mapping[str, Any]) -> Iterator[Item]:
    """Ansible blanks a secret wherever it occurs in a result, even within a kind or a number."""
    item = Item(**entry)
    if item.kind not in KINDS:
        item = replace(item, kind="unknown")
    if isinstance(entry.get("download_bytes"), str):
        yield from (replace(item, download_bytes=0), Item("download", item.subject))
    else:
        yield item


def pending(outcome: Mapping[str, Any]) -> list[Finding]:
    return [item for item in outcome.get("findings") or () if item["check"] == PENDING]


def put_off(finding: Finding) -> Item:
    return Item("pending", finding["expected"], waits_for=finding["found"])


def completed(items: Iterable[Item], run: RunState) -> list[Item]:
    """Without repeats, and with the versions and with what only the real run can find out."""
    given = _without_repeats(items)
    return _without_repeats([*given, *_versions(given, run), *_after_packages(given, run)])


def _without_repeats(items: Iterable[Item]) -> list[Item]:
    """Each set is simulated on the node as it is, so several may bring the same dependency. The first one counts."""
    first: dict[tuple[str, ...], Item] = {}
    for item in items:
        first.setdefault((item.kind, item.subject, item.reason if item.kind == "reboot" else ""), item)
    return list(first.values())


def _versions(items: Sequence[Item], run: RunState) -> Iterator[Item]:
    moving = {item.subject: item for item in items if item.kind in ("install", "replace") and item.before != item.after}
    removed = {item.subject: item.before for item in items if item.kind == "remove" and item.before}
    facts = run.outcome("verify_health").get("facts") or {}
    for name, subject in _VERSIONED.items():
        wanted = run.plan.get("sets", {}).get(name, {}).get("packages", ())
        # Only the site's extra packages have this key. Their versions are not the component's.
        named = [package["name"] for package in wanted if "any_origin" not in package]
        if named and named[0] in removed:
            yield Item("version", subject, versions.upstream(removed[named[0]]))
        # Each CUDA toolkit has a package of its own.
        for item in (moving[package] for package in (named if name == "cuda" else named[:1]) if package in moving):
            before = versions.upstream(item.before) if item.before else facts.get(subject) or ""
            if name != "cuda" and before != versions.upstream(item.after):
                yield Item("version", subject, before, versions.upstream(item.after))
        if name == "cuda" and any(package in moving for package in named):
            members = run.outcome("cuda_packages").get("packages", {})
            after = [moving[package].after if package in moving else members.get(package) for package in named]
            before = " and ".join(filter(None, [facts.get("cuda"), *facts.get("other_toolkits", ())]))
            yield Item("version", subject, before, " and ".join(versions.upstream(at) for at in after if at))


def _after_packages(items: Sequence[Item], run: RunState) -> Iterator[Item]:
    """The later steps of a dry run see the node without the packages. A reboot restarts everything anyway."""
    packages = {item.subject: item for item in items if item.kind in _OF_PACKAGES}
    if not packages or any(item.kind == "reboot" for item in items):
        return
    scripts = "a dry run does not run them"
    yield Item("unknown", "which services the packages' own scripts start or restart", reason=scripts)
    if any(
        packages[name].kind == "replace"
        for name in run.outcome("dcgm_packages").get("packages", ())
        if name in packages
    ):
        for unit in (ENGINE, EXPORTER) if run.setting("dcgm_exporter") else (ENGINE,):
            yield Item("restart", unit, reason="it runs from files that are replaced")
    if any(item.subject == "driver" and item.after for item in _versions(items, run)):
        node = run.node
        if run.stack.signed_modules and node.boot_candidates[0] != node.running_kernel:
            reason = f"its signed modules may fit only kernel {node.boot_candidates[0]}, which is not running"
            yield Item("unknown", "whether the new driver needs a reboot", reason=reason)
