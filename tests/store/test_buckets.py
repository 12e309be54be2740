"""The operations on every object store, and what each kind of fault does to them."""

import os
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.storage.proxy import DROP, Proxy, Reply, complaint, limit_attempts, lose_reply, send
from support.storage.requests import done, failure, question, readable, run, run_batch, sizes

pytestmark = pytest.mark.buckets

CONTENT = b"0123456789"
BUSY = complaint(503, "SlowDown")


def puts_object(request):
    return request.uploads and request.key.endswith("/new")


@pytest.mark.parametrize("content", [CONTENT, b""])
def test_ranges_are_those_of_a_local_file(emulator, place, tmp_path, content):
    (place / "object").write_bytes(content)
    (tmp_path / "object").write_bytes(content)
    questions = [question("read", "object"), question("stat", "object")]
    for length in (1, 4, 10, 11, 2**64 - 1):
        questions.append(question("read", "object", length=length, from_end=True))
        questions += [question("read", "object", offset=at, length=length) for at in (0, 9, 10, 99)]
    pairs = zip(run_batch(place, questions), run_batch(str(tmp_path), questions), strict=True)
    for remote, local in pairs:
        assert remote._replace(modified=0) == local._replace(modified=0)
        assert remote.kind == "ok" and abs(remote.modified - local.modified) < 60


def test_absence_and_limits(stored):
    assert [run(stored, operation, "other").kind for operation in ("read", "stat")] == [
        "absent"
    ] * 2
    assert not done(stored, "list", "other").exists
    assert "10 bytes are over the limit of 9" in failure(stored, limit=9)
    assert done(stored, "read", "object", limit=10).data == CONTENT


@pytest.mark.parametrize(
    "name", ["a b", "a=b&c", "a+b", "100%", "%41", "é日本", "?#~*'<\"", "a\tb"]
)
def test_special_characters_in_keys(emulator, place, name):
    done(place, "create", f"{name}/{name}", b"ours")
    assert (place / f"{name}/{name}").read_bytes() == b"ours"
    assert done(place, "read", f"{name}/{name}").data == b"ours"
    assert sizes(done(place, "list", "")) == {f"{name}/": 0}
    assert sizes(done(place, "list", name))[name] == 4


def test_a_large_object_of_many_parts(emulator, place):
    part = os.urandom(300_001)
    done(place, "create", "new", part, repeats=20)
    assert (place / "new").read_bytes() == done(place, "read", "new").data == part * 20
    assert run(place, "create", "new", part, repeats=20).kind == "taken"


def test_replace_and_sync(proxy, stored):
    done(stored, "sync", "object")
    assert not proxy.requests
    done(stored, "replace", "object", b"hint")
    assert done(stored, "read", "object").data == b"hint"


def test_other_bytes_than_were_asked_for(proxy, stored):
    proxy.inject(Reply(200, CONTENT), Reply(206, b"01", {"content-range": "bytes 0-1/10"}))
    for _ in range(2):
        assert "than were asked for" in failure(stored, offset=4, length=2)


def test_a_batch_runs_at_once_and_its_connections_serve_the_next(proxy, stored):
    together = threading.Barrier(64, timeout=60)
    proxy.rule = lambda request: together.wait() and None
    for _ in range(2):
        outcomes = run_batch(stored, [question("read", "object")] * 128)
        assert {outcome.data for outcome in outcomes} == {CONTENT}
    assert len(proxy.clients) == 64


def test_threads_share_the_connections(proxy, stored):
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(lambda _: done(stored, "read", "object").data, range(100)))
    assert found == {CONTENT} and len(proxy.clients) <= 16


@pytest.mark.buckets("s3")
def test_idle_connections_to_many_hosts_are_bounded(proxy, env):
    # libcurl takes every name under .localhost for loopback without asking a resolver.
    env["AWS_ENDPOINT_URL"] = f"http://localhost:{proxy.port}"
    env["AWS_VIRTUAL_HOSTED_STYLE_REQUEST"] = "true"
    together = threading.Barrier(8, timeout=60)
    proxy.rule = lambda request: [together.wait(), Reply(200, CONTENT)][1]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: done(f"s3://bucket{n}", "read", "object"), range(320)))
    assert len(proxy.clients) == 320
    deadline = time.monotonic() + 30
    while sum(client.fileno() >= 0 for client in proxy.clients) > 128:
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_leaves_the_connection_to_its_parent(proxy, stored):
    done(stored, "read", "object")
    if (child := os.fork()) == 0:
        os._exit(run(stored, "read", "object").data != CONTENT)
    assert os.waitpid(child, 0)[1] == 0
    done(stored, "read", "object")
    first, of_child, last = (request.link for request in proxy.requests)
    assert first is last is not of_child


