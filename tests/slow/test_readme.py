"""The README's commands, as written, in a fresh copy of the project."""

import os
import re
import shutil
import subprocess

import pytest

from tests.lab import host

pytestmark = pytest.mark.part(name="readme")

#: This test is among what those commands run.
NOT_RUN = "make test"


def commands():
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", (host.CLONE / "README.md").read_text())
    lines = (line.partition("#") for block in blocks for line in block.splitlines())
    return [(command.strip(), "fails" in remark) for command, _mark, remark in lines if not command.startswith(NOT_RUN)]


def test_each_command_ends_as_the_readme_says(tmp_path):
    clone = tmp_path / "a clone"
    for name in host.run("git", "ls-files", "-co", "--exclude-standard", cwd=host.CLONE).splitlines():
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(host.CLONE / name, clone / name)
    environment = {
        **os.environ,
        "PATH": f"{clone}/.venv/bin:{os.environ['PATH']}",
        "ANSIBLE_HOME": str(tmp_path / "ansible"),
    }
    environment["ANSIBLE_SSH_CONTROL_PATH_DIR"] = str(tmp_path)
    listed, printed = commands(), ""
    # Those for a real cluster meet the lab's nodes in place of the example's addresses, and so come before its end.
    listed.sort(key=lambda item: item[0] == "make down")
    try:
        for command, fails in listed:
            aimed = f"{command} -i .lab/inventory" if command.startswith("ansible-playbook") else command
            done = host.transcript(["bash", "-ec", aimed], clone, environment)
            print(f"$ {command}\n{done.stdout}")
            printed += done.stdout
            assert bool(done.returncode) == fails, command
    finally:
        subprocess.run([clone / "tests/lab/lab", "down", "--purge"], check=False)
    shown = (
        "[driver.loaded]",
        "2 nodes: 2 rolled back",
        "2 nodes: 2 upgraded",
        "dgx02 gpufleet health: gpu.xid",
        "dgx02: back in",
    )
    assert [words for words in shown if words not in printed] == []
