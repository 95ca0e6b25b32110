"""A C++ compiler compares our ctypes signatures, structures and constants with NVIDIA's headers, from conda-forge.

To add a library, add its module to BINDINGS and its headers' package to RELEASES. Such a module has SIGNATURES, may
have STRUCTURES by their names in C, and names each constant as the header does.
"""

import ctypes
import hashlib
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._cuda import cublas, driver, nccl
from ansible_collections.gpufleet.cluster.plugins.module_utils._cuda_check import codes
from tests.lab import host

pytestmark = pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")

#: Each module, its header, and the pattern of its constants' names.
BINDINGS = [
    (driver, "cuda.h", r"CU(DA)?_\w+"),
    (cublas, "cublasLt.h", r"CU(DA|BLAS|BLASLT)_\w+"),
    (nccl, "nccl.h", r"NCCL_\w+|nccl[A-Z]\w+"),
]
_RUNTIME = ("cuda-cudart-dev_linux-64", "cuda-crt-dev_linux-64", "cuda-cccl_linux-64")
RELEASES = {
    "12.8": ["libcublas-dev=12.8", "nccl=2.26.2", *(f"{name}=12.8" for name in _RUNTIME)],
    "13.0": ["libcublas-dev=13.1.0.3", "nccl=2.29.3", *(f"{name}=13.0" for name in _RUNTIME)],
}

#: `Same<C, Ours>`: whether a value of our type may stand where the header has C.
PRELUDE = """
#include <cstddef>
#include <type_traits>
using namespace std;
struct Opaque;
template <class C, class Ours, class = void> struct Same : is_same<C, Ours> {};
template <class C, class Ours> struct Same<C, Ours, enable_if_t<is_integral_v<C> && is_integral_v<Ours>>>
    : bool_constant<sizeof(C) == sizeof(Ours) && is_signed_v<C> == is_signed_v<Ours>> {};
template <class C> struct Same<C, int, enable_if_t<is_enum_v<C>>> : bool_constant<sizeof(C) == sizeof(int)> {};
template <class C, class Ours> struct Same<C *, Ours *>
    : disjunction<is_same<Ours, Opaque>, Same<remove_cv_t<C>, Ours>> {};
template <class C, class Ours, size_t N> struct Same<C[N], Ours[N]> : Same<C, Ours> {};
template <class R, class... C, class S, class... Ours> struct Same<R(C...), S(Ours...)>
    : conjunction<Same<R, S>, Same<C, Ours>...> {};
"""
SIMPLE = {
    "c": "char",
    "b": "signed char",
    "B": "unsigned char",
    "i": "int",
    "I": "unsigned",
    "l": "long",
    "L": "unsigned long",
    "f": "float",
    "d": "double",
    "P": "Opaque *",
    "z": "char *",
}


def spelled(kind, structures):
    if kind is None:
        return "void"
    if issubclass(kind, ctypes.Structure):
        return next(name for name, known in structures.items() if known is kind)
    if issubclass(kind, ctypes.Array):
        return f"{spelled(kind._type_, structures)}[{kind._length_}]"
    return SIMPLE[kind._type_] if isinstance(kind._type_, str) else f"{spelled(kind._type_, structures)} *"


def claims(module, pattern):
    """By name, an expression that is true if the header agrees."""
    structures, found = getattr(module, "STRUCTURES", {}), {}
    for name, kinds in module.SIGNATURES.items():
        result, *arguments = (spelled(kind, structures) for kind in kinds)
        found[name] = f"Same<decltype({name}), {result}({', '.join(arguments)})>::value"
    for name, structure in structures.items():
        found[name] = (
            f"sizeof({name}) == {ctypes.sizeof(structure)} && alignof({name}) == {ctypes.alignment(structure)}"
        )
        for field, kind in structure._fields_:
            same = f"Same<decltype({name}::{field}), {spelled(kind, structures)}>::value"
            found[f"{name}.{field}"] = f"offsetof({name}, {field}) == {getattr(structure, field).offset} && {same}"
    return found | {name: f"{name} == {value}" for name, value in vars(module).items() if re.fullmatch(pattern, name)}


@pytest.fixture(scope="module", params=RELEASES)
def refuted(request):
    """Gives the names of the claims that the compiler rejects."""
    host.require({"g++": "g++"})
    packages = RELEASES[request.param]
    folder = (
        Path(__file__).parents[2] / ".cache/nvidia-headers" / hashlib.sha256(str(packages).encode()).hexdigest()[:12]
    )
    if not (folder / "complete").exists():
        options = ("--yes", "--no-deps", "--platform=linux-64", "--channel=conda-forge")
        host.run("micromamba", "create", *options, "--prefix", folder / "env", *packages)
        (folder / "complete").touch()
    includes = [f"-I{folder}/env/{name}" for name in ("include", "targets/x86_64-linux/include")]

    def compile_claims(header, expressions):
        lines = [f'#line 1 "claim {name}"\nstatic_assert({expression});' for name, expression in expressions.items()]
        source = "\n".join([f"#include <{header}>", PRELUDE, *lines])
        command = ["g++", "-std=c++17", "-fsyntax-only", "-w", *includes, f"{includes[-1]}/cccl", "-xc++", "-"]
        answer = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
        names = set(re.findall(r"(?m)^claim (\S+):1:", answer.stderr))
        assert bool(names) == bool(answer.returncode), answer.stderr
        return names

    return compile_claims


@pytest.mark.parametrize(("module", "header", "pattern"), BINDINGS, ids=[row[1] for row in BINDINGS])
def test_the_bindings_agree_with_the_header(refuted, module, header, pattern):
    expressions = claims(module, pattern)
    assert len(expressions) > len(module.SIGNATURES)
    assert refuted(header, expressions) == set()


def test_the_explained_error_codes_agree_with_the_header(refuted):
    named = {name: f"CUDA_ERROR_{name} == {code}" for code, (name, *_words) in codes._CODES.items()}
    assert refuted("cuda.h", named) == set()


def test_each_kind_of_mistake_is_found(refuted):
    class Uuid(ctypes.Structure):
        _fields_ = (("bytes", ctypes.c_char * 12),)

    number, pointer = ctypes.c_int, ctypes.POINTER
    wrong = {
        "cuInit": (number,),
        "cuMemFree_v2": (number, ctypes.c_uint),
        "cuMemGetInfo_v2": (number, pointer(number), pointer(ctypes.c_size_t)),
        "cuEventElapsedTime": (number, pointer(ctypes.c_double), ctypes.c_void_p, ctypes.c_void_p),
        "cuCtxSetCurrent": (number, number),
        "cuCtxSynchronize": (ctypes.c_size_t,),
        "cuNoSuchFunction": (number,),
    }
    signatures = {**wrong, "cuDeviceGet": driver.SIGNATURES["cuDeviceGet"]}
    module = SimpleNamespace(SIGNATURES=signatures, STRUCTURES={"CUuuid": Uuid}, CUDA_ERROR_NOT_READY=601)
    assert refuted("cuda.h", claims(module, r"CUDA_\w+")) == {*wrong, "CUuuid", "CUuuid.bytes", "CUDA_ERROR_NOT_READY"}
