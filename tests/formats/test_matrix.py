import gzip
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import wideboot
from wideboot import InputError
from wideboot.formats.matrix import read_matrix

VALUES = [[1.5, 2, 3], [4, np.nan, 6.25]]
BODY = "g1\t1.5\t2\t3\ng2\t4\t\t6.25\n"
GEO = '!Series_title\t"x"\n!series_matrix_table_begin\n"ID_REF"\t"a"\t"b"\t"c"\n{}'
GEO += "!series_matrix_table_end\n"


def read(tmp_path, text, **options):
    (tmp_path / "m.txt").write_text(text)
    return read_matrix(tmp_path / "m.txt", **options)


def assert_is_the_example(matrix):
    np.testing.assert_array_equal(matrix.values, VALUES)
    assert (matrix.row_names, matrix.column_names) == (("g1", "g2"), ("a", "b", "c"))


@pytest.mark.parametrize(
    "text",
    [
        "gene\ta\tb\tc\n" + BODY,
        '"a" "b" "c"\n"g1" 1.5 2 3\n"g2" 4 NA 6.25\n',
        "My study;;;\n;;;\n;a;b;c\ng1;1,5;2;3\n\ng2;4;;6,25\n",
        "Run 3, March\n,a,b,c,\ng1,1.5,2,3,\ng2,4,NA,6.25,\n",
        "id\ta\tb\tc\n" + BODY.replace(".", ","),
        "a,b,c,class,gene\n1.5,2,3,x,g1\n4,,6.25,x,g2\n",
        "a,b,c,\n1.5,2,3,g1\n4,,6.25,g2\n",
        "a,b,c\n1.5,2,3,g1\n4,,6.25,g2\n",
        "a,b,c,\ng1,1.5,2,3\ng2,4,,6.25\n",
        "a,b,c,class,\ng1,1.5,2,3,x\ng2,4,,6.25,x\n",
        "symbol,a,b,c,\ng1,1.5,2,3,check this\ng2,4,,6.25,\n",
        "probe,gene name,a,b,c,\ng1,TP53,1.5,2,3,a note\ng2,MYC,4,,6.25,another\n",
        "id,symbol,a,b,c\ng1,TP53,1.5,2,3\ng2,MYC,4,,6.25\n",
        "gene\ta\tb\tc\n" + BODY + "Total\t5.5\t2\t9.25\n",
        "gene\ta\tb\tc\n" + BODY + "__no_feature\t9\t9\t9\n__ambiguous\t1\t1\t1\n",
        "symbol,EntrezID,a,b,c\ng1,7157,1.5,2,3\ng2,4609,4,,6.25\n",
        'id,"a note\nin two lines",a,b,c\ng1,"x\n\n""y"", z",1.5,2,3\ng2,5" wide,4,,6.25\n',
        GEO.format(BODY.replace("\t\t", "\tnull\t")),
        "#1.2\n2\t3\nName\tDescription\ta\tb\tc\ng1\t7\t1.5\t2\t3\ng2\t8\t4\t\t6.25\n",
        "#1.3\n2\t3\t0\t1\nid\ta\tb\tc\nage\t30\t40\t50\n" + BODY,
        "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\ta\tb\tc\n"
        "g1\t1\t5\t9\t+\t4\t1.5\t2\t3\ng2\t2\t5\t9\t-\t4\t4\t\t6.25\n",
    ],
)
def test_every_form_of_file_gives_the_same_matrix(tmp_path, text):
    assert_is_the_example(read(tmp_path, text))


def test_a_compressed_file_gives_the_same_matrix(tmp_path):
    (tmp_path / "m.tsv.gz").write_bytes(gzip.compress(f"gene\ta\tb\tc\n{BODY}".encode()))
    assert_is_the_example(read_matrix(tmp_path / "m.tsv.gz"))


def test_the_first_decimal_or_value_may_lie_far_down_a_column(tmp_path):
    rows = "".join(f"g{row},{row % 7},\n" for row in range(3000))
    matrix = read(tmp_path, f"id,a,b\n{rows}last,0.5,2.5\n")
    assert matrix.values[-1].tolist() == [0.5, 2.5]


