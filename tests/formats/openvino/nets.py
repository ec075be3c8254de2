"""Writes small IR files by hand, so that tests need no OpenVINO."""

from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

import explorer


class Tensor(NamedTuple):
    layer: int
    port: int
    dims: tuple = ()


def element_type(dtype):
    dtype = np.dtype(dtype)
    return "boolean" if dtype.kind == "b" else f"{dtype.kind}{dtype.itemsize * 8}"


def _texts(attributes):
    def text(value):
        if isinstance(value, list | tuple):
            return ",".join(map(str, value))
        return str(value).lower() if isinstance(value, bool) else str(value)

    return {name: text(value) for name, value in attributes.items()}


class Net:
    def __init__(self, blob=None):
        self.blob = bytearray(8) if blob is None else blob  # OpenVINO refuses an empty .bin
        self.layers, self.edges = Element("layers"), Element("edges")

    def body(self):
        return Net(self.blob)

    def layer(self, kind, *inputs, name=None, outputs=1, **data):
        """`kind` is like "Add-1". An input that is not a Tensor becomes a constant. Outputs are named as the layer."""
        inputs = [each if isinstance(each, Tensor) else self.const(each) for each in inputs]
        (op_type, opset), id = kind.split("-"), len(self.layers)
        name = name or f"{op_type}_{id}"
        layer = SubElement(self.layers, "layer", _texts({"id": id, "name": name, "type": op_type}))
        layer.set("version", f"opset{opset}")
        SubElement(layer, "data", _texts(data))
        ports = SubElement(layer, "input")
        for at, source in enumerate(inputs):
            port = SubElement(ports, "port", id=str(at))
            for size in source.dims:
                SubElement(port, "dim").text = str(size if isinstance(size, int) else -1)
            ends = {"from-layer": source.layer, "from-port": source.port, "to-layer": id, "to-port": at}
            SubElement(self.edges, "edge", _texts(ends))
        ports, results = SubElement(layer, "output"), [Tensor(id, len(inputs) + at) for at in range(outputs)]
        for at, result in enumerate(results):
            names = name if outputs == 1 else f"{name}{at}"
            SubElement(ports, "port", id=str(result.port), precision="UNSPECIFIED", names=names)
        return results[0] if outputs == 1 else results

    def parameter(self, name, dtype="f32", shape=()):
        return self.layer("Parameter-1", name=name, element_type=dtype, shape=shape)._replace(dims=tuple(shape))

    def const(self, value, name=None):
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        array = array.astype(np.int64) if isinstance(value, list) and not value else array
        return self.stored(array.tobytes(), element_type(array.dtype), array.shape, name)

    def stored(self, data, dtype, shape, name=None):
        place = {"offset": len(self.blob), "size": len(data)}
        self.blob += data
        return self.layer("Const-1", name=name, element_type=dtype, shape=shape, **place)._replace(dims=tuple(shape))

    def result(self, source):
        """Gives the Result's id."""
        self.layer("Result-1", source, outputs=0)
        return len(self.layers) - 1

    def _attach(self, body, inputs, outputs, first_input, first_output, tags):
        layer = self.layers[-1]
        SubElement(layer, tags[0]).extend([body.layers, body.edges])
        entries = SubElement(layer, tags[1])
        for port, (parameter, *extra) in enumerate(inputs, first_input):
            if parameter is not None:
                ids = {"external_port_id": port, "internal_layer_id": parameter.layer}
                SubElement(entries, "input", _texts({**ids, **dict(*extra)}))
        for port, output in enumerate(outputs, first_output):
            result, extra = output if isinstance(output, tuple) else (output, {})
            SubElement(entries, "output", _texts({"external_port_id": port, "internal_layer_id": result, **extra}))
        return entries

    def loop(self, body, inputs, outputs, back=(), limits=(), again=None, counter=None, name="loop"):
        """A Loop if there are `limits` (trip count, condition), or else a TensorIterator. Gives a list of outputs.

        `inputs` are (outer, Parameter) or (outer, Parameter, slicing); `outputs` are Result or (Result, slicing);
        `back` are (Result, Parameter).
        """
        outer, kind = [*limits, *(each[0] for each in inputs)], "Loop-5" if limits else "TensorIterator-1"
        results = self.layer(kind, *outer, name=name, outputs=len(outputs))
        inner = [each[1:] for each in inputs]
        entries = self._attach(body, inner, outputs, len(limits), len(outer), ("body", "port_map"))
        special = {"input": ("current_iteration", counter and counter.layer), "output": ("execution_condition", again)}
        for tag, (purpose, id) in special.items():
            if id is not None:
                SubElement(entries, tag, external_port_id="-1", internal_layer_id=str(id), purpose=purpose)
        edges = SubElement(self.layers[-1], "back_edges")
        for result, parameter in back:
            SubElement(edges, "edge", _texts({"from-layer": result, "to-layer": parameter.layer}))
        return [results] if len(outputs) == 1 else results

    def branch(self, condition, operands, then, otherwise, by_position=False):
        """Each branch is (body, a Parameter or None for each operand, Results)."""
        results = self.layer("If-8", condition, *operands, name="if", outputs=len(then[2]))
        for role, (body, parameters, outputs) in (("then", then), ("else", otherwise)):
            first, tags = 0 if by_position else 1 + len(operands), (f"{role}_body", f"{role}_port_map")
            self._attach(body, [(parameter,) for parameter in parameters], outputs, 1, first, tags)
        return results

    def xml(self, version=11):
        net = Element("net", name="net", version=str(version))
        net.extend([self.layers, self.edges])
        return tostring(net, encoding="unicode")

    def save(self, folder, *outputs):
        for output in outputs:
            self.result(output)
        path = folder / "model.xml"
        path.write_text(self.xml())
        path.with_suffix(".bin").write_bytes(self.blob)
        return path

    def load(self, folder, *outputs):
        return explorer.load(self.save(folder, *outputs))


def along(axis, start=0, end=-1, stride=1, size=None):
    return {"axis": axis, "start": start, "end": end, "stride": stride, "part_size": size or abs(stride)}


def numbers(*shape, phase=0.0):
    """Irregular float32 numbers within ±2, the same in every version of NumPy."""
    count = int(np.prod(shape))
    return np.round(2 * np.sin(np.arange(1, count + 1) ** 1.5 + phase), 3).astype(np.float32).reshape(shape)


def running_total(kind, version, folder):
    """A loop whose body adds each element of `x` to a variable that starts at 100."""
    net = Net()
    body = net.body()
    part, declared = body.parameter("part", shape=[1]), {"variable_type": "f32", "variable_shape": [1]}
    before = body.layer(f"ReadValue-{version}", np.float32([100]), variable_id="total", **declared)
    total = body.layer("Add-1", before, part)
    body.layer(f"Assign-{version}", total, variable_id="total")
    limits = {"limits": (3, True), "again": body.result(body.const(True))} if kind == "Loop" else {}
    inputs, outputs = [(net.parameter("x", shape=[3]), part, along(0))], [(body.result(total), along(0))]
    return net.save(folder, *net.loop(body, inputs, outputs, **limits))
