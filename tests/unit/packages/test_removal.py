"""What the full uninstall removes and what it spares, with the real apt and dpkg."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import state
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._nfs import exports_file, table
from ansible_collections.gpufleet.cluster.plugins.module_utils._opensm import instances
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages import ownership
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform import removal
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.debian import apt_logs
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.debian.repositories import entries
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.model import Installed, Logged, Package
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import kernels
from ansible_collections.gpufleet.cluster.plugins.module_utils._uninstall import choice, packages, records
from tests.unit.apt_sandbox import Deb, architecture

KERNEL = "6.8.0-94-generic"


def with_settings(name, **fields):
    return Deb(name, fields=fields, files={f"etc/{name}.conf": "a\n"}, scripts={"conffiles": f"/etc/{name}.conf\n"})


@pytest.fixture
def node(sandbox, pin, monkeypatch):
    """The site has installed `adopted` before our sets, and `app` after them."""
    monkeypatch.setattr(kernels, "in_use", lambda: [KERNEL])
    for module, name in ((exports_file, "of_the_site"), (exports_file, "live"), (table, "fstab"), (table, "mounted")):
        monkeypatch.setattr(module, name, dict)
    monkeypatch.setattr(instances, "find", list)
    ours = [with_settings("tool", Depends="adopted, libused, libspare"), with_settings("edited"), Deb("held")]
    ours += [Deb(f"linux-image-{KERNEL}"), Deb(f"linux-headers-{KERNEL}")]
    others = [Deb("adopted"), Deb("libused"), Deb("libspare"), Deb("app", fields={"Depends": "libused"})]
    sandbox.add_source(sandbox.repository("vendor", *ours, *others))
    sandbox.run("apt-get", "update")
    sandbox.run("apt-get", "install", "-y", "adopted")
    pin("tool", "adopted", requires=[deb.name for deb in ours[1:]])
    sandbox.run("apt-get", "install", "-y", "app")
    sandbox.run("apt-mark", "hold", "held")
    sandbox.write("etc/edited.conf", "the site's\n")
    sandbox.server.stop()
    return sandbox


def test_only_what_we_installed_and_nobody_needs_goes_and_either_proof_will_do(node):
    leaving = {"tool", "edited", "libspare", f"linux-headers-{KERNEL}"}
    log, record = node.root / "var/log/apt/history.log", state.load("ownership")
    rotated = node.write("var/log/apt/history.log.2.gz", gzip.compress(log.read_bytes()))
    log.unlink()
    state.forget("ownership")
    assert set(packages.plan().leaving) == leaving
    rotated.unlink()
    unproved = packages.plan()
    assert not unproved.leaving and "tool" in unproved.findings[0]["found"]

    state.save("ownership", record)
    state.save("replaced-driver", {"version": "535.104.05"})
    state.save("former-members", {"nvidia_driver": ["tool"]})
    assert set(packages.plan().leaving) == leaving - {"tool", "libspare"}
    state.forget("replaced-driver")
    before, planned = node.snapshot(), packages.plan()
    packages.remove(planned, 5, Changes(check_mode=True))
    assert (set(planned.leaving), node.snapshot()) == (leaving, before)
    packages.remove(planned, 5, Changes(check_mode=False))
    assert set(node.installed()) == {"adopted", "app", "libused", "held", f"linux-image-{KERNEL}"}
    assert [path.name for path in (node.root / "etc").glob("*.conf")] == ["edited.conf"]
    # The record outlasts the default uninstall.
    records.set_aside(Changes(check_mode=False))
    assert "tool" in ownership.installed_by_us() and not state.names("holds")
    assert not packages.plan().leaving and not packages.plan().purged


def logged(is_ours, added="", removed=""):
    return Logged(is_ours, frozenset(added.split()), frozenset(removed.split()))


@pytest.mark.parametrize(
    ("history", "ours"),
    [
        ([logged(True, "a b"), logged(True, "c", "a")], {"a", "b", "c"}),
        ([logged(False, "old"), logged(True, "new", "old")], set()),
        ([logged(True, "a"), logged(False, "", "a"), logged(False, "a")], set()),
    ],
)
def test_what_replaces_a_package_of_the_sites_or_was_installed_again_by_it_is_not_ours(history, ours):
    assert ownership.replay((), history) == ours


@given(st.sets(st.from_regex(r"[a-z0-9][a-z0-9+.-]{1,9}", fullmatch=True), max_size=4), st.text(max_size=40))
def test_a_log_gives_its_packages_whatever_comes_before_it(names, noise):
    listed = ", ".join(f"{name}:amd64 (1:2.0-1, automatic)" for name in sorted(names))
    log = f"{noise}\n\nStart-Date: 2026-01-01\nCommandline: apt install\nInstall: {listed}\nPurge: libc6:i386 (2)\n"
    assert apt_logs.parse(log, "amd64")[-1] == Logged(False, frozenset(names), frozenset(["libc6:i386"]))


def test_a_dependency_stays_through_a_provider_but_not_where_the_site_has_an_alternative():
    described = {
        "app": ("mpi, cc | own-cc", ""),
        "openmpi": ("libverbs", "mpi"),
        **dict.fromkeys(("libverbs", "cc", "own-cc"), ("", "")),
    }
    installed = {
        name: Installed(Package(name, "1", depends=depends, provides=provides), False, "installed")
        for name, (depends, provides) in described.items()
    }
    assert set(choice.staying({"openmpi", "libverbs", "cc"}, installed, {})) == {"openmpi", "libverbs"}


STANZA = "Types: deb\nURIs: http://a.example/ http://b.example/\nSuites: /\n"


@pytest.mark.parametrize(
    ("name", "text", "added"),
    [
        ("site.list", "deb http://a.example/ /\ndeb http://b.example/ /\n", ""),
        ("site.list", "deb http://a.example/ /\n", "deb http://c.example/ /\n"),
        ("site.sources", STANZA, ""),
        ("site.sources", STANZA.replace(" http://b.example/", ""), "\n# edited since\n"),
    ],
)
def test_our_repositories_go_and_the_entries_that_we_disabled_come_back(sandbox, name, text, added):
    path = sandbox.root / "etc/apt/sources.list.d" / name
    disabled = entries.disable(str(path), text, architecture(), lambda entry: "a.example" in entry.uri)
    path.write_text(disabled + added)
    sandbox.write(f"{path}.gpufleet.bak", text)
    sandbox.write(
        path.with_name("gpufleet-cuda.sources"), "# Managed by gpufleet.cluster. Changes here are overwritten."
    )
    sandbox.write(path.with_name("gpufleet-own.sources"), "# The site's.\n")
    changes = Changes(check_mode=False)
    removal.here().restore_repositories(changes)
    assert disabled != text and path.read_text() == text + added
    copies = {f"{name}.gpufleet.bak"} if added else set()
    assert {item.name for item in path.parent.iterdir()} == {name, "gpufleet-own.sources", *copies}
