"""Loading a study: PLINK's filters in PLINK's order, and the counts of what remains."""

import os
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from wideboot.arrays import Flags, Integers
from wideboot.association import filters, ploidy
from wideboot.association.adjustment import AdjustFor
from wideboot.association.footprint import Extent, Footprint
from wideboot.association.in_memory import from_matrix
from wideboot.association.labels import Phenotype, read_phenotype
from wideboot.association.selection import (
    EmptyPartError,
    Part,
    Selection,
    Sieve,
    choose_subjects,
    choose_variants,
)
from wideboot.association.study import Study, blocks_of, reading_size
from wideboot.association.sweep import Sweep
from wideboot.errors import InputError, check_fraction
from wideboot.execution import Runtime
from wideboot.files import NamedFiles
from wideboot.formats.chromosomes import Inheritance, Karyotype
from wideboot.formats.genotypes import Genotypes
from wideboot.formats.phenotypes import CASE, CONTROL, UNKNOWN
from wideboot.formats.sources import open_files

REGRESSION_MAC = 20  # by default; score tests of rarer alleles are not to be trusted


def open_genotypes(source: Any, variants: Any = None) -> Genotypes:
    if isinstance(source, Genotypes):
        return source
    paths = source if isinstance(source, list | tuple) and source else [source]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        return from_matrix(source, variants)
    if variants is not None:
        raise InputError("variants describes a matrix; files describe their own variants")
    return open_files(paths, source.kind if isinstance(source, NamedFiles) else None)


