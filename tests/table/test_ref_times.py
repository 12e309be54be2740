"""The times in tag files, which other tools may write in any zone."""

import json

import pytest
from support.base_tables import invent_table
from support.extension import rows


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("2026-03-04T10:15:00.5+05:30", "2026-03-04T04:45:00.500000Z"),
        ("2026-12-31T23:00:00-08:00", "2027-01-01T07:00:00.000000Z"),
        ("2026-02-30T00:00:00Z", None),
    ],
)
def test_a_tags_times(db, tmp_path, written, shown):
    table = invent_table(tmp_path / "t.lance")
    (table / "_refs/tags").mkdir(parents=True)
    tag = {"version": 1, "createdAt": written, "updatedAt": written}
    (table / "_refs/tags/a.json").write_text(json.dumps(tag))
    assert rows(db, "SELECT created_at, updated_at FROM lance_tags(?)", table) == [(shown, shown)]
