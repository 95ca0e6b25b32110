"""Our repositories on Enterprise Linux, with the real dnf."""

import json
import random
import re
import shutil
from contextlib import ExitStack

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform import stage
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.el.repositories.layout import Layout
from tests.el.repository_steps import (
    CONFIGURATION,
    OURS,
    SITES,
    converge,
    cuda,
    in_workspace,
    no_pauses,
    offered,
    offered_privately,
    restored,
    snapshot,
    spec,
    warned,
)
from tests.lab.packages.el.repository import module
from tests.lab.packages.el.rpm import Package
from tests.unit.apt_sandbox import Server
from tests.unit.repo_files import random_file

__all__ = ["cuda", "no_pauses"]


@pytest.fixture
def serve(root):
    """One more server of the root's repositories, which can ask for a login, be a proxy or give wrong answers."""
    with ExitStack() as stack:

        def start():
            server = Server(root.www)
            stack.callback(server.stop)
            return server

        yield start


def on(server, root, repo, **options):
    url = repo.url.replace(root.url, server.url)
    return spec(repo, url=url, key_urls=[f"{url}/key.pub"]) | options


@pytest.mark.parametrize("root", ["rocky9", "alma10"], indirect=True)
def test_a_bare_node_is_checked_converged_left_alone_and_restored(root, cuda, monkeypatch):
    bare, configuration = snapshot(root), snapshot(root, CONFIGURATION)
    assert converge(root, spec(cuda), check_mode=True, offline=True).changed
    assert root.requests == []
    predicted = converge(root, spec(cuda), check_mode=True)
    assert snapshot(root) == bare
    changes = converge(root, spec(cuda))
    assert (changes.diffs, changes.findings) == (predicted.diffs, [])
    assert offered(root) == {"libnccl"}

    root.requests.clear()
    with monkeypatch.context() as patch:
        patch.setattr("subprocess.Popen", None)
        assert not converge(root, spec(cuda)).changed
        assert not converge(root, spec(cuda), check_mode=True, offline=True).changed
    assert root.requests == []

    converged = snapshot(root)
    assert restored(root, check_mode=True).changed and snapshot(root) == converged
    restored(root)
    assert snapshot(root, CONFIGURATION) == configuration
    assert not restored(root).changed


def test_a_rival_entry_is_disabled_hands_down_its_excludes_and_comes_back(root, cuda):
    cuda.publish(Package("held", "1-1"), Package("mft", "1-1"))
    url = cuda.url.replace("rhel9/x86_64", "rhel$releasever/$basearch")
    text = (
        f"# ours\n[nvidia-cuda]\nbaseurl={url}\ngpgkey={cuda.key_url}\nexclude=hel*\n\n[off]\nenabled=0\nbaseurl={url}"
    )
    root.write(SITES, text, 0o640)
    assert warned(converge(root, wanted := spec(cuda, excludes=["mft*"]))) == ["cuda"]
    assert re.findall(r"(?m)^\S+", root.sh("dnf -q repolist"))[1:] == ["gpufleet-cuda"]
    assert offered(root) == {"libnccl"}
    assert not converge(root, wanted).changed
    assert restored(root).findings == []
    assert (root.read(SITES), root.sh("stat -c '%n %a' /etc/yum.repos.d/*")) == (text, f"{SITES} 640")


def test_an_entry_in_dnf_conf_for_the_vendor_gives_way_to_the_mirror(root, cuda):
    vendor = f"{root.url}/vendor"
    root.sh(f"printf '[vendor]\\nbaseurl={vendor}\\n' >>/etc/dnf/dnf.conf")
    assert warned(converge(root, spec(cuda, replaces=[vendor]))) == ["cuda"]
    assert offered(root) == {"libnccl"}
    assert not any("vendor" in path for path in root.requests)


def test_an_entry_with_a_trusted_key_on_the_node_is_used_as_it_is(root, cuda):
    root.add(cuda)
    assert not converge(root, spec(cuda)).changed
    assert in_workspace(root, lambda workspace: workspace.origins, spec(cuda)) == {"cuda": "NVIDIA"}
    root.add(cuda, gpgcheck=0)
    assert warned(converge(root, spec(cuda))) == ["cuda"]


