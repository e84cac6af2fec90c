"""What `wideboot.stability` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from wideboot.arrays import Floats, Integers
from wideboot.clustering.flat.pairs import pair_table
from wideboot.errors import InputError
from wideboot.results import Result


@dataclass(frozen=True, repr=False, eq=False)
class Stability(Result):
    analysis = "stability"
    k: pl.DataFrame  # a row for each k
    clusters: pl.DataFrame
    items: pl.DataFrame
    confusion: pl.DataFrame | None
    consensus: Mapping[int, Floats]  # by k, between the `consensus_items`
    consensus_items: Sequence[str]
    recommended_k: int | None  # None without references
    p_value: float | None  # of "the items are one cloud": the larger of the next two
    separation_p_value: float | None  # against Gaussian references
    valley_p_value: float | None  # against flat ones

    @property
    def shown_k(self) -> int:
        """The recommended k if it splits the items, and otherwise the most stable one."""
        if self.recommended_k is not None and self.recommended_k > 1:
            return self.recommended_k
        return self.k["k"][int(np.nan_to_num(self.k["jaccard"].to_numpy()).argmax())]

    def labels(self, k: int | None = None) -> Integers:
        """Each item's cluster, numbered from 1, the largest. The default k is `shown_k`."""
        return self.items.filter(k=self.checked_k(k))["cluster"].to_numpy()

    def checked_k(self, k: int | None) -> int:
        if k is not None and k not in self.consensus:
            raise InputError(f"k = {k} was not tried; choose from {list(self.consensus)}")
        return self.shown_k if k is None else k

    def tables(self) -> Mapping[str, pl.DataFrame]:
        squares = {f"consensus_k{k}": square for k, square in self.consensus.items()}
        members = self.items.select("k", "cluster", "item")
        return {
            "k": self.k,
            "clusters": self.clusters,
            "members": members.sort("k", "cluster", maintain_order=True),
            "items": self.items,
            "pairs": pair_table(self.consensus_items, squares),
        } | ({} if self.confusion is None else {"confusion": self.confusion})

    def headline(self) -> Mapping[str, Any]:
        shown = self.k.row(by_predicate=pl.col("k") == self.shown_k, named=True)
        facts: dict[str, Any] = {
            name: shown[name] for name in ("k", "jaccard", "pac", "agreement") if name in shown
        }
        verdict = ("recommended_k", "p_value", "separation_p_value", "valley_p_value")
        return {name: getattr(self, name) for name in verdict} | facts
