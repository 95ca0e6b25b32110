"""Two bad nodes among 64, at every placement and with every mix of symptoms. It needs no lab."""

import itertools

import pytest

from tests.unit.all_reduce.test_regrouping import MIXES, two_among_64

pytestmark = pytest.mark.part(name="all-reduce")


@pytest.mark.parametrize("mix", MIXES, ids="-".join)
def test_both_are_named_in_12_rounds(mix):
    two_among_64(itertools.combinations(range(64), 2), itertools.repeat(mix))
