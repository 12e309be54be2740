"""lance_maintain where there is nothing to do, and as the only upkeep of a table in use."""

import json
import shutil
from statistics import median
from time import perf_counter

import lancedb
import numpy
from bench.harness import case
from bench.writing import simple_rows
from support.extension import connect, quote, rows, shell
from support.upkeep import base_rows, call, create

TABLES = 1000
ROUNDS, EARLY_ROUND, KEYS, UPSERTS = 3000, 100, 5000, 25
ALLOWED_GROWTH = 2


def make_tables(path, scale):
    lancedb.connect(path).create_table("0", simple_rows(100))
    for number in range(1, TABLES * scale):
        shutil.copytree(path / "0.lance", path / f"{number}.lance")


@case("maintain-idle", "Maintain 1,000 tables with nothing to do", faster=10, rounds=3)
def idle(work):
    directory, count = work.data("idle-tables", make_tables), TABLES * work.scale

    def ours(timer):
        db = connect()
        with timer:
            [(result,)] = rows(db, "SELECT lance_maintain(?, 'recursive=true')", directory)
        assert [table["optimize"]["version"] for table in json.loads(result)["tables"]] == [
            1
        ] * count

    def theirs(timer):
        with timer:
            db = lancedb.connect(directory)
            for number in range(count):
                (table := db.open_table(str(number))).optimize()
        assert table.version == 1

    return {"ours": ours, "lancedb": theirs}


def measure(table):
    """Files, bytes and a look-up's seconds. Shard manifests stay for a day, and do not count."""
    files = [p for p in table.rglob("*") if p.is_file() and p.parent.name != "manifest"]
    times = []
    for id in range(0, KEYS, KEYS // 50):
        db, start = connect(), perf_counter()
        db.execute(f"CREATE VIRTUAL TABLE t USING lance({quote(table)})")
        assert rows(db, "SELECT id FROM t WHERE id = ?", id) == [(id,)]
        times.append(perf_counter() - start)
    return len(files), sum(path.stat().st_size for path in files), median(times)


@case(
    "maintain-rounds",
    "3,000 processes of 25 upserts, and lance_maintain after every sixth",
    scale=None,
    rounds=1,
)
def rounds(work):
    measured = []

    def ours(timer):
        table, chance, scores = create(work.scratch()), numpy.random.default_rng(1), {}
        for round in range(ROUNDS + 1):
            ids = chance.choice(KEYS, UPSERTS, replace=False).tolist() if round else range(KEYS)
            scores |= dict.fromkeys(ids, round)
            values = ",".join(f"({id}, 'name-{id}', {round})" for id in ids)
            script = f"CREATE VIRTUAL TABLE t USING lance({quote(table)});"
            script += f" REPLACE INTO t VALUES {values};"
            with timer:
                assert shell(script, "-bail").returncode == 0
                if round % 6 == 0:
                    call("lance_maintain", table, older_than="0s")
            if round in (EARLY_ROUND + -EARLY_ROUND % 6, ROUNDS):  # each right after maintenance
                measured.append(measure(table))
        assert {id: score for id, _, score in base_rows(table)} == scores

    yield {"ours": ours}
    for name, early, late in zip(
        ["files", "bytes", "a look-up's seconds"], *measured[-2:], strict=True
    ):
        work.note(
            f"{name}: {early:g} early and {late:g} at the end", late <= ALLOWED_GROWTH * early
        )
