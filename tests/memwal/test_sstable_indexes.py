"""Lance searches our SSTables through the vector and full-text indexes that we put there."""

import json
import math

import lance
import lancedb
import numpy
import pyarrow as pa
import pytest
from lancedb.query import PhraseQuery
from support.doctor import problems
from support.extension import connect
from support.flushing import newest_sstable
from support.manifests import decode, edit_manifest, replaced
from support.oracle import key_field
from support.rte import with_rte
from support.writing import flush, insert, open_lance, refused

METRICS = ["l2", "cosine", "dot"]
NEIGHBOURS = 10
# The second is wide enough for another page layout.
DIMENSIONS = {"small": 6, "wide": 70}
SCHEMA = pa.schema(
    [
        key_field("id", pa.int64()),
        ("group", pa.int32()),
        *((name, pa.list_(pa.float32(), size)) for name, size in DIMENSIONS.items()),
    ]
)
TEXTS = pa.schema([key_field("id", pa.int64()), ("body", pa.string())])


def turn_on(table):
    dataset = lance.dataset(table)
    names = [index.name for index in dataset.describe_indices()]
    dataset.initialize_mem_wal(unsharded=True, maintained_indexes=names)
    return open_lance(table)


def search(table, query, **options):
    opened = lancedb.connect(table.parent).open_table(table.stem)
    return with_rte(opened.search(query, **options))


def index_names(table):
    return sorted(index.name for index in lance.dataset(newest_sstable(table)).describe_indices())


def as_sql(value):
    return value.tobytes() if isinstance(value, numpy.ndarray) else value


class Model:
    """The newest row of each key, beside a table that has had the same changes."""

    def __init__(self, path, metrics, kind="IVF_FLAT", **options):
        self.table, self.metrics = path / "t.lance", metrics
        self.chance = numpy.random.default_rng(1)
        self.rows = {id: self.new_row(id) for id in range(300)}
        data = pa.Table.from_pylist(list(self.rows.values()), SCHEMA)
        dataset = lance.write_dataset(data, self.table, **options)
        for column, metric in metrics.items():
            more = {"num_sub_vectors": 2} if kind == "IVF_PQ" else {}
            dataset.create_index(column, kind, f"by_{column}", metric, num_partitions=1, **more)

    def vector(self, column):
        return self.chance.standard_normal(DIMENSIONS[column], dtype="float32")

    def new_row(self, id, nulls=0):
        vectors = {c: self.vector(c) if self.chance.random() >= nulls else None for c in DIMENSIONS}
        return {"id": id, "group": id % 3, **vectors}

    def put(self, db, ids):
        batch = [self.new_row(id, nulls=0.2) for id in ids]
        self.rows |= {row["id"]: row for row in batch}
        insert(db, *([as_sql(value) for value in row.values()] for row in batch))

    def delete(self, db, ids):
        db.execute(
            "INSERT INTO t(id, _tombstone) SELECT value, 1 FROM json_each(?)", [json.dumps([*ids])]
        )
        self.rows = {id: row for id, row in self.rows.items() if id not in ids}

    def change(self, db):
        """Two SSTables, which replace and delete keys of their own and of what lies below."""
        for start in (250, 380):
            self.put(db, range(start, start + 200))
            self.put(db, range(start + 100, start + 150, 2))
            self.delete(db, range(start - 40, start + 200, 7))
            self.put(db, [start + 2, 5])
            flush(db)

    def distance(self, column, query, vector):
        if self.metrics[column] == "l2":
            return ((query - vector) ** 2).sum()
        length = numpy.linalg.norm(query) * numpy.linalg.norm(vector)
        return 1 - query @ vector / (length if self.metrics[column] == "cosine" else 1)

    def assert_exact(self, column, group=None, refine=None):
        for query in [self.vector(column) for _ in range(4)]:
            nearest = sorted(
                (self.distance(column, query, row[column]), id)
                for id, row in self.rows.items()
                if row[column] is not None and group in (None, row["group"])
            )[:NEIGHBOURS]
            asked = search(self.table, query, vector_column_name=column).limit(NEIGHBOURS)
            asked = asked.distance_type(self.metrics[column])
            asked = asked if group is None else asked.where(f"`group` = {group}")
            found = (asked.refine_factor(refine) if refine else asked).to_arrow()
            assert found["id"].to_pylist() == [id for _, id in nearest]
            distances = [distance for distance, _ in nearest]
            assert found["_distance"].to_pylist() == pytest.approx(distances, abs=1e-3)


