"""Our Arrow reader and writer against pyarrow: it writes, we decode and encode, it reads."""

import random
import struct

import pyarrow as pa
import pytest
from support.arrow_data import (
    ALL_TYPES,
    END_MARKER,
    encode,
    foreign_arrays,
    random_batch,
    replace_numbers,
    with_ids,
)
from support.arrow_probe import Refused, recoder

EVERY_TYPE = with_ids([(str(type), type) for type in ALL_TYPES])
ENCODINGS = {
    "stream": {},
    "zstd": {"compression": "zstd"},
    "lz4": {"compression": "lz4"},
    "old framing": {"use_legacy_format": True, "metadata_version": pa.ipc.MetadataVersion.V4},
    "file": {"file": True},
    "zstd file": {"file": True, "compression": "zstd"},
}
KEY = pa.field("id", pa.int64(), nullable=False)
TOMBSTONE = pa.field("_tombstone", pa.bool_(), nullable=False)


def recode(schema, *batches, **encoding):
    result = recoder(schema)(encode(*batches, **encoding), encoding.get("file", False))
    for batch in result:
        batch.validate(full=True)
    return result


def batch_of(schema, *rows):
    schema = pa.schema(schema)
    records = [dict(zip(schema.names, row, strict=True)) for row in rows]
    return pa.RecordBatch.from_pylist(records, schema)


def fitted(schema, batch):
    [result] = recode(schema, batch)
    return [tuple(row.values()) for row in result.to_pylist()]


@pytest.mark.parametrize("encoding", ENCODINGS.values(), ids=ENCODINGS)
def test_every_type_survives(encoding):
    chance = random.Random(1)
    shapes = [(1, 0), (1, 1), (8, 0.3), (9, 0), (67, 0.3), (20, 1)]
    batches = [random_batch(chance, EVERY_TYPE, *shape) for shape in shapes]
    batches += [batches[4].slice(3, 40), batches[4].slice(8, 9), batches[4].slice(66)]
    result = recode(EVERY_TYPE, *batches, **encoding)
    assert result == batches
    assert result[0].schema.equals(
        EVERY_TYPE.with_metadata({"writer_epoch": "1"}), check_metadata=True
    )


def test_every_type_survives_inside_lists_and_structs():
    schema = with_ids([("all", pa.list_(pa.struct(list(EVERY_TYPE))))])
    batch = random_batch(random.Random(2), schema, 30)
    assert recode(schema, batch, batch.slice(7, 11)) == [batch, batch.slice(7, 11)]


@pytest.mark.parametrize("compression", [None, "zstd", "lz4"])
def test_large_buffers_survive(compression):
    schema = with_ids([("text", pa.string()), ("n", pa.int64())])
    numbers = pa.array(range(70_001))
    batch = pa.record_batch([numbers.cast(pa.string()), numbers], schema=schema)
    assert recode(schema, batch, compression=compression) == [batch]


@pytest.mark.parametrize("compression", ["zstd", "lz4"])
def test_the_most_compressible_buffer_is_not_taken_for_a_bomb(compression):
    schema = with_ids([("n", pa.int64())])
    batch = pa.record_batch([pa.repeat(0, 1_000_000)], schema=schema)
    assert recode(schema, batch, compression=compression) == [batch]


def test_a_buffer_may_be_stored_plain_in_a_compressed_batch():
    schema = with_ids([("n", pa.uint8())])
    stream = encode(batch_of(schema, *[(7,)] * 5), compression="zstd")
    frame = struct.pack("<q", 5) + pa.compress(bytes([7] * 5), "zstd", asbytes=True)
    assert frame in stream
    plain = (struct.pack("<q", -1) + bytes([1, 2, 3, 4, 5])).ljust(len(frame), b"\0")
    [batch] = recoder(schema)(stream.replace(frame, plain))
    assert batch["n"].to_pylist() == [1, 2, 3, 4, 5]


def test_the_end_marker_is_optional_and_a_batch_without_rows_is_not_written():
    batch = random_batch(random.Random(3), EVERY_TYPE, 2)
    stream = encode(batch.slice(0, 0), batch)
    assert stream.endswith(END_MARKER)
    assert recoder(EVERY_TYPE)(stream[:-8]) == [batch]
    assert recoder(EVERY_TYPE)(encode(schema=pa.schema([]))) == []


def test_the_physical_layout_is_kept():
    schema = with_ids([("s", pa.string()), ("l", pa.list_(pa.struct([("a", pa.int8())])))])
    batch = random_batch(random.Random(4), schema, 40)
    [result] = recode(schema, batch)
    assert result["s"].buffers()[1:] == batch["s"].buffers()[1:]
    assert result["l"].offsets == batch["l"].offsets
    assert result["l"].values.field(0) == batch["l"].values.field(0)


def test_unused_list_items_stay_and_unused_string_bytes_go():
    schema = with_ids([("s", pa.string()), ("l", pa.list_(pa.int8()))])
    stream = encode(batch_of(schema, ("abc", [1, 2]), ("defg", [3, 4, 5])))
    stream = replace_numbers(stream, "3i", (0, 3, 7), (1, 3, 6))
    [batch] = recoder(schema)(replace_numbers(stream, "3i", (0, 2, 5), (1, 2, 4)))
    assert batch.to_pydict() == {"s": ["bc", "def"], "l": [[2], [3, 4]]}
    assert batch["s"].buffers()[2].to_pybytes() == b"bcdef"
    assert batch["l"].values.to_pylist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("encoding", ENCODINGS.values(), ids=ENCODINGS)
