"""Every command on a small public data set, with default options: whole processes on two threads.

Here start-up, reading and writing are most of the time. `small.py anova` times only that command.
"""

import sys
import tempfile

from harness import DATA, WIDEBOOT, WORK, report, time_command

STUDY, EXPRESSION = ("--bfile", DATA / "genotypes" / "for_exercise"), DATA / "expression"
GOLUB, CLASSES = EXPRESSION / "golub.csv", EXPRESSION / "golub_classes.csv"
EXAMPLES = {
    "assoc": ("assoc", *STUDY),
    "assoc --within": ("assoc", *STUDY, "--within", f"{STUDY[1]}.covar"),
    "assoc --covar": ("assoc", *STUDY, "--covar", f"{STUDY[1]}.covar"),
    "bonb fit": ("bonb", "fit", *STUDY),
    "hclust": ("hclust", EXPRESSION / "lung.csv"),
    "phylo": ("phylo", DATA / "alignments" / "woodmouse.fasta"),
    "stability": ("stability", GOLUB),
    "subset": (
        *("subset", GOLUB, "--groups", CLASSES, "--baseline", "ALL"),
        *("--min-abs-mean", 1, "-k", 3),
    ),
    "anova": (
        *("anova", EXPRESSION / "kidney.csv", "--design", EXPRESSION / "kidney_design.csv"),
        *("--terms", "array", "dye", "variety", "--contrast", "variety", "--baseline", 0),
    ),
}


def seconds(name, *more, **keywords):
    shared = ("--seed", 1, "--threads", 2, "--out", WORK / "small")
    return time_command(*WIDEBOOT, *EXAMPLES[name], *shared, *more, **keywords).seconds


def main(words):
    report("--help", time_command(*WIDEBOOT, "--help").seconds, "s", at_most=0.3)
    for name in EXAMPLES:
        if not words or any(word in name for word in words):
            seconds(name, repeats=1)  # compile
            report(f"{name}, no page", seconds(name, "--no-report"), "s", at_most=1.5)
            report(f"{name}, with page", seconds(name), "s", at_most=3)
    if not words:
        with tempfile.TemporaryDirectory() as empty:
            cold = seconds("assoc", "--no-report", repeats=1, env={"NUMBA_CACHE_DIR": empty})
        report("assoc, first run", cold, "s", at_most=15)


if __name__ == "__main__":
    main(sys.argv[1:])
