"""Tables that are grown from a seed, and the judging of a repair by what it announced."""

import random
import re
import shutil
from contextlib import closing
from datetime import timedelta

import lance

from support.extension import connect, records, rows
from support.oracle import SIMPLE, lance_flush, to_table
from support.ordinary import KEYLESS
from support.shard_files import drop_dir_id
from support.upkeep import call, compact, flushed, maintain, merged_rows
from support.writing import insert, open_memtable, open_rows

KINDS = ["keyless", "stable", "keyed", "mem_wal", "vacuumed"]


def repair(table, **options):
    return call("lance_repair", table, **options)


def advice(table):
    with closing(connect()) as db:
        return records(db, "SELECT * FROM lance_advice(?) WHERE action = 'repair'", table)


def errors(table):
    query = """SELECT code, path FROM lance_check(?1) WHERE severity = 'error'
               UNION SELECT code, path FROM lance_verify(?1) WHERE severity = 'error'"""
    with closing(connect()) as db:
        return rows(db, query, table)


def our_rows(table):
    """With the pending and the unflushed ones."""
    with closing(open_rows("lance", table)) as db:
        return sorted(rows(db, "SELECT id, name, score FROM t"))


def tuples(data):
    return sorted(tuple(row.values()) for row in data.to_pylist())


def opened(table, **options):
    """With nothing cached."""
    return lance.dataset(str(table), session=lance.Session(), **options)


def base_of(table):
    dataset = opened(table)
    dataset.validate()
    return tuples(dataset.to_table())


class Grower:
    """No two writes have the same values, and the shards get each key at most once."""

    def __init__(self, table, kind, seed):
        self.table, self.kind, self.chance = table, kind, random.Random(f"{kind} {seed}")
        self.schema = KEYLESS if kind in ("keyless", "stable") else SIMPLE
        self.serial, self.sent = 0, set()

    def row(self, id=None):
        self.serial += 1
        return (id or self.serial, f"n{self.serial % 3}", float(self.serial))

    def data(self, made):
        return to_table(self.schema, made)

    def some_ids(self):
        ids = sorted({row[0] for row in base_of(self.table)} - self.sent)
        return self.chance.sample(ids, min(2, len(ids)))

    def append(self, mode="append"):
        data = self.data([self.row() for _ in range(self.chance.randint(4, 7))])
        stable = self.kind == "stable"
        lance.write_dataset(data, str(self.table), mode=mode, enable_stable_row_ids=stable)

    def delete(self):
        opened(self.table).delete(f"id IN ({', '.join(map(str, self.some_ids()))})")

    def upsert(self):
        merge = opened(self.table).merge_insert("id").when_matched_update_all()
        made = [*map(self.row, self.some_ids()), self.row()]
        merge.when_not_matched_insert_all().execute(self.data(made))

    def merge(self):
        if self.chance.random() < 0.5:
            call("lance_optimize", self.table, uncover="true")
        elif self.kind != "stable":  # There Lance 15 would shut Lance 13 out.
            opened(self.table).optimize.compact_files()

    def index(self):
        call("lance_create_index", self.table, "score")
        if self.kind != "stable":
            opened(self.table).create_scalar_index("name", "BITMAP")

    def tag(self):
        dataset = opened(self.table)
        dataset.tags.create(f"v{dataset.version}", dataset.version)

    def pending(self):
        ids = self.some_ids()
        made = [self.row(), self.row(), *map(self.row, ids[:1])]
        self.sent |= {*ids, *(row[0] for row in made)}
        return made, ids[1:]

    def our_flush(self):
        made, deleted = self.pending()
        flushed(self.table, *made, deleted=deleted)

    def lance_flush(self):
        made, _ = self.pending()
        lance_flush(self.table, made[:1], made[1:])

    def compact(self):
        compact(self.table)

    def vacuum(self):
        call("lance_vacuum", self.table, older_than="0s")

    def unflushed(self):
        with closing(open_memtable(self.table)) as db:
            for row in self.pending()[0]:
                insert(db, row)

    def shuffled(self, *steps):
        for step in self.chance.sample(steps, len(steps)):
            step()

    def grow(self):
        self.append("create")
        self.append()
        self.shuffled(self.delete, self.merge, self.index, self.tag, self.upsert, self.append)
        if self.kind not in ("mem_wal", "vacuumed"):
            self.shuffled(self.delete, self.upsert, self.append)
            return self.table
        opened(self.table).initialize_mem_wal(unsharded=True, maintained_indexes=["score_idx"])
        if self.chance.random() < 0.5:
            drop_dir_id(self.table)
        self.shuffled(self.our_flush, self.lance_flush)
        self.compact()
        self.shuffled(self.our_flush, self.lance_flush)
        if self.kind == "vacuumed":
            for name in opened(self.table).tags.list():
                opened(self.table).tags.delete(name)
            self.vacuum()
        self.unflushed()
        return self.table


