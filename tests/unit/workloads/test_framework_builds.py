from dataclasses import replace

import pytest

from tests.unit.nodes import B200, H100, RTX5090, UBUNTU, V100, bare, converged, gpus, planned, text, with_status

ARM = replace(UBUNTU, architecture="aarch64")
GB10 = "10de:2e12"


def plan(gpu=H100, driver="580.178.04", system=UBUNTU, **environment):
    node = bare(gpus=gpus(gpu), nvswitches=0, os=system)
    stack = {"nvidia_driver_version": driver, "cuda_versions": [], "nvidia_driver_kernel_modules": "auto"}
    return planned(node, frameworks_environments={"train": environment}, **stack)


def ours(made, status):
    return text(
        item for item in with_status(made["findings"], status) if item["check"] in ("frameworks.build", "settings")
    )


@pytest.mark.parametrize(
    ("given", "requirement", "index"),
    [
        ({"pytorch": "2.13.0"}, "torch==2.13.0", None),
        ({"pytorch": "2.13.0", "driver": "570.211.01"}, "torch==2.13.0+cu126", "cu126"),
        ({"pytorch": "2.13.0", "gpu": V100}, "torch==2.13.0+cu126", "cu126"),
        ({"pytorch": "2.9.1", "gpu": V100}, "torch==2.9.1", None),
        ({"pytorch": "2.7.1", "gpu": RTX5090}, "torch==2.7.1+cu128", "cu128"),
        ({"pytorch": "2.9.1", "gpu": GB10, "system": ARM}, "torch==2.9.1+cu130", "cu130"),
        ({"pytorch": "2.6.0", "system": ARM}, "torch==2.6.0+cu126", "cu126"),
        ({"pytorch": "2.9.1", "driver": "560.35.05"}, "torch==2.9.1+cu126", "cu126"),
        ({"pytorch": "v2.9.1", "cuda": 13.0}, "torch==2.9.1+cu130", "cu130"),
        ({"pytorch": "2.13.0", "cuda": "cpu"}, "torch==2.13.0+cpu", "cpu"),
        ({"tensorflow": "2.21.0"}, "tensorflow[and-cuda]==2.21.0", None),
    ],
)
def test_the_build_fits_the_driver_and_the_gpu(given, requirement, index):
    made = plan(**given)
    [environment] = made["frameworks"]["environments"]
    assert environment["requirements"] == [requirement]
    assert (environment["extra_index_url"] or "").rpartition("/")[2] == (index or "")
    assert not ours(made, "fail") + ours(made, "warn")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"pytorch": "2.6.0", "gpu": "10de:20b2", "system": ARM}, "cu126 has no code for the A100"),
        ({"pytorch": "2.5.1", "gpu": RTX5090}, "cu124 has no code for the RTX 5090"),
        ({"pytorch": "2.9.1", "gpu": B200, "cuda": "cu126"}, "cu126 has no code for the B200"),
        ({"pytorch": "2.13.0", "gpu": B200, "driver": "570.211.01"}, "cu130 needs driver 580.65.06 or newer"),
        ({"pytorch": "2.15.0", "gpu": V100}, "has no code for the V100"),
        ({"pytorch": "2.13.0", "cuda": "cu121"}, "has no build cu121"),
        ({"tensorflow": "2.21.0", "gpu": GB10, "system": ARM}, "no GPU support on aarch64"),
        ({"tensorflow": "2.21.0", "cuda": "cu130"}, "only for CUDA 12.5"),
        ({"pytorch": "2.13.0", "rapids": "25.08"}, "RAPIDS 25.08 has no build for CUDA 13"),
        ({"pytorch": "2.13.0", "horovod": "0.28.1"}, "does not compile against PyTorch"),
        ({"pytorch": "2.13.0", "tensorflow": "2.21.0"}, "either pytorch or tensorflow"),
        ({"pytorch": 2.10}, "YAML reads both 2.1 and 2.10"),
        ({"pytorch": "2.13.0", "packages": ["numpy>=2"]}, "is not pinned"),
        ({"pytorch": "2.13.0", "packages": ["--index-url=http://x"]}, "is not pinned"),
        ({"pytorch": "2.13.0", "python": "3.12"}, "a version with conda"),
    ],
)
def test_an_impossible_environment_is_refused_with_the_cause(given, words):
    assert words in ours(plan(**given), "fail")


def test_what_the_catalog_cannot_vouch_for_only_warns():
    assert "not in the catalog" in ours(plan(pytorch="2.30.0"), "warn")
    assert "only PTX for the B200" in ours(plan(B200, tensorflow="2.21.0"), "warn")


def test_extras_follow_the_frameworks_cuda():
    [torch] = plan(pytorch="2.13.0", rapids="25.10", packages="numpy==2.3.4")["frameworks"]["environments"]
    assert torch["requirements"][1:] == ["cudf-cu13==25.10.*", "cuml-cu13==25.10.*", "numpy==2.3.4"]
    [flow] = plan(tensorflow="2.15.1", horovod="0.28.1")["frameworks"]["environments"]
    assert flow["build_environment"] == {"HOROVOD_WITH_TENSORFLOW": "1", "HOROVOD_GPU_OPERATIONS": "NCCL"}


def test_a_build_that_the_loaded_driver_cannot_run_waits():
    made = planned(converged("570.211.01"), frameworks_environments={"train": {"pytorch": "2.13.0"}})
    assert "not 570.211.01, which is loaded" in made["frameworks"]["environments"][0]["defer"]


def test_a_login_in_a_url_is_refused_and_not_repeated():
    findings = text(planned(bare(), frameworks_index_url="https://me:hunter2@index.example/simple")["findings"])
    assert "no login in it" in findings
    assert "hunter2" not in findings


def test_unasked_nothing_is_planned():
    made = planned(bare())
    assert ("frameworks" not in made["roles_off"], made["has_tests"], made["images"], made["downloads"]) == (
        False,
        False,
        [],
        [],
    )
