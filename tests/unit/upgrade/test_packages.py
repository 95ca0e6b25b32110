"""Staging and the way back, with the real apt and dpkg."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from ansible.module_utils import basic

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._journal import journal
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages import integrity, offers
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.pinned_set import PinnedSet
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.record import Record
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform import stage
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.debian import kernels as layout
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.debian import pins
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.model import Request
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.sources import Sources
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import kernels, workloads
from ansible_collections.gpufleet.cluster.plugins.module_utils._upgrade import restore, snapshot, staging
from ansible_collections.gpufleet.cluster.plugins.modules import upgrade_packages
from tests.unit.apt_sandbox import Deb, architecture
from tests.unit.packages.vendor import held

A, B = "1:570.1-1", "580.2-1"


def branch(name, version, depends="", **scripts):
    """Two branches that conflict, as NVIDIA's eras of names do."""
    rivals = {"Conflicts": "any-library", "Provides": "any-library"}
    return [
        Deb(f"driver-{name}", version, {"Depends": f"library-{name} (= {version}), shared (= {version}){depends}"}),
        Deb(f"library-{name}", version, rivals, scripts=scripts),
        Deb("shared", version),
    ]


def request(name, version):
    return [Request.from_params({"name": "driver", "packages": [f"driver-{name}={version}"]})]


@pytest.fixture(autouse=True)
def only_packages(monkeypatch):
    """The rest of a rollback is about the kernel, and is tested in the lab."""
    monkeypatch.setattr(restore, "_restore_boot", lambda *_arguments: None)


@pytest.fixture
def upstream(sandbox, pin):
    repository = sandbox.repository("cuda", *branch("a", A), Deb("helper"))
    sandbox.add_source(repository)
    pin(f"driver-a={A}")
    shutil.rmtree(sandbox.root / "var/cache/apt/archives")
    (sandbox.root / "var/cache/apt/archives").mkdir()
    return repository


def prepare(requests):
    staged = staging.fill(requests, Sources(), staging.dry_run(requests, Sources())["sets"], require_rollback=True)
    snapshot.begin(
        {"id": "run", "since": ""}, ["driver"], {**staged, "moves_kernel": False}, {"findings": [], "versions": {}}
    )


def install(requests):
    PinnedSet(requests[0], Sources(staged=True), Changes(False), 5).converge()


def go_back():
    snapshot.set_phase(journal.GOING_BACK, "because")
    changes = Changes(False)
    restore.restore(False, None, changes, 5)
    return changes.changed


def state(sandbox):
    return (
        sandbox.installed(),
        held(sandbox),
        [path.read_text() for path in sandbox.root.glob("etc/apt/preferences.d/*")],
    )


def test_once_staged_a_node_goes_across_branches_and_back_without_a_repository(sandbox, upstream, pin):
    before = state(sandbox)
    upstream.publish(*branch("b", B, ", helper"))
    prepare(request("b", B))
    assert state(sandbox) == before
    requests = len(sandbox.server.requests)
    install(request("b", B))
    assert sandbox.installed() == {"driver-b": B, "library-b": B, "shared": B, "helper": "1.0-1"}
    snapshot.set_phase(journal.DONE, None)
    assert go_back()
    assert state(sandbox) == before
    assert not go_back()
    assert not pin(f"driver-a={A}")["changed"]
    assert len(sandbox.server.requests) == requests


@pytest.mark.parametrize("script", ["preinst", "postinst"])
def test_a_failed_install_script_is_rolled_back_with_the_holds(sandbox, upstream, script):
    before = state(sandbox)
    upstream.publish(*branch("b", B, **{script: "exit 1"}))
    prepare(request("b", B))
    with pytest.raises(GpufleetError, match="Could not install"):
        install(request("b", B))
    go_back()
    assert state(sandbox) == before


def test_a_second_beginning_keeps_the_first_snapshot(sandbox, upstream):
    before = state(sandbox)
    upstream.publish(*branch("b", B))
    for _attempt in range(2):
        prepare(request("b", B))
        install(request("b", B))
    go_back()
    assert state(sandbox) == before


