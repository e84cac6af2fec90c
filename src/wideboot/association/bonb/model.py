"""A fitted bag with the identity of its variants, and its JSON file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wideboot.arrays import Flags, Integers
from wideboot.association.bonb.bag import Bag, Classifier
from wideboot.association.study import Study
from wideboot.errors import InputError
from wideboot.files import StrPath, check_outputs, written_together
from wideboot.formats.chromosomes import Inheritance, Karyotype
from wideboot.formats.genotypes import NO_COPY, ONE_COPY, TWO_COPIES

FORMAT, FORMAT_VERSION = "wideboot bag of naive bayes", 1
_CALLED = [TWO_COPIES, ONE_COPY, NO_COPY]
_SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "chromosome": pl.String(),
        "base_pair_location": pl.Int64(),
        "effect_allele": pl.String(),
        "other_allele": pl.String(),
        "column": pl.Int64(),  # in the training data, for matrices that name no variants
    }
)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    bag: Bag  # its variants are rows of `variants`
    variants: pl.DataFrame
    n_columns: int  # variants in the training data, before any filter
    karyotype: Karyotype
    classes: tuple[Any, ...] = (0, 1)  # the labels of controls and of cases

    @classmethod
    def of(cls, bag: Bag, study: Study) -> Model:
        used, compact = bag.compacted()
        if not len(used):
            raise InputError("no variant varies among the cases and controls; nothing to learn")
        variants = study.variants[used].with_columns(column=pl.Series(study.rows[used]))
        n_columns = len(study.genotypes.variants)
        return cls(compact, variants.select(_SCHEMA.names()), n_columns, study.karyotype)

    @property
    def on_x(self) -> Flags:
        kinds = map(self.karyotype.inheritance, self.variants["chromosome"])
        return np.array([kind == Inheritance.X for kind in kinds])

    def __repr__(self) -> str:
        return f"Model({len(self.bag.classifiers):,} classifiers, {len(self.variants):,} variants)"

    def to_json(self) -> str:
        """Counts rather than probabilities, so that a model read back predicts exactly the same."""
        document = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "classes": self.classes,
            "n_columns": self.n_columns,
            "autosomes": self.karyotype.autosomes,
            "variants": self.variants.to_dicts(),
            "classifiers": [
                {
                    "class_sizes": classifier.class_sizes.tolist(),
                    "variants": classifier.variants.tolist(),
                    "tables": classifier.tables[:, :, _CALLED].tolist(),
                }
                for classifier in self.bag.classifiers
            ],
        }
        return json.dumps(document, separators=(",", ":")) + "\n"

    def save(self, path: StrPath) -> None:
        check_outputs([Path(path)])
        with written_together() as draft:
            draft(Path(path)).write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: StrPath) -> Model:
        try:
            document = json.loads(Path(path).read_bytes())
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: not a model, because it is not JSON: {error}") from None
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise InputError(f"{path}: not a model; bonb fit writes one as PREFIX.model.json")
        if (version := document.get("format_version")) != FORMAT_VERSION:
            raise InputError(
                f"{path}: has model format {version!r}, but this wideboot reads {FORMAT_VERSION}"
            )
        try:
            return cls._from(document)
        except KeyError as error:
            raise InputError(f"{path}: the model is damaged: it lacks {error}") from None
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
            raise InputError(f"{path}: the model is damaged: {error}") from None

    @classmethod
    def _from(cls, document: dict[str, Any]) -> Model:
        columns = {name: [variant[name] for variant in document["variants"]] for name in _SCHEMA}
        variants = pl.DataFrame(columns, _SCHEMA)
        n_columns, autosomes = (
            int(_whole_numbers(document[name], name, ())) for name in ("n_columns", "autosomes")
        )
        _whole_numbers(columns["column"], "column", (len(variants),), n_columns)
        if variants["id"].has_nulls() or variants["chromosome"].has_nulls():
            raise ValueError("a variant has no ID or no chromosome")
        classifiers = [_classifier(entry, len(variants)) for entry in document["classifiers"]]
        if not classifiers or not len(variants):
            raise ValueError("it is empty")
        control, case = document["classes"]
        return cls(Bag(classifiers), variants, n_columns, Karyotype(autosomes), (control, case))


def _classifier(entry: dict[str, Any], n_variants: int) -> Classifier:
    size = len(entry["variants"])
    tables = np.zeros((size, 2, 4), np.int64)
    tables[:, :, _CALLED] = _whole_numbers(entry["tables"], "tables", (size, 2, 3))
    return Classifier(
        _whole_numbers(entry["class_sizes"], "class_sizes", (2,)),
        _whole_numbers(entry["variants"], "variants", (size,), n_variants),
        tables,
    )


def _whole_numbers(values: Any, name: str, shape: tuple[int, ...], end: int = 1 << 53) -> Integers:
    """Kernels do not check their indices, so everything that reaches one is checked here."""
    array = np.array(values) if values != [] else np.empty((0, *shape[1:]), np.int64)
    if array.shape != shape or array.dtype.kind != "i" or ((array < 0) | (array >= end)).any():
        raise ValueError(f"{name} must have shape {shape}, and whole numbers from 0 to {end - 1:,}")
    return array
