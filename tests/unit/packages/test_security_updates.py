"""Security updates of what is held, with the real apt. The Release files have the fields of Ubuntu's and Debian's."""

import time
from dataclasses import asdict

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import state
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages import holds, security_updates
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.debian import pins
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import commands, verdict
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN, RunState
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._steps import security_updates as step
from tests.unit.apt_sandbox import Deb
from tests.unit.nodes import TODAY, converged, planned
from tests.unit.report.runs import whole_run

RUNNING, NEWER = "6.8.0-90-generic", "6.8.0-100-generic"
UBUNTU = {"origin": "Ubuntu", "label": "Ubuntu", "suite": "noble-security", "release": {"Codename": "noble"}}
DEBIAN = {"origin": "Debian", "label": "Debian-Security", "suite": "bookworm-security"}
DRIVER = "libnvidia-compute-580"


def kernel(release, meta="linux-image-generic"):
    return [Deb(meta, release.rpartition("-")[0], {"Depends": f"linux-image-{release}"}), Deb(f"linux-image-{release}")]


def hold(sandbox, **by_owner):
    debs = [deb for own in by_owner.values() for deb in own]
    sandbox.write("var/lib/dpkg/status", "".join(f"{deb.control}Status: hold ok installed\n\n" for deb in debs))
    for owner, own in by_owner.items():
        state.save(f"holds/{holds.KERNEL_POLICY if owner == 'kernel' else owner}", {"packages": [d.name for d in own]})


def offer(sandbox, *debs, name="archive", **fields):
    repository = sandbox.repository(name, *debs, **fields)
    sandbox.add_source(repository)
    sandbox.run("apt-get", "update")
    return repository


def audited(running=RUNNING, locked="", **typed):
    run = RunState({PLAN: planned(converged(), **typed) | {"locked": locked}})
    return step.findings({"survey": asdict(security_updates.survey(**step.options(run), running_kernel=running))}, run)


def outcome(findings):
    return [(item["status"], item.get("kind"), item.get("next_run")) for item in findings]


def test_a_new_kernel_is_found_through_the_metapackage_until_it_runs(sandbox):
    hold(sandbox, kernel=kernel(RUNNING))
    offer(sandbox, *kernel(NEWER), *kernel("6.14.0-30-generic", "linux-image-generic-hwe-24.04"), **UBUNTU)
    sandbox.forget_caches()
    before, asked = sandbox.snapshot(), len(sandbox.server.requests)
    [item] = audited()
    assert (outcome([item]), NEWER in item["found"]) == ([("warn", "kernel", "kernel_upgrade")], True)
    assert (sandbox.snapshot(), len(sandbox.server.requests)) == (before, asked)
    how = {"clone": None, "options": ["-i", "prod"], "limit": None}
    assert commands.command(how, item["next_run"], ["n1"]).endswith("site -i prod --tags kernel_upgrade --limit n1")
    change = f'`upgrade_kernel: "{NEWER}"`'
    assert change not in item["remedy"] and change in audited(upgrade_kernel=RUNNING)[0]["remedy"]
    assert all(words in audited(locked="x")[0]["remedy"] for words in (change, "lock.yml"))
    # An upgrade leaves the metapackage at its old version.
    assert outcome(audited(running=NEWER)) == [("pass", None, None)]


def test_without_a_metapackage_the_newest_kernel_of_the_series_and_flavour_counts(sandbox):
    images = ("6.1.0-59-amd64", "6.1.0-60-rt-amd64", "6.1.0-60-amd64-dbg", "6.12.48+deb12-amd64")
    hold(sandbox, kernel=[Deb("linux-image-6.1.0-50-amd64", "6.1.176-1")])
    offer(sandbox, *(Deb(f"linux-image-{name}") for name in images), **DEBIAN, release={"Suite": "oldstable-security"})
    assert '`upgrade_kernel: "6.1.0-59-amd64"`' in audited("6.1.0-50-amd64")[0]["remedy"]


def test_an_update_that_keeps_the_kernels_name_is_found(sandbox):
    hold(sandbox, kernel=[Deb("linux-image-6.1.0-50-amd64", "6.1.176-1")])
    offer(sandbox, Deb("linux-image-6.1.0-50-amd64", "6.1.176-2"), **DEBIAN)
    [item] = audited("6.1.0-50-amd64")
    assert (outcome([item]), "amd64=6.1.176-2" in item["remedy"]) == ([("warn", "kernel", None)], True)


