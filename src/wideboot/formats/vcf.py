"""VCF and BCF, parsed once by cyvcf2 into temporary files from which any rows can be read."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wideboot.arrays import Integers
from wideboot.errors import InputError
from wideboot.files import StrPath
from wideboot.formats.chromosomes import HUMAN_AUTOSOMES, Inheritance, Karyotype
from wideboot.formats.genotypes import (
    DOSAGE_UNIT,
    MISSING_DOSAGE,
    VARIANT_COLUMNS,
    Genotypes,
    Subjects,
)
from wideboot.formats.packing import nearest_calls
from wideboot.formats.rows import Spool
from wideboot.formats.vcf_fields import apply_ds, apply_gt
from wideboot.formats.vcf_records import open_reader, position, records, site

SUFFIXES = (".vcf", ".vcf.gz", ".vcf.bgz", ".bcf", ".bcf.gz")
_SCHEMA = dict.fromkeys(VARIANT_COLUMNS, pl.String) | {"base_pair_location": pl.Int64}
_BLOCK_CALLS = 1 << 20


@dataclass(frozen=True, eq=False)
class Vcf(Genotypes):
    effect_allele = "ALT"

    codes: Spool
    dosages: Spool  # of the variants that have an uncertain call
    uncertain: Integers  # those variants, in order
    skipped_by_reason: Mapping[str, int]
    oddities: Mapping[str, int]

    @property
    def has_dosages(self) -> bool:
        return len(self.uncertain) > 0

    @property
    def skipped(self) -> Mapping[str, int]:
        return self.skipped_by_reason

    @property
    def notes(self) -> Mapping[str, int]:
        return self.oddities

    def read(self, rows: Integers) -> Integers:
        return self.codes.read(rows)

    def read_dosages(self, rows: Integers) -> Integers:
        places = np.searchsorted(self.uncertain, rows)
        stored = np.searchsorted(self.uncertain, rows, side="right") > places
        out = np.empty((len(rows), len(self.subjects)), np.uint16)
        out[stored] = self.dosages.read(places[stored])
        out[~stored] = super().read_dosages(rows[~stored])
        return out


def read_vcf(path: StrPath) -> Vcf:
    """Parse a whole file. DS is used where a call has it, and GT elsewhere."""
    path = Path(path)
    reader, names = open_reader(path)
    with closing(reader), _explaining_bad_text(path):
        decoder = _Decoder(path, names)
        codes, dosages = Spool(-(-len(names) // 32), np.uint64), Spool(len(names), np.uint16)
        block = np.empty((max(1, _BLOCK_CALLS // len(names)), len(names)), np.uint16)
        usable = filter(decoder.accepts, records(reader, path))
        tables, uncertain = [pl.DataFrame(schema=_SCHEMA)], [np.zeros(0, bool)]
        while sites := list(map(decoder.decode, islice(usable, len(block)), block, strict=False)):
            filled = block[: len(sites)]
            tables.append(pl.DataFrame(sites, _SCHEMA, orient="row"))
            uncertain.append(((filled % DOSAGE_UNIT > 0) & (filled != MISSING_DOSAGE)).any(axis=1))
            codes.append(nearest_calls(filled))
            dosages.append(filled[uncertain[-1]])
    variants = pl.concat(tables, rechunk=True)
    if not len(variants) and not decoder.skipped:
        raise InputError(f"{path}: has no variants")
    rows = np.flatnonzero(np.concatenate(uncertain))
    return Vcf(
        decoder.subjects, variants, (path,), codes, dosages, rows, decoder.skipped, decoder.notes
    )


@contextmanager
def _explaining_bad_text(path: Path) -> Iterator[None]:
    """cyvcf2 decodes a field only when it is asked for."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: the field {error.object[:40]!r} is not UTF-8 text") from None


@cache
def _inheritance(chromosome: str) -> Inheritance:
    return Karyotype(HUMAN_AUTOSOMES).inheritance(chromosome)


