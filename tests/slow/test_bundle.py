"""Support bundles of busy, sick and misconfigured nodes. The tests share one lab, and each leaves its faults in it."""

import base64
import stat

import pytest

from tests.scenarios.bundles import Bundle

pytestmark = pytest.mark.part(name="bundle")

NODES = ("dgx01", "dgx02", "dgx03")
REPORT = "nvidia-bug-report.log.gz"
HISTORY = "/var/lib/gpufleet/health/history.json"
TEMPORARY = "find /tmp /var/tmp /dev/shm /run -maxdepth 1 | grep -E 'ansible|bundle|nvidia[-_](bug|nvml)' || true"
SETTINGS = {
    "repositories_username": "mirror-reader",
    "repositories_password": "Zx9!inventory/pw",
    "repositories_proxy": "http://squid-user:Pr0xy%40word@proxy.invalid:3128",
}
SECRETS = (
    *("mirror-reader", "Zx9!inventory/pw", "squid-user", "Pr0xy%40word", "Pr0xy@word"),
    base64.b64encode(b"mirror-reader:Zx9!inventory/pw").decode(),
    *("only-in-auth-conf", "only-in-environment", "only-in-our-state"),
)
PLANT = f"""
echo 'machine old.invalid login someone password only-in-auth-conf' >/etc/apt/auth.conf.d/old.conf
echo HF_TOKEN=only-in-environment >>/etc/environment
mkdir -p /var/lib/gpufleet/frameworks
echo '{{"format": 1, "packages": ["https://x.invalid/a.whl?sig=only-in-our-state"]}}' \
    >/var/lib/gpufleet/frameworks/old.json
line='nvidia-job: {" ".join(SECRETS)} https://bob:only-in-a-url@x.invalid/ --password only-an-argument, the end'
logger "$line"
echo "$line" | tee -a /var/log/nvidia-installer.log /var/log/fabricmanager.log /run/lab/dmesg
journalctl --sync
"""


@pytest.fixture(scope="module")
def collect(site, tmp_path_factory):
    site.converged(*NODES)

    def collect(*arguments, **variables):
        folder = tmp_path_factory.mktemp("case") / "bundles"
        run = site.run(*arguments, playbook="playbooks/bundle.yml", bundle_dir=str(folder), **variables)
        assert all(str(path) in run.output for path in folder.glob("*"))
        assert [secret for secret in SECRETS if secret in run.output] == []
        return {path.name.partition("-")[0]: Bundle(path) for path in folder.glob("*")}

    return collect


def test_a_busy_node_a_full_one_and_one_with_secrets_give_whole_bundles_and_stay_as_they_were(lab, site, collect):
    lab.fault("dgx01", "gpu-job")
    lab.fault("dgx01", "xid-fatal")
    lab.sh("dgx01", "printf '#!/bin/sh\\ntouch /mst-ran\\n' >/usr/bin/mst; chmod +x /usr/bin/mst")
    lab.sh("dgx01", "sed -i 's|/var/log/fab|/var/log/moved-fab|' /usr/share/nvidia/nvswitch/fabricmanager.cfg")
    lab.sh("dgx01", "(seq 2000000; echo the newest line) >/var/log/moved-fabricmanager.log")
    lab.sh("dgx02", PLANT)
    lab.fault("dgx03", "disk-full")
    for folder in ("/tmp", "/var/tmp", "/root/.ansible"):
        lab.sh("dgx03", f"mkdir -p {folder}; mount -t tmpfs -o size=4k full {folder}; echo >{folder}/filler")
    before, job = {node: site.files(node) for node in NODES}, site.main_pid("dgx01", "lab-gpu-job")

    assert collect("--check", **SETTINGS) == {}
    bundles = collect("-v", **SETTINGS)

    assert sorted(bundles) == list(NODES)
    for node, bundle in bundles.items():
        print(bundle.text("summary.txt"))
        assert stat.S_IMODE(bundle.path.stat().st_mode) == 0o600
        assert bundle.states("") <= {"whole", "cut", "absent"}
        assert bundle.states("nvidia") == {"whole"}
        assert "--safe-mode" not in bundle.text(REPORT)
        assert f"LAB-{node.upper()}" in bundle.text("summary.txt")
        serials = [gpu["serial"] for gpu in bundle.document["gpus"]]
        assert len(set(serials)) == 8
        assert all({"summary.txt", "nvidia-smi/query.txt", REPORT} <= set(bundle.holding(item)) for item in serials)
        assert (site.files(node) ^ before[node], lab.sh(node, TEMPORARY)) == (set(), "")
    busy, secretive, full = (bundles[node] for node in NODES)
    assert site.main_pid("dgx01", "lab-gpu-job") == job
    assert "gpu.xid" in busy.checks("fail")
    assert "kernel/dmesg.log" in busy.holding("119, pid=4242")
    assert busy.parts["fabric/fabricmanager.log"]["state"] == "cut"
    assert busy.text("fabric/fabricmanager.log").endswith("\n2000000\nthe newest line\n")
    assert busy.parts["fabric/journal.log"]["state"] == "whole"
    assert busy.states("rdma/sysfs") == busy.states("pci/sysfs") == {"whole"}
    assert secretive.text(REPORT).count(" the end") >= 4
    planted = (*SECRETS, "only-in-a-url", "only-an-argument")
    assert {secret: found for secret in planted if (found := secretive.holding(secret))} == {}
    assert "host.disk" in full.checks("fail", "warn")


