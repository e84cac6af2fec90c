import errno
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from scans_on_disk import SCANS, as_text, tables_at

import wideboot
from wideboot import files
from wideboot.association import model, scan, study
from wideboot.association.leaders import BYTES_PER_PLACE
from wideboot.errors import OutputError
from wideboot.execution import ledger
from wideboot.formats.plink import Fileset


class KilledError(Exception):
    pass


@pytest.fixture
def interrupt(monkeypatch):
    """Runs have small blocks and keep each one. `interrupt(n)` stops the next after n."""
    monkeypatch.setattr(ledger, "INTERVAL", 0)
    monkeypatch.setattr(ledger, "_OVERHEAD", np.inf)
    monkeypatch.setattr(model, "_BLOCK_VARIANTS", 200)
    monkeypatch.setattr(study, "_READING_BYTES", 64_000)
    offer, left = ledger.Checkpoints.offer, [np.inf]

    def offer_then_stop(*arguments, **keywords):
        offer(*arguments, **keywords)
        left[0] -= 1
        if not left[0]:
            raise KilledError

    monkeypatch.setattr(ledger.Checkpoints, "offer", offer_then_stop)
    return lambda n: left.__setitem__(0, n)


@pytest.mark.parametrize("name", SCANS)
def test_a_run_that_is_stopped_again_and_again_gets_there(scans, name, interrupt, monkeypatch):
    whole, tries = wideboot.assoc(**scans[name]), 0
    monkeypatch.setattr(scan, "_BATCH_BYTES", BYTES_PER_PLACE * 50 * (len(whole.hits) + 10))
    while (tries := tries + 1) < 40:
        interrupt(3)
        try:
            result = wideboot.assoc(**scans[name], checkpoint="run", threads=1 + tries % 2)
            break
        except KilledError:
            continue
    assert 2 < tries < 40
    assert as_text(result) == as_text(whole)
    wideboot.save(result, "run", report=False)
    assert not list(Path().glob("*resume*"))


def test_without_a_seed_a_run_continues_with_the_one_it_drew(scans, interrupt, monkeypatch):
    keywords = scans["strata"] | {"rng": None, "top": 5}
    first = wideboot.assoc(**keywords, checkpoint="run")
    rows, read = [], Fileset.read
    monkeypatch.setattr(Fileset, "read", lambda self, some: rows.extend(some) or read(self, some))
    assert as_text(wideboot.assoc(**keywords, checkpoint="run")) == as_text(first)
    assert set(rows) == set(first.hit_rows)


def test_other_options_changed_inputs_and_damaged_blocks_are_not_used(scans, interrupt):
    for suffix in (".bed", ".bim", ".fam"):
        Path(f"s{suffix}").write_bytes(Path(scans["filtered"]["genotypes"] + suffix).read_bytes())
    keywords = {"genotypes": "s", "n_resamples": 20, "rng": 1}

    def agrees(**changes):
        resumed = wideboot.assoc(**keywords | changes, checkpoint="run")
        return as_text(resumed) == as_text(wideboot.assoc(**keywords | changes))

    assert agrees()
    assert agrees(test="dominant")
    for path in Path().glob("run.resume*/*/summaries*"):
        path.write_bytes(path.read_bytes()[:500])
    assert agrees()
    content, changed = Path("s.bed").read_bytes(), Path("s.bed").stat().st_mtime_ns
    Path("s.bed").write_bytes(content[:3] + content[43:] + content[3:43])
    os.utime("s.bed", ns=(changed, changed))  # as for two files from one archive
    assert agrees()


def test_a_short_run_writes_nothing(scans, monkeypatch):
    monkeypatch.setattr(ledger, "INTERVAL", 1e6)
    wideboot.assoc(**scans["strata"], checkpoint="run")
    assert not list(Path().iterdir())


