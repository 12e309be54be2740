"""Serves a read-only dashboard of Lance tables on loopback, and their metrics at /metrics."""

import argparse
import signal
import socket
import sqlite3
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from sqlite_lance import __version__

# The views use the operator ->>.
OLDEST_SQLITE = (3, 38)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="sqlite-lance-dashboard", description=__doc__)
    parser.add_argument("places", nargs="+", metavar="DIR", help="a table, or a directory of them")
    parser.add_argument("--port", type=int, default=8001, help="8001 by default; 0 for a free one")
    parser.add_argument("--history", type=Path, metavar="FILE", help="what snapshot.sql writes")
    parser.add_argument("--show-rows", action="store_true", help="let visitors read every row")
    parser.add_argument("--seconds", type=int, default=30, help="a query's limit, 30 by default")
    parser.add_argument("--version", action="version", version=__version__)
    arguments = parser.parse_args()
    if "" in arguments.places:
        parser.error("a DIR is empty; the working directory is .")
    if arguments.seconds < 1:
        parser.error("--seconds must be at least 1")
    if arguments.history and not arguments.history.is_file():
        parser.error(f"there is no history file {arguments.history}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    if not find_spec("datasette"):
        sys.exit("The dashboard needs Datasette. In a clone, run: pip install '.[dashboard]'")
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        sys.exit(f"The dashboard needs SQLite 3.38, and this Python has {sqlite3.sqlite_version}.")
    from .serve import serve

    try:
        listener = socket.create_server(("127.0.0.1", arguments.port))
    except (OSError, OverflowError) as error:
        sys.exit(f"cannot listen on port {arguments.port}: {error}. Choose another with --port.")
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="sqlite-lance-dashboard-") as directory:
        try:
            serve(arguments, Path(directory), listener)
        except sqlite3.Error as error:
            sys.exit(f"cannot start: {error}")