def test_columns_that_the_schema_lacks_are_passed_over(encoding):
    kept = pa.array(["x", None, "yz"])
    for array in foreign_arrays():
        inner = pa.StructArray.from_arrays([array, kept], ["gone", "kept"])
        batch = pa.record_batch({"gone": array, "inner": inner, "kept": kept})
        schema = with_ids([("kept", pa.string()), ("inner", pa.struct([("kept", pa.string())]))])
        for result in recode(schema, batch, batch, **encoding):
            assert result["kept"] == result["inner"].field(0) == kept, array.type


def test_fields_go_by_id_at_every_level():
    old = pa.struct([("x", pa.int8()), ("dropped", pa.int8()), ("y", pa.int8())])
    new = pa.struct([("x", pa.int8()), ("y", pa.int8()), ("dropped", pa.string())])
    stored = with_ids([KEY, ("a", pa.string()), ("b", pa.string()), ("l", pa.list_(old))])
    schema = with_ids(
        [("m", pa.list_(new)), ("a", pa.string()), ("b", pa.float64()), KEY],
        [3, 4, 7, 5, 20, 2, 21, 0],
    )
    batch = batch_of(stored, (1, "a", "b", [{"x": 1, "dropped": 2, "y": 3}]))
    assert fitted(schema, batch) == [([{"x": 3, "y": 1, "dropped": None}], "b", None, 1)]


def test_fields_without_an_id_go_by_name():
    schema = with_ids([KEY, ("a", pa.int8()), ("b", pa.int8()), ("l", pa.list_(pa.int8()))])
    items = pa.list_(pa.field("element", pa.int8()))
    stored = [("l", items), ("b", pa.int8()), ("a", pa.int8()), KEY]
    for ids in [[None] * 5, [None, None, 2, None, 0], [3, None, None, None, None]]:
        assert fitted(schema, batch_of(with_ids(stored, ids), ([4], 3, 2, 1))) == [(1, 2, 3, [4])]


def test_an_id_wins_over_a_name():
    stored = with_ids([("a", pa.int8()), ("renamed", pa.int8())], [None, 0])
    assert fitted(with_ids([("a", pa.int8())]), batch_of(stored, (1, 2))) == [(2,)]


def test_the_tombstone_goes_by_name_and_defaults_to_false():
    schema = with_ids([KEY, TOMBSTONE])
    assert fitted(schema, batch_of([KEY], (1,))) == [(1, False)]
    assert fitted(schema, batch_of(with_ids([KEY, TOMBSTONE], [0, 9]), (1, True))) == [(1, True)]
    # A dropped column had the id that our `_tombstone` has now.
    stored = with_ids([KEY, ("flag", pa.bool_())])
    assert fitted(schema, batch_of(stored, (1, True))) == [(1, False)]
    assert not recode(schema, batch_of([KEY], (1,)))[0].schema[1].metadata


def test_every_type_can_be_filled_with_nulls():
    [batch] = recode(EVERY_TYPE, pa.record_batch({"other": range(11)}))
    assert batch.columns == [pa.nulls(11, field.type) for field in EVERY_TYPE]


@pytest.mark.parametrize("ids, shared", [([None, None, None], "name"), ([1, 1, 0], "id")])
def test_an_ambiguous_field_is_refused(ids, shared):
    stored = with_ids([("a", pa.int8()), ("a", pa.int8()), KEY], ids)
    batch = pa.record_batch([[1], [2], [3]], schema=stored)
    with pytest.raises(Refused, match=f'column "a": two stored fields have its {shared}'):
        recode(with_ids([KEY, ("a", pa.int8())]), batch)


def test_any_difference_of_type_is_refused():
    streams = {type: encode(pa.record_batch({"c": pa.nulls(1, type)})) for type in ALL_TYPES}
    foreign = [encode(pa.record_batch({"c": array})) for array in foreign_arrays()]
    for wanted in ALL_TYPES:
        function = recoder(with_ids([("c", wanted)]))
        for stream in foreign + [stream for type, stream in streams.items() if type != wanted]:
            with pytest.raises(Refused, match=r'column "c": .*it is stored as \w.*, but its type'):
                function(stream)


def test_a_missing_or_null_key_is_refused():
    schema, loose = with_ids([KEY]), [("id", pa.int64())]
    assert fitted(schema, batch_of(loose, (1,))) == [(1,)]
    with pytest.raises(Refused, match='column "id": it holds a null'):
        recode(schema, batch_of(loose, (1,), (None,)))
    with pytest.raises(Refused, match='column "id": it is missing'):
        recode(schema, batch_of([("other", pa.int64())], (1,)))


def test_a_required_child_may_be_null_only_under_a_null():
    def schema(nullable, name="a"):
        members = [pa.field(name, pa.int8(), nullable)]
        return [("l", pa.list_(pa.struct(members)))]

    def batch(hidden_struct, hidden_list, name="a"):
        mask = pa.array([False, hidden_struct])
        items = pa.StructArray.from_arrays([pa.array([1, None], pa.int8())], [name], mask=mask)
        lists = pa.ListArray.from_arrays([0, 1, 2], items, mask=pa.array([False, hidden_list]))
        return pa.record_batch([lists], schema=pa.schema(schema(True, name)))

    required = with_ids(schema(False))
    assert fitted(required, batch(True, False)) == [([{"a": 1}],), ([None],)]
    assert fitted(required, batch(False, True)) == [([{"a": 1}],), (None,)]
    for refused in [batch(False, False), batch(True, True, "other")]:
        with pytest.raises(Refused, match='column "l": field "item": field "a": it holds a null'):
            recode(required, refused)
