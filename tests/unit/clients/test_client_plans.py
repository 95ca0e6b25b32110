"""What a client takes from the GPU nodes, and what it is planned to get."""

import json
import re
from dataclasses import replace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.reboot_reasons import RebootReason
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes.system import OperatingSystem
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._clients import agreement, exports, inheritance
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core import inventory
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import verdict
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN, RunState
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._steps import plan, reboot
from tests.unit.nodes import TODAY, V100, Hostvars, bare, converged, gpus, planned, with_status
from tests.unit.report.runs import whole_run

LOGIN = bare(gpus=[], nvswitches=0)
DEBIAN_13 = OperatingSystem("debian", "13", "Debian GNU/Linux 13", "x86_64", None)
TORCH = {"frameworks_environments": {"train": {"pytorch": "2.13.0"}}}
MOUNT = {"src": "nas:/srv/home", "path": "/home"}


def inherit(own, *gpu_nodes):
    """The client's variables as its plan gets them, and where they came from."""
    hosts = {f"dgx{number}": given for number, given in enumerate(gpu_nodes, 1)}

    def read(host, names):
        return {name: hosts[host][name] for name in names if name in hosts[host]}

    survey = json.loads(json.dumps(inheritance.survey(list(hosts), read)))
    decided = inheritance.decide(own, survey, read)
    return {name: hosts[host][name] for name, host in decided.sources.items()} | own, decided


def client(own=None, *gpu_nodes, node=LOGIN, groups=(), role=None):
    typed, decided = inherit(own or {}, *gpu_nodes)
    place = plan.Place(frozenset(["gpu_clients", *groups]), None, decided)
    return plan.make(typed, node, TODAY, place, purpose=plan.Purpose(role=role))


def packages(made, *names):
    return {name: made["sets"][name]["packages"] for name in names}


def refused(made):
    return [item["subject"] for item in with_status(made["findings"], "fail")]


def disagreements(login, **gpu_nodes):
    runs = {host: RunState({PLAN: made}) for host, made in {"login": login, **gpu_nodes}.items()}
    return [item["subject"] for item in agreement.disagreements(runs)["login"]]


@pytest.mark.parametrize(
    "typed",
    [
        {},
        {"gpufleet_stack": "volta"},
        {"cuda_versions": ["12.8", "13.0"], "nccl_development": False},
        {"cuda_version": "cuda-toolkit-12-9"},
        # With no toolkit, the driver decides which build of cuDNN it is.
        {"cuda_versions": [], "cudnn_version": "9.10", "nvidia_driver_version": "570.195.03"},
    ],
)
def test_a_client_gets_the_gpu_nodes_libraries_and_no_other_set(typed):
    login, gpu_node = client({}, typed, typed), planned(bare(), **typed)
    shared = [name for name in ("cuda", "cudnn", "nccl") if name in gpu_node["sets"]]
    assert (list(login["sets"]), packages(login, *shared)) == (shared, packages(gpu_node, *shared))
    assert refused(login) == []


def test_what_is_set_for_all_hosts_gives_a_client_no_driver_tuning_kernel_hold_or_watch():
    for_all = {
        "gpufleet_hardware": "dgx_h100",
        "tuning_enabled": True,
        "dcgm_exporter": True,
        "dcgm_diag_level": 1,
        "container_toolkit_install_docker": True,
        "health_watch_enabled": True,
        "nfs_client_mounts": [MOUNT],
    }
    made = client(for_all, for_all, node=replace(LOGIN, rdma_adapters=["0000:29:00.0"]))
    assert list(made["sets"]) == ["cuda", "cudnn", "nccl", "nfs_client"]
    assert (made["package_holds"]["hold_kernel"], made["tuning"]["profile"], made["has_tests"]) == (
        False,
        "none",
        False,
    )
    assert (made["settings"]["gpufleet_hardware"], made["health_watch"], made["rdma"]["has_work"]) == (None, {}, False)
    for item in made["sets"].values():
        for name in ("libnvidia-compute-580", "cuda-drivers", "nvidia-dkms-open", "nvidia-fs-dkms"):
            assert any(re.fullmatch(pattern, name) for pattern in item["rules"]["forbidden"])


