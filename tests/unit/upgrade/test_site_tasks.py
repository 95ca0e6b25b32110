"""The site's task files, as Ansible itself loads them."""

import pytest
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.play import Play
from ansible.plugins.loader import init_plugin_loader
from ansible.utils.collection_loader._collection_finder import _AnsibleCollectionFinder
from ansible.vars.manager import VariableManager

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._rollout import site_tasks

GOOD = "- name: Patch\n  ansible.builtin.command: 'true'\n"


@pytest.fixture(scope="module")
def task():
    init_plugin_loader()
    loader = DataLoader()
    manager = VariableManager(loader, InventoryManager(loader))
    play = Play.load({"hosts": "all", "tasks": [{"ansible.builtin.ping": {}}]}, manager, loader)
    yield play.tasks[0].block[0]
    # Left in place, Ansible's finder would refuse each file of the collection that a later test is the first to import.
    _AnsibleCollectionFinder._remove()


@pytest.fixture
def refusals(task, tmp_path):
    def check(content):
        (tmp_path / "beside.yml").write_text(GOOD)
        if content is not None:
            (tmp_path / "tasks.yml").write_bytes(content.encode())
        return list(site_tasks.blockers({"maintenance_tasks": str(tmp_path / "tasks.yml"), "unset": None}, task))

    return check


@pytest.mark.parametrize(
    "content",
    [GOOD, "\ufeff---\r\n" + GOOD.replace("\n", "\r\n"), "- import_tasks: beside.yml\n", "- meta: reset_connection\n"],
)
def test_a_file_of_tasks_is_taken_however_it_was_saved(refusals, content):
    assert refusals(content) == []


@pytest.mark.parametrize(
    "content",
    [
        None,
        "",
        "# Nothing yet.\n",
        "name: Patch\n",
        "- hosts: all\n  tasks: []\n",
        "- ansible.builtin.comand: hunter2\n",
        "- command: 'hunter2\n",
        "- command: hunter2\n  wen: true\n",
        "- hunter2\n",
        "- import_tasks: missing.yml\n",
        "- block:\n    - meta: end_host\n",
    ],
)
def test_any_other_is_a_blocker_that_does_not_quote_the_file(refusals, content):
    [item] = refusals(content)
    assert (item["check"], item["status"], item["subject"]) == ("settings", "fail", "maintenance_tasks")
    assert "hunter2" not in str(item)


def test_a_maintenance_is_told_by_its_tasks_its_reboot_and_the_sites_own_variables(tmp_path):
    path = tmp_path / "tasks.yml"
    path.write_text(GOOD)
    first = site_tasks.digest(str(path), False, {"firmware": "2.0"})
    steering = {"firmware": "2.0", "upgrade_batch_size": 4, "ansible_user": "ops"}
    assert site_tasks.digest(str(path), False, steering) == first
    others = [site_tasks.digest(str(path), True, {"firmware": "2.0"}), site_tasks.digest(str(path), False, {})]
    path.write_text(GOOD * 2)
    assert first not in [*others, site_tasks.digest(str(path), False, {"firmware": "2.0"})]
