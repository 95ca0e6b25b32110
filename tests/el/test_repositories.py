"""Our repositories on Enterprise Linux, with the real dnf."""

import hashlib
import json
import random
import re
import shutil
from contextlib import ExitStack

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import state
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform import repositories, stage
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.el.repositories import update
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.el.repositories.layout import Layout
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.el.repositories.restore import restore
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.el.workspace import Workspace
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.sources import Sources
from tests.lab import signing
from tests.lab.packages.el.repository import module
from tests.lab.packages.el.rpm import Package
from tests.unit.apt_sandbox import Server, SigningKey, gpg
from tests.unit.repo_files import random_file

NCCL = Package("libnccl", "2.28.3-1+cuda13.0")
OURS = "/etc/yum.repos.d/gpufleet-cuda.repo"
CONFIGURATION = "/etc/dnf /etc/yum.repos.d /etc/pki/rpm-gpg"
SITES = "/etc/yum.repos.d/site.repo"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(update, "RETRY_PAUSES_S", (0,))


@pytest.fixture
def cuda(root):
    repo = root.repository("cuda", key="cuda", path="cuda/repos/rhel9/x86_64")
    repo.publish(NCCL)
    return repo


@pytest.fixture
def serve(root):
    """One more server of the root's repositories, which can ask for a login, be a proxy or give wrong answers."""
    with ExitStack() as stack:

        def start():
            server = Server(root.www)
            stack.callback(server.stop)
            return server

        yield start


def spec(repo, **options):
    return {
        "name": repo.name,
        "url": repo.url,
        "key_urls": [repo.key_url],
        "fingerprints": [repo.fingerprint],
    } | options


def on(server, root, repo, **options):
    url = repo.url.replace(root.url, server.url)
    return spec(repo, url=url, key_urls=[f"{url}/key.pub"]) | options


def converge(root, *wanted, check_mode=False, refresh=False, **params):
    def work():
        changes = Changes(check_mode)
        repositories.here().apply(Sources.from_params({"repositories": wanted, **params}), changes, refresh)
        return changes

    return root.call(work)


def restored(root, check_mode=False):
    def work():
        changes = Changes(check_mode)
        restore(changes)
        return changes

    return root.call(work)


def in_workspace(root, look, *wanted, **params):
    def work():
        with Workspace(Sources.from_params({"repositories": wanted, **params})) as workspace:
            return look(workspace)

    return root.call(work)


def offered_privately(root, *wanted, **params):
    def look(workspace):
        options = [f"--setopt={name}={value}" for name, value in workspace.settings.items()]
        options += [f"--config={workspace.settings['config_file_path']}", "--cacheonly"]
        return update.run(["dnf", "-q", *options, "repoquery", "--qf=%{name}"], 60).check("list").stdout.split()

    return set(in_workspace(root, look, *wanted, **params))


def offered(root):
    """By the node's own dnf, which must not have to ask about a key."""
    done = root.run("dnf", "--refresh", "repoquery", "--qf=%{name}")
    assert (done.returncode, re.findall("Importing|Error|Ignoring", done.stderr)) == (0, []), done.stderr
    return set(done.stdout.split())


def snapshot(root, folders=f"{CONFIGURATION} /var/cache/dnf /var/lib/dnf /var/log/dnf*"):
    files = f"find {folders} -type f -printf '%p %m ' -exec md5sum {{}} \\; 2>/dev/null | sort"
    return root.sh(f"{files}; rpm -qa; find /tmp -maxdepth 1 -name 'gpufleet-dnf-*'")


def warned(changes):
    return [item["subject"] for item in changes.findings if item["status"] == "warn"]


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


def test_the_nodes_own_dnf_refuses_a_package_that_a_stranger_has_signed(root, cuda):
    cuda.publish(Package("forged", "1-1"), signed_by="stranger")
    assert root.module("apt_repositories", repositories=[spec(cuda)])["changed"]
    assert root.run("dnf", "-y", "install", "forged").returncode == 1
    root.sh("dnf -y install libnccl")


def test_another_key_is_refused_and_one_beside_the_right_key_is_dropped(root, cuda):
    bare, right, wrong = snapshot(root), signing.key("cuda").read_text(), signing.key("stranger").read_text()
    (cuda.folder / "key.pub").write_text(wrong)
    with pytest.raises(GpufleetError, match=f"found {signing.fingerprint('stranger')}, expected {cuda.fingerprint}"):
        converge(root, spec(cuda))
    assert snapshot(root) == bare
    (cuda.folder / "key.pub").write_text(wrong + right)
    converge(root, spec(cuda))
    listed = gpg("--with-colons", "--show-keys", stdin=root.sh("cat /etc/pki/rpm-gpg/*").encode()).decode()
    assert re.findall(r"fpr:+(\w+)", listed) == [cuda.fingerprint]


