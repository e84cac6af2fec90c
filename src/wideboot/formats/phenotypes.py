"""Case-control status and quantities, from the ways that people code them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from wideboot.arrays import Flags, Floats, Integers
from wideboot.errors import InputError, some_of
from wideboot.formats.text import is_missing, parse_numbers

CASE, CONTROL, UNKNOWN = 0, 1, -1  # cases are the first row of a table
_PLINK_MISSING = -9
_OTHER_MISSING = (-99, -999, -9999, 999, 9999)


@dataclass(frozen=True, eq=False)
class Status:
    of_subject: Integers
    coding: str  # as it should be told to the user


def decode_status(cells: pl.Series, source: str, names: pl.Series, case: object = None) -> Status:
    """PLINK's 1/2 coding, 0/1 if there is no 2, true/false, or `case` and one other label."""
    numbers, is_word = parse_numbers(cells, decimal_comma=True)
    known = ~is_missing(cells) & (numbers != _PLINK_MISSING)
    labels = cells.str.to_lowercase().to_numpy()
    labels[known & ~is_word] = [_label(number) for number in numbers[known & ~is_word]]
    found = set(labels[known])

    def refuse(rows: Flags, cause: str) -> InputError:
        row = int(rows.argmax())
        return InputError(f"{source}: the phenotype of {names[row]!r} is {cells[row]!r}; {cause}")

    if case is not None:
        case_label = str(case).lower()
        if not np.isnan(number := parse_numbers(pl.Series([case_label]))[0][0]):
            case_label = _label(number)
        others = found - {case_label}
        if case_label == "2" and others == {"0", "1"}:  # PLINK's coding, spelled out
            others = {"1"}
        if case_label not in found or len(others) > 1:
            raise InputError(
                f"{source}: expected the case label {str(case)!r} and one other; "
                f"found {some_of(sorted(found), 8) or 'none'}"
            )
        control_label = others.pop() if others else ""
    elif found and found <= {"true", "false"}:
        case_label, control_label = "true", "false"
    elif (known & is_word).any():
        cause = f"name the label of cases with --case (the labels are {some_of(sorted(found), 8)})"
        raise refuse(known & is_word, cause)
    elif found - {"0", "1", "2"}:
        cause = "expected 2 (case), 1 (control), and 0 or -9 (missing); or 1 (case) and 0 (control)"
        raise refuse(
            known & ~np.isin(numbers, (0, 1, 2)), f"{cause}; a quantity needs --test linear"
        )
    elif found == {"0", "1", "2"} and 10 * (numbers == 2).sum() < (numbers == 0).sum():
        cause = "most others are 0 or 1, so this may be a stray; if 0 means missing, give --case 2"
        raise refuse(numbers == 2, cause)
    else:
        case_label, control_label = ("1", "0") if found == {"0", "1"} else ("2", "1")

    status = np.select([labels == case_label, labels == control_label], [CASE, CONTROL], UNKNOWN)
    status[~known] = UNKNOWN
    return Status(status, f"{case_label} is case, {control_label} is control")


def _label(number: float) -> str:
    return f"{number + 0.0:.15g}"  # adding zero turns -0 into 0


def looks_quantitative(cells: pl.Series) -> bool:
    """Many values, most of them no case-control code. A few stray ones are a fault instead."""
    numbers, _ = parse_numbers(cells, decimal_comma=True)
    known = numbers[~np.isnan(numbers) & (numbers != _PLINK_MISSING)]
    return len(np.unique(known)) > 5 and bool(np.isin(known, (0, 1, 2)).mean() < 0.5)


def decode_quantity(cells: pl.Series, source: str, names: pl.Series) -> Floats:
    """Numbers, with NaN for missing words and for PLINK's -9."""

    def check(faulty: Flags, cause: str) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            raise InputError(f"{source}: the value of {names[row]!r} is {cells[row]!r}, {cause}")

    if not cells.str.contains(r",(\d{1,2}|\d{4,})$|^-?0,").any():
        check(
            cells.str.contains(r"^-?[1-9]\d{0,2},\d{3}$").to_numpy(),
            "which could have a decimal comma or a thousands separator",
        )
    numbers, is_word = parse_numbers(cells, decimal_comma=True)
    check(is_word | np.isinf(numbers), "not a finite number")
    coded, suspect = numbers == _PLINK_MISSING, np.isin(numbers, _OTHER_MISSING)
    others = numbers[~coded & ~suspect & ~np.isnan(numbers)]
    if len(others):
        if (np.abs(others - _PLINK_MISSING) <= 1).any():
            check(
                coded, "which is PLINK's missing value but lies among real ones; write NA or -9.001"
            )
        far = np.abs(numbers - np.median(others)) > 3 * np.ptp(others)
        check(suspect & far, "which looks like a code for missing; write NA instead")
    return np.where(coded, np.nan, numbers)
