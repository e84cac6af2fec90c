"""PLINK 1 filesets: a packed `.bed` with its `.bim` and `.fam`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from wideboot.arrays import Flags, Integers
from wideboot.errors import InputError
from wideboot.files import StrPath, suffixed
from wideboot.formats.genotypes import VARIANT_COLUMNS, Genotypes, Subjects
from wideboot.formats.rows import read_rows
from wideboot.formats.stamp import Stamp
from wideboot.formats.text import TextTable, is_missing, parse_numbers, read_table

SUFFIXES = (".bed", ".bim", ".fam")
MAGIC = b"\x6c\x1b\x01"
_PADDING_SAMPLE = 500  # variants


@dataclass(frozen=True, eq=False)
class Fileset(Genotypes):
    effect_allele = "the allele in column 5 of the .bim"

    stamp: Stamp

    @property
    def row_bytes(self) -> int:
        return -(-len(self.subjects) // 4)

    def read(self, rows: Integers) -> Integers:
        out = np.empty((len(rows), self.n_words * 8), np.uint8)
        with self.stamp.reading(), self.files[0].open("rb", buffering=0) as file:
            read_rows(file, rows, out[:, : self.row_bytes], start=len(MAGIC))
        return out.view("<u8")


def fileset_paths(prefix: StrPath) -> tuple[Path, ...]:
    """The three files, from their prefix or from the path of any of them."""
    return tuple(suffixed(without_suffix(prefix, SUFFIXES), suffix) for suffix in SUFFIXES)


def without_suffix(path: StrPath, suffixes: Sequence[str]) -> str:
    """A fileset's prefix, which may itself end like one of its files."""
    name = os.fspath(path)
    if suffixed(name, suffixes[0]).exists():
        return name
    return name.removesuffix(next((end for end in suffixes if name.endswith(end)), ""))


def read_fileset(prefix: StrPath) -> Fileset:
    """Read the subjects and variants, and check that the `.bed` agrees with them."""
    bed, bim, fam = paths = fileset_paths(prefix)
    stamp = Stamp(bed)
    with stamp.reading():
        _check_magic(bed)
    subjects = fam_subjects(read_table(fam, plink=True))
    fileset = Fileset(subjects, bim_variants(read_table(bim, plink=True)), paths, stamp)
    n_subjects, n_variants = len(fileset.subjects), len(fileset.variants)
    expected = len(MAGIC) + n_variants * fileset.row_bytes
    if stamp.size != expected:
        raise InputError(
            f"{bed}: has {stamp.size:,} bytes, but {n_variants:,} variants in {bim.name} and "
            f"{n_subjects:,} subjects in {fam.name} need {expected:,}; one of the three files "
            "is truncated or belongs to another fileset"
        )
    if n_subjects % 4:
        sample = np.arange(0, n_variants, -(-n_variants // _PADDING_SAMPLE))
        last_bytes = fileset.read(sample).view(np.uint8)[:, fileset.row_bytes - 1]
        if np.ptp(last_bytes >> 2 * (n_subjects % 4)):
            raise InputError(
                f"{fam}: lists {n_subjects:,} subjects, but {bed.name} has genotypes for more; "
                "a line has probably been lost"
            )
    return fileset


def _check_magic(bed: Path) -> None:
    with bed.open("rb") as file:
        magic = file.read(len(MAGIC))
    if magic == MAGIC[:2] + b"\x00":
        raise InputError(
            f"{bed}: is in the old individual-major layout; "
            "convert it with: plink --bfile PREFIX --keep-allele-order --make-bed --out NEW"
        )
    if magic != MAGIC:
        raise InputError(f"{bed}: not a PLINK 1 genotype file (its first three bytes are wrong)")


def require_fields(table: TextTable, width: int, fields: str, filled: Iterable[int]) -> None:
    table.require_width(width, fields)
    for column in filled:
        if (empty := (table.column(column) == "").to_numpy()).any():
            raise table.error(int(empty.argmax()), f"field {column + 1} is empty ({fields})")


def fam_subjects(table: TextTable) -> Subjects:
    require_fields(table, 6, "family, subject, father, mother, sex, phenotype", (0, 1))
    if table.column(1)[0].upper() == "IID" or table.column(4)[0].upper() == "SEX":
        raise table.error(0, "a .fam file has no header; remove this line")
    return pedigree_subjects(table, [table.column(index) for index in range(6)])


def pedigree_subjects(table: TextTable, columns: Sequence[pl.Series]) -> Subjects:
    """Subjects from the six columns of a `.fam`, wherever `table` has them."""
    family, name, father, mother, sex, phenotype = columns
    ids = pl.DataFrame({"family": family, "name": name})
    if (repeated := ~ids.to_struct().is_first_distinct().to_numpy()).any():
        row = int(repeated.argmax())
        raise table.error(row, f"subject {name[row]!r} of family {family[row]!r} appears twice")
    male = sex.str.to_lowercase().is_in(["m", "male"]).to_numpy() | _equals(sex, 1)
    parents = (~_equals(parent, 0) & ~is_missing(parent) for parent in (father, mother))
    founder = ~np.logical_or(*parents)
    return Subjects(family, name, male, founder, phenotype, table.path)


def _equals(cells: pl.Series, code: int) -> Flags:
    """Data frames write a column of codes as 0.0 and 1.0 once it has a gap."""
    return parse_numbers(cells, decimal_comma=True)[0] == code


def bim_variants(table: TextTable) -> pl.DataFrame:
    require_fields(table, 6, "chromosome, ID, cM, position, and two alleles", (0, 3, 4, 5))
    return variant_table(table, (0, 3, 4, 5, 1))


def variant_table(table: TextTable, columns: Sequence[int]) -> pl.DataFrame:
    """`columns` says where each of `VARIANT_COLUMNS` stands."""
    text, position = table.column(columns[1]), table.numbers(columns[1], "the position")
    invalid = ~(np.abs(position) < 2**53) | (position != np.floor(position))
    invalid |= text.str.contains(r"[.,]\d{3}$").to_numpy()  # 1.000 may be a thousand
    if invalid.any():
        row = int(invalid.argmax())
        raise table.error(row, f"the position is {text[row]!r}, not a whole number")
    cells = dict(zip(VARIANT_COLUMNS, map(table.column, columns), strict=True))
    return pl.DataFrame(cells | {"base_pair_location": position.astype(np.int64)})
