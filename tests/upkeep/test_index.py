"""Our index entries and segments beside Lance: its plans, its upkeep, and races with it."""

import lance
import pyarrow as pa
import pytest
from support.extension import rows
from support.indexing import assert_filters, covered, create_index, drop_index, index_file, segments
from support.manifests import decode, manifest_path, read_manifest
from support.oracle import lance_flush, lance_ids
from support.probe import connect_probed, store_requests
from support.upkeep import compact, create, flushed, new_row, overtaken, problems, with_fragments
from support.writing import refused

FILTERS = ["v = 5", "v = -1", "v < 3", "v != 7", "v IS NULL"]


def append(uri, ids, **options):
    data = pa.table(
        {"id": pa.array(ids, "int64"), "v": [None if id % 11 == 10 else id % 50 for id in ids]}
    )
    return lance.write_dataset(data, str(uri), mode="append" if ids[0] else "create", **options)


@pytest.fixture(params=[False, True], ids=["addresses", "stable_ids"])
def stable(request):
    return request.param


@pytest.fixture
def small(scratch, stable):
    uri = scratch / "t.lance"
    append(uri, range(300), enable_stable_row_ids=stable, max_rows_per_file=100).delete("id = 5")
    return uri


def update_in_place(uri, id):
    """Gives fragment 1, which has that row, another file for the column."""
    dataset, values = lance.dataset(uri), pa.table({"id": [id], "v": [-1]})
    fragment, fields = dataset.get_fragment(1).update_columns(values, "id", "id")
    operation = lance.LanceOperation.Update(updated_fragments=[fragment], fields_modified=fields)
    lance.LanceDataset.commit(uri, operation, read_version=dataset.version)


def index_versions(uri):
    return {dict(decode(entry)).get(7, 0) for entry in read_manifest(manifest_path(uri)).indices}


def test_lance_uses_and_optimizes_our_index(small, db):
    lance.dataset(small).update({"v": "-1"}, "id IN (3, 150)")  # so that ids are no addresses
    assert create_index(small, "v") == {"version": 4, "rows_indexed": 299}
    assert index_versions(small) == {0} and covered(small, "v_idx") == [[0, 1, 2, 3]]
    assert assert_filters(small, *FILTERS)[:2] == [5, 2]
    assert create_index(small, "v") == {"version": 4, "rows_indexed": 0}
    assert problems(small) == [] == rows(db, "SELECT * FROM lance_verify(?)", small)

    append(small, range(300, 400)).optimize.optimize_indices()
    lance.dataset(small).delete("id = 55")
    lance.dataset(small).optimize.compact_files()
    assert assert_filters(small, *FILTERS)[:2] == [6, 2]


@pytest.mark.any_storage
def test_create_and_drop_on_every_store(place, emulator):
    uri = place / "t.lance"
    append(uri, range(100))
    create_index(uri, "v", name="by_v")
    assert assert_filters(uri, "v = 5") == [2]
    assert drop_index(uri, "by_v") == {"version": 3, "segments_removed": 1}
    assert drop_index(uri, "by_v") == {"version": 3, "segments_removed": 0} and not segments(uri)


@pytest.mark.parametrize(
    "change",
    [
        lambda uri: lance.dataset(uri).update({"v": "-1"}, "id = 105"),
        lambda uri: update_in_place(uri, 105),
    ],
    ids=["update", "in_place"],
)
@pytest.mark.parametrize("extender", ["we", "Lance"])
def test_the_old_value_of_a_changed_row_never_answers(small, change, extender):
    """It would in Lance 13, if we added a segment beside the one that has that value."""
    lance.dataset(small).create_scalar_index("v", "BTREE")
    append(small, range(300, 310))
    assert create_index(small, "v")["rows_indexed"] == 309
    assert len(segments(small)) == 1 and index_versions(small) == {0}
    change(small)
    if extender == "we":
        create_index(small, "v")
    else:
        lance.dataset(small).optimize.optimize_indices()
    assert assert_filters(small, *FILTERS)[:2] == [5, 1]
    lance.dataset(small).optimize.compact_files()
    assert assert_filters(small, *FILTERS)[:2] == [5, 1]


def test_beside_a_reuse_index(scratch):
    uri = scratch / "t.lance"
    append(uri, range(200), max_rows_per_file=100).delete("id = 5")
    create_index(uri, "v")
    lance.dataset(uri).optimize.compact_files(defer_index_remap=True)
    assert create_index(uri, "v")["rows_indexed"] == 0
    append(uri, range(200, 210))
    assert create_index(uri, "v")["rows_indexed"] == 209
    assert len(segments(uri, "v_idx")) == 1 == len(segments(uri, "__lance_frag_reuse"))
    assert_filters(uri, *FILTERS)


def test_a_name_that_is_taken_and_dropping_any_kind(small):
    lance.dataset(small).create_scalar_index("v", "BITMAP")
    create_index(small, "id")
    for column, name in [("v", "v_idx"), ("v", "id_idx")]:
        with refused("of another kind or column"):
            create_index(small, column, name=name)
    append(small, range(300, 310)).optimize.optimize_indices(num_indices_to_merge=0)
    stale = append(small, range(310, 320))
    counts = [len(segments(small, name)) for name in ["id_idx", "v_idx"]]
    assert [drop_index(small, name)["segments_removed"] for name in ["id_idx", "v_idx"]] == counts
    assert max(counts) == 2
    with pytest.raises(OSError, match="(?i)conflict"):
        stale.optimize.optimize_indices()
    assert not segments(small) and lance.dataset(small).count_rows("v = 5") == 6