@pytest.mark.parametrize(
    ("own", "groups"), [({"nfs_client_mounts": [{**MOUNT, "rdma": True}]}, ()), ({}, ["subnet_managers"])]
)
def test_a_client_gets_an_rdma_stack_for_a_mount_or_a_service_that_needs_it(own, groups):
    assert "rdma" in client(own, node=replace(LOGIN, rdma_adapters=["0000:29:00.0"]), groups=groups)["sets"]


def test_a_host_in_both_groups_is_a_gpu_node():
    made = planned(bare(), ("gpu_clients", "gpu_nodes"))
    assert (made["is_gpu_node"], made["is_client"], "nvidia_driver" in made["sets"]) == (True, False, True)


@pytest.mark.parametrize(("role", "refusals"), [("cudnn", []), ("frameworks", []), ("nvidia_driver", ["role"])])
def test_a_role_alone_treats_a_client_as_one(role, refusals):
    made = client(role=role)
    assert (refused(made), made["is_gpu_node"], "nvidia_driver" in made["sets"]) == (refusals, False, False)


def test_a_client_is_never_rebooted_whatever_is_allowed():
    asked = RebootReason("ofed")
    node = replace(LOGIN, reboot_requests=[asked])
    made = client({"gpufleet_allow_reboot": True, "reboot_allow_service_hosts": True}, node=node)
    variables = {PLAN: made, "_rdma_stack_outcome": {"reboot_for": [vars(asked)]}, "hostvars": Hostvars()}
    run = RunState(variables)
    decision = reboot.decide(node, run, reboot.consent(run, is_controller=False))
    assert (decision.reboot, [item["check"] for item in decision.findings]) == (False, ["pending"])


def test_consents_and_waivers_are_not_taken():
    given = {"gpufleet_ignored_work": ["user_processes"], "gpufleet_allow_reboot": True, "verify_waivers": [{}]}
    assert inherit({}, given | {"nfs_server_exports": [{}], "gpufleet_adopted": True, "nccl_settings": {}})[0] == {}


def test_the_inventorys_only_nfs_server_takes_the_exports():
    def read(_host, _names):
        return {"nfs_server_exports": [{"path": "/srv", "clients": ["192.0.2.0/24"]}]}

    decided = inheritance.decide({}, inheritance.survey(["dgx1"], read), read, is_the_only_server=True)
    assert decided.sources == {"nfs_server_exports": "dgx1"}


def test_gpu_nodes_that_differ_are_refused_until_the_client_has_its_own_value():
    differing = ({"cuda_versions": ["13.0"]}, {"cuda_versions": ["12.8"]}, {})
    assert refused(client({}, *differing)) == ["cuda_versions"]
    assert client({"cuda_versions": ["12.9"]}, *differing)["stack"]["cuda"] == ("12.9",)


def test_two_spellings_of_a_value_and_what_concerns_only_the_driver_are_no_difference():
    first = {"cuda_versions": "13.0", "gpufleet_unmanaged": ["driver"], "nvidia_driver_version": "580.173.02"}
    made = client({}, first, {"cuda_versions": ["13.0"], "cudnn_development": True})
    assert (refused(made), made["stack"]["cuda"], made["stack"]["unmanaged"]) == ([], ("13.0",), ())


def test_a_value_that_cannot_be_evaluated_is_refused():
    assert refused(client({}, {"nfs_client_mounts": inheritance.UNREADABLE})) == ["nfs_client_mounts"]


def test_a_client_with_a_toolkit_of_its_own_gets_the_libraries_that_go_with_it():
    theirs = {"cuda_versions": ["13.0"], "nccl_version": "2.28.3-1+cuda13.0"}
    assert client({"cuda_versions": ["12.9"]}, theirs)["stack"]["nccl"].endswith("+cuda12.9")
    assert inherit({"cuda_versions": "13.0"}, theirs)[0]["nccl_version"] == theirs["nccl_version"]


def test_one_mirrors_login_is_not_sent_to_another():
    theirs = {"gpufleet_mirror": "http://a.example", "repositories_username": "u", "repositories_password": "secret"}
    assert inherit({}, theirs)[0] == theirs
    assert list(inherit({"gpufleet_mirror": "http://b.example"}, theirs)[0]) == ["gpufleet_mirror"]
    assert "secret" not in json.dumps([inheritance.survey(["a"], lambda *_: theirs), client({}, theirs)])


