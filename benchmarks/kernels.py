"""Each counting kernel that this CPU runs, alone and on one thread: billions of cells a second.

The planes are those of one block of the paper's controls. Kernels take turns, since a shared
machine's speed drifts.
"""

import statistics
from functools import partial

from harness import report, time_call

# isort: split
import numpy as np

from wideboot.sums.layout import Weights
from wideboot.sums.planes import VECTOR_UNITS, pack_planes, sum_planes

N_PLANES, N_SUBJECTS, N_REPLICATES, N_ROUNDS = 2304, 2938, 1024, 15

rng = np.random.default_rng(1)
weights = Weights.of(rng.poisson(1, (N_REPLICATES, N_SUBJECTS)).astype(np.uint8))
calls = {}
for name, unit in VECTOR_UNITS.items():
    if unit.available:
        density = 0.4 if unit.sum_dense else 0.05
        members = rng.random((N_PLANES, N_SUBJECTS)) < density
        call = partial(sum_planes, pack_planes(members), weights, unit, sizes=members.sum(axis=1))
        calls[f"{name}, {density:.0%} of bits set"] = partial(call, out=call())
rounds = [[time_call(call, 1) for call in calls.values()] for _ in range(N_ROUNDS)]
for name, seconds in zip(calls, zip(*rounds, strict=True), strict=True):
    report(name, N_PLANES * N_SUBJECTS * N_REPLICATES / statistics.median(seconds) / 1e9, "G/s")
