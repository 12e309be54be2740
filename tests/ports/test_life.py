"""A table's life in the shell and library of another build, with Lance reading the result."""

import json
import os
import shlex

import lance
import pyarrow as pa
import pytest
from support.clients import run
from support.extension import BUILD

COUNT = 3000
SERIES = f"WITH s(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM s LIMIT {COUNT})"
COLUMNS = "id INTEGER PRIMARY KEY, body TEXT, tiny int8, ratio DOUBLE, vec FLOAT[2]"


def sql(*statements):
    """The lines that the statements print. Each call is a new process."""
    shell = [*shlex.split(os.environ["PORT_SHELL"]), "-bail", ":memory:", f".load {BUILD}/lance"]
    return run(*shell, *statements, timeout=120).splitlines()


def on_table(*statements):
    return sql("CREATE VIRTUAL TABLE t USING lance('t.lance')", *statements)


@pytest.fixture(autouse=True)
def in_a_directory_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def row(i):
    """`char` is unsigned on ARM, so there are negative bytes and text beyond ASCII."""
    return {
        "id": i - 1000,
        "body": f"žluť {i}",
        "tiny": i % 256 - 128,
        "ratio": i / 8,
        "vec": [i, -0.5],
    }


@pytest.mark.parametrize("mem_wal", ["true", "false"])
def test_lance_reads_what_is_left_after_a_life(mem_wal):
    sql(f"SELECT lance_create('t.lance', '{COLUMNS}', 'mem_wal={mem_wal}')")
    on_table(
        f"""{SERIES} INSERT INTO t
            SELECT i - 1000, 'žluť ' || i, i % 256 - 128, i / 8.0, json_array(i, -0.5) FROM s""",
        "SELECT lance_maintain('t.lance')",
        "SELECT lance_create_index('t.lance', 'body')",
    )
    on_table("UPDATE t SET ratio = NULL WHERE id % 7 = 0", "DELETE FROM t WHERE id % 3 = 0")
    sql("SELECT lance_maintain('t.lance', 'older_than=0s')")

    expected = [row(i) for i in range(COUNT) if (i - 1000) % 3]
    expected = [r | {"ratio": None} if r["id"] % 7 == 0 else r for r in expected]
    dataset = lance.dataset("t.lance")
    dataset.validate()
    assert dataset.to_table().sort_by("id").to_pylist() == expected
    indexed = dataset.scanner(filter="body = 'žluť 2'")
    assert "ScalarIndexQuery" in indexed.explain_plan()
    assert indexed.to_table().to_pylist() == [row(2)]
    assert len(dataset.versions()) == 1
    assert (
        sql("SELECT * FROM lance_check('t.lance')", "SELECT * FROM lance_verify('t.lance')") == []
    )


@pytest.mark.parametrize("data_format", ["2.0", "2.1", "2.2"])
def test_it_reads_what_lance_wrote(data_format):
    expected = [row(i) for i in range(COUNT)]
    types = [pa.int64(), pa.string(), pa.int8(), pa.float64(), pa.list_(pa.float32(), 2)]
    table = pa.Table.from_pylist(expected, pa.schema(zip(expected[0], types, strict=True)))
    lance.write_dataset(table, "t.lance", data_storage_version=data_format).delete("id = -1000")
    assert list(map(json.loads, sql("SELECT row FROM lance_rows('t.lance')"))) == expected[1:]
