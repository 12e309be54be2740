"""lance_tag and lance_untag, with Lance as the judge."""

import itertools
import json
import sqlite3
from contextlib import suppress
from datetime import timedelta

import lance
import pytest
from support.cleaning import cleanup, ids, versions
from support.doctor import append, numbers
from support.history import tag, tags, untag
from support.probe import connect_probed, once_before, store_requests
from support.releases import RELEASES, in_release
from support.storage.paths import copy_tree
from support.writing import refused


def make(path):
    for number in range(3):
        lance.write_dataset(numbers(number, number + 1), str(path), mode="overwrite")
    return path


@pytest.fixture
def table(place):
    return make(place / "t.lance")


def use_tags(uri):
    dataset = lance.dataset(uri)
    listed = {name: each["version"] for name, each in dataset.tags.list().items()}
    dataset.cleanup_old_versions(timedelta(0), error_if_tagged_old_versions=False)
    return listed, lance.dataset(uri, version="v1.0_a-b").to_table()["id"].to_pylist()


@pytest.mark.newest_lance
@pytest.mark.parametrize("release", RELEASES)
def test_lance_lists_opens_and_keeps_our_tags(table, release):
    assert tag(table, "v1.0_a-b", at=1) == {"version": 1}
    assert tag(table, "now") == {"version": 3}
    assert in_release(release, use_tags, str(table)) == ({"v1.0_a-b": 1, "now": 3}, [0])
    assert versions(table) == [1, 3]


@pytest.mark.any_storage
def test_a_tag_moves_only_when_asked_and_goes(table):
    assert tag(table, "a", at=1) == tag(table, "a", at=1) == tag(table, "b", at="tag:a")
    with refused("the tag 'a' names version 1. To move it, add move=true"):
        tag(table, "a")
    assert tag(table, "a", at=2, move="true") == {"version": 2}
    assert [untag(table, "b") for _ in range(2)] == [{"removed": True}, {"removed": False}]
    assert list(lance.dataset(str(table)).tags.list()) == ["a"]
    assert lance.dataset(str(table), version="a").version == 2


def test_a_move_keeps_what_lance_wrote(table):
    lance.dataset(str(table)).tags.create("é", 1)
    [file] = table.glob("_refs/tags/*.json")
    before = json.loads(file.read_text()) | {"metadata": {"why": 'a "b"'}}
    file.write_text(json.dumps(before))
    tag(table, "é", move="true")
    after = json.loads(file.read_text())
    assert all(after[key] == before[key] for key in ["createdAt", "metadata"])
    assert after["manifestSize"] == min(table.glob("_versions/*.manifest")).stat().st_size
    assert lance.dataset(str(table), version="é").version == 3
    file.write_text("")
    assert untag(table, "é") == {"removed": True} and tags(table) == {}


def test_a_version_of_a_branch(table):
    append(lance.dataset(str(table)).create_branch("a/b"), 7, 8)
    assert tag(table, "t", at="branch:a/b") == {"version": 4, "branch": "a/b"}
    assert lance.dataset(str(table), version="t").to_table()["id"].to_pylist() == [2, 7]
    with refused("is a branch. Tag it through its table"):
        tag(table / "tree" / "a" / "b", "u")


@pytest.mark.parametrize("name", ["", "a/b", "../a", ".a", "a.", "a..b", "a.lock", "a b", "a%41"])
def test_a_name_that_lance_refuses(table, name):
    with refused("is no name for a tag", untouched=table):
        tag(table, name)


def test_a_version_that_is_missing_or_not_whole(table):
    with refused("there is no version 9"):
        tag(table, "a", at=9)
    with refused("not a Lance|does not exist|no such|No such"):
        untag(table / "none", "a")
    [file] = lance.dataset(str(table), version=1).get_fragments()[0].data_files()
    (table / "data" / file.path).unlink()
    with refused(f"version 1 is not whole: .*{file.path} is missing"):
        tag(table, "a", at=1)
    assert tags(table) == {}


@pytest.mark.parametrize("outer", ["cleanup", "tag"])
def test_a_tag_that_was_acknowledged_keeps_its_version_beside_a_cleanup(scratch, outer):
    template, outcomes = make(scratch / "template"), set()
    for target in itertools.count():
        table, numbers, tagged = copy_tree(template, scratch / str(target)), itertools.count(), []

        def try_tag(db=None, table=table, tagged=tagged):
            with suppress(sqlite3.OperationalError):
                tagged.append(tag(table, "a", at=1, db=db))

        def clean(db=None, table=table):
            cleanup(table, db=db)

        first, second = (clean, try_tag) if outer == "cleanup" else (try_tag, clean)
        is_due = lambda _, numbers=numbers, target=target: next(numbers) == target  # noqa: E731
        with store_requests(once_before(is_due, second)) as seen:
            first(connect_probed())
        if target >= len(seen):
            break
        assert tags(table) == ({"a": 1} if tagged else {})
        assert not tagged or ids(table, 1) == [0]
        outcomes.add(bool(tagged))
    assert outcomes == {True, False}
