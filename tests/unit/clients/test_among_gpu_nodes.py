"""A client among the GPU nodes: in the verdict, the guard, the lock and adoption."""

import subprocess
import sys
from dataclasses import replace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._guard.model import Act
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import workloads
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._fleet import outliers
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._guard import fleet
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._lock import merging
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import verdict
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN, RunState
from tests.unit.apt_sandbox import Deb
from tests.unit.guard.test_fleet import IDLE, MANAGER, SERVER, doing, variables
from tests.unit.nodes import TODAY, bare, converged, planned
from tests.unit.report.runs import whole_run
from tests.unit.test_adoption import STACK, adopt, by_hand, read

LOGIN = bare(gpus=[], nvswitches=0)
CLIENT = ("gpu_clients",)


@pytest.mark.parametrize("mode", [Mode.SITE, Mode.AUDIT, Mode.VERIFY])
@pytest.mark.parametrize("missing", [None, "verify_health", "frameworks_check"])
def test_a_client_owes_its_checks_and_none_that_needs_a_gpu(mode, missing):
    made = planned(LOGIN, CLIENT, frameworks_environments={"train": {"pytorch": "2.9.1"}})
    gaps = dict.fromkeys(f"_{step}_outcome" for step in ("verify_cuda", missing))
    gaps.setdefault("_verify_health_outcome", {"findings": [], "facts": {"driver": None}, "pins": {}})
    [node] = verdict.decide({"login": whole_run(mode, variables=gaps, plan=made)}, ["login"], TODAY).nodes
    assert (node["standing"] == "ok", node["is_client"], node["is_gpu_node"]) == (missing is None, True, False)


def peer(name, nccl="2.28.3", pin=None, **facts):
    is_client = name.startswith("login")
    own = {"driver": None, "kernel": name, "gpu_ids": []} if is_client else {"driver": "580.178.04", "kernel": "6.8"}
    return outliers.Peer(name, {"nccl": nccl, **own, **facts}, pins={"nccl": pin}, is_client=is_client)


@pytest.mark.parametrize(
    ("nodes", "odd"),
    [
        ([peer("dgx1"), peer("login1", cpu_cores=8), peer("login2", cpu_cores=64)], {}),
        ([peer("dgx1"), peer("login1", "2.30.7"), peer("login2", "2.30.7")], {"login1": ["nccl"], "login2": ["nccl"]}),
        ([peer("dgx1"), peer("login1", "2.30.7", pin="2.30")], {}),
        ([peer("login1"), peer("login2"), peer("login3", "2.30.7")], {"login3": ["nccl"]}),
    ],
)
def test_a_client_is_compared_only_in_the_versions_that_it_should_share(nodes, odd):
    assert {name: item.outliers for name, item in outliers.compare(nodes).items() if item.outliers} == odd


@pytest.mark.parametrize(
    ("serving", "work", "kinds"),
    [
        (SERVER, "login", set()),
        (SERVER, "user_process", {"user_process"}),
        (SERVER, "slurm_step", {"slurm_step"}),
        (MANAGER, "user_process", set()),
    ],
)
def test_a_server_waits_for_a_clients_work_and_not_for_its_logins(serving, work, kinds):
    given = variables({"b": IDLE, "c": IDLE, "login": doing(work)})
    given["groups"]["gpu_clients"] = ["login"]
    assert fleet.by_reboot(converged(**serving), given).kinds == kinds


def test_a_login_on_a_client_does_not_keep_an_export_and_one_on_a_gpu_node_does():
    given = variables({"a": IDLE, "b": IDLE, "c": doing("login"), "login": doing("login")})
    given["groups"]["gpu_clients"] = ["login", "c"]
    assert [reason.host for reason in fleet.by_survey(Act.WITHDRAW, given).reasons] == ["c"]


def test_a_library_is_not_replaced_under_a_program_without_consent(sandbox, pin, monkeypatch):
    monkeypatch.setattr(workloads, "probe", workloads.Workloads)
    debs = (Deb("libnccl2", at, files={f"usr/lib/libnccl.so.{at}": at}) for at in ("2.28", "2.30"))
    sandbox.add_source(sandbox.repository("cuda", *debs))
    pin("libnccl2", version="2.28", running_programs="wait")
    holder = "import mmap; f = open(input()); kept = mmap.mmap(f.fileno(), 0, prot=1); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", holder], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdin.write(f"{sandbox.root}/usr/lib/libnccl.so.2.28\n".encode())
        program.stdin.flush()
        program.stdout.readline()
        assert pin("libnccl2", version="2.30", running_programs="wait")["pending"]
        assert pin("libnccl2", version="2.30", running_programs="ignore")["packages"] == {"libnccl2": "2.30"}
        program.communicate(b"\n")


def resolving(node, groups, version):
    made = planned(node, groups, nccl_version="2.28")
    entry = {
        "version": version,
        "sha256": version[-1] * 64,
        "size": 1,
        "repository": "r",
        "file": "f",
        "installed": False,
    }
    answer = {
        "sets": {"nccl": {"libnccl2": entry}},
        "dependencies": {},
        "repositories": {"r": {"url": "u", "origin": "o"}},
    }
    return RunState({PLAN: made, "_lock_outcome": answer})


def test_a_client_that_comes_later_is_locked_to_the_gpu_nodes_release():
    old = merging.merge({}, {"dgx": resolving(bare(), ["gpu_nodes"], "2.28.3")}, is_whole=True).lock
    lock = merging.merge(old, {"login": resolving(LOGIN, CLIENT, "2.28.9")}, is_whole=False).lock
    assert [target["sets"]["nccl"][0]["packages"]["libnccl2"]["version"] for target in lock.values()] == ["2.28.3"] * 2


def test_adoption_gives_a_client_versions_of_its_own_only_where_it_differs(tmp_path):
    alike = replace(LOGIN, packages=STACK, default_cuda="13.0")
    clients = {"alike": alike, "bare": LOGIN, "odd": replace(alike, packages=STACK | {"libnccl2": "2.30.7-1+cuda13.0"})}
    adoption = adopt(tmp_path, {"dgx": by_hand(), **clients}, hosts={name: {"group_names": CLIENT} for name in clients})
    written = {path.stem: read(path) for path in tmp_path.glob("host_vars/*")}
    assert (sorted(written), written["alike"]) == (["alike", "odd"], {"gpufleet_adopted": True})
    assert (written["odd"]["nccl_version"], "nvidia_driver_version" in written["odd"]) == ("2.30.7-1+cuda13.0", False)
    assert [host for host, count in adoption.outcome.distances.items() if count] == ["odd"]
    locked = {host: gains["nccl_version"] for host, gains in adoption.models.items()}
    assert locked == dict.fromkeys(("dgx", "alike", "bare"), STACK["libnccl2"]) | {"odd": "2.30.7-1+cuda13.0"}
