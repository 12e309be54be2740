"""Indexes, stable row ids and columns that we cannot write all survive a compaction."""

import random

import lance
import pyarrow as pa
import pytest
from lance.file import LanceFileReader
from support import manifests
from support.extension import connect, rows
from support.oracle import SIMPLE, create_table, key_field, lance_writer, to_table
from support.releases import RELEASES, in_release
from support.upkeep import (
    base_rows,
    compact,
    create,
    flushed,
    in_order,
    new_row,
    problems,
    with_fragments,
)
from support.writing import refused, simple_row

VECTORS = pa.schema(
    [key_field("id", pa.int64()), ("word", pa.string()), ("v", pa.list_(pa.float32(), 2))]
)


def make_indexed(directory):
    for stable in (False, True):
        tuples = [(id, f"old{id}", [id, id]) for id in range(300)]
        dataset = lance.write_dataset(
            to_table(VECTORS, tuples),
            f"{directory}/{stable}.lance",
            max_rows_per_file=100,
            enable_stable_row_ids=stable,
        )
        dataset.create_scalar_index("id", "BTREE")
        dataset.create_scalar_index("word", "BITMAP", name="words")
        dataset.create_scalar_index("word", "INVERTED", name="text")
        dataset.create_index("v", "IVF_FLAT", num_partitions=1)
        dataset.initialize_mem_wal(unsharded=True, maintained_indexes=[])


def ask_indexes(uri):
    dataset = lance.dataset(uri)
    dataset.validate()
    assert "ScalarIndexQuery" in dataset.scanner(filter="word = 'moved'").explain_plan()

    def ids(**query):
        return sorted(dataset.to_table(**query)["id"].to_pylist())

    def nearest(point, k):
        return ids(nearest={"column": "v", "q": [point, point], "k": k})

    return [
        ids(filter="id BETWEEN 4 AND 8"),
        ids(filter="word IN ('old5', 'old6', 'old7', 'old250')"),
        ids(filter="word = 'moved'"),
        ids(full_text_query="old5 old6 old7"),
        ids(full_text_query="moved"),
        nearest(5.4, 2),
        nearest(-100, 1),
        dataset.count_rows(),
    ]


def ask_before_and_after_optimizing(directory):
    answers = []
    for uri in (f"{directory}/{stable}.lance" for stable in (False, True)):
        answers.append(ask_indexes(uri))
        lance.dataset(uri).optimize.optimize_indices()
        answers.append(ask_indexes(uri))
        lance.dataset(uri).optimize.compact_files()
        answers.append(ask_indexes(uri))
    return answers


@pytest.mark.newest_lance
@pytest.mark.parametrize("release", RELEASES)
def test_indexed_queries_stay_right(tmp_path, release):
    in_release(release, make_indexed, str(tmp_path))
    for table in tmp_path.iterdir():
        before = manifests.read_manifest(manifests.manifest_path(table))
        flushed(table, (5, "moved", "[-100,-100]"), deleted=[6, *range(200, 300)])
        compact(table)
        after = manifests.read_manifest(manifests.manifest_path(table))
        assert len(set(after.indices) & set(before.indices)) == 4
        has_bit_18 = bool(after.get(manifests.WRITER_FLAGS) >> 18 & 1)
        assert has_bit_18 == (table.stem == "True" and release >= 15)
    expected = [[4, 5, 7, 8], [7], [5], [7], [5], [4, 7], [5], 199]
    assert in_release(release, ask_before_and_after_optimizing, str(tmp_path)) == [expected] * 6


