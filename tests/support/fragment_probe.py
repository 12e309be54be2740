"""Reads fragments through tests/probe/fragment_probe.c, by offset and as from an object store."""

import ctypes
import json
import struct
from collections import namedtuple

from support.probe import probe

Result = namedtuple("Result", "addresses rows round_trips bytes_read largest_batch")
_Sink = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)


class Refused(Exception):
    pass


class _Choice(ctypes.Structure):
    _fields_ = [("ranges", ctypes.POINTER(ctypes.c_uint64)), ("count", ctypes.c_size_t)]


class _Reading(ctypes.Structure):
    _fields_ = [
        ("uri", ctypes.c_char_p),
        ("column", ctypes.c_char_p),
        ("choices", ctypes.POINTER(_Choice)),
        ("choice_count", ctypes.c_size_t),
        ("slow", ctypes.c_bool),
        *((name, ctypes.c_size_t) for name in Result._fields[2:]),
    ]


def _choice(ranges):
    if ranges is None:
        return _Choice()
    numbers = [number for part in ranges for number in (part.start, len(part))]
    return _Choice((ctypes.c_uint64 * (len(numbers) + 1))(*numbers), len(ranges))


def _value(tagged):
    if "blob" in tagged:
        return bytes.fromhex(tagged["blob"])
    return struct.unpack("<d", struct.pack("<q", tagged["real"]))[0]


def read_fragments(uri, choices=(None,), column=None, slow=False):
    """Each choice is a list of ranges of offsets, which is read from every fragment."""
    batches = []
    sink = _Sink(lambda data, size: batches.append(ctypes.string_at(data, size)))
    chosen = [_choice(ranges) for ranges in choices]
    reading = _Reading(
        str(uri).encode(),
        column and column.encode(),
        (_Choice * len(chosen))(*chosen),
        len(chosen),
        slow,
    )
    message = ctypes.create_string_buffer(1024)
    read = probe().probe_fragment_rows
    read.restype = ctypes.c_bool
    if not read(ctypes.byref(reading), sink, message):
        raise Refused(message.value.decode(errors="replace"))
    rows = [row for batch in batches for row in json.loads(batch, object_hook=_value)]
    counts = (getattr(reading, name) for name in Result._fields[2:])
    return Result([row[0] for row in rows], [row[1:] for row in rows], *counts)
