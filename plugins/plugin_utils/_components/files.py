"""A driver, toolkits and cuDNN from runfiles and archives. The components that install them declare the steps."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...module_utils._core import credentials
from ...module_utils._core.findings import Finding, finding
from ...module_utils._platform import package_groups, versions
from ...module_utils._probes.driver import RIVALS
from ...module_utils._runfiles.trees import PREFIX, are_nested
from .._catalog import names
from .._core import values
from .._core.values import cuda_minor
from .._stack.package_sets import waits_for_driver
from .model import STACK, Component, Context, Part


def _file(given: Mapping[str, Any], *optional: str) -> dict[str, str]:
    if not {"url", "sha256"} <= set(given) <= {"url", "sha256", *optional}:
        raise ValueError(
            f"a mapping with a url and a sha256{''.join(f', and optionally a {name}' for name in optional)}"
        )
    checksum, place = str(given["sha256"]).strip().lower().removeprefix("sha256:"), values.text(given["url"])
    if not re.fullmatch("[0-9a-f]{64}", checksum):
        raise ValueError("a sha256 with the 64 digits that `sha256sum` prints")
    url = Path(place).as_uri() if place.startswith("/") else credentials.without_query(values.url(place))
    found = {"url": url, "sha256": checksum}
    if "prefix" in given:
        found["prefix"] = values.text(given["prefix"]).rstrip("/")
        if not re.fullmatch(PREFIX, found["prefix"]):
            raise ValueError("a prefix of two folders or more, of letters, digits and _.+-, which the installers need")
    return found


def cuda_toolkits(value: Any) -> list[dict[str, str]]:
    toolkits: dict[str, dict[str, str]] = {}
    for item in [] if values.is_none(value) else values.items(value):
        entry = dict(item) if isinstance(item, Mapping) else {"version": item}
        version, state = entry.pop("version", None), str(entry.pop("state", "present"))
        if state not in ("present", "absent") or (entry and "url" not in entry):
            raise ValueError(
                "versions, or mappings with a version and a state of present or absent, or a runfile's url"
            )
        toolkit = {"version": values.cuda_version(version), "state": state, **(_file(entry, "prefix") if entry else {})}
        minor = values.cuda_minor(toolkit["version"])
        if toolkits.setdefault(minor, toolkit) != toolkit:
            raise ValueError(f"one entry for CUDA {minor}, whose releases share one folder")
    return list(toolkits.values())


def _archive(value: Any) -> dict[str, str]:
    given = values.mapping(value)
    state = str(given.pop("state", "present"))
    if state not in ("present", "absent"):
        raise ValueError("a state of present or absent")
    return {**_file(given, "prefix"), "state": state}


def _replacement(value: Any) -> bool | dict[str, str]:
    if isinstance(value, Mapping) or str(value).lstrip().startswith("{"):
        return _file(values.mapping(value))
    return values.boolean(value)


_CONVERTERS: values.Converters = {
    "cuda_versions": cuda_toolkits,
    "cudnn_archive": _archive,
    "nvidia_driver_runfile": lambda value: _file(values.mapping(value)),
    "nvidia_driver_replace_runfile": _replacement,
}


#: Older installers load the module to try it, which fails while nouveau has the GPUs.
_FIRST_TO_SKIP_LOADING = 550


def plan(context: Context) -> Part:
    settings, stack, node = context.settings, context.stack, context.node
    if not (context.is_gpu_node or context.is_client):
        return Part({"driver": {}, "cuda": [], "cudnn": [], "defer": None})
    driver: dict[str, Any] = {}
    if settings["nvidia_driver_runfile"] and stack.manages_driver:
        flavour = {"kernel_modules": stack.kernel_modules, "compute_only": stack.compute_only}
        driver["wanted"] = {
            **settings["nvidia_driver_runfile"],
            "version": versions.upstream(stack.driver or ""),
            **flavour,
        }
    if (replacement := settings["nvidia_driver_replace_runfile"]) and stack.manages_driver:
        driver |= {"replace": "wanted" not in driver, "rollback": None if replacement is True else dict(replacement)}
    cuda = [
        {"prefix": f"/usr/local/cuda-{cuda_minor(item['version'])}", **item}
        for item in settings["cuda_versions"] or ()
        if "url" in item
    ]
    archive = settings["cudnn_archive"]
    version = versions.upstream(stack.cudnn or "0")
    cudnn = [{"prefix": f"/opt/nvidia/cudnn-{version}", "version": version, **archive}] if archive else []
    waiting = waits_for_driver(stack, node)
    defer = "an upgrade moves only packages and the driver" if context.is_for_upgrade else waiting and waiting["reason"]
    files = [
        driver.get("wanted"),
        driver.get("rollback"),
        *(item for item in (*cuda, *cudnn) if item["state"] == "present"),
    ]
    return Part(
        {"driver": driver, "cuda": cuda, "cudnn": cudnn, "defer": defer},
        findings=list(_blockers(context, driver.get("wanted"), cuda, cudnn)),
        downloads=list(filter(None, files)),
    )


def _blockers(
    context: Context, driver: Any, cuda: list[dict[str, str]], cudnn: list[dict[str, str]]
) -> Iterator[Finding]:
    """Two installers must never own parts of one component."""
    settings, node = context.settings, context.node

    def refuse(subject: str, found: str, remedy: str) -> Finding:
        return finding("runfile", "fail", subject, "", found, remedy)

    for first, second in itertools.combinations([item["prefix"] for item in (*cuda, *cudnn)], 2):
        if are_nested(first, second):
            yield refuse("prefix", f"{first} and {second} overlap", "Give each a folder of its own.")
    if settings["nvidia_driver_runfile"] and "nvidia_driver" in context.stack.left_to_dgx_os:
        yield refuse("nvidia_driver_runfile", "DGX OS has its own driver", "Unset it for this node.")
    if driver:
        if len(versions.numbers(settings["nvidia_driver_version"] or "")) < 2:
            yield refuse(
                "nvidia_driver_runfile",
                "its release is not stated",
                "Set nvidia_driver_version to the runfile's release.",
            )
        if packaged := package_groups.release(node.packages, package_groups.DRIVER_LIBRARY):
            found = f"driver {packaged} is installed from packages, and a runfile is not installed over them"
            yield refuse("nvidia_driver_runfile", found, "Keep the packages, or drain the node and remove them.")
        if context.stack.signed_modules:
            yield refuse(
                "nvidia_driver_runfile",
                "signed modules come only as packages",
                "Unset it, or set nvidia_driver_signed_modules: false.",
            )
        rivals = set(RIVALS).intersection(node.loaded_modules)
        if rivals and versions.numbers(driver["version"])[:1] < (_FIRST_TO_SKIP_LOADING,):
            remedy = "First unset nvidia_driver_runfile and run site.yml with --tags nouveau,reboot. Then set it again."
            yield refuse("nvidia_driver_runfile", f"this installer fails while {min(rivals)} is loaded", remedy)
    for item in (item for item in cuda if item["state"] == "present"):
        major, minor = versions.numbers(item["version"])[:2]
        if (package := names.CUDA_TOOLKIT.format(major=major, minor=minor)) in node.packages:
            yield refuse("cuda_versions", f"{package} is installed", "Remove it with state: absent first.")
    if any(item["state"] == "present" for item in cudnn):
        if not context.stack.cudnn or not settings["cudnn_version"]:
            yield refuse("cudnn_archive", "its version is not stated", "Set cudnn_version to the archive's release.")
        if packaged := next(iter(package_groups.members(node.packages, names.CUDNN_FAMILY)), None):
            yield refuse("cudnn_archive", f"{packaged} is installed, and one would hide the other", "Remove it first.")


COMPONENT = Component("files", converters=_CONVERTERS, plan=plan, needs=STACK)
