"""How well probabilities tell cases from controls."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtri

from wideboot.arrays import Flags, Floats, Integers

# Each of two folds trains the classifiers that judge the other. At worst, for noise, that makes
# their errors twins, and doubles the variance that independent folds would have.
_FOLD_DEPENDENCE = 2.0


@dataclass(frozen=True)
class Accuracy:
    """The measures after the AUC's interval call a subject a case above a probability of 0.5."""

    cases: int
    controls: int
    auc: float
    auc_se: float
    auc_ci_lower: float
    auc_ci_upper: float
    accuracy: float
    majority_accuracy: float  # of always guessing the larger class
    sensitivity: float
    specificity: float
    mcc: float

    @classmethod
    def of(
        cls, probability: Floats, is_case: Flags, level: float, fold: Integers | None = None
    ) -> Accuracy:
        """Subjects are compared only within a fold, since each fold has its own classifiers."""
        parts = [np.ones_like(is_case)] if fold is None else [fold == k for k in np.unique(fold)]
        aucs, variances = np.transpose([_auc(probability[part], is_case[part]) for part in parts])
        auc = float(aucs.mean())
        error = math.sqrt(variances.sum() * (1 if fold is None else _FOLD_DEPENDENCE)) / len(parts)
        lower = upper = math.nan
        if 0 < auc < 1:
            margin = ndtri((1 + level) / 2) * error / (auc * (1 - auc))
            lower, upper = expit(logit(auc) + np.array([-margin, margin])).tolist()
        called, cases, controls = probability > 0.5, int(is_case.sum()), int((~is_case).sum())
        return cls(
            *(cases, controls, auc, error, lower, upper),
            accuracy=float((called == is_case).mean()),
            majority_accuracy=max(cases, controls) / len(is_case),
            sensitivity=float(called[is_case].mean()),
            specificity=float((~called[~is_case]).mean()),
            mcc=float(np.corrcoef(called, is_case)[0, 1]) if called.any() > called.all() else 0.0,
        )


def _auc(probability: Floats, is_case: Flags) -> tuple[float, float]:
    """The area under the ROC curve, and its variance by DeLong et al. (1988)."""
    cases, controls = probability[is_case], probability[~is_case]
    placements = _share_below(cases, controls), _share_below(controls, cases)
    variance = sum(p.var(ddof=1) / len(p) if len(p) > 1 else math.nan for p in placements)
    return float(placements[0].mean()), float(variance)


def _share_below(values: Floats, others: Floats) -> Floats:
    """Ties count half."""
    others = np.sort(others)
    below, up_to = np.searchsorted(others, values), np.searchsorted(others, values, "right")
    return (below + up_to) / (2 * len(others))
