"""lance_advice foretells what lance_maintain does, on any table."""

from contextlib import closing

import lance
import pyarrow as pa
import pytest
from support.extension import connect, records, rows
from support.indexing import assert_filters, covered, create_index
from support.manifests import set_flags
from support.oracle import UNSHARDED, lance_writer, to_table
from support.probe import FAIL, connect_probed, store_requests
from support.upkeep import base_rows, compact, create, flushed, maintain, new_row, problems
from support.vacuuming import DAY, let_time_pass
from support.writing import insert, open_lance, refused

STEPS = ["flush", "compact", "optimize", "index", "vacuum", "cleanup"]


def advice(uri, older_than="0s"):
    with closing(connect()) as db:
        return records(db, "SELECT * FROM lance_advice(?, ?)", uri, older_than)


def actions(uri, older_than="0s"):
    return [row["action"] for row in advice(uri, older_than)]


def passed_over(result):
    return {item["action"]: item["reason"] for item in result["passed_over"]}


def sizes(uri):
    return {path: path.stat().st_size for path in uri.rglob("*") if path.is_file()}


def appended(uri, count=12, extra=lambda ids: {}, **options):
    """As an application makes it: nullable, keyless, a commit for every few rows."""
    for first in range(0, count * 5, 5):
        ids = list(range(first, first + 5))
        data = pa.table({"id": ids, **extra(ids)})
        lance.write_dataset(data, str(uri), mode="append" if first else "create", **options)
    return uri


def neglected(uri):
    """A MemWAL table with work for every step. Its ids end as 0 to 9."""
    create(uri)
    flushed(uri, new_row(0), new_row(99))
    compact(uri)
    create_index(uri, "id")
    for id in range(1, 8):
        flushed(uri, new_row(id))
        compact(uri)
    flushed(uri, new_row(8), deleted=[99])
    with closing(open_lance(uri)) as db:
        insert(db, new_row(9))
    return uri


@pytest.mark.any_storage
def test_one_call_leaves_a_table_in_good_shape(place, emulator):
    uri = neglected(place / "t.lance")
    # Pending rows hold the versions of their time, which in a bucket is a whole second.
    assert actions(uri) == STEPS or (emulator and actions(uri) == STEPS[:-1])
    done = maintain(uri)
    assert list(done) == [*STEPS, "passed_over"] and done["passed_over"] == []
    assert (done["flush"]["sstables"], done["compact"]["sstables"]) == (1, 2)
    assert done["optimize"]["fragments_added"] == 1 and done["index"]["rows_indexed"] == 10
    assert done["vacuum"]["sstables"] == 10 and done["cleanup"]["versions"] > 10
    assert base_rows(uri) == list(map(new_row, range(10))) and assert_filters(uri, "id > 7") == [2]
    assert advice(uri) == [] == problems(uri)
    with store_requests() as seen:
        maintain(uri, db=connect_probed())
    assert {request.operation for request in seen} <= {"read", "list", "stat"}


@pytest.mark.parametrize("older_than", ["0s", "1d"])
def test_each_statement_frees_the_bytes_that_it_promised(scratch, db, older_than):
    uri = neglected(scratch / "it's a table.lance")
    maintain(uri, older_than="7d")
    let_time_pass(uri, 2 * DAY)
    flushed(uri, new_row(3, "later"))
    compact(uri)
    promising = [row for row in advice(uri, older_than) if row["freed_bytes"] is not None]
    assert [row["action"] for row in promising] == ["vacuum", "cleanup"]
    for row in promising:
        before = sizes(uri)
        db.execute(row["statement"]).fetchall()
        after = sizes(uri)
        assert (
            row["freed_bytes"]
            == sum(size - after.get(path, 0) for path, size in before.items())
            > 0
        )
    assert (promising[1]["waiting_bytes"] > 0) == (older_than == "1d")


def test_the_bytes_that_wait_go_after_the_grace_period(scratch):
    uri = appended(scratch / "t.lance", 50)
    assert maintain(uri, older_than="7d")["cleanup"]["bytes"] == 0
    [row] = advice(uri, "7d")
    assert (row["action"], row["freed_bytes"]) == ("cleanup", 0)
    let_time_pass(uri, 8 * DAY)
    before = sum(sizes(uri).values())
    assert maintain(uri, older_than="7d")["cleanup"]["bytes"] == row["waiting_bytes"]
    assert before - sum(sizes(uri).values()) == row["waiting_bytes"] and advice(uri, "7d") == []


def test_following_the_advice_ends_it(scratch, db):
    uri = appended(scratch / "t.lance", extra=lambda ids: {"s": [{"it's": id} for id in ids]})
    create_index(uri, "s.it's", name="o'clock")
    lance.write_dataset(pa.table({"id": [60], "s": [{"it's": 60}]}), uri, mode="append")
    first = advice(uri)
    assert [row["action"] for row in first] == ["optimize", "index", "cleanup"]
    assert first[1]["reason"] == "The index 'o'clock' lacks 1 row"
    assert [row["freed_bytes"] is None for row in first] == [True, True, False]
    for row in [first[1], first[0], first[2]]:
        db.execute(row["statement"]).fetchall()
        assert row["action"] not in actions(uri)
    assert advice(uri) == [] and len(base_rows(uri)) == 61


