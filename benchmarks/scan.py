"""`wideboot assoc` against `plink1.9 --assoc mperm`, whole process against whole process.

PLINK's permutations count as many tables as the bootstrap does. The first run simulates the paper's
study (560 MB). `--shapes` adds inputs unlike it.
"""

import argparse
import statistics
import sys

from harness import WIDEBOOT, WORK, report, time_command, time_permutations

from inputs import study

from wideboot.sums.planes import VECTOR_UNITS

PAPER = "--cases 1963 --controls 2938 --variants 458376 --ld 0"
ENGINE_TARGETS = {"amx": 5, "vbmi": 5, "rows": 3.5, "avx512": 3.5, "avx2": 3.5}  # times PLINK
SHAPES = {  # options of `wideboot simulate`, and the number of replicates
    "rare variants": (
        "--cases 2500 --controls 2500 --variants 200000 --frequencies .001 .02",
        1000,
    ),
    "common variants": ("--cases 2500 --controls 2500 --variants 100000 --frequencies .4 .6", 1000),
    "10% missing": ("--cases 1963 --controls 2938 --variants 100000 --missing .1", 1000),
    "500 subjects, 2M variants": ("--cases 250 --controls 250 --variants 2000000", 1000),
    "50,000 subjects": ("--cases 5000 --controls 45000 --variants 20000", 1000),
    "linked variants": (PAPER.replace("--ld 0", "--ld .9"), 1024),
    "B = 77": (PAPER, 77),
    "B = 10,000": ("--cases 1963 --controls 2938 --variants 20000", 10_000),
}


def ours(prefix, threads, *options, kind="--bfile", **keywords):
    common = (kind, prefix, "--seed", 1, "--threads", threads, "--out", WORK / "scan")
    return time_command(*WIDEBOOT, "assoc", *common, *options, **keywords)


def simulation():
    made = time_command(*WIDEBOOT, "simulate", *PAPER.split(), "--out", WORK / "made", repeats=1)
    (WORK / "made.bed").unlink()
    report("simulating the paper's study", made.seconds, "s", at_most=60)


def paper_job(threads, n_rounds):
    """A shared machine's speed drifts, so each round times PLINK and then every variant of ours."""
    prefix, job = study(PAPER), ("-B", 1024)
    engines = [name for name, unit in VECTOR_UNITS.items() if unit.available]
    variants = {  # options, and the target
        f"paper's job, with page, {engines[0]} (default)": (job, ENGINE_TARGETS[engines[0]]),
        "paper's job, no page": ((*job, "--no-report"), 3),
        **{
            f"paper's job, with page, {name}": ((*job, "--engine", name), ENGINE_TARGETS.get(name))
            for name in engines[1:]
        },
        "--permutations 1024 (with -B 1)": (("-B", 1, "--no-report", "--permutations", 1024), 3),
        # With lists of one, ranks, loci and corrections have next to nothing to do.
        "paper's job, no page or hits": (
            (*job, "--no-report", "--top", 1, "--correct-top", 0),
            None,
        ),
    }
    for engine in engines:  # compile
        ours(prefix, threads, "--chr", 1, "--engine", engine, repeats=1)
    peers, runs = [], {name: [] for name in variants}
    for number in range(n_rounds):
        peers.append(time_permutations(prefix, threads, 1024).seconds)
        names = list(variants)
        for name in names[2 * number :] + names[: 2 * number]:  # none always follows PLINK
            runs[name].append(ours(prefix, threads, *variants[name][0], repeats=1))
    peer, seconds = statistics.median(peers), []
    for name, (_, target) in variants.items():
        ratios = [theirs / run.seconds for theirs, run in zip(peers, runs[name], strict=True)]
        seconds.append(statistics.median(run.seconds for run in runs[name]))
        note = f"{min(ratios):.1f}-{max(ratios):.1f}x; {seconds[-1]:.2f} s; PLINK {peer:.1f} s"
        report(name, statistics.median(ratios), "x", at_least=target, note=note)
    peak = max(run.megabytes for each in runs.values() for run in each)
    report("  peak memory", peak, "MB", at_most=1000)
    report("  size of the page", (WORK / "scan.html").stat().st_size / 1e6, "MB", at_most=3)
    allowed = round(0.15 * seconds[-1] + 2, 2)
    report("  added by hits, loci and page", seconds[0] - seconds[-1], "s", at_most=allowed)
    call = (
        "import time, wideboot; start = time.perf_counter(); "
        f"wideboot.assoc({str(prefix)!r}, n_resamples=1024, rng=1, threads={threads}); "
        "print(time.perf_counter() - start)"
    )
    seconds = float(time_command(sys.executable, "-c", call).output)
    report(
        "paper's job in Python, first call, not saved",
        peer / seconds,
        "x",
        note=f"{seconds:.2f} s",
    )


def other_shapes(threads):
    for name, (options, n_resamples) in SHAPES.items():
        prefix = study(options)
        measured = ours(prefix, threads, "-B", n_resamples, "--no-report")
        peer = time_permutations(prefix, threads, n_resamples).seconds
        note = f"{measured.seconds:.2f} s, {measured.megabytes:.0f} MB; PLINK {peer:.1f} s"
        report(f"{name}, no page", peer / measured.seconds, "x", note=note)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--shapes", action="store_true")
    arguments = parser.parse_args()
    simulation()
    paper_job(arguments.threads, arguments.rounds)
    if arguments.shapes:
        other_shapes(arguments.threads)
