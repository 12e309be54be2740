URIS = ["a/b.lance/", "file:///a%20b", "file://localhost/a", "s3://bucket/a.lance", "gs://a", "/"]
VERSIONS = ["7", "latest", "tag:v1.0", "branch:fix/x", "branch:main:12", "branch:" + "x" * 1024]


def seeds():
    for uri, at in zip(URIS, VERSIONS, strict=True):
        yield uri.encode()
        yield at.encode()
        yield f"'{uri}'\n\"{at}\"\non_error = skip\nmax_memtable_rows=10".encode()
    yield b"'it''s'\nNULL"
    yield b"x" * 4090
