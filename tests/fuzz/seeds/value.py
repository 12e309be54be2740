import struct

INTEGER, REAL, TEXT, BLOB = b"\1", b"\2", b"\3", b"\4"

SAMPLES = {
    "null": "null",
    "bool": "true",
    "int8": "-128",
    "int64": "+1.5e3",
    "uint64": "18446744073709551615",
    "halffloat": "2049.0000001",
    "float": "0.10000000149011612",
    "double": "-Infinity",
    "decimal:128:38:9": "-1234567.89",
    "decimal:256:76:-2": "1e70",
    "string": '"a\\n\\ud83d\\ude00é"',
    "large_binary": '"00ff"',
    "fixed_size_binary:2": '"abcd"',
    "date32:day": '"2024-02-29"',
    "date64:ms": '"-0001/1/1"',
    "time32:ms": '"23:59:59.999"',
    "time64:ns": '"7:05"',
    "duration:us": "5",
    "timestamp:s:-": '"+12026-03-04 10:15"',
    "timestamp:ns:Asia/Tokyo": '"2026-03-04T10:15:00.123456789+05:30"',
    "json": '{"b":[1,-300,2.5e9,NaN,{}],"a":{"":null,"é":"\\u0000"},"c":true}',
    "dict:string:int8:false": '"word"',
    "fixed_size_list:lance.bfloat16:2": "[1.5,3e38]",
    "fixed_size_list:float:2": "[1.5,null]",
    "fixed_size_list:halffloat:4": '[1,NaN,"inf",6e-8]',
}


def seed(outline, kind, value):
    return outline.encode() + b"\0" + kind + value


def seeds():
    pairs = "x map\n !entries struct\n  !key string\n  value json"
    yield seed(pairs, TEXT, b'[["k",[1]],["l",null]]')
    yield seed(pairs, TEXT, b'{"k":{"a":1},"l":null}')
    for type, json in SAMPLES.items():
        yield seed(f"x {type}", TEXT, json.strip('"').encode())
        yield seed(f"x {type}", INTEGER, struct.pack("<q", 86400000))
        yield seed(f"x {type}", REAL, struct.pack("<d", 12.25))
        yield seed(f"x {type}", BLOB, struct.pack("<2f", 1, 0.1))
        yield seed(f"x list\n item {type}", TEXT, f"[{json}, null]".encode())
        outline = f"x list\n item struct\n  a {type}\n  !b list\n   item int8"
        yield seed(outline, TEXT, f'[{{"b":[1],"a":{json}}},{{"b":[]}},null]'.encode())