def test_a_key_that_is_known_by_its_files_checksum_is_held_to_it(root, cuda):
    text = signing.key("cuda").read_text()
    pinned = spec(cuda, fingerprints=[f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"])
    (cuda.folder / "key.pub").write_text(text + signing.key("stranger").read_text())
    with pytest.raises(GpufleetError, match="no trusted key"):
        converge(root, pinned)
    (cuda.folder / "key.pub").write_text(text.replace("\n", "\nVersion: GnuPG v2\n", 1))
    converge(root, pinned)
    assert not converge(root, pinned).changed
    path = root.sh("ls /etc/pki/rpm-gpg/*")
    root.write(path, signing.key("stranger").read_text())
    assert converge(root, pinned, check_mode=True, offline=True).changed
    converge(root, pinned)
    assert root.read(path) == text


def test_metadata_must_be_signed_by_a_trusted_key_unless_only_packages_are(root, cuda):
    converge(root, wanted := spec(cuda))
    cuda.key = "stranger"
    cuda.publish()
    with pytest.raises(GpufleetError, match=f"signed by {signing.fingerprint('stranger')}"):
        converge(root, wanted, refresh=True)
    (cuda.folder / "repodata/repomd.xml.asc").unlink()
    with pytest.raises(GpufleetError, match="repositories_cuda_signed_metadata"):
        converge(root, wanted, refresh=True)
    converge(root, wanted | {"signed": "packages"})
    assert offered(root) == {"libnccl"}


def test_a_key_that_is_taken_off_the_list_no_longer_verifies_for_the_nodes_own_dnf(root, cuda):
    (cuda.folder / "new.pub").write_text(signing.key("rdma").read_text())
    old, new = cuda.fingerprint, signing.fingerprint("rdma")
    rotating = spec(cuda, key_urls=[cuda.key_url, f"{cuda.url}/new.pub"], fingerprints=[old, new])
    converge(root, rotating)
    cuda.key = "rdma"
    cuda.publish()
    converge(root, rotating | {"fingerprints": [new]})
    assert offered(root) == {"libnccl"}
    cuda.key = "cuda"
    cuda.publish(Package("forged", "1-1"))
    assert "forged" not in root.run("dnf", "-y", "--refresh", "repoquery").stdout


def test_a_key_with_a_new_subkey_is_renewed(root, cuda):
    key = SigningKey("renewing", algorithm="rsa2048")

    def publish(signer):
        (cuda.folder / "key.pub").write_bytes(key.export())
        signature = gpg("--local-user", f"{signer}!", "-ab", stdin=(cuda.folder / "repodata/repomd.xml").read_bytes())
        (cuda.folder / "repodata/repomd.xml.asc").write_bytes(signature)

    publish(key.fingerprint)
    converge(root, wanted := spec(cuda, fingerprints=[key.fingerprint]))
    cuda.publish(Package("newer", "1-1"))
    publish(key._created(gpg("--status-fd", "1", "--quick-add-key", key.fingerprint, "rsa2048", "sign", "never")))
    assert in_workspace(root, lambda workspace: workspace.renewed_keys, wanted) == ["cuda"]
    assert converge(root, wanted, refresh=True).changed
    assert offered(root) == {"libnccl", "newer"}


def test_an_expired_key_warns_until_the_vendor_has_extended_it(root, cuda):
    key, then = SigningKey("expiring", algorithm="rsa2048"), ("--faked-system-time", "20200601T000000!")
    gpg(*then, "--quick-set-expire", key.fingerprint, "2021-01-01")
    (cuda.folder / "key.pub").write_bytes(key.export())
    wanted = spec(cuda, fingerprints=[key.fingerprint], signed="packages")
    assert warned(converge(root, wanted)) == ["dnf repositories"]
    assert converge(root, wanted, check_mode=True, offline=True).changed
    gpg("--quick-set-expire", key.fingerprint, "never")
    (cuda.folder / "key.pub").write_bytes(key.export())
    assert converge(root, wanted).findings == []
    assert not converge(root, wanted, check_mode=True, offline=True).changed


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


def test_restoring_erases_only_the_keys_that_a_transaction_has_imported(root):
    root.add(root.repository("site"))
    sites = root.sh("rpm -q gpg-pubkey")
    root.write("/root/key", signing.key("cuda").read_text())
    ours = set(root.sh("rpm --import /root/key; rpm -q gpg-pubkey").split()) - {sites}
    root.call(state.save, "rpm-keys", {"imported": [*ours, "gpg-pubkey-00000000-00000000"]})
    restored(root)
    assert root.sh("rpm -q gpg-pubkey") == sites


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
