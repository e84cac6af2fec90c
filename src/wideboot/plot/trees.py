"""Trees with their supports, legible from a few leaves to thousands."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from wideboot.arrays import Floats, Integers
from wideboot.errors import InputError, check_choice
from wideboot.plot.style import BLUE, GREY, LIGHT_GREY, ORANGE, axes, plain

if TYPE_CHECKING:
    from wideboot.clustering.trees.result import SupportedTree

MAX_NAMED_LEAVES = 160
_ROW_INCHES, _FRAME_INCHES, _OVERVIEW_INCHES = 0.165, 1.0, 11.0
_OVERVIEW_ROWS = 66  # of text that fit a large tree's height
_OVERVIEW_LABELS = 30
_NAME_SIZE, _SUPPORT_SIZE = 8, 6.5


def tree_size(result: SupportedTree) -> tuple[float, float]:
    """A figure size, in inches, at which the tree's labels do not collide."""
    n_leaves = len(result.names)
    if n_leaves > MAX_NAMED_LEAVES:
        return 9.6, _OVERVIEW_INCHES
    return 9.6, _FRAME_INCHES + max(2.4, n_leaves * _ROW_INCHES, min(n_leaves * 0.26, 6))


def tree(result: SupportedTree, ax: Axes | None = None, *, label: str | None = None) -> Axes:
    """The tree, with supports on its branches and the picked clusters shaded.

    `label` is "bp", "au", "si" or "tbe"; by default AU/BP, or BP alone after one scale. A large
    tree adds TBE, shows supports only for large clusters, and names picked clusters, not leaves.
    """
    if label is not None:
        check_choice("label", label, ("bp", "au", "si", "tbe"))
    n_leaves = len(result.names)
    usual = [result.measure, "bp", "bp" if n_leaves <= MAX_NAMED_LEAVES else "tbe"]
    shown = [label] if label else list(dict.fromkeys(usual))
    ax = axes(ax, tree_size(result))
    x, y, x_label = _positions(result)
    _draw_branches(ax, result, x, y)
    _shade_picked(ax, result, x)
    _write_supports(ax, result, x, y, shown)
    if n_leaves <= MAX_NAMED_LEAVES:
        for leaf, name in enumerate(result.names):
            ax.text(x[leaf], y[leaf], f" {plain(name)}", size=_NAME_SIZE, va="center")
    else:
        _name_picked(ax, result, y, shown)

    root_is_left = x[result.tree.root] <= x[:n_leaves].mean()
    left, right = (x.min(), x.max()) if root_is_left else (x.max(), x.min())
    span = right - left or 1.0
    margin = max(1.0, n_leaves / 60)
    ax.set(xlim=(left - 0.05 * span, left + 1.01 * span), ylim=(n_leaves - 1 + margin, -margin))
    ax.set(yticks=[], xlabel=x_label)
    ax.spines["left"].set_visible(False)
    level = result.criterion.replace("of at least", "\N{GREATER-THAN OR EQUAL TO}")
    keys = {
        level: Line2D([], [], color=BLUE, linewidth=2),
        "largest such clusters": Patch(color=ORANGE, alpha=0.25, linewidth=0),
        f"numbers: {'/'.join(shown).upper()} in %": Patch(visible=False),
    }
    ax.legend(
        keys.values(), keys, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0
    )
    return ax