def test_a_rollback_whose_kernel_has_been_removed_is_refused_and_changes_nothing(sandbox, upstream, monkeypatch):
    old, new = "6.8.0-90-generic", "6.8.0-94-generic"
    upstream.publish(*branch("b", B))
    prepare(request("b", B))
    install(request("b", B))
    replace(journal.Journal.load(), kernel=old).save()
    before, images = state(sandbox), [new, old]
    monkeypatch.setattr(kernels, "running", lambda: new)
    monkeypatch.setattr(layout, "bootable", lambda: images)
    assert restore.dry_run()["lacks"] == []

    images.remove(old)
    assert restore.dry_run()["lacks"] == [f"kernel {old}"]
    with pytest.raises(GpufleetError, match=old):
        go_back()
    assert state(sandbox) == before


def test_the_dry_run_of_a_rollback_writes_nothing(sandbox, upstream):
    upstream.publish(*branch("b", B, ", helper"))
    prepare(request("b", B))
    install(request("b", B))
    sandbox.forget_caches()
    before = sandbox.snapshot()
    assert "helper" in [step["name"] for step in restore.dry_run()["steps"]]
    assert sandbox.snapshot() == before


def test_the_dry_run_names_what_the_old_packages_lack_since_they_could_not_be_installed_again(sandbox, upstream, pin):
    upstream.publish(*branch("b", B, ", helper"))
    pin(f"driver-b={B}")
    assert staging.dry_run(request("a", A), Sources())["lost_dependencies"] == []
    sandbox.run("dpkg", "--force-depends", "--remove", "helper")
    assert staging.dry_run(request("a", A), Sources())["lost_dependencies"] == ["helper"]


def test_a_package_that_does_not_download_stops_the_staging(sandbox, upstream):
    before = state(sandbox)
    upstream.publish(*branch("b", B))
    next(upstream.directory.glob("pool/library-b_*")).unlink()
    with pytest.raises(GpufleetError, match=r"(?s)404.*No package was changed"):
        prepare(request("b", B))
    assert (state(sandbox), journal.Journal.load().phase) == (before, "")


def test_a_release_that_upstream_has_dropped_leaves_no_way_back_unless_an_upgrade_brought_it(sandbox, upstream):
    upstream.debs.clear()
    upstream.publish(*branch("b", B))
    assert staging.dry_run(request("b", B), Sources())["unavailable"] == [
        f"driver-a {A}",
        f"library-a {A}",
        f"shared {A}",
    ]
    with pytest.raises(GpufleetError, match="rollback would be impossible"):
        prepare(request("b", B))
    upstream.publish(*branch("a", A))
    prepare(request("b", B))
    install(request("b", B))
    snapshot.set_phase(journal.DONE, None)
    upstream.debs.clear()
    upstream.publish(*branch("c", "590.3-1"))
    assert staging.dry_run(request("c", "590.3-1"), Sources())["unavailable"] == []
    prepare(request("c", "590.3-1"))
    install(request("c", "590.3-1"))
    snapshot.set_phase(journal.DONE, None)
    assert {version for _name, version in stage.files()} == {B, "590.3-1"}


def test_a_later_node_does_not_get_a_release_that_the_plan_did_not_show(upstream):
    upstream.publish(*branch("b", B))
    shown = staging.dry_run(request("b", "580"), Sources())["sets"]
    upstream.publish(*branch("b", "580.9-1"))
    with pytest.raises(GpufleetError, match=r"580\.9-1, which the plan did not show"):
        staging.fill(request("b", "580"), Sources(), shown, require_rollback=True)


@pytest.fixture
def upgraded(sandbox, upstream):
    upstream.publish(*branch("b", B), Deb("users-own", fields={"Depends": "library-b"}))
    prepare(request("b", B))
    install(request("b", B))
    snapshot.set_phase(journal.DONE, None)


