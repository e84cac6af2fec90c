"""PLINK 2 filesets, VCF, BCF, and several files as one study."""

import gzip
import re
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cyvcf2
import numpy as np
import pgenlib
import pytest
from genotype_files import (
    bgzf_block,
    copies_of,
    dosages_of,
    vcf_text,
    write_pfileset,
    write_vcf,
)
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from studies import random_study, write_fileset
from xopen import xopen

import wideboot
from wideboot import InputError
from wideboot.formats import pgen, vcf
from wideboot.formats.sources import open_files

GENOTYPES, LABELS = random_study(70, 30)
DOSAGES = np.where(GENOTYPES < 0, -1, np.random.default_rng(1).uniform(0, 2, (70, 30)).round(3))
DOSAGES[:, ::4] = GENOTYPES[:, ::4]  # genotyped variants among the imputed


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pgen, "_CHUNK_BYTES", 700)  # so that small files span several
    monkeypatch.setattr(vcf, "_BLOCK_CALLS", 500)
    write_fileset("b", GENOTYPES, LABELS + 1)
    write_pfileset("p", GENOTYPES, LABELS + 1)
    write_vcf("v.vcf", GENOTYPES)


def edit(path, change):
    Path(path).write_bytes(change(Path(path).read_bytes()))


def scan(*paths):
    return wideboot.assoc(open_files(paths), LABELS, n_resamples=20, rng=1).variants


def small_vcf(*records):
    Path("s.vcf").write_text(vcf_text(records, "abcd"))
    return open_files(["s.vcf"])


def test_every_format_gives_the_same_table():
    text = Path("v.vcf").read_bytes()
    Path("gzip.vcf.gz").write_bytes(gzip.compress(text))
    Path("bgzip.vcf.gz").write_bytes(bgzf_block(text) + bgzf_block(b""))
    Path("no_suffix").write_bytes(text.replace(b"\n", b"\r\n").rstrip())
    Path("blank.vcf").write_bytes(text + b"\n")
    reader = cyvcf2.VCF("v.vcf")
    writer = cyvcf2.Writer("v.bcf", reader, "wb")
    for record in reader:
        writer.write_record(record)
    writer.close()
    expected = scan("b")
    for name in ("p", "p.psam", "no_suffix", *Path().glob("*.[vb]cf*")):
        assert_frame_equal(scan(name), expected, check_exact=True)
        assert not open_files([name]).has_dosages


@pytest.mark.parametrize("names", [["b"], ["p"], ["v.vcf"], ["d"], ["d.vcf"], ["v.vcf", "d"]])
def test_threads_read_any_rows_in_any_order(names):
    write_pfileset("d", DOSAGES, LABELS + 1, chromosome=2)
    write_vcf("d.vcf", DOSAGES)
    truth = np.hstack([DOSAGES if name[0] == "d" else GENOTYPES for name in names])
    source = open_files(names)
    assert source.has_dosages == (names[-1][0] == "d")

    def check(seed):
        rows = np.random.default_rng(seed).integers(truth.shape[1], size=seed + 1)
        assert_allclose(dosages_of(source, rows), truth[:, rows], atol=0.51 / 16384, rtol=0)
        assert_array_equal(copies_of(source, rows), np.floor(truth[:, rows] + 0.5))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(60)))
    assert source.read(np.arange(0)).shape == (0, 3)
    assert source.read_dosages(np.arange(0)).shape == (0, 70)


def test_one_dosage_far_down_a_pgen_is_found():
    calls = np.ones((4, 70_000))
    assert not open_files([write_pfileset("d", calls, [1] * 4)]).has_dosages
    calls[2, -2] = 0.6
    assert open_files([write_pfileset("d", calls, [1] * 4)]).has_dosages


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n") + b"\r\n",
        lambda text: text.replace(b"\t", b"  ").rstrip(),
        lambda text: text.replace(b"\t1000\t", b"\t1e+03\t").replace(b"#FID", b"# A note\n#fid"),
        lambda text: text.replace(b"#CHROM", b"##contig=<ID=a,length=1>\n" * 99 + b"#CHROM"),
    ],
)
def test_pvar_and_psam_as_people_save_them(change):
    edit("p.pvar", change)
    edit("p.psam", change)
    assert_frame_equal(wideboot.assoc(open_files(["p"]), n_resamples=20, rng=1).variants, scan("b"))


