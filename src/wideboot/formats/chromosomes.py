"""Chromosome names, as PLINK understands them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from wideboot.errors import InputError, check_count, some_of

HUMAN_AUTOSOMES = 22
UNPLACED = "0"
_AFTER_AUTOSOMES = ("X", "Y", "XY", "MT")  # in the order of PLINK's numbers
_GWAS_SSF = {"X": "23", "XY": "23", "Y": "24", "MT": "25"}


class Inheritance(IntEnum):
    DIPLOID = 0  # autosomes, the pseudo-autosomal XY, and scaffolds
    X = 1
    Y = 2
    MT = 3


@dataclass(frozen=True)
class Karyotype:
    """The chromosomes of a species: numbers just past its autosomes mean X, Y, XY and MT."""

    autosomes: int

    @classmethod
    def of(cls, names: Iterable[str], autosomes: int | None) -> Karyotype:
        """The declared species, or human unless the names show that this would misread them."""
        if autosomes is not None:
            check_count("chr_set", autosomes)
            return cls(autosomes)
        bare = {_bare(name) for name in names}
        numbers = {int(name) for name in bare if _is_number(name)}
        doubtful = sorted(numbers & {23, 24, 25, 26})
        if doubtful and (max(numbers) > 26 or (23 in numbers and "X" in bare)):
            raise InputError(
                f"chromosomes {some_of(doubtful)} would be X, Y, XY and MT in humans, but these "
                "do not look like human chromosomes; give the number of autosomes with --chr-set"
            )
        return cls(HUMAN_AUTOSOMES)

    def key(self, name: str) -> str:
        """The same for every spelling of one chromosome: "chrX", "x" and "23" all give "X"."""
        bare = _bare(name)
        if _is_number(bare):
            beyond = int(bare) - self.autosomes - 1
            return _AFTER_AUTOSOMES[beyond] if 0 <= beyond < 4 else str(int(bare))
        return {"M": "MT", "PAR1": "XY", "PAR2": "XY"}.get(bare, bare)

    def inheritance(self, name: str) -> Inheritance:
        key = self.key(name)
        return Inheritance[key] if key in ("X", "Y", "MT") else Inheritance.DIPLOID

    def output_name(self, name: str) -> str:
        """GWAS-SSF's number for a human X, Y or MT without a prefix; otherwise the input's name."""
        if self.autosomes != HUMAN_AUTOSOMES or name.lower().startswith("chr"):
            return name
        return _GWAS_SSF.get(self.key(name), name)

    def listed(self, names: Iterable[str], choice: str) -> list[str]:
        """Those of `names` that a list such as "1-4,22,X" includes."""
        keys = {self.key(name) for name in names}
        numbers = {name: self._number(name) for name in names}
        chosen: set[str] = set()
        for item in re.split(r"[,\s]+", choice.strip()):
            first, _, last = item.partition("-")
            low, high = self._number(first), self._number(last)
            is_range = low is not None and high is not None and low <= high
            if not is_range and self.key(item) not in keys and self._number(item) is None:
                raise InputError(f"--chr: {item!r} is neither a chromosome nor a range of them")
            if self.key(item) not in keys and low is not None and high is not None:
                chosen.update(
                    n for n, at in numbers.items() if at is not None and low <= at <= high
                )
            chosen.update(name for name in names if self.key(name) == self.key(item))
        return sorted(chosen)

    def _number(self, name: str) -> int | None:
        key = self.key(name)
        if key in _AFTER_AUTOSOMES:
            return self.autosomes + 1 + _AFTER_AUTOSOMES.index(key)
        return int(key) if _is_number(key) else None


def _is_number(name: str) -> bool:
    return name.isdecimal() and len(name) < 100  # Python refuses to convert thousands of digits


def _bare(name: str) -> str:
    return name.upper().removeprefix("CHR").removesuffix(".0")
