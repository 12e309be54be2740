"""Our Arrow reader and writer, called through tests/probe/arrow_probe.c."""

import ctypes

import pyarrow as pa

from support.arrow_data import FIELD_ID, SCALAR_TYPES, is_list, lance_children
from support.probe import probe


class Refused(Exception):
    pass


class _Field(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char_p),
        ("logical_type", ctypes.c_char_p),
        ("id", ctypes.c_int32),
        ("parent_id", ctypes.c_int32),
        ("nullable", ctypes.c_bool),
    ]


_Sink = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)


def _logical_type(type):
    if pa.types.is_fixed_size_list(type):
        return f"fixed_size_list:{SCALAR_TYPES[type.value_type]}:{type.list_size}"
    if is_list(type):
        return "list" if pa.types.is_list(type) else "large_list"
    return "struct" if pa.types.is_struct(type) else SCALAR_TYPES[type]


def _flatten(fields, parent=-1):
    for field in fields:
        id = int(field.metadata[FIELD_ID])
        logical_type = _logical_type(field.type).encode()
        yield _Field(field.name.encode(), logical_type, id, parent, field.nullable)
        yield from _flatten(lance_children(field.type), id)


def _field_array(schema):
    fields = list(_flatten(schema))
    return (_Field * len(fields))(*fields)


def _call(function, fields, data, option):
    function.restype = ctypes.c_bool
    outputs, message = [], ctypes.create_string_buffer(1024)
    sink = _Sink(lambda start, size: outputs.append(ctypes.string_at(start, size)))
    count, size = ctypes.c_size_t(len(fields)), ctypes.c_size_t(len(data))
    if not function(fields, count, data, size, option, sink, message):
        raise Refused(message.value.decode())
    return outputs


def recoder(schema, raw=False):
    """A function that decodes bytes under this schema, which has ids, and encodes them again.

    It returns the batches as pyarrow reads them from our writer's output, or with `raw` that
    output: a WAL entry for each batch.
    """
    fields = _field_array(schema)

    def recode(data, file=False):
        streams = _call(probe().probe_arrow_recode, fields, data, ctypes.c_bool(file))
        return (
            streams
            if raw
            else [batch for stream in streams for batch in pa.ipc.open_stream(stream)]
        )

    return recode


def to_data_file(schema, stream, minor_version):
    """The bytes of the data file that we write for an Arrow stream of this schema."""
    [content] = _call(probe().probe_arrow_to_data_file, _field_array(schema), stream, minor_version)
    return content
