"""One classifier: its variants chosen from a ranked list, and what each is worth out of bag."""

import math
from typing import NamedTuple

import numpy as np

from wideboot.arrays import Floats, Integers
from wideboot.association.bonb.scores import matthews
from wideboot.formats.genotypes import MISSING, NO_COPY, ONE_COPY, TWO_COPIES
from wideboot.formats.phenotypes import CASE, CONTROL
from wideboot.jit import helper, kernel
from wideboot.resampling.stream import State, next_below, start
from wideboot.simd import count_bits

MAX_ATTRIBUTES = 255  # eight batches
LIST_TOO_SHORT = -1


class Rule(NamedTuple):
    reach: float  # base pairs within which a chosen variant excludes correlated ones
    r2: float
    with_priors: bool  # whether the class sizes count when out-of-bag subjects are called


class Pool(NamedTuple):
    """Variants that have been read."""

    codes: Integers
    chromosome: Integers
    position: Integers


class Sample(NamedTuple):
    """The subjects as one classifier sees them."""

    status: Integers
    counts: Integers
    out_of_bag: Integers
    visible: Integers  # a mask of those in and out of the bag, without any that are held out
    prior: float  # log odds


class Attributes(NamedTuple):
    variants: Integers
    tables: Integers  # [attribute, (cases, controls), code], in the bag
    utilities: Floats

    @classmethod
    def room(cls) -> Attributes:
        size = MAX_ATTRIBUTES
        return cls(np.empty(size, np.intp), np.empty((size, 2, 4), np.int64), np.empty(size))

    def first(self, size: int) -> Attributes:
        """A copy, so that the rest of the room is freed."""
        variants, tables, utilities = self
        return Attributes(variants[:size].copy(), tables[:size].copy(), utilities[:size].copy())


@helper
def code_of(words: Integers, subject: int) -> np.intp:
    return np.intp(words[subject >> 5] >> np.uint64(2 * (subject & 31)) & np.uint64(3))


@helper
def fill_evidence(table: Integers, out: Floats) -> None:
    """The log likelihood ratio of each code, with one added to each count. Missing gives none."""
    cases = controls = 3.0
    for code in (TWO_COPIES, ONE_COPY, NO_COPY):
        cases, controls = cases + table[CASE, code], controls + table[CONTROL, code]
    for code in (TWO_COPIES, ONE_COPY, NO_COPY):
        in_cases, in_controls = table[CASE, code] + 1.0, table[CONTROL, code] + 1.0
        out[code] = math.log((in_cases * controls) / (in_controls * cases))
    out[MISSING] = 0.0


@helper
def _r_squared(first: Integers, second: Integers, mask: Integers) -> float:
    """The squared correlation of two variants' allele counts, in subjects called at both."""
    one = np.uint64(1)
    n = sum_x = sum_y = twos_x = twos_y = products = 0.0
    for index in range(len(mask)):
        x, y = first[index], second[index]
        both = (~x | x >> one) & (~y | y >> one) & mask[index]
        x_bits = ~x & both | (~(x >> one) & both) << one  # as many bits as copies
        y_any, y_two = ~y & both, ~(y >> one) & both
        n += count_bits(both)
        sum_x += count_bits(x_bits)
        sum_y += count_bits(y_any | y_two << one)
        twos_x += count_bits(~(x >> one) & both)
        twos_y += count_bits(y_two)
        products += count_bits(x_bits & (y_any | y_any << one))
        products += count_bits(x_bits & (y_two | y_two << one))
    spread = (n * (sum_x + 2 * twos_x) - sum_x**2) * (n * (sum_y + 2 * twos_y) - sum_y**2)
    return (n * products - sum_x * sum_y) ** 2 / spread if spread else 0.0


@helper
def _is_linked(pool: Pool, variant: int, chosen: Integers, mask: Integers, rule: Rule) -> bool:
    codes, chromosome, position = pool
    for other in chosen:
        near = abs(position[other] - position[variant]) <= rule.reach
        near &= chromosome[other] == chromosome[variant]
        if near and _r_squared(codes[variant], codes[other], mask) > rule.r2:
            return True
    return False


