"""lance_verify: damage inside files, which only decoding them shows."""

import datetime
import shutil
import sqlite3
import subprocess

import lance
import pyarrow as pa
import pytest
from support import damage
from support.broken_rules import set_in_fragment
from support.damage import removed, written
from support.doctor import mark_compacted, numbers, only, problems, sstable_path
from support.extension import LIBRARY, connect, quote, records, reference_table, rows
from support.extension import reference_table_names as reference_names
from support.oracle import UNSHARDED, create_table, key_field, lance_flush, lance_writer
from support.probe import RUN, connect_probed, store_requests
from support.shard_files import mem_wal_dir
from support.upkeep import call, compact, create
from support.writing import unaware_of_others

OTHER_SHARD = "ffffffff-1111-4111-8111-111111111111"


def verify(table):
    return records(connect(), "SELECT * FROM lance_verify(?)", table)


def blamed(table):
    return [(problem["code"], table / problem["path"]) for problem in verify(table)]


def zeroed(path):
    return written(path, bytes(path.stat().st_size))


def test_healthy_tables_give_no_rows(plain, sharded, stable):
    assert [verify(table) for table in (plain, sharded, stable)] == [[], [], []]


@pytest.mark.parametrize("name", reference_names())
def test_reference_tables_hold_nothing_damaged(name):
    refused = name in {"flag_512", "flag_bit40", "flag_bit63", "frag_reuse_stable"}
    found = {problem["code"] for problem in verify(reference_table(name))} - {"not_verified"}
    assert found == ({"table_unreadable"} if refused else set())


@pytest.mark.any_storage
def test_our_own_tables_are_clean_at_every_step(db, place, emulator):
    table = place / "t.lance"
    create(table, "id TEXT PRIMARY KEY, name TEXT, v FLOAT[2], tags TEXT[]", buckets=2)
    db.execute(f"CREATE VIRTUAL TABLE t USING lance({quote(table)})")
    flush = "SELECT lance_flush('t')"
    steps = [
        "INSERT INTO t VALUES ('a', 'x', '[1,2]', '[\"p\"]'), ('b', NULL, NULL, NULL)",
        "INSERT INTO t(id) VALUES ('c'), ('d'), ('e')",
        flush,
        lambda: compact(table),
        "UPDATE t SET name = 'y' WHERE id < 'c'",
        "DELETE FROM t WHERE id = 'd'",
        flush,
        lambda: call("lance_vacuum", table, older_than="0s"),
        lambda: compact(table),
        lambda: call("lance_vacuum", table, older_than="0s"),
    ]
    for step in steps:
        step() if callable(step) else rows(db, step)
        assert (problems(db, table), verify(table)) == ([], [])
        states = rows(db, "SELECT DISTINCT state FROM lance_files(?)", table)
        assert set(states) <= {("live",), ("history",)}
    assert lance.dataset(str(table)).count_rows() == 4
    live = "SELECT count(*) FROM lance_files(?) WHERE kind = 'sstable' OR state = 'missing'"
    assert rows(db, live, table) == [(0,)]


def test_what_is_no_table_is_a_row(tmp_path):
    assert [problem["code"] for problem in verify(tmp_path)] == ["table_missing"]
    assert [problem["code"] for problem in verify("nowhere://t")] == ["table_unreadable"]


def test_it_goes_on_past_each_damaged_file(db, tmp_path):
    dataset = lance.write_dataset(numbers(0, 30), tmp_path, max_rows_per_file=10)
    dataset.add_columns({"square": "id * id"})
    first, _, last = (
        [tmp_path / "data" / file.path for file in fragment.data_files()]
        for fragment in dataset.get_fragments()
    )
    expected = [("data_file_unreadable", zeroed(path)) for path in (*first, last[1])]
    assert problems(db, tmp_path) == []
    assert blamed(tmp_path) == expected
    with pytest.raises((OSError, ValueError)):
        lance.dataset(tmp_path, session=lance.Session()).to_table()


def test_damage_in_a_page_and_not_in_the_footer(tmp_path):
    lance.write_dataset(pa.table({"text": ["HELLOWORLD", "other"]}), tmp_path)
    file = only(tmp_path.glob("data/*"))
    written(file, file.read_bytes().replace(b"HELLOWORLD", b"HELLO\xffORLD"))
    assert blamed(tmp_path) == [("data_file_unreadable", file)]
    with pytest.raises((OSError, ValueError)):
        lance.dataset(tmp_path, session=lance.Session()).to_table().validate(full=True)


