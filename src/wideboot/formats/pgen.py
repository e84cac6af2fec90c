"""PLINK 2 filesets: a `.pgen`, decoded by pgenlib, with its `.pvar` and `.psam`."""

import os
import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wideboot.arrays import Flags, Integers, as_slice, batches
from wideboot.errors import InputError, some_of
from wideboot.extras import import_extra
from wideboot.files import StrPath, suffixed
from wideboot.formats import plink
from wideboot.formats.genotypes import Genotypes, Subjects
from wideboot.formats.packing import nearest_calls, pack_copies, to_units
from wideboot.formats.stamp import Stamp
from wideboot.formats.text import TextTable, read_table, read_text, split_table

SUFFIXES = (".pgen", ".pvar", ".pvar.zst", ".psam")
_PVAR_COLUMNS = ("CHROM", "POS", "ALT", "REF", "ID")  # in the order of `VARIANT_COLUMNS`
_PEDIGREE_COLUMNS = ("FID", "IID", "PAT", "MAT", "SEX")
_SPECIES = re.compile(r"^##chrSet=<.*?(autosomePair|haploidAutosome)Ct=(\d{1,3})", re.MULTILINE)
_UP_TO_INFO = re.compile(r"^#CHROM\t(?:\S+\t)*?INFO(?=[\t\n])", re.MULTILINE)
_HEADER_LENGTH = 1 << 20  # PLINK writes the species near the top
_CHUNK_BYTES = 1 << 19  # unpacked at a time, so that they are still in cache when we pack them
_IDLE_READERS = 8  # each holds a file open, and a study may have dozens of files

# The layout of a .pgen's header.
_FIXED_WITH_DOSAGES = (0x03, 0x04)  # storage modes
_INDEXED, _INDEXED_APART = 0x10, 0x20  # the least storage modes with a type for each record
_INDEX_BLOCK = 1 << 16  # variants
_DOSAGE_TRACK = 0x60  # bits of a record's type


class _Readers:
    """Lends pgenlib's readers, since each can serve only one thread at a time."""

    def __init__(self, path: Path, stamp: Stamp, n_subjects: int, n_alleles: Integers) -> None:
        self._path, self._stamp, self._n_subjects = path, stamp, n_subjects
        self._offsets = np.cumsum(np.append(0, n_alleles), dtype=np.uintp)
        self._idle: deque[Any] = deque(maxlen=_IDLE_READERS)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": deque(maxlen=_IDLE_READERS)}

    @contextmanager
    def lend(self) -> Iterator[Any]:
        with self._stamp.reading():
            try:
                reader = self._take()
                yield reader
            except RuntimeError as error:  # pgenlib's only kind, often with a bare number
                raise InputError(f"{self._path}: is truncated or damaged ({error})") from None
        self._idle.append(reader)

    def _take(self) -> Any:
        try:
            return self._idle.pop()
        except IndexError:
            n_variants = len(self._offsets) - 1
            return import_extra("pgenlib", "pgen", self._path).PgenReader(
                os.fsencode(self._path),
                raw_sample_ct=self._n_subjects,
                variant_ct=n_variants,
                allele_idx_offsets=self._offsets if self._offsets[-1] > 2 * n_variants else None,
            )


