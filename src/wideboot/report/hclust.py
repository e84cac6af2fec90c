"""The summary and page of `hclust`."""

from wideboot.clustering.dendrogram import Dendrogram
from wideboot.report import trees
from wideboot.report.page import Page
from wideboot.report.trees import texts
from wideboot.report.wording import TRANSFORMS, counted, matrix_oddities

__all__ = ["page", "sentences", "texts"]


def sentences(result: Dendrogram) -> list[str]:
    return [
        *_what_was_done(result),
        *trees.findings(result, "cluster"),
        *matrix_oddities(result.run.data),
        *_reach(result),
    ]


def page(result: Dendrogram) -> Page:
    methods, references = trees.methods(result, _what_was_done(result))
    return Page("Which clusters recur?", trees.sections(result, "cluster"), methods, references)


def _what_was_done(result: Dendrogram) -> list[str]:
    options, data = result.run.options, result.run.data
    steps = [f"Clustered the {data['items']:,} {data['clustered']}"]
    if options["layer"]:
        steps[0] += f" of layer {options['layer']!r}"
    if options["transform"] in TRANSFORMS:
        steps.append(f"as {TRANSFORMS[options['transform']]}")
    if options["most_variable"]:
        n_kept, features = data["features_kept"], data["features"]
        steps.append(f"keeping the {n_kept:,} most variable of {data[features]:,} {features}")
    if data["missing_values"]:
        steps.append(f"leaving out {counted(data['missing_values'], 'missing value')} pair by pair")
    method = f"{options['linkage']} linkage on {options['distance']} distance"
    resampled = f"the {data['observations']:,} {data['resampled']}"
    return [", ".join(steps) + ".", *trees.provenance(result, method, resampled)]


def _reach(result: Dendrogram) -> list[str]:
    data = result.run.data
    axis = (
        "" if result.run.options["boot_trees"] else f"Only the {data['resampled']} were resampled. "
    )
    return [
        f"{axis}Support over correlated genes is no proof of subtypes: "
        "the stability command asks that."
    ]