@helper
def _tabulate(words: Integers, sample: Sample, table: Integers) -> bool:
    """Count the bag's calls, and say whether they vary."""
    status, counts = sample.status, sample.counts
    for code in range(4):
        table[CASE, code] = table[CONTROL, code] = 0
    for subject in range(len(counts)):  # dropped subjects have no counts, so any row will do
        table[status[subject] & 1, code_of(words, subject)] += counts[subject]
    seen = 0
    for code in (TWO_COPIES, ONE_COPY, NO_COPY):
        seen += table[CASE, code] + table[CONTROL, code] > 0
    return seen > 1


@helper
def _out_of_bag_matthews(log_odds: Floats, sample: Sample) -> float:
    status, subjects = sample.status, sample.out_of_bag
    true = false = cases = 0
    for at in range(len(subjects)):
        # Rounding must not decide a call when the evidence cancels.
        is_case, called_case = status[subjects[at]] == CASE, log_odds[at] > 1e-12
        cases += is_case
        true += is_case & called_case
        false += called_case & (not is_case)
    return matthews(float(true), float(false), float(cases), float(len(subjects) - cases))


@helper
def _add_evidence(words: Integers, evidence: Floats, subjects: Integers, log_odds: Floats) -> None:
    for at in range(len(subjects)):
        log_odds[at] += evidence[code_of(words, subjects[at])]


@kernel
def grow(
    pool: Pool,
    ranked: Integers,
    is_whole: bool,
    sample: Sample,
    rule: Rule,
    out: Attributes,
    log_odds: Floats,
) -> tuple[int, float]:
    """Add unlinked variants in batches of 1, 2, 4, ... while out-of-bag calls improve.

    Returns how many were kept, and their Matthews correlation out of bag, where `log_odds` is left
    as they predict. Unless `ranked` `is_whole`, running out of it gives `LIST_TOO_SHORT`.
    """
    variants, tables, _ = out
    trial, evidence = np.empty(len(log_odds)), np.empty(4)
    for at in range(len(trial)):
        trial[at] = log_odds[at] = sample.prior if rule.with_priors else 0.0
    kept = size = place = 0
    best = 0.0
    while kept < MAX_ATTRIBUTES:
        while size <= 2 * kept and place < len(ranked):
            variant, words = ranked[place], pool.codes[ranked[place]]
            place += 1
            is_free = not _is_linked(pool, variant, variants[:size], sample.visible, rule)
            if is_free and _tabulate(words, sample, tables[size]):
                fill_evidence(tables[size], evidence)
                _add_evidence(words, evidence, sample.out_of_bag, trial)
                variants[size] = variant
                size += 1
        if size <= 2 * kept and not is_whole:
            return LIST_TOO_SHORT, 0.0
        quality = _out_of_bag_matthews(trial, sample)
        if size == kept or (kept and quality <= best):
            break
        kept, best = size, quality
        for at in range(len(trial)):
            log_odds[at] = trial[at]
    return kept, best


@kernel
def fill_utilities(
    pool: Pool, sample: Sample, log_odds: Floats, root: State, classifier: int, out: Attributes
) -> None:
    """The share of the out-of-bag Matthews correlation that shuffling each variant destroys."""
    variants, tables, utilities = out
    quality = _out_of_bag_matthews(log_odds, sample)
    own, shuffled, evidence = np.empty(len(log_odds)), np.empty(len(log_odds)), np.empty(4)
    for attribute in range(len(variants)):
        for at in range(len(own)):
            own[at] = 0.0
        fill_evidence(tables[attribute], evidence)
        _add_evidence(pool.codes[variants[attribute]], evidence, sample.out_of_bag, own)
        state = start(root, classifier, attribute)
        for at in range(len(own)):  # Fisher and Yates's shuffle, inside out
            state, other = next_below(state, at + 1)
            shuffled[at] = shuffled[other]
            shuffled[other] = own[at]
        for at in range(len(own)):
            shuffled[at] += log_odds[at] - own[at]
        remaining = _out_of_bag_matthews(shuffled, sample)
        utilities[attribute] = 1 - remaining / quality if quality > 0 else math.nan
