import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scans_on_disk import SCANS, as_text, tables_at
from studies import random_study, write_fileset

import wideboot
from wideboot.association import part_files, parts, resuming, scan
from wideboot.association.leaders import BYTES_PER_PLACE
from wideboot.formats.plink import Fileset


def write_parts(keywords, total, out="run", **more):
    return [
        wideboot.assoc_part(**keywords | more, part=(number, total), out=out)
        for number in range(1, total + 1)
    ]


@pytest.fixture
def rows_read(monkeypatch):
    rows, read = [], Fileset.read
    monkeypatch.setattr(Fileset, "read", lambda self, some: rows.extend(some) or read(self, some))
    return rows


@pytest.mark.parametrize("name", SCANS)
def test_merged_parts_equal_one_run(scans, name):
    whole = wideboot.assoc(**scans[name], threads=1)
    write_parts(scans[name], 3)
    merged = wideboot.merge("run")
    assert as_text(merged) == as_text(whole)
    assert merged.run.data == whole.run.data
    assert merged.findings == whole.findings


def test_a_part_reads_its_own_variants_and_the_merge_only_the_hits(scans, rows_read):
    keywords = scans["strata"] | {"top": 10, "permutations": 0}
    wideboot.assoc_part(**keywords, part=(2, 3), out="run")
    assert set(rows_read) == set(range(300, 600))
    write_parts(keywords, 3)
    rows_read.clear()
    assert set(wideboot.merge("run").hit_rows) == set(rows_read)


def test_parts_and_merge_may_rank_replicates_in_different_batches(scans, monkeypatch, rows_read):
    keywords = scans["filtered"]
    whole = wideboot.assoc(**keywords)
    monkeypatch.setattr(scan, "_BATCH_BYTES", 40 * BYTES_PER_PLACE * 16)
    write_parts(keywords, 2)
    monkeypatch.setattr(scan, "_BATCH_BYTES", 40 * BYTES_PER_PLACE * 25)
    rows_read.clear()
    assert as_text(wideboot.merge("run")) == as_text(whole)
    assert len(set(rows_read)) == 40


def test_a_part_whose_lists_prove_too_short_is_ranked_again(monkeypatch):
    # Parts keep lists of 2, and the whole needs longer ones.
    monkeypatch.setattr(parts, "DEFAULT_TOP", 2)
    genotypes, labels = random_study(80, 200)
    keywords = {"genotypes": write_fileset("s", genotypes, labels + 1), "n_resamples": 30, "rng": 1}
    write_parts(keywords, 2)
    assert as_text(wideboot.merge("run")) == as_text(wideboot.assoc(**keywords))


def test_a_part_that_the_filters_empty_still_merges():
    genotypes, labels = random_study(50, 30)
    genotypes[:, :10] = 0
    keywords = {"genotypes": write_fileset("s", genotypes, labels + 1), "maf": 0.05, "rng": 1}
    write_parts(keywords, 3)
    assert as_text(wideboot.merge("run")) == as_text(wideboot.assoc(**keywords))


@pytest.fixture
def study():
    genotypes, labels = random_study(50, 40)
    write_fileset("s", genotypes, labels + 1)
    return {"genotypes": "s", "n_resamples": 10, "rng": 1}


def test_missing_parts_are_named_as_slurm_takes_them(study):
    for path in np.array(write_parts(study, 7))[[1, 3, 4, 5]]:
        path.unlink()
    with pytest.raises(wideboot.InputError, match="missing parts 2,4-6 of 7"):
        wideboot.merge("run")


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"rng": 2}, "the seed is 2, not 1"),
        ({"maf": 0.1}, "maf is 0.1, not left out"),
        ({"genotypes": "other"}, "input other.fam is not the same"),
    ],
)
def test_a_foreign_part_is_named_with_what_differs(study, other, cause):
    for suffix in (".bed", ".bim", ".fam"):
        shutil.copy(f"s{suffix}", f"other{suffix}")
    Path("other.fam").write_text(Path("s.fam").read_text().replace("s0 ", "x0 "))
    write_parts(study, 3)
    wideboot.assoc_part(**study | other, part=(1, 3), out="run")
    with pytest.raises(wideboot.InputError, match=f"run.part-1-of-3.zip: foreign.*{cause}"):
        wideboot.merge("run")


