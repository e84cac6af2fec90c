"""The arguments of `assoc`, checked before any long work."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from wideboot.association.adjustment import AdjustFor
from wideboot.association.architecture import Architecture
from wideboot.association.clumping import Clumping
from wideboot.association.curse.correction import FROM_REPLICATES, Correction
from wideboot.association.loading import open_genotypes
from wideboot.association.scan import Scan
from wideboot.association.schemes import Resampling
from wideboot.association.selection import Part, Selection
from wideboot.association.setup import described, prepare, selection_from
from wideboot.errors import InputError, check_count
from wideboot.execution import Runtime
from wideboot.execution.ledger import Ledger
from wideboot.files import paths_among
from wideboot.formats.genotypes import Genotypes
from wideboot.inference.intervals import BCA, IntervalRule
from wideboot.resampling import seed_from
from wideboot.resampling.schemes import MAX_RESAMPLES

RESOURCES = ("engine", "threads", "memory", "progress", "executor", "checkpoint")


@dataclass(frozen=True, eq=False)
class Plan:
    arguments: Mapping[str, Any]  # with the seed that is used
    resampling: Resampling
    rule: IntervalRule
    clumping: Clumping
    curse: Correction
    architecture: Architecture | None
    selection: Selection
    adjust_for: AdjustFor
    runtime: Runtime

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Plan:
        """From every keyword of `assoc`."""
        given = SimpleNamespace(**arguments)
        seed, level = seed_from(given.rng), given.confidence_level
        return cls(
            {**arguments, "rng": seed},
            Resampling(
                given.scheme, given.n_resamples, seed, given.m, given.groups, given.replicates
            ),
            IntervalRule.of(given.method, level),
            Clumping(given.clump_kb, given.clump_r2),
            Correction(
                *(given.correction, given.threshold, given.correct_top),
                *(level, given.power, given.replication_alpha),
            ),
            Architecture.of(given.heritability, given.prevalence),
            selection_from(given.selection),
            AdjustFor(given.within, given.covar, given.covar_name, given.offset),
            Runtime.of(given.threads, given.memory, given.progress, given.executor),
        )

    def __post_init__(self) -> None:
        scheme = self.resampling.scheme
        check_count("permutations", self.permutations, least=0, most=MAX_RESAMPLES)
        if self.arguments["top"] not in (None, "all"):
            check_count("top", self.arguments["top"])
        if self.rule.method == BCA and scheme in ("groups", "m-out-of-n"):
            raise InputError(f"BCa intervals assume full-sized samples of subjects, not {scheme}")
        if self.curse.method in FROM_REPLICATES and scheme == "m-out-of-n":
            raise InputError("BR-squared needs full-sized replicates, not m-out-of-n")
        if self.permutations and scheme == "groups":
            raise InputError("permuting labels is not valid for subjects that come in groups")

    @property
    def permutations(self) -> int:
        return self.arguments["permutations"]

    def top(self, n_variants: int) -> int | None:
        """The length of the lists, if the user chose one."""
        return n_variants if self.arguments["top"] == "all" else self.arguments["top"]

    @cached_property
    def genotypes(self) -> Genotypes:
        return open_genotypes(self.arguments["genotypes"], self.arguments["variants"])

    @property
    def files(self) -> tuple[Path, ...]:
        """Every input."""
        others = paths_among(self.resampling.groups, self.resampling.given)
        return (*self.genotypes.files, *self.selection.files, *self.adjust_for.files, *others)

    @property
    def options(self) -> dict[str, Any]:
        """For the record of the run."""
        unrecorded = {"labels", "variants", "selection", *RESOURCES} - {"engine"}
        flat = {**self.arguments, **self.arguments["selection"]}
        options = {name: described(value) for name, value in flat.items() if name not in unrecorded}
        scheme = self.resampling.scheme if self.resampling.given is None else None
        return options | {"method": options["method"].lower(), "scheme": scheme}

    def scan(self, ledger: Ledger, part: Part | None = None) -> Scan:
        scan = prepare(
            *(self.genotypes, self.arguments["labels"], None, self.selection),
            *(self.arguments["test"], self.resampling, self.arguments["engine"]),
            replace(self.runtime, ledger=ledger),
            adjust_for=self.adjust_for,
            saddlepoint=self.arguments["saddlepoint"],
            part=part,
            n_permutations=self.permutations,
            top=self.top(len(self.genotypes.variants)) or 0,
        )
        if self.architecture:
            self.architecture.check(scan.model)
        return scan
