"""The hold on the kernel, dnf-automatic, and security advisories, with the real dnf."""

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages import security_updates, update_guard
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform import auto_updates, database
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import kernels
from tests.el import small_stack as small
from tests.el.small_stack import KERNELS, NEW, pinned
from tests.lab.host import MACHINE
from tests.lab.packages.el.repository import Advisory
from tests.lab.packages.el.rpm import Package

RUNNING = f"{KERNELS[0]}.{MACHINE}"
AUTOMATIC = "/etc/dnf/automatic.conf"


def hold_kernel(root, monkeypatch, packages=()):
    monkeypatch.setattr(kernels, "in_use", lambda: [RUNNING])

    def work():
        changes = Changes(check_mode=False)
        update_guard.hold(True, packages, changes, 5)
        return changes.changed

    return root.call(work)


def test_the_hold_on_a_kernel_covers_parts_that_come_later(root, monkeypatch):
    small.offer(root, NEW)
    assert hold_kernel(root, monkeypatch)
    pinned(root, NEW)
    root.sh("dnf -y install kernel-modules-extra; dnf -y upgrade")
    assert {version for name, version in root.installed().items() if name.startswith("kernel")} == {KERNELS[0]}
    assert not hold_kernel(root, monkeypatch)


def test_without_the_plugin_nothing_counts_as_held_and_our_lines_still_go(root, monkeypatch):
    small.offer(root)
    hold_kernel(root, monkeypatch)
    root.sh(f"rpm -e {small.PLUGIN.name}")
    assert not any(item.held for item in root.call(lambda: database.here().installed()).values())
    root.module("update_guard", hold_kernel=False)
    assert root.sh(f"cat {small.LOCK_LIST}") == ""


def test_dnf_automatic_leaves_our_patterns_and_the_sites_alone(root):
    names = ("slurm-slurmd", "sites-own", "tzdata")
    root.install(*(Package(name, "1-1") for name in names))
    updates = root.repository("baseos")
    updates.publish(*(Package(name, "2-1") for name in names))
    root.add(updates)
    theirs = "[commands]\napply_updates = yes\nreboot = when-changed\nnetwork_online_timeout = 0\n"
    theirs += "[emitters]\nemit_via = stdio\n[base]\nexcludepkgs = sites-*\n"
    root.write(AUTOMATIC, theirs)
    root.module("update_guard", hold_kernel=False, patterns=[r"(slurm|munge)[a-z0-9]*([-.].+)?"])

    root.sh("/usr/bin/python3 -c 'import sys, dnf.automatic.main as m; sys.exit(m.main([]))'")
    assert [root.installed()[name] for name in names] == ["1-1", "1-1", "2-1"]
    # Debian 12's dnf-automatic is too old to reboot. This is the parser by which a newer one decides.
    ask = (
        f"import libdnf; p = libdnf.conf.ConfigParser(); p.read('{AUTOMATIC}'); print(p.getValue('commands', 'reboot'))"
    )
    assert root.run("/usr/bin/python3", "-c", ask).stdout.strip() == "never"
    root.call(lambda: auto_updates.here().release(Changes(check_mode=False)))
    assert root.sh(f"cat {AUTOMATIC}") == theirs.strip()


def test_a_dnf_automatic_that_loads_no_plugins_overrides_the_locks(root):
    for base, subjects in (("debuglevel = 1", []), ("plugins = 0", [AUTOMATIC]), ("pluginpath = /opt", [AUTOMATIC])):
        root.write(AUTOMATIC, f"[base]\n{base}\n")
        findings = root.module("update_guard", hold_kernel=False, patterns=["slurm"])["findings"]
        assert [item["subject"] for item in findings if item["check"] == "overridden"] == subjects


def test_a_file_that_we_make_for_dnf_automatic_sends_no_mail_until_the_site_asks_for_it(root):
    def emitters():
        root.call(lambda: auto_updates.here().exempt(["slurm"], Changes(check_mode=False)))
        ask = f"import dnf.automatic.main as m; c = m.AutomaticConfig('{AUTOMATIC}'); print(*c.emitters.emit_via)"
        return root.run("/usr/bin/python3", "-c", ask).stdout.split()

    root.sh(f"rm {AUTOMATIC}")
    assert emitters() == ["stdio"]
    root.sh(f"sed -i '1i [emitters]\\nemit_via = motd' {AUTOMATIC}")
    assert emitters() == ["motd"]


def test_held_security_updates_are_read_from_the_nodes_own_cache(root, monkeypatch):
    system, _ = small.offer(root)
    root.install(Package("munge", "1-1"), Package("cmake", "1-1"))
    munge, cmake = Package("munge", "2-1"), Package("cmake", "2-1")
    system.advisories = [Advisory("SA-1", [munge, *small.kernel(KERNELS[1])]), Advisory("BA-1", [cmake], "bugfix")]
    system.publish(munge, cmake)
    hold_kernel(root, monkeypatch, ["munge", "cmake"])
    assert "baseos" in root.call(security_updates.survey, {}, (), RUNNING).unfetched

    root.sh("dnf makecache; touch /root/mark")
    root.requests.clear()
    found = root.call(security_updates.survey, {}, (), RUNNING)
    assert [(item.name, item.offered) for item in found.updates] == [("munge", "2-1")]
    assert found.kernel == f"{KERNELS[1]}.{MACHINE}"
    assert list(found.ages_days) == ["baseos"]
    assert found.ages_days["baseos"] < 1
    assert root.requests == []
    assert root.sh("find /var -newer /root/mark ! -path '/var/lib/rpm*'") == ""