def test_the_stream_that_a_site_has_enabled_still_holds_its_own_dnf_and_not_ours(root, cuda):
    old, new = Package("nvidia-driver", "3:580.1-1.el9"), Package("nvidia-driver", "3:620.1-1.el9")
    common = Package("nvidia-driver-common", "3:620.1-1.el9")
    cuda.modules = module("nvidia-driver", {"580-open": [old], "620-open": [new, common]})
    cuda.publish(old, new, common)
    root.add(cuda, gpgkey=cuda.key_url)
    root.sh("dnf -y module enable nvidia-driver:580-open; dnf -y install nvidia-driver")
    assert "nvidia-driver-common" in offered_privately(root)
    converge(root, spec(cuda))
    root.sh("dnf -y upgrade")
    assert root.installed()["nvidia-driver"] == old.version
    assert "nvidia-driver-common" in offered_privately(root, spec(cuda))


def test_our_epel_does_not_override_the_systems_streams(root):
    ours, epels = Package("nodejs", "20-1.el9"), Package("nodejs", "24-1.el9")
    system, epel = root.repository("appstream"), root.repository("epel", key="epel")
    system.modules = module("nodejs", {"20": [ours]})
    system.publish(ours)
    epel.publish(epels)
    root.add(system)
    root.sh("dnf -y module enable nodejs:20; dnf -y install nodejs")
    converge(root, spec(epel, signed="packages", fallback=True))
    root.sh("dnf -y upgrade")
    assert root.installed()["nodejs"] == ours.version


def test_the_sites_own_epel_is_respected_and_its_siblings_do_not_count(root):
    epel = root.repository("epel", key="epel")
    wanted = spec(epel, signed="packages", fallback=True)
    root.add(root.repository("epel-cisco-openh264"))
    converge(root, wanted)
    assert root.exists("/etc/yum.repos.d/gpufleet-epel.repo")
    root.add(root.repository("Site_EPEL_9", key="epel"))
    sites = root.read("/etc/yum.repos.d/Site_EPEL_9.repo")
    assert converge(root, wanted).findings == []
    assert "gpufleet" not in root.sh("ls /etc/yum.repos.d /etc/pki/rpm-gpg")
    assert root.read("/etc/yum.repos.d/Site_EPEL_9.repo") == sites


def test_crb_is_enabled_only_if_it_works_and_is_disabled_again(root):
    assert warned(converge(root, components=["crb"])) == ["dnf repositories"]
    url = f"{root.url}/CRB"
    text = f"[crb-source]\nbaseurl={url}/source\nenabled=0\n[crb]\nbaseurl={url}\nenabled = 0\ngpgcheck=1\n"
    root.write(SITES, text)
    unreachable = converge(root, components=["crb"])
    assert warned(unreachable) and not unreachable.changed
    root.repository("CRB").publish(Package("builder", "1-1"))
    converge(root, components=["crb"])
    assert offered(root) == {"builder"}
    assert not converge(root, components=["crb"]).changed and not converge(root).changed
    converge(root, components=[])
    assert root.read(SITES) == text


def test_on_rhel_subscription_manager_enables_the_crb_of_the_same_stream(root):
    url = root.repository("any").url
    ids = ("codeready-builder-for-rhel-9-x86_64-rpms", "codeready-builder-for-rhel-9-x86_64-eus-rpms")
    text = f"[rhel-9-for-x86_64-baseos-eus-rpms]\nbaseurl = {url}\n"
    text += "".join(f"[{name}]\nbaseurl = {url}\nenabled = 0\n" for name in ids)
    root.write("/etc/yum.repos.d/redhat.repo", text)
    root.write("/usr/sbin/subscription-manager", '#!/bin/sh\necho "$@" >>/root/calls\n', 0o755)
    assert converge(root, components=["crb"], check_mode=True).changed
    converge(root, components=["crb"])
    restored(root)
    assert root.read("/root/calls").splitlines() == [f"repos --enable={ids[1]}", f"repos --disable={ids[1]}"]
    assert root.read("/etc/yum.repos.d/redhat.repo") == text


def test_secrets_arrive_intact_and_reach_no_result_and_no_file_that_others_can_read(root, cuda, serve):
    proxy, password = serve(), "'s3cret$basearch\\n${x};#'"
    proxy.login, proxy.proxy_login = f"nodes:{password}", "alice:s3cret@proxy"
    root.write(SITES, f"[old]\nbaseurl={cuda.url}\npassword=s3cret-old\nenabled=1\n", 0o600)
    access = {"proxy": proxy.url.replace("//", "//alice:s3cret%40proxy@"), "username": "nodes", "password": password}
    changes = converge(root, spec(cuda), **access)
    assert offered(root) == {"libnccl"} and root.requests == []
    assert "s3cret" not in json.dumps(changes.result())
    assert (
        root.sh("grep -rl s3cret /etc/dnf /etc/yum.repos.d /var/log/dnf* /var/cache/dnf | xargs stat -c %a | uniq")
        == "600"
    )
    with pytest.raises(GpufleetError, match="401") as caught:
        converge(root, spec(cuda), **access | {"password": "s3cret-wrong"})
    assert "s3cret" not in str(caught.value)
    restored(root)
    assert root.sh("grep -rl s3cret /etc/dnf /etc/yum.repos.d") == SITES


