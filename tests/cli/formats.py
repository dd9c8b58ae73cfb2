"""Just enough of the ONNX, safetensors and .npy formats to make tiny files, with the standard library."""

import ast
import json
import struct

F32, I64, BF16 = 1, 7, 16


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """One field of a Protobuf message: an integer, a string, or the bytes of another message."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def repeated(number, values):
    return b"".join(field(number, value) for value in values)


def port(name, shape, dtype=F32):
    """A ValueInfoProto. A string in the shape names a dynamic axis."""
    axes = repeated(1, [field(2 if isinstance(axis, str) else 1, axis) for axis in shape])
    return field(1, name) + field(2, field(1, field(1, dtype) + field(2, axes)))


def node(op, inputs, output):
    return repeated(1, inputs) + field(2, output) + field(3, output) + field(4, op)


def initializer(name, values):
    return field(1, len(values)) + field(2, F32) + field(8, name) + field(9, struct.pack(f"<{len(values)}f", *values))


def model(nodes, inputs, outputs, initializers=()):
    graph = repeated(1, nodes) + field(2, "graph") + repeated(5, initializers)
    graph += repeated(11, inputs) + repeated(12, outputs)
    return field(1, 8) + field(7, graph) + field(8, field(2, 17))


def safetensors(name, values):
    """A file of one vector of f32."""
    header = json.dumps({name: {"dtype": "F32", "shape": [len(values)], "data_offsets": [0, 4 * len(values)]}}).encode()
    return struct.pack("<Q", len(header)) + header + struct.pack(f"<{len(values)}f", *values)


CODES = {"<f4": "f", "<i8": "q"}


def npy(values, shape, descr="<f4"):
    header = repr({"descr": descr, "fortran_order": False, "shape": tuple(shape)}).encode().ljust(117) + b"\n"
    data = struct.pack(f"<{len(values)}{CODES[descr]}", *values)
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data


def read_npy(path):
    """The elements, in a flat list."""
    data = path.read_bytes()
    start = 10 + int.from_bytes(data[8:10], "little")
    code = CODES[ast.literal_eval(data[10:start].decode())["descr"]]
    return [value for (value,) in struct.iter_unpack("<" + code, data[start:])]
