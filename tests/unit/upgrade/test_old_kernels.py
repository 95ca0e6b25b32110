"""Which kernels an upgrade removes, with the real apt and dpkg."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._journal.journal import Journal
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.debian import kernels as layout
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import kernels
from ansible_collections.gpufleet.cluster.plugins.module_utils._upgrade import old_kernels
from tests.unit.apt_sandbox import Deb

#: The first came with the node. One's name is the start of another's.
FIRST, OLD, HELD, NEEDED, FALLBACK, RUNNING = RELEASES = [f"6.8.0-{abi}-generic" for abi in (8, 9, 10, 11, 90, 94)]


def parts(release):
    common = f"linux-headers-{release.removesuffix('-generic')}"
    image = Deb(f"linux-image-{release}", fields={"Depends": f"linux-modules-{release}"})
    return [
        image,
        Deb(f"linux-modules-{release}"),
        Deb(f"linux-headers-{release}", fields={"Depends": common}),
        Deb(common),
    ]


def test_only_a_kernel_of_an_earlier_upgrade_goes_and_only_if_nothing_needs_it(sandbox, monkeypatch):
    debs = [deb for release in RELEASES for deb in parts(release)]
    debs.append(Deb("lustre-modules", fields={"Depends": f"linux-image-{NEEDED}"}))
    sandbox.add_source(sandbox.repository("ubuntu", *debs))
    sandbox.run("apt-get", "update")
    sandbox.run("apt-get", "install", "--yes", *(deb.name for deb in debs))
    sandbox.run("apt-mark", "hold", f"linux-modules-{HELD}")
    monkeypatch.setattr(layout, "bootable", lambda: RELEASES)
    monkeypatch.setattr(kernels, "running", lambda: RUNNING)
    monkeypatch.setattr(kernels, "boot_candidates", lambda: [RUNNING])
    for release in RELEASES[1:-1]:
        Journal(phase="done", moved=[deb.name for deb in parts(release)]).save()
        old_kernels.remember()
    Journal(phase="installing", kernel=FALLBACK).save()

    before, planned = set(sandbox.installed()), {step.name for step in old_kernels.dry_run(RUNNING)}
    old_kernels.remove(Changes(check_mode=False), 5)
    assert before - set(sandbox.installed()) == planned == {deb.name for deb in parts(OLD)}


@pytest.mark.parametrize(
    ("journal", "is_ours"),
    [
        (Journal(phase="done", moved=[f"linux-image-{OLD}"]), True),
        (Journal(phase="rolled_back", moved=[f"linux-image-{OLD}"]), False),
        # The site had installed it, and the upgrade added its headers.
        (Journal(phase="done", moved=[f"linux-headers-{OLD}"], installed={f"linux-image-{OLD}": "1"}), False),
    ],
)
def test_a_kernel_is_ours_if_an_upgrade_brought_its_image(monkeypatch, journal, is_ours):
    monkeypatch.setattr(layout, "bootable", lambda: RELEASES)
    journal.save()
    assert old_kernels.ours() == ([OLD] if is_ours else [])