def test_the_login_does_not_go_to_a_key_on_another_server(root, cuda, serve):
    mirror, other = serve(), serve()
    mirror.login = other.login = "nodes:s3cret"
    wanted = on(mirror, root, cuda)
    wanted["key_urls"] += on(other, root, cuda)["key_urls"]
    converge(root, wanted, username="nodes", password="s3cret")
    assert {status for _path, status in other.requests} == {401}


def test_keys_follow_dnfs_own_proxy_and_the_login_of_the_entry_that_is_replaced(root, cuda, serve):
    proxy = serve()
    proxy.login = "site:s3cret"
    root.sh(f"echo proxy={proxy.url} >>/etc/dnf/dnf.conf")
    root.write(SITES, f"[old]\nbaseurl={cuda.url}\nusername=site\npassword=s3cret\n", 0o600)
    converge(root, spec(cuda))
    assert offered(root) == {"libnccl"} and root.requests == []
    assert "s3cret" not in root.read(OURS)


def test_a_broken_repository_of_the_site_is_a_warning_and_offers_nothing(root, cuda):
    gone = root.repository("gone")
    gone.publish(Package("stale", "1-1"))
    root.add(gone)
    root.sh("dnf makecache")
    shutil.rmtree(gone.folder)
    root.write(SITES, f"[token]\nbaseurl={root.url.replace('//', '//me:s3cret@')}/none?key=s3cret\n")
    root.write("/etc/yum.repos.d/broken.repo", "<html>\n")
    changes = converge(root, spec(cuda))
    assert warned(changes) == ["dnf repositories"] * 3 and "s3cret" not in json.dumps(changes.result())
    assert offered_privately(root, spec(cuda)) == {"libnccl"}


def test_a_mirror_in_the_middle_of_a_sync_is_asked_again(root, cuda, serve):
    mirror = serve()
    primary = f"/{next(cuda.folder.glob('repodata/*primary*')).relative_to(root.www)}"
    mirror.faults[primary] = [b"half"] * 100
    with pytest.raises(GpufleetError, match="inconsistent"):
        converge(root, on(mirror, root, cuda))
    in_one_attempt = (100 - len(mirror.faults[primary])) // 2
    mirror.faults[primary] = [b"half"] * in_one_attempt
    assert converge(root, on(mirror, root, cuda)).findings == []


def test_a_workspace_sees_what_was_just_published_and_a_staged_one_needs_no_network(root, cuda):
    base = root.repository("baseos")
    (root.www / "list").write_text(f"{base.url}\n")
    root.write(SITES, f"[baseos]\nmirrorlist={root.url}/list?repo=BaseOS-$releasever\n")
    converge(root, spec(cuda))
    base.publish(Package("fresh", "1-1"))

    def look(workspace):
        shutil.copytree(workspace.lists, stage.lists(), dirs_exist_ok=True)
        return workspace.origins, workspace.urls, workspace.places, workspace.warnings

    seen = in_workspace(root, look, spec(cuda))
    assert seen[:2] == (
        {"baseos": "Rocky", "gpufleet-cuda": "NVIDIA"},
        {"baseos": f"{base.url}/", "gpufleet-cuda": f"{cuda.url}/"},
    )
    root.requests.clear()
    assert in_workspace(root, look, spec(cuda), staged=True) == seen
    assert offered_privately(root, spec(cuda), staged=True) == {"libnccl", "fresh"}
    assert root.requests == []


def test_entries_are_read_as_dnf_reads_them(root):
    for seed in range(60):
        text = random_file(random.Random(seed)).replace("[r", f"[s{seed}r")
        root.write(f"/etc/yum.repos.d/{seed}.repo", text)
    script = "import dnf, json; b = dnf.Base(); b.read_all_repos()\n"
    script += "print(json.dumps({r.id: [r.enabled, list(r.baseurl), list(r.excludepkgs)] for r in b.repos.values()}))"
    theirs = json.loads(root.run("/usr/bin/python3", "-c", script).stdout)
    ours = root.call(lambda: Layout.read().entries())
    assert len(theirs) > 60
    assert {item.id: [item.is_enabled, item.words("baseurl"), item.words("exclude")] for item in ours} == theirs
