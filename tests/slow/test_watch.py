"""The node's watch on two nodes with the real Slurm: its verdicts, its quarantine and the return to service."""

import json
import time

import pytest

from tests.lab import schedulers
from tests.lab.schedulers import await_success, kubectl
from tests.scenarios import faults, rollout
from tests.scenarios.watch import (
    CONTROLLER,
    DRAIN,
    QUARANTINE,
    REPORT,
    TAG,
    ask,
    drains,
    lift,
    raised,
    reboot,
    seconds_until,
    start,
)

pytestmark = pytest.mark.part(name="watch")

NODE = "dgx02"
RESUME = "playbooks/resume.yml"
HISTORY = "/var/lib/gpufleet/health/history.json"
HOOKS = "/usr/libexec/gpufleet"


@pytest.fixture(scope="module")
def watched(lab, site):
    start(lab, site, CONTROLLER, NODE, **DRAIN)


@pytest.fixture
def cured_afterwards(lab, watched):
    yield
    print(lab.sh(NODE, "journalctl --quiet --output=cat --identifier=gpufleet-health | tail -n 40"))
    lab.fault(NODE, "gpu-job-end")
    lift(lab, NODE)


def submit(lab, script, *options):
    return lab.sh(CONTROLLER, f"sbatch --parsable --output=/dev/null {' '.join(options)} --wrap='{script}'")


def job(lab, number):
    return dict(word.split("=", 1) for word in lab.sh(CONTROLLER, f"scontrol show job {number}").split() if "=" in word)


def configure_slurm(lab, command):
    for node in (CONTROLLER, NODE):
        lab.sh(node, f"{command} /etc/slurm/slurm.conf")
    lab.sh(CONTROLLER, "systemctl restart slurmctld")
    for node in (CONTROLLER, NODE):
        lab.sh(node, "systemctl restart slurmd")
    await_success(lab, CONTROLLER, "! sinfo --noheader --format=%t | grep -E 'unk|\\*'")


def test_it_makes_the_checks_of_verify_and_the_audit_finds_no_drift(lab, site, watched):
    site.run(playbook="playbooks/audit.yml", **DRAIN)
    verified = [item for item in site.report()[NODE]["findings"] if item.get("step") in (None, "verify_health")]
    own = {(item["check"], item["status"]) for item in ask(lab, NODE, "check")["findings"]}
    assert len(own) > 30
    assert {(item["check"], item["status"]) for item in verified if item["check"] in dict(own)} == own
    assert site.report()[NODE]["facts"]["watch"]["known_gpus"] == 8
    assert lab.exec(NODE, "runuser", "-u", "ops", "--", "/usr/local/bin/gpufleet-health", "status").returncode == 0
    opened = lab.sh(NODE, f"readlink /proc/{site.main_pid(NODE, 'gpufleet-health-kernel')}/fd/*").split()
    # Its only socket is its output to the journal.
    assert len({name for name in opened if name.startswith("socket:")}) == 1


def test_a_fatal_xid_drains_at_once_though_nvidia_smi_hangs_and_the_job_finishes(lab, site, cured_afterwards):
    running = submit(lab, "until [ -e /run/end ]; do sleep 1; done", f"--nodelist={NODE}")
    seconds_until(lambda: job(lab, running)["JobState"] == "RUNNING", 60)
    lab.fault(NODE, "smi-hang")
    since = time.monotonic()
    lab.fault(NODE, "xid-fatal")
    print("drained after", seconds_until(lambda: drains(lab), 15, since))
    serial = json.loads(lab.sh(NODE, f"cat {HISTORY}"))["gpus"][5]["serial"]
    assert list(drains(lab)) == [NODE]
    assert drains(lab)[NODE].startswith(f"{QUARANTINE}gpu.xid: GPU 5 ") and serial in drains(lab)[NODE]
    assert "gpu.xid" in raised(ask(lab, NODE))
    assert job(lab, running)["JobState"] == "RUNNING"
    lab.sh(NODE, "touch /run/end")
    seconds_until(lambda: job(lab, running)["JobState"] == "COMPLETED", 60)
    later = [submit(lab, "sleep 1") for _each in range(2)]
    seconds_until(lambda: {job(lab, number)["JobState"] for number in later} == {"COMPLETED"}, 90)
    assert {job(lab, number)["NodeList"] for number in later} == {CONTROLLER}


