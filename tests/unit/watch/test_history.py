"""What the node remembers of its GPUs and their faults."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import files
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.model import HealthResult, Settings
from ansible_collections.gpufleet.cluster.plugins.module_utils._watch import history, view
from tests.unit.watch.node import ADDRESSES, EXPECTED, fault, gpu, raised


def outlived(node, *faults_by_boot):
    """What the last boot's fault says."""
    for item in faults_by_boot:
        last = node.check(*filter(None, [item]))
        node.reboot()
    return raised(last)[item["check"]].get("reboots_outlived")


def test_a_fault_that_outlives_two_reboots_says_to_replace_that_card(node):
    assert outlived(node, fault("gpu.xid", kind="79"), fault("gpu.ecc")) is None
    item = raised(node.check(fault("gpu.xid", kind="119")))["gpu.xid"]
    assert item["reboots_outlived"] == 2 and "1650124000000" in item["remedy"]


@pytest.mark.parametrize(
    "boots",
    [
        (fault("gpu.ecc"), None, fault("gpu.ecc"), fault("gpu.ecc")),
        (fault("gpu.ecc"), fault("gpu.ecc", device=ADDRESSES[1]), fault("gpu.ecc")),
        (fault("gpu.temperature"), fault("pcie.width"), fault("gpu.ecc")),
        (fault("rdma.state"),) * 3,
        (fault("nccl.version"),) * 3,
    ],
    ids=["a clean boot between", "another GPU", "another kind", "a link that comes up late", "drift"],
)
def test_these_have_not_outlived_their_reboots(node, boots):
    assert outlived(node, *boots) is None


def test_a_fault_that_returns_months_after_it_ended_is_a_new_one(node):
    assert outlived(node, fault("gpu.ecc"), fault("gpu.ecc")) is None
    past = history.load()
    past.faults[0].ended = "2020-01-01T00:00:00Z"
    history.save(past)
    assert outlived(node, fault("gpu.ecc")) is None


def test_a_new_card_starts_clean_and_the_old_one_stays_on_record(node):
    assert outlived(node, *[fault("gpu.ecc")] * 3) == 2
    node.gpus[0] = gpu(0, card=9)
    assert outlived(node, fault("gpu.ecc")) is None
    assert [(card.uuid, card.address) for card in history.load().former_gpus] == [("GPU-0", ADDRESSES[0])]


def test_a_lost_gpu_is_named_by_its_serial_though_nvidia_smi_lists_none(node):
    node.check()
    node.gpus, node.on_bus = [], ADDRESSES
    last = node.check(fault("gpu.smi", kind="gpu_lost", device=ADDRESSES[2]), fault("gpu.count", "skip"))
    assert "1650124000002" in node.reason and "1650124000001" not in node.reason
    assert raised(last)["gpu.smi"]["devices"] == [ADDRESSES[2]]


def test_a_gpu_that_is_gone_after_a_boot_fails_without_a_profile_even_if_the_others_have_moved_up(node):
    node.check()
    node.reboot()
    node.gpus = [gpu(0), gpu(1, card=2)]
    item = raised(node.check())["gpu.count"]
    assert "1650124000001" in item["found"] and "1650124000002" not in item["found"]
    assert node.check().quarantine


@pytest.mark.parametrize("told", [{"hardware": {"gpu_count": 2}}, {"ignored_gpus": [ADDRESSES[2]]}])
def test_a_gpu_that_the_inventory_no_longer_counts_is_not_missed(node, told):
    node.check()
    node.configure(expected=EXPECTED | told)
    del node.gpus[2]
    assert node.check().is_healthy


def test_verification_gets_the_serial_and_the_quarantine_and_writes_nothing(node):
    held, stored = node.check(fault("gpu.ecc")).quarantine, Path(history.path()).read_text()
    reading = HealthResult([fault("gpu.count", device=None)], {"gpus": node.gpus[1:]})
    node.now_s += 1000
    view.add_to(reading, Settings())
    assert [item["check"] for item in reading.findings] == ["gpu.count", "watch.quarantine", "watch.stale"]
    assert reading.findings[0]["devices"] == [ADDRESSES[0]]
    assert (reading.facts["watch"]["quarantine"], reading.facts["watch"]["known_gpus"]) == (held, 3)
    assert Path(history.path()).read_text() == stored


def test_the_record_is_bounded_and_a_pass_without_news_does_not_write(node):
    node.check(*(fault("nvswitch.sxid", device=f"switch {number}") for number in range(300)))
    for card in range(10, 90):
        node.gpus[0] = gpu(0, card=card)
        node.check()
    past, written = history.load(), Path(history.path()).stat()
    assert (len(past.faults), len(past.former_gpus)) == (history.MOST_FAULTS, history.MOST_FORMER_GPUS)
    node.check()
    assert Path(history.path()).stat().st_ino == written.st_ino


JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["uuid", "since", "part"]), inner),
    max_leaves=4,
)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["format", "boots", "boot_id", "gpus", "former_gpus", "faults", "quarantine"]), JSON)
def test_no_damage_to_the_history_stops_a_verdict(node, key, value):
    path = Path(history.path())
    path.unlink(missing_ok=True)
    node.check(fault("gpu.ecc"))
    path.write_text(json.dumps({**json.loads(path.read_text()), key: value}))
    assert set(raised(node.check(fault("gpu.ecc")))) == {"gpu.ecc"}


@pytest.mark.parametrize(("text", "kept_as"), [("{", ".damaged"), ('{"format": 2}', "")])
def test_a_history_that_cannot_be_read_is_kept(node, text, kept_as):
    Path(history.path()).write_text(text)
    assert "watch.history" in raised(node.check(), "warn")
    assert Path(history.path() + kept_as).read_text() == text


def test_a_full_disk_stops_neither_the_verdict_nor_the_quarantine(node, monkeypatch, state_directory):
    replace = files._replace

    def unless_on_disk(path, *rest):
        if path.startswith(str(state_directory)):
            raise OSError(28, "No space left on device")
        replace(path, *rest)

    monkeypatch.setattr(files, "_replace", unless_on_disk)
    last = node.check(fault("gpu.ecc"))
    assert last.quarantine and "watch.history" in raised(last, "warn")
