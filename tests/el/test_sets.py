"""Pinned sets with the real dnf and rpm."""

import pytest

from tests.el import small_stack as small
from tests.el.small_stack import KERNELS, LOCK_LIST, NEW, NEWEST, OLD, expected, pin, pinned, stack
from tests.lab.packages.el import repository
from tests.lab.packages.el.rpm import Package

SNAPSHOT = "find /etc /var /usr/lib64 -type f ! -name 'rpmdb.sqlite-*' -newer /root/mark"


def checks(result, status="fail"):
    return [(item["check"], item["subject"]) for item in result["findings"] if item["status"] == status]


def test_an_old_release_is_installed_whole_past_streams_and_brings_no_kernel(root):
    _, cuda = small.offer(root, OLD, NEW, NEWEST)
    cuda.modules = repository.module("nvidia-driver", {"580-open": small.driver(NEW), "open-dkms": []}, "open-dkms")
    cuda.publish()
    root.sh("touch /root/mark")
    planned = pin(root, NEW, check_mode=True)
    assert root.sh(SNAPSHOT) == ""

    done = pinned(root, NEW)
    assert done["steps"] == planned["steps"]
    assert stack(root) == done["packages"] == expected(NEW)
    kernels = {name: version for name, version in root.installed().items() if name.startswith("kernel")}
    assert kernels == dict.fromkeys(("kernel-core", "kernel-devel", "kernel-devel-matched"), KERNELS[0])
    root.requests.clear()
    assert not pinned(root, NEW)["changed"]
    assert root.requests == []


def test_a_release_of_the_default_stream_does_not_enable_that_stream(root):
    _, cuda = small.offer(root, NEWEST)
    cuda.modules = repository.module("nvidia-driver", {"open-dkms": small.driver(NEWEST)}, "open-dkms")
    cuda.publish()
    pinned(root, NEWEST)
    assert root.sh("find /etc/dnf/modules.d -type f") == ""


def test_a_set_crosses_both_renames_and_comes_back_and_dnf_upgrade_moves_nothing_of_it(root):
    small.offer(root, OLD, NEW, NEWEST)
    root.write(LOCK_LIST, "# ours\ntzdata-0:2025b-1.el9.*\n")
    for release in (OLD, NEWEST, OLD):
        pinned(root, release)
        root.sh("dnf -y upgrade")
        assert stack(root) == expected(release)
        assert root.sh("nvidia-smi") == release
        assert len(root.sh("dnf -q versionlock list").split()) == 1 + len(expected(release))
    root.module("pinned_packages", name="nvidia_driver", state="released")
    assert root.sh(f"cat {LOCK_LIST}") == "# ours\ntzdata-0:2025b-1.el9.*"


def test_a_deleted_lock_is_drift_and_the_others_stay_ours(root):
    small.offer(root, NEW, NEWEST)
    pinned(root, NEW)
    before = root.sh(f"sort {LOCK_LIST}")
    root.sh("dnf versionlock delete libnvidia-ml")
    assert pin(root, NEW, check_mode=True)["changed"]
    pinned(root, NEW)
    assert root.sh(f"sort {LOCK_LIST}") == before

    for line in ("libnvidia-ml", f"libnvidia-ml-3:{NEWEST}-2.el9.*", "*nvidia*-3:580.*"):
        root.write(LOCK_LIST, f"{before}\n{line}\n")
        assert checks(pinned(root, NEW)) == [("overridden", LOCK_LIST)], line


DNF_CONF, PLUGIN_CONF = "/etc/dnf/dnf.conf", "/etc/dnf/plugins/versionlock.conf"
PLUGINS = "/usr/lib/python3/dist-packages/dnf-plugins"
SECOND_FOLDER = f"mkdir /etc/site; echo pluginconfpath=/etc/dnf/plugins,/etc/site >>{DNF_CONF}"


