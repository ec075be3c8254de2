"""Small graphs in TensorFlow's text form, written a line for each node."""

import re

import numpy as np

import explorer

_LINE = re.compile(r"(\S+) = (\w+)\(([^)]*)\)(.*)")
_TYPES = {"f": "DT_FLOAT", "i": "DT_INT32", "b": "DT_BOOL"}


def _shape(sizes):
    return " ".join(f"dim {{ size: {size} }}" for size in sizes)


def _attribute(text):
    """`f[-1,3]` is a type and a shape, `2.5` or `[1,2]` a tensor, and `key=value` any other attribute."""
    key, _, value = text.rpartition("=")
    if key:
        kind = (
            "b"
            if value in ("true", "false")
            else "type"
            if value.startswith("DT_")
            else "i"
            if value.isdigit()
            else "s"
        )
        return {key: f"{kind}: {value!r}" if kind == "s" else f"{kind}: {value}"}
    sizes = re.findall(r"-?[\d.]+", text)
    if text[0] in _TYPES:
        shape = _shape(sizes) if "[" in text else "unknown_rank: true"
        return {"dtype": f"type: {_TYPES[text[0]]}", "shape": f"shape {{ {shape} }}"}
    dtype, field = (_TYPES["f"], "float_val") if "." in text else (_TYPES["i"], "int_val")
    shape = _shape([len(sizes)] if "[" in text else [])
    return {"value": f"tensor {{ dtype: {dtype} tensor_shape {{ {shape} }} {field}: [{', '.join(sizes)}] }}"}


def text_of(lines):
    nodes = []
    for name, op_type, inputs, rest in _LINE.findall(lines):
        inputs = inputs.replace(",", " ").split()
        attributes = {"N": f"i: {sum(each[0] != '^' for each in inputs) - (op_type == 'ConcatV2')}"}
        attributes = attributes if op_type in ("Merge", "ConcatV2") else {}
        for each in rest.split():
            attributes |= _attribute(each)
        fields = [f"name: {name!r} op: {op_type!r}", *(f"input: {each!r}" for each in inputs)]
        fields += [f"attr {{ key: {key!r} value {{ {value} }} }}" for key, value in attributes.items()]
        nodes.append(f"node {{ {' '.join(fields)} }}")
    return "\n".join(nodes)


def graph(lines, library=""):
    return explorer.load(f"{text_of(lines)}\n{library}".encode())


def loop(step, start="x", more=""):
    """`n` trips, which take `y` to what the node `step` makes of it. The result is `out`."""
    return f"""
        n = Placeholder() i[]
        zero = Const() 0
        enter_i = Enter(zero) frame_name=loop
        enter_y = Enter({start}) frame_name=loop
        limit = Enter(n) frame_name=loop is_constant=true
        merge_i = Merge(enter_i, next_i)
        merge_y = Merge(enter_y, next_y)
        less = Less(merge_i, limit)
        cond = LoopCond(less)
        switch_i = Switch(merge_i, cond)
        switch_y = Switch(merge_y, cond)
        i = Identity(switch_i:1)
        y = Identity(switch_y:1)
        one = Const(^i) 1
        plus = AddV2(i, one)
        {more}
        step = {step}
        next_i = NextIteration(plus)
        next_y = NextIteration(step)
        out = Exit(switch_y)
    """


def floats(*numbers):
    return np.array(numbers, np.float32)
