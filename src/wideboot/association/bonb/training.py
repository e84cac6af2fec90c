"""A classifier for each replicate, from one scan that ranks the variants in all of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wideboot.arrays import Flags, Floats, Integers, as_slice, batches
from wideboot.association.bonb import growth
from wideboot.association.bonb.bag import Classifier, prior_log_odds, read_calls
from wideboot.association.bonb.scores import PAPER_SCORE, SCORES
from wideboot.association.leaders import BYTES_PER_PLACE, NOBODY
from wideboot.association.scan import Scan
from wideboot.association.study import Study
from wideboot.association.top_lists import TopLists
from wideboot.errors import InputError, check_choice, check_fraction
from wideboot.formats.chromosomes import Inheritance
from wideboot.formats.phenotypes import CASE, CONTROL
from wideboot.resampling.stream import root_key
from wideboot.sums.tallies import member_masks

# A classifier rarely looks far down its ranking, so it is given a little, and more if it runs out.
_FIRST_LIST, _FIRST_READ, _MORE = 512, 32, 4
_TASK_CELLS = 1 << 18  # classifiers x subjects


def growth_rule(attribute_score: str, prune_kb: float, prune_r2: float) -> growth.Rule:
    check_choice("attribute_score", attribute_score, SCORES)
    check_fraction("prune_r2", prune_r2, inclusive=True)
    if not prune_kb >= 0:
        raise InputError(f"prune_kb must be at least 0; got {prune_kb!r}")
    return growth.Rule(1000.0 * prune_kb, float(prune_r2), attribute_score == PAPER_SCORE)


def read_study(study: Study, variants: Integers) -> Integers:
    on_x = study.inheritance[variants] == Inheritance.X
    return read_calls(study.genotypes, study.rows[variants], on_x)


class Draw(NamedTuple):
    """What one classifier learns from. Visible subjects without a count are out of its bag."""

    counts: Integers
    visible: Flags


class Fitted(NamedTuple):
    classifier: Classifier
    out_of_bag_mcc: float
    utilities: Floats


@dataclass(frozen=True, eq=False)
class Trainer:
    scan: Scan
    rule: growth.Rule
    seed: int
    draws: list[Draw]

    def train(self) -> list[Fitted]:
        """A classifier for each draw: the same as if it had been given a ranking of everything."""
        scan, fitted = self.scan, dict[int, Fitted]()
        pending, top = list(range(len(self.draws))), _FIRST_LIST
        while pending:
            top = min(top, scan.study.n_variants)
            bytes_each = top * BYTES_PER_PLACE + 4 * len(scan.study.status)
            for batch in scan.replicate_batches(bytes_each, len(pending)):
                fitted |= self._rank_and_grow(pending[as_slice(batch)], top)
            pending, top = [number for number in pending if number not in fitted], top * _MORE**2
        return [fitted[number] for number in range(len(self.draws))]

    def _rank_and_grow(self, numbers: list[int], top: int) -> dict[int, Fitted]:
        scan, fitted = self.scan, dict[int, Fitted]()
        counts = np.array([self.draws[number].counts for number in numbers])
        scanner = scan.model.scanner(counts, scan.runtime)
        leaders = TopLists(scan, range(len(numbers)), top).complete(scanner, "Ranking")
        lists = leaders.lists(scan.runtime)
        size = _TASK_CELLS * _FIRST_LIST // (max(top, _FIRST_LIST) * counts.shape[1])
        tasks = [as_slice(span) for span in batches(range(len(numbers)), size)]
        for part in scan.runtime.map(
            lambda task: self._grow_all(np.array(numbers[task]), lists[task]),
            tasks,
            total=len(tasks),
            label="Classifiers",
        ):
            fitted |= part
        return fitted

    def _grow_all(self, numbers: Integers, lists: Integers) -> dict[int, Fitted]:
        """The classifiers whose lists prove long enough."""
        study, fitted = self.scan.study, dict[int, Fitted]()
        depth, read = _FIRST_READ, 0
        while len(numbers) and read < lists.shape[1]:
            heads = lists[:, :depth]
            variants = np.unique(heads[heads != NOBODY])
            pool = growth.Pool(read_study(study, variants), *self._places[:, variants].copy())
            for number, head in zip(numbers.tolist(), heads, strict=True):
                ranked = np.searchsorted(variants, head[head != NOBODY])
                is_whole = len(head) == study.n_variants or not len(ranked)
                if grown := self._grow(number, pool, variants, ranked, is_whole):
                    fitted[number] = grown
            left = ~np.isin(numbers, list(fitted))
            numbers, lists, read, depth = numbers[left], lists[left], depth, depth * _MORE
        return fitted

    def _grow(
        self, number: int, pool: growth.Pool, variants: Integers, ranked: Integers, is_whole: bool
    ) -> Fitted | None:
        status, (counts, visible) = self.scan.study.status, self.draws[number]
        counts = counts.astype(np.int64) * visible
        class_sizes = np.array([counts @ (status == kind) for kind in (CASE, CONTROL)])
        out_of_bag = np.flatnonzero(visible & (counts == 0))
        mask = member_masks(visible[None])[0]
        sample = growth.Sample(status, counts, out_of_bag, mask, prior_log_odds(class_sizes))
        room, log_odds = growth.Attributes.room(), np.empty(len(out_of_bag))
        size, quality = growth.grow(pool, ranked, is_whole, sample, self.rule, room, log_odds)
        if size == growth.LIST_TOO_SHORT:
            return None
        kept = room.first(size)
        growth.fill_utilities(pool, sample, log_odds, root_key(self.seed, "utility"), number, kept)
        classifier = Classifier(class_sizes, variants[kept.variants].astype(np.intp), kept.tables)
        return Fitted(classifier, quality, kept.utilities)

    @cached_property
    def _places(self) -> Integers:
        """A number for each variant's chromosome, and its position."""
        study = self.scan.study
        names = study.variants["chromosome"].unique().to_list()
        numbers = np.unique([study.karyotype.key(name) for name in names], return_inverse=True)[1]
        chromosome = study.variants["chromosome"].replace_strict(names, numbers.tolist())
        return np.array([chromosome.to_numpy(), study.variants["base_pair_location"].to_numpy()])
