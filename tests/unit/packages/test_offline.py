"""Drift as the audit finds it, with no repository."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from tests.unit.apt_sandbox import Deb
from tests.unit.packages.vendor import PARTS, RELEASES, install_by_hand

OLD, WANTED, _NEWER_BRANCH = RELEASES


@pytest.fixture
def audit(sandbox, vendor, pin):
    def run(*packages, **rules):
        before, requests = sandbox.snapshot(), len(sandbox.server.requests)
        result = pin(*packages, check_mode=True, offline=True, **rules)
        assert (sandbox.snapshot(), len(sandbox.server.requests)) == (before, requests)
        return result

    return run


def test_a_bare_node_lacks_what_was_asked_for(audit):
    assert audit("nvidia-open=580.178.04", requires=["dkms"])["steps"] == [
        {"name": "dkms", "before": None, "after": "(any version)"},
        {"name": "nvidia-open", "before": None, "after": "580.178.04"},
    ]


def test_a_member_that_was_removed_is_found_as_check_mode_finds_it(sandbox, pin, audit):
    pin("nvidia-open=580.178.04")
    sandbox.run("dpkg", "--force-all", "--remove", "nvidia-open")
    found = audit("nvidia-open=580.178.04")
    assert found["steps"] == pin("nvidia-open=580.178.04", check_mode=True)["steps"] != []


@pytest.mark.parametrize("needed", ["dkms (>= 1)", "module-builder", "not-offered | dkms"])
def test_a_dependency_that_was_removed_by_force_is_drift_and_comes_back(sandbox, vendor, pin, audit, needed):
    vendor.publish(Deb("module", fields={"Depends": needed}), Deb("dkms", fields={"Provides": "module-builder"}))
    pin("module")
    before = sandbox.installed()
    assert not audit("module")["changed"]
    sandbox.run("dpkg", "--force-depends", "--remove", "dkms")
    assert [step["name"] for step in audit("module")["steps"]] == [needed.split()[0]]
    assert [step["name"] for step in pin("module")["steps"]] == ["dkms"]
    assert sandbox.installed() == before
    assert not audit("module")["changed"]


def test_the_hold_of_a_member_that_was_removed_is_no_drift_of_its_own(sandbox, pin, audit):
    pin("nvidia-open=580.178.04")
    sandbox.run("dpkg", "--force-all", "--remove", "nvidia-open")
    sandbox.run("apt-get", "update")
    sandbox.run("apt-mark", "hold", "nvidia-open")
    assert [item["before_header"] for item in audit("nvidia-open=580.178.04")["diff"]] == ["packages"]


def test_another_version_in_the_inventory_is_drift_and_a_looser_one_is_not(pin, audit):
    pin("nvidia-open=580.173.02")
    assert audit("nvidia-open=580.178.04")["steps"] == [{"name": "nvidia-open", "before": OLD, "after": "580.178.04"}]
    assert not audit("nvidia-open=580")["changed"]


def test_the_right_version_installed_by_hand_lacks_only_its_pins_and_holds(sandbox, vendor, audit):
    install_by_hand(sandbox, *(f"{name}={WANTED}" for name in PARTS))
    found = audit("nvidia-open=580.178.04")
    assert (found["steps"], found["changed"]) == ([], True)


def test_nothing_is_installed_offline(vendor, pin):
    with pytest.raises(GpufleetError, match="only in check mode"):
        pin("nvidia-open", offline=True)
