"""The library built with tests/probe, which lets a test watch and break storage."""

import ctypes
from collections import namedtuple
from contextlib import contextmanager

from support.extension import BUILD, connect

PROBED_LIBRARY = BUILD / "probe" / "lance"
OPERATIONS = ["read", "stat", "list", "create", "write", "replace", "sync", "delete", "rmdir"]
RUN, FAIL, LOSE_REPLY = range(3)

Request = namedtuple("Request", "operation key starts_batch")
_DiskObserver = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_int)
_StoreObserver = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t)


def probe():
    [path] = PROBED_LIBRARY.parent.glob("lance.*")
    return ctypes.CDLL(str(path))


def connect_probed(database=":memory:", **options):
    return connect(database, PROBED_LIBRARY, **options)


@contextmanager
def _observing(install, signature, observe):
    raised = []

    def guarded(*arguments):
        try:
            return observe(*arguments) or 0
        except BaseException as error:  # ctypes would swallow it
            raised.append(error)
            return FAIL

    observer = signature(guarded)
    install(observer)
    try:
        yield
    finally:
        install(None)
        if raised:
            raise raised[0]


@contextmanager
def store_requests(decide=lambda request: RUN):
    """Yields a list that gathers the requests of probed connections.

    `decide` sees each one before it runs. It returns RUN (or None), FAIL or LOSE_REPLY.
    """
    seen = []

    def observe(operation, key, index):
        seen.append(Request(OPERATIONS[operation], key.decode(errors="replace"), index == 0))
        return decide(seen[-1])

    with _observing(probe().probe_observe_store, _StoreObserver, observe):
        yield seen


def disk_calls(decide):
    """`decide(name, descriptor)` sees each write, fsync, link and mkdir. It may give an errno."""
    return _observing(
        probe().probe_observe_disk, _DiskObserver, lambda name, file: decide(name.decode(), file)
    )


@contextmanager
def short_writes(most_bytes):
    probe().probe_cut_writes(ctypes.c_size_t(most_bytes))
    try:
        yield
    finally:
        probe().probe_cut_writes(ctypes.c_size_t(0))


@contextmanager
def pretending_remote():
    """Stores that probed connections open meanwhile pass for object stores, and have no lock."""
    probe().probe_pretend_remote(True)
    try:
        yield
    finally:
        probe().probe_pretend_remote(False)


def once_before(matches, action):
    """For store_requests: runs `action` just before the first request that matches."""
    waiting = [action]

    def decide(request):
        if waiting and matches(request):
            waiting.pop()()

    return decide


def creates(kind):
    return lambda request: request.operation == "create" and f"/{kind}/" in request.key


def reads_entry(request):
    return request.operation == "read" and "/wal/" in request.key
