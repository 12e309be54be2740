"""A uri means to us what it means to Lance, or is refused by name."""

import lance
import pytest
from support.extension import rows, scalar
from support.oracle import create_table
from support.writing import refused

LATEST = "SELECT max(version) FROM lance_versions(?)"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Holds t.lance and deep/er, to which `link` leads. The working directory is deep."""
    create_table(tmp_path / "t.lance")
    (tmp_path / "deep" / "er").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "deep" / "er")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path / "deep")
    return tmp_path


def test_local_spellings(db, home):
    paths = ["~/t.lance", "~/deep/../t.lance/", "../missing/../t.lance", "missing/../../t.lance"]
    paths += [f"{home}/link/../t.lance", f"{home}//missing//../t.lance", f"{home}/./t.lance/."]
    starts = ["file://", "FILE://localhost", "file:", "file-object-store://"]
    uris = [f"{start}{home}/t.lance" for start in starts]
    uris += [
        f"file://{home}/{rest}" for rest in ("t.lance?a=b", "t.lance/#c", "x/%2e%2E/%74.lance")
    ]
    for uri in paths + uris:
        assert scalar(db, LATEST, uri) == lance.dataset(uri).version == 2, uri
    assert scalar(db, LATEST, f"file+uring://{home}/t.lance") == 2


def test_a_table_is_created_where_lance_looks_for_it(db, home):
    for uri in ("~/new/a.lance", f"{home}/link/../b.lance", f"file://{home}/c.lance?x"):
        scalar(db, "SELECT lance_create(?, 'id INTEGER PRIMARY KEY')", uri)
        assert lance.dataset(uri).schema.names == ["id"]


def test_what_exists_as_it_is_written_still_opens(db, home):
    create_table(home / "deep" / "~" / "t.lance")
    lance.dataset(home / "deep" / "~" / "t.lance").update_config({"a": "b"})
    assert scalar(db, LATEST, "~/t.lance") == 3


def test_the_roots_hold_for_every_spelling(db, home, monkeypatch):
    monkeypatch.setenv("LANCE_SQLITE_ROOTS", f"{home}/deep,~")
    for uri in (
        "~/t.lance",
        "missing/../../t.lance",
        "er/../../t.lance",
        f"file://{home}/t.lance?/../deep",
        f"file+uring://{home}/t.lance",
    ):
        with refused("outside LANCE_SQLITE_ROOTS"):
            rows(db, LATEST, uri)


@pytest.mark.buckets
def test_dots_in_a_bucket(db, table, place):
    for uri in (
        f"{place}/x/../table.lance",
        f"{place}/./table.lance",
        f"{place}/x/%2E%2e/table.lance",
    ):
        assert scalar(db, LATEST, uri) == lance.dataset(uri).version


@pytest.mark.parametrize(
    "uri, cause",
    [
        (
            "hdfs://b/t",
            "hdfs:// is not supported; use a path, file://, s3://, az://, abfss:// or gs://",
        ),
        ("s3+ddb://b/t?ddbTableName=x", "DynamoDB knows"),
        ("oss://b/t", "S3-compatible endpoint"),
        ("s3://", "bucket name"),
        ("s3://key:s3cr3t@b/t", "^(?!.*s3cr3t).*credentials come from the environment"),
        ("az://c:s3cr3t@a.dfs.core.windows.net/t", "^(?!.*s3cr3t).*a container name"),
        ("abfss://c@a.dfs.core.windows.net.invalid/t", "a container name"),
        ("abfss://c@a.invalid/t", "a container name"),
        ("az://c/t?sig=s3cr3t", "^(?!.*s3cr3t).*takes no options"),
        ("gs://b/a//t", "empty part"),
        ("s3://b/%ff", "UTF-8"),
    ],
)
def test_bad_uris(db, uri, cause):
    with refused(cause):
        rows(db, LATEST, uri)
