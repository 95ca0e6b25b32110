"""Rolling maintenance under a real Slurm, and the hooks that it shares with the upgrade."""

import json

import pytest

from tests.lab.schedulers import await_success
from tests.scenarios.rollout import CANARY, MASTER, NEXT, NODES, PLAIN, STANDBY, TAG, slurm, start, untouched

pytestmark = pytest.mark.part(name="maintain")

MAINTAIN = "playbooks/maintain.yml"
LOG = "/var/tmp/site.log"
ALONE = {"nfs_client_mounts": []}
ONE = f"--limit={CANARY}"
SECRET = "correct-horse-battery"


def logs(word):
    return {"name": f"Log {word}", "ansible.builtin.shell": f"echo {word} >> {LOG}"}


def fails_without(path):
    return {"name": "Flash", "ansible.builtin.fail": {"msg": "no image"}, "when": f"'{path}' is not exists"}


def task_file(site, name, *tasks):
    path = site.folder / f"{name}.yml"
    path.write_text(json.dumps(tasks))
    return str(path)


def logged(lab, node):
    return lab.sh(node, f"cat {LOG} 2>/dev/null || true").split()


def boots(site, nodes=NODES):
    return {node: site.boot_id(node) for node in nodes}


def planned_kinds(site):
    plan = json.loads((site.folder / "report/plan.json").read_text())
    return {item["kind"] for group in plan["groups"] for item in group["items"]}


def results(site, folder="", everyone=False):
    nodes = site.report(folder, everyone)
    return {name: (node["upgrade"]["result"], node["standing"]) for name, node in nodes.items()}


def test_four_nodes_get_the_tasks_and_one_reboot_through_a_failure_and_two_kills_and_no_job_ends(lab, site):
    start(lab, site, *NODES)
    image = site.folder / "firmware.bin"
    uses_facts = {"ansible.builtin.assert": {"that": "ansible_facts.os_family == 'Debian'"}}
    tasks = task_file(site, "firmware", uses_facts, fails_without(image), logs("flashed"))
    asked = {"playbook": MAINTAIN, "maintenance_tasks": tasks, "maintenance_reboot": True}
    before, others = boots(site), untouched(site, (MASTER, STANDBY, PLAIN))

    # A task that fails on the canary stops the rollout.
    assert site.run(status=2, **asked).standings() == {"left drained": 1, "not started": 3}
    assert results(site)[CANARY] == ("left drained", "failed") and "maintenance" in site.checks(CANARY, "fail")
    assert slurm(lab, CANARY).startswith("drain gpufleet maintenance: failed") and "Flash" in slurm(lab, CANARY)
    assert (untouched(site, others), boots(site)) == (others, before)
    site.run(ONE, playbook="playbooks/verify.yml", status=2)
    assert site.checks(CANARY, "fail") == {"pending"}
    # Neither the command without its tasks nor an upgrade takes the node on.
    site.run(ONE, playbook=MAINTAIN, status=2)
    assert "maintenance" in site.checks(CANARY, "fail")
    assert site.run(TAG, ONE, status=2, **NEXT).standings() == {"left out": 1}
    assert boots(site) == before

    image.touch()
    job = "while [ ! -e /tmp/go ]; do sleep 1; done; nvidia-smi -L && echo finished"
    lab.sh(MASTER, f"sbatch --no-requeue --nodelist={PLAIN} --output=/var/tmp/job.out --wrap='{job}'")
    await_success(lab, PLAIN, "test -e /var/tmp/job.out")
    with site.started(**asked) as running:
        running.until(f"{PLAIN} waits for: Slurm job")
    assert (slurm(lab, CANARY), slurm(lab, PLAIN)) == ("idle none", "drng gpufleet maintenance: in progress")
    assert (logged(lab, PLAIN), site.boot_id(PLAIN)) == ([], before[PLAIN])

    with site.started(**asked) as running:
        running.until(f"{PLAIN} waits for: Slurm job")
        lab.sh(PLAIN, "touch /tmp/go")
        running.until("Reboot if needed")
        running.until("Load the driver")
    halfway = boots(site, (CANARY, PLAIN))
    assert halfway[PLAIN] != before[PLAIN] and slurm(lab, PLAIN).startswith("drain")

    assert site.run(**asked).standings() == {"maintained": 3, "maintained earlier": 1}
    assert results(site, everyone=True) == dict.fromkeys(NODES, ("maintained", "ok"))
    assert boots(site, halfway) == halfway and not set(boots(site).values()) & set(before.values())
    assert [logged(lab, node) for node in NODES] == [["flashed"]] * 4
    assert lab.sh(PLAIN, "tail -1 /var/tmp/job.out") == "finished"
    assert [slurm(lab, node) for node in NODES] == ["idle none"] * 4
    # It has ended, so the same command is a new maintenance.
    site.run(ONE, "--check", **asked)
    assert results(site, "check")[CANARY][0] == "planned"


@pytest.fixture
def alone(lab, site):
    site.converged(CANARY, lab_options={"switch_manager": True}, **ALONE)