def test_a_rollback_removes_nothing_of_the_users(sandbox, upgraded):
    sandbox.run("apt-get", "update")
    sandbox.run("apt-get", "install", "-y", "users-own")
    before = state(sandbox)
    with pytest.raises(GpufleetError, match="users-own"):
        go_back()
    assert state(sandbox) == before


def test_a_rollback_replaces_nothing_under_a_job(sandbox, upgraded, jobs):
    jobs.processes.append(workloads.Process(7, "train"))
    with pytest.raises(GpufleetError, match="train"):
        go_back()
    assert "driver-b" in sandbox.installed()


def test_copies_that_a_power_cut_has_damaged_are_fetched_again(sandbox, upstream):
    before = state(sandbox)
    upstream.publish(*branch("b", B))
    prepare(request("b", B))
    for path in map(Path, stage.files().values()):
        path.write_bytes(bytes(path.stat().st_size))
    prepare(request("b", B))
    install(request("b", B))
    go_back()
    assert state(sandbox) == before


def test_a_branch_change_that_was_cut_off_blocks_no_other_set(sandbox, upstream, pin):
    upstream.publish(*branch("b", B), Deb("nccl"), Deb("cuda"))
    pin("nccl=1.0", name="nccl")
    sets = [Request.from_params({"name": name, "packages": [f"{name}=1.0"]}) for name in ("nccl", "cuda")]
    sets += request("b", B)
    prepare(sets)
    Record(packages={"driver-a": A, "library-a": A, "shared": B, "driver-b": B, "library-b": B}).save("driver")
    Path(pins.path("driver")).write_text(pins.render(dict.fromkeys(("driver-b", "library-b", "shared"), B)))
    sandbox.run("dpkg", "--force-hold", "--unpack", stage.files()["shared", B])
    assert offers.dry_run(sets, Sources()).findings == []
    prepare(sets)
    for item in (sets[0], sets[2], sets[1]):
        install([item])
    assert set(sandbox.installed()) == {"nccl", "cuda", "driver-b", "library-b", "shared"}


def test_a_removal_that_is_only_in_dpkgs_journal_is_not_rehearsed_again(sandbox, upstream):
    upstream.publish(*branch("b", B))
    sandbox.write(
        "var/lib/dpkg/updates/0000",
        f"Package: library-a\nStatus: purge ok not-installed\nArchitecture: {architecture()}\n",
    )
    assert offers.dry_run(request("b", B), Sources()).findings == []


def test_what_the_old_packages_own_script_changes_is_no_damage_after_a_rollback(sandbox, pin):
    def release(version):
        script = 'echo wrapped >> "$DPKG_ROOT/usr/lib/tool"'
        return Deb("driver-a", version, files={"usr/lib/tool": version}, scripts={"postinst": script})

    repository = sandbox.repository("cuda", release("1-1"))
    sandbox.add_source(repository)
    pin("driver-a=1-1")
    repository.publish(release("2-1"))
    prepare(request("a", "2-1"))
    install(request("a", "2-1"))
    go_back()
    assert (sandbox.root / "usr/lib/tool").read_text() == "1-1wrapped\n"
    assert not any(files.is_damaged for files in integrity.survey({"driver-a": "1-1"}).values())


@pytest.mark.parametrize("step", ["stage", "boot_kernel", "restore"])
def test_check_mode_runs_no_step_that_changes_the_node(monkeypatch, capsys, step):
    arguments = {"step": step, "sets": [], "planned": {}, "release": "6.8.0-94-generic", "_ansible_check_mode": True}
    monkeypatch.setattr(basic, "_ANSIBLE_ARGS", json.dumps({"ANSIBLE_MODULE_ARGS": arguments}).encode())
    monkeypatch.setattr(basic, "_ANSIBLE_PROFILE", "legacy", raising=False)
    monkeypatch.setattr(upgrade_packages, "converge", lambda *_arguments: pytest.fail("the step was run"))
    with pytest.raises(SystemExit):
        upgrade_packages.main()
    assert "check mode" in json.loads(capsys.readouterr().out)["msg"]
