"""The parsers of the Enterprise Linux back end. tests/el compares them with the real rpm and dnf."""

import random
import re
from fnmatch import fnmatchcase

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.el import (
    dnf_conf,
    globs,
    keys,
    lock_lines,
    notation,
    package_files,
    rpm,
)


@pytest.mark.parametrize(
    ("line", "decided"),
    [
        ("libcuda.so.1()(64bit)", "libcuda.so.1()(64bit)"),
        ("(libs(x86-64) = 3:580.1 or pkgconfig(a))", "(libs = 3:580.1 or pkgconfig(a))"),
        ("(a >= 1 with a < 2)", "a >= 1\na < 2"),
        ("(a if present)", "a"),
        ("(a if absent)", ""),
        ("(a if (absent or present) else b)", "a"),
        ("(a if absent else (b and c))", "b\nc"),
        ("(a unless present)", ""),
        ("((a and b) or c)", "(a or c)\n(b or c)"),
    ],
)
def test_boolean_dependencies(line, decided):
    assert notation.with_conditions_decided([line], lambda name: name == "present") == decided


def test_a_dependency_without_a_release_accepts_each_release_of_its_own_epoch():
    accepted = [notation.satisfies(version, "=", "3:580.1") for version in ("3:580.1-2.el9", "580.1-1", "3:580.10-1")]
    assert accepted == [True, False, False]


def test_globs_cover_every_name_that_the_expression_matches():
    generator = random.Random(1)
    pieces = ["a", "b", "-", "[ab]", ".", "a?", "b+", ".*", "(a|b-)", "(-a)?", "(?!b)", "(a|b){0,2}", "|"]
    names = {"".join(generator.choices("ab-", k=generator.randint(1, 5))) for _ in range(300)}
    for _ in range(200):
        pattern = "".join(generator.choices(pieces, k=generator.randint(1, 4)))
        covering = globs.covering([pattern])
        matched = (name for name in names if re.fullmatch(pattern, name))
        assert all(any(fnmatchcase(name, glob) for glob in covering) for name in matched), pattern
    assert globs.covering([r"(lib)?nvidia-container.*|tuned", r"cuda-.+", r"cuda-drivers(-.+)?"]) == [
        "cuda-*",
        "libnvidia-container*",
        "nvidia-container*",
        "tuned",
    ]


def test_a_kernels_parts_are_keyed_by_their_release():
    row = "{}\t{}\tnoarch\t5\t{}\t/bin/sh;glibc;\t\t{};kernel(symbol) = 0x1;"
    rows = [("kernel-core", "5.14.0-2.el9", 10, "installonlypkg(kernel)"), ("dkms", "0:3-1", 9, "dkms = 3-1")]
    found = rpm.parse_database("\n".join(row.format(*values) for values in rows), keys.INSTALL_ONLY)
    assert [(item.rpm.key, item.rpm.version, item.requires) for item in found] == [
        ("dkms", "3-1", ["glibc"]),
        ("kernel-core-5.14.0-2.el9.noarch", "5.14.0-2.el9", ["glibc"]),
    ]
    assert [keys.name_of(item.rpm.key) for item in found] == ["dkms", "kernel-core"]


@pytest.mark.parametrize(
    "text",
    [
        '[main]\nexclude="kernel* slurm*"\n',
        "\ufeff[main] # [ours]\r\nexclude = 'kernel*, slurm*'\r\n",
        "[main]\nexclude=kernel*\n  slurm*\nEXCLUDE=a name that dnf does not know\n",
        "[main]\nexclude=old\n[main]\nexclude=kernel* slurm*\n",
    ],
)
def test_an_exclude_counts_however_dnf_lets_it_be_written(text):
    assert dnf_conf.words(dnf_conf.parse(text, dnf_conf.MAIN)["main"]["exclude"]) == ["kernel*", "slurm*"]


def test_no_text_crashes_a_parser():
    generator = random.Random(2)
    pieces = [*"()[]=-:.*!@;# \t\t\t\n", "1", "a", " or ", " if ", " else ", " >= ", "\t1\t", "[main]\n"]
    for _ in range(1000):
        text = "".join(generator.choices(pieces, k=generator.randint(0, 30)))
        assert all(notation.relations(text))
        assert lock_lines.hides(lock_lines.entries(text), keys.Rpm("a", "1-1", "noarch")) in (True, False)
        assert all(item.rpm.name != "gpg-pubkey" for item in rpm.parse_database(text, ()))
        assert all(file.size >= 0 for files in package_files.parse_files(text).values() for file in files)
        try:
            assert all(dnf_conf.parse(text, "/etc/dnf/dnf.conf"))
        except GpufleetError as error:
            assert "/etc/dnf/dnf.conf" in str(error)


def test_of_a_lock_on_every_package_only_the_lines_that_may_apply_are_tried():
    lines = [*(f"package{number}-0:1-1.el9.*" for number in range(2000)), "*nvidia*-3:580.*", "!package7-0:2-1.*"]
    assert lock_lines.ByName(lines).about("package7") == [
        "package7-0:1-1.el9.*",
        "!package7-0:2-1.*",
        "*nvidia*-3:580.*",
    ]
