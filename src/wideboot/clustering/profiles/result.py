"""What `wideboot.anova` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from wideboot.arrays import Floats
from wideboot.inference.least_squares import Fit
from wideboot.results import Result

_SAMPLED_CELLS = 20_000


@dataclass(frozen=True, eq=False)
class Residuals:
    """An even sample of the cells, for diagnostics."""

    fitted: Floats
    equalised: Floats  # the residual, inflated to the variance of the error
    deviation: Floats  # the residual SD of the cell's gene

    @classmethod
    def of(cls, fit: Fit, values: Floats) -> Residuals:
        cells = np.flatnonzero(fit.informative & (fit.variances > 0)[:, None])
        if len(cells) > _SAMPLED_CELLS:  # golden-ratio steps never fall in step with the samples
            places = np.arange(_SAMPLED_CELLS) * (np.sqrt(5) - 1) / 2 % 1
            cells = cells[(places * len(cells)).astype(np.intp)]
        genes = cells // values.shape[1]
        fitted = values.take(cells) - fit.residuals.take(cells)
        return cls(fitted, fit.equalised.take(cells), np.sqrt(fit.variances[genes]))


@dataclass(frozen=True, repr=False, eq=False)
class AnovaResult(Result):
    analysis = "anova"
    contrasts: pl.DataFrame  # a row for each gene and contrast
    items: pl.DataFrame  # a row for each gene, in the input's order
    clusters: pl.DataFrame
    levels: tuple[str, ...]
    profiles: Floats  # [gene, level]: the contrasts, with 0 at the baseline
    centres: Floats  # [cluster, level]: its template, or with `k` its mean profile; else zeros
    residuals: Residuals
    pooled_variance: float

    def tables(self) -> Mapping[str, pl.DataFrame]:
        members = self.clusters.select("cluster").join(
            self.items.select("cluster", "item"), on="cluster", maintain_order="left_right"
        )
        return {
            "contrasts": self.contrasts,
            "items": self.items,
            "clusters": self.clusters,
            "members": members,
        }

    def headline(self) -> Mapping[str, Any]:
        return {
            "genes": len(self.items),
            "selected": self.items["selected"].sum(),
            "clustered": self.items["cluster"].count(),
            "stable": self.items["stable"].sum(),
            "pooled_variance": self.pooled_variance,
        }