def test_a_large_index_waits_for_its_share_of_rows(scratch):
    uri = scratch / "t.lance"
    lance.write_dataset(pa.table({"id": pa.arange(0, 1_040_000)}), uri)
    create_index(uri, "id")
    for count, indexed in [(30_000, 0), (3_000, 1_073_000)]:
        lance.write_dataset(pa.table({"id": pa.arange(-count, 0)}), uri, mode="append")
        assert ("index" in actions(uri)) == (indexed > 0)
        assert maintain(uri)["index"]["rows_indexed"] == indexed


def with_blobs(uri):
    field = pa.field("b", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    for id in range(6):
        data = to_table(pa.schema([("id", pa.int64()), field]), [(id, b"bytes")])
        lance.write_dataset(
            data, uri, mode="append" if id else "create", data_storage_version="2.1"
        )


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (with_blobs, "blob"),
        (lambda uri: appended(uri, 6, data_storage_version="0.1"), "0.1"),
        (lambda uri: set_flags(appended(uri, 6), writer=1 << 17), "bit 17"),
    ],
    ids=["blobs", "legacy", "flag"],
)
def test_a_step_that_cannot_be_done_is_passed_over(scratch, make, reason):
    make(uri := scratch / "t.lance")
    expected = lance.dataset(uri).to_table(["id"])
    [stuck, cleanup] = advice(uri)
    assert (stuck["action"], stuck["statement"]) == ("optimize", None) and reason in stuck["reason"]
    done = maintain(uri)
    assert passed_over(done) == {"optimize": stuck["reason"]}
    assert done["cleanup"]["versions"] == 5 and done["cleanup"]["bytes"] == cleanup["freed_bytes"]
    assert lance.dataset(uri).to_table(["id"]) == expected


def test_an_unknown_writer_flag_leaves_every_file(scratch):
    uri = neglected(scratch / "t.lance")
    set_flags(uri, writer=1 << 40)
    before = sizes(uri)
    assert {row["statement"] for row in advice(uri)} == {None}
    reasons = passed_over(maintain(uri))
    assert [step for step in reasons if "flag" in reasons[step]] == STEPS
    assert sizes(uri) == before


def test_an_index_that_only_lance_can_extend(scratch):
    uri = appended(scratch / "t.lance", 1)
    lance.dataset(uri).create_scalar_index("id", "BITMAP")
    lance.write_dataset(pa.table({"id": [5]}), uri, mode="append")
    assert "optimize_indices" in passed_over(maintain(uri))["index"]
    assert [(row["action"], row["statement"]) for row in advice(uri)][-1] == ("index", None)
    assert covered(uri, "id_idx") == [[0]]


def test_no_writer_is_evicted(table):
    schema = lance.dataset(table).schema
    with lance_writer(table, UNSHARDED) as writer:
        writer.put(to_table(schema, [new_row(1)]))
        assert "evict" in passed_over(maintain(table))["flush"]
        writer.put(to_table(schema, [new_row(2)]))
    ours = open_lance(table)
    for id in [3, 4]:
        insert(ours, new_row(id))
        assert maintain(table, db=ours if id == 4 else None)["flush"] == {"sstables": 1}
    assert base_rows(table) == list(map(new_row, [1, 2, 3, 4]))


def test_a_step_that_fails_does_not_stop_the_cleanup(scratch):
    uri = appended(scratch / "t.lance")

    def no_new_data(request):
        return FAIL if request.operation == "write" and request.key.startswith("data/") else None

    with store_requests(no_new_data), refused("the step 'optimize' failed.*injected fault"):
        maintain(uri, db=connect_probed())
    assert len(lance.dataset(uri).versions()) == 1 and len(base_rows(uri)) == 60


def test_a_directory(scratch, db):
    tables = [appended(scratch / "a.lance"), neglected(scratch / "in" / "b.lance")]
    done = maintain(scratch, recursive=True)
    assert [table["uri"] for table in done["tables"]] == list(map(str, tables))
    assert all(table["cleanup"]["versions"] for table in done["tables"])
    assert (
        rows(db, "SELECT a.* FROM lance_tables(?) t, lance_advice(t.table_uri, '0s') a", scratch)
        == []
    )


@pytest.mark.parametrize("allowed", ["commit", "delete"])
def test_it_needs_both_powers(scratch, env, allowed):
    uri = appended(scratch / "t.lance", 2)
    env["LANCE_SQLITE_ALLOW"] = allowed
    with refused("LANCE_SQLITE_ALLOW", untouched=uri):
        maintain(uri)
    assert actions(uri)
