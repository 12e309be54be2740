"""docs/reference.md names exactly what the library has."""

import re
import sqlite3

import pytest
from support.extension import ROOT, connect, rows
from support.pages import page_text, sections, sql_blocks
from support.upkeep import create

PAGE = page_text("reference.md")
TABLES = {
    heading.partition("(")[0]: (re.findall(r"\w+", heading)[1:], body)
    for heading, body in sections(PAGE, 3).items()
    if heading.startswith("lance_")
}


def first_cells(text, header):
    table = re.search(rf"^\| {header} \|.*\n.*\n((?:\|.*\n)+)", text, re.MULTILINE)[1]
    cells = " ".join(line.split("|")[1] for line in table.splitlines())
    return re.findall(r"`(.*?)`", cells)


def added_by_the_library(db, query):
    plain = sqlite3.connect(":memory:")
    added = set(rows(db, query)) - set(rows(plain, query))
    plain.close()
    return added


def test_modules(db):
    documented = {*TABLES, *re.findall(r"USING (lance\w*)", PAGE)}
    found = added_by_the_library(db, "SELECT name FROM pragma_module_list")
    assert {name for (name,) in found} == documented


def test_functions(db):
    calls = [re.findall(r"\w+|…", call) for call in first_cells(PAGE, "Function")]
    documented = {(name, -1 if "…" in rest else len(rest)) for name, *rest in calls}
    assert added_by_the_library(db, "SELECT name, narg FROM pragma_function_list") == documented


@pytest.mark.parametrize("name", TABLES)
def test_columns_and_arguments_in_order(db, name):
    arguments, body = TABLES[name]
    visible = [(column, 0) for column in first_cells(body, "Column")]
    hidden = [(argument, 1) for argument in [*arguments, "on_error"] if arguments]
    assert rows(db, "SELECT name, hidden FROM pragma_table_xinfo(?)", name) == visible + hidden


def test_arguments():
    used = {argument for arguments, _ in TABLES.values() for argument in arguments}
    assert set(first_cells(PAGE, "Argument")) == used | {"on_error"}


@pytest.mark.parametrize("block", sql_blocks(PAGE))
def test_examples(db, block, monkeypatch):
    monkeypatch.chdir(ROOT)
    results = [rows(db, statement) for statement in block.split(";") if statement.strip()]
    assert results[-1] and results[-1][0][0]


def test_the_table_of_types(tmp_path):
    section = sections(PAGE, 3)["Columns of a new table"]
    lines = re.findall(r"^\| (`[A-Z].*?) \| `(.*?)`", section, re.M)
    types = [(name, type) for names, type in lines for name in re.findall("`(.*?)`", names)]
    table = create(tmp_path / "t.lance", ",".join(f"c{n} {t[0]}" for n, t in enumerate(types)))
    found = rows(connect(), "SELECT logical_type FROM lance_schema(?) WHERE name GLOB 'c*'", table)
    assert found == [(type,) for _, type in types] and len(found) > 20


def test_the_stated_limits_are_those_of_the_source():
    units = {"KIB": 2**10, "MIB": 2**20, "GIB": 2**30}
    source = (ROOT / "ext/util/limits.h").read_text().replace("(size_t)", "")
    defined = dict(re.findall(r"#define LIMIT_(\w+) ([^/\n]+)", source))
    stated = {
        name: int(number.replace(",", "")) * units.get(unit.upper(), 1)
        for number, unit, name in re.findall(r"\| ([\d,]+) ?(\w*) \| `(\w+)` \|", PAGE)
    }
    assert stated and stated == {name: eval(defined[name], dict(units)) for name in stated}
    assert [p for p in ROOT.glob("ext/**/*.[ch]") if "#define LIMIT_" in p.read_text()] == [
        ROOT / "ext/util/limits.h"
    ]
