"""Files that have gone or changed under a package, with the real apt and dpkg."""

import os
import time

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import state
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.model import Context
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.stack_files import area
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages import offers
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.debian import package_files
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.model import Request
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.sources import Sources
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import essentials, workloads
from tests.unit.apt_sandbox import Deb
from tests.unit.packages.vendor import held, install_by_hand

NAME, LIBRARY = "libcublas-13-0", "usr/lib/libcublas.so.13"
FILES = {LIBRARY: "code", "usr/lib/libcublas.a": "static", "etc/cublas.conf": "", "usr/share/doc/cublas/README": "text"}


@pytest.fixture
def library(sandbox):
    return sandbox.root / LIBRARY


@pytest.fixture
def cuda(sandbox):
    repository = sandbox.repository("cuda", Deb(NAME, files=FILES))
    sandbox.add_source(repository)
    return repository


@pytest.fixture
def reads(monkeypatch):
    paths, checksums = [], package_files.checksums
    monkeypatch.setattr(package_files, "checksums", lambda some: paths.extend(some) or checksums(some))
    return paths


def failed():
    context = Context(None, {}, installed=essentials.installed_packages())
    return [item["subject"] for item in area.examine(context).findings if item["status"] != "pass"]


def is_spared_a_task():
    request = Request.from_params({"name": "driver", "packages": [NAME], "version": "1.0", "rules": {}})
    return "driver" in offers.dry_run([request], Sources()).kept


def alter_in_secret(path):
    before = path.stat()
    path.write_text("c0de")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def close(path):
    path.chmod(0o600)


@pytest.mark.parametrize("harm", [os.unlink, alter_in_secret, close])
def test_damage_is_found_with_no_repository_and_restored(sandbox, cuda, pin, library, harm):
    pin(NAME, version="1.0")
    assert (failed(), is_spared_a_task()) == ([], True)
    harm(library)
    before = sandbox.snapshot(), len(sandbox.server.requests)
    assert (failed(), is_spared_a_task()) == ([NAME], False)
    assert pin(NAME, version="1.0", check_mode=True, offline=True)["changed"]
    assert (sandbox.snapshot(), len(sandbox.server.requests)) == before
    assert pin(NAME, version="1.0")["changed"]
    assert (library.read_text(), failed(), held(sandbox), is_spared_a_task()) == ("code", [], {NAME}, True)


def test_only_a_file_that_was_touched_is_read_and_only_once(sandbox, cuda, pin, library, reads):
    pin(NAME, version="1.0")
    (sandbox.root / "etc/cublas.conf").write_text("the site's")
    (sandbox.root / "usr/share/doc/cublas/README").unlink()
    assert (failed(), reads) == ([], [])
    library.chmod(0o444)
    assert not pin(NAME, version="1.0")["changed"]
    assert (failed(), is_spared_a_task(), reads) == ([], True, [str(library)])
    time.sleep(0.02)
    alter_in_secret(library)
    assert failed() == [NAME]


def test_nothing_is_restored_under_a_job(cuda, pin, library, jobs):
    pin(NAME, version="1.0")
    library.unlink()
    jobs.processes.append(workloads.Process(7, "train"))
    result = pin(NAME, version="1.0")
    assert (result["pending"], result["changed"], library.exists()) == (True, False, False)


def test_a_package_that_is_no_longer_offered_stays_a_failure(cuda, pin, library):
    pin(NAME, version="1.0")
    library.unlink()
    cuda.debs.clear()
    cuda.publish(Deb("other"))
    with pytest.raises(GpufleetError, match=NAME):
        pin(NAME, version="1.0")
    assert failed() == [NAME]


def test_what_a_package_does_to_its_own_files_and_a_diversion_are_no_damage(sandbox, pin, library):
    scripts = {"postinst": 'rm -f "$DPKG_ROOT/usr/lib/libcublas.a"'}
    sandbox.add_source(sandbox.repository("cuda", Deb(NAME, files=FILES, scripts=scripts)))
    pin(NAME, version="1.0")
    sandbox.run("dpkg-divert", "--local", "--rename", "--add", f"/{LIBRARY}")
    library.write_text("the site's own build")
    assert (failed(), pin(NAME, version="1.0")["changed"]) == ([], False)


def test_of_someone_elses_package_the_shared_libraries_are_judged(sandbox, cuda, library):
    install_by_hand(sandbox, NAME)
    (sandbox.root / "usr/lib/libcublas.a").unlink()
    assert failed() == []
    library.unlink()
    assert failed() == [NAME]


def test_a_runfiles_toolkit_is_judged_by_its_record(sandbox):
    prefix = sandbox.write("opt/cuda/libcudart.so", "code").parent
    state.save("runfiles/cuda-13.0", {"prefix": str(prefix), "files": {"libcudart.so": 4}})
    assert failed() == []
    (prefix / "libcudart.so").unlink()
    assert failed() == [str(prefix)]
