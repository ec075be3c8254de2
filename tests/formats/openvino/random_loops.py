"""Loops and TensorIterators made from a seed, within what both the specification and the runtime allow."""

import random

import numpy as np

from tests.formats.openvino.nets import Net, along, numbers


class _Maker:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.net, self.inputs = Net(), {}
        self.is_dynamic = self.flip()

    def flip(self, chance=0.5):
        return self.random.random() < chance

    def given(self, array, open_axes=()):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = array
        shape = ["?" if self.is_dynamic and axis in open_axes else size for axis, size in enumerate(array.shape)]
        return self.net.parameter(
            name, {"f": "f32", "b": "boolean"}.get(array.dtype.kind, f"i{array.itemsize * 8}"), shape
        )

    def tensor(self, shape, open_axes=()):
        return self.given(numbers(*shape, phase=len(self.inputs)), open_axes)

    def control(self, value, dtype):
        array = np.full(self.random.choice([(), (1,)]), value, dtype)
        return self.given(array) if self.flip() else self.net.const(array)

    def mix(self, body, state, shape, depth):
        """The next state: through a plain layer, a branch or an inner loop."""
        kind = self.random.choice(["plain", "plain", "branch", "loop"] if depth < 2 else ["plain"])
        if kind == "plain":
            return body.layer("Tanh-1", state)
        if kind == "branch":
            arms = []
            for op in ("Sin-1", "Cos-1"):
                arm = body.body()
                x = arm.parameter(f"{op[:3]}_in", shape=shape)
                arms.append((arm, [x], [arm.result(arm.layer(op, x))]))
            total = body.layer("ReduceSum-1", state, list(range(len(shape))), keep_dims=False)
            return body.branch(body.layer("Greater-1", total, 0.0), [state], *arms)
        inner = body.body()
        x = inner.parameter(f"inner{depth}", shape=shape)
        result = inner.result(self.mix(inner, inner.layer("Add-1", x, 0.25), shape, depth + 1))
        limits, again = (self.random.randint(1, 3), True), inner.result(inner.const(True))
        return body.loop(inner, [(state, x)], [result], [(result, x)], limits, again, name=f"loop{depth}")[0]

    def iterator(self):
        rank, size, trips = self.random.randint(1, 3), self.random.randint(1, 3), self.random.randint(1, 4)
        axis, body = self.random.randrange(rank), self.net.body()
        shape = [size if at == axis else self.random.randint(1, 3) for at in range(rank)]
        state = total = body.parameter("state", shape=shape)
        inputs = [(self.tensor(shape), state)]
        for at in range(self.random.randint(1, 2)):
            spare, part = size * self.random.choice([0, 0, 1, 2]), body.parameter(f"part{at}", shape=shape)
            slicing = along(axis, 0, -1 - spare, size) if self.flip() else along(axis, -1, spare, -size)
            whole = [size * trips + spare if at == axis else length for at, length in enumerate(shape)]
            inputs.append((self.tensor(whole, [axis]), part, slicing))
            total = body.layer("Add-1", total, part)
        if self.flip():
            inputs.append((self.tensor(shape), factor := body.parameter("factor", shape=shape)))
            total = body.layer("Multiply-1", total, factor)
        result, other = body.result(self.mix(body, total, shape, 0)), body.result(total)
        outputs = [result, other, (result, along(axis, 0, -1, size)), (other, along(axis, -1, 0, -size))]
        self.random.shuffle(inputs)
        return self.net.loop(body, inputs, self.random.sample(outputs, self.random.randint(1, 4)), [(result, state)])

    def loop(self):
        body, shape = self.net.body(), [1, self.random.randint(1, 3)]
        count, stop = self.random.choice([-1, 0, 1, 2, 3, 5]), self.random.randint(0, 4)
        enters, has_condition = self.flip(0.9), count < 0 or self.flip()
        state = total = body.parameter("state", shape=shape)
        inputs, counter, again = [(self.tensor(shape), state)], None, body.const(True)
        if has_condition or self.flip():
            dtype = self.random.choice([np.int32, np.int64])
            counter = body.parameter("counter", f"i{np.dtype(dtype).itemsize * 8}", self.random.choice([(), (1,)]))
            total = body.layer("Add-1", total, body.layer("Convert-1", counter, destination_type="f32"))
            again = body.layer("Less-1", counter, dtype(stop)) if has_condition else again
        if count > 0 and self.flip():
            part = body.parameter("part", shape=shape)
            slicing = along(0) if self.flip() else along(0, -1, 0, -1)
            inputs.append((self.tensor([count, shape[1]], [0]), part, slicing))
            total = body.layer("Add-1", total, part)
        total = self.mix(body, total, shape, 0)
        result = body.result(total)
        outputs, back = [result], [(result, state)]
        if self.flip():
            outputs.append((result, along(0)))
        if self.flip():
            rows = body.parameter("rows", shape=["?", shape[1]])
            outputs.append(body.result(body.layer("Concat-1", rows, total, axis=0)))
            inputs.append((self.tensor([2, shape[1]], [0]), rows))
            back.append((outputs[-1], rows))
        trip_count = self.control(count, self.random.choice([np.int32, np.int64]))
        # With a constant that allows no iteration, OpenVINO's own inference gives every output a size of 0.
        if count == 0:
            trip_count = self.given(np.array(0))
        condition = self.control(True, bool) if enters else self.given(np.array(False))
        return self.net.loop(body, inputs, outputs, back, (trip_count, condition), body.result(again), counter)


def save(kind, seed, folder):
    """Gives the path and the inputs. `kind` is "loop" or "iterator"."""
    maker = _Maker(seed)
    return maker.net.save(folder, *getattr(maker, kind)()), maker.inputs
