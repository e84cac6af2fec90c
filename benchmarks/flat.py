"""`stability` against fpc's `clusterboot` and ConsensusClusterPlus; `subset` at full size.

    python benchmarks/flat.py            the ratios, and the two large jobs
    python benchmarks/flat.py --smoke    a few replicates of each, to see that it runs

Ratios compare warm library calls on data in memory, on one thread, without the null references.
R runs fewer replicates than wideboot does, so each ratio is of the time per replicate. The large
jobs are whole processes.
"""

import argparse
import sys

import harness

import numpy as np

import wideboot
from wideboot.formats.matrix import read_matrix

N_STARTS = 10
CLUSTERBOOT = {  # each method's arguments, and the target
    "hclust": ('hclustCBI, k = 3, method = "average", scaling = FALSE', 20),
    "pam": ("claraCBI, k = 3, usepam = TRUE", 5),
    "kmeans": (f"kmeansCBI, krange = 3, runs = {N_STARTS}", 5),
}
SUBSET = """
import numpy as np, wideboot
x = np.random.default_rng(0).normal(size=(100, 50_000))
x[:, :500] += 2
found = wideboot.subset(x, min_abs_mean=1, k=3, n_resamples={n_resamples}, rng=1, threads=1)
assert found.overall["selected"] == 500
"""
MANY_ITEMS = """
import numpy as np, wideboot
x = np.random.default_rng(0).normal(size=(100_000, 10)) + 4 * np.eye(10)[np.arange(100_000) % 5]
wideboot.stability(x, cluster="rows", k=5, n_resamples={n_resamples}, references=0, threads=1)
"""


def compare(name, points, options, call, n_ours, n_theirs, target):
    """`call` is R's, with `x` for the points and `B` for the number of replicates."""
    path = harness.WORK / "flat_points.txt"
    np.savetxt(path, points)
    shared = {"cluster": "rows", "n_resamples": n_ours, "references": 0, "rng": 1, "threads": 1}
    ours = harness.time_call(lambda: wideboot.stability(points, **options, **shared), 9)
    setup = (
        "library(fpc); library(ConsensusClusterPlus); pdf(NULL); "
        f'x <- as.matrix(read.table("{path}")); rownames(x) <- seq_len(nrow(x)); '
        f"B <- 2; invisible({call}); B <- {n_theirs}"
    )
    ratio = (harness.time_r(setup, call) / n_theirs) / (ours / n_ours)
    note = f"{1e6 * ours / n_ours:,.0f} us a replicate; R ran {n_theirs:,}, wideboot {n_ours:,}"
    harness.report(name, ratio, "x", at_least=target, note=note)


def against_r(name, points, n_ours, n_theirs):
    for method, (arguments, target) in CLUSTERBOOT.items():
        options = {"method": method, "k": 3, "distance": "euclidean", "n_starts": N_STARTS}
        call = f"clusterboot(x, B = B, count = FALSE, clustermethod = {arguments})"
        compare(f"{method} / clusterboot, {name}", points, options, call, n_ours, n_theirs, target)
    options = {"method": "hclust", "k": range(2, 7), "subsample": 0.8}
    call = "ConsensusClusterPlus(t(x), maxK = 6, reps = B)"
    compare(f"ConsensusClusterPlus, {name}", points, options, call, n_ours, 5 * n_theirs, 20)


def in_a_process(script, n_resamples):
    run = (sys.executable, "-c")
    harness.time_command(*run, script.format(n_resamples=1), repeats=1)  # compiles the kernels
    return harness.time_command(*run, script.format(n_resamples=n_resamples), repeats=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--smoke", action="store_true")
    n_ours, n_theirs = (5, 2) if parser.parse_args().smoke else (1000, 60)

    golub = read_matrix(harness.DATA / "expression" / "golub.csv").values
    against_r("38 Golub samples", golub.T, n_ours, n_theirs)
    against_r("500 Golub genes", golub[np.argsort(-golub.var(axis=1))[:500]], n_ours, n_theirs)
    run = in_a_process(SUBSET, n_ours)
    harness.report(f"subset, 50,000 x 100, B = {n_ours:,}", run.seconds, "s", at_most=10)
    harness.report("  its peak memory", run.megabytes, "MB", at_most=1000)
    run = in_a_process(MANY_ITEMS, n_theirs)
    harness.report(f"k-means of 100,000 items, B = {n_theirs:,}", run.seconds, "s")
    harness.report("  its peak memory", run.megabytes, "MB", at_most=1000)


if __name__ == "__main__":
    main()