def cut_short(request):
    reply = request.forward()
    reply.cut_at = 4
    return reply


@pytest.mark.parametrize("fault", [BUSY, Reply(500), Reply(429), Reply(408), DROP, cut_short])
def test_a_transient_fault_is_retried(proxy, stored, fault):
    proxy.inject(fault, fault)
    assert done(stored, "read", "object").data == CONTENT
    assert len(proxy.requests) == 3


def test_retries_are_bounded_and_back_off(proxy, env, stored):
    limit_attempts(env, 4)
    proxy.rule = lambda request: BUSY
    assert "(HTTP 503 SlowDown: injected); tried 4 times" in failure(stored)
    *_, third, fourth = proxy.requests
    assert len(proxy.requests) == 4 and fourth.started - third.ended >= 0.19


def test_a_silent_endpoint_times_out_once_for_a_whole_batch(proxy, env, stored):
    env["LANCE_SQLITE_STORE_TIMEOUT"] = "1"
    limit_attempts(env, 1)
    proxy.rule = proxy.stall
    outcomes = run_batch(stored, [question("read", "object")] * 500)
    assert all("timed out" in outcome.message for outcome in outcomes)
    assert len(proxy.requests) <= 64


def test_an_endpoint_that_never_answers_fails_fast_and_then_recovers(proxy, env, stored):
    limit_attempts(env, 2)
    proxy.rule = lambda request: DROP
    assert "tried 2 times" in failure(stored)
    began, asked = time.monotonic(), len(proxy.requests)
    message = failure(stored.parent / "other")
    assert len(proxy.requests) == asked or time.monotonic() - began > 1.5
    assert "not asked for another" in message and "connection was lost" in message
    time.sleep(2)
    assert "tried" not in failure(stored) and len(proxy.requests) == asked + 1
    time.sleep(2)
    proxy.inject()
    assert done(stored, "read", "object").data == CONTENT
    proxy.inject(DROP, DROP)
    limit_attempts(env, 4)
    assert done(stored, "read", "object").data == CONTENT


def test_a_busy_endpoint_is_not_taken_for_one_that_is_down(proxy, env, stored):
    limit_attempts(env, 2)
    proxy.inject(BUSY, BUSY)
    assert "tried 2 times" in failure(stored)
    assert done(stored, "read", "object").data == CONTENT


def test_an_endpoint_that_is_down(emulator, env, place):
    with Proxy(emulator) as stopped:
        env.update(emulator.point_at(stopped.endpoint))
    limit_attempts(env, 2)
    outcome = run(place, "create", "new")
    assert "cannot reach the endpoint" in outcome.message and not outcome.maybe_done


def test_one_of_many_creators_wins(emulator, place):
    outcomes = run_batch(place, [question("create", "new", b"same bytes")] * 20)
    assert sorted(outcome.kind for outcome in outcomes) == ["ok"] + ["taken"] * 19
    assert not any(outcome.maybe_done for outcome in outcomes)


def fail_after_storing(request):
    request.forward()
    return complaint(500, "InternalError")


def send_twice(request):
    request.forward()
    return request.forward()


CREATE_FAULTS = [lose_reply, fail_after_storing, send_twice, DROP, BUSY]


@pytest.mark.parametrize("fault", CREATE_FAULTS)
@pytest.mark.parametrize("times", [1, 3])
def test_a_create_knows_its_own_object(emulator, proxy, place, fault, times):
    waiting = proxy.inject(*[fault] * times, when=puts_object)
    assert not done(place, "create", "new", b"ours").maybe_done
    assert len(waiting) < times and (place / "new").read_bytes() == b"ours"


@pytest.mark.parametrize("fault", CREATE_FAULTS)
def test_equal_bytes_of_another_writer_are_not_ours(proxy, place, fault):
    done(place, "create", "new", b"same bytes")
    proxy.inject(fault, when=puts_object)
    outcome = run(place, "create", "new", b"same bytes")
    assert (outcome.kind, outcome.maybe_done) == ("taken", False)


def test_a_lost_upload_that_lands_late(proxy, env, place):
    held = []

    def rule(request):
        if request.method == "GET" and held:
            absent = request.forward()
            request.link.forward(held.pop())
            proxy.rule = lambda request: None
            return absent
        if puts_object(request):
            held[:] = [request]
            return DROP

    proxy.rule = rule
    done(place, "create", "new", b"ours")
    assert [request.uploads for request in proxy.requests[-3:]] == [False, True, False]