def test_a_full_disk_is_a_clear_error_and_earlier_results_stay(scans, interrupt, monkeypatch):
    result = wideboot.assoc(**scans["strata"])
    wideboot.save(result, "run", report=False)
    before = tables_at(Path("run").absolute())
    # Every new file is a link to a device that has no room.
    draft_in = files.draft_in

    def draft_on_full_disk(folder):
        folder.mkdir(parents=True, exist_ok=True)
        (path := draft_in(folder)).symlink_to("/dev/full")
        return path

    monkeypatch.setattr(files, "draft_in", draft_on_full_disk)
    for write in (
        lambda: wideboot.save(result, "run", report=False),
        lambda: wideboot.assoc(**scans["strata"], checkpoint="run"),
        lambda: wideboot.assoc_part(**scans["strata"], part=(1, 2), out="run"),
    ):
        with pytest.raises(OutputError, match=f"cannot write run.*{os.strerror(errno.ENOSPC)}"):
            write()
    assert tables_at(Path("run").absolute()) == before
    assert not list(Path().rglob("*.partial"))


KEEPS_EVERY_BLOCK = """
from wideboot.association import model
from wideboot.execution import ledger
from wideboot.cli import main
ledger.INTERVAL, ledger._OVERHEAD, model._BLOCK_VARIANTS = 0, 1e9, 4
main()
"""


def test_kill_9_at_random_moments(scans, command, tmp_path):
    options = ["assoc", "--bfile", scans["filtered"]["genotypes"], "--seed", "1", "--no-report"]
    options += ["-B", "300", "--permutations", "20", "--top", "50"]
    command(*options, "--out", "whole")
    program = [sys.executable, "-c", KEEPS_EVERY_BLOCK, *options, "--out", "run"]

    def kept():
        return {(path, path.stat().st_mtime_ns) for path in Path().glob("run.resume*/*/*.npz")}

    for delay in np.random.default_rng(0).uniform(0, 0.2, 3):
        before, process = kept(), subprocess.Popen(program, stdout=subprocess.DEVNULL)
        while kept() == before and process.poll() is None:
            time.sleep(0.005)
        time.sleep(delay)
        process.kill()
        process.wait()
    finished = subprocess.run(program, check=True, capture_output=True, text=True)
    assert "Resuming" in finished.stderr or process.returncode == 0
    assert tables_at(tmp_path / "run") == tables_at(tmp_path / "whole")
    assert not [*tmp_path.glob("*resume*"), *tmp_path.glob(".wideboot*")]


def test_a_terminated_run_leaves_no_drafts():
    program = """
import os, signal
from pathlib import Path
from wideboot import cli, files

def write(**_):
    with files.written_together() as draft:
        draft(Path("table")).touch()
        os.kill(os.getpid(), signal.SIGTERM)
        signal.pause()

cli.cli = write
cli.main()
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 143
    assert not list(Path().iterdir())


def test_only_drafts_of_this_container_count_as_orphans(monkeypatch):
    def write(namespace):
        Path(namespace).symlink_to(f"pid:[{namespace}]")
        monkeypatch.setattr(files, "_PROCESS_NAMESPACE", Path(namespace))
        with files.written_together() as draft:
            draft(Path("table")).touch()
        Path(namespace).unlink()
        return len(list(Path().glob(".wideboot*")))

    monkeypatch.setattr(psutil, "pid_exists", lambda _: False)
    Path("link").symlink_to("pid:[1]")
    monkeypatch.setattr(files, "_PROCESS_NAMESPACE", Path("link"))
    files.draft_in(Path()).touch()
    assert [write("2"), write("1")] == [1, 0]


def test_libraries_tidy_up_before_the_quick_exit():
    program = "import atexit, os; from wideboot.cli import main; "
    program += "os.mkdir('scratch'); atexit.register(os.rmdir, 'scratch'); main()"
    subprocess.run([sys.executable, "-c", program, "--version"], check=True, capture_output=True)
    assert not list(Path().iterdir())
