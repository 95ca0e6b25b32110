"""A rolling upgrade of Ubuntu and Enterprise Linux together, under a real Slurm."""

import pytest

from tests.lab.schedulers import await_success, start_slurm
from tests.scenarios.rollout import MASTER, NEXT, STANDBY, TAG, slurm

pytestmark = pytest.mark.part(name="el-upgrade")

UBUNTU, ROCKY = MASTER, STANDBY


def test_the_upgrade_of_a_rocky_node_waits_for_its_job_and_then_for_a_slurmd_that_is_not_enabled(lab, site):
    site.converged(UBUNTU, ROCKY, lab_options={"os": "ubuntu2404,rocky9"})
    start_slurm(lab)
    # Many sites start it by hand.
    lab.sh(ROCKY, "systemctl disable slurmd; systemctl enable munge")
    lab.publish()
    job = "while [ ! -e /tmp/go ]; do sleep 1; done; nvidia-smi -L && echo finished"
    lab.sh(UBUNTU, f"sbatch --nodelist={ROCKY} --output=/var/tmp/job.out --wrap='{job}'")
    await_success(lab, ROCKY, "test -e /var/tmp/job.out")
    before = site.stack(ROCKY), site.boot_id(ROCKY)

    site.run(f"--limit={ROCKY}", gpufleet_allow_reboot=True, **NEXT)
    assert (site.stack(ROCKY), site.boot_id(ROCKY)) == before

    with site.started(TAG, **NEXT) as running:
        running.until(f"{ROCKY} waits for: Slurm job")
        assert (site.stack(ROCKY), site.boot_id(ROCKY)) == before
        assert slurm(lab, ROCKY).startswith("drng ")
        lab.sh(ROCKY, "touch /tmp/go")
        running.until(f"{ROCKY} waits for: slurmd")
        assert (site.driver(ROCKY), slurm(lab, ROCKY).startswith("drain")) == ("580.196.07", True)
        lab.sh(ROCKY, "systemctl start slurmd")
        assert running.finish().standings() == {"upgraded": 2}
    assert lab.sh(ROCKY, "tail -1 /var/tmp/job.out") == "finished"
    assert [(site.driver(node), slurm(lab, node)) for node in (UBUNTU, ROCKY)] == [("580.196.07", "idle none")] * 2
    assert lab.sh(UBUNTU, f"timeout 60 srun --nodelist={ROCKY} hostname") == ROCKY
