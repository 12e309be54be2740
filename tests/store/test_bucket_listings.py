"""Listings of every object store: pages, their faults, and many pages at once."""

from bisect import bisect_right

import pytest
from support.shard_files import numbered_name
from support.storage.proxy import Reply, complaint, in_sequence, limit_attempts
from support.storage.requests import done, failure, question, run_batch, sizes
from support.storage.server import BUCKET

pytestmark = pytest.mark.buckets
BUSY = complaint(503, "SlowDown")


@pytest.fixture
def top(emulator):
    return f"{emulator.scheme}://{BUCKET}"


@pytest.fixture
def page(emulator):
    """Makes a page in the store's own format."""

    def for_azure(*keys, token=None):
        size = "<Properties><Content-Length>1</Content-Length></Properties>"
        blobs = "".join(f"<Blob><Name>{key}</Name>{size}</Blob>" for key in keys)
        body = f"<Blobs>{blobs}</Blobs><NextMarker>{'' if token is None else token}</NextMarker>"
        return Reply(200, f"\ufeff<EnumerationResults>{body}</EnumerationResults>".encode())

    return for_azure if emulator.scheme == "az" else list_objects


def list_objects(*keys, token=None):
    more = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{token}</NextContinuationToken>"
    entries = "".join(f"<Contents><Key>{key}</Key><Size>1</Size></Contents>" for key in keys)
    body = f"<ListBucketResult>{entries}{more if token is not None else ''}</ListBucketResult>"
    return Reply(200, body.encode())


def token_of(request):
    return request.query.get("continuation-token", request.query.get("marker"))


def test_files_and_directories(place):
    for name in ("d/a +", "d/folder/", "d/sub/file", "d-sibling"):
        (place / name).write_bytes(b"" if name.endswith("/") else b"xy")
    for key in ("d", "d/"):
        assert sizes(done(place, "list", key)) == {"a +": 2, "folder/": 0, "sub/": 0}
    assert sizes(done(place, "list", "d", recursive=True)) == {"a +": 2, "sub/file": 2}


# A page of Azurite's holds 5,000 names, and fake-gcs-server has only one.
@pytest.mark.buckets("s3")
def test_a_listing_of_several_pages(place):
    names = [f"{number:04} +" for number in range(1010)]
    written = run_batch(place, [question("write", f"d/{name}", b"x") for name in names])
    assert {outcome.kind for outcome in written} == {"ok"}
    assert sizes(done(place, "list", "d")) == dict.fromkeys(names, 1)
    first = done(place, "list", "d", first_page_only=True)
    assert first.truncated and sorted(sizes(first)) == names[:1000]


@pytest.mark.buckets("s3", "azure")
def test_a_small_first_page(proxy, place):
    for name in "abcde":
        (place / name).write_bytes(b"")
    first = done(place, "list", "", first_page_only=True, page_entries=3)
    assert first.truncated and sorted(sizes(first)) == ["a", "b", "c"]


@pytest.mark.buckets("azure")
def test_the_markers_of_azurite_are_followed(proxy, place):
    for name in ("a", "b +", "c&", "d", "e"):
        (place / name).write_bytes(b"")

    # A first page that is out of order is not enough, so the listing goes on from its marker.
    def out_of_order(request):
        reply = request.forward()
        reply.body = reply.body.replace(b"/a</Name>", b"/z</Name>")
        return reply

    proxy.inject(out_of_order)
    listing = done(place, "list", "", first_page_only=True, page_entries=2)
    assert sorted(sizes(listing)) == ["b +", "c&", "d", "e", "z"] and token_of(proxy.requests[1])


def test_the_first_page_is_not_enough_where_the_store_does_not_sort(proxy, top, page):
    proxy.inject(page("b", "a", token="1"), BUSY, page(token="2"), page("0"))
    listing = done(top, "list", "", first_page_only=True)
    assert not listing.truncated and sorted(sizes(listing)) == ["0", "a", "b"]


def test_a_first_page_of_directories_is_enough(proxy, top, page):
    proxy.inject(page("a/", "b/", token="1"))
    assert done(top, "list", "", first_page_only=True).truncated and len(proxy.requests) == 1


