"""Commits to a table without MemWAL beside Lance's and our own, and under failures of storage."""

import datetime
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import lance
import pytest
from support.extension import connect, rows, scalar
from support.manifests import manifest_path
from support.oracle import SIMPLE, to_table
from support.ordinary import KEYLESS, make_table, stored, unnamed_files, version
from support.probe import FAIL, LOSE_REPLY, RUN, connect_probed, once_before, store_requests
from support.upkeep import overtaken
from support.writing import insert_ids, open_lance, refused, simple_row


def put(*tuples):
    return to_table(SIMPLE, tuples)


def upsert(dataset, data):
    builder = dataset.merge_insert("id").when_matched_update_all()
    (builder.when_not_matched_insert_all() if data.num_columns == 3 else builder).execute(data)


THEIRS = {
    "append": lambda d: lance.write_dataset(put(simple_row(30)), d, mode="append"),
    "append our key": lambda d: lance.write_dataset(put(simple_row(20)), d, mode="append"),
    "upsert our key": lambda d: upsert(d, put(simple_row(20))),
    "delete a neighbour": lambda d: d.delete("id = 2"),
    "delete our row": lambda d: d.delete("id = 1"),
    "update a neighbour": lambda d: d.update({"score": "-1"}, "id = 2"),
    "update our row": lambda d: d.update({"score": "-1"}, "id = 1"),
    "move our row unchanged": lambda d: d.update({"score": "score"}, "id = 1"),
    "rewrite a column": lambda d: upsert(d, put((1, "", -1)).drop_columns("name")),
    "compact": lambda d: d.optimize.compact_files(),
    "index": lambda d: d.create_scalar_index("id", "BTREE"),
    "overwrite": lambda d: lance.write_dataset(put(simple_row(1)), d, mode="overwrite"),
    "add a column": lambda d: d.add_columns({"more": "id"}),
    "rename": lambda d: d.alter_columns({"path": "name", "name": "title"}),
    "MemWAL": lambda d: d.initialize_mem_wal(unsharded=True),
}
OF_SCHEMA = {"add a column", "rename", "MemWAL"}
OF_OUR_ROW = {"compact", "overwrite", "rewrite a column"} | {n for n in THEIRS if "our row" in n}
OURS = {
    "INSERT INTO t VALUES (20, 'ours', 0)": OF_SCHEMA | {"append our key", "upsert our key"},
    "UPDATE t SET name = 'ours' WHERE id = 1": OF_SCHEMA | OF_OUR_ROW,
    "DELETE FROM t WHERE id = 1": OF_SCHEMA | OF_OUR_ROW,
}


def after(before, sql):
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE t(id, name, score)")
    db.executemany("INSERT INTO t VALUES (?, ?, ?)", before)
    db.execute(sql)
    return sorted(rows(db, "SELECT * FROM t"))


def expect_conflict(db):
    with pytest.raises(sqlite3.OperationalError, match="wrote no rows") as caught:
        db.execute("COMMIT")
    assert caught.value.sqlite_errorname == "SQLITE_BUSY_SNAPSHOT"


@pytest.mark.parametrize("theirs", THEIRS)
@pytest.mark.parametrize("is_late", [False, True], ids=["before COMMIT", "before the put"])
def test_a_commit_rebases_where_that_is_safe(scratch, theirs, is_late):
    for number, (sql, conflicts) in enumerate(OURS.items()):
        table = make_table(scratch, name=number, enable_stable_row_ids=is_late)
        db = open_lance(table, connect_probed())
        db.execute("BEGIN")
        db.execute(sql)
        left = []

        def overtake(request=None, table=table, left=left):
            if not left and (not request or request.operation == "create"):
                THEIRS[theirs](lance.dataset(table))
                left.extend(stored(table))

        if not is_late:
            overtake()
        with store_requests(overtake):
            expect_conflict(db) if theirs in conflicts else db.execute("COMMIT")
        assert stored(table) == (left if theirs in conflicts else after(left, sql)), sql
        assert not unnamed_files(table)


