"""Each allocation of the reader fails in turn: an error or the right rows, and no leak."""

import random
import sys

import lance
import pyarrow as pa
import pytest
from support.hosts import walk
from support.seeded_tables import RECIPES, table_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the hosts replace glibc's malloc")


def named_columns(recipe, version, count, *names):
    columns = RECIPES[recipe](random.Random(1), version, count)
    return [(field, array) for field, array in columns if field.name in names]


# Few columns each, since the work grows with the square of their allocations.
WALKED_COLUMNS = {
    "everyday": (300, "name", "level", "gaps", "same_texts", "flag"),
    "wide": (4, "holes", "huge"),
    "lists": (9, "pairs"),
    "options": (30, "zstd_text", "fsst_text", "packed", "packed_variable"),
}


@pytest.mark.parametrize("version", ["2.0", "2.2"])
@pytest.mark.parametrize("recipe", WALKED_COLUMNS)
def test_every_allocation_failure_in_decoding(scratch, recipe, version):
    data = table_of(named_columns(recipe, version, *WALKED_COLUMNS[recipe]))
    lance.write_dataset(data, scratch / "t.lance", data_storage_version=version)
    walk(scratch, "CREATE VIRTUAL TABLE t USING lance('t.lance')", "SELECT * FROM t")


@pytest.mark.newest_lance
def test_every_allocation_failure_in_a_fragment_of_several_files(scratch):
    blob = lance.blob_field("blob", inline_size_threshold=10)
    schema = pa.schema([("pair", pa.struct([("x", pa.int8())])), ("json", pa.json_()), blob])
    arrays = [
        pa.array([{"x": 1}, None, {"x": 3}], schema[0].type),
        pa.ExtensionArray.from_storage(pa.json_(), pa.array(['{"a": [1]}', None, "2"])),
        lance.blob_array([b"short", b"in a file of its own", None]),
    ]
    dataset = lance.write_dataset(pa.table(arrays, schema), scratch / "t.lance")
    dataset.add_columns(pa.table({"pair": [{"y": "a"}, {"y": "b"}, None]}).to_reader())
    dataset.delete("pair.x = 3")
    walk(scratch, "CREATE VIRTUAL TABLE t USING lance('t.lance')", "SELECT * FROM t")
