"""The keywords that `hclust` and `phylo` share, checked before any long work."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from wideboot.clustering.trees.multiscale import Scales
from wideboot.errors import InputError, check_choice, check_count, check_fraction
from wideboot.files import StrPath, paths_among
from wideboot.formats.newick import is_tree_text
from wideboot.resampling import Rng

LABELS = ("bp", "au", "tbe")
_RESOURCES = ("threads", "memory", "progress", "executor")


@dataclass(frozen=True, kw_only=True)
class Request:
    n_resamples: int | None = None  # per scale; default 1000, or all that were given
    rng: Rng = None
    scales: Scales | None = None
    clades: Sequence[str | Iterable[str]] = ()  # sets to score, in the tree or not
    two_level: bool = False  # correct the BP of each of `clades`
    tree: StrPath | None = None  # to score instead of ours: a path, or Newick text
    boot_trees: StrPath | None = None  # to score against instead of our replicates
    co_occurrence: int | None = None  # the number of groups to cut each tree into
    nested: int | None = None  # outer replicates, for the bias and interval of frequencies
    consensus: bool = False
    save_trees: bool = False
    label: str = "bp"  # the support that Newick files carry
    pick: float = 0.95  # the support at which a clade is picked
    confidence_level: float = 0.95  # of nested intervals
    replicates: StrPath | ArrayLike | None = None
    threads: int | None = None
    memory: int | None = None  # MiB
    progress: bool = False
    executor: Any = None  # a Dask client or a `concurrent.futures.Executor`

    def __post_init__(self) -> None:
        clades = [self.clades] if isinstance(self.clades, str) else self.clades
        object.__setattr__(self, "clades", [listed(clade) for clade in clades])
        if isinstance(self.scales, Iterable) and not isinstance(self.scales, str):
            object.__setattr__(self, "scales", [float(ratio) for ratio in self.scales])
        for name in ("tree", "boot_trees"):
            if not isinstance(getattr(self, name), str | PathLike | None):
                raise InputError(f"{name} must be a path or Newick text")
        check_choice("label", self.label, LABELS)
        check_fraction("pick", self.pick, inclusive=True)
        check_fraction("the confidence level", self.confidence_level)
        for name, least in (("n_resamples", 1), ("co_occurrence", 2), ("nested", 2)):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least)
        if self.two_level and not self.clades:
            raise InputError("--two-level corrects the clades named by --clade; name one")
        needs_drawing = {
            "--scales": self.scales not in (None, 1, [1]),
            "--two-level": self.two_level,
            "--nested": self.nested,
        }
        if self.boot_trees is not None:
            also = {
                "--co-occurrence": self.co_occurrence,
                "--replicates": self.replicates is not None,
            }
            _refuse_with("--boot-trees", needs_drawing | also)
        if self.replicates is not None:
            _refuse_with("--replicates", needs_drawing)

    @property
    def draws(self) -> bool:
        return self.replicates is None and self.boot_trees is None

    @property
    def files(self) -> list[Path]:
        given = (self.tree, self.boot_trees, self.replicates)
        return paths_among(*(each for each in given if not is_tree_text(each)))

    def record(self) -> dict[str, Any]:
        options = {field.name: getattr(self, field.name) for field in fields(self)}
        if not isinstance(self.replicates, str | PathLike | None):
            options["replicates"] = "an array"
        return {name: value for name, value in options.items() if name not in _RESOURCES}


def listed(names: str | Iterable[object]) -> str | list[str]:
    """A set of names in a form that can be read twice, and recorded."""
    is_one = isinstance(names, str) or not isinstance(names, Iterable)
    return str(names) if is_one else [str(name) for name in names]


def _refuse_with(source: str, options: dict[str, Any]) -> None:
    for option, is_used in options.items():
        if is_used:
            raise InputError(f"{option} cannot be used with {source}, which fixes the replicates")
