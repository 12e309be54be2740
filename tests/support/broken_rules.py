"""Manifests that decode well but break a rule of Lance's, as further cases of support.damage."""

import struct
from contextlib import contextmanager

import lance
import pyarrow as pa

from support import manifests
from support.damage import DAMAGE, change_last_field, provokes
from support.doctor import numbers
from support.manifests import decode, edit_manifest, manifest_path, replaced

FILES, DELETION_FILE, ROW_IDS, CREATED_AT_VERSIONS = 2, 3, 5, 9
MAX_FRAGMENT_ID, NEXT_ROW_ID, DATA_FORMAT, MAX_FIELD_ID = 11, 14, 15, 24
_first = len(DAMAGE)


def make_stable(table):
    """Stable row ids, a nested column, three fragments of ten rows and two indexes."""
    rows = numbers(0, 30).append_column("point", pa.array([{"x": 1}] * 30))
    dataset = lance.write_dataset(rows, table, max_rows_per_file=10, enable_stable_row_ids=True)
    dataset.create_scalar_index("id", "BTREE")
    dataset.create_scalar_index("text", "BTREE")
    return table


@contextmanager
def edit_fragments(table):
    """Yields the list of the latest version's fragments, as messages."""
    with edit_manifest(table) as manifest:
        fragments = [decode(value) for key, value in manifest.message if key == manifests.FRAGMENTS]
        yield fragments
        manifest.set(manifests.FRAGMENTS, *fragments)


def set_in_fragment(table, number, *values):
    with edit_fragments(table) as fragments:
        fragments[-1] = replaced(fragments[-1], number, *values)
    return manifest_path(table)


def set_in_part(table, part, changes):
    """Changes the data file or the deletion file of the last fragment."""
    with edit_fragments(table) as fragments:
        message = decode(dict(fragments[-1])[part])
        for number, value in changes.items():
            message = replaced(message, number, value)
        fragments[-1] = replaced(fragments[-1], part, message)
    return manifest_path(table)


def set_in_manifest(table, number, value):
    with edit_manifest(table) as manifest:
        manifest.set(number, value)
    return manifest_path(table)


def packed(*values):
    return b"".join(map(manifests.varint, values))


def id_range(start, end):
    return [(1, [(1, start), (2, end)])]


def bitmap(*offsets):
    return struct.pack(f"<IIHHI{len(offsets)}H", 12346, 1, 0, len(offsets) - 1, 16, *offsets)


@provokes("fragment_id_wrong", "two fragments have the id 1", on="stable")
def fragment_id_repeated(table):
    return set_in_fragment(table, 1, 1)


@provokes("fragment_id_wrong", "fragment 1 comes after fragment 2", on="stable")
def fragments_out_of_order(table):
    with edit_fragments(table) as fragments:
        fragments.reverse()
    return manifest_path(table)


@provokes("fragment_id_wrong", "above the highest id ever used, 1", on="stable")
def highest_fragment_id_too_low(table):
    return set_in_manifest(table, MAX_FRAGMENT_ID, 1)


@provokes("fragment_id_wrong", "used up")
def no_fragment_id_left(table):
    return set_in_manifest(table, MAX_FRAGMENT_ID, 2**32 - 1)


@provokes("fragment_invalid", "deletion file of the unknown type 7")
def deletion_file_of_no_type(table):
    return set_in_part(table, DELETION_FILE, {1: 7})


@provokes("fragment_invalid", "stores field 0 twice")
def field_in_two_files(table):
    with edit_fragments(table) as fragments:
        fragments[0].append((FILES, dict(fragments[0])[FILES]))
    return manifest_path(table)


@provokes("fragment_invalid", "holds no field of the schema")
def file_of_dropped_fields(table):
    return set_in_part(table, FILES, {2: packed(7, 8)})


@provokes("fragment_invalid", "more fields than column numbers")
def column_number_missing(table):
    return set_in_part(table, FILES, {3: packed(0)})


@provokes("fragment_invalid", "none to one that needs it")
def leaf_without_a_column(table):
    return set_in_part(table, FILES, {3: packed(0, -1)})


@provokes("fragment_invalid", "a column to a field that has none", on="stable")
def struct_with_a_column(table):
    return set_in_part(table, FILES, {2: packed(0, 1, 2, 3), 3: packed(0, 1, 2, 2)})


@provokes("data_format_wrong", "the format 2.1, but the table's is 2.2")
def file_of_another_format(table):
    return set_in_part(table, FILES, {5: 1})


@provokes("data_format_wrong", "unknown format 3.2")
def file_of_no_format(table):
    return set_in_part(table, FILES, {4: 3})


@provokes("schema_invalid", "field id 1 is in use, but the highest ever given out is 0")
def highest_field_id_too_low(table):
    manifests.set_flags(table, writer=1 << 15)
    return set_in_manifest(table, MAX_FIELD_ID, 0)


@provokes("data_format_wrong", "unknown format '9.9'")
def table_of_no_format(table):
    return set_in_manifest(table, DATA_FORMAT, [(1, "lance"), (2, "9.9")])


@provokes("schema_invalid", "the name of another column")
def column_name_repeated(table):
    return change_last_field(table, 2, "id")


