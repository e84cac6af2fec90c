import pytest
from studies import random_study, write_fileset
from xopen import xopen

from wideboot.association.adjustment import AdjustFor
from wideboot.formats.plink import read_fileset


@pytest.mark.parametrize("name", ["p.loco", "p.LOCO", "p.loco.gz", "p.loco.xz"])
def test_predictions_are_known_by_their_suffix(tmp_path, name):
    fileset = read_fileset(write_fileset(tmp_path / "s", random_study()[0][:2], [1, 2]))
    with xopen(tmp_path / name, "wt", threads=0) as file:
        file.write("FID_IID f1_s1 f0_s0\n1 9 9\n2 0.5 -1\n")
    adjustment = AdjustFor(offset=tmp_path / name).read(fileset.subjects, lambda: {"2"})
    assert adjustment.offset.tolist() == [-1, 0.5]
