"""DELETE and DELETE_DIRECTORY on every kind of storage."""

import pytest
from support.storage.paths import file_names
from support.storage.proxy import Reply, complaint, limit_attempts, lose_reply
from support.storage.requests import done, failure, question, run, run_batch

MARKER = "d/.if-none-match"


def fill(place, names):
    (place / "d").mkdir()
    for name in names:
        (place / "d" / name).write_bytes(b"x")


def left(place):
    return [name.removeprefix("d/") for name in file_names(place) if name != MARKER]


def delete(place, names):
    return run_batch(place, [question("delete", f"d/{name}") for name in names])


def kinds(outcomes):
    return [outcome.kind for outcome in outcomes]


@pytest.mark.any_storage
def test_only_the_named_objects_go(place):
    doomed = ["a b", "a&<b>", "a+%41", "é", "line\rbreak", "space "]
    kept = ["a", "line\nbreak", "space"]
    fill(place, doomed + kept)
    assert set(kinds(delete(place, [*doomed, "missing", "missing/below"]))) == {"ok"}
    done(place, "delete", "d/a")
    done(place, "delete", "d/a")
    assert [run(place, "stat", f"d/{name}").kind for name in doomed + kept] == ["absent"] * 7 + [
        "ok"
    ] * 2


@pytest.mark.any_storage
@pytest.mark.parametrize("operation", ["delete", "rmdir"])
@pytest.mark.parametrize("key", ["", "d/", "../d", "d/../d/a", "/d"])
def test_a_key_that_names_nothing_inside(place, operation, key):
    fill(place, "a")
    failure(place / "d" if not key else place, operation, key)
    assert left(place) == ["a"]


@pytest.mark.any_storage
def test_a_file_is_not_deleted_as_a_directory(place):
    fill(place, "a")
    run(place, "rmdir", "d/a")
    run(place, "rmdir", "d")
    assert left(place) == ["a"]


def test_a_directory_goes_only_when_it_is_empty(place):
    fill(place, "a")
    assert run(place, "rmdir", "d").kind == "taken"
    failure(place, "delete", "d")
    done(place, "delete", "d/a")
    done(place, "rmdir", "d")
    done(place, "rmdir", "d")
    assert not (place / "d").exists()


def test_nothing_is_deleted_through_a_link(place):
    fill(place, "a")
    (place / "d" / "empty").mkdir()
    table = place / "table"
    table.mkdir()
    (table / "door").symlink_to(place / "d")
    (table / "alias").symlink_to(place / "d" / "a")
    assert "through the symbolic link 'door'" in failure(table, "delete", "door/a")
    assert "through the symbolic link 'door'" in failure(table, "rmdir", "door/empty")
    assert "not a directory" in failure(table, "rmdir", "door")
    done(table, "delete", "alias")
    done(table, "delete", "door")
    assert left(place) == ["a"] and (place / "d" / "empty").exists() and not list(table.iterdir())


@pytest.mark.buckets
@pytest.mark.parametrize("names", ["a", "ab"])
def test_a_lost_reply_is_no_failure(proxy, place, names):
    fill(place, "abc")
    waiting = proxy.inject(lose_reply, when=lambda r: r.method == "DELETE" or "delete" in r.query)
    assert set(kinds(delete(place, names))) == {"ok"} and not waiting
    assert left(place) == sorted(set("abc") - set(names))


@pytest.mark.buckets
def test_nothing_is_deleted_on_a_store_that_ignores_the_condition(proxy, place):
    fill(place, "ab")
    proxy.rule = lambda request: Reply(200) if request.uploads else None
    assert all("the store ignores" in outcome.message for outcome in delete(place, "ab"))
    assert left(place) == ["a", "b"]


@pytest.mark.buckets("s3")
def test_a_thousand_keys_take_one_request(proxy, place):
    fill(place, ["0", "999", "1000", "kept"])
    assert set(kinds(delete(place, range(1500)))) == {"ok"} and left(place) == ["kept"]
    assert [r.method for r in proxy.requests if not r.path.endswith(MARKER)] == ["POST"] * 2


@pytest.mark.buckets("s3")
def test_a_key_that_the_reply_does_not_confirm_is_deleted_alone(proxy, place):
    fill(place, "abc")
    refusal = f"<Error><Key>{place.key}/d/b</Key><Code>AccessDenied</Code></Error>"

    def rule(request):
        if "delete" in request.query:
            return Reply(200, f"<DeleteResult>{refusal}</DeleteResult>".encode())
        return complaint(403, "AccessDenied") if request.path.endswith("/b") else None

    proxy.rule = rule
    assert kinds(delete(place, "abc")) == ["ok", "failed", "ok"] and left(place) == ["b"]


@pytest.mark.buckets("s3")
def test_a_store_without_the_request_for_many(proxy, env, place):
    fill(place, "abcdef")
    proxy.rule = lambda request: (
        complaint(501, "NotImplemented") if "delete" in request.query else None
    )
    assert kinds(delete(place, "ab")) == ["ok"] * 2
    limit_attempts(env, 1)
    proxy.rule = lambda request: complaint(503, "SlowDown") if "delete" in request.query else None
    assert kinds(delete(place, "cd")) == ["failed"] * 2
    env["AWS_DISABLE_BULK_DELETE"] = "true"
    assert kinds(delete(place, "ef")) == ["ok"] * 2 and left(place) == ["c", "d"]


@pytest.mark.buckets("azure")
def test_a_directory_of_a_hierarchical_namespace(emulator, proxy, place):
    emulator.put(f"{place.key}/d/folder", b"", hdi_isfolder="true")
    proxy.inject(
        complaint(409, "DirectoryIsNotEmpty"), when=lambda request: request.method == "DELETE"
    )
    assert run(place, "rmdir", "d/folder").kind == "taken" and left(place) == ["folder"]
    done(place, "rmdir", "d/folder")
    assert left(place) == []
