"""Requests straight to the store, through probe/request_probe.c."""

import ctypes as c
from collections import namedtuple

from support.probe import OPERATIONS, probe

KINDS = dict(enumerate(["ok", "failed", "absent", "taken"]))
Outcome = namedtuple("Outcome", "kind message maybe_done size modified exists truncated data")
_Answer = c.CFUNCTYPE(
    None,
    *(c.c_int, c.c_char_p, c.c_bool, c.c_uint64, c.c_int64),
    *(c.c_bool, c.c_bool, c.c_void_p, c.c_size_t),
)


class _Question(c.Structure):
    _fields_ = [
        ("operation", c.c_int),
        ("key", c.c_char_p),
        *((name, c.c_uint64) for name in ("offset", "length", "limit", "page_entries")),
        *((name, c.c_bool) for name in ("from_end", "recursive", "first_page_only", "unsynced")),
        *((name, c.c_bool) for name in ("binary_names", "makes_root", "directory")),
        ("content", c.c_char_p),
        *((name, c.c_size_t) for name in ("content_size", "repeats")),
    ]


def question(operation, key, content=b"", **inputs):
    inputs = {"limit": 1 << 30, "repeats": 1, "content_size": len(content), **inputs}
    return _Question(OPERATIONS.index(operation), key.encode(), content=content, **inputs)


def run_batch(uri, questions):
    outcomes = []

    def answer(kind, message, *rest):
        *facts, data, size = rest
        outcomes.append(
            Outcome(KINDS.get(kind, "failed"), message.decode(), *facts, c.string_at(data, size))
        )

    array = (_Question * len(questions))(*questions)
    probe().probe_requests(str(uri).encode(), array, c.c_size_t(len(array)), _Answer(answer))
    return outcomes


def run(uri, operation, key, content=b"", **inputs):
    [outcome] = run_batch(uri, [question(operation, key, content, **inputs)])
    return outcome


def done(uri, operation, key, content=b"", **inputs):
    outcome = run(uri, operation, key, content, **inputs)
    assert outcome.kind == "ok", outcome.message
    return outcome


def failure(uri, operation="read", key="object", content=b"", **inputs):
    """The message of a request that must fail, and not as absent or taken."""
    outcome = run(uri, operation, key, content, **inputs)
    assert outcome.kind == "failed", outcome
    return outcome.message


def sizes(listing):
    """The size of each name. A directory's name ends in a slash."""
    entries = [line.split(" ", 2) for line in listing.data.decode().split("\0")[:-1]]
    found = {name: int(size) for size, _, name in entries}
    assert len(found) == len(entries)
    return found


def readable(place):
    """For the fixture `stored`."""
    return done(place, "read", "object").data == b"0123456789"
