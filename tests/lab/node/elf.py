"""The smallest ELF files that the real ldconfig, dynamic loader, depmod and modinfo accept."""

import platform
import struct

MACHINE = 183 if platform.machine() in ("aarch64", "arm64") else 62
WORKING = ("libcuda", "libcublasLt", "libnccl")


def _header(kind: int, segments: int, sections_at: int, sections: int) -> bytes:
    fields = (
        kind,
        MACHINE,
        1,
        0,
        64 if segments else 0,
        sections_at,
        0,
        64,
        56,
        segments,
        64,
        sections,
        min(sections, 1),
    )
    return b"\x7fELF\x02\x01\x01" + bytes(9) + struct.pack("<HHIQQQIHHHHHH", *fields)


def library(soname: str, version: str) -> bytes:
    """A shared library without symbols. Those in WORKING get their functions from tests/lab/cuda."""
    needed = "/usr/lib/lab-cuda.so" if soname.partition(".")[0] in WORKING else "libc.so.6"
    dynamic_at = 64 + 3 * 56
    hash_at = dynamic_at + 8 * 16
    symbols_at = hash_at + 16
    strings_at = symbols_at + 24
    strings = f"\0{soname}\0{needed}\0{version}\0".encode()
    size = strings_at + len(strings)
    load = struct.pack("<IIQQQQQQ", 1, 5, 0, 0, 0, size, size, 0x10000)
    dynamic = struct.pack("<IIQQQQQQ", 2, 4, dynamic_at, dynamic_at, dynamic_at, 8 * 16, 8 * 16, 8)
    stack = struct.pack("<IIQQQQQQ", 0x6474E551, 6, 0, 0, 0, 0, 0, 16)
    # DT_NEEDED, DT_SONAME, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT, DT_NULL
    entries = (1, len(soname) + 2, 14, 1, 4, hash_at, 5, strings_at, 6, symbols_at, 10, len(strings), 11, 24, 0, 0)
    tags = struct.pack("<16Q", *entries)
    return _header(3, 3, 0, 0) + load + dynamic + stack + tags + struct.pack("<4I", 1, 1, 0, 0) + bytes(24) + strings


def module(name: str, kernel: str, **info: str) -> bytes:
    """A kernel module that has a .modinfo section and no code."""
    entries = {**info, "name": name, "vermagic": f"{kernel} SMP preempt mod_unload modversions "}
    names = b"\0.shstrtab\0.modinfo\0.strtab\0.symtab\0"
    modinfo = b"\0" + "".join(f"{key}={value}\0" for key, value in entries.items()).encode()
    body, table = b"", bytes(64)
    for name_at, kind, data in ((1, 3, names), (11, 1, modinfo), (20, 3, b"\0"), (28, 2, bytes(24))):
        table += struct.pack("<IIQQQQIIQQ", name_at, kind, 0, 0, 64 + len(body), len(data), 0, 0, 1, 0)
        body += data + bytes(-len(data) % 8)
    return _header(1, 0, 64 + len(body), 5) + body + table


def module_info(image: bytes) -> dict[str, str]:
    """The entries that `module`, or a build against the lab's headers, wrote."""
    return dict(entry.split("=", 1) for entry in image[64:].decode("latin-1").split("\0") if "=" in entry)