def test_a_pvars_info_is_not_held_in_memory(monkeypatch):
    monkeypatch.setattr("wideboot.formats.text._CHUNK", 70_000)
    edit("p.pvar", lambda text: text.replace(b"AF=0.5", b'NOTE="a b"' * 30_000))
    tracemalloc.start()
    try:
        source = open_files(["p"])
        assert tracemalloc.get_traced_memory()[1] < Path("p.pvar").stat().st_size / 3
    finally:
        tracemalloc.stop()
    assert_frame_equal(source.variants, open_files(["b"]).variants)


def test_a_compressed_pvar_and_plink_1_layouts():
    with xopen("p.pvar.zst", "wb", threads=0) as file:
        file.write(Path("b.bim").read_bytes())
    Path("p.pvar").unlink()
    Path("p.psam").write_bytes(Path("b.fam").read_bytes())
    assert_frame_equal(scan("p.pvar.zst"), scan("b"))


def test_a_pvar_without_a_header_may_lack_the_centimorgans():
    Path("p.pvar").write_text(Path("b.bim").read_text().replace("\t0\t", "\t"))
    assert_frame_equal(scan("p"), scan("b"))


def test_a_psam_as_a_data_frame_writes_it():
    write_pfileset("p", GENOTYPES[:2], [1, 2])
    Path("p.psam").write_text("Y,SEX,MAT,PAT,IID\n2,1.00,0.0,0.0,a\n1,2.00,,7.0,b\n")
    subjects = open_files(["p"]).subjects
    assert (list(subjects.name), list(subjects.phenotype)) == (["a", "b"], ["2", "1"])
    assert (list(subjects.male), list(subjects.founder)) == ([True, False], [True, False])


def test_psam_columns_are_found_by_name():
    write_pfileset("p", GENOTYPES[:2], [1, 2])
    Path("p.psam").write_text(
        "#IID\tSID\tPAT\tMAT\tY\tSEX\n007\t0\t0\t0\t2\t2\nNA\t0\ta\tb\t1\t1\n"
    )
    subjects = open_files(["p"]).subjects
    assert (list(subjects.name), list(subjects.phenotype)) == (["007", "NA"], ["2", "1"])
    assert (list(subjects.male), list(subjects.founder)) == ([False, True], [True, False])


def test_multiallelic_variants_of_a_pgen_are_skipped_and_counted():
    write_pfileset("p", GENOTYPES[:2, :3], [1, 2])
    with pgenlib.PgenWriter(b"p.pgen", 2, 3, allele_ct_limit=3) as writer:
        for alleles in ([0, 1, 1, 1], [2, 2, 0, 1], [0, 0, -9, -9]):
            writer.append_alleles(np.array(alleles, np.int32))
    edit("p.pvar", lambda text: text.replace(b"v1\tG\tA", b"v1\tG\tA,T"))
    source = open_files(["p"])
    assert (source.skipped, list(source.variants["id"])) == ({"multiallelic": 1}, ["v0", "v2"])
    assert_array_equal(copies_of(source), [[1, 0], [2, -1]])


def drop_last_line(text):
    return text.rstrip().rpartition(b"\n")[0]