def test_resume_returns_only_a_node_that_is_cured_and_idle_and_only_from_the_watchs_drain(lab, site, cured_afterwards):
    def resume(*arguments, status):
        site.run(*arguments, playbook=RESUME, status=status, verify_active=False, **DRAIN)

    lab.sh(CONTROLLER, f"scontrol update NodeName={CONTROLLER} State=DRAIN Reason=fans")
    lab.fault(NODE, "ecc-errors")
    since = ask(lab, NODE, "check")["quarantine"]["since"]
    resume(status=2)
    assert (site.checks(NODE, "fail"), list(site.report())) == ({"gpu.ecc"}, [NODE])
    assert site.report()[NODE]["facts"]["watch"]["quarantine"]["since"] == since

    lab.fault(NODE, "clear")
    lab.fault(NODE, "gpu-job")
    resume(status=2)
    assert site.checks(NODE, "fail") == {"watch.release"}
    lab.fault(NODE, "gpu-job-end")
    lab.fault(NODE, "cuda-wrong-result")
    resume(status=2)
    assert site.checks(NODE, "fail") == {"cuda.kernel"}
    lab.fault(NODE, "clear")
    assert set(drains(lab)) == {CONTROLLER, NODE}

    resume(status=0)
    assert drains(lab) == {CONTROLLER: "fans"}
    assert (site.report()[NODE]["facts"]["watch"]["quarantine"], ask(lab, NODE)["quarantine"]) == (None, None)
    lab.sh(CONTROLLER, f"scontrol update NodeName={CONTROLLER} State=RESUME")


def test_an_operators_drain_outranks_the_quarantine_whichever_came_first(lab, site, cured_afterwards):
    lab.fault(NODE, "reset-pending")
    ask(lab, NODE, "check")
    assert drains(lab)[NODE].startswith(QUARANTINE)
    site.play({"hosts": NODE, "roles": ["gpufleet.cluster.drain"]}, drain_reason="riser")
    assert ask(lab, NODE, "check")["quarantine"] is None
    lab.fault(NODE, "clear")
    site.run(playbook=RESUME, **DRAIN)
    assert drains(lab) == {NODE: "gpufleet: riser"}


def test_an_xid_that_has_left_the_log_and_a_quarantine_without_its_watch_are_not_forgotten(lab, site, cured_afterwards):
    def listed():
        return list(json.loads((site.folder / "report/report.json").read_text())["quarantined"])

    lab.fault(NODE, "xid-fatal")
    ask(lab, NODE, "check")
    lab.sh(NODE, "cp /run/lab/dmesg /run/whole; echo '[99999999.000000] the ring has wrapped' >/run/lab/dmesg")
    site.run(playbook=RESUME, status=2, **DRAIN)
    assert (site.checks(NODE, "fail"), listed()) == ({"gpu.xid"}, [NODE])
    lab.sh(NODE, "grep -v Xid /run/whole >/run/lab/dmesg")
    site.run(f"--limit={NODE}", f"{TAG},verify")
    assert listed() == [NODE]
    lab.sh(CONTROLLER, f"scontrol update NodeName={NODE} State=RESUME")
    site.run(playbook=RESUME)
    assert listed() == []
    assert "WARNING" not in site.run(playbook=RESUME).output
    site.run(TAG, **DRAIN)


def test_a_full_disk_and_a_damaged_history_stop_no_verdict(lab, cured_afterwards):
    lab.sh(NODE, f'echo \'{{"format": 1, "gpus": 3\' >{HISTORY}')
    answer = ask(lab, NODE, "check")
    assert answer["healthy"] and "watch.history" in raised(answer, "warn")
    lab.sh(NODE, f"grep -q gpus {HISTORY}.damaged; rm {HISTORY}.damaged")
    folders = "/tmp /var/tmp /var/lib/gpufleet/health"
    fill = "cp -a $d /run/kept; mount -t tmpfs -o size=8M full $d; cp -a /run/kept/. $d; rm -r /run/kept"
    lab.sh(NODE, f"for d in {folders}; do {fill}; cat /dev/zero >$d/filler 2>/dev/null || :; done")
    try:
        lab.fault(NODE, "row-remap-pending")
        answer = ask(lab, NODE, "check")
    finally:
        lab.sh(NODE, f"umount --lazy {folders}")
    # The lab's InfiniBand simulator needs /tmp itself.
    assert (set(raised(answer)) - {"rdma.manager"}, list(drains(lab))) == ({"gpu.remap"}, [NODE])
    assert "watch.history" in raised(answer, "warn")


