"""Real drivers. `make test-clients` builds their programs first."""

import pytest
from support.clients import (
    BUILT,
    ENVIRONMENT,
    PYTHON_WITHOUT_LANCE,
    SOURCES,
    assert_client_worked,
    beside,
    client_sql,
    copy_sample,
    printed,
    run,
    sample_report,
)
from support.dashboard import create_views, examples, take_snapshot
from support.extension import LIBRARY, connect, quote

CLIENTS = {
    "sqlite3": [*PYTHON_WITHOUT_LANCE, SOURCES / "python" / "with_sqlite3.py"],
    "pandas": [*PYTHON_WITHOUT_LANCE, SOURCES / "python" / "with_pandas.py"],
    "sqlalchemy": [*PYTHON_WITHOUT_LANCE, SOURCES / "python" / "with_sqlalchemy.py"],
    "better-sqlite3": ["node", SOURCES / "node" / "client.cjs"],
    "jdbc": ["java", "Client"],
    "mattn": [BUILT / "go" / "mattn"],
}


@pytest.fixture
def table(tmp_path):
    return copy_sample(tmp_path / "Jo's tables")


@pytest.mark.parametrize("name", CLIENTS)
def test_driver_queries_creates_writes_and_compacts(name, table):
    assert_client_worked(run(*CLIENTS[name], LIBRARY, table, beside(table), env=ENVIRONMENT), table)


def test_shell_queries_creates_writes_and_compacts(table):
    load = f".load {quote(LIBRARY)}"
    output = run("sqlite3", "-list", "-nullvalue", "NULL", ":memory:", load, *client_sql(table))
    assert_client_worked(output, table)


def test_modernc_reads_a_snapshot_and_runs_the_documented_panels(table, tmp_path):
    history = tmp_path / "history.db"
    db = create_views(connect(), table)
    take_snapshot(db, history)

    def modernc(*queries):
        return run(BUILT / "go" / "modernc", history, *queries).splitlines()

    assert sample_report() == modernc(
        "SELECT shard_id, generation, in_memory_bytes FROM sstables_history",
        "SELECT bit, name, supported FROM flags_history",
    )
    assert modernc("PRAGMA integrity_check") == ["ok"]
    for panel in examples("dashboards.md", "Backlog over time", "sql"):
        assert modernc(panel) == printed(db, panel) != []


@pytest.mark.parametrize("language", ["python", "js", "java", "go"])
def test_documented_lines_are_those_of_the_programs(language):
    programs = [p for p in SOURCES.glob("*/**/*") if p.suffix in (".py", ".cjs", ".java", ".go")]
    lines = {line.strip() for program in programs for line in program.read_text().splitlines()}
    for example in examples("guide.md", "Drivers", language):
        assert {line.split("  # ")[0].strip() for line in example.splitlines()} <= lines