def supports(result: SupportedTree, ax: Axes | None = None) -> Axes:
    """Each cluster's BP against its AU or, after one scale, against its transfer support."""
    other, rows = "au" if result.measure == "au" else "tbe", result.tested
    ax = axes(ax, (4.7, 3.6))
    ax.plot([0, 1], [0, 1], color=LIGHT_GREY, linewidth=1)
    colours = np.where(rows["supported"].to_numpy(), BLUE, GREY)
    many = len(rows) > 1000
    style: dict[str, Any] = {"s": 5 if many else 16, "alpha": 0.6, "linewidths": 0}
    ax.scatter(rows["bp"], rows[other], c=colours, rasterized=many, **style)
    ax.set(xlabel="BP", ylabel=other.upper(), xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return ax


def co_occurrence(result: SupportedTree, ax: Axes | None = None) -> Axes:
    """How often each pair shared a cluster, with the items in the tree's order."""
    if result.pairs is None:
        raise InputError("this run did not ask for co_occurrence")
    order, ax = result.tree.order, axes(ax, (6.4, 5.4))
    square = np.ones((len(order), len(order)), np.float32)
    first, second = np.triu_indices(len(order), 1)
    square[first, second] = square[second, first] = result.pairs["frequency"].to_numpy()
    image = ax.imshow(square[np.ix_(order, order)], cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="Share of replicates together", shrink=0.7)
    named = order if len(order) <= 50 else order[:0]
    ax.set_yticks(range(len(named)), [plain(result.names[item]) for item in named], size=7)
    ax.set(xticks=[], xlabel="Items, in the tree's order")
    return ax


def _positions(result: SupportedTree) -> tuple[Floats, Floats, str]:
    """Where each node is drawn, and what the horizontal axis then means."""
    shape = result.tree
    y = shape.starts.astype(float)
    for node, children in shape.branches.items():
        y[node] = (y[children].min() + y[children].max()) / 2
    if np.isnan(shape.lengths).any() or not shape.lengths.any():
        return np.log2(shape.sizes), y, "Log2 of the cluster's size (the tree has no lengths)"
    if result.analysis == "hclust":
        return 2 * shape.heights, y, "Height"
    x = np.zeros(len(y))
    for node, children in reversed(list(shape.branches.items())):
        x[children] = x[node] + np.maximum(shape.lengths[children], 0)
    return x, y, "Substitutions per site" if "model" in result.run.options else "Branch length"


def _is_supported(result: SupportedTree) -> Any:
    """For each node. The appended value serves those that are no clade."""
    return np.append(result.clusters["supported"].to_numpy(), False)[result.clades.at_nodes]


def _draw_branches(ax: Axes, result: SupportedTree, x: Floats, y: Floats) -> None:
    branches = result.tree.branches
    parents, children = np.array([(node, c) for node in branches for c in branches[node]]).T
    corners = np.array(
        [(x[parents], y[parents]), (x[parents], y[children]), (x[children], y[children])]
    )
    elbows, supported = corners.transpose(2, 0, 1), _is_supported(result)[children]
    width = float(np.clip(250 / len(result.names), 0.25, 0.9))
    many = len(elbows) > 10_000
    ax.add_collection(LineCollection(list(elbows), colors=GREY, linewidths=width, rasterized=many))
    stems = list(elbows[supported, 1:])
    ax.add_collection(LineCollection(stems, colors=BLUE, linewidths=1 + 1.3 * width))


def _shade_picked(ax: Axes, result: SupportedTree, x: Floats) -> None:
    shape, boxes = result.tree, []
    for node in result.clades.nodes[np.flatnonzero(result.clusters["picked"])]:
        tips = x[shape.members(node)]
        far = tips[np.abs(tips - x[node]).argmax()]
        top, bottom = shape.starts[node] - 0.42, shape.starts[node] + shape.sizes[node] - 0.58
        boxes.append([(x[node], top), (far, top), (far, bottom), (x[node], bottom)])
    ax.add_collection(PolyCollection(boxes, facecolors=ORANGE, alpha=0.25, linewidths=0, zorder=0))


def _spaced(nodes: Integers, result: SupportedTree, y: Floats) -> list[int]:
    """The largest of these nodes that lie a line of text apart."""
    shape, chosen = result.tree, list[int]()
    for node in nodes[np.argsort(-shape.sizes[nodes], kind="stable")]:
        if np.all(np.abs(y[chosen] - y[node]) >= shape.n_leaves / _OVERVIEW_ROWS):
            chosen.append(node)
            if len(chosen) == _OVERVIEW_LABELS:
                break
    return chosen


def _percents(values: Floats) -> str:
    percents = np.floor(100 * values + 1e-9)  # so that 94.6 does not pass for 95
    return "/".join(f"{percent:.0f}" for percent in percents).replace("nan", "-")


def _write_supports(
    ax: Axes, result: SupportedTree, x: Floats, y: Floats, shown: list[str]
) -> None:
    shape, nodes = result.tree, result.clades.nodes[result.clades.nodes != result.tree.root]
    values, supported = result.clusters.select(shown).to_numpy(), _is_supported(result)
    style: dict[str, Any] = {"size": _SUPPORT_SIZE, "ha": "right", "va": "bottom"}
    if shape.n_leaves > MAX_NAMED_LEAVES:
        large = nodes[shape.sizes[nodes] * _OVERVIEW_ROWS >= shape.n_leaves]
        nodes = np.array(_spaced(large, result, y), np.intp)
        style["bbox"] = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5}
    for node in nodes:
        text = _percents(values[result.clades.at_nodes[node]])
        colour = BLUE if supported[node] else "black"
        ax.text(x[node], y[node], f"{text} ", color=colour, in_layout=False, **style)


def _name_picked(ax: Axes, result: SupportedTree, y: Floats, shown: list[str]) -> None:
    values, clades = result.clusters.select(shown).to_numpy(), result.clades
    for node in _spaced(clades.nodes[np.flatnonzero(result.clusters["picked"])], result, y):
        clade, first = clades.at_nodes[node], result.names[result.tree.members(node)[0]]
        text = (
            f"\N{EN DASH} No. {clade + 1}: {plain(first, 16)} and {clades.sizes[clade] - 1:,} "
            f"more, {_percents(values[clade])}"
        )
        margin = ax.get_yaxis_transform()
        ax.text(1, y[node], text, size=_NAME_SIZE, color=BLUE, va="center", transform=margin)