def test_slurms_hooks_act_on_the_last_verdict_and_the_watch_is_not_removed_from_under_them(lab, site, cured_afterwards):
    site.run(TAG, **REPORT)
    hooks = f"Prolog={HOOKS}/slurm-prolog\\nHealthCheckProgram={HOOKS}/slurm-health-check"
    others = "SchedulerParameters=nohold_on_prolog_fail\\nGresTypes=gpu"
    configure_slurm(lab, f"sed -i -e '1a {hooks}' -e '1a {others}' -e 's/CPUs=1/& Gres=gpu:9/'")
    assert raised(ask(lab, NODE, "check"))["slurm.gres"]["found"].startswith("9")
    configure_slurm(lab, "sed -i 's/ Gres=gpu:9//'")
    lift(lab, CONTROLLER, NODE)
    fine = submit(lab, "true", f"--nodelist={NODE}")
    seconds_until(lambda: job(lab, fine)["JobState"] == "COMPLETED", 60)

    lab.fault(NODE, "ecc-errors")
    assert ask(lab, NODE, "check")["cause"] and drains(lab) == {}
    kept_off = submit(lab, "touch /run/has-run", f"--nodelist={NODE}")
    seconds_until(lambda: drains(lab) and job(lab, kept_off)["JobState"] == "PENDING", 60)
    assert drains(lab)[NODE].startswith(f"{QUARANTINE}gpu.ecc")
    assert lab.exec(NODE, "test", "-e", "/run/has-run").returncode
    lab.sh(CONTROLLER, f"scancel {kept_off}")
    lift(lab, NODE)

    lab.sh(NODE, "systemctl stop gpufleet-health.timer gpufleet-health.service")
    lab.sh(NODE, 'sed -i \'s/"expires_s": [0-9.]*/"expires_s": 1/\' /run/gpufleet/health/verdict.json')
    assert set(raised(ask(lab, NODE))) == {"watch.stale"}
    site.run(f"--limit={NODE}", playbook="playbooks/verify.yml", status=2, verify_active=False)
    assert site.checks(NODE, "fail") == {"watch.stale"}
    configure_slurm(lab, "sed -i '1a HealthCheckInterval=5'")
    seconds_until(lambda: drains(lab), 60)
    assert drains(lab)[NODE].startswith(f"{QUARANTINE}watch.stale")

    assert site.run(TAG).standings() == {"with pending work": 2}
    lab.sh(NODE, f"test -x {HOOKS}/slurm-prolog")
    configure_slurm(lab, "sed -i '/^Prolog\\|^HealthCheck/d'")
    site.run(TAG, **DRAIN)


def test_a_lost_gpu_keeps_its_serial_and_after_two_reboots_is_to_be_replaced(lab, site, watched):
    # Without the faults of the tests before.
    lab.sh(NODE, f"rm {HISTORY}")
    ask(lab, NODE, "check")
    cards = json.loads(lab.sh(NODE, f"cat {HISTORY}"))["gpus"]
    lab.fault(NODE, "gpu-lost")
    lost = raised(ask(lab, NODE, "check"))["gpu.smi"]
    assert lost["devices"] == [cards[7]["address"]] and cards[7]["serial"] in drains(lab)[NODE]
    site.run(f"--limit={NODE}", playbook="playbooks/verify.yml", status=2)
    assert cards[7]["serial"] in json.dumps(site.report()[NODE]["findings"])
    since, outlived = ask(lab, NODE)["quarantine"]["since"], []
    for _boot in range(3):
        assert reboot(lab, NODE)["quarantine"]["since"] == since
        lab.fault(NODE, "ecc-errors")
        outlived.append(raised(ask(lab, NODE, "check"))["gpu.ecc"].get("reboots_outlived"))
    assert outlived == [None, None, 2]

    lab.fault(NODE, "gpu-replaced")
    reboot(lab, NODE)
    lab.fault(NODE, "ecc-errors")
    assert "reboots_outlived" not in raised(ask(lab, NODE, "check"))["gpu.ecc"]
    assert [card["uuid"] for card in json.loads(lab.sh(NODE, f"cat {HISTORY}"))["former_gpus"]] == [cards[0]["uuid"]]


def test_neither_a_reboot_nor_drift_nor_a_programs_xid_drains_a_node(lab, site):
    start(lab, site, CONTROLLER, NODE, **DRAIN, health_watch_breaker_percent=100)
    for node in (CONTROLLER, NODE):
        reboot(lab, node)
    await_success(lab, CONTROLLER, "sinfo")
    for node in (CONTROLLER, NODE):
        # Slurm itself takes a node that has rebooted unasked for down.
        lab.exec(CONTROLLER, "scontrol", "update", f"NodeName={node}", "State=RESUME")
        ask(lab, node, "check")
    of_the_server = ("opensm-stopped", "export-async", "libraries-upgraded")
    of_a_bare_node = (
        "unsupported-os",
        "runfile-driver",
        "mixed-origins",
        "no-headers",
        "secure-boot",
        "driver-upgraded",
    )
    last = ("dpkg-interrupted", "disk-full", "vfio")
    others = [name for name in faults.DRIFT if name not in (*of_the_server, *of_a_bare_node, *last)]
    for node, names in (
        (CONTROLLER, (*of_the_server, *of_a_bare_node[:2])),
        (NODE, (*others, "xid-application", *last)),
    ):
        for name in names:
            lab.fault(node, name)
    for pause_s in (50, 0):
        answers = [ask(lab, node, "check") for node in (CONTROLLER, NODE)]
        time.sleep(pause_s)
    assert {"driver.loaded"} <= set(raised(answers[0]))
    assert {"service", "nfs.mount", "host.holds", "gpu.vfio"} <= set(raised(answers[1]))
    assert ([answer["cause"] for answer in answers], drains(lab)) == ([None, None], {})


