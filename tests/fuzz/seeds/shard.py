from support.extension import FIXTURES

DETAILS_TYPE = b"/lance.table.MemWalIndexDetails\x12"


def details_in(manifest):
    _, found, rest = manifest.partition(DETAILS_TYPE)
    if found and rest[0] < 0x80:
        yield rest[1 : 1 + rest[0]]
    elif found:
        yield rest[2 : 2 + rest[0] - 0x80 + (rest[1] << 7)]


def seeds():
    for pattern in ["*/*_mem_wal", "*/*_mem_wal/*", "*/*_mem_wal/*/*", "*/*_mem_wal/*/*/1*"]:
        yield from (path.name.encode() for path in FIXTURES.glob(pattern))
    for path in FIXTURES.glob("*/*_mem_wal/*/manifest/*.binpb"):
        yield path.read_bytes()
    for path in FIXTURES.glob("*/_versions/*.manifest"):
        yield from details_in(path.read_bytes())
