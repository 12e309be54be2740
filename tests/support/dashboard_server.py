"""Runs the dashboard as pip has installed it, away from the checkout."""

import os
import select
import signal
import subprocess
from contextlib import contextmanager

from support.extension import ROOT

COMMAND = ROOT / "build" / "datasette" / "bin" / "sqlite-lance-dashboard"


@contextmanager
def started(command, **options):
    """Gives the process, with the `url` that it has announced."""
    options |= {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, **options) as server:
        try:
            assert select.select([server.stdout], [], [], 120)[0], "the server is silent"
            words, _, server.url = server.stdout.readline().rstrip("/\n").rpartition(" ")
            assert words == "The dashboard is at"
            yield server
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGTERM)
                try:
                    server.wait(60)
                except subprocess.TimeoutExpired:
                    os.killpg(server.pid, signal.SIGKILL)
                    raise


def serving(*arguments, cwd="/", **options):
    return started([COMMAND, "--port=0", *map(str, arguments)], cwd=cwd, **options)
