"""A genome scan in a few plain sentences."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from wideboot.association.curse.correction import FROM_REPLICATES
from wideboot.association.result import AssocResult
from wideboot.association.susceptibility import MIN_HITS
from wideboot.errors import some_of
from wideboot.report.wording import counted, dropped, is_inflated, percent

_LARGEST_STUDY = 10_000_000  # subjects
_CROWDED = 0.05  # a logistic model's terms per subject
_ODDITIES = {
    "variants_without_statistic": "variants without a statistic",
    "variants_with_zero_cell": "variants with an empty cell (padded for the odds ratio)",
    "sparse_variants": "variants too sparse to resample (interval at least Wald's)",
    "variants_with_undefined_replicates": "variants undefined in some replicates",
    "heterozygous_haploid_calls": "heterozygous haploid calls taken as missing",
    "saddlepoint_variants": "saddlepoint p-values",
    "firth_fits": "hits fitted by Firth's method",
    "separated_subjects": "subjects whose status the strata or covariates fix (separation)",
    "separated_null_fits": "replicates with separation",
    "failed_null_fits": "replicates whose null fit failed",
}


def sentences(result: AssocResult) -> list[str]:
    return [*_answer(result), *_what_was_analysed(result), *_cautions(result)]


def _answer(result: AssocResult) -> list[str]:
    options = result.run.options
    hit, locus = result.hits.row(0, named=True), result.loci.row(0, named=True)
    if hit["statistic"] is None:
        return ["No variant has a defined statistic, so there is nothing to rank."]
    lines = []
    strength = f"statistic {hit['statistic']:.3g}"
    if hit["p_value"] is not None:
        strength = f"p = {p_text(hit['neg_log_10_p_value'])}"
        lines.append(_significance(result))
    if "family_wise_p_value" in hit:
        strength += f", family-wise p = {hit['family_wise_p_value']:.2g}"
    first = (
        f"The top hit, {hit['id']} ({strength}), comes first in {percent(hit['first_frequency'])} "
        f"of {counted(options['n_resamples'], 'replicate')} "
        f"(Monte Carlo error {hit['first_frequency_se']:.1%})"
    )
    if locus["n_hits"] > 1:
        first += (
            f"; its locus of {locus['n_hits']:,} hits does in {percent(locus['first_frequency'])}"
        )
    lines.append(f"{first}.")
    if hit[f"corrected_{result.effect}"] is not None:
        lines.append(_effect(result, hit))
    elif hit["p_value"] is None and options["correction"] not in FROM_REPLICATES:
        lines.append(
            "This test has no p-values, so only --correction br2 or br2-oob can correct its hits "
            "for the winner's curse."
        )
    lengths = result.list_stability.filter(pl.col("length") == 10)
    if len(lengths):
        lines.append(
            f"Two replicates share {10 * lengths['overlap'][0]:.1f} of their top 10 on average."
        )
    if "susceptibility" in result.findings:
        lines.append(_susceptibility(result.findings["susceptibility"], options))
    return lines


def _susceptibility(found: Mapping[str, Any], options: Mapping[str, Any]) -> str:
    hits = counted(found["n_hits"], "independent hit")
    if found["estimate"] is None:
        return (
            f"With {hits}, the number of susceptibility variants cannot be estimated; "
            f"it takes {MIN_HITS}."
        )
    estimate, lower, upper = (
        f"{found[key]:,.0f}" if math.isfinite(found[key]) else "unlimited"
        for key in ("estimate", "ci_lower", "ci_upper")
    )
    return (
        f"From {hits}, the number of susceptibility variants is estimated as {estimate} "
        f"({100 * options['confidence_level']:g}% interval {lower} to {upper})."
    )


def _significance(result: AssocResult) -> str:
    threshold = p_text(-math.log10(result.run.options["threshold"]))
    n_variants, n_loci = (result.findings[f"significant_{key}"] for key in ("variants", "loci"))
    if not n_variants:
        return f"No variant reaches p < {threshold}."
    repeats = result.loci["significant_frequency"].head(n_loci)
    loci, verb = counted(n_loci, "locus", "loci"), "reaches" if n_variants == 1 else "reach"
    found = f"{counted(n_variants, 'variant')} in {loci} {verb} p < {threshold}."
    if n_variants > (top := len(result.hits)):
        found = f"{n_variants:,} variants reach p < {threshold}; the top {top:,} lie in {loci}."
    if n_loci == 1:
        return f"{found} The locus reaches it again in {percent(repeats[0])} of replicates."
    steady = (repeats >= 0.8).sum()
    return f"{found} Loci that reach it again in at least 80% of replicates: {steady:,}."


def effect_name(result: AssocResult) -> str:
    return result.effect.replace("_", " ")


def _effect(result: AssocResult, hit: dict[str, Any]) -> str:
    options, allele = result.run.options, hit["effect_allele"] or "the counted allele"
    form = ".3g" if result.effect == "beta" else ".2f"
    text = (
        f"Its {effect_name(result)} for {allele} is {hit[result.effect]:{form}}, or "
        f"{hit[f'corrected_{result.effect}']:{form}} after correcting for the winner's curse"
    )
    if hit["corrected_ci_lower"] is not None:
        text += (
            f" ({100 * options['confidence_level']:g}% interval "
            f"{hit['corrected_ci_lower']:{form}} to {hit['corrected_ci_upper']:{form}})"
        )
    if options["test"] == "genotypic":
        return f"{text}; that is per allele, and may miss what this test found."
    if hit["replication_n"] > _LARGEST_STUDY:
        return f"{text}. That is too small for any study to replicate."
    return (
        f"{text}. Replicating that takes about {hit['replication_n']:,.0f} subjects "
        f"({100 * options['power']:g}% power at p < {options['replication_alpha']:g})."
    )


def who(result: AssocResult) -> str:
    subjects = result.run.data["subjects"]
    if "cases" not in subjects:
        return counted(subjects["analysed"], "subject")
    return f"{counted(subjects['cases'], 'case')} and {counted(subjects['controls'], 'control')}"


def how(result: AssocResult) -> str:
    """The test, and what it adjusts for."""
    data, options = result.run.data, result.run.options
    names = {
        "cmh": "Cochran-Mantel-Haenszel",
        "logistic": "logistic score",
        "linear": "linear score",
    }
    text = f"{names.get(options['test'], options['test'])} test"
    covariates = data["covariates"]
    adjusted = covariates if len(covariates) <= 6 else [counted(len(covariates), "covariate")]
    if options["within"] is not None:
        adjusted = [*adjusted, counted(data["strata"], "stratum", "strata")]
    if options["offset"] is not None:
        adjusted = [*adjusted, "an offset"]
    text += " on dosages" if data["dosages"] else ""
    return f"{text} adjusted for {', '.join(adjusted)}" if adjusted else text


def _what_was_analysed(result: AssocResult) -> list[str]:
    data, options = result.run.data, result.run.options
    variants, phenotype = data["variants"], data["phenotype"]
    has_strata = "cases" in data["subjects"] or result.findings.get("resampled_within_strata")
    name = "plain" if options["scheme"] == "stratified" and not has_strata else options["scheme"]
    scheme = f"{name} resampling, seed {options['rng']}"
    return [
        f"Analysed {who(result)} ({phenotype['coding']}, in {Path(phenotype['source']).name}) at "
        f"{counted(variants['analysed'], 'variant')}: {how(result)}; counting "
        f"{data['effect_allele']}; {scheme if options['scheme'] else 'your own replicates'}.",
        *dropped("subject", data["subjects"]["dropped"]),
        *dropped("variant", variants["dropped"]),
    ]


def _cautions(result: AssocResult) -> list[str]:
    findings, options, lines = result.findings, result.run.options, []
    inflation = findings["genomic_inflation_of_common_variants"]
    if is_inflated(inflation, findings["common_variants"]):
        advice = "Adjust for ancestry or batch with --within or --covar."
        if options["within"] is not None or options["covar"] is not None:
            advice = "Unless the trait is highly polygenic, --within or --covar misses something."
        lines.append(
            f"Genomic inflation among common variants is {inflation:.2f}, which suggests "
            "confounding, and resampling repeats a confounded hit as faithfully as a real one. "
            + advice
        )
    lines += _model_cautions(findings)
    relatives = result.run.data["subjects"]["with_parents"]
    if options["scheme"] == "groups":
        lines.append(
            f"Groups widen standard errors {findings['widening_by_groups']:.2f} times. The "
            "bootstrap and the corrected effects allow for that; p-values do not."
        )
    elif relatives and options["scheme"]:
        lines.append(
            f"Parents are listed for {counted(relatives, 'subject')}; "
            "--scheme groups resamples whole families."
        )
    if options["m"] is not None:
        lines.append(
            f"Replicates are smaller than the study (m = {options['m']:g}): intervals are "
            "rescaled, but ranks and frequencies describe a study of that size."
        )
    if findings.get("redundant_covariates"):
        names = some_of(findings["redundant_covariates"])
        lines.append(f"Left out as constant, or collinear with earlier covariates: {names}.")
    if "fit" in result.variants:
        lines.append(
            "Odds ratios are full fits for the hits, and one-step approximations elsewhere."
        )
    elif findings.get("saddlepoint") and result.effect == "beta":
        lines.append(
            "The trait is far from normal, so p-values that its tails would shrink are corrected; "
            "its logarithm or its normal scores may give more power."
        )
    elif findings.get("saddlepoint"):
        lines.append(
            "Cases and controls are unbalanced, so p-values that skewness would shrink are "
            "corrected."
        )
    counts = {text: findings.get(key) for key, text in _ODDITIES.items()} | result.run.data["notes"]
    if noted := "; ".join(f"{text}: {number:,}" for text, number in counts.items() if number):
        lines.append(f"{noted[0].upper()}{noted[1:]}.")
    return lines


def _model_cautions(findings: Mapping[str, Any]) -> Iterator[str]:
    if (slope := findings.get("misfit_offset_slope")) is not None:
        yield (
            f"The offset's fitted slope is {slope:.2g}, not 1, so it adds noise; if it is not on "
            "the trait's scale, give it with --covar."
        )
    if (leverage := findings.get("leverage", 0)) > _CROWDED:
        yield (
            "The model has many terms for its subjects, which makes log odds ratios about "
            f"{leverage / (1 - leverage):.0%} too large."
        )


def p_text(neg_log_10: float) -> str:
    """A p-value from its logarithm, so that one too small for a float still prints."""
    if neg_log_10 < 3:
        return f"{10**-neg_log_10:.2g}"
    mantissa, carry = f"{10 ** (math.ceil(neg_log_10) - neg_log_10):.1e}".split("e")
    return f"{mantissa.removesuffix('.0')}e{int(carry) - math.ceil(neg_log_10)}"
