"""LANCE_SQLITE_ROOTS on a local disk, names in manifests, and files that are not files."""

import contextlib
import os
import shutil
import sqlite3

import lance
import pytest
from support.extension import connect, quote, rows, scalar
from support.manifests import edit_manifest
from support.oracle import UNSHARDED, create_table, lance_flush
from support.shard_files import commit_change, manifest_path, measured_entry, mem_wal_dir
from support.writing import flush, insert_ids, open_memtable, refused, snapshot

OUTSIDE = "outside LANCE_SQLITE_ROOTS"
VERSIONS = "SELECT count(*) FROM lance_versions(?)"
READERS = ["sstables", "shards", "wal", "feature_flags", "versions", "tags", "branches"]
READERS += ["schema", "fragments", "indexes", "config", "files", "tables"]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    table = create_table(tmp_path_factory.mktemp("template") / "t", base=[(1, "a", 1.0)])
    lance_flush(table, [(2, "b", 2.0)])
    lance.dataset(table).tags.create("first", 1)
    insert_ids(open_memtable(table), 3)
    return table


@pytest.fixture
def inside(template, tmp_path, monkeypatch):
    monkeypatch.setenv("LANCE_SQLITE_ROOTS", str(tmp_path / "root"))
    return shutil.copytree(template, tmp_path / "root" / "t")


@pytest.fixture
def outside(template, inside, tmp_path):
    """A table in a sibling of the root whose name starts with the root's."""
    return shutil.copytree(template, tmp_path / "root2" / "t")


@pytest.mark.parametrize("function", READERS)
def test_every_reader_is_confined(db, inside, outside, function):
    rows(db, f"SELECT * FROM lance_{function}(?)", inside)
    with refused(OUTSIDE):
        rows(db, f"SELECT * FROM lance_{function}(?)", outside)
    with refused(OUTSIDE):
        db.execute(f"CREATE VIRTUAL TABLE t USING lance_{function}({quote(outside)})")
        rows(db, "SELECT * FROM t")


def test_lance_check_says_only_that_it_is_outside(db, outside):
    assert OUTSIDE in scalar(db, "SELECT message FROM lance_check(?)", outside)


def test_every_spelling_of_the_outside(db, inside, outside, tmp_path, monkeypatch):
    root = inside.parent
    (root / "link").symlink_to(outside)
    (root / "up").symlink_to("..")
    (root / "dangling").symlink_to(tmp_path / "missing")
    monkeypatch.chdir(root)
    spellings = [
        *(outside, tmp_path, "/", "..", "../root2/t", "t/../../root2/t", f"{root}//../root2/t/"),
        *("link", "link/../t", "up/root2/t", "dangling", "missing/../../root2/t"),
        *(f"file://{outside}", f"file:{outside}", f"FILE://localhost{outside}", "file:///"),
        *(f"file://{root}/%2e%2e/root2/t", f"file://{root}%2F..%2Froot2/t", f"file://{root}%32/t"),
        # Alike whether or not the place exists.
        *(tmp_path / "missing", f"{outside}/../../root/t", f"{tmp_path}/missing/../root/t"),
    ]
    for uri in spellings:
        with refused(f"{OUTSIDE}$"):
            rows(db, VERSIONS, uri)
        with refused(f"{OUTSIDE}$"):
            open_memtable(uri, db)


def test_every_spelling_of_the_inside(db, inside, tmp_path, monkeypatch):
    (tmp_path / "door").symlink_to(inside)
    (inside.parent / "alias").symlink_to("t")
    monkeypatch.chdir(inside / "data")
    for uri in ("..", "../../t", f"{inside}/data/..", f"file://{inside}/", tmp_path / "door"):
        assert scalar(db, VERSIONS, uri) == 2
    writer = open_memtable(inside.parent / "alias")
    insert_ids(writer, 4)
    assert [entry["physical_rows"] for entry in flush(writer)] == [2]


