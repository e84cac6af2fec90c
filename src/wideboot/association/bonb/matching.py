"""Finding a model's variants in other genotypes, by ID and alleles."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from wideboot.arrays import Integers
from wideboot.association.bonb.bag import read_calls
from wideboot.association.bonb.model import Model
from wideboot.errors import InputError, some_of
from wideboot.formats.chromosomes import Karyotype
from wideboot.formats.genotypes import Genotypes
from wideboot.sums.tallies import LOW_BITS

SAME, SWAPPED = "same alleles", "alleles swapped"
FLIPPED, FLIPPED_AND_SWAPPED = "other strand", "other strand and swapped"
ABSENT, OTHER_ALLELES = "absent", "with other alleles"
REPEATED, STRAND_UNKNOWN = "listed more than once", "A/T or C/G in data with strand flips"
USABLE = (SAME, SWAPPED, FLIPPED, FLIPPED_AND_SWAPPED)

_NO_ID = "."
_UNSEEN = (None, "0", ".")  # PLINK writes 0 for an allele that no subject carries
_COMPLEMENT = {"A": "T", "T": "A", "C": "G", "G": "C"}

Variant = dict[str, Any]
Alleles = tuple[str | None, ...]


@dataclass(frozen=True, eq=False)
class Matching:
    """For each variant of a model, how it matched, and its row in the genotypes or -1."""

    model: Model
    genotypes: Genotypes
    outcomes: list[str]
    rows: Integers

    @classmethod
    def of(cls, model: Model, genotypes: Genotypes, is_frame: bool) -> Matching:
        """The columns of a frame have names, even if those are 0, 1, 2 and so on."""
        table, by_column = genotypes.variants, False
        if not genotypes.files and table["id"].equals(_numbered(len(table))):
            if len(table) != model.n_columns:
                raise InputError(
                    f"the model was fitted to {model.n_columns:,} variants, but this matrix has "
                    f"{len(table):,} columns and no IDs to match them by"
                )
            by_column = not (is_frame and model.variants["id"].is_in(table["id"].implode()).all())

        table = table.with_row_index("row")
        candidates = _in_columns(model, table) if by_column else _namesakes(model, table)
        outcomes, rows = _by_alleles(model, table, candidates)
        usable = np.isin(outcomes, USABLE)
        if not usable.any():
            raise InputError(
                f"none of the model's {len(rows):,} variants matches by ID and alleles: it has "
                f"{_examples(model.variants)}, and the genotypes have {_examples(table)}"
            )
        return cls(model, genotypes, outcomes, np.where(usable, rows, -1))

    def codes(self) -> Integers:
        """Calls as the model counts them. Those of unmatched variants are all missing."""
        found = np.flatnonzero(self.rows >= 0)
        found = found[np.argsort(self.rows[found])]
        codes = np.full((len(self.rows), self.genotypes.n_words), LOW_BITS)
        codes[found] = read_calls(self.genotypes, self.rows[found], self.model.on_x[found])
        swapped = np.isin(self.outcomes, (SWAPPED, FLIPPED_AND_SWAPPED))
        homozygous = ~(codes[swapped] ^ codes[swapped] >> np.uint64(1)) & LOW_BITS
        codes[swapped] ^= homozygous * np.uint64(3)
        return codes

    def table(self) -> pl.DataFrame:
        uses = np.bincount(self.model.bag.attributes, minlength=len(self.rows))
        return self.model.variants.drop("column").with_columns(
            selection_frequency=pl.Series(uses / len(self.model.bag.classifiers)),
            used=pl.Series(self.rows >= 0),
            match=pl.Series(self.outcomes),
        )


def _numbered(size: int) -> pl.Series:
    return pl.int_range(size, eager=True).cast(pl.String)


def _examples(variants: pl.DataFrame) -> str:
    shown = variants.head(2).iter_rows(named=True)
    return some_of(" ".join(filter(None, (one["id"], *_alleles(one)))) for one in shown)


def _in_columns(model: Model, table: pl.DataFrame) -> list[list[Variant]]:
    return [[variant] for variant in table[model.variants["column"]].iter_rows(named=True)]


def _namesakes(model: Model, table: pl.DataFrame) -> list[list[Variant]]:
    wanted, karyotype = model.variants, model.karyotype
    nameless = wanted.filter(pl.col("id") == _NO_ID)["base_pair_location"]
    relevant = table.filter(
        pl.col("id").str.to_lowercase().is_in(wanted["id"].str.to_lowercase().implode())
        & (pl.col("id") != _NO_ID)
        | pl.col("base_pair_location").is_in(nameless.implode())
    )
    index: dict[object, list[Variant]] = defaultdict(list)
    for variant in relevant.iter_rows(named=True):
        index[variant["id"].lower()].append(variant)
        index[_place(variant, karyotype)].append(variant)
    return [
        index[_place(variant, karyotype) if variant["id"] == _NO_ID else variant["id"].lower()]
        for variant in wanted.iter_rows(named=True)
    ]


def _by_alleles(
    model: Model, table: pl.DataFrame, candidates: list[list[Variant]]
) -> tuple[list[str], list[int]]:
    wanted, karyotype = model.variants, model.karyotype
    outcomes, rows, palindromes = [], [], []
    for variant, namesakes in zip(wanted.iter_rows(named=True), candidates, strict=True):
        outcome, row = _best_match(variant, namesakes, karyotype)
        alleles = _alleles(variant)
        outcomes.append(outcome)
        rows.append(row)
        palindromes.append(None not in alleles and _complement(alleles) == alleles[::-1])
    # Namesakes in the model must not borrow the calls of the only one that these data have.
    claims = Counter(rows)
    for at, row in enumerate(rows):
        if row >= 0 and claims[row] > 1:
            ours, theirs = wanted.row(at, named=True), table.row(row, named=True)
            if _place(ours, karyotype) != _place(theirs, karyotype):
                outcomes[at] = REPEATED
    # An A/T variant on the other strand looks like a swap, so it is safe only if strands agree.
    if FLIPPED in outcomes or FLIPPED_AND_SWAPPED in outcomes:
        outcomes = [
            STRAND_UNKNOWN if is_palindrome and outcome in USABLE else outcome
            for outcome, is_palindrome in zip(outcomes, palindromes, strict=True)
        ]
    return outcomes, rows


def _best_match(
    variant: Variant, namesakes: list[Variant], karyotype: Karyotype
) -> tuple[str, int]:
    """Among several, the alleles decide, then the strand, then the position."""
    matches = [(_compare(_alleles(variant), _alleles(other)), other) for other in namesakes]
    matches = [match for match in matches if match[0] in USABLE]
    if not matches:
        return OTHER_ALLELES if namesakes else ABSENT, -1
    matches = [match for match in matches if match[0] in (SAME, SWAPPED)] or matches
    if len(matches) > 1:
        place = _place(variant, karyotype)
        matches = [match for match in matches if _place(match[1], karyotype) == place]
    return (matches[0][0], matches[0][1]["row"]) if len(matches) == 1 else (REPEATED, -1)


def _compare(ours: Alleles, theirs: Alleles) -> str:
    readings = {SAME: theirs, SWAPPED: theirs[::-1]}
    if None not in (*ours, *theirs):  # one allele is too little to infer a change of strand
        readings |= {FLIPPED: _complement(theirs), FLIPPED_AND_SWAPPED: _complement(theirs)[::-1]}
    for outcome, reading in readings.items():
        if all(None in pair or pair[0] == pair[1] for pair in zip(ours, reading, strict=True)):
            return outcome
    return OTHER_ALLELES


def _alleles(variant: Variant) -> Alleles:
    pair = variant["effect_allele"], variant["other_allele"]
    return tuple(None if allele in _UNSEEN else allele.upper() for allele in pair)


def _complement(alleles: Alleles) -> Alleles:
    return tuple(_COMPLEMENT.get(allele or "", "?") for allele in alleles)


def _place(variant: Variant, karyotype: Karyotype) -> tuple[str, int]:
    return karyotype.key(variant["chromosome"]), variant["base_pair_location"]
