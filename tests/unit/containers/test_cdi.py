import json
import os
from dataclasses import replace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._containers import cdi, cdi_files
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes

OLD, NEW = "570.86.15", "580.178.04"
TWO_GPUS = ("0000:1b:00.0", "0000:43:00.0")
WATCHER = "nvidia-cdi-refresh.path"
NVIDIA_CTK = """
import os, shutil
if sys.argv[1:3] == ["cdi", "generate"]:
    shutil.copy(os.environ.get("NVIDIA_CTK_FROM", "{root}/generated"), sys.argv[3].partition("=")[2])
elif "--create-all" in sys.argv:
    sys.exit("missing required device major nvidia-uvm")
else:
    os.makedirs("{root}/dev/char")
    os.symlink("../nvidiactl", "{root}/dev/char/1:3")
"""


def document(library, devices=("0", "all"), kind="nvidia.com/gpu", major=1):
    edits = {"deviceNodes": [{"path": "/dev/null", "major": major}]}
    return {
        "kind": kind,
        "devices": [{"name": name, "containerEdits": edits} for name in devices],
        "containerEdits": {"mounts": [{"hostPath": str(library), "containerPath": "/only/in/the/container"}]},
    }


def spec(node, driver, **options):
    return yaml.safe_dump(document(node.root / f"lib/libcuda.so.{driver}", **options), sort_keys=False)


def load_driver(node, version):
    for library in node.root.glob("lib/libcuda.so.*"):
        library.unlink()
    node.write(f"lib/libcuda.so.{version}", "")
    node.write(cdi.DRIVER_VERSION, f"NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {version}  Release Build")
    node.write("generated", spec(node, version))


def without_the_second_gpu(node, monkeypatch):
    load_driver(node, NEW)
    node.write("etc/cdi/nvidia.yaml", spec(node, NEW).replace("/dev/null", "/dev/nvidia0"))
    for minor, address in enumerate(TWO_GPUS):
        node.write(f"proc/driver/nvidia/gpus/{address}/information", f"Device Minor: {minor}\n")
    exists = os.path.exists
    monkeypatch.setattr(os.path, "exists", lambda path: path == "/dev/nvidia0" or exists(path))


def ensure(check=False, generate=True, compare=False):
    changes = Changes(check_mode=check)
    return {**cdi.ensure(changes, generate, compare), **changes.result()}


def install_refresh(node, module="nvidia"):
    node.systemd.enabled.add(WATCHER)
    node.systemd.pids[WATCHER] = 0
    node.write(f"lib/modules/{os.uname().release}/modules.dep", f"updates/dkms/{module}.ko.zst:\n")
    node.write(
        "lib/systemd/nvidia-cdi-refresh.service",
        f"[Service]\nEnvironmentFile=-{node.root}/refresh.env\nExecStart=/usr/bin/nvidia-ctk cdi generate\n"
        'ExecCondition=/usr/bin/grep -qE "/(nvidia|nvidia-current)[.]ko" /lib/modules/%v/modules.dep\n',
    )


@pytest.fixture(autouse=True)
def gpu_node(node):
    load_driver(node, NEW)
    node.program("nvidia-ctk", NVIDIA_CTK.format(root=node.root))


@pytest.mark.parametrize(("absent", "reason"), [("proc/driver/nvidia/version", "driver"), ("bin/nvidia-ctk", "ctk")])
def test_nothing_happens_before_the_driver_and_the_toolkit_are_there(node, absent, reason):
    (node.root / absent).unlink()
    result = ensure()
    assert not result["changed"]
    assert [(item["check"], reason in item["found"]) for item in result["findings"]] == [("pending", True)]


def test_a_dry_run_without_the_toolkit_plans_the_rule_that_the_real_run_writes(node, monkeypatch):
    changes = Changes(check_mode=True)
    with monkeypatch.context() as patch:
        patch.setattr(cdi.runner, "which", lambda _name: None)
        cdi.ensure(changes, True, False, foreseen=True)
    planned = [item.subject for item in changes.planned if item.kind == "file"]
    assert not any(map(os.path.exists, planned))
    ensure()
    assert [path for path in planned if os.path.exists(path)] == [cdi.dev_char.RULE]


def test_without_the_refresh_service_the_file_goes_where_a_boot_keeps_it(node):
    ensure()
    assert (node.root / "etc/cdi/nvidia.yaml").read_text() == spec(node, NEW)
    node.program("nvidia-ctk", "sys.exit(1)")
    assert not ensure()["changed"]


