"""Our base files are about as small as Lance's, and follow a field's settings."""

import lance
import pyarrow as pa
import pytest
from support.lance_files import encodings
from support.releases import OLDEST, in_release
from support.varied import data_bytes, varied_columns, written_by_both
from support.views import stored_rows

MOST = 1.25


def are_read_alike(pairs):
    def read(uri):
        dataset = lance.dataset(uri)
        return dataset.to_table(), dataset.take([0, 77, dataset.count_rows() - 1])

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
