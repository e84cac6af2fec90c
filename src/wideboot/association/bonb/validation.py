"""Cross-validation that shares the scan of the fit.

Each fold has a bag of its own, whose classifiers give the fold's subjects no count and never see
them out of bag. The folds divide B classifiers between them, so validation costs B more replicates
however many folds there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wideboot.arrays import Floats, Integers
from wideboot.association.bonb.bag import Bag
from wideboot.association.bonb.training import Draw, Fitted, read_study
from wideboot.association.study import Study
from wideboot.errors import InputError, check_count
from wideboot.execution import Runtime
from wideboot.resampling import Multinomial, Strata, restored_to_input, uniforms

_LEAST_PER_FOLD = 2  # cases, and controls: the fewest that give an AUC a variance


@dataclass(frozen=True, eq=False)
class Folds:
    study: Study
    of_subject: Integers  # -1 for dropped subjects
    n_folds: int
    bag_size: int
    seed: int

    @classmethod
    def of(cls, study: Study, n_folds: int, n_resamples: int, seed: int) -> Folds:
        """Deal the cases, then the controls, in random order."""
        check_count("folds", n_folds, least=2)
        status = study.status[study.analysed]
        if (fewest := np.bincount(status).min()) < _LEAST_PER_FOLD * n_folds:
            raise InputError(
                f"{n_folds} folds need {_LEAST_PER_FOLD * n_folds} cases and as many controls, "
                f"but the smaller class has {fewest}; lower --folds, or set it to 0"
            )
        order = np.lexsort((uniforms(seed, "folds", range(1), len(status))[0], status))
        of_subject = np.full(len(study.status), -1)
        of_subject[study.analysed[order]] = np.arange(len(status)) % n_folds
        return cls(study, of_subject, n_folds, -(-n_resamples // n_folds), seed)

    def draws(self) -> list[Draw]:
        draws = []
        for fold in range(self.n_folds):
            visible = (self.of_subject >= 0) & (self.of_subject != fold)
            strata = Strata.of(self.study.status[visible])
            drawn = Multinomial(strata, self.bag_size, self.seed, f"fold {fold}")
            spread = restored_to_input(drawn, np.flatnonzero(visible), len(visible))
            draws += [Draw(row, visible) for row in spread.narrow_counts(range(self.bag_size))]
        return draws

    def probabilities(self, fitted: Sequence[Fitted], runtime: Runtime) -> Floats:
        """For every subject, from the classifiers of `draws` that never saw them."""
        out = np.full(len(self.of_subject), np.nan)
        for fold in range(self.n_folds):
            members = fitted[fold * self.bag_size :][: self.bag_size]
            used, bag = Bag([member.classifier for member in members]).compacted()
            held_out = np.flatnonzero(self.of_subject == fold)
            out[held_out] = bag.probabilities(read_study(self.study, used), held_out, runtime)
        return out