@pytest.mark.parametrize("bit_10", [False, True])
def test_a_fragment_reuse_index_is_carried(tmp_path, bit_10):
    table = with_fragments(tmp_path / "t.lance", range(10), range(10, 20))
    dataset = lance.dataset(table)
    dataset.create_scalar_index("name", "BTREE")
    dataset.optimize.compact_files(defer_index_remap=True)
    manifests.set_flags(table, bit_10 << 10, bit_10 << 10)
    flushed(table, new_row(12), deleted=[3])
    compact(table)
    asked = "name IN ('n3', 'n4', 'n12', 'new')"
    assert base_rows(table, filter=asked) == [simple_row(4), new_row(12)]
    latest = manifests.read_manifest(manifests.manifest_path(table))
    assert latest.get(manifests.READER_FLAGS) == 1 | bit_10 << 10
    lance.dataset(table).optimize.optimize_indices()
    assert base_rows(table, filter=asked) == [simple_row(4), new_row(12)]


def test_index_catch_up_is_lances_to_raise(tmp_path):
    table = with_fragments(tmp_path / "t.lance", range(10))
    lance.dataset(table).create_scalar_index("id", "BTREE")

    def details():
        latest = manifests.read_manifest(manifests.manifest_path(table))
        [entry] = [dict(manifests.decode(i)) for i in latest.indices if b"__lance_mem_wal" in i]
        return entry[1], dict(manifests.decode(dict(manifests.decode(entry[6]))[2]))

    flushed(table, new_row(1))
    compact(table)
    lance.dataset(table).optimize.optimize_indices()
    old_uuid, old = details()
    flushed(table, new_row(2))
    compact(table)
    new_uuid, new = details()
    assert 10 in old and new_uuid != old_uuid and new.pop(9) != old.pop(9) and new == old


def lineage(table):
    columns = ["id", "_rowid", "_row_created_at_version", "_row_last_updated_at_version"]
    return {id: tuple(rest) for id, *rest in base_rows(table, columns=columns)}


def segment_forms(table):
    message = manifests.read_manifest(manifests.manifest_path(table)).message
    sequences = [dict(manifests.decode(value))[5] for number, value in message if number == 2]
    segments = [segment for ids in sequences for _, segment in manifests.decode(ids)]
    return {manifests.decode(segment)[0][0] for segment in segments}


def test_an_updated_row_keeps_its_id_whatever_form_the_ids_have(tmp_path):
    ranges = [range(start, start + 2000) for start in range(0, 8000, 2000)]
    table = with_fragments(tmp_path / "t.lance", *ranges, enable_stable_row_ids=True)
    dataset = lance.dataset(table)
    dataset.delete("id IN (7, 1200) OR id BETWEEN 2000 AND 3999 AND id % 3 = 0")
    dataset.delete("id BETWEEN 4000 AND 5999 AND id % 400 != 0")
    dataset.optimize.compact_files(materialize_deletions_threshold=0, target_rows_per_fragment=2000)
    forms, chance = segment_forms(table), random.Random(1)
    for step in range(3):
        before = lineage(table)
        old = {*chance.sample(sorted(before), 300), 6, 8, 1201, 2002, 4400, *range(7000, 7100)}
        old, new = sorted(old & set(before)), range(9000 + 100 * step, 9100 + 100 * step)
        flushed(
            table, *map(new_row, [*old[:0:-1], *new] if step else [*old[1:], *new]), deleted=old[:1]
        )
        version = compact(table)["version"]
        forms |= segment_forms(table)
        after = lineage(table)
        fresh = [after.pop(id) for id in new]
        del before[old[0]]
        assert after == before | {id: (*before[id][:2], version) for id in old[1:]}
        first = 8000 + 100 * step
        assert sorted(fresh) == [(first + n, version, version) for n in range(100)]
    assert forms == {1, 2, 3, 4, 5}
    dataset = lance.dataset(table)
    assert dataset._take_rows([after[7050][0]])["id"].to_pylist() == [7050]
    delta = dataset.delta(compared_against=version - 1)
    assert delta.get_inserted_rows().read_all().num_rows == 100
    assert delta.get_updated_rows().read_all().num_rows == len(old) - 1
    dataset.insert(to_table(SIMPLE, [new_row(-1)]))
    dataset.optimize.compact_files()
    assert lineage(table)[-1][0] == 8300 and lineage(table)[7050] == after[7050]