@pytest.mark.parametrize(
    ("path", "change", "message"),
    [
        ("p.pgen", lambda data: data[:-1], "p.pgen: is truncated"),
        ("p.pgen", lambda data: data[:25], "p.pgen: is truncated"),
        ("p.pgen", lambda data: data[:5], "p.pgen: is truncated"),
        ("p.pgen", lambda data: b"", "not a PLINK 2"),
        ("p.pvar", drop_last_line, "holds 30 variants.*p.pvar lists 29"),
        ("p.psam", drop_last_line, "70 subjects.*p.psam lists 69"),
        ("p.pvar", lambda text: text.replace(b"\tALT", b"\tA1"), "line 2: the header lacks 'ALT'"),
        ("p.pvar", lambda text: text.replace(b"\t2000\t", b"\tx\t"), "line 4: the position"),
        ("p.psam", lambda text: text.replace(b"f1\ts1\t", b"f0\ts0\t"), "line 3.*twice"),
        ("p.psam", lambda text: text.replace(b"s1\tNA", b"s1\t1\t2"), "line 3: 5 fields"),
        ("p.psam", lambda text: text.replace(b"s1\tNA", b"s1"), "line 3: expected 4"),
        ("v.vcf", lambda text: text.replace(b"\ts1\t", b"\t"), "names 69 subjects.*has 70 calls"),
        ("v.vcf", lambda text: text[:-1] + b"\t0/0\n", "record 30 has 71 calls"),
        ("v.vcf", lambda text: text.replace(b"\ts1\t", b"\t\xe9\t"), "must be UTF-8"),
        ("v.vcf", lambda text: text[: text.index(b"\tv29") + 6], "record 30.*cut short"),
        ("v.vcf", lambda text: text.replace(b"v3\tG", b"v3\t\xe9"), "is not UTF-8"),
        ("v.vcf", lambda text: text.replace(b"\tGT\t", b"\tXX:GT\t"), "GT must come first"),
        ("v.vcf", lambda text: text.replace(b"\tA\t", b"\t.\t"), "ALT does not list"),
        ("v.vcf", lambda text: text[:-50], r"record 30 \(after 1:29000\)"),
        ("v.vcf", lambda text: text.replace(b"\ts1\t", b"\ts0\t"), "names each subject once"),
        ("v.vcf", lambda text: text.partition(b"\n")[2], "start with ##fileformat"),
        ("v.vcf", lambda text: text[: text.index(b"1\t1000")], "has no variants"),
        ("v.vcf", lambda text: text[: text.index(b"\tFORMAT")] + b"\n", "no subjects"),
        ("v.vcf", lambda text: bgzf_block(drop_last_line(text) + b"\n"), "no end marker"),
        ("v.vcf", lambda text: gzip.compress(text)[:-9], "v.vcf"),
        ("v.vcf", lambda text: text.replace(b"\tA\t", b"\tA,C\t"), "skipped 30 multiallelic"),
    ],
)
def test_damaged_files_are_refused_in_one_line(path, change, message, capfd):
    edit(path, change)
    with pytest.raises(InputError, match=message):
        open_files([path])
    assert capfd.readouterr().err == ""


def test_ds_of_a_type_that_holds_no_number():
    edit(write_vcf("d.vcf", DOSAGES), lambda text: text.replace(b"Type=Float", b"Type=\xff"))
    with pytest.raises(InputError, match="DS must be one number"):
        open_files(["d.vcf"])


@pytest.mark.parametrize("contig", ["7", "scaffold_1", "HLA-A*01:01", "gi|9|ref|NC_1.2|"])
@pytest.mark.parametrize("n_before", [0, 1])
def test_a_malformed_record_on_a_contig_that_the_header_lacks(contig, n_before):
    records = [(f"{name} 5 v G A", "GT", "0/0 0/1 1/1 0/0") for name in ["a"] * n_before + [contig]]
    source = small_vcf(*records)
    assert (source.variants["chromosome"][-1], list(copies_of(source)[:, -1])) == (
        contig,
        [0, 1, 2, 0],
    )
    head, _, last = Path("s.vcf").read_text().rstrip().rpartition("\n")
    cut_short = [last[:end] for end in range(1, last.rindex("\t"))]
    for faulty in [last.replace("0/1", "NA"), last.replace("\t5\t", "\tx\t"), *cut_short]:
        Path("s.vcf").write_text(f"{head}\n{faulty}\n")
        with pytest.raises(InputError, match=f"record {len(records)}.*malformed"):
            open_files(["s.vcf"])


def test_blank_lines_among_a_vcfs_records_are_passed_over():
    edit("v.vcf", lambda text: re.sub(rb"\n(1\t\d000\t)", rb"\n\n \r\n\t\t\t\n\1", text) + b"\n\n")
    assert_array_equal(copies_of(open_files(["v.vcf"])), GENOTYPES)


def test_gt_declared_as_a_number():
    Path("s.vcf").write_text(vcf_text([("1 5 v G A", "GT", "1")], "a").replace("String", "Integer"))
    with pytest.raises(InputError, match="Type=String"):
        open_files(["s.vcf"])