@pytest.mark.parametrize("sql", OURS)
@pytest.mark.parametrize(
    "theirs", ["delete a neighbour", "update a neighbour", "update our row", "upsert our key"]
)
def test_a_stale_lance_writer_keeps_our_change(scratch, sql, theirs):
    table, model = make_table(scratch), make_table(scratch, name="model")
    stale = lance.dataset(table)
    for each in (table, model):
        open_lance(each).execute(sql)
    THEIRS[theirs](stale)
    THEIRS[theirs](lance.dataset(model))
    assert stored(table) == stored(model)


def test_a_stale_compaction_brings_back_no_row(tmp_path):
    table = make_table(tmp_path)
    stale = lance.dataset(table)
    open_lance(table).execute("DELETE FROM t WHERE id = 1 OR id >= 5")
    with pytest.raises(Exception, match="onflict"):
        stale.optimize.compact_files()
    assert [id for id, _, _ in stored(table)] == [0, 2, 3, 4]


def test_what_was_read_is_guarded(tmp_path):
    table = make_table(tmp_path, KEYLESS)
    db = open_lance(table)
    db.execute("BEGIN")
    db.execute("INSERT INTO t(id) SELECT max(id) + 1 FROM t")
    lance.write_dataset(to_table(KEYLESS, [simple_row(10)]), table, mode="append")
    expect_conflict(db)
    assert stored(table) == [*map(simple_row, range(11))]


@pytest.mark.parametrize("condition", ["name = 'n1'", "name IN ('n1', 'x')", "id IN (1, 99)"])
@pytest.mark.parametrize("added", [simple_row(30), (1, "n1", 7)], ids=["another", "a match"])
def test_without_a_key_only_the_values_that_were_sought_are_guarded(tmp_path, condition, added):
    table = make_table(tmp_path, KEYLESS)
    db = open_lance(table)
    db.execute("BEGIN")
    db.execute(f"DELETE FROM t WHERE {condition}")
    lance.write_dataset(to_table(KEYLESS, [added]), table, mode="append")
    left = stored(table)
    expect_conflict(db) if added[0] == 1 else db.execute("COMMIT")
    assert stored(table) == [row for row in left if added[0] == 1 or row[0] != 1]


def test_a_conflict_in_one_table_stops_the_others(tmp_path):
    first, second = make_table(tmp_path), make_table(tmp_path, name="u")
    db = open_lance(second, open_lance(first), "u")
    db.execute("BEGIN")
    db.execute("INSERT INTO t(id) VALUES (20)")
    db.execute("INSERT INTO u(id) VALUES (20)")
    THEIRS["append our key"](lance.dataset(second))
    expect_conflict(db)
    assert version(first) == 1


def test_no_row_is_changed_on_the_word_of_a_stale_query(tmp_path):
    table = make_table(tmp_path)
    db = open_lance(table)
    query = db.execute("SELECT id, score FROM t")
    THEIRS["update a neighbour"](lance.dataset(table))
    db.execute("UPDATE t SET score = 100 WHERE id = 0")
    with refused("finish that query first"):
        db.execute("UPDATE t SET score = 101 WHERE id = 2")
    assert len(query.fetchall()) == 10
    db.execute("UPDATE t SET score = score - 1 WHERE id = 2")
    assert stored(table)[:3] == [(0, "n0", 100), simple_row(1), (2, "n2", -2)]


def test_rows_go_to_the_wal_once_memwal_is_on(tmp_path):
    table = make_table(tmp_path)
    db = open_lance(table)
    db.execute("DELETE FROM t WHERE id = 0")
    THEIRS["MemWAL"](lance.dataset(table))
    db.executescript("""
        BEGIN; INSERT INTO t(id) VALUES (20); SAVEPOINT a; DELETE FROM t; ROLLBACK TO a; COMMIT""")
    assert rows(db, "SELECT _source, count(*) FROM t GROUP BY 1") == [("base", 9), ("wal", 1)]


