"""B-trees that do not fit their table: look-ups find the rows anyway, and lance_verify tells."""

import lance
import pyarrow as pa
import pytest
from support.doctor import only
from support.extension import connect, rows, scalar
from support.views import open_lance

PAGE = 8


def indexed(uri, values):
    data = pa.table({"k": values, "n": range(len(values))})
    dataset = lance.write_dataset(data, uri, max_rows_per_file=len(values) // 2)
    index = lance.indices.IndexConfig("btree", {"zone_size": PAGE})
    dataset.create_scalar_index("k", index)
    return dataset


def index_file(uri, name):
    uuid = scalar(connect(), "SELECT uuid FROM lance_indexes(?)", uri)
    return uri / "_indices" / uuid / name


def findings(uri):
    return rows(connect(), "SELECT code, message FROM lance_verify(?)", uri)


def assert_finds_what_a_scan_finds(uri, values):
    """Each from a new connection, which has not learnt that the tree is stale."""
    stored = lance.dataset(uri).to_table().to_pylist()
    for value in set(values) - {None}:
        expected = [(row["n"],) for row in stored if row["k"] == value]
        for condition in ["k = ?1", "k IN (?1, ?1)", "k BETWEEN ?1 AND ?1"]:
            sql = f"SELECT n FROM t WHERE {condition} ORDER BY n"
            assert rows(open_lance(uri), sql, value) == expected, (sql, value)


CASES = {
    "shifted": (list(range(30)), "n < 3"),
    "a page fewer": (list(range(30)), "n < 9"),
    "only the end": (list(range(30)), "n = 29"),
    "text": ([f"k{n:02}" for n in range(30)], "n = 10"),
    "nulls": ([None] * 10 + list(range(20)), "n < 3"),
    "a page that keeps its bounds": ([*range(PAGE), *[20] * 2 * PAGE], "n = 0"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_directory_from_before_a_compaction(tmp_path, case):
    """What Lance 0.38 to 1.0 left when a compaction dropped rows."""
    values, dropped = CASES[case]
    dataset = indexed(tmp_path, values)
    before = index_file(tmp_path, "page_lookup.lance").read_bytes()
    dataset.delete(dropped)
    assert findings(tmp_path) == []
    dataset.optimize.compact_files()
    assert findings(tmp_path) == []
    index_file(tmp_path, "page_lookup.lance").write_bytes(before)
    assert_finds_what_a_scan_finds(tmp_path, values)
    [(code, message)] = findings(tmp_path)
    assert code == "index_stale" and '"k_idx" can miss rows: its pages are not' in message


@pytest.mark.parametrize("type", [pa.int32(), pa.float64(), pa.timestamp("us"), pa.string()])
def test_a_sound_tree_of_other_rows(tmp_path, type):
    values = pa.array([None, *range(19)]).cast(type)
    indexed(tmp_path / "a", values).insert(pa.table({"k": values[:2], "n": [0, 0]}))
    indexed(tmp_path / "b", values[::-1])
    assert findings(tmp_path / "a") == []
    for name in ["page_lookup.lance", "page_data.lance"]:
        index_file(tmp_path / "a", name).write_bytes(index_file(tmp_path / "b", name).read_bytes())
    [(code, message)] = findings(tmp_path / "a")
    assert code == "index_stale" and "not the values of the rows" in message


def test_a_tree_that_cannot_be_read(tmp_path):
    indexed(tmp_path, list(range(20)))
    only(tmp_path.glob("_indices/*/page_data.lance")).write_bytes(bytes(100))
    assert [code for code, _ in findings(tmp_path)] == ["file_unreadable"]
