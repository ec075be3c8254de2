"""A package that adds a format and an op. A toy file looks like this:

toy
input x
y = Neg x
z = Twice y
"""

import numpy as np

from explorer import ext


class Twice(ext.Op):
    """Puts a vector after itself."""

    def run(self, x):
        return np.concatenate([x, x])

    async def infer(self, s, x):
        (size,) = s.ranked(x, 1)
        s.shaped(s.output, [2 * size])


OPS = {"Twice": ext.OpSchema("T -> T", Twice())}
TABLE = ext.OpTable("toy", OPS, {"Neg": ext.OpSchema("T -> T", ext.Elementwise(np.negative, "Negates."))})


class Toy(ext.Format):
    name = "Toy"

    def sniff(self, head):
        return head.startswith(b"toy\n")

    def read(self, file):
        graph = ext.GraphDraft("main", inputs=[], outputs=[], nodes=[])
        for line in file.read().decode().splitlines()[1:]:
            match line.split():
                case ["input", name]:
                    graph.inputs.append(name)
                    graph.declared[name] = ext.ValueType(np.dtype("float32"), (ext.symbol("n"),))
                case [name, "=", op_type, *inputs]:
                    graph.nodes.append(TABLE.draft(name, ext.SourceNode({}, op_type, inputs, [name])))
                    graph.outputs = [name]
                case _:
                    raise ext.ModelError(f"{file} has the line {line!r}, which is neither an input nor a node.")
        return ext.build(graph, name=file.name or "toy", format=self.name)