@pytest.mark.parametrize(
    ("script", "culprit"),
    [
        (f"sed -i 's/^enabled.*/enabled = 0/' {PLUGIN_CONF}", PLUGIN_CONF),
        (f"echo plugins=False >>{DNF_CONF}", DNF_CONF),
        (f"echo pluginpath=/opt >>{DNF_CONF}", DNF_CONF),
        (f"echo pluginpath=/opt,{PLUGINS}/ >>{DNF_CONF}", None),
        (f"rm {PLUGINS}/versionlock.py", PLUGIN_CONF),
        (f"{SECOND_FOLDER}; printf '[main]\\nenabled=0\\n' >/etc/site/versionlock.conf", "/etc/site/versionlock.conf"),
        (f"{SECOND_FOLDER}; cd /etc/site; :>list; printf '[main]\\nlocklist=%s\\n' $PWD/list >versionlock.conf", None),
    ],
    ids=["disabled", "no-plugins", "other-path", "longer-path", "deleted", "disabled-later", "another-list"],
)
def test_a_node_fails_exactly_where_its_dnf_does_not_obey_the_locks(root, script, culprit):
    small.offer(root, NEW, NEWEST)
    pinned(root, NEW)
    root.sh(script)
    assert checks(pinned(root, NEW)) == ([("overridden", culprit)] if culprit else [])
    root.sh("dnf -y upgrade")
    assert stack(root) == expected(NEWEST if culprit else NEW)


def test_a_dependency_that_was_removed_by_force_comes_back_with_a_member(root):
    small.offer(root, NEW, NEWEST)
    pinned(root, NEW)
    before = root.installed()
    for names in ("dkms", "dkms kernel-devel-matched libnvidia-ml"):
        root.sh(f"rpm -e --nodeps {names}")
        assert sorted(step["name"] for step in pinned(root, NEW)["steps"]) == names.split()
        assert root.installed() == before
    assert not pinned(root, NEW)["changed"]


def test_a_need_that_a_file_meets_is_not_taken_for_a_lost_dependency(root):
    small.offer(root)
    root.install(Package("shell", "1-1", files={"/opt/sh": ""}))
    tools = root.repository("tools")
    tools.publish(Package("tool", "1-1", ["(/opt/sh or zsh)", "/opt/sh"]))
    root.add(tools)
    assert root.module("pinned_packages", name="tools", packages=["tool"])["changed"]
    again = root.module("pinned_packages", name="tools", packages=["tool"])
    assert (again.get("failed", False), again["changed"]) == (False, False)


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("dnf versionlock add nvidia-driver-cuda", "nvidia-driver-cuda"),
        (f"echo '!kmod-nvidia-open-dkms-3:{NEWEST}-*' >>{LOCK_LIST}", LOCK_LIST),
        ("echo 'exclude=kernel* nvidia-driver*' >>/etc/dnf/dnf.conf", "/etc/dnf/dnf.conf"),
    ],
)
def test_what_the_site_holds_or_excludes_does_not_move(root, script, named):
    small.offer(root, NEW, NEWEST)
    pinned(root, NEW)
    root.module("pinned_packages", name="nvidia_driver", state="released")
    root.sh(script)
    result = pin(root, NEWEST)
    assert result["failed"]
    assert named in result["msg"]
    assert stack(root) == expected(NEW)


def test_a_site_that_excludes_kernels_still_gets_its_own_kernels_build_tree(root):
    small.offer(root, NEW)
    root.sh("echo 'exclude=kernel*' >>/etc/dnf/dnf.conf")
    pinned(root, NEW)
    assert root.installed()["kernel-devel"] == KERNELS[0]


@pytest.mark.parametrize("signer", ["stranger", None])
def test_a_package_without_a_trusted_signature_is_refused_even_with_gpgcheck_off(root, signer):
    _, cuda = small.offer(root, NEW)
    cuda.publish(small.driver(NEW)[1], signed_by=signer)
    root.add(cuda, gpgcheck=0)
    result = pin(root, NEW)
    assert result["failed"]
    assert "libnvidia-ml" in result["msg"]
    assert stack(root) == {}
    assert root.sh("find /var/cache -name '*nvidia*.rpm'") == ""


def test_damaged_files_are_installed_again(root):
    small.offer(root, NEW)
    pinned(root, NEW)
    library = "/usr/lib64/libnvidia-ml.so.1"
    for damage in (f"printf {'x' * len(NEW)} >{library}", f"chmod 600 {library}", f"rm {library}"):
        root.sh(damage)
        assert [step["name"] for step in pinned(root, NEW)["steps"]] == ["libnvidia-ml"], damage
        assert root.sh(f"cat {library}; stat -c ' %a' {library}") == f"{NEW} 644"
    root.sh(f"touch {library}")
    assert not pinned(root, NEW)["changed"]


def test_a_dependency_that_someone_else_needs_is_not_removed(root):
    small.offer(root, NEW, NEWEST)
    pinned(root, NEW)
    root.install(Package("monitor", "1-1", [f"nvidia-kmod = 3:{NEW}"]))
    result = pin(root, NEWEST)
    assert result["failed"]
    assert "monitor" in result["msg"]
    assert stack(root) == expected(NEW)
