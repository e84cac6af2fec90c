"""The steps from a study to a supported tree, which `hclust` and `phylo` both take."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice
from operator import add

import numpy as np
import polars as pl

from wideboot.arrays import Flags, Floats
from wideboot.clustering.trees import two_level
from wideboot.clustering.trees.clades import Clades
from wideboot.clustering.trees.consensus import majority_tree
from wideboot.clustering.trees.growing import Grower
from wideboot.clustering.trees.nested import nested_columns
from wideboot.clustering.trees.request import Request
from wideboot.clustering.trees.result import SupportedTree, labelled
from wideboot.clustering.trees.study import Study
from wideboot.clustering.trees.tables import cluster_table, pair_table, scale_table
from wideboot.clustering.trees.tally import Survey, Tally
from wideboot.clustering.trees.tree import Forest
from wideboot.errors import InputError, some_of
from wideboot.execution import Runtime
from wideboot.resampling import Replicates, restored_to_input, seed_from
from wideboot.results import Run

MAX_PAIRED_ITEMS = 5000
_BYTES_PER_MEMBER, _BYTES_PER_PAIR, _BYTES_PER_KEPT_LEAF = 48, 120, 64
_TREES_AT_A_TIME = 32  # read from a file


def assess[R: SupportedTree](kind: type[R], study: Study, request: Request) -> R:
    seed, names, full_size = seed_from(request.rng), study.names.all, len(study.observations)
    runtime = Runtime.of(request.threads, request.memory, request.progress, request.executor)
    named = [study.named_set(clade) for clade in request.clades]
    sets = study.replicate_sets(request, seed)
    n_resamples = sets[full_size].n_resamples if sets else 0
    _check(request, len(names), len(sets))
    kept_bytes = _kept_bytes(request, len(names), n_resamples)
    grower = study.builder and Grower.within(runtime, study.builder, seed, kept_bytes)

    tree, heights, linkage = study.tree_to_score(request)
    clades = Clades.of(tree, study.rooted, named)
    runtime.require(_BYTES_PER_MEMBER * int(clades.sizes.sum()), "the table of members")
    chosen = list(dict.fromkeys(clades.index(members) for members in named))
    survey = Survey(clades, True, request.co_occurrence, request.consensus or request.save_trees)
    if grower and sets:
        n_trees = n_resamples * (len(sets) + (request.nested or 0))
        if request.two_level:
            _check_two_level(grower, clades, chosen, names)
            n_trees += len(chosen) * two_level.N_TREES
        grower.announce_time(sets[full_size], n_trees)
        tallies = _tally_scales(grower, survey, sets, full_size)
    else:
        tallies = {full_size: _tally_file(study, request, survey)}

    full, data = tallies[full_size], dict(study.data)
    clusters = cluster_table(clades, heights, tallies, full_size, chosen, request.pick)
    pairs = pair_table(names, full) if request.co_occurrence else None
    if grower and request.nested:
        inner = Survey(clades, n_groups=request.co_occurrence)
        of_clades, of_pairs, data["failed_nested_replicates"] = nested_columns(
            grower, inner, full, request.nested, request.confidence_level
        )
        clusters = clusters.hstack(of_clades.rename(lambda name: f"bp_{name}"))
        pairs = None if pairs is None else pairs.hstack(of_pairs)
    if grower and request.two_level:
        clusters = clusters.hstack(_two_level_columns(grower, clades, chosen, n_resamples))

    n_used = full.n_trees + full.n_failed
    used = replace(request, rng=seed, scales=study.scales(request), n_resamples=n_used)
    files = (*filter(None, [study.path]), *request.files)
    drawn = sets.get(full_size)
    return kind(
        run=Run({**study.options, **used.record()}, data, files),
        replicates=drawn
        and restored_to_input(drawn, study.observations, study.n_input_observations),
        names=names,
        clades=clades,
        clusters=clusters,
        scales=scale_table(tallies),
        linkage=linkage,
        pairs=pairs,
        consensus=_consensus(study, full) if request.consensus else None,
        forests=full.forests if request.save_trees else [],
    )


def _check(request: Request, n_items: int, n_scales: int) -> None:
    if request.label == "au" and n_scales < 2:
        raise InputError("--label au needs replicates drawn at several scales, such as --scales 10")
    if request.co_occurrence and request.co_occurrence >= n_items:
        raise InputError(f"--co-occurrence needs fewer clusters than the {n_items:,} items")
    if request.co_occurrence and n_items > MAX_PAIRED_ITEMS:
        raise InputError(f"--co-occurrence is limited to {MAX_PAIRED_ITEMS:,} items")


def _kept_bytes(request: Request, n_items: int, n_resamples: int) -> int:
    """The memory of results that grow with the pairs or the replicates."""
    n_pairs = n_items**2 // 2 if request.co_occurrence else 0
    n_kept = n_resamples if request.consensus or request.save_trees else 0
    nested = 8 * (n_items + n_pairs) * (request.nested or 0)
    return _BYTES_PER_PAIR * n_pairs + _BYTES_PER_KEPT_LEAF * n_items * n_kept + nested


def _tally_scales(
    grower: Grower, survey: Survey, sets: Mapping[int, Replicates], full_size: int
) -> dict[int, Tally]:
    """Only full-sized replicates get the whole survey. They go first, as they must not all fail."""
    sizes = sorted(sets, key=lambda size: size != full_size)
    surveys = {
        f"size {size}": survey if size == full_size else Survey(survey.clades) for size in sizes
    }
    named_sets = {f"size {size}": sets[size] for size in sizes}
    tallies = grower.tallies(named_sets, surveys.__getitem__, "Growing trees")
    full = next(tallies)
    if not full.n_trees:
        raise InputError(
            f"all {full.n_failed:,} replicates failed, each for some pair of items: "
            f"{grower.builder.distances.undefined_when}"
        )
    return dict(sorted(zip(sizes, [full, *tallies], strict=True)))


def _tally_file(study: Study, request: Request, survey: Survey) -> Tally:
    assert request.boot_trees is not None
    trees = study.names.replicate_trees(request.boot_trees, study.rooted, study.keep_zero_branches)
    trees = islice(trees, request.n_resamples)
    lists = iter(lambda: list(islice(trees, _TREES_AT_A_TIME)), [])
    tally = reduce(add, (survey.tally(Forest.of(some)) for some in lists))
    if tally.n_trees < (request.n_resamples or 0):
        raise InputError(
            f"{request.n_resamples:,} replicates were asked for, "
            f"but --boot-trees holds {tally.n_trees:,}"
        )
    return tally


def _check_two_level(
    grower: Grower, clades: Clades, chosen: list[int], names: Sequence[str]
) -> None:
    if grower.builder.distances.repeats_rows:
        raise InputError(
            "two_level needs fractional weights, which a distance function cannot take"
        )
    found = clades.found_in(Forest.of([grower.builder.observed(names)[0]]))[0]
    for clade in chosen:
        if not found[clade]:
            members = some_of(names[item] for item in clades.members[clade])
            raise InputError(f"--two-level needs a clade that the data give; {members} is not one")


def _two_level_columns(
    grower: Grower, clades: Clades, chosen: list[int], n_resamples: int
) -> pl.DataFrame:
    def correct(clade: int) -> two_level.TwoLevel:
        def look(_: str, forest: Forest, succeeded: Flags) -> Floats:
            outcomes = np.full(len(succeeded), np.nan)
            outcomes[succeeded] = clades.found_in(forest)[:, clade]
            return outcomes

        def verdicts(sets: Mapping[str, Replicates]) -> Floats:
            found = grower.map(sets, look, "Two-level bootstrap")
            return np.concatenate([part for _, parts in found for part in parts])

        n_observations = grower.builder.distances.n_observations
        return two_level.two_level(verdicts, n_observations, n_resamples, grower.seed)

    rows = np.full((len(clades), len(two_level.TwoLevel._fields)), np.nan)
    rows[chosen] = [correct(clade) for clade in chosen]
    columns = ["two_level", "two_level_se", "two_level_z0", "two_level_acceleration"]
    return pl.DataFrame(rows, columns, orient="row")


def _consensus(study: Study, tally: Tally) -> str:
    outside = int(study.outgroup_members()[0]) if study.outgroup else 0
    clades = Clades.of(majority_tree(tally.forests, study.rooted, outside), study.rooted)
    hits = sum(clades.found_in(forest).sum(axis=0) for forest in tally.forests)
    return labelled(clades, study.names.all, np.divide(hits, tally.n_trees))
