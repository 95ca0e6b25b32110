"""Which keys and signatures our repositories on Enterprise Linux accept, with the real dnf."""

import hashlib
import re

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import state
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from tests.el.repository_steps import (
    converge,
    cuda,
    in_workspace,
    no_pauses,
    offered,
    restored,
    snapshot,
    spec,
    warned,
)
from tests.lab import signing
from tests.lab.packages.el.rpm import Package
from tests.unit.apt_sandbox import SigningKey, gpg

__all__ = ["cuda", "no_pauses"]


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


def test_restoring_erases_only_the_keys_that_a_transaction_has_imported(root):
    root.add(root.repository("site"))
    sites = root.sh("rpm -q gpg-pubkey")
    root.write("/root/key", signing.key("cuda").read_text())
    ours = set(root.sh("rpm --import /root/key; rpm -q gpg-pubkey").split()) - {sites}
    root.call(state.save, "rpm-keys", {"imported": [*ours, "gpg-pubkey-00000000-00000000"]})
    restored(root)
    assert root.sh("rpm -q gpg-pubkey") == sites