@pytest.mark.parametrize(
    "fault, unknown", [(DROP, True), (BUSY, True), (complaint(403, "AccessDenied"), False)]
)
def test_an_outcome_that_stays_unknown_says_so(proxy, env, place, fault, unknown):
    limit_attempts(env, 2)
    proxy.rule = lambda request: fault if request.key.endswith("/new") else None
    outcome = run(place, "create", "new", b"ours")
    assert (outcome.kind, outcome.maybe_done) == ("failed", unknown)


@pytest.mark.parametrize("fault", [send_twice, lose_reply])
def test_an_owner_that_may_not_be_read_stays_unknown(emulator, proxy, place, fault):
    def rule(request):
        if request.key.endswith("/new"):
            return fault(request) if request.uploads else complaint(403, "AccessDenied")

    proxy.rule = rule
    outcome = run(place, "create", "new", b"ours")
    assert (outcome.kind, outcome.maybe_done) == ("failed", True)
    assert "access denied" in outcome.message and (place / "new").read_bytes() == b"ours"


@pytest.mark.parametrize("operation", ["write", "create"])
@pytest.mark.parametrize("heard", ["nothing", "the status", "everything"])
@pytest.mark.buckets("s3")
def test_a_refusal_outlives_the_reset_of_a_large_upload(proxy, env, place, operation, heard):
    def refuse(client, method, target):
        if method != "PUT" or not target.endswith("/new"):
            return False
        reply = complaint(400, "ExpiredToken")
        sending = select.select([client], [], [], 0.2)[0]
        if sending and heard == "the status":
            reply.cut_at = 0
        if not (sending and heard == "nothing"):
            send(client, reply)
        return True

    limit_attempts(env, 3)
    proxy.hangs_up_early = refuse
    assert "have expired" in failure(place, operation, "new", bytes(1 << 20), repeats=32)


def test_the_condition_is_checked_once(proxy, place):
    for number in range(3):
        done(place, "create", f"top/deep/{number}")
    names = [request.key.rpartition("/top/")[2] for request in proxy.requests]
    assert names == [".if-none-match"] * 4 + ["deep/0", "deep/1", "deep/2"]


def test_the_check_takes_one_round_trip_where_its_object_exists(emulator, proxy, env, place):
    with Proxy(emulator) as earlier:
        env.update(emulator.point_at(earlier.endpoint))
        done(place, "create", "first")
    env.update(emulator.point_at(proxy.endpoint))
    together = threading.Barrier(2, timeout=60)
    proxy.inject(*[lambda request: [together.wait(), None][1]] * 2)
    done(place, "create", "new")
    assert len(proxy.requests) == 3


def drop_metadata(request):
    reply = request.forward()
    reply.headers = {k: v for k, v in reply.headers.items() if "-meta-" not in k}
    return reply


def test_a_store_that_drops_metadata_is_refused(proxy, place):
    proxy.rule = drop_metadata
    for _ in ("without the object of the check", "with it"):
        assert "drops user metadata" in failure(place, "create", "new")
    assert not (place / "new").exists()


def test_a_copy_that_lost_its_metadata_does_not_condemn_the_store(emulator, proxy, place):
    (place / ".if-none-match").write_bytes(b"")
    done(place, "create", "new")


def test_a_store_that_rejects_the_condition(emulator, proxy, place):
    proxy.rule = lambda request: complaint(501, "NotImplemented")
    assert f"does not implement {emulator.condition}" in failure(place, "create", "new")


def test_retry_after_is_honoured(proxy, stored):
    proxy.inject(complaint(429, "TooManyRequests", retry_after="1"))
    done(stored, "read", "object")
    assert time.monotonic() - proxy.requests[0].ended >= 0.99


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("operation", ["read", "stat", "list", "create", "delete"])
def test_a_denial_is_never_absence(proxy, place, operation, status):
    proxy.rule = lambda request: Reply(status)
    assert "access denied" in failure(place, operation)


def test_a_web_server_s_404_is_not_absence(proxy, place):
    proxy.rule = lambda request: Reply(404, b"<html>Not found</html>")
    assert "the endpoint does not answer as" in failure(place)


def test_a_missing_bucket(emulator):
    assert "does not exist" in failure(f"{emulator.scheme}://no-such-bucket/t", "create")


def test_a_proxy_of_lance_s_is_used(emulator, env, stored):
    with Proxy(emulator) as between:
        between.rule = lambda request: Reply(200, b"from the proxy")
        env["PROXY_URL"] = between.endpoint
        assert done(stored, "read", "object").data == b"from the proxy"
        env["PROXY_EXCLUDES"] = "127.0.0.1"
        assert done(stored, "read", "object").data == CONTENT


def test_the_space_around_a_setting_is_dropped(env, stored):
    env.update({name: f" {value}\r\n" for name, value in env.items() if "KEY" in name})
    assert readable(stored)
