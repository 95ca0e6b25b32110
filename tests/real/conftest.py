import socket
import subprocess
import time

import pytest

from tests.unit.conftest import state_directory

__all__ = ["state_directory"]


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]

    return find


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """Starts a program that runs until the module's tests have ended, and waits until `is_up`."""
    started = []

    def start(*command, is_up):
        log = tmp_path_factory.mktemp("daemon") / "log"
        with log.open("w") as stream:
            started.append(subprocess.Popen(list(map(str, command)), stdout=stream, stderr=stream))
        deadline = time.monotonic() + 120
        while not is_up():
            assert started[-1].poll() is None and time.monotonic() < deadline, log.read_text()[-2000:]
            time.sleep(0.3)

    yield start
    for process in reversed(started):
        process.kill()
        process.wait()
