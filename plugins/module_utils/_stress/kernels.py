"""The kernels that fill and check a GPU's memory. The driver compiles their PTX, so a node needs no compiler."""

from __future__ import annotations

import struct
from ctypes import c_float, c_uint32, c_uint64
from typing import NamedTuple

from .._cuda.driver import CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, Device

ALL_BITS = 2**64 - 1
_THREADS, _BLOCKS_PER_MULTIPROCESSOR = 256, 32


def _mix(register: str) -> str:
    """The finalizer of SplitMix64. It maps no two words to one."""
    steps = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))
    return "".join(
        f"shr.u64 spare, {register}, {shift}; xor.b64 {register}, {register}, spare;"
        f"mul.lo.u64 {register}, {register}, {factor:#x};\n"
        for shift, factor in steps
    )


def _kernel(name: str, parameters: str, body: str, ending: str = "") -> str:
    """`body` runs for each 16 bytes of a buffer, which are at `offset` in it and at the address `at`."""
    declared = [word.split(":") for word in f"u64:buffer u64:size {parameters}".split()]
    return f"""
.visible .entry {name}({", ".join(f".param .{kind} {word}_given" for kind, word in declared)})
{{
    .reg .u64 offset, stride, at, low, high, want_low, want_high, spare, total;
    .reg .u32 block, threads, number, more, sign;
    .reg .f32 real;
    .reg .pred is_so;
    {" ".join(f".reg .{kind} {word}; ld.param.{kind} {word}, [{word}_given];" for kind, word in declared)}
    mov.u32 block, %ctaid.x; mov.u32 threads, %ntid.x; mov.u32 number, %tid.x;
    mad.lo.u32 number, block, threads, number; mul.wide.u32 offset, number, 16;
    mov.u32 block, %nctaid.x; mul.lo.u32 number, block, threads; mul.wide.u32 stride, number, 16;
    mov.u64 total, 0;
NEXT:
    setp.ge.u64 is_so, offset, size; @is_so bra END;
    add.u64 at, buffer, offset;
    {body}
    add.u64 offset, offset, stride; bra NEXT;
END:
    {ending}
    ret;
}}"""


_PATTERN = f"""
    add.u64 want_low, offset, start; add.u64 want_high, want_low, 8; {_mix("want_low")} {_mix("want_high")}
    and.b64 want_low, want_low, keep; xor.b64 want_low, want_low, flip;
    and.b64 want_high, want_high, keep; xor.b64 want_high, want_high, flip;
"""
#: `tally` has the number of wrong words, and then every bit that was wrong in any of them.
_COUNT_WRONG = "ld.global.v2.u64 {low, high}, [at];" + "".join(
    f"xor.b64 spare, {half}, want_{half}; setp.ne.u64 is_so, spare, 0;"
    "@is_so add.u64 total, total, 1; @is_so red.global.or.b64 [tally+8], spare;\n"
    for half in ("low", "high")
)
_ADD_TOTAL = "setp.ne.u64 is_so, total, 0; @is_so red.global.add.u64 [tally], total;"


def _numbers(half: str, offset: int) -> str:
    """Packs a word with numbers. Each is the sum of four uniform ones, so about normal, with variance 1.

    Multiplying by `rescale` gives an fp32 the exponent bits of the narrower format, which `dropped` bits then end.
    """
    return f"""
    mov.u64 {half}, 0; mov.u32 block, 0;
MORE_{half}:
    add.u64 want_low, offset, {offset}; shl.b64 want_low, want_low, 3; cvt.u64.u32 spare, block;
    add.u64 want_low, want_low, spare; add.u64 want_low, want_low, start; {_mix("want_low")}
    mov.b64 {{number, more}}, want_low;
    shr.u32 sign, number, 16; and.b32 number, number, 0xffff; add.u32 number, number, sign;
    shr.u32 sign, more, 16; and.b32 more, more, 0xffff; add.u32 number, number, sign; add.u32 number, number, more;
    sub.s32 number, number, 131070; shr.u32 sign, number, 31; abs.s32 number, number;
    cvt.rn.f32.s32 real, number; mul.rn.f32 real, real, {3**0.5 / 65536!r}; mul.rn.f32 real, real, rescale;
    mov.b32 number, real; shl.b32 more, 1, dropped; shr.u32 more, more, 1; add.u32 number, number, more;
    shr.u32 number, number, dropped; sub.u32 more, width, 1; shl.b32 sign, sign, more; or.b32 number, number, sign;
    cvt.u64.u32 spare, number; shl.b64 spare, spare, block; or.b64 {half}, {half}, spare;
    add.u32 block, block, width; setp.lt.u32 is_so, block, 64; @is_so bra MORE_{half};
"""


