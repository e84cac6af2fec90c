"""The memory that a scan holds throughout, whatever its blocks."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from wideboot.execution import MIB, Runtime
from wideboot.formats.genotypes import Genotypes
from wideboot.sums.layout import padded

PERMUTATION_BATCH = 2048  # in a pass. It is fixed, since parts keep their counts by batch

# Bytes, from the peaks of runs that `benchmarks/scale.py --memory` makes.
_PER_VARIANT_READ, _PER_VARIANT, _PER_REGRESSION = 110, 145, 130
# The allocator keeps freed columns, until they are so long that it maps each by itself.
_PER_VARIANT_FREED, _LONGEST_KEPT = 85, 3_500_000
_PER_VARIANT_PARSED = 180  # at the peak of reading a .pvar
_PER_LETTER, _INLINE_LETTERS = 4, 12  # of IDs and alleles; polars stores longer ones apart
_PER_HIT = 1200
_PER_SUBJECT = 400
_PER_RESIDUAL, _PER_DOSAGE_RESIDUAL = 5, 16  # for each subject in each replicate
_PER_PERMUTATION = 24
_PER_REPLICATE = 600  # of the smallest block
_SMALLEST_BLOCKS = MIB // 4


class Extent(NamedTuple):
    """What the user asks of a scan."""

    n_resamples: int = 0
    n_permutations: int = 0
    top: int = 0  # the length of the lists, if the user chose one


def bytes_per_count(genotypes: Genotypes, n_inheritances: int, is_regression: bool) -> int:
    """What a scanner holds for each subject in each replicate."""
    if not is_regression:
        return n_inheritances  # each has its own copy of the counts, at most a byte each
    return 1 + (_PER_DOSAGE_RESIDUAL if genotypes.has_dosages else _PER_RESIDUAL)


def _letters_stored_apart(variants: pl.DataFrame) -> int:
    length = pl.col(pl.String).str.len_bytes().cast(pl.Int64)
    return sum(variants.select(length.filter(length > _INLINE_LETTERS).sum()).row(0))


@dataclass(frozen=True)
class Footprint:
    genotypes: Genotypes
    n_variants: int  # that are analysed
    n_inheritances: int
    is_regression: bool
    extent: Extent

    def reserve(self, runtime: Runtime) -> Runtime:
        """What is left for blocks. A scan that cannot fit is refused."""
        n_resamples, n_permutations, top = self.extent
        n_subjects = len(self.genotypes.subjects)
        # Permutations are done, and their counts dropped, before any replicate is drawn.
        n_counted = max(n_resamples, min(n_permutations, PERMUTATION_BATCH))
        per_count = bytes_per_count(self.genotypes, self.n_inheritances, self.is_regression)
        n_read = len(self.genotypes.variants)
        for_variants = (
            _PER_VARIANT_READ * n_read
            + (_PER_VARIANT + _PER_REGRESSION * self.is_regression) * self.n_variants
            + _PER_VARIANT_FREED * min(self.n_variants, _LONGEST_KEPT)
        )
        held = (
            max(for_variants, _PER_VARIANT_PARSED * n_read)  # the latter if few are analysed
            + _PER_LETTER * _letters_stored_apart(self.genotypes.variants)
            + _PER_HIT * min(top, self.n_variants)
            + (_PER_SUBJECT + per_count * padded(n_counted)) * n_subjects
            + _PER_PERMUTATION * n_permutations
        )
        # The counts are drawn before they are laid out; blocks take that room later.
        drawn, per_thread = n_subjects * n_counted, _PER_REPLICATE * n_counted + _SMALLEST_BLOCKS
        purpose = f"scanning {self.n_variants:,} variants of {n_subjects:,} subjects"
        if n_counted:
            kind = "replicates" if n_counted == n_resamples else "permutations at a time"
            purpose += f" under {n_counted:,} {kind}"
        return runtime.fitted(held + drawn, per_thread, purpose).holding(held)
