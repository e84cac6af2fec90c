"""From tallies to the tables of a result."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from wideboot.arrays import Flags, Floats
from wideboot.clustering.trees import multiscale
from wideboot.clustering.trees.clades import Clades
from wideboot.clustering.trees.tally import Tally
from wideboot.results import share_with_error

# AU extrapolates. From the few hits of a rare cluster it often comes out near 1, even for noise.
LEAST_BP = 0.1

_LEADING = (
    "cluster",
    "size",
    "height",
    "bp",
    "au",
    "si",
    "tbe",
    "bp_se",
    "au_se",
    "si_se",
    "tbe_se",
)


def cluster_table(
    clades: Clades,
    heights: Floats,
    tallies: Mapping[int, Tally],
    full_size: int,
    named: Sequence[int],
    level: float,
) -> pl.DataFrame:
    """A row for each clade, from each sample size's tally. `heights` are those of all nodes."""
    full, absent = tallies[full_size], np.full(len(clades.others), np.nan)
    columns = {
        "cluster": np.arange(1, len(clades) + 1, dtype=np.int32),
        "size": clades.sizes,
        "height": np.concatenate([heights[clades.nodes], absent]),
        "branch_length": np.concatenate([clades.tree.lengths[clades.nodes], absent]),
        "in_tree": np.arange(len(clades)) < len(clades.nodes),
        "named": np.isin(np.arange(len(clades)), named),
    }
    columns |= share_with_error("bp", full.hits, full.n_trees)
    columns["tbe"], columns["tbe_se"] = _transfer_support(clades, full)
    multiscale_columns: dict[str, Any] = {}
    is_supported = columns["bp"] >= level
    if len(tallies) > 1:
        hits = np.column_stack([tally.hits for tally in tallies.values()])
        n_trees = np.array([tally.n_trees for tally in tallies.values()])
        fitted = multiscale.fit(hits, n_trees, np.array(list(tallies)) / full_size)
        counts = {f"count_{size}": tally.hits for size, tally in tallies.items()}
        multiscale_columns = {**fitted, **counts}
        is_supported = (fitted["au"] >= level) & (columns["bp"] >= LEAST_BP)
    is_supported &= clades.sizes < clades.tree.n_leaves
    columns |= {"supported": is_supported, "picked": pick(clades, is_supported)}
    columns |= multiscale_columns
    unfitted = np.full(len(clades), np.nan)
    return pl.DataFrame({name: columns.pop(name, unfitted) for name in _LEADING} | columns)


def _transfer_support(clades: Clades, tally: Tally) -> tuple[Floats, Floats]:
    most = np.maximum(clades.most_moves, 1)
    mean, mean_square = tally.moves / tally.n_trees
    return 1 - mean / most, np.sqrt(np.maximum(mean_square - mean**2, 0) / tally.n_trees) / most


def pick(clades: Clades, is_supported: Flags) -> Flags:
    """As pvclust's `pvpick`: below the root, the supported clades that lie in no other."""
    tree, picked = clades.tree, np.zeros(len(clades), bool)
    pending = list(tree.branches[tree.root])
    while pending:
        node = pending.pop()
        clade = clades.at_nodes[node]
        if clade >= 0 and clades.nodes[clade] == node and is_supported[clade]:
            picked[clade] = True
        else:
            pending += tree.branches.get(node, ())
    return picked


def pair_table(names: Sequence[str], tally: Tally) -> pl.DataFrame:
    items, (first, second) = pl.Series(names), np.triu_indices(len(names), 1)
    return pl.DataFrame(
        {
            "item_a": items.gather(first),
            "item_b": items.gather(second),
            **share_with_error("frequency", tally.together, tally.n_trees),
        }
    )


def scale_table(tallies: Mapping[int, Tally]) -> pl.DataFrame:
    rows = [(size, tally.n_trees, tally.n_failed) for size, tally in tallies.items()]
    return pl.DataFrame(rows, ["size", "trees", "failed"], orient="row")