def test_the_refresh_service_is_enabled_without_a_reload_and_its_file_is_the_only_one(node):
    install_refresh(node)
    assert ensure()["path"] == str(node.root / "run/cdi/nvidia.yaml")
    assert not ensure()["changed"]
    assert not (node.root / "etc/cdi").exists()
    assert node.systemd.actions == ["enable --no-reload nvidia-cdi-refresh.service"]


@pytest.mark.parametrize("is_masked", [False, True])
def test_a_watcher_that_was_turned_off_is_drift_and_comes_back_unless_it_is_masked(node, is_masked):
    install_refresh(node)
    ensure()
    node.systemd.enabled.remove(WATCHER)
    del node.systemd.pids[WATCHER]
    node.systemd.masked = {WATCHER} if is_masked else set()
    assert ensure(check=True)["changed"] != is_masked
    assert WATCHER not in node.systemd.enabled
    ensure()
    assert (WATCHER in node.systemd.enabled, WATCHER in node.systemd.pids) == (not is_masked, not is_masked)
    assert not ensure()["changed"]


@pytest.mark.parametrize("why", ["masked", "unknown module"])
def test_a_refresh_service_that_cannot_run_is_not_relied_on(node, why):
    install_refresh(node, "nvidia" if why == "masked" else "nvidia-current-open")
    if why == "masked":
        (node.root / "etc/systemd").mkdir(parents=True)
        (node.root / "etc/systemd/nvidia-cdi-refresh.service").symlink_to("/dev/null")
    assert ensure()["path"] == str(node.root / "etc/cdi/nvidia.yaml")
    assert node.systemd.actions == []


def test_the_sites_settings_for_the_service_are_followed(node):
    install_refresh(node)
    own = node.write("own", spec(node, NEW, devices=["gpu0"]))
    node.write("refresh.env", f"NVIDIA_CTK_CDI_OUTPUT_FILE_PATH={node.root}/etc/cdi/g.yaml\nNVIDIA_CTK_FROM={own}\n")
    ensure()
    assert (node.root / "etc/cdi/g.yaml").read_text() == own.read_text()


def test_a_file_from_the_previous_driver_is_generated_again(node):
    load_driver(node, OLD)
    ensure()
    load_driver(node, NEW)
    assert f"names 1 missing path from driver {OLD}" in ensure()["diff"][0]["before"]
    assert (node.root / "etc/cdi/nvidia.yaml").read_text() == spec(node, NEW)


@pytest.mark.parametrize(
    ("options", "reason"), [({"driver": OLD}, "is loaded"), ({"driver": NEW, "major": 9}, "major")]
)
def test_a_file_whose_paths_all_exist_can_be_stale_too(node, options, reason):
    node.write(f"lib/libcuda.so.{OLD}", "")
    node.write("etc/cdi/nvidia.yaml", spec(node, **options))
    assert reason in ensure()["diff"][0]["before"]


def test_stale_and_rival_copies_are_set_aside_and_other_files_stay(node):
    install_refresh(node)
    gone = [node.write("etc/cdi/nvidia.yaml", spec(node, OLD)), node.write("run/cdi/twin.yaml", spec(node, NEW))]
    kept = [
        node.write("etc/cdi/plugin.yaml", spec(node, OLD, kind="k8s.device-plugin.nvidia.com/gpu")),
        node.write("run/cdi/pair.yaml", spec(node, NEW, devices=["pair"])),
    ]
    before = node.files()
    foreseen = ensure(check=True)
    assert (node.files(), node.systemd.actions) == (before, [])
    result = ensure()
    assert result["diff"] == foreseen["diff"]
    assert [path.exists() for path in gone + kept] == [False, False, True, True]
    assert [(node.root / path).read_bytes() for path in result["backups"]] == [before[path] for path in gone]
    assert [item["subject"] for item in result["findings"] if item["check"] == "sites_own"] == list(map(str, gone))


def test_a_specification_of_other_devices_in_our_place_stays(node):
    theirs = node.write("etc/cdi/nvidia.yaml", spec(node, NEW, kind="nvidia.com/imex-channel"))
    before = theirs.read_text()
    with pytest.raises(GpufleetError, match=theirs.name):
        ensure()
    assert theirs.read_text() == before


def test_a_current_file_under_another_name_gets_no_twin(node):
    own = node.write("etc/cdi/gpus.json", json.dumps(document(node.root / f"lib/libcuda.so.{NEW}")))
    assert ensure()["path"] == str(own)
    assert list(node.files("etc/cdi")) == [own]


def test_new_devices_are_taken_in_on_request(node):
    ensure()
    assert not ensure(compare=True)["changed"]
    node.write("generated", spec(node, NEW, devices=["0:0", "all"]))
    assert ensure(compare=True)["changed"]
    assert "0:0" in (node.root / "etc/cdi/nvidia.yaml").read_text()