def test_odd_vcf_records():
    source = small_vcf(
        ("1 5 . A G", "GT", "./1 0/. 1 ."),
        ("1 6 m A G,T", "GT", "0/2 0/0 0/0 0/0"),
        ("1 7 p A G", "DP", "1 2 3 4"),
        ("scaffold_1 4000000000 . A .", "GT", "0|0 0/0 0 ./."),
        ("X 9 x A G", "DS", "0 1 0.5 1"),
    )
    assert_array_equal(copies_of(source).T, [[-1, -1, 2, -1], [0, 0, 0, -1]])
    assert source.variants.row(1) == ("scaffold_1", 4_000_000_000, ".", "A", ".")
    assert source.notes == {"half calls taken as missing": 2}
    assert list(source.skipped.values()) == [1, 1, 1]


def test_ds_comes_before_gt_and_a_haploid_dosage_is_doubled():
    source = small_vcf(("X 5 . A G", "GT:DS", "./.:0.5 0/1:. 1:0.75 1/1:2.001"))
    assert_array_equal(dosages_of(source)[:, 0], [0.5, 1, 1.5, 2])
    uncalled = "GT:DS", ".:0.4 ./.:0.4 .:. 0/0:0"
    source = small_vcf(("1 5 . A G", *uncalled), ("X 5 . A G", *uncalled))
    assert_allclose(dosages_of(source).T, [[0.4, 0.4, -1, 0], [0.8, 0.4, -1, 0]], atol=1e-4)


def test_males_are_known_by_their_haploid_calls_on_x():
    sex = np.arange(70) % 2
    calls = np.where((sex[:, None] == 1) & (GENOTYPES == 1), 2, GENOTYPES)
    write_fileset("b", calls, LABELS + 1, sex=sex, chromosomes=["X"] * 30)
    cells = np.array([["0/0", "0/1", "1/1", "."], ["0", "", "1", "."]])[sex[:, None], calls]
    records = [(f"X {1000 * (j + 1)} v{j} G A", "GT", " ".join(cells[:, j])) for j in range(30)]
    Path("v.vcf").write_text(vcf_text(records, [f"s{i}" for i in range(70)]))
    assert_frame_equal(scan("v.vcf"), scan("b"))
    assert list(open_files(["v.vcf"]).notes.values()) == [35]
    assert "diploid in all" in next(iter(small_vcf(("X 5 . A G", "GT", "0/0 1/1 . 0/1")).notes))


@pytest.mark.parametrize(
    ("fields", "calls", "message"),
    [
        ("GT", "0/0 0/2 0/0 0/0", "1:5: subject 'b'.*ALT does not list"),
        ("GT", "0/0 0/0 0/1/1 0/0", "subject 'c' has over two alleles"),
        ("DS", "0 0 0 2.5", "subject 'd' has DS 2.5, outside 0 to 2"),
        ("GT:DS", "1:2 0:0 0:0 0:0", "haploid"),
        ("DS", "0,5 1,5 0,1 0,1", "one number for each subject"),
    ],
)
def test_impossible_calls_are_refused(fields, calls, message):
    with pytest.raises(InputError, match=message):
        small_vcf(("1 5 . A G", fields, calls))


def test_files_of_any_kind_join_by_id_in_chromosome_order():
    order = np.random.default_rng(0).permutation(70)
    write_vcf("chr1.vcf", GENOTYPES[:, :8])
    write_pfileset(
        "chr2", GENOTYPES[order, 8:16], LABELS[order] + 1, subjects=order, chromosome=2, first=8
    )
    write_fileset("chr10", GENOTYPES[:, 16:24], [-9] * 70, chromosomes=[10] * 8)
    write_vcf("chrX.vcf", GENOTYPES[::-1, 24:], subjects=range(70)[::-1], chromosome="X")
    Path("chr1.vcf.tbi").touch()
    source = open_files(["chr*"])
    assert_array_equal(copies_of(source), GENOTYPES)
    assert list(source.variants["chromosome"].unique(maintain_order=True)) == ["1", "2", "10", "X"]
    assert len(source.files) == 8
    joined = wideboot.assoc(source, n_resamples=20, rng=1).variants  # phenotypes from the .psam
    assert_frame_equal(joined["p_value", "boot_se"], scan("b")["p_value", "boot_se"])
    assert len(open_files(["chr[12]"], "pfile").variants) == 8