def test_a_commit_that_is_staged_stops_ours(tmp_path):
    table = make_table(tmp_path)
    (table / "_versions" / "2.manifest-1234").touch()
    with refused("wrote no rows.*staged manifest"):
        open_lance(table).execute("INSERT INTO t(id) VALUES (20)")
    assert len(list(table.glob("data/*"))) == 2


def test_a_file_that_a_cleanup_took_fails_the_commit(tmp_path):
    table = make_table(tmp_path)
    db = open_lance(table, max_memtable_rows=1)
    db.execute("BEGIN")
    db.execute("INSERT INTO t(id) VALUES (20), (21)")
    [(path,)] = unnamed_files(table)
    (table / path).unlink()
    with refused("wrote no rows.*has gone"):
        db.execute("COMMIT")
    assert version(table) == 1 and not unnamed_files(table)


@pytest.mark.parametrize("sql", OURS)
def test_a_win_is_known_although_the_next_version_is_there_already(tmp_path, sql):
    table = make_table(tmp_path)
    db, before = open_lance(table, connect_probed()), stored(table)

    def follow(_):
        if version(table) == 2:
            THEIRS["delete a neighbour"](lance.dataset(table))

    with store_requests(follow):
        db.execute(sql)
    assert stored(table) == after([row for row in before if row[0] != 2], sql)


@pytest.mark.parametrize("tagged", [False, True])
@pytest.mark.parametrize("move", ["compact", "update our row"])
def test_a_delete_into_a_name_that_a_cleanup_freed_is_no_win(tmp_path, move, tagged):
    table = make_table(tmp_path)
    if tagged:
        lance.dataset(table).tags.create("kept", 1)

    def rival():
        for name in ("append", move):
            THEIRS[name](lance.dataset(table))
        lance.dataset(table).cleanup_old_versions(
            datetime.timedelta(0), error_if_tagged_old_versions=False
        )

    def delete(table, db):
        open_lance(table, db).execute("DELETE FROM t WHERE id = 1")

    with refused("may or may not"):
        overtaken(delete, table, rival)
    assert 1 in [row[0] for row in stored(table)]


def test_a_delete_that_cannot_read_the_winners_version_is_no_win(tmp_path):
    table = make_table(tmp_path)
    db, seen = open_lance(table, connect_probed()), []

    def interpose(request):
        seen.append(request.operation)
        if request.operation == "create":
            THEIRS["update our row"](lance.dataset(table))
        return FAIL if seen[-2:] == ["create", "read"] else RUN

    with store_requests(interpose), refused("may or may not"):
        db.execute("DELETE FROM t WHERE id = 1")
    assert 1 in [row[0] for row in stored(table)]


@pytest.mark.parametrize("fault", [FAIL, LOSE_REPLY])
def test_a_failure_of_any_request_leaves_all_of_the_change_or_none(scratch, fault):
    sql = "UPDATE t SET name = 'ours' WHERE id % 2"
    for place in range(1000):
        table = make_table(scratch, name=place)
        db, before = open_lance(table, connect_probed(), max_memtable_rows=2), stored(table)
        with store_requests(lambda _, at=place: fault if len(seen) == at + 1 else RUN) as seen:
            try:
                db.execute(sql)
                allowed = [after(before, sql)]
            except sqlite3.Error as error:
                allowed = [before] + [after(before, sql)] * ("may have" in str(error))
        assert stored(table) in allowed
        assert sorted(rows(db, "SELECT * FROM t")) == stored(table)
        if len(seen) <= place:
            break
    assert 20 < place < 999


