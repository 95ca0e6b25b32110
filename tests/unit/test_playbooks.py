import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]


def test_nothing_can_take_a_task_of_the_audit_out_of_check_mode():
    files = [*ROOT.glob("playbooks/**/*.yml"), *ROOT.glob("roles/*/[tmv]*/*.yml")]
    lines = {line.strip() for path in files for line in path.read_text().splitlines() if "check_mode" in line}
    assert lines == {"check_mode: true"}
    plays = [play for play in yaml.safe_load((ROOT / "playbooks/audit.yml").read_text()) if "hosts" in play]
    assert [play["check_mode"] for play in plays] == [True]


@pytest.mark.parametrize("playbook", ["site.yml", *(f"playbooks/{name}.yml" for name in ("verify", "audit", "bundle"))])
def test_an_inventory_without_our_groups_is_no_green_run(tmp_path, playbook):
    (tmp_path / "hosts").write_text("[gpus]\nn1 ansible_ssh_executable=/bin/false\n")
    command = [Path(sys.executable).with_name("ansible-playbook"), playbook, "-i", tmp_path / "hosts"]
    done = subprocess.run(command, cwd=ROOT, input="", capture_output=True, text=True, check=False)
    assert (done.returncode, "No selected host is in gpu_nodes" in done.stdout) == (2, True)


def test_a_role_that_is_skipped_as_a_dependency_cannot_overwrite_what_it_registered():
    metas = [yaml.safe_load(path.read_text()) for path in ROOT.glob("roles/*/meta/main.yml")]
    skipped = {need["role"].rpartition(".")[2] for meta in metas for need in meta["dependencies"]}
    assert skipped
    for role in skipped:
        tasks = yaml.safe_load((ROOT / "roles" / role / "tasks/main.yml").read_text())
        assert all({"ansible.builtin.include_tasks", "ansible.builtin.include_role"} & set(task) for task in tasks), (
            role
        )


def _listed(playbook, *arguments):
    command = [Path(sys.executable).with_name("ansible-playbook"), playbook, "-i", "inventories/dgx", "--list-tasks"]
    return subprocess.run([*command, *arguments], cwd=ROOT, input="", capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("playbook", ["site.yml", "playbooks/audit.yml"])
def test_a_planned_play_spends_no_task_on_its_roles_dependencies(playbook):
    last_play = _listed(playbook).rpartition("play #")[2]
    assert "Install and hold cuDNN" in last_play
    # A role that is itself tagged `always` keeps its own.
    assert last_play.count("Make the plan") <= 3
    assert "needs_repositories" not in last_play


def test_a_role_in_a_users_play_gets_its_plan_and_repositories_under_its_own_tag(tmp_path):
    roles = [{"role": "gpufleet.cluster.cuda", "tags": ["mine"]}]
    (tmp_path / "play.yml").write_text(yaml.safe_dump([{"hosts": "gpu_nodes", "roles": roles}]))
    selected, others = (_listed(tmp_path / "play.yml", f"--tags={tag}") for tag in ("mine", "other"))
    assert selected.index("Make the plan") < selected.index("Add the repositories") < selected.index("CUDA toolkits\t")
    assert "Add the repositories" not in others
