"""The shard ids that lancedb derives from a sharding value."""

import hashlib
import uuid


def lancedb_shard_id(name: bytes):
    digest = hashlib.sha1(b"LSMWRITE_SHARD01" + name).digest()
    return str(uuid.UUID(bytes=digest[:16], version=5))


def bucket_shard_id(bucket):
    return lancedb_shard_id(f"bucket-{bucket}".encode())
