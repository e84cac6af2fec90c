"""Which subjects and variants the user wants, and a record of those that were dropped."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wideboot.arrays import Flags
from wideboot.association.labels import Ids, subjects_listed, variants_listed
from wideboot.errors import InputError
from wideboot.files import StrPath, paths_among
from wideboot.formats.chromosomes import Karyotype
from wideboot.formats.genotypes import Genotypes, Subjects

type Chromosomes = str | int | Iterable[str | int]


@dataclass(frozen=True)
class Selection:
    """Which phenotype, subjects and variants to analyse. Names and meanings are PLINK's."""

    pheno: StrPath | None = None
    pheno_name: str | None = None
    case: object = None
    keep: Ids | None = None
    remove: Ids | None = None
    extract: Ids | None = None
    exclude: Ids | None = None
    chr: Chromosomes | None = None
    chr_set: int | None = None
    mind: float | None = None
    geno: float | None = None
    hwe: float | None = None
    maf: float | None = None
    mac: int | None = None
    min_info: float | None = None

    @property
    def files(self) -> list[Path]:
        return paths_among(self.pheno, self.keep, self.remove, self.extract, self.exclude)


class Part(NamedTuple):
    """One of several equal runs of consecutive variants, counted from 1."""

    number: int
    of: int

    def share_of(self, wanted: Flags) -> Flags:
        rows = np.flatnonzero(wanted)
        if self.of > len(rows):
            raise InputError(f"{len(rows):,} variants cannot be split into {self.of:,} parts")
        start, stop = (len(rows) * number // self.of for number in (self.number - 1, self.number))
        share = np.zeros_like(wanted)
        share[rows[start:stop]] = True
        return share


class EmptyPartError(Exception):
    """The filters leave none of a part's variants, which is no fault of the whole study."""


class Sieve:
    """Keeps track of what remains, and of how many each reason removed."""

    def __init__(self, size: int, noun: str) -> None:
        self.kept, self.noun = np.ones(size, bool), noun
        self.dropped: dict[str, int] = {}

    def drop(self, unwanted: Flags, reason: str) -> None:
        if number := int((self.kept & unwanted).sum()):
            self.dropped[reason] = number
            self.kept = self.kept & ~unwanted
        if not self.kept.any():
            raise InputError(f"no {self.noun} remain: dropped {self.reasons}")

    @property
    def reasons(self) -> str:
        return ", ".join(f"{number:,} {reason}" for reason, number in self.dropped.items())

    @property
    def record(self) -> dict[str, Any]:
        return {"read": len(self.kept), "dropped": self.dropped, "analysed": int(self.kept.sum())}


def choose_variants(
    genotypes: Genotypes, selection: Selection, karyotype: Karyotype, names: list[str]
) -> Sieve:
    table = genotypes.variants
    sieve = Sieve(len(table), "variants")
    sieve.drop(table["base_pair_location"].to_numpy() < 0, "with a negative position")
    if (wanted := selection.chr) is not None:
        text = (
            str(wanted)
            if isinstance(wanted, str) or not isinstance(wanted, Iterable)
            else ",".join(map(str, wanted))
        )
        sieve.drop(~table["chromosome"].is_in(karyotype.listed(names, text)).to_numpy(), "by --chr")
    if selection.extract is not None:
        sieve.drop(~variants_listed(selection.extract, table["id"]), "by --extract")
    if selection.exclude is not None:
        sieve.drop(variants_listed(selection.exclude, table["id"]), "by --exclude")
    return sieve


def choose_subjects(subjects: Subjects, selection: Selection) -> Sieve:
    sieve = Sieve(len(subjects), "subjects")
    if selection.keep is not None:
        sieve.drop(~subjects_listed(selection.keep, subjects), "by --keep")
    if selection.remove is not None:
        sieve.drop(subjects_listed(selection.remove, subjects), "by --remove")
    return sieve
