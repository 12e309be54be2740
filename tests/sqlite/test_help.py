"""lance_help lists exactly what the library registers."""

from support.extension import records, rows


def test_every_table_and_function_is_listed(db):
    listed = {row["name"]: row["kind"] for row in records(db, "SELECT * FROM lance_help")}
    modules = rows(db, "SELECT name FROM pragma_module_list WHERE name GLOB 'lance*'")
    functions = rows(db, "SELECT name FROM pragma_function_list WHERE name GLOB 'lance*'")
    assert {name for (name,) in modules} == {n for n, kind in listed.items() if kind != "function"}
    assert {name for (name,) in functions} == {n for n, k in listed.items() if k == "function"}


def test_a_signature_names_the_arguments_of_its_table(db):
    for name, signature in rows(db, "SELECT name, signature FROM lance_help WHERE kind = 'table'"):
        hidden = rows(db, "SELECT name FROM pragma_table_xinfo(?) WHERE hidden", name)
        assert all(column in signature for (column,) in hidden if column != "on_error"), name
        assert signature.startswith(name)


def test_it_can_be_joined_with_itself(db):
    [(count,)] = rows(db, "SELECT count(*) FROM lance_help")
    assert rows(db, "SELECT count(*) FROM lance_help, lance_help AS again") == [(count * count,)]
