import os
import random
import re
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing

import pytest

from memoryadmin.database import slack_space

SCHEMA = """
CREATE TABLE notes (id INTEGER PRIMARY KEY, name TEXT, body TEXT);
CREATE INDEX by_name ON notes (name);
CREATE TABLE keyed (name TEXT PRIMARY KEY, id INTEGER, body TEXT) WITHOUT ROWID;
CREATE INDEX by_id ON keyed (id);
CREATE TABLE empty (nothing_yet);
CREATE VIRTUAL TABLE search USING fts5(name, content=notes, content_rowid=id);
CREATE TRIGGER added AFTER INSERT ON notes BEGIN
    INSERT INTO keyed VALUES (new.name, new.id, new.body);
    INSERT INTO search (rowid, name) VALUES (new.id, new.name);
END;
CREATE TRIGGER changed AFTER UPDATE ON notes BEGIN
    UPDATE keyed SET body = new.body WHERE id = new.id;
END;
CREATE TRIGGER removed AFTER DELETE ON notes BEGIN
    DELETE FROM keyed WHERE id = old.id;
    INSERT INTO search (search, rowid, name) VALUES ('delete', old.id, old.name);
END;
"""
CANARY = re.compile(rb"canary(\d{7})x")


def connect(path, page_size=4096):
    db = sqlite3.connect(path, isolation_level=None)
    db.executescript(
        f"PRAGMA page_size = {page_size}; PRAGMA auto_vacuum = INCREMENTAL;"
        "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA synchronous = OFF"
    )
    return db


