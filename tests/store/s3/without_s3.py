"""without_s3.py LIBRARY: checks a library that was made with S3=0."""

import sys
from pathlib import Path

from support.extension import FIXTURES, connect, scalar
from support.writing import refused

library = Path(sys.argv[1])
assert b"libcurl" not in library.read_bytes()
db = connect(library=library)
assert scalar(db, "SELECT count(*) FROM lance_sstables(?)", FIXTURES / "events.lance") > 0
with refused("s3://bucket/t.lance: this build has no S3 support"):
    scalar(db, "SELECT count(*) FROM lance_sstables('s3://bucket/t.lance')")
