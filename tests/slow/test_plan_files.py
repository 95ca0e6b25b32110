"""What a run leaves of an earlier plan, through ansible-playbook. It needs no lab: the one node's ssh always fails."""

import json

import pytest

from tests.unit.test_callback import ROOT, run

pytestmark = pytest.mark.part(name="plan")

EARLIER = {"plan.json": '{"format": 1, "status": "complete"}', "plan.md": "approved", "report.json": "stored"}


@pytest.fixture
def play(tmp_path):
    """The folder is set for the group, and another host comes first in the inventory."""
    node = "n1 ansible_ssh_executable=/bin/false"
    (tmp_path / "hosts").write_text(f"other\n[gpu_nodes]\n{node}\n[gpu_nodes:vars]\ngpufleet_report_dir={tmp_path}\n")
    for name, text in EARLIER.items():
        (tmp_path / name).write_text(text)

    def files_after(*arguments):
        assert run(tmp_path, *arguments, "--check", cwd=ROOT).returncode == 2
        return {name: (tmp_path / name).read_text() for name in EARLIER}

    return files_after


@pytest.mark.parametrize(
    ("arguments", "status", "gaps"),
    [(["site.yml"], "refused", ["blocked"]), (["playbooks/upgrade.yml", "--tags=kernel_upgrad"], "unfinished", [])],
)
def test_a_dry_run_that_fails_leaves_no_earlier_plan_and_spares_the_report(play, arguments, status, gaps):
    files = play(*arguments)
    plan = json.loads(files["plan.json"])
    assert (plan["format"], plan["status"], [gap["kind"] for gap in plan["not_covered"]]) == (1, status, gaps)
    assert ("NO PLAN" in files["plan.md"], files["report.json"]) == (True, EARLIER["report.json"])


def test_the_audit_leaves_the_plan_alone(play):
    files = play("playbooks/audit.yml")
    assert [name for name in EARLIER if files[name] != EARLIER[name]] == ["report.json"]
