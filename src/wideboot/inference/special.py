"""Special functions for use inside kernels."""

import math
from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import get_cython_function_address

from wideboot.jit import fused, helper


def _from_scipy(name: str) -> types.ExternalFunction:
    """Bound by symbol, because Numba cannot cache a kernel that holds an address."""
    address = get_cython_function_address("scipy.special.cython_special", name)
    llvmlite.binding.add_symbol(f"wideboot_{name}", address)
    return types.ExternalFunction(f"wideboot_{name}", types.float64(types.float64, types.intc))


_ndtri = _from_scipy("ndtri")
_log_ndtr = _from_scipy("__pyx_fuse_1log_ndtr")

_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ATANH_SERIES = tuple(2 / power for power in range(17, 0, -2))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_LOG_TWO_ERROR = 2.3190468138462996e-17  # what the nearest double lacks
_SINGLE_ROOT_HALF_BITS = np.float32(math.sqrt(0.5)).view(np.int32)
_SINGLE_SERIES = tuple(map(np.float32, _ATANH_SERIES[-5:]))


@helper
def normal_cdf(z: float) -> float:
    return 0.5 * math.erfc(-z / math.sqrt(2.0))


@helper
def normal_log_cdf(z: float) -> float:
    return _log_ndtr(z, np.intc(0))


@helper
def normal_quantile(probability: float) -> float:
    return _ndtri(probability, np.intc(0))


@fused
def vector_expit(x: float) -> float:
    """1 / (1 + exp(-x)), in a form whose loops vectorise."""
    power = max(-700.0, min(-x, 700.0))
    halvings = np.floor(power * (1 / math.log(2.0)) + 0.5)
    rest, series = power - halvings * math.log(2.0) - halvings * _LOG_TWO_ERROR, 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    scale = np.int64(np.int32(halvings) + 1023 << 52).view(np.float64)
    return float(1 / (1 + series * scale))


@helper
def vector_log(x: Any) -> Any:
    """The logarithm of a positive, finite `x`, to its own precision. Loops over `math.log` do not
    vectorise."""
    if isinstance(x, np.float32):
        return _single_log(x)
    return _double_log(x)


@fused
def _double_log(x: float) -> float:
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    return float(np.int32(exponent) * math.log(2.0) + ratio * series)


@fused
def _single_log(x: np.float32) -> np.float32:
    bits, one = np.float32(x).view(np.int32), np.float32(1)
    exponent = np.int32(np.int32(bits - _SINGLE_ROOT_HALF_BITS) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    ratio = (mantissa - one) / (mantissa + one)
    series = _SINGLE_SERIES[0]
    for coefficient in _SINGLE_SERIES[1:]:
        series = series * (ratio * ratio) + coefficient
    return np.float32(exponent) * np.float32(math.log(2.0)) + ratio * series
