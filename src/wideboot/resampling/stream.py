"""The random stream: counter-based, so any replicate can be drawn anywhere, in any order.

A stream is SplitMix64 (Steele, Lea and Flood 2014) started from a key that hashes the seed, a
purpose, the replicate and the stratum. It uses integers only, so every CPU draws the same values.
"""

import hashlib
import secrets
from numbers import Integral

import numpy as np

from wideboot.arrays import Floats
from wideboot.errors import check_count
from wideboot.jit import helper, kernel

STREAM_VERSION = 1  # rises whenever a seed would give other replicates

type Rng = int | np.random.Generator | np.random.SeedSequence | None
type State = np.uint64

_STEP = np.uint64(0x9E3779B97F4A7C15)
_LOW_HALF = np.uint64(0xFFFFFFFF)


def seed_from(rng: Rng) -> int:
    """The seed to record for `rng`. An integer is its own seed, as on the command line."""
    if rng is None:
        return secrets.randbits(32)
    if isinstance(rng, Integral | float | str):
        check_count("the seed", rng, least=0)
        return int(rng)
    return int(np.random.default_rng(rng).integers(1 << 53))


def root_key(seed: int, purpose: str) -> State:
    """The key of all streams with one purpose: a scale, tie-breaking, a nested draw."""
    digest = hashlib.blake2b(f"{seed}:{purpose}".encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


@helper
def _scramble(word: State) -> State:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@helper
def start(root: State, replicate: int, stratum: int) -> State:
    """The first state of one stream."""
    key = _scramble(root + np.uint64(replicate + 1) * _STEP)
    return _scramble(key + np.uint64(stratum + 1) * _STEP)


@helper
def next_word(state: State) -> tuple[State, State]:
    """The next state, and 64 random bits."""
    state += _STEP
    return state, _scramble(state)


@helper
def next_below(state: State, bound: int) -> tuple[State, State]:
    """The next state, and an exactly uniform integer below `bound` <= 2**32 (Lemire 2019)."""
    limit = np.uint64(bound)
    while True:
        state, word = next_word(state)
        product = (word >> np.uint64(32)) * limit
        low = product & _LOW_HALF
        if low >= limit or low >= np.uint64(1 << 32) % limit:
            return state, product >> np.uint64(32)


@helper
def next_uniform(state: State) -> tuple[State, float]:
    """The next state, and a float strictly between 0 and 1."""
    state, word = next_word(state)
    return state, (np.int64(word >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel
def _fill_uniforms(root: State, first: int, out: Floats) -> None:
    for row in range(out.shape[0]):
        state = start(root, first + row, 0)
        for column in range(out.shape[1]):
            state, out[row, column] = next_uniform(state)


def uniforms(seed: int, purpose: str, replicates: range, size: int) -> Floats:
    """`size` uniform floats for each replicate, as rows."""
    out = np.empty((len(replicates), size))
    _fill_uniforms(root_key(seed, purpose), replicates.start, out)
    return out
