import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._gpu import values
from ansible_collections.gpufleet.cluster.plugins.module_utils._gpu.summary import Summary
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes.nvidia_smi import properties
from tests.unit.nodes import H100, bare, gpus, planned, text, with_status

FIRST, SECOND, THIRD = "0000:18:00.0", "0000:19:00.0", "0000:1a:00.0"


def test_by_default_only_the_links_take_a_call():
    assert planned(bare())["gpu"] == {
        "ignored": [],
        "has_links": True,
        "settings": None,
        "mig": None,
        "mig_before_reboot": False,
    }


def test_what_the_node_has_stored_takes_a_call_until_it_is_reverted():
    off = {"gpu_udev_links": "false", "gpu_udev_cuda_device_order": False}
    assert not planned(bare(), **off)["gpu"]["has_links"]
    plan = planned(bare(gpu_roles=Summary({FIRST: 0}, has_settings=True, has_mig_layout=True)), **off)["gpu"]
    assert (plan["has_links"], plan["settings"], plan["mig"]) == (True, [], [])


@pytest.mark.parametrize(
    ("name", "typed", "clean"),
    [
        ("power_limit", "450 W", 450),
        ("locked_clocks", 1410, [1410, 1410]),
        ("locked_clocks", "[0, 1410]", [0, 1410]),
        ("locked_clocks", "1200 - 1410 MHz", [1200, 1410]),
        ("locked_clocks", {"min": 1200, "max": "1410MHz"}, [1200, 1410]),
        ("application_clocks", "{graphics: 1980, memory: 2619}", [2619, 1980]),
        ("compute_mode", 3, "exclusive_process"),
        ("persistence", "false", False),
        ("mig", "MIG 3g.40gb, 3G.40GB", {"3g.40gb": 2}),
        ("mig", "{1g.24gb+me.all: 1}", {"1g.24gb+me.all": 1}),
        ("mig", False, "default"),
        ("mig", [], None),
    ],
)
def test_what_people_type_is_understood(name, typed, clean):
    assert planned(bare(), **{f"gpu_settings_{name}": typed})["settings"][f"gpu_settings_{name}"] == clean


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ({"gpu_settings_power_limit": "80%"}, "watts"),
        ({"gpu_settings_power_limit": True}, "watts"),
        ({"gpu_settings_locked_clocks": [1980, 1200]}, "a range"),
        ({"gpu_settings_locked_clocks": -5}, "a range"),
        ({"gpu_settings_compute_mode": "exclusive_thread"}, "one of"),
        ({"gpu_settings_mig": [19, 19]}, "by name"),
        ({"gpu_settings_mig": True}, "by name"),
        ({"gpu_settings_overrides": [{"power_limit": 300}]}, "each with gpus"),
        ({"gpu_settings_overrides": [{"gpus": 0, "power": 300}]}, "each with gpus"),
        ({"gpu_settings_overrides": [{"gpus": 1080.0, "power_limit": 300}]}, "in quotes"),
        ({"gpu_settings_overrides": [{"gpus": 8, "power_limit": 300}]}, "which has 8"),
        ({"gpu_udev_map": {0: FIRST, 1: FIRST}}, "once"),
        ({"gpu_udev_map": ["0000:99:00.0"]}, "GPUs of this node"),
        ({"gpu_udev_cuda_device_order": "pci"}, "PCI_BUS_ID"),
        ({"gpu_settings_mig": "7g.80gb", "gpu_settings_compute_mode": 3}, "default on a GPU with a MIG layout"),
        ({"gpu_settings_application_clocks": "2619,1980", "gpufleet_stack": "620"}, "gpu_settings_locked_clocks"),
    ],
)
def test_what_cannot_work_is_a_preflight_blocker(typed, words):
    assert words in text(with_status(planned(bare(), **typed)["findings"], "fail"))


def test_a_number_is_the_links_and_a_lost_gpu_blocks_no_other_node():
    node = bare(gpus=gpus(H100, H100, H100)[1:], gpu_roles=Summary({FIRST: 0, SECOND: 1, THIRD: 2}))
    overrides = [{"gpus": [0, 1], "power_limit": 300}, {"gpus": "gpu5", "mig": "7g.80gb"}]
    plan = planned(node, gpu_settings_overrides=overrides, gpu_udev_map={"gpu5": "1A:00.0"})
    assert with_status(plan["findings"], "fail") == []
    assert plan["gpu"]["settings"] == [{"gpus": [FIRST, SECOND], "power_limit": 300}]
    assert plan["gpu"]["mig"] == [{"gpus": [THIRD], "layout": {"7g.80gb": 1}}]


_WORDS = st.text("0123456789gb.,-: WMHzall", max_size=14) | st.sampled_from(["1g.10gb", FIRST, "min", "max", "off"])
_SCALARS = _WORDS | st.integers(-5, 4000) | st.floats() | st.booleans() | st.none()


@given(_SCALARS | st.lists(_SCALARS, max_size=3) | st.dictionaries(_WORDS, _SCALARS, max_size=2))
def test_a_value_is_refused_or_converted_to_a_form_that_converts_to_itself(typed):
    for convert in (*values.SETTINGS.values(), values.mig, values.gpu_names, values.link_map):
        clean = None
        with contextlib.suppress(ValueError):
            clean = convert(typed)
        assert clean is None or convert(clean) == clean


@given(st.text(max_size=60))
def test_whatever_is_printed_around_a_row_the_row_is_read(noise):
    found = properties.parse(["pci.bus_id", "power.limit"], f"{noise}\n00000000:1B:00.0, [N/A]\n{noise}")
    assert [(gpu.address, gpu.number("power.limit")) for gpu in found] == [("0000:1b:00.0", None)]
