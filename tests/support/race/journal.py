"""What each process of a race did and saw. A kill can cut a line, which is then left out."""

import json
import os
import time
from contextlib import contextmanager

PRESENT = "present"  # seen to exist, with any value


class Journal:
    def __init__(self, path):
        self.file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def note(self, event, **facts):
        line = json.dumps({"event": event, "at": time.monotonic_ns(), **facts})
        os.write(self.file, f"\n{line}\n".encode())

    @contextmanager
    def writing(self, changes):
        """A value of None deletes its key. Until it is acknowledged, the write is in doubt."""
        self.note("write", changes=list(changes.items()))
        yield
        self.note("acknowledged")

    @contextmanager
    def reading(self, keys=None):
        """Yields a list for the (key, value) pairs that were found among `keys`, or among all."""
        start, found = time.monotonic_ns(), []
        yield found
        self.note("read", start=start, keys=keys, found=found)


def read_journals(directory):
    """Each role's events, in order."""
    return {
        path.stem: [json.loads(line) for line in path.read_text().split("\n") if line.endswith("}")]
        for path in sorted(directory.glob("*.journal"))
    }
