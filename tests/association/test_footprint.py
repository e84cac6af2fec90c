from types import SimpleNamespace

import polars as pl
import pytest

from wideboot import InputError
from wideboot.association.footprint import Extent, Footprint
from wideboot.execution import Runtime
from wideboot.limits import WholeProcess


@pytest.mark.parametrize(("name", "peak"), [("rs123456", 1028), ("1:123456789:A:G:b38", 1512)])
def test_a_few_variants_of_a_long_file_need_the_memory_that_reading_it_took(name, peak):
    variants = pl.select(id=pl.repeat(name, 6_000_000))
    genotypes = SimpleNamespace(subjects=range(20), variants=variants)
    footprint = Footprint(genotypes, 1000, 1, False, Extent(16))
    with pytest.raises(InputError, match="needs"):
        footprint.reserve(Runtime.of(1, WholeProcess(peak + 200)))
    footprint.reserve(Runtime.of(1, WholeProcess(peak + 600)))