@provokes("schema_invalid", "a dot in its name")
def column_name_with_a_dot(table):
    return change_last_field(table, 2, "a.b")


@provokes("schema_invalid", "size is not positive")
def vector_of_nothing(table):
    return change_last_field(table, 5, "fixed_size_list:float:0")


@provokes("flag_half_set", "bit 15")
def highest_field_id_without_its_flag(table):
    return set_in_manifest(table, MAX_FIELD_ID, 5)


@provokes("row_ids_invalid", "fragment 2 has none", on="stable")
def row_ids_missing(table):
    return set_in_fragment(table, ROW_IDS)


@provokes("row_ids_invalid", "10 rows, but 9 row ids", on="stable")
def row_ids_too_few(table):
    return set_in_fragment(table, ROW_IDS, [(1, id_range(20, 29))])


@provokes("row_ids_invalid", "cannot be decoded", on="stable")
def row_ids_are_garbage(table):
    return set_in_fragment(table, ROW_IDS, b"\xff")


@provokes("row_ids_invalid", "two live rows have the id 3", on="stable")
def row_id_in_two_fragments(table):
    array = [(5, [(1, [(1, 3), (2, struct.pack("<H", 0))])])]
    return set_in_fragment(table, ROW_IDS, [(1, id_range(20, 29)), (1, array)])


def share_row_ids(table, count):
    """The last fragment starts with the last ids of the one before."""
    return set_in_fragment(table, ROW_IDS, [(1, id_range(20 - count, 30 - count))])


@provokes("row_ids_invalid", "fragment 2 deletes 1 rows, but more of its ids", on="stable")
def more_live_ids_than_a_fragment_deletes(table):
    lance.dataset(table).delete("id < 5 OR id = 20")
    return share_row_ids(table, 2)


@provokes("row_ids_invalid", "repeat 3 times, but their fragments delete only 2", on="stable")
def more_repeated_ids_than_two_fragments_delete(table):
    lance.dataset(table).delete("id < 5 OR id IN (19, 20)")
    return share_row_ids(table, 3)


@provokes("row_ids_invalid", "two live rows have the id 19", on="stable")
def repeated_id_beside_an_inline_deletion(table):
    lance.dataset(table).delete("id = 21")
    delete_inline(table, bitmap(1))
    return share_row_ids(table, 1)


@provokes("row_ids_invalid", "10 rows, but 4 row versions", on="stable")
def row_versions_too_few(table):
    return set_in_fragment(table, CREATED_AT_VERSIONS, [(1, [(1, id_range(0, 4)), (2, 1)])])


@provokes("row_ids_invalid", "gets the id 29, but fragment 2 already has 29", on="stable")
def next_row_id_in_use(table):
    return set_in_manifest(table, NEXT_ROW_ID, 29)


def copy_to_second_index(table, number):
    with edit_manifest(table) as manifest:
        first, second = map(decode, manifest.indices)
        second = replaced(second, 10)  # its files, which are not those of the first
        manifest.indices = [first, replaced(second, number, dict(first)[number])]
    return manifest_path(table)


@provokes("index_invalid", "two segments of index 'id_idx' both cover fragment 0", on="stable")
def index_segments_overlap(table):
    return copy_to_second_index(table, 3)


@provokes("index_invalid", "the same UUID", on="stable")
def index_uuid_repeated(table):
    return copy_to_second_index(table, 1)


def set_in_index(table, number, value):
    with edit_manifest(table) as manifest:
        manifest.indices = [replaced(decode(manifest.indices[0]), number, value)]
    return manifest_path(table)


@provokes("index_invalid", "fragments of index 'id_idx' cannot be read")
def index_bitmap_is_garbage(table):
    return set_in_index(table, 5, b"garbage!")


@provokes("index_invalid", "covering fields")
def covering_field_is_not_a_field_of_the_index(table):
    return set_in_index(table, 11, packed(1))


def delete_inline(table, content):
    manifests.set_flags(table, reader=1 << 19, writer=1 << 19)
    return set_in_part(table, DELETION_FILE, {1: 1, 8: content})


@provokes("deletion_count_wrong", "inline bitmap of fragment 1 deletes 2 rows, but")
def too_many_inline_deletions(table):
    return delete_inline(table, bitmap(3, 4))


@provokes("deletion_count_wrong", "offset 10, but its fragment has 10 rows")
def inline_deletion_beyond_the_fragment(table):
    return delete_inline(table, bitmap(10))


@provokes("deletion_file_unreadable", "inline bitmap of fragment 1 is damaged")
def torn_inline_deletions(table):
    return delete_inline(table, bitmap(3)[:-1])


def name_deletion_file(table, path):
    manifests.set_flags(table, reader=1 << 21, writer=1 << 21)
    return set_in_part(table, DELETION_FILE, {5: path})


@provokes("deletion_file_missing")
def no_deletion_file_at_its_own_path(table):
    name_deletion_file(table, "_deletions/own.arrow")
    return table / "_deletions/own.arrow"


@provokes("reference_invalid", "../other.arrow")
def deletion_file_outside(table):
    return name_deletion_file(table, "../other.arrow")


BROKEN_RULES = DAMAGE[_first:]