class _Decoder:
    """Turns records into dosages, and counts what the user should hear of."""

    def __init__(self, path: Path, names: list[str]) -> None:
        self._path, self._names = path, names
        self.skipped: Counter[str] = Counter()
        self._notes: Counter[str] = Counter()
        self._ploidy = np.empty(len(names), np.uint8)
        self._haploid_lead = np.zeros(len(names), np.int64)  # over diploid calls, on X
        self._n_on_x = 0

    def accepts(self, record: Any) -> bool:
        fields = record.FORMAT
        if len(record.ALT) > 1:
            reason = "multiallelic"
        elif fields[0] == "GT":
            return True
        elif "GT" in fields:  # htslib would end the process if no subject had one
            raise InputError(f"{self._path}, variant {site(record)}: GT must come first in FORMAT")
        elif "DS" not in fields:
            reason = "with neither GT nor DS"
        elif _inheritance(record.CHROM) == Inheritance.DIPLOID:
            return True
        else:  # a haploid dosage may run to 1 or to 2
            reason = "on X, Y or MT with DS but no GT to give its scale"
        self.skipped[reason] += 1
        return False

    def decode(self, record: Any, out: Integers) -> tuple[str, int, str, str, str]:
        """Fill `out` with the record's dosages, and return its `VARIANT_COLUMNS`."""
        fields = record.FORMAT
        if "GT" in fields:
            self._decode_gt(record, out)
        else:
            out[:], self._ploidy[:] = MISSING_DOSAGE, 2
        if "DS" in fields:
            self._decode_ds(record, out)
        if record.FILTER:
            self._notes["variants kept although their FILTER is not PASS"] += 1
        alt = record.ALT[0] if record.ALT else "."
        return record.CHROM, position(record), alt, record.REF, record.ID or "."

    def _decode_gt(self, record: Any, out: Integers) -> None:
        try:
            calls = record.genotype.array()
        except Exception:  # cyvcf2 raises no narrower kind
            raise InputError(f"{self._path}: the header must declare GT with Type=String") from None
        n_half, wrong = apply_gt(calls, out, self._ploidy, DOSAGE_UNIT, MISSING_DOSAGE)
        if wrong < 0 and not record.ALT and (carriers := (out > 0) & (out != MISSING_DOSAGE)).any():
            wrong = carriers.argmax()
        if wrong >= 0:
            raise self._error(record, wrong, "has over two alleles, or one that ALT does not list")
        self._notes["half calls taken as missing"] += n_half
        inheritance = _inheritance(record.CHROM)
        if inheritance == Inheritance.DIPLOID:  # here a lone "." says nothing of the scale of DS
            self._ploidy[out == MISSING_DOSAGE] = 2
        elif inheritance == Inheritance.X:
            self._n_on_x += 1
            called = self._ploidy * (out != MISSING_DOSAGE)
            if (called == 1).any():  # so not in a pseudo-autosomal region
                self._haploid_lead += called == 1
                self._haploid_lead -= called == 2

    def _decode_ds(self, record: Any, out: Integers) -> None:
        try:
            values = record.format("DS")
        except Exception:  # of a type that cyvcf2 does not know; it raises no narrower kind
            values = None
        if values is None or values.dtype.kind not in "fi" or values.shape[1] != 1:
            raise InputError(
                f"{self._path}, variant {site(record)}: DS must be one number for each subject, "
                "declared in the header by ##FORMAT=<ID=DS,Number=A,Type=Float>"
            )
        if values.dtype.kind == "i":  # htslib's missing integers are the lowest ones
            values = np.where(values < -(2**30), np.nan, values).astype(np.float32)
        if (wrong := apply_ds(values[:, 0], self._ploidy, out, DOSAGE_UNIT)) >= 0:
            most = "1, as its GT is haploid" if self._ploidy[wrong] == 1 else "2"
            raise self._error(record, wrong, f"has DS {values[wrong, 0]:g}, outside 0 to {most}")

    def _error(self, record: Any, subject: int, cause: str) -> InputError:
        name = self._names[subject]
        return InputError(f"{self._path}, variant {site(record)}: subject {name!r} {cause}")

    @property
    def subjects(self) -> Subjects:
        """A VCF has no pedigree. Only ploidy on X tells who is male."""
        name = pl.Series(self._names)
        family, phenotype = (pl.repeat(cell, len(name), eager=True) for cell in ("0", ""))
        founder = np.ones(len(name), bool)
        return Subjects(family, name, self._haploid_lead > 0, founder, phenotype, str(self._path))

    @property
    def notes(self) -> Mapping[str, int]:
        if n_males := int((self._haploid_lead > 0).sum()):
            sex = {"subjects taken as male for their haploid calls on X": n_males}
        else:
            sex = {"variants on X taken as diploid in all, as no call is haploid": self._n_on_x}
        return self._notes + Counter(sex)  # which drops the zeros
