"""Paths that work alike on a disk and in a bucket."""

import shutil
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath


class ObjectPath(str):
    """A uri with enough of a Path's methods for the tests of local tables to run on it."""

    def __new__(cls, uri, server):
        path = super().__new__(cls, uri)
        path.server = server
        path.key = uri.partition("://")[2].partition("/")[2]
        last = PurePosixPath(uri)
        path.name, path.stem, path.suffix = last.name, last.stem, last.suffix
        return path

    def __reduce__(self):
        return ObjectPath, (str(self), self.server)

    def __truediv__(self, name):
        return ObjectPath(f"{self}/{name}", self.server)

    @property
    def parent(self):
        return ObjectPath(self.rpartition("/")[0], self.server)

    def with_name(self, name):
        return self.parent / name

    def relative_to(self, other):
        return PurePosixPath(self).relative_to(other)

    def read_bytes(self):
        return self.server.get(self.key)

    def read_text(self):
        return self.read_bytes().decode()

    def write_bytes(self, data):
        self.server.put(self.key, bytes(data))

    def write_text(self, text):
        self.write_bytes(text.encode())

    def unlink(self):
        self.server.delete(self.key)

    def mkdir(self, **_options):
        """A bucket has no directories."""

    def files(self):
        """The name of each object below it."""
        return [key[len(self.key) + 1 :] for key in self.server.keys(f"{self.key}/")]

    def _descendants(self):
        files = [PurePosixPath(name) for name in self.files()]
        return sorted({path for file in files for path in [file, *file.parents[:-1]]})

    def rglob(self, pattern):
        return [self / path for path in self._descendants() if path.match(pattern)]

    def glob(self, pattern):
        depth = pattern.count("/") + 1
        return [
            self / path
            for path in self._descendants()
            if len(path.parts) == depth and fnmatchcase(str(path), pattern)
        ]

    def iterdir(self):
        return self.glob("*")

    def is_file(self):
        return self.key in self.server.keys(self.key)

    def is_dir(self):
        return bool(self.files())

    def exists(self):
        return self.is_file() or self.is_dir()


def as_path(place):
    return place if isinstance(place, ObjectPath) else Path(place)


def file_names(place):
    """The names of the files below a place, relative to it and sorted."""
    if isinstance(place, ObjectPath):
        return sorted(place.files())
    return sorted(str(path.relative_to(place)) for path in place.rglob("*") if path.is_file())


def copy_tree(source, target):
    """Either may be in a bucket. Returns the target."""
    if not isinstance(source, ObjectPath) and not isinstance(target, ObjectPath):
        return Path(shutil.copytree(source, target))
    for name in file_names(source):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes((source / name).read_bytes())
    return target


def remove_tree(place):
    if not isinstance(place, ObjectPath):
        return shutil.rmtree(place)
    for name in place.files():
        (place / name).unlink()
