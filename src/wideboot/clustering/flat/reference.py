"""Stable is not real: the same analysis of data that have no clusters, and the choice of k.

A reference is a Gaussian sample conditioned to have exactly the data's means and covariance. If the
items are one Gaussian cloud, the data and the references are exchangeable, so the test below has
its stated level whatever the clusterer. A fresh sample from the estimated covariance would not do:
in wide data its leading axes are longer than the data's, and it looks more clustered. For the same
reason, data with gaps are completed first: the covariance must match exactly, not roughly.

A skewed, flat or heavy-tailed cloud beats Gaussian references too. So the data must also have
deeper valleys than flat references, which are uniform along the principal axes: of all clouds with
one peak, a flat one comes nearest to having two.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wideboot.arrays import Floats
from wideboot.clustering.flat.recurrence import Reclustering
from wideboot.execution import Runtime
from wideboot.resampling.draws import normals
from wideboot.resampling.stream import uniforms

DEFAULT_REFERENCES = 19  # the fewest that give a test at 5%
LEVEL = 0.05
_NEAR_BEST = 0.02  # of mean Jaccard
_LEAST_FLAT = 39  # each is clustered only once, and with fewer the verdict hangs on the seed
_MOST_LOSS, _MOST_GAIN = 0.5, 1.0  # in SDs; chosen by simulation


@dataclass(frozen=True)
class GaussianTest:
    """Arrays are `[reference, k]`."""

    separation: Floats
    jaccard: Floats
    pac: Floats
    p_value: float


@dataclass(frozen=True)
class FlatTest:
    own_valley: Floats  # the data's, for each k
    valley: Floats  # [reference, k]
    p_value: float


@dataclass(frozen=True)
class Verdict:
    gaussian: GaussianTest
    flat: FlatTest

    @property
    def p_value(self) -> float:
        """Clusters must pass both tests."""
        return max(self.gaussian.p_value, self.flat.p_value)

    def recommended_k(self, ks: Sequence[int], jaccard: Floats) -> int:
        """1 unless the data beat the references; otherwise the finest of the most stable splits."""
        if self.p_value > LEVEL:
            return 1
        if np.isnan(jaccard).all():
            return ks[0]
        return ks[np.flatnonzero(jaccard >= np.nanmax(jaccard) - _NEAR_BEST)[-1]]


def clouds(values: Floats, n_references: int, seed: int, *, flat: bool = False) -> Iterator[Floats]:
    """References for `values[feature, item]`, none of which is missing."""
    n_items, means = values.shape[1], values.mean(axis=1, keepdims=True)
    axes, lengths, _ = np.linalg.svd(values - means, full_matrices=False)
    loadings = (axes * lengths)[:, : n_items - 1]
    draw, purpose = (uniforms, "flat reference") if flat else (normals, "reference")
    for number in range(n_references):
        scores = draw(seed, f"{purpose} {number}", range(n_items), loadings.shape[1])
        frame, triangle = np.linalg.qr(scores - scores.mean(axis=0))
        frame *= np.sign(triangle.diagonal())  # without this, the rotation is not uniform
        yield means + loadings @ frame.T


def against_gaussians(
    own: Reclustering,
    analysis_of: Callable[[Floats], Reclustering],
    values: Floats,
    n_references: int,
    runtime: Runtime,
) -> GaussianTest:
    """Do the data split better than Gaussian clouds?"""
    rows = []
    for number, cloud in enumerate(clouds(values, n_references, own.seed), 1):
        analysis = analysis_of(cloud)
        tally = analysis.tally(runtime, f"Reference {number}/{n_references}")
        rows.append((analysis.separation(), tally.mean_jaccard, tally.pac))
    separation, jaccard, pac = np.array(rows).swapaxes(0, 1)
    scores = _standardised(np.vstack([own.separation(), separation]))
    return GaussianTest(separation, jaccard, pac, _rank(scores))


def against_flats(
    own: Reclustering,
    analysis_of: Callable[[Floats], Reclustering],
    values: Floats,
    n_references: int,
    more_ks: Sequence[int],
    runtime: Runtime,
) -> FlatTest:
    """Do the data have deeper valleys than flat clouds, at their own ks or at `more_ks`?"""
    ks, total = sorted({*own.ks, *more_ks}), flat_count(n_references)

    def measure(analysis: Reclustering) -> tuple[Floats, Floats]:
        analysis = replace(analysis, ks=ks, method=own.method.hasty())
        return analysis.separation(), analysis.valley()

    flats = clouds(values, total, own.seed, flat=True)
    rows = runtime.map(
        lambda cloud: measure(analysis_of(cloud)), flats, total=total, label="Flat references"
    )
    separation, valley = np.array([measure(own), *rows]).swapaxes(0, 1)
    # A valley among few items is noisy, so its score moves towards that of separation. It moves
    # only so far, because a long tail gives any amount of separation without a valley.
    depths = _standardised(valley)
    scores = np.clip(_standardised(separation), depths - _MOST_LOSS, depths + _MOST_GAIN)
    asked = valley[:, np.isin(ks, own.ks)]
    return FlatTest(asked[0], asked[1:], _rank(scores))


def flat_count(n_references: int) -> int:
    return max(n_references, _LEAST_FLAT)


def _standardised(measures: Floats) -> Floats:
    """Of `[data set, k]`. The data are treated like any reference, so that ranks are fair."""
    spread = measures.std(axis=0)
    return (measures - measures.mean(axis=0)) / np.where(spread > 1e-9, spread, np.inf)


def _rank(scores: Floats) -> float:
    """Of the first data set's most unusual k, among every data set's most unusual k."""
    peaks = scores.max(axis=1)
    return float(np.mean(peaks >= peaks[0]))
