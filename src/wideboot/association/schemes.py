"""The ways to resample the subjects of a study."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wideboot.arrays import Integers
from wideboot.association.labels import per_subject
from wideboot.association.study import Study
from wideboot.errors import InputError, check_choice, check_count
from wideboot.formats.phenotypes import CASE
from wideboot.formats.text import is_missing
from wideboot.resampling import (
    DEFAULT_RESAMPLES,
    Balanced,
    Given,
    Multinomial,
    Poisson,
    Replicates,
    Spread,
    Strata,
    restored_to_input,
)
from wideboot.resampling.schemes import MAX_RESAMPLES

SCHEMES = ("stratified", "plain", "groups", "m-out-of-n", "poisson", "balanced")
_SMALLEST_PARTS, _SEPARATE_PARTS = 3, 10  # mean subjects of one status in a stratum


@dataclass(frozen=True, eq=False)
class Resampling:
    scheme: str
    n_resamples: int | None
    seed: int
    m: float | None = None
    groups: Any = None
    given: Any = None  # the user's own counts

    def __post_init__(self) -> None:
        check_choice("scheme", self.scheme, SCHEMES)
        if self.n_resamples is not None:
            check_count("n_resamples", self.n_resamples, most=MAX_RESAMPLES)
        if (self.m is not None) != (self.scheme == "m-out-of-n"):
            raise InputError("--m and --scheme m-out-of-n go together")
        if self.groups is not None and self.scheme != "groups":
            raise InputError("--groups needs --scheme groups")
        if self.given is not None and self.scheme != SCHEMES[0]:
            raise InputError("--replicates takes the place of --scheme; give only one")

    @property
    def n_drawn(self) -> int:
        return 0 if self.given is not None else self.n_resamples or DEFAULT_RESAMPLES

    def keeps_strata(self, study: Study) -> bool:
        """Whether every replicate draws a fixed number from each stratum of `--within`."""
        return self.scheme not in ("plain", "groups", "poisson") and _has_large_strata(study)

    def replicates_of(self, study: Study) -> Replicates:
        """With a count for every subject of the input. Those of dropped subjects are ignored."""
        if self.given is not None:
            return Given(self.given, len(study.status), self.n_resamples)
        status, size = study.status[study.analysed], self.n_drawn
        by_design = _design_strata(study)  # which refuses tiny strata, under any scheme
        strata = Strata.single(len(status)) if self.scheme == "plain" else by_design
        drawn: Replicates
        if self.scheme == "groups":
            drawn = _by_group(_group_of(study, self.groups), status, size, self.seed)
        elif self.m is not None:
            drawn = Multinomial(strata, size, self.seed, sizes=_smaller_sizes(strata, self.m))
        else:
            kind = {"poisson": Poisson, "balanced": Balanced}.get(self.scheme, Multinomial)
            drawn = kind(strata, size, self.seed)
        return restored_to_input(drawn, study.analysed, len(study.status))


def _design_strata(study: Study) -> Strata:
    status, within = study.status[study.analysed], study.adjustment.strata
    if within is None or not _has_large_strata(study):
        return Strata.of(status)
    return Strata.of(2 * within[study.analysed] + status)


def _has_large_strata(study: Study) -> bool:
    """Small ones are pooled, since resampling a part of size n shrinks its variance by 1/n."""
    if (within := study.adjustment.strata) is None:
        return False
    mean_size = Strata.of((2 * within + study.status)[study.analysed]).sizes.mean()
    if mean_size < _SMALLEST_PARTS:
        raise InputError(
            f"--within: the cases or controls of a stratum average {mean_size:.1f} subjects, too "
            "few to resample; use larger strata"
        )
    return bool(mean_size >= _SEPARATE_PARTS)


def _smaller_sizes(strata: Strata, m: float) -> Integers:
    total = int(strata.sizes.sum())
    if not (0 < m < 1 or (2 <= m <= total and m == int(m))):
        raise InputError(f"m must be a fraction, or a whole number from 2 to {total:,}; got {m:g}")
    ends = np.round(strata.bounds * (m if m < 1 else m / total)).astype(np.int64)
    return np.maximum(np.diff(ends), 1)


def _group_of(study: Study, groups: Any) -> Integers:
    subjects = study.genotypes.subjects
    if groups is None:
        cells, source = subjects.family, f"the family IDs of {subjects.source}"
    else:
        cells, source = per_subject(groups, subjects, "groups")
    cells = cells.gather(study.analysed)
    if groups is not None and (lacking := is_missing(cells)).any():
        name = subjects.name[int(study.analysed[lacking.argmax()])]
        raise InputError(f"{source}: subject {name!r} has no group")
    if groups is None:  # a family ID of 0 means none
        cells = ("subject " + subjects.name.gather(study.analysed)).zip_with(cells == "0", cells)
    if cells.n_unique() < 3:
        raise InputError(f"{source}: fewer than three groups, so they cannot be resampled")
    return cells.rank("dense").to_numpy().astype(np.intp) - 1


def _by_group(group_of: Integers, status: Integers, n_resamples: int, seed: int) -> Replicates:
    """Groups of only cases, of only controls and of both are resampled separately."""
    case_share = np.bincount(group_of, status == CASE) / np.bincount(group_of)
    strata = Strata.of(np.select([case_share == 1, case_share == 0], [0, 1], 2))
    if strata.sizes.min() == 1:  # a group alone in its stratum would never vary
        strata = Strata.single(len(case_share))
    return Spread(Multinomial(strata, n_resamples, seed), group_of)
