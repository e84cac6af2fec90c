"""Plots of `stability` and `subset`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from wideboot.arrays import Floats
from wideboot.errors import check_choice
from wideboot.plot.style import BLUE, GREY, LIGHT_GREY, ORANGE, PALETTE, axes, plain

if TYPE_CHECKING:
    from wideboot.clustering.flat.result import Stability
    from wideboot.clustering.subsets.result import Subset

_MEASURES = {
    "jaccard": "Mean Jaccard",
    "pac": "Ambiguous pairs (PAC)",
    "separation": "Separation",
    "valley": "Deepest valley",
}
_MAX_NAMED = 45
_MAX_VECTOR_POINTS = 500


def consensus(result: Stability, k: int | None = None, ax: Axes | None = None) -> Axes:
    """How often each pair shares a cluster, with the items ordered by cluster."""
    k = result.checked_k(k)
    return _heat_map(
        result.consensus[k],
        result.consensus_items,
        result.items.filter(k=k),
        f"Consensus at k = {k}",
        ax,
    )


def subset_co_occurrence(result: Subset, ax: Axes | None = None) -> Axes:
    """How often two selected variables are selected again, and in one cluster."""
    return _heat_map(result.same_cluster, result.pair_items, result.items, "Co-occurrence", ax)


def _heat_map(
    square: Floats, names: Sequence[str], items: pl.DataFrame, label: str, ax: Axes | None
) -> Axes:
    ax = axes(ax, (6.4, 5.4))
    clusters = items.filter(pl.col("item").is_in(list(names)))["cluster"].to_numpy()
    loyalty = np.nansum(square * (clusters[:, None] == clusters), axis=1)
    order = np.lexsort((-loyalty, clusters))
    image = ax.imshow(square[np.ix_(order, order)], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=label, shrink=0.8)
    numbers, sizes = np.unique(clusters, return_counts=True)
    ends = np.cumsum(sizes) - 0.5
    for draw in (ax.hlines, ax.vlines):
        draw(ends[:-1], -0.5, ends[-1], color=ORANGE, linewidth=0.8)
    ax.set_xticks((ends - sizes / 2)[:_MAX_NAMED], map(str, numbers[:_MAX_NAMED]))
    named = order if len(order) <= _MAX_NAMED else order[:0]
    ax.set_yticks(range(len(named)), [plain(names[item], 16) for item in named], fontsize=6)
    ax.set_xlabel("Cluster")
    ax.tick_params(length=0)
    return ax


def stability_by_k(result: Stability, measure: str = "jaccard", ax: Axes | None = None) -> Axes:
    """The data's "jaccard", "pac", "separation" or "valley", beside the references'."""
    check_choice("measure", measure, [name for name in _MEASURES if name in result.k.columns])
    ax, table, name = axes(ax), result.k, f"reference_{measure}"
    if name in table.columns:
        low, high = table[f"{name}_min"], table[f"{name}_max"]
        ax.vlines(table["k"], low, high, LIGHT_GREY, linewidth=7, label="No clusters (range)")
        ax.plot(table["k"], table[name], "_--", color=GREY, linewidth=1)
    ax.plot(table["k"], table[measure], "o-", color=BLUE, label="Data")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Clusters, k", ylabel=_MEASURES[measure])
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)  # inside, it hides the ranges
    return ax


def reappearance(result: Subset, ax: Axes | None = None) -> Axes:
    """Each variable's share of replicates in the subset, against what the rule screens."""
    ax, options = axes(ax), result.run.options
    by_mean = any(options.get(name) is not None for name in ("min_mean", "min_abs_mean"))
    screened = "mean" if by_mean or options.get("min_variance") is None else "variance"
    shown = result.items.filter((pl.col("cluster") > 0) | (pl.col("reappearance") > 0))
    for (cluster,), rows in shown.sort("cluster").group_by("cluster", maintain_order=True):
        ax.scatter(
            rows[screened],
            rows["reappearance"],
            s=12,
            color=PALETTE[(cluster - 1) % len(PALETTE)] if cluster else LIGHT_GREY,
            linewidths=0,
            label=f"Cluster {cluster}" if cluster else "Not selected",
            rasterized=len(shown) > _MAX_VECTOR_POINTS,
        )
    what = "difference" if result.run.data["groups"] and screened == "mean" else screened
    ax.set(xlabel=f"Observed {what}", ylabel="Reappearance", ylim=(-0.03, 1.03))
    if len(result.clusters) <= len(PALETTE):
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return ax
