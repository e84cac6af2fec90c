"""How many observations make all p estimates accurate at once."""

import math

from wideboot.errors import InputError, check_count, check_fraction


def bernstein_sample_size(
    n_variables: int,
    *,
    tolerance: float,
    bound: float,
    variance: float,
    confidence_level: float = 0.95,
    covariances: bool = False,
) -> int:
    """The n at which Bernstein's inequality puts every mean within `tolerance` of the truth.

    Parameters
    ----------
    bound
        No value lies further than this from its variable's mean.
    variance
        No variable's variance exceeds this.
    covariances
        Bound every covariance instead. `variance` is then that of the products.
    """
    check_count("n_variables", n_variables)
    check_fraction("confidence_level", confidence_level)
    if not (0 < tolerance < math.inf and 0 <= bound < math.inf and 0 <= variance < math.inf):
        raise InputError("tolerance must be above 0, and bound and variance at least 0")
    power = 2 if covariances else 1
    union = math.log(2 * n_variables**power / (1 - confidence_level))
    size = 2 * (variance / tolerance + bound**power / 3) * union / tolerance
    if size == math.inf:
        raise InputError(f"no sample size reaches a tolerance of {tolerance:g}")
    return max(1, math.ceil(size))