def test_the_wheel_follows_from_the_gpu_nodes_profile():
    volta = TORCH | {"gpufleet_stack": "volta", "gpufleet_hardware": {"gpu_count": 8, "gpu_ids": [V100]}}
    login, gpu_node = client({}, volta), planned(bare(gpus=gpus(V100), nvswitches=0), **volta)
    assert login["frameworks"]["environments"] == gpu_node["frameworks"]["environments"]
    assert login["frameworks"]["environments"][0]["requirements"] == ["torch==2.13.0+cu126"]
    assert disagreements(login, dgx=gpu_node) == disagreements(login) == []


def test_a_wheel_for_unknown_gpus_is_held_against_the_gpu_nodes_and_is_refused_without_them():
    volta = TORCH | {"gpufleet_stack": "volta"}
    on_v100 = planned(bare(gpus=gpus(V100), nvswitches=0), **volta)
    assert disagreements(client({}, volta), dgx=planned(bare(), **volta)) == []
    assert disagreements(client({}, volta), dgx=on_v100) == disagreements(client({}, volta)) == ["environment train"]
    assert disagreements(client(volta)) == []


def test_a_default_that_differs_by_system_is_a_blocker_unless_the_client_has_its_own_stack():
    on_debian = replace(LOGIN, os=DEBIAN_13)
    runs = {
        "dgx": whole_run(Mode.PREFLIGHT, plan=planned(bare())),
        "login": whole_run(Mode.PREFLIGHT, plan=client({}, {}, node=on_debian)),
    }
    assert verdict.decide(runs, runs, TODAY).blocked() == ["login"]
    assert disagreements(client({"gpufleet_stack": "620-lts"}, {}, node=on_debian), dgx=planned(bare())) == []


def test_clients_wait_with_the_gpu_nodes_for_a_driver_upgrade():
    def waiting(**typed):
        plans = {"dgx": planned(converged(), **typed), "login": client({}, typed)}
        return sorted(agreement.waiting({host: RunState({PLAN: made}) for host, made in plans.items()}))

    assert (waiting(), waiting(gpufleet_stack="620-lts")) == ([], ["cuda", "cudnn", "nccl"])


@pytest.mark.parametrize(("toolkits", "count"), [(["13.0", "12.8"], 1), (["12.9", "12.8"], 0)])
def test_a_toolkit_without_libraries_of_its_major_is_noted_once_for_all_nodes(toolkits, count):
    typed = {"cuda_versions": toolkits}
    plans = {"a": planned(bare(), **typed), "b": planned(bare(), **typed), "login": client({}, typed)}
    fleet = verdict.decide({host: whole_run(Mode.SITE, plan=made) for host, made in plans.items()}, plans, TODAY)
    assert (len(fleet.remarks), set(fleet.remarks) <= set(fleet.notes())) == (count, True)


@pytest.mark.parametrize(
    ("listed", "is_refused"),
    [
        (["192.0.2.0/24"], True),
        (["dgx01", "192.0.2.5"], True),
        (["dgx*"], True),
        (["192.0.2.0/24", "198.51.100.0/24"], False),
        (["dgx01", "login01.example.org"], False),
        (["*"], False),
        # These may stand for the client.
        (["192.0.2.0/24", "@cluster"], False),
        (["203.0.113.0/24"], False),
        (["2001:db8::/64"], False),
    ],
)
def test_an_export_that_is_known_to_leave_the_client_out_is_refused(listed, is_refused):
    server = exports.Host(["nas", "192.0.2.5"], [{"path": "/srv", "clients": listed, "options": []}])
    mounts = client({"nfs_client_mounts": [MOUNT]})["nfs"]["mounts"]
    login, dgx = exports.Host(["login01", "198.51.100.7"]), exports.Host(["dgx01", "192.0.2.11", "2001:db8::11"])
    assert bool(list(exports.check(login, mounts, [server], [dgx]))) == is_refused


@pytest.mark.parametrize(("playbook", "runs"), [("site", True), ("verify", True), ("bundle", True), ("fabric", False)])
def test_an_inventory_of_clients_alone_runs_all_that_needs_no_gpu(playbook, runs):
    groups = {"all": ["login"], "gpu_clients": ["login"]}
    assert (inventory.problem(playbook, groups, ["login"], [], []) is None) == runs