def test_a_created_table_hands_out_row_ids_from_zero(tmp_path):
    table = create(tmp_path / "t.lance", stable_row_ids="true")
    for ids in ([1, 2], [2, 3]):
        flushed(table, *map(new_row, ids))
        compact(table)
    assert lineage(table) == {1: (0, 2, 2), 2: (1, 2, 3), 3: (2, 3, 3)}


ODD_TYPES = {
    "bits": (pa.list_(pa.bool_(), 2), lambda n: [n % 2 == 0, n > 20]),
    "dictionary": (pa.dictionary(pa.int32(), pa.string()), lambda n: f"word{n % 3}"),
    "map": (pa.map_(pa.string(), pa.int64()), lambda n: [("n", n)]),
    "json": (pa.json_(), lambda n: f'{{"n":{n}}}'),
}


def odd_table(uri, kind, nullable=True, **options):
    type, value = ODD_TYPES[kind]
    schema = pa.schema([key_field("id", pa.int64()), pa.field("odd", type, nullable)])

    def batch(ids, offset):
        return pa.table([list(ids), pa.array([value(id + offset) for id in ids], type)], schema)

    def as_stored(rows):
        """Lance's shard writer takes JSON only in its binary form."""
        [file] = (
            lance.write_dataset(rows, uri.with_name("scratch"), mode="overwrite")
            .get_fragments()[0]
            .data_files()
        )
        return (
            LanceFileReader(str(uri.with_name("scratch") / "data" / file.path))
            .read_all()
            .to_table()
        )

    lance.write_dataset(batch(range(4), 0), uri, **options).initialize_mem_wal(unsharded=True)
    for ids, offset, deleted in [([1, 7], 10, []), ([1, 7, 8, 8, 9], 20, [2, 9])]:
        with lance_writer(uri) as writer:
            writer.put(as_stored(batch(ids, offset)))
            if deleted:
                writer.delete(pa.table({"id": deleted}, pa.schema([schema[0]])))
    return in_order([(id, value(id)) for id in (0, 3)] + [(id, value(id + 20)) for id in (1, 7, 8)])


@pytest.mark.newest_lance
@pytest.mark.parametrize("kind", ODD_TYPES)
@pytest.mark.parametrize("stable", [False, True])
def test_odd_types_are_rewritten_or_their_files_adopted(tmp_path, kind, stable):
    table = tmp_path / "t.lance"
    expected = odd_table(table, kind, enable_stable_row_ids=stable)
    lance.dataset(table).add_columns(pa.field("added", pa.bool_()))
    expected = [(*row, None) for row in expected]
    assert compact(table)["rows_written"] == 3
    assert base_rows(table) == expected and problems(table) == []
    assert rows(connect(), "SELECT count(*) FROM lance_fragments(?)", table) == [(2,)]
    lance.dataset(table).optimize.compact_files()
    assert base_rows(table) == expected
    assert not stable or lineage(table)[1][:2] == (1, 1)


@pytest.mark.newest_lance
def test_a_file_with_tombstones_is_not_adopted_under_a_not_null_column(tmp_path):
    odd_table(tmp_path / "t.lance", "bits", nullable=False)
    with refused("column 'odd' has a type that cannot be written.*NOT NULL", untouched=tmp_path):
        compact(tmp_path / "t.lance")


@pytest.mark.newest_lance
def test_a_blob_column_is_refused_by_name(tmp_path):
    schema = pa.schema([key_field("id", pa.int64()), lance.blob_field("picture")])
    table = create_table(tmp_path / "t.lance", schema)
    with lance_writer(table) as writer:
        writer.put(pa.table([[1], lance.blob_array([b"bytes"])], schema))
    with refused("column 'picture' has an unsupported type.*blob", untouched=table):
        compact(table)
