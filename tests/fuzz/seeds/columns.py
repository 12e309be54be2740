from support.manifests import encode

LISTS = [
    "id INTEGER PRIMARY KEY, body TEXT NOT NULL, vec FLOAT[3], tags VARCHAR(9)[][]",
    '"a ""b" DECIMAL(10, 2) /* c */, [d] timestamp:ms:+05:30, `e` uint8, PRIMARY KEY (e) -- f',
    "a fixed_size_list:float:4, b fixed_size_binary:16, c decimal:256:40:-2, d DOUBLE PRECISION",
]
ARRAY = [(1, [(1, 5), (2, bytes(range(8)))])]
SEGMENTS = [
    [(1, [(1, 3), (2, 200)])],
    [(2, [(1, 3), (2, 2000), (3, ARRAY)])],
    [(3, [(1, 3), (2, 19), (3, b"\x55\xf0")])],
    [(4, ARRAY)],
    [(5, [(3, [(2, bytes(16))])])],
]


def seeds():
    yield from map(str.encode, LISTS)
    yield encode([(1, segment) for segment in SEGMENTS[::-1]])
    yield encode([(1, [(1, segment), (2, 7)]) for segment in SEGMENTS[::-1]])
