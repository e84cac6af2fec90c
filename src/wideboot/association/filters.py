"""PLINK's quality filters, and the counts of the observed calls that they rest on."""

from dataclasses import dataclass

import numpy as np

from wideboot.arrays import Flags, Floats, Integers
from wideboot.association import ploidy
from wideboot.association.hardy_weinberg import hardy_weinberg
from wideboot.errors import check_count, check_fraction
from wideboot.formats.chromosomes import Inheritance
from wideboot.formats.genotypes import (
    DOSAGE_UNIT,
    MISSING,
    MISSING_DOSAGE,
    NO_COPY,
    ONE_COPY,
    TWO_COPIES,
    Subjects,
)
from wideboot.jit import kernel
from wideboot.simd import lowest_bit
from wideboot.sums.tallies import MISSING_CALLS, count_codes, marked, member_masks

TOO_RARE = "by --maf or --mac"
# Why a variant fails, in the order that PLINK applies them; 0 means that it passes.
REASONS = ("", "by --geno", "by --hwe", TOO_RARE, "by --min-info")
_CLASS_DIGITS = 8 ** np.arange(4)[::-1]
_ROUNDING = 1 + 1e-12  # so that 5 in 100 is exactly 0.05


@dataclass(frozen=True)
class Thresholds:
    geno: float | None = None
    hwe: float | None = None
    maf: float | None = None
    mac: int | None = None
    min_info: float | None = None

    def __post_init__(self) -> None:
        for name in ("geno", "hwe", "maf", "min_info"):
            if getattr(self, name) is not None:
                check_fraction(name, getattr(self, name), inclusive=True)
        if self.mac is not None:
            check_count("mac", self.mac, least=0)


class Census:
    """Counts the calls on one kind of chromosome, for every class of subject that matters.

    As in PLINK, filters see subjects without a phenotype too; frequencies use only founders, and
    take MT as diploid; Hardy-Weinberg equilibrium is tested among diploid, founding controls.
    """

    def __init__(
        self, subjects: Subjects, kept: Flags, is_control: Flags, groups: Integers, inheritance: int
    ) -> None:
        self._is_mitochondrial = inheritance == Inheritance.MT
        copies = ploidy.copies(inheritance, subjects.male) * kept
        traits = np.stack([copies, groups, subjects.founder, is_control], axis=1)
        keys = (traits + 1) @ _CLASS_DIGITS
        _, firsts, class_of = np.unique(keys, return_index=True, return_inverse=True)
        classes = traits[firsts]
        present = np.flatnonzero(classes[:, 0])
        self._ploidy = copies
        self._alleles = (
            np.where(self._is_mitochondrial, 2 * (copies > 0), copies) * subjects.founder
        )
        self._masks = member_masks(class_of.ravel() == present[:, None])
        self._copies, self._group, self._founder, self._control = classes[present].T

    def take(
        self, codes: Integers, dosages: Integers | None, limits: Thresholds
    ) -> tuple[Integers, Integers]:
        """`calls[variant, group, code]`, and each variant's index in `REASONS`."""
        counts = count_codes(codes, self._masks)

        def among(classes: Flags) -> Integers:
            total = np.zeros((len(counts), 4), np.int32)
            for index in np.flatnonzero(classes):
                total += counts[:, index]
            return total

        failed = np.zeros((len(REASONS), len(codes)), bool)
        if limits.geno is not None:
            everyone = among(self._copies > 0)
            failed[1] = exceeds(everyone[:, MISSING], everyone.sum(axis=1), limits.geno)
        diploid, haploid = ((self._copies == n) & (self._founder == 1) for n in (2, 1))
        if limits.hwe is not None:
            controls = among(diploid & (self._control == 1)).T.copy()
            p_value = hardy_weinberg(controls[ONE_COPY], controls[TWO_COPIES], controls[NO_COPY])
            failed[2] = p_value < limits.hwe
        if limits.maf or limits.mac:
            two, one = among(diploid), among(haploid)
            if self._is_mitochondrial:
                two, one = one, two
            effect, other = (
                2 * two[:, code] + two[:, ONE_COPY] + one[:, code] for code in (TWO_COPIES, NO_COPY)
            )
            if dosages is not None:
                called, effect, _ = _dosage_sums(dosages, self._alleles)
                other = called - effect
            minor = np.minimum(effect, other)
            too_rare = minor * _ROUNDING < (limits.maf or 0) * (effect + other)
            failed[3] = too_rare | (minor < (limits.mac or 0))
        if dosages is not None and limits.min_info is not None:
            # MaCH's r2: the dosages' variance, relative to that of calls known for certain.
            # Haploid dosages vary twice as much, so they count only if there are no others.
            most = self._copies.max(initial=1)
            called, effect, squares = _dosage_sums(dosages, 1 * (self._ploidy == most))
            certain = effect * (called - effect) / most
            failed[4] = ~(squares * called - effect**2 >= limits.min_info * certain)
        calls = np.stack([among(self._group == g) for g in range(ploidy.N_GROUPS)], axis=1)
        return calls, failed.argmax(axis=0)


@kernel
def _dosage_sums(dosages: Integers, weights: Integers) -> tuple[Floats, Floats, Floats]:
    """Weighted sums of 1, x and its square, over called subjects; x is half the dosage."""
    out = np.empty((3, len(dosages)))
    for variant in range(len(dosages)):
        called = total = squares = 0
        for subject in range(len(weights)):
            dosage = int(dosages[variant, subject])
            weight = weights[subject] * (dosage != MISSING_DOSAGE)
            called += weight
            total += weight * dosage
            squares += weight * dosage * dosage
        out[0, variant], out[1, variant] = called, total / (2 * DOSAGE_UNIT)
        out[2, variant] = squares / (2 * DOSAGE_UNIT) ** 2
    return out[0], out[1], out[2]


def exceeds(missing: Integers, total: Integers, rate: float) -> Flags:
    return missing > rate * total * _ROUNDING


@kernel
def missing_per_subject(codes: Integers) -> Integers:
    """The missing calls of each subject in a block, and of the padding after them."""
    out = np.zeros(32 * codes.shape[1], np.int64)
    for variant in range(codes.shape[0]):
        for index in range(codes.shape[1]):
            missing = marked(codes[variant, index], MISSING_CALLS)
            while missing:
                out[32 * index + lowest_bit(missing) // 2] += 1
                missing &= missing - np.uint64(1)
    return out