def test_a_link_may_lead_to_another_root_and_no_further(db, inside, outside, monkeypatch):
    shutil.rmtree(inside / "data")
    (inside / "data").symlink_to(outside / "data")
    monkeypatch.setenv("LANCE_SQLITE_ALLOW", "rows")
    sql = "SELECT count(row) FROM lance_rows(?, 1)"
    monkeypatch.setenv("LANCE_SQLITE_ROOTS", f"{outside}/data,{inside}")
    assert scalar(db, sql, inside) == 1
    monkeypatch.setenv("LANCE_SQLITE_ROOTS", f"{outside}/dat,{inside}")
    with refused(OUTSIDE):
        rows(connect(), sql, inside)


def test_the_list_of_roots(db, inside, outside, tmp_path, monkeypatch):
    (tmp_path / "door").symlink_to(outside.parent)
    for roots in ("/", f"s3://bucket, {tmp_path}/missing ,{tmp_path}/door/", f"file://{outside}"):
        monkeypatch.setenv("LANCE_SQLITE_ROOTS", roots)
        assert scalar(db, VERSIONS, outside) == 2
    for roots in ("", " , ", "s3://bucket", f"{outside}/data", f"hdfs://bucket,{outside}"):
        monkeypatch.setenv("LANCE_SQLITE_ROOTS", roots)
        with refused("LANCE_SQLITE_ROOTS"):
            rows(db, VERSIONS, outside)


def test_a_saved_memtable_is_confined_when_it_is_used(inside, outside, tmp_path, monkeypatch):
    with monkeypatch.context() as unconfined:
        unconfined.delenv("LANCE_SQLITE_ROOTS")
        open_memtable(outside, connect(tmp_path / "saved.db")).close()
    monkeypatch.setenv("LANCE_SQLITE_ALLOW", "rows")
    db = connect(tmp_path / "saved.db")
    for sql in (
        "SELECT * FROM t",
        "INSERT INTO t(id) VALUES (9)",
        "SELECT lance_flush('t', 'all')",
    ):
        with refused(OUTSIDE, untouched=outside):
            rows(db, sql)


SHARD = "{mem_wal}/" + UNSHARDED


def link_out(inside, outside, part):
    link = inside / part.format(mem_wal=mem_wal_dir(inside).name)
    target = outside / part.format(mem_wal=mem_wal_dir(outside).name)
    link.rename(inside.parent / "moved")
    link.symlink_to(target)


@pytest.mark.parametrize(
    "part, function",
    [
        ("_versions", "versions"),
        ("_versions/18446744073709551613.manifest", "schema"),
        ("_refs/tags/first.json", "tags"),
        ("{mem_wal}", "shards"),
        (f"{SHARD}/manifest", "sstables"),
        (f"{SHARD}/wal", "wal"),
    ],
)
def test_a_link_inside_a_table_is_not_read_through(db, inside, outside, part, function):
    link_out(inside, outside, part)
    with refused(OUTSIDE):
        rows(db, f"SELECT * FROM lance_{function}(?)", inside)


@pytest.mark.parametrize("part", ["{mem_wal}", SHARD, f"{SHARD}/wal", f"{SHARD}/manifest"])
@pytest.mark.parametrize("claimed", [False, True])
def test_a_link_inside_a_table_is_not_written_through(inside, outside, part, claimed):
    db = open_memtable(inside)
    if claimed:
        insert_ids(db, 4)
    link_out(inside, outside, part)
    with refused(OUTSIDE, untouched=outside):
        insert_ids(db, 5)
        flush(db)


def test_a_linked_hint_is_not_written_through(inside, outside):
    link_out(inside, outside, f"{SHARD}/manifest/version_hint.json")
    before = snapshot(outside)
    assert flush(open_memtable(inside), "all")
    assert snapshot(outside) == before


