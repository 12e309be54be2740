"""lance_import beside DuckDB's Lance extension."""

import lance
import pyarrow.csv
from bench.harness import case, duckdb_extension
from bench.writing import simple_rows
from support.extension import quote
from support.upkeep import create, load

ROWS = 1_000_000


def make_csv(path, scale):
    pyarrow.csv.write_csv(simple_rows(ROWS * scale), path)


@case("import", "lance_import of 1,000,000 CSV rows", faster=1)
def import_csv(work):
    source = work.data("import-csv", make_csv)

    def check(table):
        assert lance.dataset(table).count_rows("name IS NOT NULL") == ROWS * work.scale

    def ours(timer):
        table = create(work.scratch(), "id INTEGER, name TEXT, score REAL", mem_wal="false")
        with timer:
            load(table, source)
        check(table)

    def rival(timer):
        import duckdb

        table = work.scratch()
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
            db.execute(f"LOAD {quote(extension)}")
            with timer:
                db.execute(
                    f"COPY (FROM read_csv({quote(source)})) TO {quote(table)} (FORMAT lance)"
                )
        check(table)

    if extension := duckdb_extension():
        return {"ours": ours, "DuckDB": rival}
    work.note("DuckDB did not run: duckdb-extension-lance is not installed")
    return {"ours": ours}
