"""lance_backup misses no row whose key moves to another shard during the call."""

import itertools
import os
import random
import shutil
from contextlib import closing, nullcontext

import pytest
from support.extension import rows
from support.history import all_rows, backup, damage_found
from support.oracle import lance_flush
from support.probe import FAIL, connect_probed, once_before, pretending_remote, store_requests
from support.releases import RELEASES, in_release
from support.storage.paths import copy_tree
from support.trading import COLUMNS, keys_by_bucket, move
from support.upkeep import create, maintain, merged_rows
from support.writing import flush, insert, open_lance, refused

NAMES = ["a", "b"]


@pytest.fixture(autouse=True)
def one_thread(env):
    env["LANCE_SQLITE_THREADS"] = "1"


@pytest.fixture
def keys(tmp_path):
    return keys_by_bucket(tmp_path / "keys", 2)


def names(found):
    return sorted({name for _, name in found})


def looks_at_shards(request):
    return (
        request.operation in ("list", "stat", "read")
        and request.starts_batch
        and request.key.startswith("_mem_wal")
        and "_gen_" not in request.key
    )


@pytest.mark.parametrize("then", ["nothing", "flush", "maintain"])
@pytest.mark.parametrize("to", ["an_old_shard", "a_new_shard"])
def test_one_move_at_any_moment_leaves_one_row(scratch, keys, to, then):
    template, outcomes = create(scratch / "template", COLUMNS, buckets=2), set()
    with closing(open_lance(template)) as db:
        insert(db, (keys[1][0], "a"), *([(keys[0][0], "b")] if to == "an_old_shard" else []))
    before = all_rows(template)
    stride = 1 if then == "nothing" or "WALK_STRIDE" in os.environ else 3
    for target in itertools.count(0, stride):
        source, counter = copy_tree(template, scratch / str(target)), itertools.count()

        def change(source=source):
            with closing(open_lance(source)) as db:
                move(db, "a", keys[0][1])
                if then == "flush":
                    flush(db)
            if then == "maintain":
                maintain(source)

        def is_due(request, counter=counter, target=target):
            return looks_at_shards(request) and next(counter) == target

        with store_requests(once_before(is_due, change)), closing(connect_probed()) as db:
            backup(source, copy := scratch / f"copy{target}", db=db)
        if next(counter) <= target:
            break
        found = all_rows(copy)
        assert found in (before, all_rows(source)), target
        outcomes.add(found == before)
    assert outcomes == {True, False}


def lists_wal(request):
    return request.operation == "list" and request.key.rstrip("/").endswith("/wal")


class Mover:
    """Moves both rows to the other shard before each listing of a WAL."""

    def __init__(self, table, keys, flush_every=None):
        self.db = open_lance(create(table, COLUMNS, buckets=2))
        self.keys, self.turns, self.flush_every = [*map(iter, keys)], 0, flush_every
        insert(self.db, *((next(self.keys[i]), name) for i, name in enumerate(NAMES)))

    def __call__(self, request):
        if not lists_wal(request):
            return
        self.turns += 1
        for i, name in enumerate(NAMES):
            move(self.db, name, next(self.keys[(i + self.turns) % 2]))
        if self.flush_every and self.turns % self.flush_every == 0:
            flush(self.db)


def busy_backup(source, copy, mover):
    with store_requests(mover), closing(connect_probed()) as db:
        backup(source, copy, db=db)
    assert names(found := all_rows(copy)) == NAMES and damage_found(copy) == []
    return found


@pytest.mark.any_storage
def test_it_ends_beside_steady_moves_and_the_next_call_catches_up(tmp_path, place, keys):
    source, copy = tmp_path / "source", place / "copy"
    mover = Mover(source, keys)
    busy_backup(source, copy, mover)
    found, reader = busy_backup(source, copy, mover), open_lance(copy)
    assert sorted(rows(reader, "SELECT * FROM t")) == sorted(found) and len(found) > 2
    backup(source, copy)
    assert sorted(rows(reader, "SELECT * FROM t")) == sorted(all_rows(source))
    assert len(all_rows(copy)) == 2 and damage_found(copy) == []
    with store_requests() as seen:
        backup(source, copy, db=connect_probed())
    assert {request.operation for request in seen} == {"list"}


@pytest.mark.parametrize("flush_every", [4, 5, 7, 8])
def test_and_beside_flushes(scratch, keys, flush_every):
    source, copy = scratch / "source", scratch / "copy"
    busy_backup(source, copy, Mover(source, keys, flush_every))
    maintain(source)
    backup(source, copy)
    assert all_rows(copy) == all_rows(source)


def flush_all_in_lance(table):
    for shard in table.glob("_mem_wal/*"):
        lance_flush(table, shard=shard.name)