_KERNELS = {
    "write_numbers": (
        "u64:start u32:width u32:dropped f32:rescale",
        f"{_numbers('low', 0)} {_numbers('high', 8)} st.global.v2.u64 [at], {{low, high}};",
    ),
    "write_pattern": ("u64:start u64:keep u64:flip", _PATTERN + "st.global.v2.u64 [at], {want_low, want_high};"),
    "check_pattern": ("u64:start u64:keep u64:flip u64:tally", _PATTERN + _COUNT_WRONG, _ADD_TOTAL),
    "compare_and_spoil": (
        "u64:first u64:tally",
        "add.u64 spare, first, offset; ld.global.v2.u64 {want_low, want_high}, [spare];"
        + _COUNT_WRONG
        + "not.b64 low, want_low; not.b64 high, want_high; st.global.v2.u64 [at], {low, high};",
        _ADD_TOTAL,
    ),
    "add_checksum": (
        "u64:tally",
        f"ld.global.v2.u64 {{low, high}}, [at]; mad.lo.u64 low, offset, 0x9E3779B97F4A7C15, low; {_mix('low')}"
        f"add.u64 low, low, high; {_mix('low')} add.u64 total, total, low;",
        _ADD_TOTAL,
    ),
}
#: A driver compiles any older PTX for any newer GPU. sm_50 is Maxwell, the oldest that driver 580 supports.
PTX = "\n".join(
    [".version 6.0", ".target sm_50", ".address_size 64", *(_kernel(name, *text) for name, text in _KERNELS.items())]
).encode()


class Buffer(NamedTuple):
    address: int
    #: In bytes, a multiple of 16.
    size: int


class Pattern(NamedTuple):
    """Each word is a hash of `start` plus its offset, of which the bits `keep` are kept, and then `flip` inverted."""

    start: int
    keep: int = ALL_BITS
    flip: int = 0


class Wrong(NamedTuple):
    words: int
    bits: int


class Kernels:
    """Each call only queues its work, except for `wrong` and `checksum`."""

    def __init__(self, device: Device) -> None:
        self.device, self._kernels = device, device.compile(PTX, list(_KERNELS))
        self._blocks = device.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) * _BLOCKS_PER_MULTIPROCESSOR
        self._tally = c_uint64(device.allocate(16))
        device.set_words(self._tally.value, 0, 4)

    def allocate(self, size: int) -> Buffer:
        return Buffer(self.device.allocate(size), size)

    def _launch(self, name: str, buffer: Buffer, *arguments: object) -> None:
        self.device.launch(self._kernels[name], self._blocks, _THREADS, *map(c_uint64, buffer), *arguments)

    def write_numbers(self, buffer: Buffer, start: int, exponent_bits: int, fraction_bits: int) -> None:
        width, rescale = 1 + exponent_bits + fraction_bits, 2.0 ** (2 ** (exponent_bits - 1) - 128)
        form = c_uint32(width), c_uint32(23 - fraction_bits), c_float(rescale)
        self._launch("write_numbers", buffer, c_uint64(start), *form)

    def write_pattern(self, buffer: Buffer, pattern: Pattern) -> None:
        self._launch("write_pattern", buffer, *map(c_uint64, pattern))

    def check_pattern(self, buffer: Buffer, pattern: Pattern) -> None:
        self._launch("check_pattern", buffer, *map(c_uint64, pattern), self._tally)

    def compare_and_spoil(self, buffer: Buffer, first: Buffer) -> None:
        """Leaves every bit of `buffer` wrong, so that a product which is not written cannot pass for the last one."""
        self._launch("compare_and_spoil", buffer, c_uint64(first.address), self._tally)

    def wrong(self) -> Wrong:
        """What the checks and comparisons have found since the last call."""
        found = Wrong(*struct.unpack("<QQ", self.device.read(self._tally.value, 16)))
        self.device.set_words(self._tally.value, 0, 4)
        return found

    def checksum(self, buffer: Buffer) -> str:
        """It shares the tally, so call `wrong` first if anything has been checked."""
        self._launch("add_checksum", buffer, self._tally)
        return f"{self.wrong().words:016x}"