def test_a_count_of_rows_that_the_file_does_not_have(plain):
    set_in_fragment(plain, 4, 11)
    assert blamed(plain) == [("data_file_unreadable", damage.data_file(plain))]


@pytest.mark.parametrize(
    ("fixture", "harm", "code"),
    [
        ("plain", damage.no_data_file, "data_file_missing"),
        ("plain", damage.no_deletion_file, "deletion_file_missing"),
        ("plain", damage.torn_deletion_file, "deletion_file_unreadable"),
        ("sharded", damage.no_sstable_just_above_the_mark, "sstable_missing"),
        ("sharded", damage.no_sstable_data, "data_file_missing"),
        ("sharded", damage.no_key_index, "pk_index_missing"),
        ("sharded", damage.wrong_physical_rows, "sstable_rows_wrong"),
        ("sharded", damage.empty_shard_manifest, "shard_manifest_unreadable"),
        ("sharded", damage.wal_entries_missing, "wal_gap"),
        ("sharded", damage.end_of_the_wal_missing, "wal_gap"),
        ("sharded", damage.torn_wal_entry, "wal_entry_unreadable"),
        ("sharded", damage.wal_entry_with_invalid_text, "wal_entry_unreadable"),
    ],
)
def test_it_blames_the_file_that_lance_check_blames(request, fixture, harm, code):
    table = request.getfixturevalue(fixture)
    path = harm(table)
    assert blamed(table) == [(code, path)]


def test_damage_in_sstables(sharded):
    data = zeroed(only(sstable_path(sharded, 3).glob("data/*")))
    index = zeroed(sstable_path(sharded, 2) / "_pk_index/page_data.lance")
    zeroed(only(sstable_path(sharded, 1).glob("data/*")))
    mark_compacted(sharded, 1)
    assert blamed(sharded) == [("data_file_unreadable", data), ("sstable_unreadable", index)]


def test_a_clone_is_read_in_its_source(plain, tmp_path, monkeypatch):
    clone = tmp_path / "clone"
    lance.dataset(plain).shallow_clone(clone, 4)
    file = zeroed(damage.data_file(plain))
    assert blamed(clone) == [("data_file_unreadable", file)]
    monkeypatch.setenv("LANCE_SQLITE_ROOTS", str(clone))
    assert blamed(clone) == [("base_path_unreachable", plain)]


@pytest.mark.newest_lance
@pytest.mark.parametrize("metadata", [None, {"lance.blob.managed": "true"}])
def test_a_blob_that_a_row_names_is_gone(db, tmp_path, monkeypatch, metadata):
    schema = pa.schema([lance.blob_field("b"), ("n", pa.int8())], metadata=metadata)
    data = pa.table([lance.blob_array([bytes(5 << 20), b"small"]), [1, 2]], schema=schema)
    lance.write_dataset(data, tmp_path)
    assert verify(tmp_path) == []
    blob = removed(only(tmp_path.rglob("*.blob")))
    assert problems(db, tmp_path) == []
    assert blamed(tmp_path) == [("blob_unreadable", only(tmp_path.glob("data/*.lance")))]
    assert blob.name in only(verify(tmp_path))["message"]
    monkeypatch.setenv("LANCE_SQLITE_ALLOW", "")
    assert blob.name not in only(verify(tmp_path))["message"]


def test_a_format_that_we_do_not_decode_is_a_warning(plain):
    set_in_fragment(plain, 2, [(1, "old.lance"), (2, b"\0\1")])
    assert [(p["severity"], p["code"]) for p in verify(plain)] == [("warning", "not_verified")]
    assert only(verify(plain))["message"].endswith("the legacy format 0.1")


@pytest.mark.parametrize(("key", "where"), [(3, "an SSTable"), (8, "the WAL")])
def test_a_key_in_two_shards(sharded, monkeypatch, key, where):
    lance_flush(sharded, [(0, "in the base table too", 0.0), (99, "x", 0.0)], shard=OTHER_SHARD)
    assert verify(sharded) == []
    lance_flush(sharded, [(key, where, 0.0)], shard=OTHER_SHARD)
    assert blamed(sharded) == [("key_in_two_shards", mem_wal_dir(sharded) / OTHER_SHARD)]
    assert f'{{"id":{key}}} lies in shard {UNSHARDED}' in only(verify(sharded))["message"]
    monkeypatch.setenv("LANCE_SQLITE_ALLOW", "commit")
    assert only(verify(sharded))["message"].startswith("a key lies in")


