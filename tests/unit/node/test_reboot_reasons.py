"""A reason is compared as data, whatever its words, and what release 0.1.0 stored as sentences still counts."""

import random
import typing

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._boot import requests
from ansible_collections.gpufleet.cluster.plugins.module_utils._core import reboot_reasons, state
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.reboot_reasons import RebootReason as Why
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import system

#: Every sentence that commit 72cf215 could store.
RELEASED = {
    "nova_core is loaded": [Why("rival_loaded", ("nova_core",))],
    "the loaded module is 570.1 and the libraries are 580.2": [Why("other_version", ("570.1", "580.2"))],
    "the loaded module is open and the installed one proprietary": [
        Why("other_kernel_modules", ("open", "proprietary"))
    ],
    "the driver's module options have changed": [Why("module_options")],
    "the driver is built for kernel 6.8.0-60 and not for the running one": [
        Why("built_for_next_kernel", ("6.8.0-60",))
    ],
    "driver 580.2 has taken the place of another": [Why("runfile_installed", ("580.2",))],
    "the runfile's driver has been removed": [Why("runfile_removed")],
    "kernel 6.8.0-60 is not the running one": [Why("kernel", ("6.8.0-60",))],
    "the installed OFED is not loaded": [Why("ofed")],
    "the kernel runs without iommu=pt": [Why("kernel_options", ("iommu=pt",))],
    "the kernel runs without intel_iommu=off amd_iommu=off and PCIe bridges redirect the GPUs' peer traffic": [
        Why("kernel_options", ("intel_iommu=off amd_iommu=off",)),
        Why("peer_traffic"),
    ],
}
NEWER = [Why("removed", ("OFED",)), Why("maintenance"), Why("system_update"), Why("scheduled")]
EVERY = [*(reason for reasons in RELEASED.values() for reason in reasons), *NEWER]


@pytest.fixture
def reworded(monkeypatch):
    monkeypatch.setattr(Why, "__str__", lambda _reason: "other words")


def is_refused_after_a_reboot(reasons, monkeypatch):
    monkeypatch.setattr(system, "boot_id", lambda: "the next boot")
    requests.ask("some", reasons, changes := Changes(False))
    return ([item["status"] for item in changes.findings], changes.reboot_reasons) == (["fail"], [])


@pytest.mark.parametrize(("sentence", "reasons"), RELEASED.items())
def test_a_request_of_the_first_release_is_open_until_the_reboot_and_is_not_repeated(
    sentence, reasons, reworded, monkeypatch
):
    state.save("reboots/some", {"reason": sentence, "boot_id": system.boot_id()})
    assert requests.open_requests() == reasons
    assert is_refused_after_a_reboot(reasons, monkeypatch)


def test_the_first_releases_request_for_an_ofed_stands_for_any(monkeypatch):
    state.save("reboots/some", {"reason": "the installed OFED is not loaded", "boot_id": system.boot_id()})
    assert is_refused_after_a_reboot([Why("ofed", ("25.10-1.7.1",))], monkeypatch)


def test_other_words_earn_no_second_reboot(request, monkeypatch):
    requests.ask("some", EVERY, Changes(False))
    request.getfixturevalue("reworded")
    assert is_refused_after_a_reboot(EVERY, monkeypatch)


def test_every_kind_is_written_and_read_back_among_lines_that_mean_nothing():
    assert {reason.kind for reason in EVERY if str(reason)} == set(typing.get_args(reboot_reasons.Kind))
    chance = random.Random(1)
    for _round in range(200):
        reason = chance.choice(EVERY)
        junk = chance.choice(["", "7", "[]", "{}", "null", "".join(chance.choices('{}[]":, kind', k=12))])
        assert reboot_reasons.from_lines(f"{junk}\n{reason.line()}\n") == [reason]
