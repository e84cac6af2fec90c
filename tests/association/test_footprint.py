from types import SimpleNamespace

import pytest

from wideboot import InputError
from wideboot.association.footprint import Extent, Footprint
from wideboot.execution import Runtime
from wideboot.limits import WholeProcess


def test_a_few_variants_of_a_long_file_need_the_memory_that_reading_it_took():
    genotypes = SimpleNamespace(subjects=range(20), variants=range(6_000_000))
    footprint = Footprint(genotypes, 1000, 1, False, Extent(16))
    with pytest.raises(InputError, match="needs"):
        footprint.reserve(Runtime.of(1, WholeProcess(1512)))  # the peak of such a run
    footprint.reserve(Runtime.of(1, WholeProcess(2000)))
