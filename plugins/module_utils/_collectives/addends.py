"""What each rank adds to a sum, and the kernels that write it and check the result.

Element i is mix(i) * scale + offset, in 32-bit words. Such sums are exact in any order, and have the same form, with
the sum of the scales and of the offsets. No two positions are alike, nor two ranks, nor two sums of one run.
"""

from __future__ import annotations

import hashlib
import struct
from typing import Iterable, NamedTuple

WORD_BYTES = 4
_WORDS = 2**32

_EACH_ELEMENT = """
    .reg .pred is_so;
    .reg .u32 count, scale, offset, index, width, step, word, high;
    .reg .u64 base, address;
    ld.param.u64 base, [buffer];
    ld.param.u32 count, [elements];
    ld.param.u32 scale, [times];
    ld.param.u32 offset, [plus];
    cvta.to.global.u64 base, base;
    mov.u32 width, %ntid.x;
    mov.u32 step, %ctaid.x;
    mov.u32 index, %tid.x;
    mad.lo.u32 index, step, width, index;
    mov.u32 step, %nctaid.x;
    mul.lo.u32 step, step, width;
next:
    setp.ge.u32 is_so, index, count;
    @is_so bra done;
    mul.lo.u32 word, index, 2654435761;
    shr.u32 high, word, 15;
    xor.b32 word, word, high;
    mad.lo.u32 word, word, scale, offset;
    mad.wide.u32 address, index, 4, base;
    add.u32 index, index, step;
"""
_PARAMETERS = ".param .u64 buffer, .param .u32 elements, .param .u32 times, .param .u32 plus"
#: The check counts the right elements, so that a check that did not run is no pass.
PTX = f"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry write_addend({_PARAMETERS})
{{
{_EACH_ELEMENT}
    st.global.u32 [address], word;
    bra next;
done:
    ret;
}}
.visible .entry count_right_sums({_PARAMETERS}, .param .u64 counter)
{{
    .reg .u64 right;
    .reg .u32 found;
    mov.u64 right, 0;
{_EACH_ELEMENT}
    ld.global.u32 found, [address];
    setp.eq.u32 is_so, found, word;
    @is_so add.u64 right, right, 1;
    bra next;
done:
    ld.param.u64 address, [counter];
    cvta.to.global.u64 address, address;
    red.global.add.u64 [address], right;
    ret;
}}
""".encode()
KERNELS = ("write_addend", "count_right_sums")


class Pattern(NamedTuple):
    scale: int
    offset: int

    def in_sum(self, number: int) -> Pattern:
        """An odd factor keeps the elements distinct, and applies to an addend as it does to a total."""
        return Pattern(self.scale * (2 * number + 1) % _WORDS, self.offset * (2 * number + 1) % _WORDS)


def of_ranks(ranks: Iterable[int]) -> Pattern:
    """The total of their addends. They are hashed, so that no doubled ranks make up for lost ones."""
    words = [struct.unpack_from("<II", hashlib.sha256(b"%d" % rank).digest()) for rank in ranks]
    return Pattern(
        sum(scale | 1 for scale, _offset in words) % _WORDS, sum(offset for _scale, offset in words) % _WORDS
    )