def test_it_reboots_without_tasks_and_with_tasks_only_if_that_is_needed(lab, site, alone):
    def reboots(*tasks):
        boot = site.boot_id(CANARY)
        given = {"maintenance_tasks": task_file(site, "tasks", *tasks)} if tasks else {}
        site.run(ONE, playbook=MAINTAIN, **given, **ALONE)
        assert results(site) == {CANARY: ("maintained", "ok")}
        return site.boot_id(CANARY) != boot

    before = untouched(site, [CANARY])
    site.run(ONE, "--check", playbook=MAINTAIN, maintenance_tasks=task_file(site, "dry", logs("dry")), **ALONE)
    assert planned_kinds(site) & {"drain", "tasks", "reboot"} == {"drain", "tasks", "reboot"}
    site.run(ONE, "--check", playbook=MAINTAIN, **ALONE)
    assert planned_kinds(site) & {"drain", "tasks", "reboot"} == {"drain", "reboot"}
    assert (untouched(site, [CANARY]), logged(lab, CANARY)) == (before, [])
    # What site.yml would repair.
    lab.sh(CANARY, "systemctl disable --now nvidia-persistenced")
    assert not reboots(logs("patched"))
    assert lab.sh(CANARY, "systemctl is-active nvidia-persistenced") == "active"
    assert reboots({"ansible.builtin.file": {"path": "/run/reboot-required", "state": "touch"}})
    lab.fault(CANARY, "xid-fatal")
    site.run(ONE, playbook="playbooks/verify.yml", status=2, **ALONE)
    assert [item["next_run"] for item in site.report()[CANARY]["findings"] if item["status"] == "fail"] == ["reboot"]
    assert reboots()


def test_harm_that_the_tasks_do_is_not_excused_by_running_again_and_no_secret_is_repeated(lab, site, alone):
    hidden = {"ansible.builtin.fail": {"msg": SECRET}, "no_log": True}
    run = site.run(ONE, playbook=MAINTAIN, status=2, maintenance_tasks=task_file(site, "bmc", hidden), **ALONE)
    # Ansible itself prints the message of `fail` even under no_log.
    assert SECRET not in run.output.partition("censored")[2] and run.standings() == {"left drained": 1}
    assert SECRET not in json.dumps(site.report()) + lab.sh(CANARY, "cat /var/lib/gpufleet/upgrade/*")

    # As if the failed tasks had done it. Only the baseline from before them shows that it is new.
    lab.fault(CANARY, "cuda-slow-copy")
    asked = {"playbook": MAINTAIN, "maintenance_tasks": task_file(site, "repair", logs("repaired")), **ALONE}
    site.run(ONE, status=2, **asked)
    assert results(site) == {CANARY: ("left drained", "failed")}
    assert {item["check"] for item in site.report()[CANARY]["upgrade"]["regressions"]} == {"cuda.bandwidth"}
    lab.fault(CANARY, "clear")
    site.run(ONE, **asked)
    assert results(site) == {CANARY: ("maintained", "ok")}


def test_a_pending_driver_comes_with_it_and_is_rolled_back_if_it_fails(lab, site, alone):
    before, asked = site.stack(CANARY), {"playbook": MAINTAIN, **NEXT, **ALONE}
    lab.fault(CANARY, "next-driver-build-fails")
    site.run(ONE, status=2, **asked)
    assert (results(site), site.stack(CANARY)) == ({CANARY: ("left drained", "failed")}, before)
    lab.fault(CANARY, "clear")
    site.run(ONE, **asked)
    assert (results(site), site.driver(CANARY)) == ({CANARY: ("maintained", "ok")}, NEXT["nvidia_driver_version"])


def test_an_upgrades_hooks_run_before_the_drain_and_before_the_return_and_a_failed_one_is_run_again(lab, site):
    start(lab, site, MASTER, CANARY)
    state = f"$(sinfo --noheader --nodes={CANARY} --format=%t)"
    licence = site.folder / "licence"
    hooks = {
        "upgrade_before_drain_tasks": task_file(site, "before", logs(f"before:{state}")),
        "upgrade_before_resume_tasks": task_file(site, "after", fails_without(licence), logs(f"after:{state}")),
    }
    assert site.run(TAG, ONE, status=2, **hooks, **NEXT).standings() == {"not resumed": 1}
    assert (site.driver(CANARY), slurm(lab, CANARY)) == ("580.196.07", "drain gpufleet upgrade: in progress")
    licence.touch()
    site.run(TAG, ONE, **hooks, **NEXT)
    assert (logged(lab, CANARY), slurm(lab, CANARY)) == (["before:idle", "after:drain"], "idle none")


def test_a_scheduled_reboot_is_made_under_the_drain_and_a_node_that_failed_acceptance_is_not_returned(lab, site):
    start(lab, site, MASTER, CANARY)
    lab.fault(CANARY, "stress-wrong-result")
    site.run(ONE, playbook="playbooks/acceptance.yml", status=2, acceptance_duration=3)
    lab.sh(MASTER, f"scontrol update NodeName={CANARY} State=RESUME")
    site.run(ONE, playbook=MAINTAIN, status=2, maintenance_tasks="")
    boot, later = site.boot_id(CANARY), task_file(site, "later", {"ansible.builtin.command": "shutdown -r +60"})
    site.run(ONE, playbook=MAINTAIN, status=2, maintenance_tasks=later)
    assert results(site) == {CANARY: ("maintained", "failed")}
    assert site.boot_id(CANARY) != boot and lab.sh(CANARY, "cat /run/systemd/shutdown/scheduled 2>&- || true") == ""
    assert slurm(lab, CANARY).startswith("drain gpufleet acceptance:")
