"""A long call reports its progress through sqlite3_log."""

import os
import subprocess
import sys

from support.optimizing import with_sizes
from support.releases import ENVIRONMENT

SQLITE_NOTICE = 27

# The log can be set only while SQLite is shut down, so this needs a process of its own.
HELD_UP = """
import _sqlite3, ctypes, sys, time
sqlite = ctypes.CDLL(getattr(_sqlite3, "__file__", None))
log = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p)(
    lambda _, code, line: print(code, line.decode())
)
SQLITE_CONFIG_LOG = 16
assert sqlite.sqlite3_shutdown() == 0 == sqlite.sqlite3_config(SQLITE_CONFIG_LOG, log, None)

from support.probe import connect_probed, store_requests
delays = [3.1]
with store_requests(lambda _: time.sleep(delays.pop() if delays else 0)):
    connect_probed().execute("SELECT lance_maintain(?)", [sys.argv[1]]).fetchall()
"""


def test_a_call_that_is_held_up_says_where_it_is(tmp_path):
    table = with_sizes(tmp_path / "t.lance", 1, 1)
    command = [sys.executable, "-c", HELD_UP, table]
    printed = subprocess.check_output(command, env=os.environ | ENVIRONMENT, text=True, timeout=120)
    assert f"{SQLITE_NOTICE} lance_maintain: flush ({table})" in printed.splitlines()
