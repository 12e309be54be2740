"""A model of what a directory would hold after a power cut: only what was synced."""

import os
import stat
from pathlib import Path


def _entries(directory):
    return {entry.name: (entry.inode(), entry.is_dir()) for entry in os.scandir(directory)}


class Disk:
    """Whatever is below `root` now counts as synced. Give `observe` to probe.disk_calls."""

    def __init__(self, root):
        self.root = root
        self.names, self.contents = {}, {}
        for path in [root, *root.rglob("*")]:
            self._sync(path)

    def _sync(self, path):
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            self.names[status.st_ino] = _entries(path)
        else:
            self.contents[status.st_ino] = path.read_bytes()

    def observe(self, call, descriptor):
        if call == "fsync":
            self._sync(Path(f"/dev/fd/{descriptor}"))
        elif call == "write":  # the inode may have belonged to another file
            self.contents.pop(os.fstat(descriptor).st_ino, None)

    def image(self, keep_names):
        """Path to bytes. A file system may keep unsynced names, but then with empty files."""
        files = {}

        def walk(inode, path):
            entries = _entries(self.root / path) if keep_names else self.names.get(inode, {})
            for name, (child, is_directory) in entries.items():
                if is_directory:
                    walk(child, path / name)
                else:
                    files[path / name] = self.contents.get(child, b"")

        walk(self.root.stat().st_ino, Path())
        return files


def restore(image, root):
    for path, content in image.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)
    return root
