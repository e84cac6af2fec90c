"""What every analysis returns: tables, and a record of how they were made."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from wideboot.arrays import Floats
from wideboot.resampling import Replicates


def share_with_error(name: str, hits: Any, trials: Any) -> dict[str, Floats]:
    """Columns for a share of replicates and for its Monte Carlo error; NaN without trials."""
    trials = np.where(np.asarray(trials) > 0, trials, np.nan)
    share = hits / trials
    return {name: share, f"{name}_se": np.sqrt(share * (1 - share) / trials)}


@dataclass(frozen=True)
class Run:
    """Enough to repeat an analysis and to see what went into it. Values must suit JSON."""

    options: Mapping[str, Any]  # as keywords of the Python call, with the seed that was used
    data: Mapping[str, Any]  # what was read, what was dropped, and why
    files: tuple[Path, ...] = ()  # the inputs, which saving never overwrites
    checkpoints: Path | None = None  # a folder, which saving removes


@dataclass(frozen=True, repr=False, eq=False)
class Result(ABC):
    """Base of the results that `wideboot.save` writes."""

    analysis: ClassVar[str]  # its command, and its module in `wideboot.report`
    run: Run
    replicates: Replicates | None  # in the input's order; None unless one set of counts was drawn

    @abstractmethod
    def tables(self) -> Mapping[str, pl.DataFrame]:
        """The tables by name; each is saved as `PREFIX.name.tsv`."""

    @abstractmethod
    def headline(self) -> Mapping[str, Any]:
        """The few numbers that answer the analysis's question."""

    def __repr__(self) -> str:
        facts = [f"  {name}: {value}" for name, value in self.headline().items()]
        shapes = [f"  {name} table: {len(table):,} rows" for name, table in self.tables().items()]
        return "\n".join([type(self).__name__, *facts, *shapes])