def test_listings_tell_nothing_of_what_lies_behind_a_link(db, inside, outside):
    (outside / "private").write_bytes(bytes(54321))
    (inside / "data" / "file").symlink_to(outside / "private")
    (inside / "data" / "directory").symlink_to(outside)
    (inside.parent / "other").symlink_to(outside)
    files = dict(rows(db, "SELECT path, size_bytes FROM lance_files(?)", inside))
    assert files["data/file"] != 54321 and not any("private" in path for path in files)
    listed = rows(db, "SELECT name, version IS NULL, error FROM lance_tables(?)", inside.parent)
    assert listed[0][:2] == ("other", True) and OUTSIDE in listed[0][2]
    assert listed[1:] == [("t", False, None)]


def test_a_base_path_obeys_the_roots(db, inside, outside):
    clone = inside.parent / "clone"
    lance.dataset(outside).shallow_clone(str(clone), 1)
    assert OUTSIDE in scalar(db, "SELECT message FROM lance_check(?)", clone)
    assert rows(db, "SELECT * FROM lance_files(?) WHERE kind = 'data' AND modified_at", clone) == []


@pytest.fixture
def unconfined(inside, outside, monkeypatch):
    """A table whose neighbour is within reach, so that only the table's own bounds protect it."""
    monkeypatch.delenv("LANCE_SQLITE_ROOTS")
    return inside


@pytest.mark.parametrize("start", ["../../../../root2/t", "{outside}"])
def test_the_path_of_an_sstable_stays_in_the_table(db, unconfined, outside, start):
    entry = measured_entry(1) | {"path": start.format(outside=outside)}
    commit_change(unconfined, UNSHARDED, sstables=[entry])
    for column in ("disk_bytes", "live_rows"):
        with refused("stay inside|outside"):
            rows(db, f"SELECT {column} FROM lance_sstables(?)", unconfined)


@pytest.mark.parametrize("start", ["../../../root2/t", "{outside}"])
def test_the_path_of_a_data_file_stays_in_the_table(db, unconfined, outside, start):
    (outside / "private").write_bytes(bytes(54321))
    path = f"{start.format(outside=outside)}/private".encode()
    with edit_manifest(unconfined) as manifest:
        manifest.set(2, [(2, [(1, path)]), (4, 1)])  # one fragment of one file, size unknown
    assert (54321,) not in rows(db, "SELECT size_bytes FROM lance_files(?)", unconfined)
    assert rows(db, "SELECT data_bytes FROM lance_fragments(?)", unconfined) == [(None,)]
    problems = rows(db, "SELECT message FROM lance_check(?) WHERE severity = 'error'", unconfined)
    assert any("private" in message for (message,) in problems)


def test_the_name_of_a_branch_stays_in_the_table(db, unconfined):
    (unconfined / "tree").mkdir()
    name = "../../../root2/t"
    (unconfined / "_refs/tags/first.json").write_text(f'{{"version": 1, "branch": "{name}"}}')
    for at in (f"branch:{name}", f"branch:{name}:1", "tag:first", f"tag:{name}"):
        with refused("NAME|no valid branch name"):
            rows(db, "SELECT * FROM lance_schema(?, ?)", unconfined, at)


@pytest.mark.parametrize(
    "make", [os.mkfifo, lambda path: path.symlink_to("/dev/zero")], ids=["fifo", "device"]
)
def test_no_special_file_hangs_us(db, unconfined, tmp_path, make):
    pristine = shutil.copytree(unconfined, tmp_path / "pristine")
    for path in sorted(unconfined.rglob("*")):
        path.rename(tmp_path / "aside")
        make(path)
        for function in [*READERS, "check"]:
            with contextlib.suppress(sqlite3.OperationalError):
                rows(db, f"SELECT * FROM lance_{function}(?)", unconfined)
        with contextlib.suppress(sqlite3.OperationalError):
            rows(open_memtable(unconfined), "SELECT * FROM t")
        path.unlink()
        (tmp_path / "aside").rename(path)
    latest = manifest_path(pristine, UNSHARDED, 4)
    make(latest)
    with refused("not a regular file"):
        rows(db, "SELECT * FROM lance_sstables(?)", pristine)
    with refused("not a regular file"):
        insert_ids(open_memtable(pristine), 4)