def test_our_writers_take_turns_from_the_first_change(tmp_path):
    table = make_table(tmp_path, KEYLESS)
    first, second = (open_lance(table, connect(timeout=0)) for _ in range(2))
    first.execute("BEGIN")
    first.execute("INSERT INTO t(id) VALUES (20)")
    for sql in OURS:
        with refused("database is locked"):
            second.execute(sql)
    assert scalar(second, "SELECT count(*) FROM t") == 10
    first.execute("COMMIT")
    assert second.execute("DELETE FROM t").rowcount == 11


@pytest.mark.any_storage
def test_increments_from_several_connections_all_count(place, emulator):
    table = make_table(place)

    def work(_):
        db = open_lance(table, connect(timeout=60), catalog="none")
        for _ in range(10):
            while True:
                try:
                    db.execute("UPDATE t SET score = score + 1 WHERE id = 0")
                    break
                except sqlite3.OperationalError as error:
                    assert emulator and error.sqlite_errorname == "SQLITE_BUSY_SNAPSHOT", error

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert stored(table) == [(0, "n0", 40), *map(simple_row, range(1, 10))]
    assert scalar(connect(), "SELECT count(*) FROM lance_verify(?)", table) == 0


def pass_a_tick(table):
    """A coarse clock would give a quick change of the versions the time of the one before."""
    later = (table / "_versions").stat().st_mtime_ns + 10**9
    os.utime(table / "_versions", ns=(later, later))


def test_a_commit_lists_the_versions_once(tmp_path):
    db = open_lance(table := make_table(tmp_path, KEYLESS), connect_probed())
    insert_ids(db, 10)
    with store_requests() as requests:
        for id in range(11, 16):
            insert_ids(db, id)
    assert sum(request.operation == "list" for request in requests) == 5
    assert stored(table) == [simple_row(id) for id in range(16)]


@pytest.mark.parametrize("when", ["before", "during"])
def test_the_last_commit_is_not_taken_for_the_latest_once_a_cleanup_frees_the_next(tmp_path, when):
    db = open_lance(table := make_table(tmp_path), connect_probed())
    insert_ids(db, 10)

    def rival():
        lance.dataset(table).tags.create("ours", 2)
        for id in (11, 12):
            lance.write_dataset(put(simple_row(id)), table, mode="append")
        manifest_path(table, 3).unlink()
        pass_a_tick(table)

    if when == "before":
        rival()
    writes_transaction = lambda r: when == "during" and r.key.startswith("_transactions/")  # noqa: E731
    with store_requests(once_before(writes_transaction, rival)):
        insert_ids(db, 13)
    assert stored(table) == [simple_row(id) for id in range(14)]
    assert [each["version"] for each in lance.dataset(table).versions()] == [1, 2, 4, 5]


def test_a_hint_that_comes_late_is_mended(tmp_path):
    db = open_lance(table := make_table(tmp_path), connect_probed())
    rival = lambda: lance.write_dataset(put(simple_row(11)), table, mode="append")  # noqa: E731
    with store_requests(once_before(lambda request: "hint" in request.key, rival)):
        insert_ids(db, 10)
    assert (table / "_versions" / "latest_version_hint.json").read_text() == '{"version":3}'


def test_a_hint_that_no_listing_has_confirmed_is_removed(tmp_path):
    db = open_lance(table := make_table(tmp_path), connect_probed())

    def fail_the_last_listing(request):
        return request.operation == "list" and any("hint" in each.key for each in seen) and FAIL

    with store_requests(fail_the_last_listing) as seen, refused("may or may not"):
        insert_ids(db, 10)
    assert not (table / "_versions" / "latest_version_hint.json").exists()
    assert stored(table) == [simple_row(id) for id in range(11)]


def test_a_manifest_that_is_staged_between_two_commits_stops_the_second(tmp_path):
    db = open_lance(table := make_table(tmp_path))
    insert_ids(db, 10)
    staged = manifest_path(table, 2)
    staged.with_name(f"{staged.name}-staged").write_bytes(b"")
    pass_a_tick(table)
    with refused("staged manifest"):
        insert_ids(db, 11)
