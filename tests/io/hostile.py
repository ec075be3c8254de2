"""Small files that stand for far more than any machine holds."""

import gzip
import io
import tarfile
import zipfile

import onnx
from onnx import helper

import explorer
from tests.formats.tensorflow.writing import text_of
from tests.support.models import proto_from_text


def use(data):
    model = explorer.load(data)
    model.infer()
    model.run(dict.fromkeys(model.inputs, 1))


def onnx_calls(depth, each=1, last="Neg"):
    """Functions of which each calls the next `each` times."""
    header = '<domain: "f", opset_import: ["": 21, "f": 1]>'
    callees = [*(f"f.F{at}" for at in range(1, depth)), last]
    functions = [
        f"{header} F{at} (x) => (y0) {{ {' '.join(f'y{k} = {callee}(x)' for k in range(each))} }}"
        for at, callee in enumerate(callees)
    ]
    return proto_from_text("g (float[1] x) => (y) { y = f.F0(x) }\n" + "\n".join(functions), f=1).SerializeToString()


def tensorflow_calls(depth, each=1):
    def function(at):
        callee, output = ("Neg", "y") if at == depth - 1 else (f"F{at + 1}", "r")
        nodes = " ".join(f"node_def {{ name: 'n{k}' op: '{callee}' input: 't' }}" for k in range(each))
        signature = f"signature {{ name: 'F{at}' input_arg {{ name: 't' }} output_arg {{ name: 'r' }} }}"
        return f"function {{ {signature} {nodes} ret {{ key: 'r' value: 'n0:{output}:0' }} }}"

    main = text_of("x = Placeholder() f[1] \n y = F0(x)")
    return f"{main} library {{ {' '.join(map(function, range(depth)))} }}".encode()


def nested_frames(depth):
    lines = ["in0 = Placeholder() f[1]", f"out{depth} = Neg(in{depth})"]
    for at in range(depth):
        lines += [f"in{at + 1} = Enter(in{at}) frame_name=frame{at}", f"out{at} = Exit(out{at + 1})"]
    return text_of("\n".join(lines)).encode()


def nested_ir(depth):
    """TensorIterators that each run their body once."""

    def graph(kind, inside):
        port = '<port id="{}" precision="FP32"><dim>1</dim></port>'.format
        return (
            f'<layers><layer id="0" name="x" type="Parameter"><data shape="1" element_type="f32"/><output>{port(0)}</output></layer>'
            f'<layer id="1" name="y" type="{kind}"><input>{port(0)}</input><output>{port(1)}</output>{inside}</layer>'
            f'<layer id="2" type="Result"><input>{port(0)}</input></layer></layers><edges>'
            '<edge from-layer="0" from-port="0" to-layer="1" to-port="0"/><edge from-layer="1" from-port="1" to-layer="2" to-port="0"/></edges>'
        )

    ports = '<port_map><input external_port_id="0" internal_layer_id="0"/><output external_port_id="1" internal_layer_id="2"/></port_map>'
    opening, closing = graph("TensorIterator", f"{ports}<body>@</body>").split("@")
    return f'<net version="11">{opening * depth}{graph("Negative", "")}{closing * depth}</net>'.encode()


def nested_onnx(depth):
    model = onnx.ModelProto(ir_version=10, opset_import=[helper.make_opsetid("", 21)])
    graph = model.graph
    for _ in range(depth):
        graph = graph.node.add(op_type="If").attribute.add(name="then_branch", type="GRAPH").g
    return model.SerializeToString()


def _endless_gzip():
    """The start of a model, and 16 GiB of zeros."""
    return gzip.compress(b"\x08\x0a\x3a\xff\xff\xff\xff\x07") + gzip.compress(bytes(2**22)) * 2**12


def _tar_that_claims(size, kind):
    entry = tarfile.TarInfo("model.onnx")
    entry.size, entry.type = size, kind
    return gzip.compress(entry.tobuf(tarfile.GNU_FORMAT) + bytes(2**20))


def _zip_that_claims(size):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("model.onnx", b"")
        archive.filelist[0].file_size = size
    return stream.getvalue()


def _sparse():
    proto = proto_from_text("g () => (y) { y = Neg(w) }")
    parts = (
        helper.make_tensor("w", onnx.TensorProto.FLOAT, [1], [1]),
        helper.make_tensor("", onnx.TensorProto.INT64, [1], [0]),
    )
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2**20, 2**20]))
    return proto.SerializeToString()


def _text(body):
    return lambda: proto_from_text(
        f"g () => (y) <int64[2] row = {{1, 1000000}}, int64[2] column = {{1000000, 1}}, int64[2] square = {{1000000, 1000000}}> {{ {body} }}"
    ).SerializeToString()


_CONSTANT = "node { name: 'c' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_FLOAT float_val: [1, 2] tensor_shape { dim { size: 1000000000000 } } } } } }"
_ROW_AND_COLUMN = "a = ConstantOfShape(column) b = ConstantOfShape(row)"

MODELS = {
    "ONNX graphs 1,000 deep": (lambda: nested_onnx(1000), "nests deeper than protobuf can read"),
    "IR bodies 300 deep": (lambda: nested_ir(300), "limits.nesting"),
    "TensorFlow frames 100 deep": (lambda: nested_frames(100), "limits.nesting"),
    "text 100,000 deep": (lambda: b"graph { " + b"node { attribute { g { " * 33_333, "nests deeper"),
    "a function that calls itself": (lambda: onnx_calls(3, last="f.F0"), "calls itself"),
    "calls 500 deep": (lambda: onnx_calls(500), "limits.call_depth"),
    "ONNX functions that unfold to 10^30 nodes": (lambda: onnx_calls(30, 10), "limits.nodes"),
    "TensorFlow functions that unfold to 10^30 nodes": (lambda: tensorflow_calls(30, 10), "limits.nodes"),
    "a gzip of 16 GiB": (_endless_gzip, "limits.unpacked_bytes|over 2 GiB"),
    "a tar of 1 TiB": (lambda: _tar_that_claims(2**40, tarfile.REGTYPE), "limits.unpacked_bytes"),
    "a tar with a name of 4 GiB": (lambda: _tar_that_claims(2**32, tarfile.GNUTYPE_LONGNAME), "a header takes"),
    "a zip of 1 TiB": (lambda: _zip_that_claims(2**40), "limits.unpacked_bytes"),
    "a sparse weight of 4 TiB": (_sparse, "limits.tensor_bytes"),
    "a repeated constant of 4 TB": (_CONSTANT.encode, "limits.tensor_bytes"),
    "a fill of 4 TB": (_text("y = ConstantOfShape(square)"), "limits.tensor_bytes"),
    "a broadcast of 4 TB": (_text(f"{_ROW_AND_COLUMN} y = Add(a, b)"), "limits.tensor_bytes"),
    "a matrix product of 4 TB": (_text(f"{_ROW_AND_COLUMN} y = MatMul(a, b)"), "limits.tensor_bytes"),
}