def test_parts_of_another_split_damaged_renamed_or_newer_are_named(study):
    first, second, _ = write_parts(study, 3)
    stray = wideboot.assoc_part(**study, part=(1, 2), out="run")
    with pytest.raises(wideboot.InputError, match=r"1-of-2\.zip: not of the same split"):
        wideboot.merge("run")
    stray.unlink()
    content = second.read_bytes()
    middle = len(content) // 2
    flipped = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
    for wrong, cause in (content[:-99], "damaged"), (flipped, "damaged"), (first.read_bytes(), "1"):
        second.write_bytes(wrong)
        with pytest.raises(wideboot.InputError, match=rf"2-of-3\.zip: .*{cause}"):
            wideboot.merge("run")
    manifest = json.loads(zipfile.Path(first, "manifest.json").read_text())
    with zipfile.ZipFile(first, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(wideboot.InputError, match="format version 99"):
        wideboot.merge("run")


def test_an_input_that_changed_after_the_parts_is_refused(study):
    write_parts(study, 2)
    content = bytearray(Path("s.bed").read_bytes())
    content[5] ^= 3
    Path("s.bed").write_bytes(content)
    with pytest.raises(wideboot.InputError, match=r"s\.bed has changed"):
        wideboot.merge("run")


def test_a_part_from_another_release_is_foreign(study, monkeypatch):
    write_parts(study, 3)
    monkeypatch.setattr(wideboot, "__version__", "99.0")
    wideboot.assoc_part(**study, part=(2, 3), out="run")
    with pytest.raises(wideboot.InputError, match=r"2-of-3\.zip: foreign.*wideboot is 99\.0"):
        wideboot.merge("run")


def test_a_large_input_of_the_same_size_and_time_is_told_apart(monkeypatch):
    monkeypatch.setattr(part_files, "_HASHED_BYTES", 0)
    monkeypatch.setattr(resuming, "_SAMPLE_BYTES", 4)
    for number in (1, 2):
        genotypes, _ = random_study(50, 40, seed=number)
        write_fileset("s", genotypes, np.arange(50) % 2 + 1)
        for path in Path().glob("s.*"):
            os.utime(path, (1, 1))
        wideboot.assoc_part("s", rng=1, n_resamples=10, part=(number, 2), out="run")
    with pytest.raises(wideboot.InputError, match=r"s\.bed is not the same"):
        wideboot.merge("run")


def test_a_part_refuses_a_pipe(study):
    os.mkfifo("keep")
    with pytest.raises(wideboot.InputError, match="keep: is not a plain file"):
        wideboot.assoc_part(**study, keep="keep", part=(1, 2), out="run")


def test_parts_of_format_1_still_merge(tmp_path):
    shutil.copytree(Path(__file__).with_name("format_1"), tmp_path, dirs_exist_ok=True)
    merged = wideboot.merge("run")
    again = wideboot.assoc("s", n_resamples=8, rng=1, permutations=9, mind=0.5)
    assert np.array_equal(merged.top_lists, again.top_lists)
    for name in ("boot_se", "boot_ci_upper", "family_wise_p_value"):
        np.testing.assert_allclose(merged.variants[name], again.variants[name], rtol=1e-5)


def test_from_the_command_line_and_from_another_folder(study, command, tmp_path, monkeypatch):
    scan_options = ("assoc", "--bfile", "s", "-B", 10, "--no-report")
    assert "needs --seed" in command(*scan_options, "--part", "1/2", fails=True)
    assert "no part 0/2" in command(*scan_options, "--seed", 1, "--part", "0/2", fails=True)
    assert "cannot be split" in command(*scan_options, "--seed", 1, "--part", "1/41", fails=True)
    command(*scan_options, "--seed", 1, "--out", "whole")
    for number in (2, 1):
        command(*scan_options, "--seed", 1, "--out", "run", "--part", f"{number}/2")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    command("merge", "../run", "--no-report")
    assert tables_at(tmp_path / "run") == tables_at(tmp_path / "whole")
    assert not list(tmp_path.glob("*resume*"))


@pytest.mark.parametrize("scheme", ["stratified", "plain"])
def test_a_part_refuses_the_tiny_strata_that_its_merge_would(tmp_path, scheme):
    wideboot.simulate(tmp_path / "s", cases=20, controls=20, variants=100, rng=1)
    keywords = {"within": [row // 2 for row in range(40)], "scheme": scheme, "rng": 1}
    with pytest.raises(wideboot.InputError, match="too few to resample"):
        wideboot.assoc_part(tmp_path / "s", part=(1, 2), out=tmp_path / "run", **keywords)
