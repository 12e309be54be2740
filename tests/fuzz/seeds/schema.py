TYPES = [
    "int64",
    "large_string",
    "timestamp:us:+05:30",
    "decimal:128:10:2",
    "decimal:256:76:-2",
    "fixed_size_binary:16",
    "fixed_size_list:float:768",
    "dict:string:int8:false",
]
TOP = b"\xff" * 9 + b"\1"
KEY = b"\x60\1\x68\1"


def sized(data):
    return bytes([len(data)]) + data


def field(id, parent, type, more=b""):
    name = b"\x12" + sized(b"f%d" % id)
    return sized(name + bytes([0x18, id, 0x20]) + parent + b"\x2a" + sized(type.encode()) + more)


def metadata(key, value):
    return b"\x52" + sized(b"\x0a" + sized(key) + b"\x12" + sized(value))


def seeds():
    for type in TYPES:
        yield field(0, TOP, type, KEY) + field(1, TOP, type, b"\x60\1")
        nested = field(0, TOP, "list.struct") + field(1, b"\0", "struct")
        yield nested + field(2, b"\1", type) + field(5, b"\1", "bool")
    for key in (b"lance-encoding:blob", b"lance-encoding:packed", b"ARROW:extension:name"):
        yield field(0, TOP, "struct", metadata(key, b"lance.blob.v2")) + field(1, b"\0", "int8")