def test_an_sstable_of_sliced_lists_from_before_a_new_column(tmp_path):
    schema = pa.schema([key_field("id", pa.string()), ("items", pa.list_(pa.int64()))])
    table = create_table(tmp_path / "t.lance", schema)
    data = pa.table([[f"k{i}" for i in range(50)], [[i] * 5 for i in range(50)]], schema=schema)
    with lance_writer(table) as writer:
        for start in (10, 11, 30):
            writer.put(data.slice(start, 3))
    lance.dataset(table).add_columns(pa.field("later", pa.string()))
    assert verify(table) == []


def test_upkeep_during_a_verification_is_no_damage(sharded):
    done = []

    def interfere(request):
        if "_gen_" in request.key and not done:
            done.append(mark_compacted(sharded, 3))
            for generation in (1, 2, 3):
                shutil.rmtree(sstable_path(sharded, generation))
        return RUN

    with store_requests(interfere):
        assert rows(connect_probed(), "SELECT * FROM lance_verify(?)", sharded) == []
    assert done


def test_a_cleanup_during_a_verification_is_no_error(db, tmp_path):
    dataset = lance.write_dataset(numbers(0, 30), tmp_path, max_rows_per_file=10)
    for fragment in dataset.get_fragments()[:2]:
        zeroed(tmp_path / "data" / fragment.data_files()[0].path)
    cursor = db.execute("SELECT code FROM lance_verify(?)", [str(tmp_path)])
    dataset = lance.write_dataset(numbers(0, 1), tmp_path, mode="overwrite")
    dataset.cleanup_old_versions(older_than=datetime.timedelta(0))
    assert cursor.fetchall() == [("data_file_unreadable",), ("not_verified",)]


def test_it_can_be_interrupted_and_stops_at_a_limit(stable):
    for file in stable.glob("data/*"):
        zeroed(file)
    db = connect_probed()
    with store_requests() as seen:
        assert len(rows(db, "SELECT * FROM lance_verify(?) LIMIT 1", stable)) == 1
    assert len({request.key for request in seen if request.key.startswith("data/")}) == 1

    def interrupt(request):
        if request.key.startswith("data/"):
            db.interrupt()
        return RUN

    with store_requests(interrupt) as seen, pytest.raises(sqlite3.Error, match="interrupted"):
        rows(db, "SELECT count(*) FROM lance_verify(?) WHERE code = ''", stable)
    assert len({request.key for request in seen if request.key.startswith("data/")}) == 1


@pytest.mark.heavy
def test_more_keys_than_fit_in_memory(scratch):
    table = create_table(scratch / "t.lance", pa.schema([key_field("id", pa.string())]))
    db = connect()
    for shard, first, last in [(UNSHARDED, 1, 70_000), (OTHER_SHARD, 70_000, 70_001)]:
        lance_flush(table, shard=shard)
        db.execute(f"CREATE VIRTUAL TABLE t USING lance_memtable({quote(table)}, shard='{shard}')")
        for start in range(first, last + 1, 5000):
            with unaware_of_others(table, shard):
                db.execute(
                    "WITH RECURSIVE s(i) AS (SELECT ? UNION ALL SELECT i + 1 FROM s WHERE i < ?)"
                    " INSERT INTO t SELECT printf('%02000d', i) FROM s",
                    [start, min(start + 4999, last)],
                )
        rows(db, "SELECT lance_flush('t')")
        db.execute("DROP TABLE t")
    script = f".load {quote(LIBRARY)}\nSELECT code FROM lance_verify({quote(table)});"
    command = ["sh", "-c", "ulimit -d 200000; exec sqlite3 -batch -list"]
    result = subprocess.run(command, input=script, capture_output=True, text=True)
    assert result.stdout + result.stderr == "key_in_two_shards\n"


def test_words_in_a_path_do_not_turn_damage_into_a_warning(tmp_path):
    table = tmp_path / "a blob is not supported over the limit of one.blob"
    lance.write_dataset(numbers(0, 5), table)
    path = zeroed(only(table.glob("data/*.lance")))
    assert blamed(table) == [("data_file_unreadable", path)]
