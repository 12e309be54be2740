"""A loopback proxy before an emulator, which records requests, delays them and injects faults."""

import json
import socket
import socketserver
import struct
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote

from support.storage.server import free_port


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None  # the connection drops after this much of the body


def complaint(status, code, message="injected", **headers):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return Reply(status, body.encode(), {k.replace("_", "-"): v for k, v in headers.items()})


def json_reply(status=200, **members):
    return Reply(status, json.dumps(members).encode())


DROP = Reply(0)


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes
    link: "_Link"
    started: float
    ended: float = float("inf")

    @property
    def path(self):
        return unquote(self.target.partition("?")[0])

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))

    @property
    def key(self):
        """Ends in the name of the object, which Google's uploads have in their query."""
        return self.query.get("name", self.path)

    @property
    def uploads(self):
        return self.method == "PUT" or "uploadType" in self.query

    def forward(self):
        return self.link.forward(self)


def _read_head(stream):
    first = stream.readline().decode().split(" ")
    lines = iter(lambda: stream.readline().decode().strip(), "")
    return first, {k.lower(): v.strip() for k, _, v in (line.partition(":") for line in lines)}


def _head(first, headers):
    return "\r\n".join([first, *(f"{k}: {v}" for k, v in headers.items()), "", ""]).encode()


def send(client, reply, method="PUT"):
    if method != "HEAD":
        reply.headers["content-length"] = len(reply.body)
    client.sendall(_head(f"HTTP/1.1 {reply.status} -", reply.headers) + reply.body[: reply.cut_at])


def _read_body(stream, headers):
    if headers.pop("transfer-encoding", None) != "chunked":
        return stream.read(int(headers.get("content-length", 0)))
    chunks = []
    while not chunks or chunks[-1]:
        chunks.append(stream.read(int(stream.readline(), 16) + 2)[:-2])
    return b"".join(chunks)


class _Link(socketserver.BaseRequestHandler):
    upstream = None

    def forward(self, request):
        if not self.upstream:
            address = ("127.0.0.1", self.server.upstream_port)
            with socket.create_connection(address) as connection:
                self.upstream = connection.makefile("rwb")
        first = f"{request.method} {request.target} HTTP/1.1"
        self.upstream.write(_head(first, request.headers) + request.body)
        self.upstream.flush()
        (_, status, *_), headers = _read_head(self.upstream)
        body = b"" if request.method == "HEAD" else _read_body(self.upstream, headers)
        # MinIO hangs up without a word after it refuses an upload.
        if headers.pop("connection", None) == "close" or int(status) >= 400:
            self.finish()
        return Reply(int(status), body, headers)

    def serve_one(self, client, stream):
        first, headers = _read_head(stream)
        if len(first) != 3:
            return False
        headers.pop("expect", None)
        if self.server.hangs_up_early(client, first[0], first[1]):
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return False
        body = _read_body(stream, headers)
        request = Request(first[0], first[1], headers, body, self, time.monotonic())
        self.server.requests.append(request)
        time.sleep(self.server.latency)
        reply = self.server.rule(request) or request.forward()
        request.ended = time.monotonic()
        if reply is DROP:
            return False
        send(client, reply, request.method)
        return reply.cut_at is None

    def handle(self):
        client = self.request
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError, ValueError):  # either side hung up
            if self.server.tls:
                client = self.server.tls.wrap_socket(client, server_side=True)
            self.server.clients.append(client)
            with closing(client), client.makefile("rb") as stream:
                while self.serve_one(client, stream):
                    pass

    def finish(self):
        if self.upstream:
            with suppress(OSError):
                self.upstream.close()
        self.upstream = None


class Proxy(socketserver.ThreadingTCPServer):
    """`rule` sees each request. It returns a Reply or DROP, or None to let the request through."""

    daemon_threads, request_queue_size = True, 256
    used_ports = set()

    def __init__(self, upstream, latency=0.0, tls=None, port=None):
        # The library remembers what it learns about an endpoint, so no two proxies share one.
        port = port or next(port for port in iter(free_port, None) if port not in self.used_ports)
        self.used_ports.add(port)
        super().__init__(("127.0.0.1", port), _Link)
        self.upstream_port, self.latency, self.tls = upstream.port, latency, tls
        self.port = self.server_address[1]
        self.endpoint = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.rule = lambda request: None
        # Sees a request before its body is read. True resets the connection.
        self.hangs_up_early = lambda client, method, target: False
        self.requests, self.clients = [], []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
        for client in self.clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def inject(self, *faults, when=lambda request: True):
        """Each fault, a Reply or a rule, meets one of the next requests that match."""
        waiting = list(faults)

        def rule(request):
            fault = waiting.pop(0) if waiting and when(request) else None
            return fault(request) if callable(fault) else fault

        self.rule = rule
        return waiting

    def stall(self, _request):
        self.closing.wait()
        return DROP


def limit_attempts(env, count):
    env["OBJECT_STORE_CLIENT_MAX_RETRIES"] = str(count - 1)


def lose_reply(request):
    request.forward()
    return DROP


def data_bytes_fetched(requests):
    fetched = 0
    for request in requests:
        if "/data/" in request.path:
            first, last = request.headers["range"].removeprefix("bytes=").split("-")
            fetched += int(last) - int(first or 0)
    return fetched


def in_sequence(requests):
    """The length of the longest chain of requests in which each starts after the last ended."""
    length, reached = 0, 0.0
    for request in sorted(requests, key=lambda request: request.ended):
        if request.started >= reached:
            length, reached = length + 1, request.ended
    return length
