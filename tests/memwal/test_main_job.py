"""The main job, on the table that a new user of lancedb has: every option is at its default."""

import lancedb
import numpy
import pyarrow as pa
import pytest
from support.doctor import problems
from support.extension import quote
from support.rte import WriteSpec, enable_rte
from support.writing import flush

SCHEMA = pa.schema(
    [
        pa.field("id", pa.int64(), False),
        ("text", pa.string()),
        ("vector", pa.list_(pa.float32(), 16)),
    ]
)


DELETIONS = {
    "lance": "DELETE FROM t WHERE id = 8 OR text LIKE '%rotten%'",
    "lance_memtable": "INSERT INTO t(id, _tombstone) VALUES (7, 1), (8, 1)",
}


@pytest.mark.parametrize(("module", "buckets"), [("lance", 0), ("lance", 4), ("lance_memtable", 0)])
def test_lancedb_scans_and_searches_what_we_insert_and_delete(db, tmp_path, module, buckets):
    vectors = numpy.random.default_rng(1).standard_normal((310, 16), dtype="float32")
    rows = {id: (id, f"apple number {id}", vectors[id].tolist()) for id in range(300)}
    rows[7] = (7, "a rotten pear", rows[7][2])
    data = pa.table(list(zip(*rows.values(), strict=True)), schema=SCHEMA)
    made = lancedb.connect(tmp_path).create_table("docs", data)
    made.create_index("vector", config=lancedb.index.IvfPq())
    made.create_index("text", config=lancedb.index.FTS())
    made.set_unenforced_primary_key("id")
    enable_rte(made, WriteSpec.bucket("id", buckets) if buckets else WriteSpec.unsharded())

    db.execute(f"CREATE VIRTUAL TABLE t USING {module}({quote(tmp_path / 'docs.lance')})")
    new = [
        (300, "Pears running", 300),
        (301, "a plum", 301),
        (3, "Two PEARS", 302),
        (301, "pear", 303),
    ]
    for id, text, vector in new:
        db.execute("REPLACE INTO t VALUES (?, ?, ?)", (id, text, vectors[vector].tobytes()))
        rows[id] = (id, text, vectors[vector].tolist())
    db.execute(DELETIONS[module])
    del rows[7], rows[8]
    flush(db)

    table = lancedb.connect(tmp_path).open_table("docs")
    scanned = table.search().limit(1000).to_list()
    assert sorted(tuple(row.values()) for row in scanned) == sorted(rows.values())
    for id, vector in [(300, 300), (3, 302), (301, 303), (20, 20)]:
        assert table.search(vectors[vector]).refine_factor(10).limit(1).to_list()[0]["id"] == id
    for gone in (3, 7, 8, 301):  # the vectors that these keys had before
        nearest = table.search(vectors[gone]).refine_factor(10).limit(5).to_list()
        assert len(nearest) == 5 and min(row["_distance"] for row in nearest) > 1
    assert sorted(row["id"] for row in table.search("pear", fts_columns="text").to_list()) == [
        3,
        300,
        301,
    ]
    assert table.search("plum", fts_columns="text").to_list() == []
    assert problems(db, tmp_path / "docs.lance") == []