# ---- Races

RIVALS = {
    "append": (lambda d: append(d.uri, range(300, 400)), [0, 1, 2]),
    "delete": (lambda d: d.delete("id = 55 OR id >= 200"), [0, 1]),
    "update": (lambda d: d.update({"v": "-1"}, "id = 55"), [0, 1, 2]),
    "compact": (lambda d: d.optimize.compact_files(), []),
    "restore": (lambda d: d.checkout_version(1).restore(), [1, 2]),
    "rename": (lambda d: d.alter_columns({"path": "id", "name": "id"}), [0, 1, 2]),
    "add_column": (lambda d: d.add_columns({"w": "id"}), [0, 1, 2]),
    "other_index": (lambda d: d.create_scalar_index("id", "BTREE"), [0, 1, 2]),
    "same_index": (lambda d: d.create_scalar_index("v", "BTREE"), [0, 1, 2]),
}


@pytest.mark.parametrize("name", RIVALS)
def test_we_lose_a_race(small, db, name):
    rival, fragments = RIVALS[name]
    overtaken(create_index, small, lambda: rival(lance.dataset(small)), column="v")
    assert covered(small, "v_idx") == [fragments]
    assert len(list((small / "_indices").iterdir())) == len(segments(small))
    create_index(small, "v")
    assert_filters(small, *FILTERS)


def test_a_column_that_changes_in_place_or_goes_meanwhile(small):
    overtaken(create_index, small, lambda: update_in_place(small, 105), column="v")
    assert covered(small, "v_idx") == [[0, 2]] and assert_filters(small, *FILTERS)[1] == 1
    with refused('no column "v"'):
        overtaken(
            create_index,
            small,
            lambda: lance.dataset(small).drop_columns(["v"]),
            column="v",
            name="late",
        )
    assert not segments(small)


@pytest.mark.parametrize("name", ["append", "delete", "update", "compact", "same_index"])
def test_lance_loses_a_race(small, name):
    stale = lance.dataset(small)
    create_index(small, "v")
    try:
        RIVALS[name][0](stale)
    except (OSError, RuntimeError) as error:
        assert name in ("compact", "same_index") and "conflict" in str(error).lower()
    assert len(segments(small)) == 1
    assert_filters(small, *FILTERS)


# ---- MemWAL, and our own look-ups


def catch_up(uri):
    entries = [dict(decode(entry)) for entry in read_manifest(manifest_path(uri)).indices]
    [details] = [dict(decode(e[6]))[2] for e in entries if e[3] == b"__lance_mem_wal"]
    return [dict(decode(value))[1].decode() for number, value in decode(details) if number == 10]


def test_mem_wal_forgets_how_far_a_changed_index_had_caught_up(scratch):
    uri = with_fragments(scratch / "t.lance", range(10))
    flushed(uri, new_row(10))
    compact(uri)
    for column in ["id", "name", "score"]:
        lance.dataset(uri).create_scalar_index(column, "BTREE")
    assert catch_up(uri) == ["id_idx", "name_idx", "score_idx"]
    flushed(uri, new_row(11))
    compact(uri)
    create_index(uri, "id")
    drop_index(uri, "name_idx")
    assert catch_up(uri) == ["score_idx"] and assert_filters(uri, "id > 9") == [2]
    lance_flush(uri, [new_row(12)])
    assert lance_ids(uri) == list(range(13))


def test_lance_goes_on_writing_after_a_maintained_index_is_dropped(scratch):
    uri = scratch / "t.lance"
    with_fragments(plain := scratch / "plain.lance", range(10))
    dataset = lance.write_dataset(lance.dataset(plain).to_table(), uri)
    dataset.create_scalar_index("name", "BTREE")
    dataset.initialize_mem_wal(unsharded=True, maintained_indexes=["name_idx"])
    drop_index(uri, "name_idx")
    lance_flush(uri, [new_row(10)])
    assert lance_ids(uri) == list(range(11))


def test_our_look_ups_use_it(scratch, stable):
    uri = create(scratch / "t.lance", stable_row_ids=stable)
    for first in range(0, 40, 10):
        flushed(uri, *map(new_row, range(first, first + 10)))
        compact(uri)
    flushed(uri, new_row(13, "moved"), deleted=[14])
    compact(uri)
    create_index(uri, "id")
    flushed(uri, new_row(23, "moved"))
    compact(uri)
    assert len(index_file(uri, segments(uri, "id_idx")[0])) == 39
    for id in [0, 13, 14, 23, 39, 40]:
        db = connect_probed()
        db.execute(f"CREATE VIRTUAL TABLE t USING lance('{uri}')")
        with store_requests() as seen:
            found = rows(db, "SELECT name FROM t WHERE id = ?", id)
        assert found == ([] if id in (14, 40) else [("moved" if id in (13, 23) else "new",)])
        assert len({request.key for request in seen if request.key.startswith("data/")}) <= 3
