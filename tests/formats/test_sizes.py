"""Files that declare an absurd size, or expand to one, are refused before they take the memory."""

import gzip
import io
import tracemalloc
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import wideboot
from wideboot import InputError
from wideboot.formats import sizes
from wideboot.formats.alignment import read_alignment
from wideboot.formats.matrix import read_matrix
from wideboot.formats.newick import read_trees
from wideboot.formats.text import read_text
from wideboot.formats.vcf import read_vcf
from wideboot.resampling import Given

HUGE = 10**15
NEXUS = f"#NEXUS\nbegin data; dimensions ntax=1 nchar={HUGE}; matrix a ACGT; end;"
read_counts = partial(Given, n_observations=1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def first_tree(path):
    return next(read_trees(path))


def gigabyte():
    return gzip.compress(b"a" * 2**20) * 1024


def zipped_blanks():
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", b" " * 20_000_000)
    return file.getvalue()


def npy_header(n_rows):
    header = {"descr": "<u1", "fortran_order": False, "shape": (n_rows, 1)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


@pytest.mark.parametrize(
    ("read", "name", "content", "message"),
    [
        (read_matrix, "m.gz", gigabyte, "200 times its size"),
        (read_matrix, "m.xlsx", zipped_blanks, "200 times its size"),
        (lambda _: wideboot.merge("r"), "r.part-1-of-1.zip", zipped_blanks, "200 times its size"),
        (read_matrix, "m.csv", lambda: "a," * 2_000_001, "line 1: over 2,000,000 fields"),
        (read_matrix, "m.txt", lambda: "a " * 2_000_001 + "a\n", "over 2,000,000 fields"),
        (read_matrix, "m.gct", lambda: f"#1.3\n{HUGE}\t1\t0\t{HUGE}\nid\ta\ng\t1", "declares"),
        (read_alignment, "a.phy", lambda: f"{HUGE} {HUGE}\na ACGT", "declares"),
        (read_alignment, "a.nex", lambda: NEXUS, "declares"),
        (first_tree, "t.nwk", lambda: "(" * 2_000_000, "over 1,000,000 tips or clades"),
        (first_tree, "t.nwk", lambda: "(" + "[" * 2_000_000, "unexpected end"),
        (first_tree, "t.nwk", lambda: "(a" + "'" * 2_000_001, "unexpected"),
        (first_tree, "t.nex", lambda: "#NEXUS; translate " + "a" * 2_000_000, "no tree"),
        (read_counts, "c.npy", lambda: npy_header(HUGE), "not a whole NumPy"),
        (read_counts, "c.npy", lambda: npy_header(HUGE**2), "not a whole NumPy"),
        (read_counts, "c.npy", lambda: npy_header(10**7 + 1) + bytes(10**7 + 1), "give -B"),
    ],
)
def test_absurd_sizes_are_refused(read, name, content, message):
    data = content()
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read(name)
        assert tracemalloc.get_traced_memory()[1] < 200 * 2**20
    finally:
        tracemalloc.stop()


def test_a_vcf_header_without_end():
    Path("v.vcf.gz").write_bytes(gzip.compress(b"##fileformat=VCFv4.2\n##") + gigabyte())
    with pytest.raises(InputError, match="limit of 256 MiB"):
        read_vcf("v.vcf.gz")


def test_sparse_counts_may_compress_well_but_no_text_may_pass_the_limit(monkeypatch):
    row = np.where(np.random.default_rng(0).random(100_000) < 0.01, "1\t", "0\t")
    text = "".join(row) * 10
    Path("m.gz").write_bytes(gzip.compress(text.encode(), 6) * 10)
    assert read_text("m.gz") == text * 10
    monkeypatch.setattr(sizes, "MAX_TEXT", len(text))
    with pytest.raises(InputError, match="which is the limit"):
        read_text("m.gz")