def load_study(
    genotypes: Genotypes,
    labels: Any,
    selection: Selection,
    counts_haploids: bool,
    runtime: Runtime,
    *,
    adjust_for: AdjustFor | None = None,
    is_quantitative: bool | None = False,
    is_regression: bool | None = False,
    part: Part | None = None,
    extent: Extent | None = None,
) -> Study:
    """Where `is_quantitative` or `is_regression` is None, the inputs decide.

    A study too large for that `extent` is refused before any genotype is read.
    """
    subjects, chromosome = genotypes.subjects, genotypes.variants["chromosome"]
    phenotype = read_phenotype(
        subjects, labels, selection.pheno, selection.pheno_name, selection.case, is_quantitative
    )
    names = chromosome.unique().to_list()
    autosomes = genotypes.autosomes if selection.chr_set is None else selection.chr_set
    karyotype = Karyotype.of(names, autosomes)
    kinds = [int(karyotype.inheritance(name)) for name in names]
    inheritance = chromosome.replace_strict(names, kinds, return_dtype=pl.UInt8).to_numpy()
    variants = choose_variants(genotypes, selection, karyotype, names)
    adjustment = (adjust_for or AdjustFor()).read(
        subjects, lambda: set(map(karyotype.key, chromosome.filter(variants.kept).unique()))
    )
    if is_regression is None:
        is_regression = phenotype.trait is not None or adjustment.needs_regression
        is_regression |= genotypes.has_dosages
    elif not is_regression and adjustment.needs_regression:
        raise InputError("covariates and offsets need the logistic or the linear test")
    elif not is_regression and genotypes.has_dosages:
        raise InputError(f"{genotypes.files[0]}: has dosages, but this test needs hard calls")
    limits = _thresholds(selection, genotypes, is_regression)

    n_wanted = -(-int(variants.kept.sum()) // (part.of if part else 1))
    n_kinds = len(np.flatnonzero(np.bincount(inheritance[variants.kept])))
    Footprint(genotypes, n_wanted, n_kinds, is_regression, extent or Extent()).reserve(runtime)

    people = choose_subjects(subjects, selection)
    if selection.mind is not None:
        rows = np.flatnonzero(variants.kept)
        people.drop(_fail_mind(genotypes, rows, inheritance, selection.mind, runtime), "by --mind")
    genotyped = people.kept
    _count_classes(phenotype, people)
    people.drop(phenotype.status == UNKNOWN, "without a phenotype")
    for lacking, reason in adjustment.lacking():
        people.drop(lacking, reason)
    sizes, status = (
        _count_classes(phenotype, people),
        np.where(people.kept, phenotype.status, UNKNOWN),
    )
    if not counts_haploids:
        variants.drop(inheritance >= Inheritance.Y, "on Y or MT, which this test does not use")

    if (limits.hwe or limits.maf or limits.mac) and not subjects.founder[genotyped].any():
        raise InputError(
            f"{subjects.source}: frequency filters count founders, but all have parents"
        )

    censuses = {}
    for kind in np.flatnonzero(np.bincount(inheritance[variants.kept])).tolist():
        groups = ploidy.groups(kind, status, subjects.male, counts_haploids)
        is_control = genotyped & ((phenotype.status == CONTROL) | (phenotype.trait is not None))
        censuses[kind] = filters.Census(subjects, genotyped, is_control, groups, kind)
    if part:
        variants.drop(~part.share_of(variants.kept), "in other parts")
    wanted, reasons = np.flatnonzero(variants.kept), np.zeros(len(inheritance), np.uint8)
    calls, reasons[wanted] = _count_calls(genotypes, wanted, inheritance, censuses, limits, runtime)
    if part and reasons[wanted].all():
        raise EmptyPartError
    for index, reason in enumerate(filters.REASONS[1:], 1):
        if reason == filters.TOO_RARE and limits.mac != selection.mac:
            reason = f"with a minor allele count below {REGRESSION_MAC} (--mac changes this)"
        variants.drop(reasons == index, reason)

    rows, skipped = np.flatnonzero(variants.kept), dict(genotypes.skipped)
    strata = adjustment.strata
    with_parents = int((people.kept & ~subjects.founder).sum())
    record = {
        "subjects": people.record | sizes | {"with_parents": with_parents},
        "phenotype": phenotype.record,
        "covariates": list(adjustment.covariates),
        "strata": None if strata is None else len(np.unique(strata[people.kept])),
        "variants": {
            "read": len(inheritance) + sum(skipped.values()),
            "dropped": skipped | variants.dropped,
            "analysed": len(rows),
        },
        "effect_allele": genotypes.effect_allele,
        "dosages": genotypes.has_dosages,
        "notes": dict(genotypes.notes),
    }
    return Study(
        genotypes=genotypes,
        karyotype=karyotype,
        counts_haploids=counts_haploids,
        is_regression=is_regression,
        status=status,
        trait=phenotype.trait,
        adjustment=adjustment,
        rows=rows,
        inheritance=inheritance[rows],
        calls=calls if len(rows) == len(calls) else calls[variants.kept[wanted]],
        record=record,
    )


def _thresholds(chosen: Selection, genotypes: Genotypes, is_regression: bool) -> filters.Thresholds:
    if chosen.min_info is not None and not genotypes.has_dosages:
        raise InputError("--min-info needs dosages, but every call here is a hard call")
    mac = REGRESSION_MAC if is_regression and chosen.mac is None else chosen.mac
    return filters.Thresholds(chosen.geno, chosen.hwe, chosen.maf, mac, chosen.min_info)


def _count_calls(
    genotypes: Genotypes,
    rows: Integers,
    inheritance: Integers,
    censuses: dict[int, filters.Census],
    limits: filters.Thresholds,
    runtime: Runtime,
) -> tuple[Integers, Integers]:
    """The calls of these rows, and why each fails the filters."""

    def take(variants: Integers) -> tuple[Integers, Integers]:
        own = rows[variants]
        dosages = genotypes.read_dosages(own) if genotypes.has_dosages else None
        return censuses[inheritance[own[0]]].take(genotypes.read(own), dosages, limits)

    narrow = np.min_scalar_type(len(genotypes.subjects))
    calls = np.empty((len(rows), ploidy.N_GROUPS, 4), narrow, order="F")  # tests go by column
    reasons = np.empty(len(rows), np.uint8)
    blocks = partial(blocks_of, inheritance=inheritance[rows], size=reading_size(genotypes))
    Sweep(runtime, "calls", rows, calls, reasons).run(take, blocks, "Reading")
    return calls, reasons


def _fail_mind(
    genotypes: Genotypes, rows: Integers, inheritance: Integers, rate: float, runtime: Runtime
) -> Flags:
    check_fraction("mind", rate, inclusive=True)
    male = genotypes.subjects.male

    def count(variants: Integers) -> tuple[Integers]:
        has_chromosome = ploidy.copies(inheritance[rows[variants[0]]], male) > 0
        missing = filters.missing_per_subject(genotypes.read(rows[variants]))[: len(male)]
        return (np.array([missing * has_chromosome, len(variants) * has_chromosome]),)

    counts = np.zeros((2, len(male)), np.int64)
    blocks = partial(blocks_of, inheritance=inheritance[rows], size=reading_size(genotypes))
    Sweep(runtime, "missing", rows, overall=(counts, np.add)).run(count, blocks, "Missing calls")
    return filters.exceeds(counts[0], counts[1], rate)


def _count_classes(phenotype: Phenotype, people: Sieve) -> dict[str, int]:
    status, source = phenotype.status[people.kept], phenotype.record["source"]
    after = f" after dropping {people.reasons}" if people.dropped else ""
    if (phenotype.status == UNKNOWN).all():
        raise InputError(f"{source}: no subject has a phenotype; give them with --pheno")
    if phenotype.trait is not None:
        if len(np.unique(phenotype.trait[people.kept][status != UNKNOWN])) < 2:
            raise InputError(f"{source}: the phenotype does not vary{after}")
        return {}
    sizes = {"cases": int((status == CASE).sum()), "controls": int((status == CONTROL).sum())}
    for name, size in sizes.items():
        if not size:
            raise InputError(
                f"{source}: no {name}{after} ({phenotype.record['coding']}): found "
                f"{sizes['cases']:,} cases and {sizes['controls']:,} controls"
            )
    return sizes
