"""lance_import is one INSERT of a file's rows, into a table of either kind."""

import json

import lance
import pytest
from support.extension import connect, scalar
from support.upkeep import base_rows, compact, create, load, problems
from support.views import stored_rows
from support.writing import flush, insert, open_lance, refused

PIECE = 1 << 20  # that a file is read in


@pytest.fixture(params=["true", "false"], ids=["mem_wal", "ordinary"])
def mem_wal(request):
    return request.param


def file_of(path, text):
    path.write_bytes(text.encode())
    return path


def settled(table, **options):
    flush(open_lance(table, **options), "all")
    compact(table)
    assert problems(table) == []
    return base_rows(table)


@pytest.mark.any_storage
def test_lance_reads_the_rows(place, mem_wal):
    table = create(place / "t.lance", mem_wal=mem_wal)
    source = file_of(place / "new rows.csv", "name,id\na,1\nb,2\n")
    assert load(table, source) == {"rows": 2}
    assert lance.dataset(str(table)).version == (1 if mem_wal == "true" else 2)
    assert settled(table) == [(1, "a", None), (2, "b", None)]


def test_it_does_not_rest_on_what_an_earlier_transaction_read(tmp_path, mem_wal):
    table = create(tmp_path / "t.lance", mem_wal=mem_wal)
    db = open_lance(table, connect(tmp_path / "own.db"))
    db.executescript("BEGIN; SELECT * FROM t; COMMIT")
    load(table, file_of(tmp_path / "a.csv", "id\n1\n"))
    scalar(db, "SELECT lance_import(?, ?)", table, file_of(tmp_path / "b.csv", "id\n2\n"))
    assert scalar(db, "SELECT count(*) FROM t") == 2


def test_a_key_is_replaced_only_on_request_and_an_open_writer_goes_on(tmp_path, mem_wal):
    table = create(tmp_path / "t.lance", mem_wal=mem_wal)
    db = open_lance(table)
    insert(db, (1, "old", 1.0))
    source = file_of(tmp_path / "f", "id,name\n2,first\n1,new\n2,last\n")
    with refused("line 3: the key '1' has a row already", untouched=table):
        load(table, source, db=db)
    assert load(table, source, db=db, replace="true") == {"rows": 3}
    insert(db, (3, "after", 3.0))
    assert settled(table) == [(1, "new", None), (2, "last", None), (3, "after", 3.0)]


def test_it_waits_for_a_writer_as_busy_timeout_says(tmp_path, mem_wal):
    table = create(tmp_path / "t.lance", mem_wal=mem_wal)
    source, writer = file_of(tmp_path / "f", "id\n1\n"), open_lance(table)
    writer.execute("BEGIN")
    writer.execute("UPDATE t SET name = 'none'")
    with refused("locked", untouched=table):
        load(table, source, db=connect(timeout=0.01), replace="true")
    writer.execute("ROLLBACK")
    assert load(table, source) == {"rows": 1}


def test_values_convert_as_in_an_insert(tmp_path, mem_wal):
    columns = (
        "n uint64, d DECIMAL(30,10), f FLOAT32, t TIMESTAMPTZ, v FLOAT[2], l TEXT[], s TEXT, j JSON"
    )
    texts = [
        "18446744073709551615",
        "12345678901234567890.0123456789",
        "0.1",
        "2026-03-04T10:15:00+01:00",
        "[1, NaN]",
        '["é\\n", null]',
        'a\t"b"',
        '{"a": [1, "x"]}',
    ]
    names = [column.split()[0] for column in columns.split(", ")]
    spelt = [
        json.dumps(text) if name in "ts" else text for name, text in zip(names, texts, strict=True)
    ]
    members = ", ".join(f'"{name}": {value}' for name, value in zip(names, spelt, strict=True))
    quoted = ",".join('"' + text.replace('"', '""') + '"' for text in texts)
    table = create(tmp_path / "t.lance", columns, mem_wal=mem_wal)
    insert(open_lance(table), texts)
    load(table, file_of(tmp_path / "a", f"{{{members}}}"))
    load(table, file_of(tmp_path / "b", ",".join(names) + "\n" + quoted))
    [inserted, *imported] = stored_rows(table)
    assert imported == [inserted, inserted] and None not in inserted