def test_a_token_is_sent_as_it_came_and_signed(proxy, top, page):
    proxy.inject(
        page("a", token="1/+= %2B"), lambda request: replies.append(request.forward()) or page()
    )
    replies = []
    done(top, "list", "")
    assert token_of(proxy.requests[1]) == "1/+= %2B" and replies[0].status != 403


def test_a_bad_listing_is_an_error(proxy, env, top, page):
    limit_attempts(env, 2)
    whole = page("p/a").body
    for reply, cause in [
        (page("p/a", token="same"), "repeats a page"),
        (page("p/" + "k" * 1023), "a key is over the limit of 1024 bytes"),
        (complaint(200, "InternalError"), "(HTTP 200 InternalError: injected); tried 2 times"),
        (complaint(200, "AccessDenied"), "access denied"),
        (page("elsewhere"), "outside the prefix"),
        (Reply(200, b"<html>Sign in</html>"), "it holds no "),
        (Reply(200, whole[: whole.rindex(b"<")]), "no element found"),
        (Reply(200, b'<!DOCTYPE a [<!ENTITY b "c">]><ListBucketResult/>'), "DOCTYPE"),
        (Reply(200, whole[: whole.index(b">") + 1] + b"<a>" * 99), "nest over"),
        (Reply(200, bytes(17 << 20)), "over the limit"),
        (complaint(404, "NoSuchKey"), "404"),
        (complaint(404, "BlobNotFound"), "404"),
    ]:
        proxy.rule = lambda request, reply=reply: reply
        assert cause in failure(f"{top}/p", "list", "")


@pytest.mark.buckets("s3", "gcs")
def test_a_page_that_is_cut_short_needs_a_token(proxy, top, page):
    proxy.inject(page("a", token=""))
    assert "no NextContinuationToken" in failure(top, "list", "")


def test_a_page_that_fails_under_status_200_is_asked_for_again(proxy, top, page):
    for fault in complaint(200, "InternalError"), Reply(200, page("x", token="9").body[:-5]):
        proxy.requests.clear()
        proxy.inject(page("a", token="1"), fault, page("k" * 1024))
        assert sorted(sizes(done(top, "list", ""))) == ["a", "k" * 1024]
        assert list(map(token_of, proxy.requests)) == [None, "1", "1"]


@pytest.mark.parametrize("circle", [["a"], ["a", "b", None, "c", "d"]])
def test_pages_that_repeat_under_fresh_tokens(proxy, top, page, circle):
    keys = ["x", "y", "z", *circle * 20]
    proxy.inject(*(page(*filter(None, [key]), token=n) for n, key in enumerate(keys)))
    assert "repeats a page" in failure(top, "list", "")
    assert len(proxy.requests) < 20


def serve_pages(proxy, page, keys):
    keys = sorted(keys)

    def rule(request):
        rest = keys[bisect_right(keys, token_of(request) or "") :]
        found = [key for key in rest if key.startswith(request.query["prefix"])][:101]
        return page(*found[:100], token=found[99] if len(found) > 100 else None)

    proxy.rule = rule
    return rule


@pytest.mark.parametrize("count", [100, 150, 3000])
def test_binary_names_are_listed_many_pages_at_once(proxy, top, page, count):
    names = [numbered_name(number, ".arrow") for number in range(1, count + 1)]
    serve_pages(proxy, page, [f"wal/{name}" for name in names])
    proxy.latency = 0.02
    assert sorted(sizes(done(top, "list", "wal", binary_names=True))) == sorted(names)
    assert len(proxy.requests) <= 1 + 2 * (count // 101 + 1) and in_sequence(proxy.requests) < 15
    assert sum(bool(token_of(request)) for request in proxy.requests) == (count == 150)


def test_a_share_that_fails_fails_the_listing(proxy, top, page):
    serve = serve_pages(proxy, page, [f"wal/{numbered_name(n, '')}" for n in range(1000)])
    proxy.rule = lambda r: Reply(403) if r.query["prefix"] == "wal/1010" else serve(r)
    assert "access denied" in failure(top, "list", "wal", binary_names=True)
