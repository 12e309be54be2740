"""Our base files are about as small as Lance's, and follow a field's settings."""

import json
import random

import lance
import pyarrow as pa
import pytest
from support.lance_files import encodings
from support.optimizing import optimize
from support.releases import OLDEST, in_release
from support.varied import data_bytes, varied_columns, written_by_both
from support.views import stored_rows

MOST = 1.25


def are_read_alike(pairs):
    def read(uri):
        dataset = lance.dataset(uri)
        tables = [dataset.to_table(), dataset.take([0, 77, dataset.count_rows() - 1])]
        is_indexed = pa.types.is_dictionary(dataset.schema[0].type)  # its items have any order
        return [table.to_pydict() for table in tables] if is_indexed else tables

    return [read(ours) == read(theirs) for ours, theirs in pairs]


def test_each_kind_of_column_in_each_version(tmp_path):
    pairs, too_large = [], {}
    for name, values in varied_columns(seed=1, count=10_000).items():
        for version in ["2.0", "2.1", "2.2"]:
            pairs.append(
                written_by_both(tmp_path / f"{name}{version}", pa.table({"c": values}), version)
            )
            ours, theirs = map(data_bytes, pairs[-1])
            if ours > MOST * theirs:
                too_large[name, version] = (ours, theirs)
    assert too_large == {}
    assert all(are_read_alike(pairs)) and all(in_release(OLDEST, are_read_alike, pairs))


def repeating_tables():
    """Each takes several steps of 2 MiB. Those that change midway end a page that is held."""
    chance = random.Random(1)

    def texts(distinct, size, count):
        pool = [chance.randbytes(size // 2).hex() for _ in range(distinct)]
        return [None if i % 50 == 7 else chance.choice(pool) for i in range(count)]

    prompts, pool = texts(60, 2000, 2500), [chance.uniform(0, 10**6) for _ in range(700)]
    numbers = {f"c{i}": pa.array(chance.choices(pool, k=12_000)) for i in range(24)}
    chats = [[{"text": text}, {"text": ""}][: i % 4] or None for i, text in enumerate(prompts)]
    return {
        "prompts": {"c": prompts, "id": range(2500)},
        "pages": {"c": texts(8, 40_000, 120)},
        "chats": {"c": chats},
        "json": {"c": pa.array([text and json.dumps([text]) for text in prompts], pa.json_())},
        "dictionary": {"c": pa.array(prompts).dictionary_encode()},
        "doubles": numbers,
        "decimals": {name: numbers[name].cast(pa.decimal128(12, 2)) for name in list(numbers)[:12]},
        "then_unique": {"c": prompts[:1100] + texts(9000, 1000, 2500)},
        "then_others": {"c": prompts[:1100] + texts(300, 1000, 2500)},
        "then_nulls": {"c": pa.array(chats[:1500] + [None] * 300_000 + chats[:900])},
    }


@pytest.mark.parametrize("version", ["2.0", "2.1", "2.2"])
def test_values_that_repeat_from_step_to_step(tmp_path, version):
    pairs, too_large = [], {}
    for name, columns in repeating_tables().items():
        data, ours, theirs = pa.table(columns), tmp_path / name, tmp_path / f"their_{name}"
        lance.write_dataset(data, theirs, data_storage_version=version)
        lance.write_dataset(
            data, ours, data_storage_version=version, max_rows_per_file=len(data) // 2
        )
        before = data_bytes(ours)
        assert optimize(ours, max_bytes="32MiB")["fragments_removed"] == 2
        if data_bytes(ours) - before > MOST * data_bytes(theirs):
            too_large[name] = (data_bytes(ours) - before, data_bytes(theirs))
        pairs.append((ours, theirs))
    assert too_large == {}
    assert all(are_read_alike(pairs)) and all(in_release(OLDEST, are_read_alike, pairs))
    assert stored_rows(pairs[0][0]) == stored_rows(pairs[0][1])


RAMP = [1000 + i / 8 for i in range(9000)]
TEXT = [f"line {i} of the text" * (i % 9) if i % 7 else None for i in range(9000)]


@pytest.mark.parametrize(
    ("version", "values", "settings", "expected"),
    [
        ("2.2", RAMP, {"compression": "zstd", "bss": "on"}, "mini:zstd(byte-split)"),
        ("2.1", RAMP, {"compression": "lz4"}, "mini:lz4(byte-split)"),
        (
            "2.1",
            RAMP,
            {"compression": "zstd", "bss": "off", "compression-level": "9"},
            "mini:zstd(flat)",
        ),
        ("2.2", range(9000), {"compression": "none"}, "mini:flat"),
        ("2.2", [i // 999 * -1 for i in range(9000)], {"rle-threshold": "0"}, "mini:inline-bits"),
        ("2.2", TEXT, {"compression": "none", "minichunk-size": "512"}, "mini:variable"),
        ("2.2", TEXT, {"compression": "lz4"}, "mini:lz4(variable)"),
        ("2.2", TEXT, {"structural-encoding": "fullzip"}, "zip:variable"),
        ("2.0", TEXT, {"compression": "zstd"}, "flat+zstd"),
    ],
    ids=lambda each: str(each)[:40],
)
def test_the_settings_of_a_field(tmp_path, version, values, settings, expected):
    array = pa.array(values)
    metadata = {f"lance-encoding:{key}": value for key, value in settings.items()}
    data = pa.table([array], pa.schema([pa.field("c", array.type, metadata=metadata)]))
    ours, theirs = written_by_both(tmp_path, data, version)
    assert expected in encodings(ours)
    assert are_read_alike([(ours, theirs)]) == [True] and stored_rows(ours) == stored_rows(theirs)
