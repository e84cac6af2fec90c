"""Genotype files that change while they are in use."""

import os
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
from genotype_files import copies_of, write_pfileset
from numpy.testing import assert_array_equal
from studies import random_study, write_fileset

import wideboot
from wideboot import InputError
from wideboot.formats.sources import open_files

GENOTYPES, LABELS = random_study()
CHANGED = "has changed since it was opened"


@pytest.fixture(params=[(write_fileset, ".bed"), (write_pfileset, ".pgen")], ids=["bed", "pgen"])
def path(tmp_path, request):
    write, suffix = request.param
    write(tmp_path / "s", GENOTYPES, LABELS + 1)
    os.utime(tmp_path / f"s{suffix}", (1e9, 1e9))  # so that a change never falls in the same tick
    return tmp_path / f"s{suffix}"


def rewrite(path):
    path.write_bytes(path.read_bytes()[:-1] + b"\0")


def truncate(path):
    os.truncate(path, 20)


def replace(path):
    Path(shutil.copy(path, path.with_name("new"))).replace(path)


@pytest.mark.parametrize("change", [rewrite, truncate, replace])
def test_a_change_between_two_reads_is_refused(path, change):
    source = open_files([path])
    copies_of(source)
    change(path)
    with pytest.raises(InputError, match=f"{path.name}: {CHANGED}"):
        copies_of(source)


def test_a_deleted_file_is_named(path):
    source = open_files([path])
    path.unlink()
    with pytest.raises(InputError, match=f"{path.name}: No such file"):
        copies_of(source)


def test_new_permissions_and_links_are_no_change(path):
    source = open_files([path])
    path.chmod(0o400)
    path.with_name("link").hardlink_to(path)
    assert_array_equal(copies_of(source), GENOTYPES)


def test_a_worker_may_see_a_copy_but_not_a_change(path):
    shipped = pickle.dumps(open_files([path]))
    Path(shutil.copy(path, path.with_name("new"))).replace(path)
    there = pickle.loads(shipped)
    assert_array_equal(copies_of(there), GENOTYPES)
    truncate(path)
    for source in (there, pickle.loads(shipped)):
        with pytest.raises(InputError, match=CHANGED):
            copies_of(source)


def test_the_caller_notices_a_change_from_before_its_workers_looked(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    source = open_files([path])
    rewrite(path)
    with (
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
        pytest.raises(InputError, match=CHANGED),
    ):
        wideboot.assoc(source, n_resamples=5, rng=1, executor=pool)