@dataclass(frozen=True, eq=False)
class Pfileset(Genotypes):
    effect_allele = "ALT"

    records: Integers  # uint32: each variant's place in the file
    n_multiallelic: int
    stores_dosages: bool
    readers: _Readers
    declared_autosomes: int | None

    @property
    def autosomes(self) -> int | None:
        return self.declared_autosomes

    @property
    def has_dosages(self) -> bool:
        return self.stores_dosages

    @property
    def skipped(self) -> Mapping[str, int]:
        return {"multiallelic": self.n_multiallelic} if self.n_multiallelic else {}

    def read(self, rows: Integers) -> Integers:
        out = np.empty((len(rows), self.n_words), np.uint64)
        size = max(1, _CHUNK_BYTES // (32 * self.n_words))
        chunks = map(as_slice, batches(range(len(rows)), size))
        if self.has_dosages:  # the stored hard call of an uncertain dosage is "missing"
            for chunk in chunks:
                out[chunk] = nearest_calls(self.read_dosages(rows[chunk]))
            return out
        copies = np.zeros((min(size, len(rows)), 32 * self.n_words), np.int8)
        with self.readers.lend() as reader:
            for chunk in chunks:
                records = self.records[rows[chunk]]
                reader.read_list(records, copies)
                pack_copies(copies[: len(records)], out[chunk])
        return out

    def read_dosages(self, rows: Integers) -> Integers:
        out = np.empty((len(rows), len(self.subjects)), np.uint16)
        size = max(1, _CHUNK_BYTES // (4 * len(self.subjects)))
        copies = np.empty((min(size, len(rows)), len(self.subjects)), np.float32)
        with self.readers.lend() as reader:
            for chunk in map(as_slice, batches(range(len(rows)), size)):
                records = self.records[rows[chunk]]
                reader.read_dosages_list(records, copies)
                to_units(copies[: len(records)], out[chunk])
        return out


def pfileset_paths(prefix: StrPath) -> tuple[Path, ...]:
    """The three files, from their prefix or from the path of any of them."""
    name = plink.without_suffix(prefix, SUFFIXES)
    pgen, pvar, compressed, psam = (suffixed(name, suffix) for suffix in SUFFIXES)
    return pgen, compressed if compressed.exists() and not pvar.exists() else pvar, psam


def read_pfileset(prefix: StrPath) -> Pfileset:
    """Read the subjects and variants, and check that the `.pgen` agrees with them."""
    pgen, pvar, psam = paths = pfileset_paths(prefix)
    import_extra("pgenlib", "pgen", pgen)
    stamp = Stamp(pgen)
    try:
        sizes, has_dosages = _read_header(pgen)
    except OSError as error:
        raise InputError(f"{error.filename or pgen}: {error.strerror}") from None
    subjects, (variants, autosomes) = _read_psam(psam), _read_pvar(pvar)
    if sizes not in (None, (len(variants), len(subjects))):
        raise InputError(
            f"{pgen}: holds {sizes[0]:,} variants and {sizes[1]:,} subjects, but {pvar.name} lists "
            f"{len(variants):,} and {psam.name} lists {len(subjects):,}; one of the three files "
            "is truncated or belongs to another fileset"
        )
    n_alleles = variants["effect_allele"].str.count_matches(",", literal=True).to_numpy() + 2
    records = np.flatnonzero(n_alleles == 2).astype(np.uint32)
    readers = _Readers(pgen, stamp, len(subjects), n_alleles)
    with readers.lend() as reader:  # pgenlib notices a truncated file only on reaching the cut
        reader.read(len(variants) - 1, np.empty(len(subjects), np.int8))
    stores_dosages = bool(np.broadcast_to(has_dosages, len(variants))[records].any())
    n_skipped = len(variants) - len(records)
    if n_skipped:  # otherwise not worth the memory of a copy
        variants = variants[records]
    return Pfileset(
        subjects, variants, paths, records, n_skipped, stores_dosages, readers, autosomes
    )


def _read_header(pgen: Path) -> tuple[tuple[int, int] | None, Flags | bool]:
    """The numbers of variants and subjects, and which records hold dosages.

    pgenlib could tell the latter only by decoding every record.
    """
    with pgen.open("rb") as file:
        head = file.read(12)
        if head[:2] != plink.MAGIC[:2] or len(head) < len(plink.MAGIC):
            raise InputError(f"{pgen}: not a PLINK 2 genotype file (its first two bytes are wrong)")
        mode = head[2]
        if mode <= plink.MAGIC[2]:  # a .bed by another name, which declares nothing
            return None, False
        if mode & ~1 == _INDEXED_APART:
            return _read_header(suffixed(pgen, ".pgi"))
        if len(head) < 12:
            raise InputError(f"{pgen}: is truncated")
        n_variants, n_subjects = np.frombuffer(head, "<u4", 2, 3).tolist()
        sizes, layout = (n_variants, n_subjects), head[11]
        if mode < _INDEXED or layout & 0x0C != 0x04:  # types of under 8 bits have no dosage track
            return sizes, mode in _FIXED_WITH_DOSAGES
        blocks = list(batches(range(n_variants), _INDEX_BLOCK))
        file.seek(8 * len(blocks), os.SEEK_CUR)
        types = bytearray()
        for size in map(len, blocks):
            types += file.read(size)
            lengths, allele_counts = size * ((layout & 3) + 1), size * (layout >> 4 & 3)
            reference_flags = -(-size // 8) if layout >> 6 == 3 else 0
            file.seek(lengths + allele_counts + reference_flags, os.SEEK_CUR)
    if len(types) < n_variants:
        raise InputError(f"{pgen}: is truncated")
    return sizes, np.frombuffer(types, np.uint8) & _DOSAGE_TRACK > 0


def _split_header(table: TextTable, needed: tuple[str, ...]) -> tuple[list[str], TextTable]:
    """The headings and the rows below them. Without headings, the layout is PLINK 1's."""
    for row in range(len(table)):
        headings = [cell.upper().removeprefix("#") for cell in table.row(row)]
        is_marked = table.row(row)[0].startswith("#")  # as the header, or as a comment
        if needed[0] in (headings[:3] if is_marked else headings):
            break
        if not is_marked:
            return [], table[row:]
    if absent := [name for name in needed if name not in headings]:
        raise table.error(row, f"the header lacks {some_of(absent)}")
    if row + 1 == len(table):
        raise table.error(row, "there are no rows below the header")
    while not headings[-1]:
        headings.pop()
    body = table[row + 1 :]
    plink.require_fields(body, len(headings), ", ".join(headings), map(headings.index, needed))
    body.refuse_extra_fields(len(headings))
    return headings, body


class _InfoDropper:
    """Turns a .pvar's INFO cells into dots. In imputed data they are most of the file."""

    def __init__(self) -> None:
        self._column = 0

    def __call__(self, lines: str) -> str:
        if not self._column and (header := _UP_TO_INFO.search(lines)):
            self._column = header[0].count("\t")
        if not self._column:
            return lines
        cell = rf"(?m)^([^#\s]\S*\t(?:\S+\t){{{self._column - 1}}})[^\t\n]+"
        return pl.Series([lines]).str.replace_all(cell, "${1}.").item()


def _read_pvar(path: Path) -> tuple[pl.DataFrame, int | None]:
    """The variants, and the species' number of autosomes if the header gives it."""
    text = read_text(path, _InfoDropper())
    species = _SPECIES.search(text, endpos=_HEADER_LENGTH)
    if species and species[1] == "haploidAutosome":
        raise InputError(f"{path}: declares a haploid species, but autosomes must be diploid")
    variants = _pvar_variants(split_table(str(path), text, plink=True, comment="##"))
    return variants, int(species[2]) if species else None


def _pvar_variants(table: TextTable) -> pl.DataFrame:
    headings, table = _split_header(table, _PVAR_COLUMNS)
    if not headings and table.cells.width == 5:  # PLINK 2 lets the centimorgans be left out
        plink.require_fields(table, 5, "chromosome, ID, position, ALT, REF", (0, 2, 3, 4))
        return plink.variant_table(table, (0, 2, 3, 4, 1))
    if not headings:
        return plink.bim_variants(table)
    return plink.variant_table(table, [headings.index(name) for name in _PVAR_COLUMNS])


def _read_psam(path: Path) -> Subjects:
    headings, table = _split_header(read_table(path, plink=True, comment="##"), ("IID",))
    if not headings:
        return plink.fam_subjects(table)

    def column(name: str | None, default: str) -> pl.Series:
        if name in headings:
            return table.column(headings.index(name))
        return pl.repeat(default, len(table), eager=True)

    others = (name for name in headings if name not in (*_PEDIGREE_COLUMNS, "SID", ""))
    pedigree = [column(name, "0") for name in _PEDIGREE_COLUMNS]
    return plink.pedigree_subjects(table, [*pedigree, column(next(others, None), "")])
