"""The members of a packed struct are found by the schema of the file that holds them."""

import json

import lance
import pyarrow as pa
import pytest
from support.views import stored_rows
from support.writing import refused

NUMBERS = {"a": pa.int32(), "b": pa.int32(), "c": pa.int8()}
WITH_TEXT = NUMBERS | {"c": pa.string()}


def record(number, types):
    last = str(number) if types is WITH_TEXT else number % 100
    return {"a": number, "b": -number, "c": last}


def write(uri, order, numbers, types=NUMBERS, **options):
    members = pa.struct([(name, types[name]) for name in order])
    packed = pa.field("p", members, metadata={"packed": "true"})
    before = pa.field("before", pa.struct([("x", pa.list_(pa.int8())), ("y", pa.string())]))
    records = [{"before": {"x": [1], "y": ""}, "p": record(n, types)} for n in numbers]
    data = pa.Table.from_pylist(records, pa.schema([before, packed]))
    return lance.write_dataset(data, uri, **options)


def read(uri):
    return sorted((json.loads(text) for (text,) in stored_rows(uri, "p")), key=repr)


@pytest.mark.parametrize(
    ("storage", "types"), [("2.0", NUMBERS), ("2.1", NUMBERS), ("2.2", WITH_TEXT)]
)
def test_members_that_were_appended_in_another_order(tmp_path, storage, types):
    write(tmp_path, "abc", [0], types, data_storage_version=storage)
    write(tmp_path, "bac", [1], types, mode="append")
    dataset = write(tmp_path, "cab", range(2, 5000), types, mode="append")
    expected = [record(n, types) for n in range(5000)]
    assert read(tmp_path) == sorted(expected, key=repr)
    for old, new in ["az", "ba", "zb"]:
        dataset.alter_columns({"path": f"p.{old}", "name": new})
    swapped = [{"b": row["a"], "a": row["b"], "c": row["c"]} for row in expected]
    assert read(tmp_path) == sorted(swapped, key=repr)


def test_other_members_of_the_same_width_are_refused(tmp_path):
    dataset = write(tmp_path, "ab", [])
    dataset = write(tmp_path, "a", [1], mode="append")
    dataset.drop_columns(["p.a"])
    with refused("other members of a packed struct"):
        read(tmp_path)
