import multiprocessing
import os
import resource

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from joulefront.errors import BadInput, JoulefrontError
from joulefront.store.journal import Journal, Writer
from joulefront.store.records import Closed


def _write(results, name, count):
    with Writer(Journal(results)) as writer:
        for number in range(count):
            writer.append(Closed(name, str(number), "é\n"))


def test_many_writers_need_no_lock(tmp_path):
    work = [(tmp_path, f"writer {n}", 50) for n in range(6)]
    writers = [
        multiprocessing.get_context("fork").Process(target=_write, args=each) for each in work
    ]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    journal = Journal(tmp_path)
    read = sorted((record.fingerprint, int(record.why)) for _, record in journal.records())
    assert read == [(name, number) for _, name, count in work for number in range(count)]
    assert journal.damage == []


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(0, 1), st.binary(max_size=20).filter(lambda junk: b"}" not in junk))
def test_a_file_torn_anywhere_keeps_its_whole_records(tmp_path_factory, share, junk):
    journal = Journal(tmp_path_factory.mktemp("results"))
    _write(journal.folder.parent, "a", 5)
    (path,) = journal.files()
    kept = path.read_bytes()[: round(share * path.stat().st_size)]
    path.write_bytes(kept + junk)
    whole = max(kept.count(b"}\n") - 1, 0)
    read = [record.why for _, record in journal.records()]
    assert read in ([str(n) for n in range(whole)], [str(n) for n in range(whole + 1)])
    assert len(read) == whole or kept.endswith(b"}")
    assert journal.damage or kept.endswith((b"}", b"}\n")) or not kept


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 5), st.floats(0, 1), st.floats(0, 1), st.binary(max_size=20))
def test_damage_to_a_line_loses_no_other(tmp_path_factory, number, start, end, junk):
    """Line 0 is the header. The damage may take the line's end with it."""
    journal = Journal(tmp_path_factory.mktemp("results"))
    _write(journal.folder.parent, "a", 5)
    (path,) = journal.files()
    lines = path.read_bytes().splitlines(keepends=True)
    start, end = sorted(round(share * len(lines[number])) for share in (start, end))
    lines[number] = lines[number][:start] + b"\0" + junk + lines[number][end:]
    path.write_bytes(b"".join(lines))
    read = [int(record.why) for _, record in journal.records()]
    assert [n for n in read if n != number - 1] == [n for n in range(5) if n != number - 1]
    assert len(read) == len(set(read))
    assert journal.damage


def test_a_record_that_does_not_fit_leaves_no_part(tmp_path):
    journal, limits = Journal(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    with Writer(journal) as writer:
        resource.setrlimit(resource.RLIMIT_FSIZE, (40, limits[1]))
        try:
            with pytest.raises(JoulefrontError, match="run again"):
                writer.append(Closed("a", "lost", ""))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        writer.append(Closed("a", "kept", ""))
    assert ([record.why for _, record in journal.records()], journal.damage) == (["kept"], [])


def test_a_launch_whose_output_does_not_fit_is_still_recorded(study):
    """The program lowers the largest size of a file, which stands in for a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    fill = f"prlimit --pid {os.getpid()} --fsize=100000: ; head -c 200000 /dev/urandom"
    once = f"mkdir {study.beside('filled')} || exit 0"
    study.configure(programs={"p": {"run": f"{once}; {fill}", "shell": True}})
    try:
        with pytest.raises(JoulefrontError, match="run again"):
            study.measure()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (kept,) = study.journalled()
    first, _ = study.measure()
    assert (first["launch_id"], first["status"], study.rows("cases")[0]["n"]) == (kept, "ok", 2)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "journal").mkdir()
    (tmp_path / "journal/1.jsonl").write_text('{"format_version": 99}\n')
    with pytest.raises(BadInput, match="Upgrade joulefront"):
        list(Journal(tmp_path).records())
