"""What each version did, the version at a time, and a history that changes under a scan."""

import datetime
import json
import sqlite3

import lance
import pytest
from support.doctor import mark_compacted, numbers
from support.extension import rows, scalar
from support.manifests import TIMESTAMP, edit_manifest, manifest_path
from support.oracle import UNSHARDED, lance_flush

LATEST = "SELECT details FROM lance_versions(?) ORDER BY version DESC LIMIT 1"


def details(db, table):
    found = json.loads(scalar(db, LATEST, table))
    dataset = lance.dataset(table)
    assert found.pop("read_version") == dataset.read_transaction(dataset.version).read_version
    return found


@pytest.mark.any_storage
def test_details_of_writes(db, place):
    table = str(place / "t.lance")
    dataset = lance.write_dataset(numbers(0, 30), table, max_rows_per_file=10)
    assert details(db, table) == {"new_fragments": 3, "rows_written": 30, "columns": ["id", "text"]}
    dataset = lance.write_dataset(numbers(30, 35), table, mode="append", commit_message='"five"')
    assert details(db, table) == {
        "new_fragments": 1,
        "rows_written": 5,
        "properties": {"__lance_commit_message": '"five"'},
    }
    dataset.delete("id < 12")
    operation = dataset.read_transaction(dataset.version).operation
    assert details(db, table) == {
        "predicate": operation.predicate,
        "updated_fragments": 1,
        "removed_fragments": 1,
    }
    dataset.update({"text": "'x'"}, "id >= 28")
    assert details(db, table) == {
        "new_fragments": 1,
        "rows_written": 7,
        "updated_fragments": 1,
        "removed_fragments": 1,
    }
    metrics = dataset.optimize.compact_files()
    assert details(db, table) == {
        "removed_fragments": metrics.fragments_removed,
        "new_fragments": metrics.fragments_added,
        "rewritten_indexes": 0,
    }


def test_details_of_changes_to_metadata(db, tmp_path):
    table = tmp_path / "t.lance"
    dataset = lance.write_dataset(numbers(0, 3), table)
    steps = [
        (lambda: dataset.create_scalar_index("id", "BTREE"), {"new_indexes": ["id_idx"]}),
        (lambda: dataset.drop_index("id_idx"), {"removed_indexes": ["id_idx"]}),
        (lambda: dataset.add_columns({"n": "id + 1"}), {"columns": ["id", "text", "n"]}),
        (lambda: dataset.drop_columns(["text"]), {"columns": ["id", "n"]}),
        (lambda: dataset.update_config({"a": "1"}), {"config": {"a": "1"}}),
        (lambda: dataset.update_config({"a": None}), {"config": {"a": None}}),
        (lambda: dataset.update_metadata({"b": ""}), {"table_metadata": {"b": ""}}),
        (
            lambda: dataset.update_field_metadata({"n": {"unit": "m"}}),
            {"field_metadata": {"2": {"unit": "m"}}},
        ),
        (lambda: dataset.checkout_version(2).restore(), {"restored_version": 2}),
    ]
    for step, expected in steps:
        step()
        assert details(db, table) == expected
    dataset.shallow_clone(tmp_path / "clone", 3)
    cloned = details(db, tmp_path / "clone")
    assert (cloned["shallow"], cloned["source"], cloned["source_version"]) == (True, str(table), 3)


def test_details_of_a_compaction(db, table):
    lance_flush(table, [(1, "a", 1.0)])
    mark_compacted(table, 1)
    assert details(db, table)["compacted"] == {UNSHARDED: 1}


def test_details_come_from_the_transaction_file_or_are_null(db, tmp_path):
    lance.write_dataset(numbers(0, 3), tmp_path).delete("id = 1")
    inline = scalar(db, LATEST, tmp_path)
    with edit_manifest(tmp_path) as manifest:
        manifest.transaction = None
    assert scalar(db, LATEST, tmp_path) == inline
    [file] = tmp_path.glob("_transactions/1-*")
    file.write_bytes(file.read_bytes()[:-1])
    assert scalar(db, LATEST, tmp_path) is None
    file.unlink()
    assert scalar(db, LATEST, tmp_path) is None


def test_without_the_power_to_show_rows_details_hold_no_user_text(db, tmp_path, monkeypatch):
    lance.write_dataset(numbers(0, 3), tmp_path, commit_message="secret").delete("text = 'secret'")
    query = "SELECT count(details), sum(details LIKE '%secret%') FROM lance_versions(?)"
    assert rows(db, query, tmp_path) == [(2, 2)]
    monkeypatch.setenv("LANCE_SQLITE_ROOTS", str(tmp_path))
    assert rows(db, query, tmp_path) == [(2, 0)]


@pytest.fixture
def history(tmp_path):
    dataset = lance.write_dataset(numbers(0, 1), tmp_path / "t.lance")
    for key in range(1, 5):
        dataset.insert(numbers(key, key + 1))
    return tmp_path / "t.lance"


def version_at(db, table, time):
    return scalar(
        db, "SELECT DISTINCT version FROM lance_feature_flags(?, ?)", table, f"time:{time}"
    )


def test_the_time_of_a_version_names_that_version(db, history):
    for version, time in rows(db, "SELECT version, timestamp FROM lance_versions(?)", history):
        assert version_at(db, history, time) == version
    for entry in lance.dataset(history).versions():
        after = entry["timestamp"] + datetime.timedelta(microseconds=5)
        assert version_at(db, history, after.astimezone()) == entry["version"]
        assert lance.dataset(history, asof=after).version == entry["version"]


def test_times_need_not_rise(db, history):
    for version, hour in enumerate([1, 2, 9, 3, 5], start=1):
        with edit_manifest(history, version) as manifest:
            manifest.set(TIMESTAMP, [(1, hour * 3600)])
    times = {"01:00": 1, "02:59:59.999": 2, "03:00": 4, "06:00+02:00": 4, "09:00": 5}
    assert {time: version_at(db, history, f"1970-01-01 {time}") for time in times} == times
    assert version_at(db, history, "2100-01-01") == 5
    with pytest.raises(sqlite3.OperationalError, match="no version is as old as"):
        version_at(db, history, "1970-01-01 00:59")
    with pytest.raises(sqlite3.OperationalError, match="not 'time:2026-02-30'"):
        version_at(db, history, "2026-02-30")
    manifest_path(history, 4).write_bytes(b"")
    with pytest.raises(sqlite3.OperationalError, match="the manifest is empty"):
        version_at(db, history, "1970-01-01 03:00")


def test_a_cleanup_during_a_scan_is_no_error_but_a_dead_link_is(db, history):
    cursor = db.execute("SELECT version, row_count, error FROM lance_versions(?)", [str(history)])
    lance.dataset(history).cleanup_old_versions(older_than=datetime.timedelta(0))
    assert cursor.fetchall()[2:] == [(3, None, None), (4, None, None), (5, 5, None)]
    manifest_path(history).with_name(f"{2**64 - 5}.manifest").symlink_to("nowhere")
    assert scalar(db, "SELECT error FROM lance_versions(?) WHERE version = 4", history)


def test_a_path_that_lacks_only_its_suffix(db, history):
    bare = history.with_suffix("")
    with pytest.raises(sqlite3.OperationalError, match=f"did you mean {history}"):
        rows(db, "SELECT * FROM lance_schema(?)", bare)
    with pytest.raises(sqlite3.OperationalError, match="the path does not exist"):
        rows(db, "SELECT * FROM lance_schema(?)", bare.with_name("other"))
