"""write_seeds.py SCRIPT DIRECTORY: saves each input that the script's seeds() yields."""

import hashlib
import runpy
import sys
from pathlib import Path

script, directory = sys.argv[1], Path(sys.argv[2])
directory.mkdir(parents=True, exist_ok=True)
for seed in runpy.run_path(script)["seeds"]():
    (directory / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
