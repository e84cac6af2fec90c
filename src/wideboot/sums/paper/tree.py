"""`wideboot.BootstrapTree`: replicates arranged so that they share work."""

import copy as copying
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wideboot.arrays import Integers
from wideboot.errors import InputError, check_choice, check_count
from wideboot.resampling import DEFAULT_RESAMPLES, Given, Replicates, Rng, seed_from
from wideboot.resampling.units import Units
from wideboot.sums.paper.construction import CONSTRUCTIONS, build
from wideboot.sums.paper.search import SEARCHES, improve


class BootstrapTree:
    """The bootstrap tree of Sambo and Di Camillo, for any number of replicates.

    The leaves are the replicates' histograms. Every other node holds the counts on which its two
    children agree, so the work for those subjects is done once for all the leaves below it.
    Nodes 0 to B - 1 are the replicates, in their given order.

    Parameters
    ----------
    replicates
        A B x n matrix of counts, or a scheme from `wideboot.resampling`.
    construction
        "greedy" joins the most similar nodes first; "random" joins any two.

    Examples
    --------
    >>> tree = BootstrapTree.drawn(len(x), 1000, rng=1).improved("treeopt")
    >>> maxima = tree.evaluate(-np.inf, lambda top, rows, _: max(top, x[rows].max()))
    """

    def __init__(
        self, replicates: Replicates | ArrayLike, *, construction: str = "greedy", rng: Rng = None
    ) -> None:
        check_choice("construction", construction, CONSTRUCTIONS)
        if not isinstance(replicates, Replicates):
            matrix = np.asarray(replicates)
            if matrix.ndim != 2 or not matrix.size:
                raise InputError(f"replicates must be a B x n matrix; got shape {matrix.shape}")
            replicates = Given(matrix, matrix.shape[1])
        self.n_resamples, self.n_observations = replicates.n_resamples, replicates.n_observations
        counts = replicates.narrow_counts(range(self.n_resamples))
        self._nodes = build(counts, construction, seed_from(rng))

    @classmethod
    def drawn(
        cls,
        n_observations: int,
        n_resamples: int = DEFAULT_RESAMPLES,
        *,
        strata: ArrayLike | None = None,
        construction: str = "greedy",
        rng: Rng = None,
    ) -> BootstrapTree:
        """The tree of the replicates that `wideboot.bootstrap` draws with this seed."""
        check_count("n_observations", n_observations)
        seed = seed_from(rng)
        units = Units.of(n_observations, n_resamples, seed, strata=strata)
        return cls(units.scheme, construction=construction, rng=seed)

    def improved(self, search: str = "treeopt", *, rng: Rng = None) -> BootstrapTree:
        """A tree of the same replicates, with a gain at least as high.

        "treeopt" swaps a node's grandchildren and "2opt" swaps leaves, until no swap helps.
        "annealing" swaps nodes of one depth, at first even for the worse. Only it uses `rng`.
        """
        check_choice("search", search, SEARCHES)
        tree = copying.copy(self)
        tree._nodes = improve(self._nodes, search, seed_from(rng))
        return tree

    @property
    def gain(self) -> float:
        """The share of additions spared, against evaluating each histogram by itself."""
        return self._nodes.saved / max(1, int(self._nodes.sizes[: self.n_resamples].sum()))

    @property
    def height(self) -> int:
        return int(self._nodes.depths.max())

    @property
    def root(self) -> int:
        return 2 * self.n_resamples - 2

    def children(self, node: int) -> tuple[int, ...]:
        """The left and the right one; none for a leaf."""
        return tuple(child for child in self._nodes.children[node].tolist() if child >= 0)

    def histogram(self, node: int) -> Integers:
        return self._nodes.histograms[: self.root + 1][node, : self.n_observations].astype(np.int64)

    def unique_elements(self, node: int) -> tuple[Integers, Integers]:
        """The subjects that this node has and its parent lacks, and their counts."""
        own = self.histogram(node)
        inherited = self._nodes.histograms[self._nodes.parents[node], : self.n_observations]
        subjects = np.flatnonzero(own != inherited)
        return subjects, own[subjects]

    def evaluate[Partial, Value](
        self,
        empty: Partial,
        add: Callable[[Partial, Integers, Integers], Partial],
        finish: Callable[[Partial], Value] | None = None,
        *,
        copy: Callable[[Partial], Partial] = copying.deepcopy,
    ) -> list[Any]:
        """A statistic of each replicate, in their given order.

        Args:
            empty: The partial result of no subjects.
            add: `add(partial, subjects, counts)` returns the partial result with `counts[i]` copies
                of each `subjects[i]` added. It may change `partial`. A replicate's subjects come
                once each, in no fixed order, and `subjects` is never empty.
            finish: From a replicate's partial result to its statistic; by default, unchanged.
            copy: Duplicates a partial result where the tree branches.
        """
        values: list[Any] = [None] * self.n_resamples

        def visit(node: int, partial: Partial) -> None:
            subjects, counts = self.unique_elements(node)
            if len(subjects):
                partial = add(partial, subjects, counts)
                if partial is None and empty is not None:
                    raise InputError("add must return the partial result; it returned None")
            if children := self.children(node):
                visit(children[0], copy(partial))
                visit(children[1], partial)
            else:
                values[node] = partial if finish is None else finish(partial)

        visit(self.root, copy(empty))
        return values

    def __repr__(self) -> str:
        return (
            f"BootstrapTree({self.n_resamples:,} replicates of {self.n_observations:,} "
            f"observations, height {self.height}, gain {self.gain:.4f})"
        )