def test_a_hung_gpu_a_lost_one_and_a_node_that_is_down(lab, site, collect):
    serial = lab.sh("dgx02", "nvidia-smi -i 7 --query-gpu=serial --format=csv,noheader")
    lab.sh("dgx02", "rm /var/lib/gpufleet/frameworks/old.json")
    site.run("--tags=health_watch", "--limit=dgx02", health_watch_enabled=True)
    lab.exec("dgx02", "gpufleet-health", "check")
    history = lab.sh("dgx02", f"systemctl stop 'gpufleet-health*'; cat {HISTORY}")
    lab.fault("dgx02", "gpu-lost")
    lab.fault("dgx01", "smi-hang")
    counting = '#!/bin/sh\\necho >>/run/smi-calls\\nexec /usr/bin/nvidia-smi "$@"\\n'
    lab.sh("dgx01", f"printf '{counting}' >/usr/local/bin/nvidia-smi; chmod +x /usr/local/bin/nvidia-smi")
    lab.fault("dgx03", "unreachable")

    bundles = collect(status=2, verify_smi_timeout=10)

    assert sorted(bundles) == ["dgx01", "dgx02"]
    hung, lost = bundles["dgx01"], bundles["dgx02"]
    print(hung.text("summary.txt"), lost.text("summary.txt"))
    assert lab.sh("dgx01", f"wc -l </run/smi-calls; pgrep -x nvidia-smi || true; {TEMPORARY}") == "1"
    assert (hung.states("nvidia-smi/"), hung.states(REPORT)) == ({"not_run"}, {"whole"})
    assert "--safe-mode" in hung.text(REPORT)
    assert "gpu.smi" in hung.checks("unknown")
    assert len(hung.document["gpus"]) == 8
    assert "gpu.smi" in lost.checks("fail")
    assert (lost.text("health/history.json").strip(), lost.states("health/")) == (history, {"whole"})
    assert any(serial in item["found"] for item in lost.document["findings"] if item["check"] == "gpu.smi")
    assert [gpu["source"] for gpu in lost.document["gpus"]] == [*["nvidia-smi"] * 7, "history"]
    assert serial in lost.text("summary.txt")


def test_wrong_settings_and_a_stack_that_cannot_work_do_not_stop_it(lab, collect):
    lab.fault("dgx01", "clear")
    hosts = {"dgx01": {"gpufleet_hardware": "dgx_h1000"}, "dgx02": {"cuda_versions": "{{ not_defined }}"}}
    bundles = collect("--limit=dgx01,dgx02", hosts=hosts)
    assert "settings" in bundles["dgx01"].checks("fail")
    assert "untested" in bundles["dgx02"].checks("warn")
    assert all(bundle.checks("pass") and bundle.states(REPORT) == {"whole"} for bundle in bundles.values())
    bundles = collect("--limit=dgx01", nvidia_driver_version="570.86.15", cuda_versions=["13.0"])
    assert any(check.startswith("driver.") for check in bundles["dgx01"].checks("fail"))