@pytest.mark.parametrize("turn", range(3), ids=METRICS)
def test_exact_neighbours_in_two_columns_with_their_own_metrics(tmp_path, turn):
    model = Model(tmp_path, {"small": METRICS[turn], "wide": METRICS[turn - 1]})
    model.change(turn_on(model.table))
    assert index_names(model.table) == ["by_small", "by_wide"]
    for column in DIMENSIONS:
        model.assert_exact(column)
        model.assert_exact(column, group=1)
    lance.dataset(newest_sstable(model.table)).validate()
    assert problems(connect(), model.table) == []


@pytest.mark.parametrize("metric", METRICS)
def test_the_index_alone_gives_the_neighbours(tmp_path, metric):
    """Lance 15 scans where it cannot use an index, which would hide a wrong one."""
    model = Model(tmp_path, {"wide": metric})
    model.rows.clear()
    model.put(db := turn_on(model.table), [*range(1000, 1050), 1003])
    model.delete(db, [1004, 1005])
    flush(db)
    sstable = lance.dataset(newest_sstable(model.table))
    query = model.vector("wide")
    scanner = sstable.scanner(nearest={"column": "wide", "q": query, "k": 99}, fast_search=True)
    assert "ANNSubIndex" in scanner.explain_plan()
    live = {id: row["wide"] for id, row in model.rows.items() if row["wide"] is not None}
    expected = sorted(live, key=lambda id: model.distance("wide", query, live[id]))
    assert scanner.to_table()["id"].to_pylist() == expected


@pytest.mark.parametrize(
    "options",
    [{"kind": "IVF_PQ"}, {"enable_stable_row_ids": True}, {"data_storage_version": "2.0"}],
    ids=str,
)
def test_other_base_tables(tmp_path, options):
    model = Model(tmp_path, {"small": "l2"}, **options)
    model.change(turn_on(model.table))
    assert index_names(model.table) == ["by_small"]
    model.assert_exact("small", refine=40 if "kind" in options else None)


def test_an_index_in_several_segments_is_one_index(tmp_path):
    model = Model(tmp_path, {"small": "dot"})
    model.rows[900] = model.new_row(900)
    dataset = lance.dataset(model.table)
    dataset.insert(pa.Table.from_pylist([model.rows[900]], SCHEMA))
    dataset.optimize.optimize_indices(num_indices_to_merge=0)
    assert len(dataset.describe_indices()[0].segments) == 2
    model.change(turn_on(model.table))
    assert len(list(newest_sstable(model.table).glob("_indices/*"))) == 1
    model.assert_exact("small")


def test_vectors_without_a_distance_are_left_out(tmp_path):
    model = Model(tmp_path, {"small": "cosine"})
    db = turn_on(model.table)
    odd = [[math.nan] + [1] * 5, [1] * 5 + [math.inf], [0, -0.0] * 3]
    insert(
        db, *((1000 + i, 0, numpy.array(v, "float32").tobytes(), None) for i, v in enumerate(odd))
    )
    insert(db, (1003, 0, "[1, 1, null, 1, 1, 1]", None), (1004, 0, None, None))
    model.delete(db, [1, 2])
    flush(db)
    assert index_names(model.table) == []
    model.assert_exact("small")


def test_a_metric_that_only_the_index_file_has(tmp_path):
    model = Model(tmp_path, {"small": "dot"})
    turn_on(model.table).close()
    with edit_manifest(model.table) as manifest:
        for number, index in enumerate(map(decode, manifest.indices)):
            if dict(index)[3] == b"by_small":
                manifest.indices[number] = replaced(index, 6, replaced(decode(dict(index)[6]), 2))
    model.change(open_lance(model.table))
    [file] = newest_sstable(model.table).glob("_indices/*/index.idx")
    assert b'"distance_type":"dot"' in file.read_bytes()
    model.assert_exact("small")

    [file] = model.table.glob("_indices/*/index.idx")
    file.unlink()
    with refused("vector index 'by_small'.*without its metric.*silently miss", model.table):
        model.put(open_lance(model.table), [1])


def test_an_index_that_is_not_maintained_is_left_alone(tmp_path):
    model = Model(tmp_path, {"small": "l2", "wide": "l2"})
    lance.dataset(model.table).initialize_mem_wal(unsharded=True, maintained_indexes=["by_wide"])
    model.change(open_lance(model.table))
    assert index_names(model.table) == ["by_wide"]


