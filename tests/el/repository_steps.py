"""A vendor's repository, and ways to apply our entry for it and to look at the result."""

import re

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.files import Changes
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform import repositories
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.el.repositories import update
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.el.repositories.restore import restore
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.el.workspace import Workspace
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.sources import Sources
from tests.lab.packages.el.rpm import Package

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


def spec(repo, **options):
    return {
        "name": repo.name,
        "url": repo.url,
        "key_urls": [repo.key_url],
        "fingerprints": [repo.fingerprint],
    } | options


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