def grow(table, kind, seed=0):
    return Grower(table, kind, seed).grow()


def repair_as_advised(table):
    """Returns the advice, once it has checked that the call does just that."""
    steps = [step for step in advice(table) if "only a tag or a branch" not in step["reason"]]
    assert all(step["statement"] for step in steps), steps
    has_price = any("accept_loss" in step["statement"] for step in steps)
    done = repair(table, accept_loss=has_price)
    taken, advised = (sorted(step["reason"] for step in each) for each in (done["steps"], steps))
    assert taken == advised, (taken, advised)
    assert len(errors(table)) == len(done["remaining"])
    assert repair(table)["steps"] == []
    return [step for step in steps if "accept_loss" in step["statement"]]


def assert_loss_was_announced(losses, before, after):
    """Each of `before` and `after` has the merged rows and those of the base table."""
    lost, gained = set(before[0]) - set(after[0]), set(after[0]) - set(before[0])
    assert len(set(after[0])) == len(after[0])
    if not losses:
        assert after[0] == before[0]
    if not losses or any(step["lost_rows"] is None for step in losses):
        return
    reasons = " ".join(step["reason"] for step in losses)
    if reasons.startswith("In shard"):
        lost = {row[0] for row in lost | gained}
    elif reasons.startswith("In fragment"):
        assert lost <= set(before[1]) - set(after[1])
        lost, gained = set(before[1]) - set(after[1]), set(after[1]) - set(before[1])
        assert len(gained) == sum(map(int, re.findall(r"brings back (\d+)", reasons))), reasons
    assert len(lost) == sum(step["lost_rows"] for step in losses), reasons


def use_with_lance(tables):
    """Gives each one's base rows. Lance opens, validates, appends to and cleans up a copy."""
    found = []
    for table in tables:
        copy = shutil.copytree(table, table.with_name(table.name + "-used"))
        before = base_of(copy)
        dataset = opened(copy)
        assert dataset.versions()[-1]["version"] == dataset.version
        dataset.tags.list()
        for condition in ("score > 0", "score < 9", "name = 'n1'"):
            scanned = dataset.to_table(filter=condition, use_scalar_index=False)
            assert tuples(dataset.to_table(filter=condition)) == tuples(scanned), table
        dataset.insert(to_table(dataset.schema, [(10**6, "new", 0.0)]))
        dataset.cleanup_old_versions(timedelta(0), error_if_tagged_old_versions=False)
        assert base_of(copy) == [*before, (10**6, "new", 0.0)], table
        found.append(before)
        shutil.rmtree(copy)
    return found


def use_shard_with_lance(table):
    """Lance takes the shard over and finds the same rows, and all upkeep goes on after that."""
    expected = [*our_rows(table), (10**6 + 1, "new", 0.0)]
    lance_flush(table, expected[-1:])
    assert merged_rows(table) == expected
    maintain(table)
    assert base_of(table) == expected