def test_strings_with_escapes_do_not_overwrite_each_other(tmp_path):
    table = create(tmp_path / "t.lance", "a TEXT, b TEXT, c TEXT, j JSON")
    load(
        table, file_of(tmp_path / "f", r'{"a": "1\n", "\u0062": "2\t", "c": {"x": "\n"}, "j": "5"}')
    )
    assert stored_rows(table) == [("1\n", "2\t", r'{"x": "\n"}', '"5"')]


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_lines_are_whole_across_the_pieces_of_a_file(tmp_path, ending):
    head = f"id,name{ending}1,"
    first, second = "a" * (PIECE - len(head) - 1), f"{'b' * PIECE}{ending}" * 2
    text = f'{head}{first}{ending}2,"{second}"{ending}3,c{ending}'
    table = create(tmp_path / "t.lance")
    with refused("line 7: it has 1 field"):
        load(table, file_of(tmp_path / "f", text + "4"))
    load(table, file_of(tmp_path / "f", text))
    assert stored_rows(table, "id, name") == [(1, first), (2, second), (3, "c")]


def test_limits_are_named(tmp_path):
    table = create(tmp_path / "t.lance")
    with open(tmp_path / "f", "wb") as endless:
        endless.write(b"id,name\n1,")
        endless.truncate(1 << 40)
    with refused("line 2: the row is over the limit of 64 MiB"):
        load(table, tmp_path / "f")
    source = file_of(tmp_path / "f", "id\n" + "".join(f"{id}\n" for id in range(9000)))
    with refused(r"line \d+: the transaction is over its size limit.*raise max_transaction_size"):
        load(table, source, max_transaction_size="64KiB")
    assert stored_rows(table) == []


def test_both_ends_lie_inside_the_roots_and_both_powers_are_needed(tmp_path, env):
    inside = tmp_path / "inside"
    table, other = create(inside / "t.lance"), create(tmp_path / "t.lance")
    outside, source = file_of(tmp_path / "f", "id\n1\n"), file_of(inside / "f", "id\n2\n")
    (inside / "link").symlink_to(outside)
    env["LANCE_SQLITE_ROOTS"] = str(inside)
    for granted, needed in [("rows", "commit"), ("commit", "rows")]:
        env["LANCE_SQLITE_ALLOW"] = granted
        with refused(f"lance_import.*{needed}"):
            load(table, source)
    env["LANCE_SQLITE_ALLOW"] = "rows,commit"
    for uri, path in [(table, outside), (table, inside / "link"), (other, source)]:
        with refused("LANCE_SQLITE_ROOTS"):
            load(uri, path)
    for path, cause in [(inside, "not a regular file"), (inside / "none", "inside/none")]:
        with refused(cause):
            load(table, path)
    load(table, source)
    assert stored_rows(table, "id") == [(2,)]


@pytest.mark.parametrize("threads", ["1", "4"])
@pytest.mark.parametrize(("taken", "misshapen"), [(2000, 2001), (2001, 2000), (90_000, 50_000)])
def test_the_first_bad_line_is_named_though_later_ones_are_split_ahead(
    tmp_path, monkeypatch, threads, taken, misshapen
):
    monkeypatch.setenv("LANCE_SQLITE_THREADS", threads)
    lines = ["id,name", *(f"{id},n{id}" for id in range(100_000))]
    lines[taken - 1], lines[misshapen - 1] = "0,again", "1,2,3"
    table = create(tmp_path / "t.lance", mem_wal="false")
    with refused(f"line {min(taken, misshapen)}: "):
        load(table, file_of(tmp_path / "rows.csv", "\n".join(lines)))
    assert base_rows(table) == []