def test_frames_and_anndata_give_the_same_matrix():
    frame = pd.DataFrame(VALUES, ["g1", "g2"], ["a", "b", "c"])
    annotated = SimpleNamespace(
        X=sparse.csr_array(VALUES), obs_names=frame.index, var_names=frame.columns
    )
    in_polars = pl.DataFrame({"id": ["g1", "g2"], "a": [1.5, 4], "b": [2, None], "c": [3.0, 6.25]})
    for source in (frame, frame.reset_index(), frame.convert_dtypes(), in_polars, annotated):
        assert_is_the_example(read_matrix(source))
        assert_is_the_example(read_matrix(source, columns=["a", "b", "c"]))


def test_named_columns_are_taken_in_order_and_the_rest_listed(tmp_path):
    matrix = read(tmp_path, "spot,probe,flag,B,a\n1,x,0,2,3\n2,,1,4,5\n", columns=["a", "b"])
    assert matrix.values.tolist() == [[3, 2], [5, 4]]
    assert (matrix.row_names, matrix.ignored_columns) == (("1", "2"), ("probe", "flag"))


def test_a_first_column_of_measurements_is_data(tmp_path):
    assert read(tmp_path, "geneA,geneB\n1.5,2\n3,4\n").values.tolist() == [[1.5, 2], [3, 4]]


def test_a_padded_header_of_genes_is_still_read_as_rs(tmp_path):
    matrix = read(tmp_path, "geneA,geneB,class,\ns1,1.5,2,x\ns2,3,4,y\n")
    assert (matrix.row_names, matrix.column_names) == (("s1", "s2"), ("geneA", "geneB"))


def test_repeated_and_date_like_row_names_are_kept_and_recorded(tmp_path):
    record = read(tmp_path, "id,a,b\nx,1,2\nx,3,4\n2-Sep,5,6\n").record()
    assert (record["rows"], record["repeated_row_names"]) == (3, ["x"])
    assert record["row_names_like_dates"] == ["2-Sep"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,a,a\nx,1,2\n", "more than one column is named 'a'"),
        ("id,a,b\nx,1,2\ny,1\nz,1,2\n", "line 3: expected 3 fields"),
        ("id,a,b\nx,1,2\ny,1,2,3\nz,1,2\n", "line 3: 4 fields"),
        ("id,a,b\nx,1,2\ny,1,high\nz,1,2\n", "line 3: column 'b' holds 'high'"),
        ("id,a,b\nx,1,inf\ny,1,2\n", "row 'x', column 'b' is infinite"),
        ("x,2.5,1.5\ny,1.5,2\n", "line 1: expected the names"),
        ("a,b\n7,2\n3,4\n", "could be names or data"),
        ("id,a,b\n", "no rows"),
        ("a,b,c,\nx,1,2,\ny,3,4,odd\n", "line 3: column 4 has no name"),
        ("gene,a,b,\nx,1,2,1.5\ny,3,4,3.5\n", "column 4 has no name"),
        ("id;a;b\nx;1,5;2\ny;1.200;3\n", "line 3: column 'a' holds '1.200', among decimal"),
        ("#1.2\n1\t1\nName\tDescription\ta\ng1\tx\t7\t2\n", "line 4: 4 fields"),
        (GEO.format(""), "supplementary"),
        ("#1.2\n3\t2\nName\tDescription\ta\tb\ng1\tx\t1\t2\n", "declares 3 x 2, but holds 1 x 2"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(("options", "said"), [({}, "4 columns"), ({"cluster": "rows"}, "9 rows")])
def test_a_run_says_which_axis_it_clustered(tmp_path, options, said):
    values = np.random.default_rng(0).normal(size=(9, 4))
    pd.DataFrame(values, list("rstuvwxyz"), list("abcd")).to_csv(tmp_path / "m.csv")
    result = wideboot.hclust(tmp_path / "m.csv", n_resamples=10, rng=1, **options)
    assert f"Clustered the {said}" in wideboot.summary(result)
