"""Small pieces of English that reports share."""

from collections.abc import Mapping
from typing import Any

from wideboot.errors import some_of

TRANSFORMS = {"log2": "log2(x + 1)", "logcpm": "log2(counts per million + 1)"}
_ODDITIES = {
    "ignored_columns": "Ignored columns that are not measurements",
    "ignored_rows": "Ignored rows of totals",
    "repeated_row_names": "Kept every row of these repeated names",
    "row_names_like_dates": "These row names look like dates, which a spreadsheet may have made",
}


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    """Rounded, but never to 0% or 100% unless it is exactly that."""
    if 0 < share < 0.01:
        return "under 1%"
    if 0.99 < share < 1:
        return "over 99%"
    return f"{share:.0%}"


def dropped(noun: str, reasons: Mapping[str, int]) -> list[str]:
    """A sentence on what was left out and why, if anything was."""
    parts = [f"{number:,} {reason}" for reason, number in reasons.items() if number]
    return [f"Dropped {counted(sum(reasons.values()), noun)}: {'; '.join(parts)}."] if parts else []


def matrix_oddities(record: Mapping[str, Any]) -> list[str]:
    return [f"{note}: {some_of(record[key])}." for key, note in _ODDITIES.items() if record[key]]


class Citations:
    """Numbers references in the order that a text first cites them."""

    def __init__(self) -> None:
        self.references: list[str] = []

    def __call__(self, *references: str) -> str:
        self.references += [new for new in references if new not in self.references]
        return f"[{', '.join(str(self.references.index(cited) + 1) for cited in references)}]"


def is_inflated(inflation: float | None, n_variants: int) -> bool:
    """Whether to warn of confounding. With few variants, the median is too noisy for that."""
    return inflation is not None and inflation > 1.1 and n_variants >= 5000