def test_the_list_of_all_architectures_that_debian_names_and_apt_does_not_fetch_is_not_missed(sandbox):
    hold(sandbox, kernel=kernel(RUNNING))
    offer(sandbox, *kernel(RUNNING), **DEBIAN)
    [release] = sandbox.root.glob("var/lib/apt/lists/*_InRelease")
    release.write_text(release.read_text().replace("SHA256:\n", f"SHA256:\n {'0' * 64} 9 main/binary-all/Packages\n"))
    assert outcome(audited()) == [("pass", None, None)]


def test_an_update_outside_the_security_pocket_is_none(sandbox):
    hold(sandbox, kernel=kernel(RUNNING))
    offer(sandbox, *kernel(NEWER), **UBUNTU | {"suite": "noble-updates"})
    assert outcome(audited()) == [("skip", None, None)]
    offer(sandbox, **UBUNTU)
    assert outcome(audited()) == [("pass", None, None)]


def test_an_update_that_our_pin_hides_is_found(sandbox):
    old, new = "580.173.02-0ubuntu0.24.04.1", "580.196.07-0ubuntu0.24.04.1"
    hold(sandbox, nvidia_driver=[Deb(DRIVER, old)])
    sandbox.write("etc/apt/preferences.d/00-gpufleet-nvidia_driver.pref", pins.render({DRIVER: old}))
    offer(sandbox, Deb(DRIVER, new), **UBUNTU)
    assert f"Candidate: {old}" in sandbox.run("apt-cache", "policy", DRIVER).stdout
    [item] = audited(nvidia_driver_source="ubuntu")
    assert outcome([item]) == [("warn", "nvidia_driver", "driver_upgrade")]
    assert '`nvidia_driver_version: "580.196.07"`' in item["remedy"]


def test_ubuntus_driver_is_no_update_of_nvidias(sandbox):
    hold(sandbox, nvidia_driver=[Deb(DRIVER, "580.178.04-1ubuntu1")])
    offer(sandbox, Deb(DRIVER, "580.196.07-0ubuntu0.24.04.1"), **UBUNTU)
    assert outcome(audited()) == [("pass", None, None)]


def test_a_package_that_the_site_has_added_moves_by_its_own_version(sandbox):
    hold(sandbox, cuda=[Deb("libfftw3", "3.3-1")])
    offer(sandbox, Deb("libfftw3", "3.3-1ubuntu0.1"), **UBUNTU)
    [item] = audited(cuda_extra_packages=["libfftw3", "m4"])
    assert ('["m4", "libfftw3=3.3-1ubuntu0.1"]' in item["remedy"], item["next_run"]) == (True, "site")


@pytest.mark.parametrize(("mode", "states"), [(Mode.AUDIT, ["active"]), (Mode.VERIFY, [])])
def test_the_warning_fails_nothing_and_its_waiver_concerns_only_the_audit(mode, states):
    waiver = {"check": step.CHECK, "subject": "kernel", "reason": "next window", "expires": "2027-01-31"}
    found = [finding(step.CHECK, "warn", "kernel")] if mode is Mode.AUDIT else []
    answer = {"_package_holds_updates_outcome": {"findings": found}}
    run = whole_run(mode, variables=answer, plan=planned(converged(), verify_waivers=[waiver]))
    fleet = verdict.decide({"n1": run}, ["n1"], TODAY)
    assert (fleet.nodes[0]["standing"], [row["state"] for row in fleet.waivers]) == ("ok", states)


def test_lists_that_are_old_damaged_or_gone_are_no_pass(sandbox, monkeypatch):
    hold(sandbox, kernel=kernel(RUNNING))
    offer(sandbox, *kernel(RUNNING), **UBUNTU)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time(): now + 31 * 86400)  # noqa: B008
        assert outcome(audited()) == [("warn", "stale", None)]
    [packages], [release] = (sandbox.root.glob(f"var/lib/apt/lists/*_{name}*") for name in ("Packages", "InRelease"))
    for damage in (
        lambda: packages.write_bytes(packages.read_bytes()[:40]),
        packages.unlink,
        lambda: release.write_text(""),
    ):
        damage()
        with pytest.raises(GpufleetError) as raised:
            audited()
    assert outcome(step.findings({"unreadable": vars(raised.value)}, RunState({}))) == [("unknown", None, None)]
    release.unlink()
    assert outcome(audited()) == [("warn", "unfetched", None)]
