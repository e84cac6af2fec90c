import pytest

from wideboot import InputError
from wideboot.formats.design import read_design


def doses(folder, cell):
    (folder / "d.csv").write_text(f"sample,dose\na,{cell}\nb,low\nc,high\n")
    return read_design(folder / "d.csv", ["dose"]).factor("dose").levels


@pytest.mark.parametrize("cell", ["", "NA", "n/a", "#N/A", ".", "#DIV/0!", "#REF!", "#NAME?"])
def test_a_missing_value_is_no_level(tmp_path, cell):
    with pytest.raises(InputError, match="no dose for 'a'"):
        doses(tmp_path, cell)


@pytest.mark.parametrize("cell", ["none", "null", "Na", "#1"])
def test_words_that_may_be_treatments_are_levels(tmp_path, cell):
    assert doses(tmp_path, cell) == (cell, "low", "high")


@pytest.mark.parametrize("cell", ["low\0", "low\u200b", "\ufefflow"])
def test_an_invisible_character_makes_no_level(tmp_path, cell):
    with pytest.raises(InputError, match="spell them alike"):
        doses(tmp_path, cell)


def test_unheaded_notes_do_not_pass_for_the_last_factor(tmp_path):
    path = tmp_path / "d.csv"
    path.write_text("sample,dose,\ns1,1,fine\ns2,2,smudged\n")
    with pytest.raises(InputError, match="line 1: the last column has no name"):
        read_design(path, ["dose"])
    for of_r in ("sample,dose,\n1,s1,1\n2,s2,2\n", "dye,dose,\ns1,Cy3,1\ns2,Cy5,2\n"):
        path.write_text(of_r)
        assert read_design(path, ["dose"]).factor("dose").levels == ("1", "2")
