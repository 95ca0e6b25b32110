"""The YAML and the components' declarations say the same."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._components import registry
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._components.model import Context
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import RunState
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._settings import loader
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._steps import plan
from tests.unit import nodes

ROOT = Path(__file__).parents[2]
FILES = [*ROOT.glob("playbooks/**/*.yml"), *ROOT.glob("roles/*/tasks/*.yml"), *ROOT.glob("roles/*/vars/*.yml")]
#: Their failure ends the run, is the verdict itself, or makes the node that was asked count as busy.
UNCOUNTED = re.compile(r"\.(import_\w+|include_\w+|stack_plan|fleet_summary|role_verdict|inventory_check|work_info)$")
#: These have verdicts of their own, which no error escapes.
OWN_VERDICT = ("bundle", "upgrade", "drain", "mirror", "adopt.yml", "lock.yml", "resolve.yml")


def tasks_in(items):
    for item in items if isinstance(items, list) else ():
        inner = [item[key] for key in ("tasks", "block", "rescue", "always") if key in item]
        yield from (task for part in inner for task in tasks_in(part)) if inner or "hosts" in item else [item]


def stored_by(task):
    return [task.get("register", ""), *task.get("ansible.builtin.set_fact", ())]


def steps_of(task):
    return [name[1 : -len("_outcome")] for name in stored_by(task) if name.endswith("_outcome")]


TASKS = [(path, task) for path in FILES for task in tasks_in(yaml.safe_load(path.read_text()))]


def test_each_declared_step_is_registered_and_no_other():
    forgets = "Forget an earlier rollout of this playbook"
    registered = {step for _path, task in TASKS if task["name"] != forgets for step in steps_of(task)}
    assert registered == set(registry.STEPS)
    assert len(registry.STEPS) == sum(len(component.steps) for component in registry.ALL)


def test_a_step_is_registered_by_the_role_that_it_is_named_after():
    owners = {(path.parts[-3], step) for path, task in TASKS if "roles" in path.parts for step in steps_of(task)}
    assert [(role, step) for role, step in owners if registry.role_of(step) != role] == []


def test_every_task_whose_error_a_play_may_ignore_is_a_step():
    unseen = [
        task["name"]
        for path, task in TASKS
        if not {path.name, path.parts[-3]}.intersection(OWN_VERDICT)
        and not steps_of(task)
        and not any(map(UNCOUNTED.search, task))
        # Its findings are those of all nodes. The next task, which is a step, gives each its own, or the error.
        and task.get("register") != "_k8s_device_plugin_result"
        # They only save work. Without their results, every task runs.
        and task.get("register") not in ("_gpufleet_fleet", "_gpufleet_converged")
        # They run on the controller, on the result of a step.
        and not {"ansible.builtin.group_by", "ansible.builtin.debug"}.intersection(task)
    ]
    assert sorted(unseen) == ["Leave out the nodes that did not answer"]


def test_the_yaml_reads_no_result_that_is_not_declared():
    read = {name for path in FILES for name in re.findall(r"(?<!\w)_(\w+)_outcome\b", path.read_text())}
    assert read - set(registry.STEPS) == set()


def test_a_users_variable_is_not_collected_and_an_undeclared_step_is_an_error():
    run = RunState({"_my_backup_outcome": {"failed": True, "findings": [{"check": "x"}]}})
    assert (run.outcomes(), run.findings(), run.has_stopped) == ({}, [], False)
    with pytest.raises(KeyError):
        run.outcome("my_backup")


def test_the_yaml_names_only_modes_that_exist():
    lines = (line for path in FILES for line in path.read_text().splitlines() if "_gpufleet_run" in line)
    named = {"".join(name) for line in lines for name in re.findall(r"_gpufleet_run: (\w+)|'(\w+)'", line)}
    assert named - {"always", "never"} == set(Mode) - {Mode.ROLE}


def test_each_role_has_a_component_and_one_with_steps_ends_in_a_verdict():
    roles = {path.parts[-3] for path in ROOT.glob("roles/*/meta/argument_specs.yml")}
    assert set(registry.BY_ROLE) == roles
    with_steps = {registry.role_of(step) for step in registry.STEPS} & roles
    endings = {role: (ROOT / f"roles/{role}/tasks/main.yml").read_text().splitlines()[-1] for role in with_steps}
    without_verdict = {role for role, line in endings.items() if not re.search(r"verdict.yml|summary|gate.yml", line)}
    assert without_verdict == {"upgrade"}


class Watched(dict):
    def __init__(self, settings):
        super().__init__(settings)
        self.read = set()

    def __getitem__(self, name):
        self.read.add(name)
        return super().__getitem__(name)


EVERYTHING = {
    "dcgm_exporter": True,
    "frameworks_environments": {"train": {"pytorch": "2.9.1"}},
    "k8s_device_plugin_state": "present",
    "nccl_test_executable": "/opt/all_reduce_perf",
    "nfs_client_mounts": [{"src": "files:/home", "path": "/home"}],
    "rdma_stack": "doca",
    "spark_gpu_home": "/opt/spark",
    "user_containers_launcher": True,
}


@pytest.mark.parametrize("role", sorted(set(registry.BY_ROLE) - {"verify", "upgrade", "mirror"}))
def test_a_role_reads_only_the_settings_of_components_that_it_needs(role):
    made = nodes.planned(nodes.converged(), **EVERYTHING)
    settings = Watched(made["settings"])
    context = Context(settings, nodes.converged(), RunState({"_gpufleet_plan": made}).stack, manager_rank=0)
    registry.BY_ROLE[role].plan(context)
    text = "".join(path.read_text() for path in FILES if path.parts[-3] == role)
    read = settings.read | set(re.findall(r"settings\.(\w+)", text)) & set(settings)
    # It decides only whether a warning is given.
    read -= {"cuda_module_dir"} if role.startswith("nfs") else set()
    assert {name for name in read if loader.component_of(name) not in registry.needed_by(role)} == set()


def planned_for(role, groups=("gpu_nodes",), **typed):
    place = plan.Place(frozenset(groups))
    return plan.make(typed, nodes.converged(), nodes.TODAY, place, purpose=replace(plan.Purpose(), role=role))


@pytest.mark.parametrize(
    ("typed", "stopped", "spared"),
    [
        ({"tuning_profile": "fast"}, "tuning", "cuda"),
        ({"cuda_versions": ["twelve"]}, "cudnn", "nfs_client"),
        ({"nvidia_driver_version": "535.104.05", "cuda_versions": ["13.0"]}, "cuda", "drain"),
        ({"rdma_stack": "other"}, "cuda", "tuning"),
    ],
)
def test_a_bad_setting_stops_only_the_roles_that_need_it(typed, stopped, spared):
    for role in (stopped, None):
        assert nodes.with_status(planned_for(role, **typed)["findings"], "fail")
    made = planned_for(spared, **typed)
    assert made["stack"] and nodes.with_status(made["findings"], "warn")
    assert nodes.with_status(made["findings"], "fail") == []


def test_a_role_that_is_applied_to_a_service_host_does_its_work():
    assert "cuda" in planned_for("cuda", ["nfs_servers"])["sets"]
    assert planned_for("tuning", ["nfs_servers"])["tuning"]["activates"]
    for role in ("nfs_server", None):
        assert planned_for(role, ["nfs_servers"])["sets"] == {}


def test_the_plans_action_and_the_claim_name_no_role_and_a_declared_list_is_its_roles_setting():
    files = [ROOT / "plugins/action/stack_plan.py", ROOT / "plugins/plugin_utils/_guard/claims.py"]
    assert {word for path in files for word in re.findall(r'"(\w+)"', path.read_text())} & set(
        registry.BY_ROLE
    ) == set()
    lists = {(role, loader.component_of(name)) for item in registry.ALL for role, name in item.lists.items()}
    assert lists and lists == {(role, registry.BY_ROLE[role].name) for role, _name in lists}


def test_each_task_of_a_module_that_gets_settings_by_name_takes_them():
    declared = {(registry.role_of(prefix), module) for item in registry.ALL for module, prefix in item.modules.items()}
    taken = set()
    for path, task in TASKS:
        action = next((key for key in task if key.startswith("gpufleet.cluster.")), "")
        role, module = path.parts[-3], action.rpartition(".")[2]
        # A manager that is to be removed has no settings.
        if ((role, module) in declared or "module_defaults" in task) and path.name != "retire.yml":
            assert task.get("module_defaults") == {action: f"{{{{ _gpufleet_plan.options.{module} }}}}"}, path
            taken.add((role, module))
    # Its action calls it.
    assert declared - taken == {("verify", "gpu_health")}


def test_a_setting_reaches_the_option_of_its_name_unless_the_component_has_another_value():
    typed = {"nfs_server_threads": "64", "nfs_client_timeout": 7, "nfs_server_rdma_port": 20050}
    options = nodes.planned(nodes.converged(), **typed)["options"]
    assert (options["nfs_exports"], options["nfs_mounts"]) == ({"threads": 64}, {"timeout": 7})
    options = nodes.planned(nodes.converged(), **typed, nfs_server_rdma=True)["options"]
    assert options["nfs_exports"] == {"threads": 64, "rdma_port": 20050}
