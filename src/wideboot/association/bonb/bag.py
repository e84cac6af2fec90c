"""A bag of fitted classifiers, and its predictions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wideboot.arrays import Flags, Floats, Integers, as_slice, batches
from wideboot.association.bonb.growth import code_of, fill_evidence
from wideboot.execution import Runtime
from wideboot.formats.genotypes import Genotypes
from wideboot.jit import kernel
from wideboot.sums.tallies import member_masks

_TASK_LOOKUPS = 50_000_000


class Classifier(NamedTuple):
    class_sizes: Integers  # (cases, controls) in the bag
    variants: Integers  # best first
    tables: Integers  # [attribute, (cases, controls), code], in the bag


def prior_log_odds(class_sizes: Integers) -> float:
    return math.log((int(class_sizes[0]) + 1) / (int(class_sizes[1]) + 1))


@dataclass(frozen=True, eq=False)
class Bag:
    classifiers: Sequence[Classifier]

    @cached_property
    def attributes(self) -> Integers:
        """The variants of all classifiers, end to end."""
        return np.concatenate([classifier.variants for classifier in self.classifiers])

    @cached_property
    def sizes(self) -> Integers:
        return np.array([len(classifier.variants) for classifier in self.classifiers])

    @property
    def case_fraction(self) -> float:
        """Among the training subjects, and so what the probabilities assume."""
        cases, controls = np.sum([member.class_sizes for member in self.classifiers], axis=0)
        return float(cases / max(1, cases + controls))

    def compacted(self) -> tuple[Integers, Bag]:
        """The variants in use, and this bag with its variants numbered among those."""
        used = np.unique(self.attributes)
        renumbered = [
            classifier._replace(variants=np.searchsorted(used, classifier.variants))
            for classifier in self.classifiers
        ]
        return used, Bag(renumbered)

    def probabilities(self, codes: Integers, subjects: Integers, runtime: Runtime) -> Floats:
        """Each subject's probability of being a case: the mean over classifiers."""
        priors = np.array([prior_log_odds(member.class_sizes) for member in self.classifiers])
        tables = np.concatenate([member.tables for member in self.classifiers])
        model = (priors, self.sizes, self.attributes, tables)

        def predict(span: range) -> Floats:
            return _mean_probability(*model, codes, subjects[as_slice(span)])

        size = min(4096, _TASK_LOOKUPS // (len(tables) + 10 * len(priors)))
        spans = list(batches(range(len(subjects)), size))
        parts = runtime.map(predict, spans, total=len(spans), label="Predicting")
        return np.concatenate(list(parts))


def read_calls(genotypes: Genotypes, rows: Integers, on_x: Flags) -> Integers:
    """The codes of these variants. As in the scan, males count as missing on X."""
    if not len(rows):
        return np.empty((0, genotypes.n_words), np.uint64)
    codes = genotypes.read(rows)
    if on_x.any():
        males = member_masks(genotypes.subjects.male[None])[0]
        codes[on_x] = codes[on_x] & ~(males << np.uint64(1)) | males
    return codes


@kernel
def _mean_probability(
    priors: Floats,
    sizes: Integers,
    variants: Integers,
    tables: Integers,
    codes: Integers,
    subjects: Integers,
) -> Floats:
    total, log_odds, evidence = np.empty(len(subjects)), np.empty(len(subjects)), np.empty(4)
    first = 0
    for classifier in range(len(priors)):
        for at in range(len(subjects)):
            log_odds[at] = priors[classifier]
        for attribute in range(first, first + sizes[classifier]):
            words = codes[variants[attribute]]
            fill_evidence(tables[attribute], evidence)
            for at in range(len(subjects)):
                log_odds[at] += evidence[code_of(words, subjects[at])]
        first += sizes[classifier]
        for at in range(len(subjects)):
            total[at] = (total[at] if classifier else 0.0) + 1 / (1 + math.exp(-log_odds[at]))
    for at in range(len(subjects)):
        total[at] /= len(priors)
    return total