def test_files_that_disagree():
    write_pfileset("q", GENOTYPES, LABELS + 1, subjects=range(1, 71), chromosome=2)
    with pytest.raises(InputError, match=r"q.psam.*b.fam, but lacks 'f0 s0', and adds 'f70 s70'"):
        open_files(["b", "q"])
    with pytest.raises(InputError, match=r"b.bed and p.pgen both hold variant 'v0' at 1:1000"):
        open_files(["b", "p"])
    write_pfileset("q", GENOTYPES, np.r_[2 - LABELS[:3], LABELS[3:] + 1], chromosome=2)
    assert list(open_files(["b", "q"]).notes.values()) == [3]


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("absent", None, "neither absent.bed nor absent.pgen"),
        ("absent", "pfile", "absent.pgen: No such file"),
        ("chr*", "vcf", "matches no file"),
        ("p", "bfile", "try --pfile"),
        ("b.bed", "vcf", "try --bfile"),
        ("v.vcf", "pfile", "try --vcf"),
        ("both", None, "could mean both.bed or both.pgen"),
        ("u.bgen", None, "plink2 --bgen u.bgen ref-first --sample u.sample --make-pgen"),
        ("u", "pfile", "plink2 --bgen u.bgen"),
    ],
)
def test_names_that_lead_nowhere(name, kind, message):
    for path in ("both.bed", "both.pgen", "u.bgen"):
        Path(path).touch()
    with pytest.raises(InputError, match=message):
        open_files([name], kind)


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("p", "pgenlib", "pgen"), ("v.vcf", "cyvcf2", "vcf")]
)
def test_a_missing_extra_names_its_install_command(monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'pip install "wideboot\[{extra}\]"'):
        open_files([name])


def test_swapped_alleles_give_the_same_test_and_the_reciprocal_odds_ratio():
    write_vcf("swapped.vcf", np.where(GENOTYPES < 0, -1, 2 - GENOTYPES))
    edit("swapped.vcf", lambda text: text.replace(b"\tG\tA\t", b"\tA\tG\t"))
    ours, swapped = scan("v.vcf"), scan("swapped.vcf")
    assert (ours["effect_allele"][0], swapped["effect_allele"][0]) == ("A", "G")
    assert_allclose(swapped["p_value"], ours["p_value"], rtol=1e-6)
    assert_allclose(swapped["odds_ratio"], 1 / ours["odds_ratio"], rtol=1e-6)
    assert_allclose(swapped["boot_bias"], -ours["boot_bias"], atol=1e-5)


def test_a_monomorphic_variant_has_no_statistic_and_is_never_first():
    write_vcf("v.vcf", np.where(np.arange(30) == 0, 0, GENOTYPES))
    edit("v.vcf", lambda text: text.replace(b"v0\tG\tA", b"v0\tG\t."))
    result = wideboot.assoc(open_files(["v.vcf"]), LABELS, n_resamples=20, rng=1)
    assert np.isnan(result.variants["p_value"].to_numpy()[0])
    assert result.hits.filter(id="v0")["first_frequency"].sum() == 0


def test_variants_are_told_apart_by_row_and_not_by_id():
    edit("v.vcf", lambda text: re.sub(rb"\tv\d+\t", b"\t.\t", text))
    edit("b.bim", lambda text: re.sub(rb"\tv\d+\t", b"\trs1\t", text))
    for name in ("v.vcf", "b"):
        assert_frame_equal(scan(name).drop("id"), scan("p").drop("id"))


def test_a_pvar_declares_its_species():
    path = Path(f"{write_pfileset('sheep', GENOTYPES, LABELS + 1, chromosome=24)}.pvar")
    variants = path.read_text()
    path.write_text("##chrSet=<ID=1,autosomePairCt=26,X,Y,XY,M>\n" + variants)
    sheep, human = (wideboot.assoc(name, n_resamples=5, rng=1) for name in ("sheep.pgen", "b"))
    assert_array_equal(sheep.variants["statistic"], human.variants["statistic"])

    path.write_text("##chrSet=<ID=1,haploidAutosomeCt=24>\n" + variants)
    with pytest.raises(InputError, match="haploid species"):
        wideboot.assoc("sheep.pgen")


def test_strata_spelled_in_two_ways_are_one_or_refused():
    def scan(*spellings):
        within = np.resize(spellings, len(LABELS))
        return wideboot.assoc("b", within=within, n_resamples=5, rng=1).variants

    assert_frame_equal(scan("1", "2", "1.0", "2.00"), scan("1", "2"))
    with pytest.raises(InputError, match=r"Oslo.*spell them alike"):
        scan("Oslo", "Bergen", "Oslo.")
