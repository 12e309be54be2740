"""Each ordinary form of a file gives the clean rows, and each doubtful one its line and cause."""

import csv
import io
import json
import re

import pytest
from support.upkeep import create, load
from support.views import stored_rows
from support.writing import refused

COLUMNS = "id {} PRIMARY KEY, customer TEXT, total DECIMAL(10,2), paid BOOLEAN, sent_on DATE"
HEADER = "id,customer,total,paid,sent_on\n"
LINES = ['101,"Müller, Jo",19.99,true,2026-03-04\n', "102,,1.2e2,NO,\n", "103,Ana,,,2026-03-05\n"]
CSV = HEADER + "".join(LINES)
ROWS = [
    (101, "Müller, Jo", 19.99, 1, "2026-03-04"),
    (102, None, 120, 0, None),
    (103, "Ana", None, None, "2026-03-05"),
]
OBJECTS = [dict(zip(HEADER.strip().split(","), row, strict=True)) for row in ROWS]


def written(change=list, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(map(change, csv.reader(io.StringIO(CSV))))
    return text.getvalue()


def lines_of(change=dict, **options):
    return "".join(json.dumps(change(each), **options) + "\n" for each in OBJECTS)


JSON = lines_of(ensure_ascii=False)
ORDINARY = {
    "plain": CSV,
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "doubled returns": CSV.replace("\n", "\r\r\n"),
    "no last ending": CSV.rstrip(),
    "semicolons": written(delimiter=";"),
    "tabs": written(delimiter="\t"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "another order": written(lambda row: row[::-1]),
    "an empty column": written(lambda row: ["", *row, ""]),
    "padded": re.sub(",(?! )", " , ", CSV),
    "words": CSV.replace("sent_on", "Sent On"),
    "capitals": HEADER.upper() + "".join(LINES),
    "blank rows": "".join(["\n", HEADER, "\n", LINES[0], ",,,,\n", *LINES[1:], " \n"]),
    "titles": 'Orders, "March\nExported,,,,\n\n' + CSV,
    "a hint for excel": "sep=;\n" + written(delimiter=";"),
    "json": JSON,
    "json from windows": "\ufeff\r\n" + JSON.replace("\n", "\r\n\r\n").rstrip(),
    "json with escapes": lines_of(separators=(",", ":"), sort_keys=True),
    "json without nulls": lines_of(lambda o: {k.upper(): v for k, v in o.items() if v is not None}),
    "json of strings": lines_of(lambda o: {k: v and str(v) for k, v in o.items()}),
}
DOUBTFUL = {
    "": "the file is empty",
    "".join(LINES): "no header: none of the first 100 lines",
    "title\n" * 100 + CSV: "no header",
    json.dumps(OBJECTS): "line 1: this looks like JSON.*no array around",
    json.dumps(OBJECTS, indent=2): "line 2: this looks like JSON",
    "// exported\n" + JSON: "line 2: this looks like JSON.*no text before",
    written(lambda row: [*row, "Remarks"]): "line 1: the table has no column 'Remarks'; add it",
    "order,,amount,,\n" + CSV: "line 1: it could be a row",
    HEADER + ",,EUR,,\n" + LINES[0]: 'line 2: column "id" needs a value',
    CSV.replace("paid", "payed"): "line 1: the table has no column 'payed'",
    CSV.replace("paid", "payed") + CSV: "line 1: the table has no column 'payed'",
    CSV.replace("paid", "Total"): 'line 1: the header names "total" twice',
    written(lambda row: row[1:]): 'line 1: the header lacks column "id"',
    LINES[0] + HEADER + LINES[1]: "line 1: it could be a row, but lies above the header",
    "ID\n" + written(delimiter=";"): "line 2: it could be the header",
    "," + CSV.replace("\n1", "\n0,1"): "line 2: field 1 has a value, but no name",
    CSV + HEADER: "line 5: it repeats the header",
    CSV + "Total,,139.99,,\n\n": "line 5: .*(looks like a total|cannot hold 'Total')",
    CSV + "104,Total:,139.99,,\n105": "line 6: it has 1 field, and the header has 5",
    CSV + "\n\n104,Bo,1,1,,\n": "line 7: it has 6 fields, and the header has 5; quote",
    CSV + '104,"B\r\no",1,1,\n,Bo,1,1,\n': 'line 7: column "id" needs a value',
    CSV + '104,"Bo,1,1,\n105,Al,1,1,\n': "line 5: the quote that starts field 2 is not closed",
    CSV + '104,"B"o",1,1,\n': "line 5: field 2 goes on after its closing quote",
    CSV + LINES[1]: "line 5: the key '102' has a row already.*replace=true",
    CSV + '104,Bo,"1,5",1,\n': "line 5: .*cannot hold '1,5'.*use a point",
    CSV + "104,Bo,1,1,03/04/2026\n": "line 5: .*cannot hold '03/04/2026'",
    CSV.encode("cp1252"): "line 2: .*not valid UTF-8",
    CSV.encode("utf-16"): "line 1: the file is UTF-16",
    json.dumps(OBJECTS[0], indent=2): "line 1: .*each line must hold one whole object",
    JSON[:-9]: "line 3: expected a closing quote at the end",
    JSON.replace("\n", ",\n"): "line 1: expected nothing more",
    JSON + "[104]": "line 4: expected an object",
    JSON + '{"id": 104, "extra": null}': "line 4: the table has no column 'extra'",
    JSON + '{"id": 104, "ID": 105}': "line 4: 'ID' is given twice",
    JSON + '{"id": 104, "customer": None}': "line 4: expected a value at byte 25",
    JSON + '{"id": 104, "sent_on": 20260304}': "line 4: .*ISO 8601, since '20260304' names no unit",
    JSON + '{"customer": "Bo"}': 'line 4: column "id" needs a value',
}


def file_of(directory, content):
    (directory / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    return directory / "file"


@pytest.mark.parametrize(("key", "mem_wal"), [("TEXT", "true"), ("INTEGER", "false")])
def test_ordinary_forms_give_the_clean_rows(tmp_path, key, mem_wal):
    for form, content in ORDINARY.items():
        table = create(tmp_path / form, COLUMNS.format(key), mem_wal=mem_wal)
        assert load(table, file_of(tmp_path, content)) == {"rows": 3}, form
        assert [(int(id), *rest) for id, *rest in stored_rows(table)] == ROWS, form


@pytest.mark.parametrize("key", ["TEXT", "INTEGER"])
@pytest.mark.parametrize("mem_wal", ["true", "false"])
def test_doubtful_forms_name_their_line_and_load_nothing(tmp_path, key, mem_wal):
    table = create(tmp_path / "t.lance", COLUMNS.format(key), mem_wal=mem_wal)
    for content, cause in DOUBTFUL.items():
        with refused(f"file: {cause}", untouched=table):
            load(table, file_of(tmp_path, content))


def test_quotes_keep_what_lies_between_them(tmp_path):
    table = create(tmp_path / "t.lance", "id INTEGER, a TEXT, b TEXT NOT NULL")
    text = 'id,a,b\n1,5" disk,""\n2," x ","a\r\n\n""b"""\n3,total,id\n'
    load(table, file_of(tmp_path, text))
    assert stored_rows(table) == [(1, '5" disk', ""), (2, " x ", 'a\r\n\n"b"'), (3, "total", "id")]


def test_a_file_of_one_column(tmp_path):
    table = create(tmp_path / "t.lance", "word TEXT, n INTEGER")
    load(table, file_of(tmp_path, "word\na;b\nword\ntotal"))
    assert stored_rows(table, "word") == [("a;b",), ("total",), ("word",)]
    with refused("line 1: it could be a row"):
        load(table, file_of(tmp_path, "first\nword\nlast\n"))
