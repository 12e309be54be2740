"""Every layout and encoding that Lance 13 and 15 write gives Lance's rows, scanned or picked."""

import os
import random

import lance
import pytest
from support.fragment_probe import read_fragments
from support.lance_files import encodings
from support.random_shapes import random_column, random_ranges
from support.releases import RELEASES, in_release
from support.seeded_tables import RECIPES, VERSIONS, table_of, write_in_small_pages, write_seeded
from support.sql_values import assert_table

pytestmark = pytest.mark.newest_lance
SEED = int(os.environ.get("READER_SEED", "1"))
SHAPES = int(os.environ.get("READER_SHAPES", "25"))

# What the tables of each recipe must use: at 2.0, at both 2.1 and 2.2, and at 2.2 alone.
MET = {
    "everyday": (
        "flat binary dictionary list no-nulls some-nulls all-nulls",
        "mini:flat mini:variable mini:inline-bits mini:rle mini:fsst levels:out-of-line-bits"
        " all-null all-null+levels",
        "dictionary:lz4(flat) dictionary:lz4(variable) levels:rle constant-inline constant-buffer"
        " constant-inline+levels constant-buffer+levels",
    ),
    "bit_widths": ("flat", "mini:inline-bits", ""),
    "types": (
        "vector struct dictionary",
        "mini:vector+validity(flat) mini:vector+validity(vector+validity(flat)) levels:inline-bits",
        "",
    ),
    "wide": (
        "vector binary",
        "zip:vector(flat) zip:vector+validity(flat) zip:vector+validity(constant) zip:variable"
        " zip:fsst zip:zstd(variable) zip-control:0 zip-control:1",
        "",
    ),
    "lists": ("list struct", "levels:out-of-line-bits", "levels:rle constant-inline+levels"),
    "options": (
        "flat+zstd flat+lz4 fsst packed",
        "mini:zstd(variable) mini:lz4(variable) mini:zstd(flat) mini:lz4(byte-split) mini:packed"
        " mini:zstd(rle) mini:fsst-off zip:flat zip-control:2",
        "dictionary:zstd(variable) dictionary:inline-bits dictionary:out-of-line-bits"
        " zip:packed-variable",
    ),
    "pages": ("many-pages all-nulls", "many-pages all-null levels:flat", "constant-inline"),
}


def write_all(directory):
    return {
        (recipe, version): write_seeded(directory / f"{recipe}_{version}", recipe, version, SEED)
        for recipe in RECIPES
        for version in VERSIONS
    }


@pytest.fixture(scope="module", params=RELEASES)
def written(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("encodings")
    return directory, in_release(request.param, write_all, directory)


def assert_picked_rows(table, chance):
    """One source is given several choices, so that it also goes back."""
    whole = read_fragments(table).rows
    choices = [random_ranges(chance, len(whole)) for _ in range(2)]
    offsets = [offset for ranges in choices for part in ranges for offset in part]
    picked = read_fragments(table, choices, slow=chance.random() < 0.5)
    assert picked.addresses == offsets
    assert picked.rows == [whole[offset] for offset in offsets]


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_scan_gives_lances_rows(written, recipe, version):
    directory, expected = written
    table = directory / f"{recipe}_{version}"
    early, later, latest = MET[recipe]
    wanted = {"2.0": early, "2.1": later, "2.2": f"{later} {latest}"}[version]
    assert set(wanted.split()) - encodings(table) == set()
    assert_table(table, expected[recipe, version])


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("recipe", RECIPES)
def test_picked_rows_are_those_of_the_scan(tmp_path, recipe, version):
    write_seeded(tmp_path, recipe, version, SEED + 1)
    assert_picked_rows(tmp_path, random.Random(f"{SEED} {recipe} {version}"))


@pytest.mark.parametrize("seed", range(SEED * SHAPES, (SEED + 1) * SHAPES))
def test_random_nested_types(tmp_path, seed):
    chance = random.Random(seed)
    version = chance.choice([*VERSIONS, "2.2"])
    data = table_of([random_column(chance, version)])
    write = chance.choice([lance.write_dataset, write_in_small_pages])
    write(data, tmp_path, data_storage_version=version)
    assert_table(tmp_path, data)
    assert_picked_rows(tmp_path, chance)
