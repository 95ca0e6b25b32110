"""The lock file and its mirror, on a whole node of the dgx inventory. Each test builds on the last."""

import json

import pytest

from tests.lab import vendor_files, wheels

LOCK = "playbooks/lock.yml"
PEER, NODE = "dgx01", "dgx02"
#: Loose on purpose: without the lock, a later node would get the branch's later release.
SITE = {"nvidia_driver_version": "580", "container_toolkit_version": "1.20"}


@pytest.fixture(scope="module", autouse=True)
def cluster(lab, site, tmp_path_factory):
    lab.up()
    tools = wheels.download("pip==25.3", "setuptools==80.9.0", "wheel==0.45.1")
    wheels.publish(lab, [*tools.iterdir(), wheels.make(tmp_path_factory.mktemp("wheels"), "torch", "2.13.0+cpu")])
    toolkit = vendor_files.serve(lab, "cuda.run", vendor_files.toolkit("12.9"))
    SITE.update(wheels.INDEXES, cuda_versions=["13.0", {"version": "12.9", **toolkit}])
    # Its PyTorch is an empty shell, which no active check would pass.
    SITE.update(frameworks_environments={"train": {"pytorch": "2.13.0", "cuda": "cpu"}}, verify_active=False)
    site.run(**SITE)
    yield
    site.lock_file.unlink(missing_ok=True)


def test_the_lock_is_stable_and_changes_no_node(site):
    before = site.files(NODE)
    assert "has been written" in site.run(playbook=LOCK, **SITE).output
    assert "is up to date" in site.run(playbook=LOCK, **SITE).output
    assert site.files(NODE) == before
    assert "libnccl2: {version: 2.28.3-1+cuda13.0, sha256: " in site.lock_file.read_text()
    site.assert_clean(**SITE)


@pytest.mark.parametrize("tag", ["all", "driver_upgrade"])
def test_a_lock_that_disagrees_stops_everything(site, tag):
    run = site.run(f"--tags={tag}", status=2, **SITE | {"nvidia_driver_version": "620"})
    assert "lock.yml" in run.findings("FAIL", NODE) and run.changed(NODE) == 0


def test_a_node_that_is_replaced_after_upstream_has_moved_on_equals_its_peers(lab, site):
    before = site.stack(NODE)
    lab.publish()
    lab.reset(NODE)
    site.run(f"--limit={NODE}", **SITE)
    assert site.stack(NODE) == before
    assert site.driver(NODE) == site.driver(PEER) == "580.196.07"


def test_a_bare_node_converges_from_the_mirror_with_every_other_repository_off(lab, site):
    before = site.stack(NODE)
    site.run(playbook="playbooks/mirror.yml", mirror_host=PEER, mirror_dir="/srv/export", **SITE)
    manifest = json.loads(lab.sh(PEER, "cat /srv/export/manifest.json"))
    lab.sh(PEER, "systemd-run --unit=export python3 -m http.server --directory /srv/export 8080")
    lab.reset(NODE)
    lab.stop_mirror()
    try:
        mirror = {
            "gpufleet_mirror": f"http://{PEER}:8080",
            "gpufleet_mirror_fingerprint": manifest["keys"][0]["fingerprint"],
        }
        site.run(f"--limit={NODE}", **SITE, **mirror)
        site.assert_clean(f"--limit={NODE}", **SITE, **mirror)
    finally:
        lab.start_mirror()
    assert site.stack(NODE) == before
    assert "release 12.9" in lab.sh(NODE, "/usr/local/cuda-12.9/bin/nvcc")
    assert (
        lab.sh(NODE, "/opt/gpufleet/envs/train/bin/python -c 'import torch; print(torch.__version__)'") == "2.13.0+cpu"
    )