def test_mig_instances_that_were_made_by_hand_are_taken_in(node):
    ensure()
    node.write("proc/driver/nvidia/capabilities/gpu0/mig/gi1/ci0/access", "")
    node.write("proc/driver/nvidia-caps/mig-minors", "config 1\ngpu0/gi1/access 12\ngpu0/gi1/ci0/access 13\n")
    node.write("generated", spec(node, NEW, devices=["0:0", "all"]))
    assert ensure(check=True)["changed"]
    ensure()
    assert "0:0" in (node.root / "etc/cdi/nvidia.yaml").read_text()


@pytest.mark.parametrize("sort_keys", [True, False])
def test_a_file_from_a_boot_with_other_minors_is_stale(node, sort_keys):
    devices = [
        {"name": name, "containerEdits": {"deviceNodes": [{"path": f"/dev/nvidia{minor}"} for minor in minors]}}
        for name, minors in (("0", [1]), ("GPU-a", [1]), ("GPU-b", [0]), ("all", [1, 0]))
    ]
    found = cdi_files.parse(yaml.safe_dump({"kind": "nvidia.com/gpu", "devices": devices}, sort_keys=sort_keys))
    assert found.minors == {"GPU-a": 1, "GPU-b": 0}
    found = replace(found, host_paths={os.devnull})
    for minor, fault in ((1, ""), (0, "gives GPU-a the file /dev/nvidia1, and it now has /dev/nvidia0")):
        node.write("proc/driver/nvidia/gpus/0000:1b:00.0/information", f"GPU UUID: GPU-a\nDevice Minor: {minor}\n")
        assert cdi_files.staleness(found, NEW) == fault


@pytest.mark.parametrize(("mig", "is_renewed"), [("Disabled", True), ("[N/A]", True), ("Enabled", False)])
def test_a_specification_that_lacks_a_gpu_is_renewed_and_check_mode_says_so(node, monkeypatch, mig, is_renewed):
    ensure()
    without_the_second_gpu(node, monkeypatch)
    node.program(
        "nvidia-smi",
        f"for n, address in enumerate({TWO_GPUS}): print(f'{{n}}, 0000{{address}}, GPU-{{address}}, {mig}')",
    )
    assert (ensure(check=True)["changed"], ensure()["changed"]) == (is_renewed, is_renewed)


def test_a_change_of_layout_renews_a_specification_and_creates_none(node):
    cdi.follow_mig(Changes(check_mode=False))
    assert node.files("etc/cdi") == {}
    ensure()
    node.write("generated", spec(node, NEW, devices=["0:0", "all"]))
    cdi.follow_mig(Changes(check_mode=False))
    assert "0:0" in (node.root / "etc/cdi/nvidia.yaml").read_text()


@pytest.mark.parametrize("outcome", ["", "sys.exit('failed to initialize NVML')"])
def test_a_failed_generation_loses_nothing(node, outcome):
    node.write("etc/cdi/nvidia.yaml", spec(node, OLD))
    node.write("run/cdi/nvidia.yaml", spec(node, OLD))
    node.program("nvidia-ctk", outcome)
    before = node.files()
    with pytest.raises(GpufleetError, match="NVML" if outcome else "names no GPU"):
        ensure()
    assert node.files() == before


def test_links_are_made_now_even_without_uvm_and_by_a_rule_at_boot(node):
    (node.root / "dev").mkdir()
    (node.root / "dev/nvidiactl").symlink_to("/dev/null")
    assert ensure(generate=False)["diff"][-1]["before"] == "no link to nvidiactl\n"
    assert (node.root / "dev/char/1:3").is_symlink()
    assert (node.root / "etc/udev/71.rules").read_text().count("create-dev-char-symlinks --create-all") == 2
    assert not ensure(generate=False)["changed"]
    assert (node.systemd.actions, node.files("etc/cdi")) == ([], {})


@given(
    st.from_regex(r"/[a-z][a-z0-9./_-]{0,20}", fullmatch=True),
    st.sets(st.from_regex(r"[0-9]{1,2}(:[0-9])?|GPU-[a-f0-9]{4}|all", fullmatch=True), min_size=1, max_size=4),
    st.sampled_from([json.dumps, yaml.safe_dump, lambda data: json.dumps(data, separators=",:")]),
)
def test_paths_and_devices_are_read_from_yaml_and_json_alike(library, devices, dump):
    found = cdi_files.parse(dump(document(library, sorted(devices))))
    assert (found.devices, found.host_paths) == (devices, {library, "/dev/null"})
    assert found.majors == {"/dev/null": 1}