def test_a_node_is_cordoned_and_returned_with_its_kubelets_rights_once_it_may_list_nodes(lab, site):
    site.converged(CONTROLLER, NODE)
    schedulers.start_kubernetes(lab)
    login = {"drain_schedulers": ["kubernetes"], "health_watch_kubeconfig": f"/etc/kubernetes/{CONTROLLER}.conf"}
    limit = f"--limit={CONTROLLER}"
    site.run(TAG, limit, status=2, **DRAIN, **login)
    assert site.checks(CONTROLLER, "fail") == {"watch.scheduler"}
    kubectl(lab, "create", "clusterrole", "gpufleet-health", "--verb=list", "--resource=nodes")
    kubectl(
        lab, "create", "clusterrolebinding", "gpufleet-health", "--clusterrole=gpufleet-health", "--group=system:nodes"
    )
    site.run(TAG, limit, **DRAIN, **login)
    rollout.add_pod(lab, "serving", CONTROLLER, "ReplicaSet")

    def mark_the_other(is_closed):
        reason = {"gpufleet.cluster/drain-reason": f"{QUARANTINE}gpu.ecc"}
        patch = {"metadata": {"annotations": reason}, "spec": {"unschedulable": is_closed}}
        kubectl(lab, "patch", "node", NODE, "--type=merge", f"--patch={json.dumps(patch)}")

    mark_the_other(True)
    lab.fault(CONTROLLER, "ecc-errors")
    assert "watch.breaker" in raised(ask(lab, CONTROLLER, "check"), "warn")
    lab.fault(CONTROLLER, "clear")
    assert ask(lab, CONTROLLER, "check")["healthy"]
    mark_the_other(False)

    since = time.monotonic()
    lab.fault(CONTROLLER, "xid-fatal")
    print("cordoned after", seconds_until(lambda: rollout.cordoned(lab) == [f"node/{CONTROLLER}"], 15, since))
    assert kubectl(lab, "get", "pods", "--output=name") == "pod/serving"
    lab.fault(CONTROLLER, "clear")
    site.run(limit, playbook=RESUME, **DRAIN, **login)
    assert rollout.cordoned(lab) == []


def test_it_keeps_still_in_an_upgrade_and_follows_the_driver_there_and_back(lab, site):
    def expected_driver():
        return raised(ask(lab, NODE, "check"), "pass")["driver.installed"]["expected"]

    start(lab, site, CONTROLLER, NODE, **DRAIN)
    before = expected_driver()
    with site.started(rollout.TAG, f"--limit={NODE}", **DRAIN, **rollout.NEXT) as run:
        run.until("Download the new packages")
        lab.fault(NODE, "xid-fatal")
        assert set(raised(ask(lab, NODE, "check"))) == {"watch.paused"}
        assert not drains(lab).get(NODE, "").startswith(QUARANTINE)
        lab.fault(NODE, "clear")
        run.finish()
    assert (expected_driver(), drains(lab)) == (rollout.NEXT["nvidia_driver_version"], {})
    site.run(f"--limit={NODE}", playbook="playbooks/rollback.yml", upgrade_resume_after_rollback=True, **DRAIN)
    assert (expected_driver(), drains(lab)) == (before, {})


def test_it_comes_and_goes_under_a_job_without_a_reload_and_leaves_nothing(lab, site):
    def paths():
        return {line.split()[0] for line in site.files(CONTROLLER)}

    site.converged(CONTROLLER)
    lab.fault(CONTROLLER, "gpu-job")
    before, reloads = paths(), lab.reloads(CONTROLLER)
    settings = {**REPORT, "health_watch_textfile_dir": "/var/tmp"}
    assert site.run(TAG, "--check", **settings).changed(CONTROLLER) == 1
    assert paths() == before
    assert [site.run(**settings).changed(CONTROLLER) for _run in range(2)] == [1, 0]
    assert ask(lab, CONTROLLER)["healthy"]
    assert [site.run(TAG).changed(CONTROLLER) for _run in range(2)] == [1, 0]
    assert (paths(), lab.reloads(CONTROLLER)) == (before, reloads)
    assert lab.exec(CONTROLLER, "pgrep", "--full", "gpufleet-health|/run/lab/dmesg").stdout == ""
    assert (
        lab.sh(CONTROLLER, "systemctl list-units --no-legend 'gpufleet-health*'; find /run/gpufleet -name health") == ""
    )
