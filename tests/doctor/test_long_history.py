"""The census passes over fragments that repeat, and must answer as if it had read each version."""

import json
import random
from pathlib import Path

import lance
import pyarrow as pa
import pytest
from support.doctor import age
from support.extension import records
from support.upkeep import call


def make_history(table, chance):
    """Fragments come, change, go and come back, and tags lie in between."""
    lance.write_dataset(pa.table({"id": range(4)}), table)
    for step in range(1, 40):
        dataset = lance.dataset(table)
        action = chance.choice(["append"] * 4 + ["delete"] * 3 + ["merge", "restore", "tag"])
        if action == "append":
            dataset.insert(pa.table({"id": range(4 * step, 4 * step + 4)}))
        elif action == "delete":
            dataset.delete(f"id % 7 = {chance.randrange(7)} AND id > {chance.randrange(4 * step)}")
        elif action == "merge":
            dataset.optimize.compact_files(target_rows_per_fragment=8)
        elif action == "restore":
            dataset.checkout_version(chance.randint(1, dataset.version)).restore()
        else:
            dataset.tags.create(f"tag{step}", chance.randint(1, dataset.version))


def files_of(dataset):
    for fragment in dataset.get_fragments():
        yield from (f"data/{file.path}" for file in fragment.metadata.files)
        if deletions := fragment.metadata.deletion_file:
            yield f"_deletions/{Path(deletions.path(fragment.fragment_id)).name}"


@pytest.mark.parametrize("seed", range(4))
def test_each_file_has_the_versions_and_tags_that_lance_gives_it(db, scratch, seed):
    table = scratch / "t.lance"
    make_history(table, random.Random(seed))
    latest = lance.dataset(table)
    tags = {name: tag["version"] for name, tag in latest.tags.list().items()}
    users = {}
    for version in range(1, latest.version + 1):
        for path in files_of(latest.checkout_version(version)):
            users.setdefault(path, []).append(version)
    expected = {
        path: (
            "live" if versions[-1] == latest.version else "history",
            versions[-1],
            sorted(name for name in tags if tags[name] in versions),
        )
        for path, versions in users.items()
    }

    def listed():
        sql = "SELECT * FROM lance_files(?) WHERE kind IN ('data', 'deletion')"
        return {
            file["path"]: (
                file["state"],
                file["last_version"],
                sorted(json.loads(file["tags"] or "[]")),
            )
            for file in records(db, sql, table)
        }

    assert listed() == expected
    age(table)
    call("lance_cleanup", table, older_than="0s", keep=3, db=db)
    kept = {*tags.values(), *range(latest.version - 2, latest.version + 1)}
    needed = {path for path, versions in users.items() if kept & set(versions)}
    assert set(listed()) == needed < set(users)
    assert all((table / path).exists() for path in needed)