@pytest.mark.newest_lance
@pytest.mark.parametrize("release", RELEASES)
def test_lance_replays_such_a_copy_and_a_copy_of_it_catches_up_too(scratch, keys, release):
    source, copy, second = scratch / "source", scratch / "copy", scratch / "second"
    mover, spare = Mover(source, keys), iter(reversed(keys[0]))

    def delete_among_rows(request):
        """The one row less need not make the entry smaller."""
        if lists_wal(request):
            batch = [(next(spare), None) for _ in range(mover.turns % 8 + 2)]
            mover.db.execute("BEGIN")
            insert(mover.db, *batch[1:])
            mover.db.execute("DELETE FROM t WHERE id = ?", batch[1][:1])
            mover.db.execute("COMMIT")
        mover(request)

    sizes_were_equal = False
    for _ in range(3):
        with store_requests(delete_among_rows), closing(connect_probed()) as db:
            backup(source, copy, db=db)
        backup(copy, second)
        assert all_rows(second) == all_rows(copy) and damage_found(second) == []
        ends = [path.read_bytes()[-16:] for path in copy.rglob("*.arrow")]
        sizes_were_equal |= any(end[:8] == end[8:] for end in ends)
    shutil.copytree(copy, flushed := scratch / "flushed")
    in_release(release, flush_all_in_lance, flushed)
    assert merged_rows(flushed) == all_rows(copy) and sizes_were_equal
    backup(source, copy)
    backup(copy, second)
    assert all_rows(second) == all_rows(source)


def test_a_call_that_dies_as_it_catches_up_is_finished_by_the_next(scratch, keys):
    source, template = scratch / "source", scratch / "template"
    busy_backup(source, template, Mover(source, keys))
    with store_requests() as plain:
        backup(source, copy_tree(template, scratch / "plain"), db=connect_probed())
    writes = [i for i, each in enumerate(plain) if each.operation in ("replace", "create", "write")]
    assert any(plain[i].operation == "replace" and "/wal/" in plain[i].key for i in writes)
    for target in writes:
        copy, counter = copy_tree(template, scratch / str(target)), itertools.count()

        def die(_, counter=counter, target=target):
            return FAIL if next(counter) >= target else None

        with store_requests(die), refused("injected fault"), closing(connect_probed()) as db:
            backup(source, copy, db=db)
        found = all_rows(copy)
        assert names(found) == NAMES and {*found} <= {*all_rows(template), *all_rows(source)}
        backup(source, copy)
        assert all_rows(copy) == all_rows(source)


class Refiller(Mover):
    """Until that turn, each key that a row has left gets another row at once."""

    def __init__(self, table, keys, last_turn):
        super().__init__(table, keys)
        self.last_turn = last_turn

    def __call__(self, request):
        turns, left = self.turns, rows(self.db, "SELECT id FROM t WHERE name != 'other'")
        super().__call__(request)
        if turns < self.turns <= self.last_turn:
            insert(self.db, *((id, "other") for (id,) in left))


def test_a_new_row_under_the_old_key_does_not_hide_the_one_that_moved(scratch, keys):
    source, copy = scratch / "source", scratch / "copy"
    with store_requests(Refiller(source, keys, 12)), closing(connect_probed()) as db:
        backup(source, copy, db=db)
    assert names(all_rows(copy)) == [*NAMES, "other"]


class Shuffler:
    """Writes at random among few keys, so that a key seldom stays free. It loses no name."""

    def __init__(self, table, seed):
        self.table, self.choose, self.steps = table, random.Random(seed), 0
        self.db = open_lance(create(table, COLUMNS, buckets=3), sync="off")
        self.places = {name: key for key, name in enumerate("abcdef")}
        insert(self.db, *((key, name) for name, key in self.places.items()))

    def change(self):
        name = self.choose.choice(sorted(self.places))
        self.places[name] = self.choose.choice(sorted(set(range(10)) - {*self.places.values()}))
        move(self.db, name, self.places[name])

    def __call__(self, request):
        while self.steps and looks_at_shards(request) and self.choose.random() < 0.4:
            self.steps -= 1
            self.db.execute("BEGIN")
            for _ in range(self.choose.choice([1, 1, 3])):
                self.change()
            self.db.execute("COMMIT")
            if (luck := self.choose.random()) < 0.03:
                flush(self.db)
            elif luck < 0.04:
                maintain(self.table)


@pytest.fixture(params=["in_order", "side_by_side"])
def either_way(request, env):
    env["LANCE_SQLITE_THREADS"] = "1" if request.param == "in_order" else "4"
    with nullcontext() if request.param == "in_order" else pretending_remote():
        yield


@pytest.mark.parametrize("seed", range(int(os.environ.get("MOVE_SEEDS", "2"))))
def test_neither_a_copy_nor_a_query_misses_a_row_among_random_moves(scratch, seed, either_way):
    source, copy = scratch / "source", scratch / "copy"
    shuffler = Shuffler(source, seed)
    db = open_lance(source, connect_probed())
    for _ in range(5):
        with store_requests(shuffler):
            shuffler.steps = 40
            backup(source, copy, db=db)
            shuffler.steps = 40
            found = rows(db, "SELECT * FROM t")
        assert names(found) == names(all_rows(copy)) == sorted(shuffler.places)
        assert damage_found(copy) == []
    backup(source, copy)
    assert dict(map(reversed, all_rows(copy))) == shuffler.places and len(all_rows(copy)) == 6