def churn(db, seed, steps=2500):
    rng, ids = random.Random(seed), [id_ for (id_,) in db.execute("SELECT id FROM notes")]
    [[page_size]] = db.execute("PRAGMA page_size")

    def body(id_):
        overflows = rng.random() < 0.02
        return f"canary{id_:07}x " * (page_size // 8 if overflows else rng.randrange(12))

    db.execute("BEGIN")
    for fresh in rng.sample(range(seed * 10**6, (seed + 1) * 10**6), steps):
        if (dice := rng.random()) < 0.6 or not ids:
            # It starts at random, since the search index leaves out a shared prefix.
            name = f"{rng.getrandbits(32):08x}canary{fresh:07}x"
            db.execute("INSERT INTO notes VALUES (?, ?, ?)", (fresh, name, body(fresh)))
            ids.append(fresh)
        elif dice < 0.85:
            id_ = rng.choice(ids)
            db.execute("UPDATE notes SET body = ? WHERE id = ?", (body(id_), id_))
        else:
            db.execute("DELETE FROM notes WHERE id = ?", [ids.pop(rng.randrange(len(ids)))])
    db.executemany("DELETE FROM notes WHERE id = ?", zip(rng.sample(ids, len(ids) // 3)))
    db.execute("COMMIT")
    db.executescript(
        "INSERT INTO search (search) VALUES ('optimize');"
        "PRAGMA incremental_vacuum(10); PRAGMA wal_checkpoint(TRUNCATE)"
    )


def roots(db):
    return [1, *(root for (root,) in db.execute("SELECT rootpage FROM sqlite_master") if root)]


def wipe(db, path):
    """As `purge_deleted_bytes` does it."""
    db.execute("BEGIN IMMEDIATE")
    command = [
        sys.executable,
        "-I",
        "-S",
        slack_space.__file__,
        path,
        *map(str, [os.getpid(), *roots(db)]),
    ]
    subprocess.run(command, check=True)
    for sql in ("PRAGMA shrink_memory", "PRAGMA user_version = 0", "COMMIT"):
        db.execute(sql)


def deleted_but_there(db, path):
    # Closing the file in this process would drop SQLite's locks on it.
    found = CANARY.findall(subprocess.check_output(["/bin/cat", path]))
    return {int(id_) for id_ in found} - {id_ for (id_,) in db.execute("SELECT id FROM notes")}


def sound_rows(path):
    """Through a connection that has no page in its cache."""
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        db.execute("INSERT INTO search (search, rank) VALUES ('integrity-check', 1)")
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: db.execute(f"SELECT * FROM {name}").fetchall() for (name,) in tables}


@pytest.mark.parametrize(("page_size", "seed"), [(1024, 1), (4096, 2), (65536, 4)])
def test_deleted_rows_outlive_secure_delete_but_not_the_wipe(tmp_path, page_size, seed):
    path = tmp_path / "db"
    with closing(connect(path, page_size)) as db:
        db.executescript(SCHEMA)
        survivors = set()
        for round_ in (seed, seed + 5):  # the second works on wiped pages
            churn(db, round_)
            before = sound_rows(path)
            survivors |= deleted_but_there(db, path)

            wipe(db, path)

            assert deleted_but_there(db, path) == set()
            assert sound_rows(path) == before
    assert survivors


def test_merging_the_search_index_drops_the_deleted_words_that_headed_its_pages(tmp_path):
    with closing(connect(tmp_path / "db")) as db:
        db.executescript(SCHEMA)
        churn(db, seed=1)
        headings = "SELECT term FROM search_idx WHERE length(term) > 0"
        assert db.execute(headings).fetchall()
        db.execute("DELETE FROM notes WHERE id > (SELECT min(id) FROM notes)")
        db.execute("INSERT INTO search (search) VALUES ('optimize')")
        assert db.execute(headings).fetchall() == []


@pytest.fixture
def leaf(tmp_path):
    """A closed file whose second page is a leaf, with deleted rows in its gap and a free block."""
    path = tmp_path / "db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            "PRAGMA page_size = 4096; PRAGMA secure_delete = OFF; CREATE TABLE t (body);"
            "INSERT INTO t VALUES ('kept'), ('a canary'), ('kept'), ('a canary');"
            "DELETE FROM t WHERE body != 'kept'"
        )
    return path


def test_the_gap_and_the_free_blocks_are_both_zeroed(leaf):
    assert leaf.read_bytes().count(b"canary") == 2
    slack_space.wipe(leaf, os.getppid(), [1, 2])
    assert [leaf.read_bytes().count(word) for word in (b"canary", b"kept")] == [0, 2]


def test_another_connection_does_not_write_its_cached_copies_back(leaf):
    with closing(connect(leaf)) as db, closing(connect(leaf)) as other:
        other.execute("SELECT * FROM t").fetchall()
        wipe(db, leaf)
        other.execute("UPDATE t SET body = 'KEPT'")
    assert [leaf.read_bytes().count(word) for word in (b"canary", b"KEPT")] == [0, 2]


@pytest.mark.parametrize(
    ("offset", "value"),
    [(0, 0), (1, 20), (5, 4), (5, 4095)],
    ids=["no b-tree", "free block in the gap", "cells in the header", "cell in the gap"],
)
def test_a_damaged_page_is_left_as_it_is(leaf, offset, value):
    damaged = bytearray(leaf.read_bytes())
    struct.pack_into(">H", damaged, 4096 + offset, value)
    leaf.write_bytes(damaged)
    with pytest.raises(ValueError, match="page"):
        slack_space.wipe(leaf, os.getppid(), [2])
    assert leaf.read_bytes() == damaged


def test_a_tree_that_loops_is_an_error_and_not_a_lock_held_for_ever(leaf):
    interior = struct.pack(">BHHHBI", 5, 0, 0, 4096, 0, 2).ljust(4096, b"\0")
    leaf.write_bytes(leaf.read_bytes()[:4096] + interior)
    with pytest.raises(ValueError, match="two parents"):
        slack_space.wipe(leaf, os.getppid(), [2])


def test_nothing_is_written_once_the_holder_of_the_lock_has_died(leaf):
    before = leaf.read_bytes()
    with pytest.raises(RuntimeError, match="lock is gone"):
        slack_space.wipe(leaf, os.getppid() + 1, [2])
    assert leaf.read_bytes() == before
