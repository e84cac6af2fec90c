"""Aligned sequences from FASTA, PHYLIP, NEXUS or Clustal files, or from Python objects."""

import io
import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wideboot.arrays import Flags, Integers
from wideboot.errors import InputError, some_of
from wideboot.files import StrPath
from wideboot.formats.matrix import repeated
from wideboot.formats.nexus import QUOTED, commands, is_nexus, unquoted
from wideboot.formats.text import read_text

BASES = "AGCT"  # purines first, so that a state's high bit tells them from pyrimidines
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
_GAPS = "-.?*~!"
_DNA_CODES = "ACGTUNXRYKMSWBDHV"
_CLUSTAL_PROGRAMS = ("CLUSTAL", "CLUSTALW", "MUSCLE", "PROBCONS", "MSAPROBS", "KALIGN", "BIOPYTHON")
_NEXUS_SETTING = re.compile(r"""(\w++)(?:\s*+=\s*+["']?([^\s"']*))?""")
_NEXUS_ROW = re.compile(rf"""\s*(?:({QUOTED})|"([^"]*)"|([^\s'"]\S*))(.*)""")
_NEXUS_CHOICE = re.compile(r"[({][A-Za-z,/]++[)}]")  # of several states at one site

Records = list[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Alignment:
    names: tuple[str, ...]
    states: Integers  # uint8 [sequence, site]; gaps and ambiguous symbols are `n_states`
    is_protein: bool
    path: Path | None

    @property
    def source(self) -> str:
        return "the alignment" if self.path is None else str(self.path)

    @property
    def n_states(self) -> int:
        return len(AMINO_ACIDS if self.is_protein else BASES)

    @cached_property
    def present(self) -> Flags:
        return self.states < self.n_states


def read_alignment(source: Any) -> Alignment:
    """From a path, a mapping of names to sequences, or Biopython's records."""
    if isinstance(source, Alignment):
        return source
    if isinstance(source, str | os.PathLike):
        return _encode(_read_records(source), Path(source))
    try:
        pairs = source.items() if isinstance(source, Mapping) else [(r.id, r.seq) for r in source]
    except AttributeError, TypeError:
        raise InputError(
            "the alignment must be a path, a mapping of names to sequences, or Biopython records"
        ) from None
    records = [(str(name), seq if isinstance(seq, str) else "".join(seq)) for name, seq in pairs]
    return _encode(records, None)


def _read_records(path: StrPath) -> Records:
    text = read_text(path).strip() + "\n"
    if fasta := re.search(r"(?m)^>", text) if not is_nexus(text) else None:
        from Bio.SeqIO.FastaIO import SimpleFastaParser

        records = SimpleFastaParser(io.StringIO(text[fasta.start() :]))
        return [(name.strip(), _letters(letters)) for name, letters in records]
    try:
        with warnings.catch_warnings(action="ignore"):
            if is_nexus(text):
                return _read_nexus(text)
            if text.upper().startswith(_CLUSTAL_PROGRAMS):
                return _read_clustal(text)
            if sizes := re.match(r"(\d+)[ \t]+(\d+)\b.*\n", text):
                return _read_phylip(text[sizes.end() :], int(sizes[1]), int(sizes[2]))
    except Exception as error:  # Biopython's parsers raise many kinds
        cause = str(error) or "its lines are not laid out as the format requires"
        raise InputError(f"{os.fspath(path)}: cannot read the alignment: {cause}") from None
    raise InputError(f"{os.fspath(path)}: not a FASTA, PHYLIP, NEXUS or Clustal alignment")


def _read_clustal(text: str) -> Records:
    from Bio import AlignIO

    above, _, last = text.rstrip().rpartition("\n")
    if not above or last.split()[0].upper() in _CLUSTAL_PROGRAMS:  # Biopython would never return
        raise ValueError("no sequences follow its title")
    return [(record.id, str(record.seq)) for record in AlignIO.read(io.StringIO(text), "clustal")]


def _read_nexus(text: str) -> Records:
    settings, matrices = dict[str, str](), []
    for block, keyword, body in commands(text):
        if block in ("taxa", "data", "characters") and keyword in ("dimensions", "format"):
            settings |= {key.lower(): value for key, value in _NEXUS_SETTING.findall(body)}
        elif block in ("data", "characters") and keyword == "matrix":
            matrices.append([line for line in body.split("\n") if line.strip()])
    if len(matrices) != 1:
        raise ValueError(f"it needs one MATRIX of DATA or CHARACTERS, but has {len(matrices)}")

    def is_set(option: str) -> bool:
        return settings.get(option, "no").lower() != "no"

    if is_set("transpose") or is_set("nolabels"):
        raise ValueError("TRANSPOSE and NOLABELS are not supported; save it as FASTA")
    if not all(settings.get(size, "").isdecimal() for size in ("ntax", "nchar")):
        raise ValueError("its DIMENSIONS must give NTAX and NCHAR")
    n_sequences, n_sites = int(settings["ntax"]), int(settings["nchar"])
    if is_set("interleave"):
        pieces = defaultdict(list)
        for name, letters in map(_nexus_name, matrices[0]):
            pieces[name].append(letters)
        records = [(name, "".join(letters)) for name, letters in pieces.items()]
    else:
        records = _sequential(matrices[0], _nexus_name, n_sequences, n_sites, _nexus_letters)
    _check_sizes(records, n_sequences, n_sites)
    absent = {ord(mark): "-" for key in ("gap", "missing") for mark in settings.get(key, "")}
    if match := settings.get("matchchar"):
        first = records[0][1]
        records[1:] = [
            (name, "".join(a if b == match else b for a, b in zip(first, letters, strict=True)))
            for name, letters in records[1:]
        ]
    return [(name, letters.translate(absent)) for name, letters in records]


def _nexus_name(line: str) -> tuple[str, str]:
    if not (row := _NEXUS_ROW.match(line)):
        raise ValueError(f"a quote is not closed in {line[:40]!r}")
    return unquoted(row[1]) if row[1] else row[2] or row[3] or "", _nexus_letters(row[4])


def _nexus_letters(text: str) -> str:
    return _NEXUS_CHOICE.sub("?", _letters(text))


def _letters(text: str) -> str:
    return "".join(text.split())


def _check_sizes(records: Records, n_sequences: int, n_sites: int) -> None:
    declared = f"it declares {n_sequences:,} sequences of {n_sites:,} sites"
    if wrong := [name for name, letters in records if len(letters) != n_sites]:
        raise ValueError(f"{declared}, but {some_of(wrong)} has another length")
    if len(records) != n_sequences or not records:
        raise ValueError(f"{declared}, but has {len(records):,}")


def _read_phylip(body: str, n_sequences: int, n_sites: int) -> Records:
    """PHYLIP does not say which of its four layouts a file has, so take the one that fits.

    Biopython reads three of them, and does not hold an interleaved file to its declared length.
    """
    lines = [line for line in body.splitlines() if line.strip()]
    readings = [
        layout(lines, split, n_sequences, n_sites)
        for split in (_relaxed_name, _strict_name)
        for layout in (_interleaved, _sequential)
    ]

    def misfits(records: Records) -> list[str]:
        return [name for name, letters in records if len(letters) != n_sites]

    def n_symbols(records: Records) -> int:
        return len(set().union(*(letters for _, letters in records)))

    complete = [records for records in readings if len(records) == n_sequences]
    if not complete:
        raise ValueError(f"it declares {n_sequences:,} sequences, but has {len(lines):,} lines")
    # If two layouts fit, the wrong one has taken names for sequence, and so has more symbols.
    best = min(complete, key=lambda records: (len(misfits(records)), n_symbols(records)))
    _check_sizes(best, n_sequences, n_sites)
    return best


def _relaxed_name(line: str) -> tuple[str, str]:
    name, *letters = line.split()
    return name, "".join(letters)


def _strict_name(line: str) -> tuple[str, str]:
    return line[:10].strip(), _letters(line[10:])


def _interleaved(lines: list[str], split: Any, n_sequences: int, _: int) -> Records:
    records = []
    for index, line in enumerate(lines[:n_sequences]):
        name, letters = split(line)
        rest = "".join(lines[index + n_sequences :: n_sequences])
        records.append((name, letters + _letters(rest)))
    return records


def _sequential(
    lines: list[str], split: Any, _: int, n_sites: int, clean: Callable[[str], str] = _letters
) -> Records:
    records, remaining = [], iter(lines)
    for line in remaining:
        name, letters = split(line)
        while len(letters) < n_sites and (more := next(remaining, None)):
            letters += clean(more)
        records.append((name, letters))
    return records


def _encode(records: Records, path: Path | None) -> Alignment:
    source = path or "the alignment"
    names = tuple(name for name, _ in records)
    if twice := repeated(names):
        raise InputError(f"{source}: more than one sequence is named {some_of(twice)}")
    if "" in names:
        raise InputError(f"{source}: sequence {names.index('') + 1} has no name")
    lengths = Counter(len(letters) for _, letters in records)
    n_sites = max(lengths, key=lengths.__getitem__, default=0)
    for name, letters in records:
        if len(letters) != n_sites:
            raise InputError(
                f"{source}: {name!r} has {len(letters):,} sites, but others have {n_sites:,}; "
                "the sequences must be aligned"
            )
    if not n_sites:
        raise InputError(f"{source}: it holds no sites")
    text = "".join(letters for _, letters in records).encode("ascii", "replace").upper()
    symbols = np.frombuffer(text, np.uint8).reshape(len(names), n_sites)
    for name, letters in records:
        if odd := re.search(f"[^A-Za-z{re.escape(_GAPS)}]", letters):
            raise InputError(f"{source}: {name!r} has {odd[0]!r} at site {odd.start() + 1:,}")

    is_protein = _is_protein(text)
    alphabet = AMINO_ACIDS if is_protein else BASES
    state_of = np.full(256, len(alphabet), np.uint8)
    state_of[list(alphabet.encode())] = range(len(alphabet))
    if not is_protein:
        state_of[ord("U")] = BASES.index("T")
    alignment = Alignment(names, state_of[symbols], is_protein, path)
    if (empty := np.flatnonzero(~alignment.present.any(axis=1))).size:
        raise InputError(f"{source}: {some_of(names[at] for at in empty)} has only missing sites")
    return alignment


def _is_protein(text: bytes) -> bool:
    """A fourth of a protein's letters are no DNA code at all; a stray one does not make it so."""
    letters = text.translate(None, f"{_GAPS}NX".encode())
    return 20 * len(letters.translate(None, _DNA_CODES.encode())) > len(letters)
