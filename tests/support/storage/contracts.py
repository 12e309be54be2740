"""Rules for a proxy, by which an emulator keeps to what the real services say of themselves."""

import threading
import time
from pathlib import PurePosixPath
from xml.etree import ElementTree

from support.storage.proxy import complaint
from support.storage.server import BUCKET


class OneWriteASecond:
    """To one name, as on Google and R2. An upload whose condition fails counts as a write."""

    def __init__(self):
        self.free_at, self.turned_away, self.lock = {}, [], threading.Lock()

    def __call__(self, request):
        if not request.uploads:
            return None
        with self.lock:
            if time.monotonic() < self.free_at.get(request.key, 0):
                self.turned_away.append(request.key)
                return complaint(429, "TooManyRequests")
            self.free_at[request.key] = time.monotonic() + 1
        return None


class HierarchicalNamespace:
    """Before Azurite: an upload makes the directories above it, and they stay until deleted."""

    def __init__(self):
        self.directories, self.files, self.lock = set(), set(), threading.Lock()

    def __call__(self, request):
        with self.lock:
            if request.query.get("comp") == "list":
                return self._list(request)
            name = request.path.partition(f"/{BUCKET}/")[2]
            if name in self.directories:
                return self._answer_for_directory(request, name)
            reply = request.forward()
            if request.uploads and reply.status == 201:
                self.files.add(name)
                self.directories.update(map(str, PurePosixPath(name).parents[:-1]))
            elif request.method == "DELETE":
                self.files.discard(name)
            return reply

    def _answer_for_directory(self, request, name):
        if request.method == "HEAD":
            return complaint(200, "", x_ms_resource_type="directory")
        assert request.method == "DELETE"
        if any(other.startswith(f"{name}/") for other in self.files | self.directories):
            return complaint(409, "DirectoryIsNotEmpty")
        self.directories.remove(name)
        return complaint(202, "")

    def _list(self, request):
        reply, prefix = request.forward(), request.query.get("prefix", "")
        page = ElementTree.fromstring(reply.body)
        entries = page.find("Blobs")
        listed = {name.text for name in entries.iter("Name")}
        for name in sorted(name for name in self.directories if name.startswith(prefix)):
            if "delimiter" not in request.query:
                kind = "<Properties><ResourceType>directory</ResourceType></Properties>"
                entries.append(ElementTree.XML(f"<Blob><Name>{name}</Name>{kind}</Blob>"))
            elif "/" not in name.removeprefix(prefix) and f"{name}/" not in listed:
                entries.append(ElementTree.XML(f"<BlobPrefix><Name>{name}/</Name></BlobPrefix>"))
        reply.body = ElementTree.tostring(page)
        return reply
