"""Queries that are worded like those of R-tree and FTS5 are answered like any other."""

import pytest
from support.extension import quote, rows


@pytest.mark.parametrize(
    "query",
    [
        "SELECT k, v FROM 'app_config'",
        "SELECT k, v FROM 'main'.'app_config'",
        "SELECT stat FROM 'main'.'app_config'",
        "SELECT length(data) FROM 'main'.'app_node' WHERE nodeno = 1",
    ],
)
def test_a_query_is_not_refused_for_its_wording(db, table, query):
    db.execute("PRAGMA trusted_schema = ON")
    db.execute("CREATE TABLE app(x)")
    db.execute("CREATE VIRTUAL TABLE search USING fts5(x)")
    for view in ("app_config", "app_node"):
        db.execute(
            f"CREATE VIEW {view} AS SELECT version AS k, operation AS v, version AS stat,"
            f" 'ab' AS data, version AS nodeno FROM lance_versions({quote(table)}, 1)"
        )
    assert len(rows(db, query)) == 1
