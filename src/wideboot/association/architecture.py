"""The number of susceptibility variants behind a scan's independent hits."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from wideboot.association.clumping import Clumping, clump
from wideboot.association.leaders import ranking
from wideboot.association.model import Model
from wideboot.association.scan import Scan
from wideboot.association.susceptibility import MIN_HITS, susceptibility_variants
from wideboot.errors import InputError, check_fraction

# One hit per megabase: a satellite of a strong signal would count as a weak signal of its own.
_INDEPENDENT = Clumping(kb=1000, r2=0)


@dataclass(frozen=True)
class Architecture:
    heritability: float
    prevalence: float | None

    @classmethod
    def of(cls, heritability: float | None, prevalence: float | None) -> Architecture | None:
        if prevalence is not None:
            check_fraction("prevalence", prevalence)
        if heritability is None and prevalence is None:
            return None
        if heritability is None:
            raise InputError("--prevalence needs --heritability")
        if heritability != 1:
            check_fraction("heritability", heritability)
        return cls(heritability, prevalence)

    def check(self, model: Model) -> None:
        if model.degrees != 1:
            raise InputError(
                f"--heritability needs a test with one degree of freedom, not {model.name}"
            )
        if (self.prevalence is None) == (model.study.trait is None):
            raise InputError("--heritability needs --prevalence for a disease, and only then")

    def estimate(
        self, scan: Scan, critical_score: float, level: float, seed: int
    ) -> dict[str, Any]:
        """Too few hits are reported, not raised: the scan itself is still worth having."""
        score, subjects = scan.observed.score, scan.study.record["subjects"]
        hits = ranking(score, max(1, int((score >= critical_score).sum())))
        leads = hits[np.unique(clump(scan.study, hits, _INDEPENDENT), True)[1]]
        z = np.sqrt(score[leads][score[leads] >= critical_score])
        if len(z) < MIN_HITS:
            return {"susceptibility": {"n_hits": len(z), "estimate": None}}
        found = susceptibility_variants(
            z,
            float(np.sqrt(critical_score)),
            n=subjects["analysed"],
            heritability=self.heritability,
            case_fraction=subjects["cases"] / subjects["analysed"] if self.prevalence else None,
            prevalence=self.prevalence,
            confidence_level=level,
            rng=seed,
        )
        return {"susceptibility": asdict(found)}