@pytest.mark.newest_lance
def test_rows_committed_before_the_index_was_made(tmp_path):
    model = Model(tmp_path, {})
    lance.dataset(model.table).initialize_mem_wal(unsharded=True)
    model.put(db := open_lance(model.table), range(280, 400))
    lance.dataset(model.table).create_index("wide", "IVF_FLAT", "late", "dot", num_partitions=1)
    flush(db)
    assert index_names(model.table) == ["late"]
    model.metrics["wide"] = "dot"
    model.assert_exact("wide")


@pytest.mark.newest_lance
def test_vectors_that_lance_does_not_index_in_an_sstable(tmp_path):
    schema = pa.schema([SCHEMA[0], ("vector", pa.list_(pa.float64(), 2))])
    table = tmp_path / "t.lance"
    dataset = lance.write_dataset(
        pa.table([range(9), [[i, 0] for i in range(9)]], schema=schema), table
    )
    dataset.create_index("vector", "IVF_FLAT", num_partitions=1)
    dataset.initialize_mem_wal(unsharded=True)
    insert(db := open_lance(table), (50, "[50, 50]"))
    flush(db)
    assert index_names(table) == []
    assert search(table, [49.0, 49.0]).limit(1).to_list()[0]["id"] == 50


def text_table(path, **options):
    table = path / "t.lance"
    data = pa.table([[1, 2, 3], ["apples", "old pear", "zebra crossing"]], schema=TEXTS)
    lance.write_dataset(data, table).create_scalar_index("body", "INVERTED", "words", **options)
    return table


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"pear": [10], "run": [10], "zebra": [11], "cafe": [11], "apple": [1], "ebr": []}),
        ({"with_position": True}, {"pear": [10], "apple": [1]}),
        ({"lower_case": False, "stem": False}, {"pear": [], "Pears": [10], "zebra": []}),
        ({"base_tokenizer": "ngram"}, {"ebr": [11], "unn": [10]}),
    ],
    ids=["defaults", "positions", "exact", "n-grams"],
)
def test_text_is_searched_with_the_tokenizer_of_the_index(tmp_path, options, expected):
    db = turn_on(table := text_table(tmp_path, **options))
    insert(db, (10, "Pears running"), (11, "ZEBRA café"), (12, None), (2, "a plum"))
    db.execute("INSERT INTO t(id, _tombstone) VALUES (3, 1)")
    flush(db)
    for word, ids in expected.items():
        found = search(table, word, query_type="fts", fts_columns="body").to_list()
        assert sorted(row["id"] for row in found) == ids, word
    assert problems(db, table) == []


def test_a_phrase(tmp_path):
    db = turn_on(table := text_table(tmp_path, with_position=True))
    insert(db, (10, "Green Pears"), (11, "pears green"))
    flush(db)
    assert search(table, PhraseQuery("green pear", "body")).to_arrow()["id"].to_pylist() == [10]


@pytest.mark.newest_lance
@pytest.mark.parametrize(
    ("type", "column", "wrap"),
    [
        (pa.list_(pa.string()), "body", lambda text: ["other", text]),
        (pa.struct([("title", pa.string())]), "body.title", lambda text: {"title": text}),
    ],
    ids=["list", "struct"],
)
def test_text_inside_a_column(tmp_path, type, column, wrap):
    table, schema = tmp_path / "t.lance", TEXTS.set(1, pa.field("body", type))
    dataset = lance.write_dataset(pa.table([[1], [wrap("a pear")]], schema=schema), table)
    dataset.create_scalar_index(column, "INVERTED")
    insert(db := turn_on(table), (10, json.dumps(wrap("Pears"))), (11, json.dumps(wrap("plums"))))
    flush(db)
    found = search(table, "pear", query_type="fts", fts_columns=column).to_list()
    assert sorted(row["id"] for row in found) == [1, 10]


def test_a_tokenizer_that_cannot_be_read_is_never_guessed(tmp_path):
    turn_on(table := text_table(tmp_path)).close()
    [file] = table.glob("_indices/*/metadata.lance")
    file.write_bytes(file.read_bytes()[:-9])
    with refused("full-text index 'words'.*without its tokenizer.*metadata.lance", table):
        insert(open_lance(table), (10, "Pears"))
